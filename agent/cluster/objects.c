/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/objects.h"

/* The authorizer learns of a pod a moment after the node does. */
#define REFUSALS_EXPECTED 3

typedef struct CachedObject {
        LIST_ENTRY(CachedObject) objects;
        Cluster *cluster;
        unsigned n_ref;

        ObjectKind kind;
        char *namespace, *name;
        Watch *watch;

        bool known, in_list;
        DataObject *data; /* NULL if it does not exist */
        unsigned refusals;
        char *problem;
} CachedObject;

static void tell_users(const CachedObject *cached) {
        const RemotePod *remote;

        TAILQ_FOREACH(remote, &cached->cluster->pods->all, all)
                FOREACH_ITEM(used, remote->objects)
                        if (*used == cached)
                                remote_pod_objects_changed(remote);
}

static void set_data(CachedObject *cached, DataObject *data) {
        bool changed = !cached->known || !data_objects_equal(cached->data, data);

        data_object_free(cached->data);
        cached->data = data;
        cached->known = true;
        if (changed)
                tell_users(cached);
}

static void set_problem(CachedObject *cached, const char *problem) {
        if (!cached->known && !streq(cached->problem, problem) &&
            text_replace(&cached->problem, problem) >= 0)
                tell_users(cached);
}

static void on_object(void *userdata, const json_t *object) {
        CachedObject *cached = userdata;
        DataObject *data = data_object_decode(cached->kind, object);

        cached->in_list = true;
        if (data)
                set_data(cached, data);
        else
                set_problem(cached, "it cannot be decoded");
}

static void on_deleted(void *userdata, const json_t *object) {
        set_data(userdata, NULL);
}

static void on_listing(void *userdata) {
        ((CachedObject *) userdata)->in_list = false;
}

static void on_listed(void *userdata) {
        CachedObject *cached = userdata;

        if (!cached->in_list)
                set_data(cached, NULL);
}

static void on_refused(void *userdata, const ApiReply *reply) {
        CachedObject *cached = userdata;

        if (++cached->refusals > REFUSALS_EXPECTED)
                set_problem(cached, reply->message);
}

static CachedObject *cached_object_unref(CachedObject *cached) {
        if (--cached->n_ref > 0)
                return NULL;

        LIST_REMOVE(cached, objects);
        watch_free(cached->watch);
        data_object_free(cached->data);
        free(cached->namespace);
        free(cached->name);
        free(cached->problem);
        free(cached);
        return NULL;
}

static CachedObject *acquire(Cluster *cluster, const char *namespace, const ObjectRef *ref) {
        static const WatchHandlers handlers = { on_listing, on_object, on_listed, on_deleted, on_refused };
        CachedObject *cached;

        LIST_FOREACH(cached, &cluster->objects, objects)
                if (cached->kind == ref->kind && streq(cached->name, ref->name) &&
                    streq(cached->namespace, namespace)) {
                        cached->n_ref++;
                        return cached;
                }

        cached = malloc(sizeof(CachedObject));
        if (!cached)
                return NULL;
        *cached = (CachedObject){ .cluster = cluster, .n_ref = 1, .kind = ref->kind };
        LIST_INSERT_HEAD(&cluster->objects, cached, objects);

        FieldPath path = field_path("/api/v1/namespaces/%s/%s", namespace,
                                    ref->kind == OBJECT_SECRET ? "secrets" : "configmaps"),
                  selector = field_path("metadata.name=%s", ref->name);

        if (text_replace(&cached->namespace, namespace) < 0 || text_replace(&cached->name, ref->name) < 0 ||
            watch_new(cluster->event, cluster->api, &(WatchTarget){ path.text, selector.text, 1 }, &handlers,
                      cached, &cached->watch) < 0)
                return cached_object_unref(cached);
        return cached;
}

static CachedObject *use(RemotePod *remote, const ObjectRef *ref) {
        CachedObject *cached;

        FOREACH_ITEM(used, remote->objects)
                if ((*used)->kind == ref->kind && streq((*used)->name, ref->name))
                        return *used;

        cached = acquire(remote->cluster, remote->namespace, ref);
        return !cached || ARRAY_PUSH(remote->objects, cached) ? cached : cached_object_unref(cached);
}

int objects_find(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error) {
        const char *kind = object_kind_name(ref->kind);
        RemotePod *remote = userdata;
        const CachedObject *cached;

        if (!name_is_dns_subdomain(ref->name))
                return error_set(error, -ENOENT, "no %s can be named \"%s\"", kind, strempty(ref->name));

        cached = use(remote, ref);
        if (!cached)
                return error_set(error, -ENOMEM, "%m");
        if (!cached->known && cached->problem)
                return error_set(error, -EACCES, "cannot read %s \"%s\": %s", kind, ref->name,
                                 cached->problem);
        if (!cached->known)
                return error_set(error, -EAGAIN, "waiting for %s \"%s\"", kind, ref->name);
        if (!cached->data)
                return error_set(error, -ENOENT, "%s \"%s\" not found; create it in namespace %s", kind,
                                 ref->name, remote->namespace);

        *ret = cached->data;
        return 0;
}

void objects_release(RemotePod *remote) {
        FOREACH_ITEM(cached, remote->objects)
                cached_object_unref(*cached);
        free(TAKE_PTR(remote->objects.items));
        remote->objects.count = 0;
}
