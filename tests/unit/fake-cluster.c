/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-cluster.h"

#include <sys/queue.h>

#include "fake-clock.h"
#include "fake-runtime.h"
#include "helpers.h"
#include "kube-client/watch.h"

DECLARE_FAKE(api_authority);
DECLARE_FAKE(api_call);
DECLARE_FAKE(api_call_cancel);
DECLARE_FAKE(api_free);
DECLARE_FAKE(api_is_up);
DECLARE_FAKE(api_new);
DECLARE_FAKE(api_problem);
DECLARE_FAKE(api_server);
DECLARE_FAKE(watch_free);
DECLARE_FAKE(watch_new);

struct ApiCall {
        LIST_ENTRY(ApiCall) calls;
        ApiVerb verb;
        const char *key;
        json_t *body;
        ApiHandler handler;
        void *userdata;
        ApiCall **handle;
        Timer timer;
};

struct Watch {
        LIST_ENTRY(Watch) watches;
        const char *prefix; /* of the keys that it follows */
        bool is_exact;      /* the prefix is a whole key */
        const WatchHandlers *handlers;
        void *userdata;
        json_t *events; /* that are yet to be delivered; NULL while it must list */
        Timer timer;
};

static struct FakeCluster {
        sd_event *event;
        const char *server;
        json_t *objects; /* by key */
        unsigned n_uids;
        bool is_down;

        ApiClient *api;
        Callback on_change;
        void *userdata;
        LIST_HEAD(, ApiCall) calls;
        LIST_HEAD(, Watch) watches;
} cluster;

/* Objects */

/* "/api/v1/namespaces/default/pods/web/status" gives "pods/web/status". */
static const char *key_from_path(const char *path) {
        const char *rest = strstr(path, "/v1/") + strlen("/v1/");

        if (startswith(rest, "namespaces/"))
                rest = strchr(rest + strlen("namespaces/"), '/') + 1;
        return TEXT("%.*s", (int) strcspn(rest, "?"), rest);
}

static bool follows(const Watch *watch, const char *key) {
        return watch->is_exact ? streq(key, watch->prefix) : startswith(key, watch->prefix) != NULL;
}

static void notify(const char *key, bool is_deleted) {
        Watch *watch;

        LIST_FOREACH(watch, &cluster.watches, watches)
                if (follows(watch, key) && watch->events) {
                        json_array_append_new(watch->events, json_pack("[b, o]", is_deleted,
                                                                       json_deep_copy(cluster_get(key))));
                        timer_set(&watch->timer, 0);
                }
}

/* A copy of a value. A list loses a last item that only tells the server to replace the list. */
static json_t *without_directive(const json_t *value) {
        json_t *copy = json_deep_copy(value);
        size_t last = json_array_size(copy) - 1;

        if (streq(json_get_string(json_array_get(copy, last), "$patch"), "replace"))
                json_array_remove(copy, last);
        return copy;
}

static void merge(json_t *object, const json_t *patch);

static void merge_condition(json_t *conditions, const json_t *patch) {
        json_t *condition = NULL;
        size_t index = 0;

        while ((condition = json_array_get(conditions, index)) &&
               !streq(json_get_string(condition, "type"), json_get_string(patch, "type")))
                index++;
        if (!condition)
                json_array_append_new(conditions, condition = json_object());
        if (streq(json_get_string(patch, "$patch"), "delete"))
                json_array_remove(conditions, index);
        else
                merge(condition, patch);
}

static void merge(json_t *object, const json_t *patch) {
        const json_t *value;
        const char *key;

        json_object_foreach((json_t *) patch, key, value)
                if (json_is_null(value))
                        json_object_del(object, key);
                else if (json_is_object(value))
                        merge(json_ensure_object(object, key), value);
                else if (streq(key, "conditions")) {
                        FOREACH_JSON(condition, value)
                                merge_condition(json_ensure_array(object, key), condition);
                } else
                        json_object_set_new(object, key, without_directive(value));
}

