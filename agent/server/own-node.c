/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/own-node.h"

#include "standalone/cordon.h"
#include "standalone/queue.h"

static json_t *requested(Arena *arena, const PodManager *manager, const ResourceList *allocatable) {
        SchedulerPods entries = pod_queue_entries(arena, &manager->pods);
        ResourceList sums = {};

        FOREACH_ITEM(resource, *allocatable) {
                bool counts_pods = streq(resource->name, "pods");
                Quantity sum = {};

                FOREACH_ITEM(entry, entries)
                        if (entry->state == SCHEDULING_BOUND)
                                sum = quantity_add(sum, counts_pods
                                                                ? quantity_from_millis(1000)
                                                                : pod_request(entry->spec, resource->name));
                (void) resource_add_missing(arena, &sums, resource->name, sum);
        }
        return resource_list_to_json(&sums);
}

static json_t *draining(const PodManager *manager) {
        json_t *names = json_array();
        const Pod *pod;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                if (pod_is_drainable(pod))
                        json_append(&names, json_string(metadata_key(pod_metadata(pod)).text));
        return names;
}

json_t *report_node(const PodManager *manager) {
        const PodContext *context = &manager->context;
        const PolicyObject *object = local_policy_find(context->policy, KIND_NODE, NULL, context->node_name);
        _cleanup_(arena_done) Arena arena = {};
        NodeInfo node = pod_queue_node_info(&arena, context);
        bool unschedulable = context->cordon != CORDON_NONE;
        _cleanup_json_ json_t *json = NULL;
        json_t *taints = json_array();

        if (context->cluster) {
                node.labels = context->cluster->node_labels;
                node.taints = context->cluster->node_taints;
        }
        FOREACH_ITEM(taint, node.taints) {
                json_append(&taints, taint_to_json(taint));
                unschedulable = unschedulable || streq(taint->key, taint_unschedulable.key);
        }

        json_t *metadata = json_build((JsonMembers){
                { "name", json_string(node.name) },
                { "labels", string_map_to_json(&node.labels) },
                { "annotations",
                  object ? json_pack("{s:o}", ANNOTATION_FILE, json_text(object->file)) : NULL },
        });
        json_t *status = json_build((JsonMembers){
                { "allocatable", resource_list_to_json(&node.allocatable) },
                { "requested", requested(&arena, manager, &node.allocatable) },
                { "cordon", context->cluster ? NULL : json_string(cordon_names[context->cordon]) },
                { "draining", context->cordon == CORDON_DRAINED ? draining(manager) : NULL },
        });
        json = json_pack("{s:s, s:s, s:o, s:{s:o, s:b}, s:o}", "apiVersion", "v1", "kind", "Node",
                         "metadata", metadata, "spec", "taints", taints, "unschedulable", unschedulable,
                         "status", status);
        return arena.exhausted ? NULL : TAKE_PTR(json);
}
