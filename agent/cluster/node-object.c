/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/node-object.h"

#include "admission/node-info.h"
#include "cgroup/sizing.h"

#define IMAGE_NAMES_MAX 5

#define TAINT_UNINITIALIZED "node.cloudprovider.kubernetes.io/uninitialized"
#define ANNOTATION_PROVIDED_IP "alpha.kubernetes.io/provided-node-ip"

static const char *const condition_types[] = { "MemoryPressure", "DiskPressure", "PIDPressure", "Ready" };

/* For each condition, when it is false and when it is true. */
static const struct {
        const char *reason, *event, *message;
} texts[NODE_CONDITION_COUNT][2] = {
        [NODE_MEMORY_PRESSURE][false] = { "KubeletHasSufficientMemory", "NodeHasSufficientMemory",
                                          "kubelet has sufficient memory available" },
        [NODE_MEMORY_PRESSURE][true] = { "KubeletHasInsufficientMemory", "NodeHasInsufficientMemory",
                                         "kubelet has insufficient memory available" },
        [NODE_DISK_PRESSURE][false] = { "KubeletHasNoDiskPressure", "NodeHasNoDiskPressure",
                                        "kubelet has no disk pressure" },
        [NODE_DISK_PRESSURE][true] = { "KubeletHasDiskPressure", "NodeHasDiskPressure",
                                       "kubelet has disk pressure" },
        [NODE_PID_PRESSURE][false] = { "KubeletHasSufficientPID", "NodeHasSufficientPID",
                                       "kubelet has sufficient PID available" },
        [NODE_PID_PRESSURE][true] = { "KubeletHasInsufficientPID", "NodeHasInsufficientPID",
                                      "kubelet has insufficient PID available" },
        [NODE_READY][false] = { "KubeletNotReady", "NodeNotReady" },
        [NODE_READY][true] = { "KubeletReady", "NodeReady", "kubelet is posting ready status" },
};

bool node_condition_is_true(const NodeStatusInput *input, NodeCondition condition) {
        return condition == NODE_READY ? !input->not_ready_message : input->pressures[condition];
}

const char *node_condition_event(NodeCondition condition, bool is_true) {
        return texts[condition][is_true].event;
}

static json_t *labels(const char *name, const Config *config) {
        _cleanup_(arena_done) Arena arena = {};
        StringMap own = node_own_labels(&arena, name, config);

        return arena.exhausted ? NULL : string_map_to_json(&own);
}

static json_t *taints(const Config *config) {
        bool needs_cloud_taint = config->has_cloud_provider;
        json_t *all = json_array();

        FOREACH_ITEM(taint, config->taints) {
                json_t *entry = taint_to_json(taint);

                /* The API server rejects a Node that has a taint twice. */
                if (streq(taint->key, TAINT_UNINITIALIZED) &&
                    streq(json_get_string(entry, "effect"), "NoSchedule"))
                        needs_cloud_taint = false;
                json_append(&all, entry);
        }
        if (needs_cloud_taint)
                json_append(&all, json_pack("{s:s, s:s, s:s}", "key", TAINT_UNINITIALIZED, "value", "true",
                                            "effect", "NoSchedule"));
        return all;
}

/* Tells the cloud controller which of the machine's addresses to choose. NULL if it has a free choice. */
static json_t *provided_ips(const Config *config) {
        const NodeIps *ips = &config->node_ips;

        if (!config->has_cloud_provider || !ips->primary)
                return NULL;
        return json_sprintf("%s%s%s", ips->primary, ips->secondary ? "," : "", strempty(ips->secondary));
}

static json_t *resources(const Config *config, const Machine *machine, const ResourceManager *manager) {
        _cleanup_(arena_done) Arena arena = {};
        ResourceList capacity = node_capacity_resources(&arena, config, machine),
                     allocatable = node_allocatable_resources(&arena, config, machine);

        if (manager) {
                resource_manager_add_resources(manager, &arena, /* only_healthy= */ false, &capacity);
                resource_manager_add_resources(manager, &arena, /* only_healthy= */ true, &allocatable);
        }
        return arena.exhausted ? NULL
                               : json_pack("{s:o, s:o}", "capacity", resource_list_to_json(&capacity),
                                           "allocatable", resource_list_to_json(&allocatable));
}

