/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the container runtime, through the daemon's own client. */
#include "cri/runtime.h"
#include "base/file.h"
#include "cri/cri.h"
#include "cri/default-network.h"
#include "keelctl/doctor/facts.h"
#include "keelctl/json-path.h"

#define TIMEOUT_USEC (10 * USEC_PER_SEC)

static void look_for_plugin(Facts *facts, const json_t *directories, const char *type) {
        if (isempty(type) || string_list_has(&facts->runtime.missing_plugins, type))
                return;
        FOREACH_JSON(directory, directories)
                if (access(FILE_PATH("%s/%s", strempty(json_string_value(directory)), type), X_OK) == 0)
                        return;
        string_list_add(&facts->runtime.missing_plugins, &facts->arena, type);
}

/* containerd calls its network ready once it has a configuration, whether or not the programs exist. */
static void on_status(void *userdata, const GrpcReply *reply) {
        const Cri__StatusResponse *response = reply->response;
        const char *text = response ? cri_map_get(response->info, response->n_info, "cniconfig") : NULL;
        _cleanup_json_ json_t *cni = json_loads(strempty(text), 0, NULL);
        const json_t *directories = json_object_get(cni, "PluginDirs");
        const char *first = json_string_value(json_array_get(directories, 0));
        Facts *facts = userdata;

        if (!first)
                return;
        facts->runtime.plugin_directory = arena_strdup(&facts->arena, first);

        FOREACH_JSON(network, at(cni, "Networks"))
                FOREACH_JSON(plugin, at(network, "Config.Plugins")) {
                        look_for_plugin(facts, directories, text_at(plugin, "Network.type"));
                        look_for_plugin(facts, directories, text_at(plugin, "Network.ipam.type"));
                }
}

static void ask_about_plugins(Facts *facts, sd_event *event, Runtime *runtime) {
        usec_t deadline = clock_monotonic() + TIMEOUT_USEC;
        Cri__StatusRequest request = CRI__STATUS_REQUEST__INIT;
        GrpcCall *call = NULL;

        request.verbose = true;
        if (grpc_call(runtime->channel, &cri_status, &request, TIMEOUT_USEC, on_status, facts, &call) < 0)
                return;
        while (call && run_until(event, deadline))
                ;
        grpc_call_cancel(call);
}

static void check_default_network(Facts *facts, const Runtime *runtime) {
        Error error;
        int r = default_network_is_needed(runtime, &error);

        facts->runtime.gets_default_network = r > 0;
        facts->runtime.default_network_problem = r < 0 ? arena_strdup(&facts->arena, error.message) : NULL;
}

int facts_ask_runtime(Facts *facts) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        usec_t deadline = clock_monotonic() + TIMEOUT_USEC;
        Runtime *runtime = NULL;
        int r = sd_event_new(&event);

        if (r < 0)
                return r;
        r = runtime_new(event, facts->config->runtime_endpoint, NULL, NULL, &runtime);
        if (r < 0) {
                facts->runtime.problem =
                        arena_printf(&facts->arena, "cannot use %s: %s; correct containerRuntimeEndpoint",
                                     strempty(facts->config->runtime_endpoint), strerror(-r));
                return 0;
        }

        while (!runtime->ready && !runtime->problem && run_until(event, deadline))
                ;

        facts->runtime = (RuntimeFacts){
                .is_forbidden =
                        runtime->socket_path && access(runtime->socket_path, W_OK) < 0 && errno == EACCES,
                .problem = arena_strdup(&facts->arena, runtime->problem),
                .name = arena_strdup(&facts->arena, runtime->name),
                .version = arena_strdup(&facts->arena, runtime->version),
                .socket = arena_strdup(&facts->arena, runtime->socket_path),
                .network_problem = arena_strdup(&facts->arena, runtime->network_problem),
                .driver = runtime->cgroup_driver,
                .features = runtime_features(runtime, NULL),
                .small_node = runtime->small_node,
        };
        if (runtime->network_problem)
                check_default_network(facts, runtime);
        if (runtime->ready)
                ask_about_plugins(facts, event, runtime);
        else if (!runtime->problem)
                facts->runtime.problem =
                        arena_printf(&facts->arena, "%s gave no answer in %s; restart the container runtime",
                                     strempty(runtime->socket_path), duration_format(TIMEOUT_USEC).text);

        runtime_free(runtime);
        return 0;
}
