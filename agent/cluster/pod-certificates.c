/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/pod-certificates.h"

#include "base/log.h"
#include "base/work.h"
#include "kube-client/pod-key.h"

#define POLL_FIRST_USEC (250 * USEC_PER_MSEC)
#define POLL_LIMIT_USEC (15 * USEC_PER_SEC)
#define RETRY_USEC (5 * USEC_PER_MINUTE) /* after a signer has said no */

/* Kubernetes 1.34 has only the second. */
static const char *const api_versions[] = { "certificates.k8s.io/v1beta1", "certificates.k8s.io/v1alpha1" };

typedef enum RequestStage {
        STAGE_KEY,     /* make a key */
        STAGE_ACCOUNT, /* get the service account's UID */
        STAGE_CREATE,
        STAGE_POLL,
} RequestStage;

typedef struct PodCertificate {
        RemotePod *remote;
        PodSpec *spec; /* owns the next two */
        const Volume *volume;
        const Projection *projection;
        char *key, *chain; /* NULL until the first is issued */
        char *problem;

        RequestStage stage;
        Timer timer;
        Work *work;
        ApiRetry retry;
        Backoff poll;
        size_t api_version;
        PodKey next_key;
        char *account_uid, *request_name;
} PodCertificate;

/* The userdata of abandonable work, since a pod that ends must not wait for an RSA key. */
typedef struct KeyJob {
        PodCertificate *owner; /* not for the helper thread */
        KeyType type;
        char pod_uid[65];
        PodKey key;
} KeyJob;

static void go_to(PodCertificate *self, RequestStage stage, usec_t delay) {
        api_retry_succeeded(&self->retry);
        self->stage = stage;
        timer_set_after(&self->timer, delay);
}

static void report(PodCertificate *self, const char *problem) {
        if (streq(self->problem, problem) || text_replace(&self->problem, problem) < 0)
                return;
        if (self->chain)
                log_warning("Cannot renew a certificate of pod %s/%s, trying again: %s",
                            self->remote->namespace, self->remote->name, problem);
        else
                remote_pod_objects_changed(self->remote);
}

static void call_failed(PodCertificate *self, const ApiReply *reply) {
        if (api_retry_failed(&self->retry, reply))
                report(self, reply->message);
        timer_set(&self->timer, api_retry_next(&self->retry));
}

static int make_key(void *userdata, Error *error) {
        KeyJob *job = userdata;
        int r = pod_key_generate(job->type, job->pod_uid, &job->key);

        return r < 0 ? error_set(error, r, "cannot make a key: %m") : 0;
}

static void on_key(void *userdata, int result, const Error *error) {
        KeyJob *job = userdata;

        job->owner->next_key = job->key;
        explicit_bzero(&job->key, sizeof(job->key));
        if (result < 0)
                report(job->owner, error->message);
        go_to(job->owner, result < 0 ? STAGE_KEY : STAGE_ACCOUNT, result < 0 ? RETRY_USEC : 0);
}

static void start_key(PodCertificate *self) {
        KeyJob *job = NEW(KeyJob, .owner = self, .type = self->projection->certificate->key_type);

        if (job)
                (void) TEXT_FORMAT(job->pod_uid, "%s", self->remote->uid);
        if (!job || work_start_abandonable(self->remote->owner->cluster->event, make_key, on_key, job,
                                           &self->work) < 0)
                timer_set_after(&self->timer, POLL_LIMIT_USEC);
}

static const char *metadata_text(const json_t *object, const char *key) {
        return json_get_string(json_object_get(object, "metadata"), key);
}

static void on_account(void *userdata, const ApiReply *reply) {
        PodCertificate *self = userdata;

        if (!reply->body || text_replace(&self->account_uid, metadata_text(reply->body, "uid")) < 0) {
                call_failed(self, reply);
                return;
        }

        /* The back-off stays, since it may be from creating the request. */
        self->stage = STAGE_CREATE;
        timer_set(&self->timer, 0);
}