json_t *node_addresses(const char *name, const Config *config, IpPair ips) {
        const char *const list[] = { ips.primary, ips.secondary };
        bool has_ips = !config->has_cloud_provider || config->node_ips.is_given;
        json_t *all;

        if (config->has_cloud_provider && has_ips && !ips.primary)
                return NULL;

        all = json_array();
        for (size_t i = 0; has_ips && i < ELEMENTSOF(list) && list[i]; i++)
                json_append(&all, json_pack("{s:s, s:s}", "type", "InternalIP", "address", list[i]));
        json_append(&all, json_pack("{s:s, s:s}", "type", "Hostname", "address", name));
        return all;
}

json_t *node_certificate_names(const json_t *addresses) {
        _cleanup_json_ json_t *names = json_array();
        bool has_ip = false;

        FOREACH_JSON(entry, addresses) {
                const char *name = json_get_string(entry, "address");

                if (isempty(name) || json_has_string(names, name))
                        continue;
                has_ip = has_ip || text_is_ip_address(name);
                json_append(&names, json_string(name));
        }
        return has_ip ? TAKE_PTR(names) : NULL;
}

json_t *node_object_new(const char *name, const Config *config, const Machine *machine, IpPair ips) {
        json_t *status = resources(config, machine, NULL);
        json_t *annotations = json_build((JsonMembers){
                { "volumes.kubernetes.io/controller-managed-attach-detach", json_string("true") },
                { ANNOTATION_PROVIDED_IP, provided_ips(config) },
        });

        /* A cloud controller may find the machine by these, and a later patch could overwrite its answer. */
        if (config->has_cloud_provider)
                (void) json_object_set_new(status, "addresses", node_addresses(name, config, ips));
        return json_pack("{s:s, s:s, s:{s:s, s:o, s:o}, s:{s:o, s:s*}, s:o}", "apiVersion", "v1", "kind",
                         "Node", "metadata", "name", name, "labels", labels(name, config), "annotations",
                         annotations, "spec", "taints", taints(config), "providerID", config->provider_id,
                         "status", status);
}

static json_t *node_info(const NodeStatusInput *input) {
        const Identity *identity = input->identity;

        return json_build((JsonMembers){
                { "machineID", json_text(identity->machine_id) },
                { "systemUUID", json_text(identity->system_uuid) },
                { "bootID", json_text(identity->boot_id) },
                { "kernelVersion", json_text(identity->kernel) },
                { "osImage", json_text(identity->os_name) },
                { "operatingSystem", json_string(NODE_OS) },
                { "architecture", json_string(NODE_ARCHITECTURE) },
                { "kubeletVersion", json_string(KUBELET_VERSION) },
                /* A null removes the capacity of swap that was turned off. */
                { "swap", input->machine->swap.bytes > 0
                                  ? json_pack("{s:I}", "capacity", (json_int_t) input->machine->swap.bytes)
                                  : json_null() },
                { "containerRuntimeVersion",
                  input->runtime_name
                          ? json_sprintf("%s://%s", input->runtime_name, strempty(input->runtime_version))
                          : NULL },
        });
}

static json_t *condition_list(const NodeStatusInput *input) {
        json_t *all = json_array();

        for (NodeCondition condition = 0; condition < NODE_CONDITION_COUNT; condition++) {
                bool is_true = node_condition_is_true(input, condition);

                json_append(&all, json_pack("{s:s, s:s, s:s, s:o}", "type", condition_types[condition],
                                            "status", is_true ? "True" : "False", "reason",
                                            texts[condition][is_true].reason, "message",
                                            json_text(texts[condition][is_true].message
                                                              ?: input->not_ready_message)));
        }
        return all;
}

