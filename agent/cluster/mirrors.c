/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives each static pod a mirror in the API server. pod-report.c does the rest, as for any pod there. */
#include "cluster/remote-pod.h"
#include "pod/events.h"

typedef struct Creation {
        LIST_ENTRY(Creation) creations;
        Mirrors *mirrors;
        char *uid;
        ApiRetry attempt;
        bool needed;
} Creation;

struct Mirrors {
        Cluster *cluster;
        Timer timer;
        LIST_HEAD(, Creation) creations;
};

void mirrors_check_soon(Mirrors *mirrors) {
        /* Not at once: it visits every pod, and each step of each pod asks for it. */
        timer_set_no_later(&mirrors->timer, clock_monotonic() + 100 * USEC_PER_MSEC);
}

/* A node may not create a pod that has a service account, and the toleration keeps the control plane from
 * evicting what would only come back. */
static json_t *mirror_object(const Cluster *cluster, const PodSpec *spec) {
        _cleanup_json_ json_t *pod = pod_spec_to_json(spec);
        json_t *metadata =
                JSON_PICK(json_object_get(pod, "metadata"), "name", "namespace", "labels", "annotations");
        json_t *body = json_object_get(pod, "spec");
        int r = 0;

        r |= json_object_set_new(json_ensure_object(metadata, "annotations"), ANNOTATION_MIRROR,
                                 json_string(spec->metadata.uid));
        r |= json_object_set_new(json_object_get(metadata, "annotations"), ANNOTATION_MANIFEST_HASH,
                                 json_string(spec->origin.hash));
        r |= json_object_set_new(metadata, "ownerReferences",
                                 cluster_owner_references(cluster, /* controller= */ true));
        r |= json_object_set_new(pod, "metadata", metadata);

        (void) json_object_del(body, "serviceAccount");
        (void) json_object_del(body, "serviceAccountName");
        if (!json_is_array(json_object_get(body, "tolerations")))
                r |= json_object_set_new(body, "tolerations", json_array());
        r |= json_array_append_new(json_object_get(body, "tolerations"),
                                   json_pack("{s:s, s:s}", "operator", "Exists", "effect", "NoExecute"));
        return r < 0 ? NULL : TAKE_PTR(pod);
}

static void creation_free(Creation *creation) {
        LIST_REMOVE(creation, creations);
        api_retry_done(&creation->attempt);
        free(creation->uid);
        free(creation);
}

static Creation *creation_for(Mirrors *mirrors, const char *uid) {
        Creation *creation;

        LIST_FOREACH(creation, &mirrors->creations, creations)
                if (streq(creation->uid, uid))
                        return creation;

        creation = calloc(1, sizeof(Creation));
        if (!creation || text_replace(&creation->uid, uid) < 0) {
                free(creation);
                return NULL;
        }
        creation->mirrors = mirrors;
        LIST_INSERT_HEAD(&mirrors->creations, creation, creations);
        return creation;
}

/* It is done only when the watch shows the mirror, so even a success backs off. */
static void on_created(void *userdata, const ApiReply *reply) {
        Creation *creation = userdata;

        if (api_retry_failed(&creation->attempt, reply) && !reply->body)
                FOREACH_POD(pod, creation->mirrors->cluster->assigned->pods)
                        if (streq(pod_metadata(pod)->uid, creation->uid))
                                pod_log(pod, NULL, LOG_WARNING,
                                        "The pod does not show in the cluster, which refuses its mirror: %s",
                                        reply->message);
        mirrors_check_soon(creation->mirrors);
}

static bool lacks_mirror(const Cluster *cluster, const Pod *pod) {
        const RemotePod *remote;

        if (!pod->record.spec->origin.file || !pod_is_visible(&pod->state) || pod->state.deleted)
                return false;

        TAILQ_FOREACH(remote, &cluster->pods->all, all)
                if (streq(remote->name, pod_metadata(pod)->name) &&
                    streq(remote->namespace, pod_metadata(pod)->namespace))
                        return false;
        return true;
}

static void check(void *userdata) {
        Mirrors *mirrors = userdata;
        Cluster *cluster = mirrors->cluster;
        usec_t next = USEC_INFINITY;
        Creation *creation, *following;

        if (!cluster->state->is_synced || !cluster_is_joined(cluster))
                return;

        FOREACH_POD(pod, cluster->assigned->pods) {
                if (!lacks_mirror(cluster, pod) ||
                    !(creation = creation_for(mirrors, pod_metadata(pod)->uid)))
                        continue;

                creation->needed = true;
                if (api_retry_next(&creation->attempt) <= clock_monotonic())
                        api_retry_start(&creation->attempt, cluster->api, API_POST,
                                        AT("/api/v1/namespaces/%s/pods", pod_metadata(pod)->namespace),
                                        mirror_object(cluster, pod->record.spec), on_created, creation);
                next = MIN(next, api_retry_next(&creation->attempt));
        }

        for (creation = LIST_FIRST(&mirrors->creations); creation; creation = following) {
                following = LIST_NEXT(creation, creations);
                if (creation->needed)
                        creation->needed = false;
                else
                        creation_free(creation);
        }
        timer_set(&mirrors->timer, next);
}

Mirrors *mirrors_free(Mirrors *mirrors) {
        if (!mirrors)
                return NULL;

        for (Creation *creation = LIST_FIRST(&mirrors->creations), *next; creation; creation = next) {
                next = LIST_NEXT(creation, creations);
                creation_free(creation);
        }
        timer_done(&mirrors->timer);
        free(mirrors);
        return NULL;
}

int mirrors_new(Cluster *cluster, Mirrors **ret) {
        Mirrors *mirrors = *ret = calloc(1, sizeof(Mirrors));

        if (!mirrors)
                return -ENOMEM;
        mirrors->cluster = cluster;
        return timer_init(&mirrors->timer, cluster->event, check, mirrors);
}
