/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/runtime.h"

#include "base/log.h"
#include "base/text.h"

/* The kubelet also takes a runtime to be down after 30 s without an answer to Status. */
#define CHECK_TIMEOUT (30 * USEC_PER_SEC)
#define CHECK_INTERVAL (10 * USEC_PER_SEC)
/* A runtime can answer Status while its lists hang. The kubelet's PLEG allows 3 min for that. */
#define LIST_INTERVAL USEC_PER_MINUTE
#define LIST_FAILURE_LIMIT (3 * USEC_PER_MINUTE)
#define RETRY_FIRST (100 * USEC_PER_MSEC)
#define RETRY_LIMIT (5 * USEC_PER_SEC)

#define CRIO_SOCKET "/run/crio/crio.sock"

static void notify(const Runtime *runtime) {
        if (runtime->on_change)
                runtime->on_change(runtime->userdata);
}

static void fail(Runtime *runtime, const char *cause) {
        _cleanup_free_ char *problem = text_printf("%s is not available: %s; check that it is running",
                                                   runtime->name ?: "the container runtime", cause);
        bool was_ready = runtime->ready;

        if (was_ready || !runtime->problem)
                log_warning("Pods cannot be started or stopped, because %s.", strempty(problem));

        (void) text_replace(&runtime->problem, problem);
        runtime->ready = false;
        runtime->call = grpc_call_cancel(runtime->call);
        backoff_extend(&runtime->backoff, clock_monotonic(), RETRY_FIRST, RETRY_LIMIT);
        timer_set(&runtime->retry, runtime->backoff.until);
        if (was_ready)
                notify(runtime);
}

static void call_runtime(Runtime *runtime, const GrpcMethod *method, const void *request,
                         GrpcHandler handler) {
        if (grpc_call(runtime->channel, method, request, CHECK_TIMEOUT, handler, runtime, &runtime->call) <
            0)
                fail(runtime, "out of memory");
}

/* NULL if the condition holds. */
static const char *condition_problem(const Cri__StatusResponse *response, const char *type) {
        for (size_t i = 0; response->status && i < response->status->n_conditions; i++) {
                const Cri__RuntimeCondition *condition = response->status->conditions[i];

                if (streq(condition->type, type))
                        return condition->status             ? NULL
                               : isempty(condition->message) ? condition->reason
                                                             : condition->message;
        }
        return "the runtime does not report its condition";
}

void runtime_update_status(Runtime *runtime, const Cri__StatusResponse *response) {
        const char *problem = condition_problem(response, "NetworkReady");
        bool changed = !problem != !runtime->network_problem;

        (void) text_replace(&runtime->network_problem, problem);
        if (changed && runtime->ready)
                notify(runtime);
}

/* containerd 1.x has no RuntimeConfig call, but shows its configuration. */
static CgroupDriver driver_from_containerd_config(const json_t *config) {
        const json_t *containerd = json_object_get(config, "containerd");
        const json_t *handler = json_object_get(json_object_get(containerd, "runtimes"),
                                                json_get_string(containerd, "defaultRuntimeName"));

        if (!handler)
                return CGROUP_DRIVER_UNKNOWN;
        return json_is_true(json_object_get(json_object_get(handler, "options"), "SystemdCgroup"))
                       ? CGROUP_DRIVER_SYSTEMD
                       : CGROUP_DRIVER_CGROUPFS;
}

bool runtime_supports_cdi(const char *name, const char *version, const json_t *config) {
        const json_t *enabled = json_object_get(config, "enableCDI");

        if (!streq(name, "containerd"))
                return true;
        version = startswith(strempty(version), "v") ?: strempty(version);
        return json_is_boolean(enabled) ? json_is_true(enabled) && strverscmp(version, "1.7.2") >= 0
                                        : strverscmp(version, "2") >= 0;
}

static void read_config(Runtime *runtime, const json_t *config) {
        json_replace(&runtime->handlers, json_object());
        FOREACH_JSON_MEMBER(name, handler,
                            json_object_get(json_object_get(config, "containerd"), "runtimes"))
                (void) json_object_set_new(runtime->handlers, name, json_object());

        if (runtime->cgroup_driver == CGROUP_DRIVER_UNKNOWN)
                runtime->cgroup_driver = driver_from_containerd_config(config);
        runtime->config_has_sandbox_image = !isempty(json_get_string(config, "sandboxImage"));
        if (runtime->config_has_sandbox_image)
                (void) text_replace(&runtime->sandbox_image, json_get_string(config, "sandboxImage"));
        json_replace(&runtime->cni, json_incref(json_object_get(config, "cni")));
        runtime->supports_cdi = runtime_supports_cdi(runtime->name, runtime->version, config);
}

