/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/certificate-request.h"

#include "base/base64.h"
#include "base/error.h"
#include "base/log.h"
#include "document/problems.h"
#include "kube-client/pem.h"
#include "kube-client/watch.h"

#define REQUESTS_PATH "/apis/certificates.k8s.io/v1/certificatesigningrequests"

struct CertificateRequest {
        sd_event *event;
        ApiClient *api;
        CertificateRequestHandler handler;
        void *userdata;
        CertificateRequest **handle;

        char *key, *name;
        ApiCall *call;
        Watch *watch;
        bool is_listed;

        /* A watch's handler may not free it, so the end comes a turn later. */
        Timer end;
        char *pem;
        Error why;
};

CertificateRequest *certificate_request_free(CertificateRequest *signing) {
        if (!signing)
                return NULL;

        api_call_cancel(signing->call);
        watch_free(signing->watch);
        timer_done(&signing->end);
        free(signing->key);
        free(signing->name);
        free(signing->pem);
        free(signing);
        return NULL;
}
DEFINE_CLEANUP(CertificateRequest *, certificate_request_free)

static void on_end(void *userdata) {
        CertificateRequest *signing = userdata, ended = *signing;
        _cleanup_free_ char *pem = TAKE_PTR(signing->pem);

        *ended.handle = certificate_request_free(signing);
        ended.handler(ended.userdata, pem, ended.why.message);
}

#define fail(signing, ...) (error_format(&(signing)->why, 0, __VA_ARGS__), timer_set(&(signing)->end, 0))

static void take_certificate(CertificateRequest *signing, const char *base64) {
        _cleanup_(arena_done) Arena arena = {};
        char *certificate;

        if (base64_decode(&arena, base64, &certificate, NULL) < 0 ||
            pem_check_key(signing->key, certificate) < 0) {
                fail(signing, "what the cluster issued for request %s is no certificate for its key",
                     signing->name);
                return;
        }
        signing->pem =
                text_printf("%s%s%s", certificate, endswith(certificate, "\n") ? "" : "\n", signing->key);
        if (signing->pem)
                timer_set(&signing->end, 0);
        else
                fail(signing, "out of memory");
}

static void on_object(void *userdata, const json_t *object) {
        const json_t *status = json_object_get(object, "status"), *condition;
        CertificateRequest *signing = userdata;
        size_t index;

        signing->is_listed = true;
        if (timer_is_set(&signing->end))
                return;
        json_array_foreach(json_object_get(status, "conditions"), index, condition)
                if (TEXT_IN(json_get_string(condition, "type"), "Denied", "Failed")) {
                        fail(signing, "request %s is %s: %s", signing->name,
                             json_get_string(condition, "type"),
                             strempty(json_get_string(condition, "message")));
                        return;
                }
        if (!isempty(json_get_string(status, "certificate")))
                take_certificate(signing, json_get_string(status, "certificate"));
}

static void on_listing(void *userdata) {
        ((CertificateRequest *) userdata)->is_listed = false;
}

static void on_deleted(void *userdata, const json_t *object) {
        CertificateRequest *signing = userdata;

        fail(signing, "request %s was deleted", signing->name);
}

static void on_listed(void *userdata) {
        if (!((CertificateRequest *) userdata)->is_listed)
                on_deleted(userdata, NULL);
}

static void on_created(void *userdata, const ApiReply *reply) {
        static const WatchHandlers handlers = { on_listing, on_object, on_listed, on_deleted };
        const char *name = json_get_string(json_object_get(reply->body, "metadata"), "name");
        CertificateRequest *signing = userdata;

        if (!name)
                fail(signing, "%s", reply->message);
        else if (text_replace(&signing->name, name) < 0 ||
                 watch_new(signing->event, signing->api,
                           &(WatchTarget){ REQUESTS_PATH, AT("metadata.name=%s", name), 1 }, &handlers,
                           signing, &signing->watch) < 0)
                fail(signing, "out of memory");
        else
                log_info("Asked for a certificate, in CertificateSigningRequest %s.", name);
}

int certificate_request_start(sd_event *event, ApiClient *api, const Subject *subject,
                              CertificateRequestHandler handler, void *userdata,
                              CertificateRequest **handle) {
        _cleanup_(certificate_request_freep) CertificateRequest *signing =
                malloc(sizeof(CertificateRequest));
        _cleanup_free_ char *request = NULL, *encoded = NULL;
        _cleanup_json_ json_t *body = NULL;
        bool serves = subject->purpose == PURPOSE_SERVING;
        int r;

        if (!signing)
                return -ENOMEM;
        *signing = (CertificateRequest){ event, api, handler, userdata, handle };
        r = timer_init(&signing->end, event, on_end, signing) ?: pki_new_key(&signing->key) ?: pki_request(signing->key, subject, &request);
        if (r < 0)
                return r;

        encoded = base64_encode(request, strlen(request));
        body = json_pack("{s:s, s:s, s:{s:s}, s:{s:s, s:s, s:[s, s]}}", "apiVersion",
                         "certificates.k8s.io/v1", "kind", "CertificateSigningRequest", "metadata",
                         "generateName", "csr-", "spec", "request", encoded, "signerName",
                         serves ? "kubernetes.io/kubelet-serving"
                                : "kubernetes.io/kube-apiserver-client-kubelet",
                         "usages", "digital signature", serves ? "server auth" : "client auth");
        if (!body || api_call(api, &(ApiRequest){ API_POST, REQUESTS_PATH, body }, on_created, signing,
                              &signing->call) < 0)
                return -ENOMEM;

        *handle = TAKE_PTR(signing);
        return 0;
}

const char *certificate_request_name(const CertificateRequest *signing) {
        return signing ? signing->name : NULL;
}