static json_t *new_object(const char *key) {
        static const struct {
                const char *resource, *version, *kind;
                bool is_namespaced;
        } kinds[] = {
                { "pods/", "v1", "Pod", true },
                { "configmaps/", "v1", "ConfigMap", true },
                { "secrets/", "v1", "Secret", true },
                { "services/", "v1", "Service", true },
                { "persistentvolumeclaims/", "v1", "PersistentVolumeClaim", true },
                { "persistentvolumes/", "v1", "PersistentVolume" },
                { "resourceclaims/", "resource.k8s.io/v1", "ResourceClaim", true },
                { "nodes/", "v1", "Node" },
                { "csidrivers/", "storage.k8s.io/v1", "CSIDriver" },
                { "runtimeclasses/", "node.k8s.io/v1", "RuntimeClass" },
        };

        FOREACH_ITEM(kind, CASES(kinds))
                if (startswith(key, kind->resource))
                        return json_pack(
                                "{s:s, s:s, s:{s:s, s:s*, s:s, s:s, s:i}}", "apiVersion", kind->version,
                                "kind", kind->kind, "metadata", "name", strchr(key, '/') + 1, "namespace",
                                kind->is_namespaced ? "default" : NULL, "uid",
                                TEXT("00000000-0000-0000-0000-%012u", ++cluster.n_uids), "creationTimestamp",
                                timestamp_format(clock_realtime()).text, "generation", 1);
        return json_object();
}

static json_t *apply(const char *key, const json_t *patch) {
        json_t *object = json_object_get(cluster.objects, key),
               *metadata = json_object_get(object, "metadata");

        if (!object)
                json_object_set_new(cluster.objects, key, object = new_object(key));
        else if (json_object_get(patch, "spec"))
                json_object_set_new(metadata, "generation",
                                    json_integer(json_get_integer(metadata, "generation") + 1));
        merge(object, patch);
        notify(key, /* is_deleted= */ false);
        return object;
}

void cluster_apply(const char *key, const char *yaml) {
        _cleanup_json_ json_t *patch = json_from_text(yaml);

        (void) apply(key, patch);
}

void cluster_add_pod(const char *name, const char *spec) {
        cluster_apply(TEXT("pods/%s", name),
                      TEXT("{spec: {nodeName: " FAKE_NODE_NAME ", %s}, status: {phase: Pending}}", spec));
}

void cluster_delete_pod(const char *name, int grace_seconds) {
        cluster_apply(TEXT("pods/%s", name),
                      TEXT("metadata: {deletionTimestamp: '%s', deletionGracePeriodSeconds: %i}",
                           timestamp_format(clock_realtime() + grace_seconds * USEC_PER_SEC).text,
                           grace_seconds));
}

void cluster_remove(const char *key) {
        notify(key, /* is_deleted= */ true);
        assert_int_equal(json_object_del(cluster.objects, key), 0);
}

const json_t *cluster_get(const char *key) {
        return json_object_get(cluster.objects, key);
}

/* Calls */

/* NULL for an object that does not exist. */
static json_t *serve(ApiVerb verb, const char *key, const json_t *body) {
        json_t *object;

        if (endswith(key, "/token"))
                return json_pack("{s:O, s:{s:s}}", "spec", json_object_get(body, "spec"), "status", "token",
                                 TEXT("token of %s", timestamp_format(clock_realtime()).text));
        if (verb == API_POST)
                return json_deep_copy(apply(
                        TEXT("%s/%s", key,
                             json_get_string(json_object_get(body, "metadata"), "name")
                                     ?: json_get_string(json_object_get(body, "metadata"), "generateName")),
                        body));
        if (!strchr(key, '/'))
                return json_pack("{s:[]}", "items");

        if (endswith(key, "/status"))
                key = TEXT("%.*s", (int) (strlen(key) - strlen("/status")), key);
        if (verb == API_PATCH && cluster_get(key))
                (void) apply(key, body);
        object = json_deep_copy(cluster_get(key));
        if (verb == API_DELETE && object)
                cluster_remove(key);
        return object;
}

ApiCall *FAKE(api_call_cancel)(ApiCall *call) {
        if (call) {
                LIST_REMOVE(call, calls);
                timer_done(&call->timer);
                json_decref(call->body);
        }
        free(call);
        return NULL;
}

static void on_call_due(void *userdata) {
        const ApiCall call = *(ApiCall *) userdata;
        _cleanup_json_ json_t *body = NULL;

        if (cluster.is_down)
                return;
        body = serve(call.verb, call.key, call.body);
        *call.handle = api_call_cancel(userdata);
        call.handler(call.userdata,
                     &(ApiReply){ body ? 200 : API_NOT_FOUND, body ? "" : "not found", body });
}

