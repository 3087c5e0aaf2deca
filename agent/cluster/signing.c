/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/signing.h"

#include "base/base64.h"
#include "base/error.h"
#include "base/log.h"
#include "base/problems.h"
#include "cluster/pem.h"
#include "cluster/watch.h"

#define REQUESTS_PATH "/apis/certificates.k8s.io/v1/certificatesigningrequests"

struct Signing {
        sd_event *event;
        Api *api;
        SigningHandler handler;
        void *userdata;
        Signing **handle;

        char *key, *name;
        ApiCall *call;
        Watch *watch;
        bool is_listed;

        /* A watch's handler may not free it, so the end comes a turn later. */
        Timer end;
        char *pem;
        Error why;
};

Signing *signing_free(Signing *signing) {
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
DEFINE_CLEANUP(Signing *, signing_free)

static void on_end(void *userdata) {
        Signing *signing = userdata, ended = *signing;
        _cleanup_free_ char *pem = TAKE_PTR(signing->pem);

        *ended.handle = signing_free(signing);
        ended.handler(ended.userdata, pem, ended.why.message);
}

#define fail(signing, ...) (error_format(&(signing)->why, 0, __VA_ARGS__), timer_set(&(signing)->end, 0))

static void take_certificate(Signing *signing, const char *base64) {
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
        Signing *signing = userdata;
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
        ((Signing *) userdata)->is_listed = false;
}

static void on_deleted(void *userdata, const json_t *object) {
        Signing *signing = userdata;

        fail(signing, "request %s was deleted", signing->name);
}

static void on_listed(void *userdata) {
        if (!((Signing *) userdata)->is_listed)
                on_deleted(userdata, NULL);
}

static void on_created(void *userdata, const ApiReply *reply) {
        static const WatchHandlers handlers = { on_listing, on_object, on_listed, on_deleted };
        const char *name = json_get_string(json_object_get(reply->body, "metadata"), "name");
        Signing *signing = userdata;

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

int signing_start(sd_event *event, Api *api, const Subject *subject, SigningHandler handler, void *userdata,
                  Signing **handle) {
        _cleanup_(signing_freep) Signing *signing = malloc(sizeof(Signing));
        _cleanup_free_ char *request = NULL, *encoded = NULL;
        _cleanup_json_ json_t *body = NULL;
        bool serves = subject->purpose == PURPOSE_SERVING;
        int r;

        if (!signing)
                return -ENOMEM;
        *signing = (Signing){ event, api, handler, userdata, handle };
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

const char *signing_name(const Signing *signing) {
        return signing ? signing->name : NULL;
}