/* NULL while there is no Node. */
static json_t *request_object(const PodCertificate *self) {
        const PodCertificateSpec *wanted = self->projection->certificate;
        const RemotePod *remote = self->remote;
        const ClusterContext *cluster = remote->owner->cluster;

        if (!cluster->node_uid)
                return NULL;

        json_t *spec = json_build((JsonMembers){
                { "signerName", json_string(wanted->signer_name) },
                { "podName", json_string(remote->name) },
                { "podUID", json_string(remote->uid) },
                { "serviceAccountName", json_string(self->spec->service_account) },
                { "serviceAccountUID", json_string(self->account_uid) },
                { "nodeName", json_string(cluster->node->name) },
                { "nodeUID", json_string(cluster->node_uid) },
                { "maxExpirationSeconds",
                  wanted->max_seconds.set ? json_integer(wanted->max_seconds.value) : NULL },
                { "unverifiedUserAnnotations",
                  wanted->annotations.count > 0 ? string_map_to_json(&wanted->annotations) : NULL },
                { "pkixPublicKey", json_string(self->next_key.public_base64) },
                { "proofOfPossession", json_string(self->next_key.proof_base64) },
        });

        return json_pack("{s:s, s:s, s:{s:s, s:[{s:s, s:s, s:s, s:s}]}, s:o}", "apiVersion",
                         api_versions[self->api_version], "kind", "PodCertificateRequest", "metadata",
                         "generateName", "req-", "ownerReferences", "apiVersion", "v1", "kind", "Pod",
                         "name", remote->name, "uid", remote->uid, "spec", spec);
}

static void on_created(void *userdata, const ApiReply *reply) {
        const char *name = metadata_text(reply->body, "name");
        PodCertificate *self = userdata;

        if (name && name_is_dns_subdomain(name) && text_replace(&self->request_name, name) >= 0) {
                self->poll = (Backoff){};
                go_to(self, STAGE_POLL, POLL_FIRST_USEC);
                return;
        }
        if (reply->status == API_NOT_FOUND)
                self->api_version = (self->api_version + 1) % ELEMENTSOF(api_versions);
        self->stage = STAGE_ACCOUNT; /* which may have been made anew */
        call_failed(self, reply);
}

static void take_certificate(PodCertificate *self, const json_t *status) {
        char *key = strdup(self->next_key.private_pem),
             *chain = strdup(strempty(json_get_string(status, "certificateChain")));
        usec_t left = json_get_timestamp(status, "beginRefreshAt") - clock_realtime();

        if (!key || !chain) {
                free(key);
                free(chain);
                go_to(self, STAGE_POLL, POLL_LIMIT_USEC);
                return;
        }

        text_erase_and_free(self->key);
        free(self->chain);
        free(TAKE_PTR(self->problem));
        self->key = key;
        self->chain = chain;
        remote_pod_objects_changed(self->remote);

        /* The minimum keeps a wrong clock from causing a flood of requests. */
        go_to(self, STAGE_KEY, MAX(left, USEC_PER_MINUTE));
}

static void on_request(void *userdata, const ApiReply *reply) {
        const json_t *status = json_object_get(reply->body, "status");
        PodCertificate *self = userdata;

        FOREACH_JSON(condition, json_object_get(status, "conditions")) {
                const char *type = json_get_string(condition, "type");

                if (streq(type, "Issued"))
                        take_certificate(self, status);
                else if (TEXT_IN(type, "Denied", "Failed")) {
                        report(self, AT("the signer answered %s (%s): %s", type,
                                        strempty(json_get_string(condition, "reason")),
                                        strempty(json_get_string(condition, "message"))));
                        go_to(self, STAGE_KEY, RETRY_USEC);
                } else
                        continue;
                return;
        }

        /* The control plane deletes a request that stays unanswered, and then refuses to say that it is
         * gone. It also refuses a new one for a moment. */
        backoff_extend(&self->poll, clock_monotonic(), POLL_FIRST_USEC, POLL_LIMIT_USEC);
        if (self->poll.delay < POLL_LIMIT_USEC) {
                go_to(self, STAGE_POLL, self->poll.delay);
                return;
        }
        report(self, "no signer has answered its PodCertificateRequest");
        go_to(self,
              reply->status == API_NOT_FOUND || reply->status == API_FORBIDDEN ? STAGE_ACCOUNT : STAGE_POLL,
              POLL_LIMIT_USEC);
}