void runtime_note_sandbox_image(Runtime *runtime, const char *image) {
        if (!runtime->config_has_sandbox_image && !isempty(image))
                (void) text_replace(&runtime->sandbox_image, image);
}

static void read_features(Runtime *runtime, const Cri__StatusResponse *response) {
        runtime->has_strict_groups = response->features && response->features->supplemental_groups_policy;

        json_replace(&runtime->node_features,
                     response->features
                             ? json_pack("{s:b}", "supplementalGroupsPolicy", runtime->has_strict_groups)
                             : NULL);
        json_replace(&runtime->node_handlers, response->n_runtime_handlers > 0 ? json_array() : NULL);

        for (size_t i = 0; i < response->n_runtime_handlers; i++) {
                const Cri__RuntimeHandler *handler = response->runtime_handlers[i];
                const Cri__RuntimeHandlerFeatures *has = handler->features;
                json_t *features = json_pack("{s:b, s:b}", "recursiveReadOnlyMounts",
                                             has && has->recursive_read_only_mounts, "userNamespaces",
                                             has && has->user_namespaces);

                (void) json_object_set(runtime->handlers, handler->name, features);
                json_append(&runtime->node_handlers,
                            json_pack("{s:o, s:o}", "name", json_text(handler->name), "features", features));
        }
}

bool runtime_lacks_handler(const Runtime *runtime, const char *handler) {
        return !isempty(handler) && json_object_size(runtime->handlers) > 0 &&
               !json_object_get(runtime->handlers, handler);
}

RuntimeFeatures runtime_features(const Runtime *runtime, const char *handler) {
        const json_t *reported = json_object_get(runtime->handlers, strempty(handler));
        RuntimeFeatures features = runtime_features_of_version(runtime->name, runtime->version);

        features.strict_groups = runtime->has_strict_groups;
        features.recursive_read_only = json_is_true(json_object_get(reported, "recursiveReadOnlyMounts"));
        features.user_namespaces = json_is_true(json_object_get(reported, "userNamespaces"));
        return features;
}

static void on_listed(void *userdata, const RuntimeListing *listing) {
        Runtime *runtime = userdata;
        bool had_problem = runtime->list_problem;

        if (!listing->failure) {
                runtime->listed_at = clock_monotonic();
                free(TAKE_PTR(runtime->list_problem));
        } else if (!had_problem && clock_monotonic() - runtime->listed_at >= LIST_FAILURE_LIMIT) {
                runtime->list_problem =
                        text_printf("%s has not listed its containers for 3 min: %s; restart it",
                                    runtime->name, listing->failure);
                log_warning("%s.", strempty(runtime->list_problem));
        }
        if (had_problem != !!runtime->list_problem)
                notify(runtime);
}

static void check_lists(Runtime *runtime) {
        if (runtime->list_call || clock_monotonic() < runtime->list_due)
                return;
        runtime->list_due = clock_monotonic() + LIST_INTERVAL;
        /* The runtime looks at every container, but no pod has this UID, so the response is empty. */
        (void) runtime_list_start(runtime->channel, "none", on_listed, runtime, &runtime->list_call);
}

static void on_status(void *userdata, const GrpcReply *reply) {
        const Cri__StatusResponse *response = reply->response;
        const char *problem = response ? condition_problem(response, "RuntimeReady") : reply->message;
        _cleanup_json_ json_t *config = NULL;
        Runtime *runtime = userdata;

        if (!response || problem) {
                runtime->is_hung = reply->code == GRPC_DEADLINE_EXCEEDED;
                fail(runtime, problem);
                return;
        }
        runtime->is_hung = false;
        if (runtime->checks_periodically)
                timer_set_periodic(&runtime->retry, CHECK_INTERVAL);
        runtime_update_status(runtime, response);
        if (runtime->ready) {
                if (runtime->checks_periodically)
                        check_lists(runtime);
                return;
        }

        config = json_loads(strempty(cri_map_get(response->info, response->n_info, "config")),
                            JSON_DECODE_INT_AS_REAL, NULL);
        read_config(runtime, config);
        read_features(runtime, response);
        runtime->small_node = small_node_state(config, runtime->handlers);
        runtime->images.is_located = false;
        runtime->ready = true;
        runtime->listed_at = clock_monotonic();
        runtime->backoff = (Backoff){};
        free(TAKE_PTR(runtime->problem));
        log_info("Connected to %s %s at %s.", runtime->name, runtime->version, runtime->socket_path);
        notify(runtime);
}

