/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/cri.h"

#include "base/json.h"
#include "base/text.h"

#define METHOD(service, name, request, response)                                       \
        {                                                                              \
                "/runtime.v1." service "Service/" name, &cri__##request##__descriptor, \
                        &cri__##response##__descriptor                                 \
        }

const GrpcMethod cri_version = METHOD("Runtime", "Version", version_request, version_response);
const GrpcMethod cri_status = METHOD("Runtime", "Status", status_request, status_response);
const GrpcMethod cri_runtime_config = METHOD("Runtime", "RuntimeConfig", empty, runtime_config_response);
const GrpcMethod cri_update_runtime_config =
        METHOD("Runtime", "UpdateRuntimeConfig", update_runtime_config_request, empty);

const GrpcMethod cri_run_sandbox =
        METHOD("Runtime", "RunPodSandbox", run_pod_sandbox_request, pod_sandbox_id);
const GrpcMethod cri_stop_sandbox = METHOD("Runtime", "StopPodSandbox", pod_sandbox_id, empty);
const GrpcMethod cri_remove_sandbox = METHOD("Runtime", "RemovePodSandbox", pod_sandbox_id, empty);
const GrpcMethod cri_sandbox_status =
        METHOD("Runtime", "PodSandboxStatus", pod_sandbox_status_request, pod_sandbox_status_response);
const GrpcMethod cri_list_sandboxes =
        METHOD("Runtime", "ListPodSandbox", list_pod_sandbox_request, list_pod_sandbox_response);

const GrpcMethod cri_create_container =
        METHOD("Runtime", "CreateContainer", create_container_request, container_id);
const GrpcMethod cri_start_container = METHOD("Runtime", "StartContainer", container_id, empty);
const GrpcMethod cri_stop_container = METHOD("Runtime", "StopContainer", stop_container_request, empty);
const GrpcMethod cri_remove_container = METHOD("Runtime", "RemoveContainer", container_id, empty);
const GrpcMethod cri_container_status =
        METHOD("Runtime", "ContainerStatus", container_status_request, container_status_response);
const GrpcMethod cri_list_containers =
        METHOD("Runtime", "ListContainers", list_containers_request, list_containers_response);
const GrpcMethod cri_list_container_stats =
        METHOD("Runtime", "ListContainerStats", empty, list_container_stats_response);
const GrpcMethod cri_update_container =
        METHOD("Runtime", "UpdateContainerResources", update_container_resources_request, empty);
const GrpcMethod cri_reopen_log = METHOD("Runtime", "ReopenContainerLog", container_id, empty);
const GrpcMethod cri_exec_sync = METHOD("Runtime", "ExecSync", exec_sync_request, exec_sync_response);
const GrpcMethod cri_exec = METHOD("Runtime", "Exec", exec_request, stream_response);
const GrpcMethod cri_attach = METHOD("Runtime", "Attach", attach_request, stream_response);
const GrpcMethod cri_port_forward = METHOD("Runtime", "PortForward", port_forward_request, stream_response);

const GrpcMethod cri_image_status =
        METHOD("Image", "ImageStatus", image_status_request, image_status_response);
const GrpcMethod cri_pull_image = METHOD("Image", "PullImage", pull_image_request, pull_image_response);
const GrpcMethod cri_list_images = METHOD("Image", "ListImages", empty, list_images_response);
const GrpcMethod cri_remove_image = METHOD("Image", "RemoveImage", remove_image_request, empty);
const GrpcMethod cri_image_fs_info = METHOD("Image", "ImageFsInfo", empty, image_fs_info_response);

static Cri__KeyValue *find(Cri__KeyValue *const *pairs, size_t count, const char *key) {
        for (size_t i = 0; i < count; i++)
                if (streq(pairs[i]->key, key))
                        return pairs[i];
        return NULL;
}

static Cri__KeyValue *append(CriMap *map) {
        Cri__KeyValue *pair = arena_new(map->arena, Cri__KeyValue, 1);

        if (map->count == map->capacity) {
                Cri__KeyValue **pairs = arena_new(map->arena, Cri__KeyValue *, 2 * map->capacity + 8);

                if (!pairs)
                        return NULL;
                for (size_t i = 0; i < map->count; i++)
                        pairs[i] = map->pairs[i];
                map->pairs = pairs;
                map->capacity = 2 * map->capacity + 8;
        }
        if (pair)
                map->pairs[map->count++] = pair;
        return pair;
}

void cri_map_set(CriMap *map, const char *key, const char *value) {
        Cri__KeyValue *pair = find(map->pairs, map->count, key) ?: append(map);

        if (!pair)
                return;
        cri__key_value__init(pair);
        pair->key = protobuf_string(key);
        pair->value = protobuf_string(value);
}

const char *cri_map_get(Cri__KeyValue *const *pairs, size_t count, const char *key) {
        const Cri__KeyValue *pair = find(pairs, count, key);

        return pair ? pair->value : NULL;
}

/* Numbers are read as reals, because the OCI spec in "info" may hold limits that overflow a
 * signed integer. */
static json_t *parse_info(Cri__KeyValue *const *info, size_t count) {
        return json_loads(strempty(cri_map_get(info, count, "info")), JSON_DECODE_INT_AS_REAL, NULL);
}

static pid_t read_pid(const json_t *info) {
        double pid = json_number_value(json_object_get(info, "pid"));

        return pid > 0 && pid < INT32_MAX ? (pid_t) pid : 0;
}

pid_t cri_info_pid(Cri__KeyValue *const *info, size_t count) {
        _cleanup_json_ json_t *json = parse_info(info, count);

        return read_pid(json);
}

SandboxInfo cri_sandbox_info(Cri__KeyValue *const *info, size_t count) {
        _cleanup_json_ json_t *json = parse_info(info, count);
        const json_t *spec = json_object_get(json, "runtimeSpec");
        /* A runtime that has a process and does not know its id gives 0. */
        SandboxInfo result = {
                .pid = read_pid(json),
                .has_no_process = json_is_object(spec) && !json_object_get(json, "pid"),
        };

        (void) text_replace(&result.image, json_get_string(json, "image"));
        FOREACH_JSON(entry, json_object_get(json_object_get(spec, "linux"), "namespaces"))
                if (streq(json_get_string(entry, "type"), "network"))
                        (void) text_replace(&result.network_namespace, json_get_string(entry, "path"));
        return result;
}

void sandbox_info_done(SandboxInfo *info) {
        free(info->image);
        free(info->network_namespace);
}

bool cri_exec_timed_out(const GrpcReply *reply) {
        static const char text[] = "command timed out";
        const Cri__ExecSyncResponse *response = reply->response;

        if (!response)
                return reply->code == GRPC_DEADLINE_EXCEEDED;
        return response->exit_code == -1 && response->stderr.len == strlen(text) &&
               memcmp(response->stderr.data, text, strlen(text)) == 0;
}

bool cri_error_is_unresolved_short_name(const char *message) {
        return strstr(message, "short name mode is enforcing") ||
               strstr(message, "short-name resolution enforced") ||
               strstr(message, "did not resolve to an alias");
}

bool cri_error_is_missing_handler(const char *message) {
        return strstr(message, "no runtime for") || strstr(message, "failed to find runtime handler");
}
