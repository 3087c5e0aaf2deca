/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Obtains the node's first certificate with the bootstrap credential, and renews it and the serving one.
 * What is due is always worked out from the files, so anybody may replace those. */
#include "base/backoff.h"
#include "base/file.h"
#include "base/log.h"
#include "cluster/parts.h"
#include "kube-client/certificate-request.h"
#include "kube-client/certificate-store.h"
#include "kube-client/kubeconfig.h"
#include "kube-client/pem.h"

#define RETRY_FIRST_USEC (2 * USEC_PER_SEC)
#define RETRY_LIMIT_USEC (5 * USEC_PER_MINUTE)

/* The clock may be set meanwhile. */
#define LOOK_USEC (60 * USEC_PER_MINUTE)

static const char *const type_names[] = { [PURPOSE_CLIENT] = "client", [CERTIFICATE_SERVING] = "serving" };

typedef struct Slot {
        Certificates *owner;
        CertificateType type;
        CertificateRequest *signing;
        char *unsaved;  /* issued, but not in use yet */
        bool is_stored; /* that one is on the disk, and only the kubeconfig remains to be written */
        char *problem;
        Backoff backoff;
        usec_t obtained_at, expires_at; /* realtime; 0 if unknown */
} Slot;

struct Certificates {
        Cluster *cluster;
        Timer timer;
        unsigned chance;
        ApiClient *bootstrap; /* while the node has no credential of its own */
        Slot slots[CERTIFICATE_TYPE_COUNT];
};

static const Config *config_of(const Certificates *certificates) {
        return certificates->cluster->node->config;
}

