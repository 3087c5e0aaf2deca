/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/certificates.h"

#include "base/file.h"
#include "base/log.h"
#include "cluster/node-object.h"
#include "kube-client/certificate-store.h"

#define RETRY_FIRST_USEC (2 * USEC_PER_SEC)
#define RETRY_LIMIT_USEC (5 * USEC_PER_MINUTE)

/* The longest time between checks, since the real-time clock may be set meanwhile. */
#define CHECK_USEC (60 * USEC_PER_MINUTE)

static const char *const type_names[] = {
        [CERTIFICATE_CLIENT] = "client", [CERTIFICATE_SERVING] = "serving"
};

static const Config *config_of(const Certificates *certificates) {
        return certificates->cluster->node->config;
}

static void handle_failure(Rotation *rotation, const char *why) {
        if (!streq(rotation->problem, why))
                log_warning("Cannot obtain a %s certificate, trying again: %s.", type_names[rotation->type],
                            why);
        (void) text_replace(&rotation->problem, why);
        rotation->n_failures++;
        (void) backoff_extend_jittered(&rotation->backoff, RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
}

static void on_signed(void *userdata, const char *pem, const char *why) {
        Rotation *rotation = userdata;

        rotation->is_stored = false;
        if (!pem || text_replace(&rotation->unsaved, pem) < 0)
                handle_failure(rotation, why);
        timer_set(&rotation->owner->timer, 0);
}

static int save(Rotation *rotation, Error *error) {
        Certificates *certificates = rotation->owner;
        const Config *config = config_of(certificates);
        int r = rotation->is_stored ? 0
                                    : certificate_save(config->certificate_dir, rotation->type,
                                                       rotation->unsaved, error);

        rotation->is_stored = r >= 0;
        if (r < 0 || rotation->type != CERTIFICATE_CLIENT)
                return r;
        r = kubeconfig_write_for(certificates->bootstrap ? config->bootstrap_kubeconfig : config->kubeconfig,
                                 config->kubeconfig,
                                 certificate_current_path(config->certificate_dir, CERTIFICATE_CLIENT).text,
                                 error);
        if (r < 0)
                return r;

        certificates->bootstrap = api_free(certificates->bootstrap);
        api_reload(certificates->cluster->api);
        return 0;
}

static void install(Rotation *rotation) {
        Validity validity = {};
        Error error;

        if (save(rotation, &error) < 0) {
                handle_failure(rotation, error.message);
                return;
        }

        (void) pem_check_certificates(rotation->unsaved, &validity);
        log_info("The node has a new %s certificate, valid until %s.", type_names[rotation->type],
                 timestamp_format(validity.until).text);
        free(TAKE_PTR(rotation->unsaved));
        free(TAKE_PTR(rotation->problem));
        rotation->obtained_at = clock_realtime();

        /* Even if the new certificate is unusable or due already, the next request must wait. */
        rotation->backoff = (Backoff){};
        (void) backoff_extend_jittered(&rotation->backoff, RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
}

static bool can_bootstrap(const Config *config) {
        return config->bootstrap_kubeconfig && access(config->bootstrap_kubeconfig, F_OK) == 0;
}

/* Whether the kubeconfig or its certificate is missing, or the certificate has expired. A kubeconfig that is
 * broken in another way is for an operator to repair, and is not replaced. */
static bool lacks_credential(const Config *config, Validity *ret) {
        _cleanup_(kubeconfig_freep) Kubeconfig *kubeconfig = NULL;
        _cleanup_free_ char *text = NULL;
        const FilePath current = certificate_current_path(config->certificate_dir, CERTIFICATE_CLIENT);
        Error error;
        int r = kubeconfig_load(config->kubeconfig, &kubeconfig, &error);

        *ret = r >= 0 ? kubeconfig->validity : (Validity){};
        if (r >= 0)
                return kubeconfig->certificate && ret->until <= clock_realtime();
        return r == -ENOENT ||
               (file_read(config->kubeconfig, CERTIFICATE_FILE_BYTES_MAX, &text, NULL) >= 0 &&
                strstr(text, current.text) && access(current.text, F_OK) < 0);
}

/* Points the kubeconfig at the stored client certificate, if that is valid. The two can differ: a kubelet
 * renews only the stored file, and keelet may have stopped between writing the one and the other. */
static bool use_stored_certificate(const Certificates *certificates) {
        const Config *config = config_of(certificates);
        const FilePath path = certificate_current_path(config->certificate_dir, CERTIFICATE_CLIENT);
        const char *model =
                access(config->kubeconfig, F_OK) == 0 ? config->kubeconfig : config->bootstrap_kubeconfig;
        Validity validity;

        if (!model || certificate_file_validity(path.text, &validity) < 0 ||
            validity.until <= clock_realtime() ||
            kubeconfig_write_for(model, config->kubeconfig, path.text, &(Error){}) < 0)
                return false;
        api_reload(certificates->cluster->api);
        return true;
}

/* These two return when a new certificate is due (realtime). */

static usec_t client_due(Rotation *rotation) {
        Certificates *certificates = rotation->owner;
        const Config *config = config_of(certificates);
        Validity validity;
        bool lacks = lacks_credential(config, &validity), bootstraps;

        if (lacks && use_stored_certificate(certificates))
                lacks = lacks_credential(config, &validity);
        bootstraps = lacks && can_bootstrap(config);
        rotation->expires_at = validity.until;
        if (bootstraps != (certificates->bootstrap != NULL)) {
                rotation->request = certificate_request_free(rotation->request);
                certificates->bootstrap = api_free(certificates->bootstrap);
                if (bootstraps && api_new(certificates->cluster->event, config->bootstrap_kubeconfig, NULL,
                                          NULL, &certificates->bootstrap) < 0)
                        return clock_realtime() + RETRY_FIRST_USEC;
                if (bootstraps)
                        api_pause(certificates->cluster->api);
                else
                        api_reload(certificates->cluster->api);
        }

        if (bootstraps)
                return 0;
        if (validity.until == 0 || !config->server.rotate_certificates)
                return USEC_INFINITY;
        return renewal_time(validity.from, validity.until, rotation->obtained_at, certificates->jitter);
}

static usec_t serving_due(Rotation *rotation, const CertificateSubject *subject) {
        const Config *config = config_of(rotation->owner);
        const FilePath path = certificate_current_path(config->certificate_dir, CERTIFICATE_SERVING);
        _cleanup_free_ char *pem = NULL;
        Validity validity;

        if (!config->server.server_tls_bootstrap || config->server.certificate_file ||
            server_port(&config->server, true) == 0 || !rotation->owner->cluster->node_uid ||
            !subject->names)
                return USEC_INFINITY;
        if (file_read(path.text, CERTIFICATE_FILE_BYTES_MAX, &pem, NULL) < 0 ||
            pem_check_certificates(pem, &validity) < 0)
                return 0;

        /* A certificate that lacks a name is replaced only after a pause, since its signer may leave the
         * name out again. */
        if (!pki_matches_subject(pem, subject) &&
            clock_realtime() - rotation->obtained_at > RETRY_LIMIT_USEC)
                return 0;
        return renewal_time(validity.from, validity.until, rotation->obtained_at, rotation->owner->jitter);
}

/* The names for the serving certificate. NULL while the Node has no IP address. */
static json_t *serving_names(const Node *node) {
        _cleanup_json_ json_t *addresses =
                node->config->has_cloud_provider
                        ? json_incref(node->cluster->addresses)
                        : node_addresses(node->name, node->config, node_local_ips(node));

        return node_certificate_names(addresses);
}

/* An approver compares a request with the Node's addresses, so one with former names would wait for ever. */
static void restart_if_names_changed(Rotation *rotation, const json_t *names) {
        Digest digest = names ? json_digest(names) : (Digest){};

        if (streq(digest.hex, rotation->names.hex))
                return;
        rotation->names = digest;
        rotation->request = certificate_request_free(rotation->request);
        rotation->obtained_at = 0;
}

/* Stores or requests the certificate if that is due. Returns the delay until the next check. */
static usec_t rotate(Rotation *rotation) {
        ClusterContext *cluster = rotation->owner->cluster;
        _cleanup_json_ json_t *names =
                rotation->type == CERTIFICATE_SERVING ? serving_names(cluster->node) : NULL;
        CertificateSubject subject = { rotation->type, cluster->node->name, names };
        usec_t due;
        int r;

        if (rotation->unsaved && clock_monotonic() >= rotation->backoff.until)
                install(rotation);
        if (rotation->unsaved)
                return rotation->backoff.until - clock_monotonic();

        restart_if_names_changed(rotation, names);
        due = rotation->type == CERTIFICATE_CLIENT ? client_due(rotation) : serving_due(rotation, &subject);
        if (due > clock_realtime()) {
                rotation->request = certificate_request_free(rotation->request);
                free(TAKE_PTR(rotation->problem));
                return due - clock_realtime();
        }
        if (rotation->request)
                return CHECK_USEC;

        if (clock_monotonic() >= rotation->backoff.until) {
                r = certificate_request_start(cluster->event,
                                              rotation->type == CERTIFICATE_CLIENT &&
                                                              rotation->owner->bootstrap
                                                      ? rotation->owner->bootstrap
                                                      : cluster->api,
                                              &subject, on_signed, rotation, &rotation->request);
                if (r >= 0)
                        return CHECK_USEC;
                handle_failure(rotation, strerror(-r));
        }
        return rotation->backoff.until - clock_monotonic();
}

static void check(void *userdata) {
        Certificates *certificates = userdata;
        const Rotation *client = &certificates->rotations[CERTIFICATE_CLIENT];
        usec_t delay = CHECK_USEC;

        for (CertificateType type = 0; type < CERTIFICATE_TYPE_COUNT; type++) {
                usec_t own = rotate(&certificates->rotations[type]);

                delay = MIN(delay, own);
        }

        /* Check sooner if a bootstrap kubeconfig may yet appear, or the client certificate expires first. */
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
        const Rotation *client = &certificates->rotations[CERTIFICATE_CLIENT];

        if (certificates->bootstrap && api_problem(certificates->bootstrap))
                return json_text(api_problem(certificates->bootstrap));
        if (certificate_request_name(client->request))
                return json_sprintf(
                        "waiting for a certificate; if this lasts, run \"kubectl certificate approve %s\"",
                        certificate_request_name(client->request));
        return client->problem ? json_sprintf("cannot obtain a certificate: %s", client->problem) : NULL;
}

void certificates_done(Certificates *certificates) {
        for (CertificateType type = 0; type < CERTIFICATE_TYPE_COUNT; type++) {
                certificate_request_free(certificates->rotations[type].request);
                free(certificates->rotations[type].unsaved);
                free(certificates->rotations[type].problem);
        }
        api_free(certificates->bootstrap);
        timer_done(&certificates->timer);
}

int certificates_init(Certificates *certificates, ClusterContext *cluster) {
        *certificates = (Certificates){ cluster, .jitter = arc4random_uniform(1000) };
        for (CertificateType type = 0; type < CERTIFICATE_TYPE_COUNT; type++)
                certificates->rotations[type] = (Rotation){ certificates, type };
        if (timer_init(&certificates->timer, cluster->event, check, certificates) < 0)
                return -ENOMEM;

        check(certificates);
        return 0;
}