static void call_status(Runtime *runtime) {
        Cri__StatusRequest request = CRI__STATUS_REQUEST__INIT;

        request.verbose = !runtime->ready;
        call_runtime(runtime, &cri_status, &request, on_status);
}

static void on_runtime_config(void *userdata, const GrpcReply *reply) {
        const Cri__RuntimeConfigResponse *response = reply->response;
        Runtime *runtime = userdata;

        if (!response && reply->code != GRPC_UNIMPLEMENTED) {
                fail(runtime, reply->message);
                return;
        }

        if (!response || !response->linux)
                runtime->cgroup_driver = CGROUP_DRIVER_UNKNOWN;
        else if (response->linux->cgroup_driver == CRI__CGROUP_DRIVER__SYSTEMD)
                runtime->cgroup_driver = CGROUP_DRIVER_SYSTEMD;
        else
                runtime->cgroup_driver = CGROUP_DRIVER_CGROUPFS;
        call_status(runtime);
}

static void on_version(void *userdata, const GrpcReply *reply) {
        const Cri__VersionResponse *response = reply->response;
        Runtime *runtime = userdata;

        if (reply->code == GRPC_UNIMPLEMENTED)
                fail(runtime, "it does not serve CRI v1 (is \"cri\" among containerd's disabled_plugins?)");
        else if (!response)
                fail(runtime, reply->message);
        else if (text_replace(&runtime->name, response->runtime_name) < 0 ||
                 text_replace(&runtime->version, response->runtime_version) < 0)
                fail(runtime, "out of memory");
        else
                call_runtime(runtime, &cri_runtime_config, &(Cri__Empty) CRI__EMPTY__INIT,
                             on_runtime_config);
}

static int use_socket(Runtime *runtime, const char *path) {
        return grpc_channel_set_path(runtime->channel, path) ?: text_replace(&runtime->socket_path, path);
}

static void on_retry(void *userdata) {
        Cri__VersionRequest request = CRI__VERSION_REQUEST__INIT;
        Runtime *runtime = userdata;

        if (runtime->ready) {
                runtime_check(runtime);
                return;
        }

        /* Once a runtime has answered, it may hold this node's pods, so keelet never switches to another. */
        if (runtime->search && !runtime->name)
                (void) use_socket(runtime,
                                  access(CONTAINERD_SOCKET, F_OK) < 0 && access(CRIO_SOCKET, F_OK) == 0
                                          ? CRIO_SOCKET
                                          : CONTAINERD_SOCKET);

        request.version = protobuf_string("0.1.0");
        call_runtime(runtime, &cri_version, &request, on_version);
}

static void on_lost(void *userdata) {
        fail(userdata, "the connection was lost");
}

void runtime_check(Runtime *runtime) {
        if (runtime->ready && !runtime->call)
                call_status(runtime);
}

void runtime_check_periodically(Runtime *runtime) {
        runtime->checks_periodically = true;
        runtime_check(runtime);
}

Runtime *runtime_free(Runtime *runtime) {
        if (!runtime)
                return NULL;

        grpc_call_cancel(runtime->call);
        runtime_list_cancel(runtime->list_call);
        image_store_done(&runtime->images);
        grpc_channel_free(runtime->channel);
        timer_done(&runtime->retry);
        free(runtime->problem);
        free(runtime->list_problem);
        free(runtime->socket_path);
        free(runtime->name);
        free(runtime->version);
        free(runtime->network_problem);
        free(runtime->sandbox_image);
        json_decref(runtime->cni);
        json_decref(runtime->handlers);
        json_decref(runtime->node_handlers);
        json_decref(runtime->node_features);
        return mfree(runtime);
}
DEFINE_CLEANUP(Runtime *, runtime_free)

int runtime_new(sd_event *event, const char *endpoint, Callback on_change, void *userdata, Runtime **ret) {
        _cleanup_(runtime_freep) Runtime *runtime = malloc(sizeof(Runtime));
        int r;

        if (!runtime)
                return -ENOMEM;
        *runtime = (Runtime){
                .channel = grpc_channel_new(event, on_lost, runtime),
                .search = !endpoint,
                .on_change = on_change,
                .userdata = userdata,
        };

        r = runtime->channel ? timer_init(&runtime->retry, event, on_retry, runtime) : -ENOMEM;
        if (r >= 0 && endpoint)
                r = use_socket(runtime, endpoint_socket_path(endpoint));
        if (r < 0)
                return r;

        timer_set(&runtime->retry, 0);
        *ret = TAKE_PTR(runtime);
        return 0;
}