json_t *node_status_patch(const NodeStatusInput *input) {
        _cleanup_json_ json_t *status = resources(input->config, input->machine, input->resources);
        json_t *addresses = input->has_cloud_addresses
                                    ? NULL
                                    : node_addresses(input->name, input->config, input->addresses);
        int r = 0;

        if (addresses) {
                json_append(&addresses,
                            json_pack("{s:s}", "$patch", "replace")); /* or an old address would stay */
                r |= json_object_set_new(status, "addresses", addresses);
        }
        r |= json_object_set_new(status, "daemonEndpoints",
                                 json_pack("{s:{s:i}}", "kubeletEndpoint", "Port",
                                           server_port(&input->config->server, true)));
        r |= json_object_set_new(status, "nodeInfo", node_info(input));
        r |= json_object_set_new(status, "conditions", condition_list(input));
        if (input->images)
                r |= json_object_set(status, "images", (json_t *) input->images);
        if (input->volumes_in_use)
                r |= json_object_set(status, "volumesInUse", input->volumes_in_use);

        /* A null removes what a kubelet left. */
        r |= json_object_set(status, "runtimeHandlers", input->runtime_handlers ?: json_null());
        r |= json_object_set(status, "features", input->features ?: json_null());

        /* ExtendWebSocketsToKubelet must stay out: the API server would stop translating WebSockets, which
         * keelet only relays. */
        r |= json_object_set_new(status, "declaredFeatures",
                                 json_pack("[s, s, s]", "InPlacePodLevelResourcesVerticalScaling",
                                           "InPlacePodVerticalScalingInitContainers",
                                           "RestartAllContainersOnContainerExits"));
        return r < 0 ? NULL
                     : json_pack("{s:{s:{s:o?}}, s:O}", "metadata", "annotations", ANNOTATION_PROVIDED_IP,
                                 provided_ips(input->config), "status", status);
}

void node_status_add_times(json_t *patch, const ReportedCondition reported[NODE_CONDITION_COUNT],
                           usec_t now_realtime) {
        const json_t *list = json_object_get(json_object_get(patch, "status"), "conditions");

        for (NodeCondition condition = 0; condition < NODE_CONDITION_COUNT; condition++) {
                json_t *entry = json_array_get(list, condition);
                bool unchanged =
                        reported[condition].known &&
                        reported[condition].is_true == streq(json_get_string(entry, "status"), "True");

                (void) json_object_set_new(entry, "lastHeartbeatTime", json_timestamp(now_realtime));
                (void) json_object_set_new(
                        entry, "lastTransitionTime",
                        json_timestamp(unchanged ? reported[condition].since : now_realtime));
        }
}

void node_conditions_read(const json_t *node, ReportedCondition ret[NODE_CONDITION_COUNT]) {
        const json_t *list = json_object_get(json_object_get(node, "status"), "conditions");

        for (NodeCondition condition = 0; condition < NODE_CONDITION_COUNT; condition++) {
                ret[condition] = (ReportedCondition){};
                FOREACH_JSON(entry, list)
                        if (streq(json_get_string(entry, "type"), condition_types[condition]))
                                ret[condition] = (ReportedCondition){
                                        .known = TEXT_IN(json_get_string(entry, "status"), "True", "False"),
                                        .is_true = streq(json_get_string(entry, "status"), "True"),
                                        .since = json_get_timestamp(entry, "lastTransitionTime"),
                                };
        }
}

static int compare_images(const void *a, const void *b) {
        const Cri__Image *x = *(Cri__Image *const *) a, *y = *(Cri__Image *const *) b;

        return x->size != y->size ? (x->size < y->size ? 1 : -1) : strcmp(x->id, y->id);
}

static json_t *image_names(const Cri__Image *image) {
        json_t *names = json_array();

        for (size_t i = 0; i < MIN(image->n_repo_digests + image->n_repo_tags, IMAGE_NAMES_MAX); i++)
                json_append(&names, json_text(i < image->n_repo_digests
                                                      ? image->repo_digests[i]
                                                      : image->repo_tags[i - image->n_repo_digests]));
        return names;
}

json_t *node_images(const Cri__ListImagesResponse *response, int64_t limit) {
        _cleanup_free_ Cri__Image **sorted = calloc(response->n_images + 1, sizeof(Cri__Image *));
        json_t *all = sorted ? json_array() : NULL;

        if (!all)
                return NULL;
        for (size_t i = 0; i < response->n_images; i++)
                sorted[i] = response->images[i];
        qsort(sorted, response->n_images, sizeof(Cri__Image *), compare_images);

        for (size_t i = 0; i < response->n_images && (limit < 0 || i < (size_t) limit); i++)
                json_append(&all, json_pack("{s:o, s:I}", "names", image_names(sorted[i]), "sizeBytes",
                                            (json_int_t) sorted[i]->size));
        return all;
}
