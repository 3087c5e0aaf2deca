/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/trust-bundles.h"

#include "api/match.h"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

typedef struct TrustBundles {
        RemotePods *pods;
        unsigned n_ref;
        Watch *watch;
        json_t *by_name; /* NULL until the first list is complete */
        json_t *listing; /* the same for a list that is arriving; else NULL */
        char *problem;
} TrustBundles;

static void notify_pods(const TrustBundles *bundles) {
        FOREACH_TAILQ(remote, &bundles->pods->all, all)
                if (remote->uses_trust_bundles)
                        remote_pod_objects_changed(remote);
}

static const char *name_of(const json_t *object) {
        return strempty(json_get_string(json_object_get(object, "metadata"), "name"));
}

static void on_listing(void *userdata) {
        json_replace(&((TrustBundles *) userdata)->listing, json_object());
}

static void on_bundle(void *userdata, const json_t *object) {
        TrustBundles *bundles = userdata;

        (void) json_object_set_new(bundles->listing ?: bundles->by_name, name_of(object),
                                   json_pack("{s:o, s:O*}", "metadata",
                                             JSON_PICK(json_object_get(object, "metadata"), "labels"),
                                             "spec", json_object_get(object, "spec")));
        if (!bundles->listing)
                notify_pods(bundles);
}

static void on_listed(void *userdata) {
        TrustBundles *bundles = userdata;

        json_replace(&bundles->by_name, TAKE_PTR(bundles->listing));
        notify_pods(bundles);
}

static void on_deleted(void *userdata, const json_t *object) {
        TrustBundles *bundles = userdata;

        (void) json_object_del(bundles->by_name, name_of(object));
        notify_pods(bundles);
}

static void on_refused(void *userdata, const ApiReply *reply) {
        TrustBundles *bundles = userdata;

        if (!bundles->by_name && !streq(bundles->problem, reply->message) &&
            text_replace(&bundles->problem, reply->message) >= 0)
                notify_pods(bundles);
}

void trust_bundles_release(RemotePod *remote) {
        TrustBundles *bundles = remote->owner->trust_bundles;

        if (!remote->uses_trust_bundles)
                return;
        remote->uses_trust_bundles = false;
        if (--bundles->n_ref > 0)
                return;

        watch_free(bundles->watch);
        json_decref(bundles->by_name);
        json_decref(bundles->listing);
        free(bundles->problem);
        free(TAKE_PTR(remote->owner->trust_bundles));
}

static TrustBundles *acquire(RemotePod *remote) {
        static const WatchHandlers handlers = { on_listing, on_bundle, on_listed, on_deleted, on_refused };
        static const WatchTarget target = { "/apis/certificates.k8s.io/v1beta1/clustertrustbundles",
                                            .page_size = 20 };
        RemotePods *pods = remote->owner;
        TrustBundles *bundles = pods->trust_bundles = pods->trust_bundles ?: NEW(TrustBundles, .pods = pods);

        if (!bundles || remote->uses_trust_bundles)
                return bundles;
        remote->uses_trust_bundles = true;
        bundles->n_ref++;
        if (bundles->watch || watch_new(pods->cluster->event, pods->cluster->api, &target, &handlers,
                                        bundles, &bundles->watch) >= 0)
                return bundles;
        trust_bundles_release(remote);
        return NULL;
}

static bool is_selected(const TrustBundleSelector *selector, const char *name, const json_t *bundle) {
        const json_t *labels = json_object_get(json_object_get(bundle, "metadata"), "labels");

        if (selector->name)
                return streq(name, selector->name);
        FOREACH_ITEM(label, selector->match_labels)
                if (!streq(json_get_string(labels, label->key), label->value))
                        return false;
        return selector->has_label_selector && selector_term_is_valid(&selector->match_expressions) &&
               selector_matches(&selector->match_expressions, bundle) &&
               streq(json_get_string(json_object_get(bundle, "spec"), "signerName"), selector->signer_name);
}

/* Adds each certificate's text as a key, without what stands between them. */
static int add_certificates(json_t *set, const char *pem) {
        int r = 0;

        for (const char *end; (pem = strstr(pem, PEM_BEGIN)) && (end = strstr(pem, PEM_END)); pem = end)
                r |= json_object_setn(set, pem, (size_t) (end - pem) + strlen(PEM_END), json_null());
        return r;
}

static const char *join_keys(Arena *arena, const json_t *set) {
        char *text, *end;
        size_t size = 1;

        FOREACH_JSON_MEMBER(key, value, set)
                size += strlen(key) + 1;
        text = end = arena_alloc(arena, size, 1);
        FOREACH_JSON_MEMBER(key, value, text ? set : NULL)
                end = stpcpy(stpcpy(end, key), "\n");
        return text;
}

int trust_bundles_find(void *userdata, Arena *arena, const Volume *volume, const Projection *projection,
                       ProjectedPem *ret, Error *error) {
        const TrustBundleSelector *selector = projection->trust_bundle;
        _cleanup_json_ json_t *certificates = json_object();
        const TrustBundles *bundles = acquire(userdata);

        if (!bundles)
                return error_set(error, -ENOMEM, "%m");
        if (!bundles->by_name)
                return bundles->problem ? error_set(error, -EACCES, "cannot list ClusterTrustBundles: %s",
                                                    bundles->problem)
                                        : error_set(error, -EAGAIN, "waiting for the ClusterTrustBundles");

        FOREACH_JSON_MEMBER(name, bundle, bundles->by_name)
                if (is_selected(selector, name, bundle) &&
                    add_certificates(certificates, strempty(json_get_string(json_object_get(bundle, "spec"),
                                                                            "trustBundle"))) < 0)
                        return error_set(error, -ENOMEM, "%m");
        if (json_object_size(certificates) == 0 && !selector->optional)
                return error_set(error, -ENOENT,
                                 "no ClusterTrustBundle %s \"%s\"; create one, or set \"optional: true\"",
                                 selector->name ? "is named" : "has those labels and the signer",
                                 selector->name ?: strempty(selector->signer_name));

        *ret = (ProjectedPem){ join_keys(arena, certificates) };
        return 0;
}