int FAKE(api_call)(ApiClient *api, const ApiRequest *request, ApiHandler handler, void *userdata,
                   ApiCall **handle) {
        ApiCall *call = *handle = malloc(sizeof(ApiCall));

        assert_non_null(call);
        *call = (ApiCall){
                .verb = request->verb,
                .key = key_from_path(request->path),
                .body = json_deep_copy(request->body),
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
        };
        LIST_INSERT_HEAD(&cluster.calls, call, calls);
        assert_int_equal(timer_init(&call->timer, cluster.event, on_call_due, call), 0);
        timer_set(&call->timer, 0);
        return 0;
}

/* Watches */

static void list(Watch *watch) {
        const json_t *object;
        const char *key;

        watch->events = json_array();
        if (watch->handlers->on_listing)
                watch->handlers->on_listing(watch->userdata);
        json_object_foreach(cluster.objects, key, object)
                if (follows(watch, key))
                        watch->handlers->on_object(watch->userdata, object);
        if (watch->is_exact && !cluster_get(watch->prefix))
                watch->handlers->on_deleted(watch->userdata, NULL);
        if (watch->handlers->on_listed)
                watch->handlers->on_listed(watch->userdata);
}

static void on_watch_due(void *userdata) {
        Watch *watch = userdata;

        if (cluster.is_down)
                return;
        if (!watch->events)
                list(watch);

        FOREACH_JSON(event, watch->events)
                (json_is_true(json_array_get(event, 0))
                         ? watch->handlers->on_deleted
                         : watch->handlers->on_object)(watch->userdata, json_array_get(event, 1));
        json_array_clear(watch->events);
}

int FAKE(watch_new)(sd_event *event, ApiClient *api, const WatchTarget *target,
                    const WatchHandlers *handlers, void *userdata, Watch **ret) {
        Watch *watch = *ret = malloc(sizeof(Watch));

        assert_non_null(watch);
        *watch = (Watch){
                .prefix = TEXT("%s/%s", key_from_path(target->path), strempty(target->name)),
                .is_exact = target->name,
                .handlers = handlers,
                .userdata = userdata,
        };
        LIST_INSERT_HEAD(&cluster.watches, watch, watches);
        assert_int_equal(timer_init(&watch->timer, event, on_watch_due, watch), 0);
        timer_set(&watch->timer, 0);
        return 0;
}

Watch *FAKE(watch_free)(Watch *watch) {
        if (watch) {
                LIST_REMOVE(watch, watches);
                timer_done(&watch->timer);
                json_decref(watch->events);
        }
        free(watch);
        return NULL;
}

/* The client. The real one stays idle, since it has no kubeconfig to read and no call reaches it. */

int FAKE(api_new)(sd_event *event, const char *kubeconfig_path, Callback on_change, void *userdata,
                  ApiClient **ret) {
        assert_int_equal(REAL(api_new)(event, kubeconfig_path, on_change, userdata, ret), 0);
        api_pause(*ret);
        cluster.api = *ret;
        cluster.on_change = on_change;
        cluster.userdata = userdata;
        return 0;
}

ApiClient *FAKE(api_free)(ApiClient *api) {
        if (api == cluster.api)
                cluster.api = NULL;
        return REAL(api_free)(api);
}

bool FAKE(api_is_up)(const ApiClient *api) {
        return !cluster.is_down;
}

const char *FAKE(api_problem)(const ApiClient *api) {
        return cluster.is_down ? "connection refused" : NULL;
}

const char *FAKE(api_server)(const ApiClient *api) {
        return cluster.server;
}

const char *FAKE(api_authority)(const ApiClient *api) {
        return NULL;
}

void fake_cluster_set_up(bool is_up) {
        ApiCall *call;
        Watch *watch;

        cluster.is_down = !is_up;
        LIST_FOREACH(call, &cluster.calls, calls)
                timer_set(&call->timer, 0);
        LIST_FOREACH(watch, &cluster.watches, watches) {
                json_decref(TAKE_PTR(watch->events));
                timer_set(&watch->timer, 0);
        }
        if (cluster.api)
                cluster.on_change(cluster.userdata);
}

void fake_cluster_replace(const char *server) {
        cluster.server = server;
        json_object_clear(cluster.objects);
}

void fake_cluster_start(sd_event *event) {
        cluster = (struct FakeCluster){ event, "https://first.example", json_object() };
}

void fake_cluster_stop(void) {
        json_decref(cluster.objects);
}