static void get(PodCertificate *self, const char *path, ApiHandler handler) {
        if (api_call(self->remote->owner->cluster->api, &(ApiRequest){ API_GET, path }, handler, self,
                     &self->retry.call) < 0)
                timer_set_after(&self->timer, POLL_LIMIT_USEC);
}

static void take_step(void *userdata) {
        PodCertificate *self = userdata;
        const RemotePod *remote = self->remote;
        const FieldPath requests = field_path("/apis/%s/namespaces/%s/podcertificaterequests",
                                              api_versions[self->api_version], remote->namespace);

        switch (self->stage) {
        case STAGE_KEY:
                start_key(self);
                break;
        case STAGE_ACCOUNT:
                get(self,
                    AT("/api/v1/namespaces/%s/serviceaccounts/%s", remote->namespace,
                       self->spec->service_account),
                    on_account);
                break;
        case STAGE_CREATE:
                api_retry_start(&self->retry, remote->owner->cluster->api, API_POST, requests.text,
                                request_object(self), on_created, self);
                timer_set(&self->timer, api_retry_next(&self->retry));
                break;
        case STAGE_POLL:
                get(self, AT("%s/%s", requests.text, self->request_name), on_request);
        }
}

static PodCertificate *certificate_free(PodCertificate *self) {
        timer_done(&self->timer);
        work_free(self->work);
        api_retry_done(&self->retry);
        text_erase_and_free(self->key);
        explicit_bzero(&self->next_key, sizeof(self->next_key));
        pod_spec_unref(self->spec);
        free(self->chain);
        free(self->problem);
        free(self->account_uid);
        free(self->request_name);
        return mfree(self);
}

/* The volume is of the pod's present spec. A later version of the spec has the same volumes in
 * other memory. */
static PodCertificate *acquire(RemotePod *remote, const Volume *volume, const Projection *projection) {
        PodCertificate *self;

        FOREACH_ITEM(known, remote->certificates)
                if (streq((*known)->volume->name, volume->name) &&
                    (*known)->projection - (*known)->volume->projections.items ==
                            projection - volume->projections.items)
                        return *known;

        self = NEW(PodCertificate, .remote = remote, .volume = volume, .projection = projection);
        if (!self)
                return NULL;
        self->spec = pod_spec_ref(remote->assignment.pod->record.spec);
        if (timer_init(&self->timer, remote->owner->cluster->event, take_step, self) < 0 ||
            !ARRAY_PUSH(remote->certificates, self))
                return certificate_free(self);
        timer_set(&self->timer, 0);
        return self;
}

int pod_certificates_find(void *userdata, Arena *arena, const Volume *volume, const Projection *projection,
                          ProjectedPem *ret, Error *error) {
        RemotePod *remote = userdata;
        const PodCertificate *self;

        if (!name_is_dns_subdomain(remote->assignment.pod->record.spec->service_account))
                return error_set(error, -EINVAL, "a podCertificate needs the pod to have a service account");
        self = acquire(remote, volume, projection);
        if (!self)
                return error_set(error, -ENOMEM, "%m");
        if (!self->chain)
                return self->problem
                               ? error_set(error, -EACCES, "cannot get a certificate from %s: %s",
                                           strempty(projection->certificate->signer_name), self->problem)
                               : error_set(error, -EAGAIN, "waiting for a certificate");

        *ret = (ProjectedPem){ self->chain, self->key };
        return 0;
}

void pod_certificates_release(RemotePod *remote) {
        FOREACH_ITEM(certificate, remote->certificates)
                certificate_free(*certificate);
        free(TAKE_PTR(remote->certificates.items));
        remote->certificates.count = 0;
}
