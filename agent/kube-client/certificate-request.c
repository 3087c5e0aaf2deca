/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/certificate-request.h"

#include "base/base64.h"
#include "base/error.h"
#include "base/log.h"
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

        /* A watch's handler must not free its watch, so the request ends on the loop's next turn. */
        Timer end;
        char *pem;
        Error why;
};

CertificateRequest *certificate_request_free(CertificateRequest *request) {
        if (!request)
                return NULL;

        api_call_cancel(request->call);
        watch_free(request->watch);
        timer_done(&request->end);
        free(request->key);
        free(request->name);
        free(request->pem);
        return mfree(request);
}
DEFINE_CLEANUP(CertificateRequest *, certificate_request_free)

static void on_end(void *userdata) {
        CertificateRequest *request = userdata, ended = *request;
        _cleanup_free_ char *pem = TAKE_PTR(request->pem);

        *ended.handle = certificate_request_free(request);
        ended.handler(ended.userdata, pem, ended.why.message);
}

#define fail(request, ...) (error_format(&(request)->why, 0, __VA_ARGS__), timer_set(&(request)->end, 0))

static void accept_certificate(CertificateRequest *request, const char *base64) {
        _cleanup_(arena_done) Arena arena = {};
        char *certificate;

        if (base64_decode(&arena, base64, &certificate, NULL) < 0 ||
            pem_check_key(request->key, certificate) < 0) {
                fail(request, "what the cluster issued for request %s is no certificate for its key",
                     request->name);
                return;
        }
        request->pem =
                text_printf("%s%s%s", certificate, endswith(certificate, "\n") ? "" : "\n", request->key);
        if (request->pem)
                timer_set(&request->end, 0);
        else
                fail(request, "out of memory");
}

static void on_object(void *userdata, const json_t *object) {
        const json_t *status = json_object_get(object, "status");
        CertificateRequest *request = userdata;

        if (timer_is_set(&request->end))
                return;
        FOREACH_JSON(condition, json_object_get(status, "conditions"))
                if (TEXT_IN(json_get_string(condition, "type"), "Denied", "Failed")) {
                        fail(request, "request %s is %s: %s", request->name,
                             json_get_string(condition, "type"),
                             strempty(json_get_string(condition, "message")));
                        return;
                }
        if (!isempty(json_get_string(status, "certificate")))
                accept_certificate(request, json_get_string(status, "certificate"));
}

static void on_deleted(void *userdata, const json_t *object) {
        CertificateRequest *request = userdata;

        fail(request, "request %s was deleted", request->name);
}

static void on_created(void *userdata, const ApiReply *reply) {
        static const WatchHandlers handlers = { .on_object = on_object, .on_deleted = on_deleted };
        const char *name = json_get_string(json_object_get(reply->body, "metadata"), "name");
        CertificateRequest *request = userdata;

        if (!name)
                fail(request, "%s", reply->message);
        else if (text_replace(&request->name, name) < 0 ||
                 watch_new(request->event, request->api, &(WatchTarget){ REQUESTS_PATH, .name = name },
                           &handlers, request, &request->watch) < 0)
                fail(request, "out of memory");
        else
                log_info("Asked for a certificate, in CertificateSigningRequest %s.", name);
}

int certificate_request_start(sd_event *event, ApiClient *api, const CertificateSubject *subject,
                              CertificateRequestHandler handler, void *userdata,
                              CertificateRequest **handle) {
        _cleanup_(certificate_request_freep) CertificateRequest *request =
                malloc(sizeof(CertificateRequest));
        _cleanup_free_ char *pem = NULL, *encoded = NULL;
        _cleanup_json_ json_t *body = NULL;
        bool serves = subject->type == CERTIFICATE_SERVING;
        int r;

        if (!request)
                return -ENOMEM;
        *request = (CertificateRequest){ event, api, handler, userdata, handle };
        r = timer_init(&request->end, event, on_end, request) ?: pki_new_key(&request->key) ?: pki_request(request->key, subject, &pem);
        if (r != 0)
                return r;

        encoded = base64_encode(pem, strlen(pem));
        body = json_pack("{s:s, s:s, s:{s:s}, s:{s:s, s:s, s:[s, s]}}", "apiVersion",
                         "certificates.k8s.io/v1", "kind", "CertificateSigningRequest", "metadata",
                         "generateName", "csr-", "spec", "request", encoded, "signerName",
                         serves ? "kubernetes.io/kubelet-serving"
                                : "kubernetes.io/kube-apiserver-client-kubelet",
                         "usages", "digital signature", serves ? "server auth" : "client auth");
        if (!body || api_call(api, &(ApiRequest){ API_POST, REQUESTS_PATH, body }, on_created, request,
                              &request->call) < 0)
                return -ENOMEM;

        *handle = TAKE_PTR(request);
        return 0;
}

const char *certificate_request_name(const CertificateRequest *request) {
        return request ? request->name : NULL;
}