static void note_failure(Slot *slot, const char *why) {
        if (!streq(slot->problem, why))
                log_warning("Cannot obtain a %s certificate, trying again: %s.", type_names[slot->type],
                            why);
        (void) text_replace(&slot->problem, why);
        (void) backoff_extend_jittered(&slot->backoff, RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
}

static void on_signed(void *userdata, const char *pem, const char *why) {
        Slot *slot = userdata;

        slot->is_stored = false;
        if (!pem || text_replace(&slot->unsaved, pem) < 0)
                note_failure(slot, why);
        timer_set(&slot->owner->timer, 0);
}

static int save(Slot *slot, Error *error) {
        Certificates *certificates = slot->owner;
        const Config *config = config_of(certificates);
        _cleanup_(arena_done) Arena arena = {};
        int r = slot->is_stored
                        ? 0
                        : certificate_save(config->certificate_dir, slot->type, slot->unsaved, error);

        slot->is_stored = r >= 0;
        if (r < 0 || slot->type != PURPOSE_CLIENT)
                return r;
        r = kubeconfig_write_for(certificates->bootstrap ? config->bootstrap_kubeconfig : config->kubeconfig,
                                 config->kubeconfig,
                                 certificate_current_path(&arena, config->certificate_dir, PURPOSE_CLIENT),
                                 error);
        if (r < 0)
                return r;

        certificates->bootstrap = api_free(certificates->bootstrap);
        api_reload(certificates->cluster->api);
        return 0;
}

static void take_into_use(Slot *slot) {
        Validity validity = {};
        Error error;

        if (save(slot, &error) < 0) {
                note_failure(slot, error.message);
                return;
        }

        (void) pem_check_certificates(slot->unsaved, &validity);
        log_info("The node has a new %s certificate, valid until %s.", type_names[slot->type],
                 timestamp_format(validity.until).text);
        free(TAKE_PTR(slot->unsaved));
        free(TAKE_PTR(slot->problem));
        slot->obtained_at = clock_realtime();

        /* Whatever is wrong with it, the next request does not follow at once. */
        slot->backoff = (Backoff){};
        (void) backoff_extend_jittered(&slot->backoff, RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
}

static void ignore_change(void *userdata) {
}

static bool can_bootstrap(const Config *config) {
        return config->bootstrap_kubeconfig && access(config->bootstrap_kubeconfig, F_OK) == 0;
}

/* A kubeconfig that is merely broken is somebody's to repair, and is not replaced. */
static bool lacks_credential(const Config *config, Validity *ret) {
        _cleanup_(kubeconfig_freep) Kubeconfig *kubeconfig = NULL;
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_free_ char *text = NULL;
        const char *current =
                strempty(certificate_current_path(&arena, config->certificate_dir, PURPOSE_CLIENT));
        Error error;
        int r = kubeconfig_load(config->kubeconfig, &kubeconfig, &error);

        *ret = r >= 0 ? kubeconfig->validity : (Validity){};
        if (r >= 0)
                return kubeconfig->certificate && ret->until <= clock_realtime();
        return r == -ENOENT ||
               (file_read(config->kubeconfig, CERTIFICATE_FILE_BYTES_MAX, &text, NULL) >= 0 &&
                strstr(text, current) && access(current, F_OK) < 0);
}

/* A kubelet renews only the file, whatever the kubeconfig says. And keelet may have stopped between the two.
 */
static bool take_up_stored(const Certificates *certificates) {
        const Config *config = config_of(certificates);
        _cleanup_(arena_done) Arena arena = {};
        const char *path = certificate_current_path(&arena, config->certificate_dir, PURPOSE_CLIENT);
        const char *model =
                access(config->kubeconfig, F_OK) == 0 ? config->kubeconfig : config->bootstrap_kubeconfig;
        Validity validity;

        if (!path || !model || certificate_file_validity(path, &validity) < 0 ||
            validity.until <= clock_realtime() ||
            kubeconfig_write_for(model, config->kubeconfig, path, &(Error){}) < 0)
                return false;
        api_reload(certificates->cluster->api);
        return true;
}

/* These two return the real time at which a new one is due. */

static usec_t client_due(Slot *slot) {
        Certificates *certificates = slot->owner;
        const Config *config = config_of(certificates);
        Validity validity;
        bool lacks = lacks_credential(config, &validity), bootstraps;

        if (lacks && take_up_stored(certificates))
                lacks = lacks_credential(config, &validity);
        bootstraps = lacks && can_bootstrap(config);
        slot->expires_at = validity.until;
        if (bootstraps != (certificates->bootstrap != NULL)) {
                slot->signing = certificate_request_free(slot->signing);
                certificates->bootstrap = api_free(certificates->bootstrap);
                if (bootstraps && api_new(certificates->cluster->event, config->bootstrap_kubeconfig,
                                          ignore_change, NULL, &certificates->bootstrap) < 0)
                        return clock_realtime() + RETRY_FIRST_USEC;
                if (bootstraps)
                        api_pause(certificates->cluster->api);
                else
                        api_reload(certificates->cluster->api);
        }

        if (bootstraps)
                return 0;
        if (validity.until == 0 || !config->server.rotates_client)
                return USEC_INFINITY;
        return renewal_time(validity.from, validity.until, slot->obtained_at, certificates->chance);
}

static usec_t serving_due(Slot *slot, const CertificateSubject *subject) {
        const Config *config = config_of(slot->owner);
        _cleanup_(arena_done) Arena arena = {};
        const char *path = certificate_current_path(&arena, config->certificate_dir, CERTIFICATE_SERVING);
        _cleanup_free_ char *pem = NULL;
        Validity validity;

        if (!config->server.requests_serving || config->server.certificate_file ||
            server_port(&config->server, true) == 0 || !slot->owner->cluster->node_uid)
                return USEC_INFINITY;
        if (!path || file_read(path, CERTIFICATE_FILE_BYTES_MAX, &pem, NULL) < 0 ||
            pem_check_certificates(pem, &validity) < 0)
                return 0;

        /* A signer that leaves a name out would do so again. */
        if (!pki_matches_subject(pem, subject) && clock_realtime() - slot->obtained_at > RETRY_LIMIT_USEC)
                return 0;
        return renewal_time(validity.from, validity.until, slot->obtained_at, slot->owner->chance);
}

/* Returns how long it can be left alone. */
static usec_t tend(Slot *slot) {
        Cluster *cluster = slot->owner->cluster;
        CertificateSubject subject = { slot->type, cluster->node->name, node_ips(cluster->node) };
        usec_t due;
        int r;

        if (slot->unsaved && clock_monotonic() >= slot->backoff.until)
                take_into_use(slot);
        if (slot->unsaved)
                return slot->backoff.until - clock_monotonic();

        due = slot->type == PURPOSE_CLIENT ? client_due(slot) : serving_due(slot, &subject);
        if (due > clock_realtime()) {
                slot->signing = certificate_request_free(slot->signing);
                free(TAKE_PTR(slot->problem));
                return due - clock_realtime();
        }
        if (slot->signing)
                return LOOK_USEC;

        if (clock_monotonic() >= slot->backoff.until) {
                r = certificate_request_start(cluster->event,
                                              slot->type == PURPOSE_CLIENT && slot->owner->bootstrap
                                                      ? slot->owner->bootstrap
                                                      : cluster->api,
                                              &subject, on_signed, slot, &slot->signing);
                if (r >= 0)
                        return LOOK_USEC;
                note_failure(slot, strerror(-r));
        }
        return slot->backoff.until - clock_monotonic();
}

static void check(void *userdata) {
        Certificates *certificates = userdata;
        const Slot *client = &certificates->slots[PURPOSE_CLIENT];
        usec_t delay = LOOK_USEC;

        for (CertificateType type = 0; type < CERTIFICATE_TYPE_COUNT; type++) {
                usec_t own = tend(&certificates->slots[type]);

                delay = MIN(delay, own);
        }

        /* A bootstrap file may yet appear, and a certificate that is not renewed runs out. */
        if (config_of(certificates)->bootstrap_kubeconfig && !certificates->bootstrap &&
            !api_is_up(certificates->cluster->api))
                delay = MIN(delay, 5 * RETRY_FIRST_USEC);
        if (client->expires_at > clock_realtime())
                delay = MIN(delay, client->expires_at - clock_realtime());
        timer_set_after(&certificates->timer, MAX(delay, 0));
}

void certificates_check_soon(Certificates *certificates) {
        timer_set(&certificates->timer, 0);
}

json_t *certificates_problem(const Certificates *certificates) {
        const Slot *client = &certificates->slots[PURPOSE_CLIENT];

        if (certificates->bootstrap && api_problem(certificates->bootstrap))
                return json_text(api_problem(certificates->bootstrap));
        if (certificate_request_name(client->signing))
                return json_sprintf(
                        "waiting for a certificate; if this lasts, run \"kubectl certificate approve %s\"",
                        certificate_request_name(client->signing));
        return client->problem ? json_sprintf("cannot obtain a certificate: %s", client->problem) : NULL;
}

usec_t certificates_client_expiry(const Certificates *certificates) {
        return certificates->slots[PURPOSE_CLIENT].expires_at;
}

Certificates *certificates_free(Certificates *certificates) {
        if (!certificates)
                return NULL;

        for (CertificateType type = 0; type < CERTIFICATE_TYPE_COUNT; type++) {
                certificate_request_free(certificates->slots[type].signing);
                free(certificates->slots[type].unsaved);
                free(certificates->slots[type].problem);
        }
        api_free(certificates->bootstrap);
        timer_done(&certificates->timer);
        free(certificates);
        return NULL;
}

int certificates_new(Cluster *cluster, Certificates **ret) {
        Certificates *certificates = *ret = malloc(sizeof(Certificates));

        if (!certificates)
                return -ENOMEM;
        *certificates = (Certificates){ cluster, .chance = arc4random_uniform(1000) };
        for (CertificateType type = 0; type < CERTIFICATE_TYPE_COUNT; type++)
                certificates->slots[type] = (Slot){ certificates, type };
        if (timer_init(&certificates->timer, cluster->event, check, certificates) < 0)
                return -ENOMEM;

        check(certificates);
        return 0;
}
