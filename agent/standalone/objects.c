/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What keelctl can see of, and do to, the objects of a node without an API server. */
#include "cgroup/sizing.h"
#include "controller/report.h"
#include "standalone/claims.h"
#include "standalone/controlled-pods.h"
#include "standalone/queue.h"
#include "standalone/services.h"
#include "standalone/standalone.h"
#include "standalone/workloads.h"

static json_t *requested(Arena *arena, const Standalone *owner, const ResourceList *allocatable) {
        SchedulerPods entries = pod_queue_entries(arena, owner->pods);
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

static json_t *draining(const Standalone *owner) {
        json_t *names = json_array();

        FOREACH_POD(pod, owner->pods)
                if (pod_is_drainable(pod))
                        json_append(&names, json_string(metadata_key(pod_metadata(pod)).text));
        return names;
}

static json_t *report_node(const Standalone *owner) {
        const PolicyObject *object =
                local_policy_find(&owner->sources.policy, KIND_NODE, NULL, owner->node->name);
        _cleanup_(arena_done) Arena arena = {};
        NodeInfo node = pod_queue_node_info(&arena, owner);
        bool unschedulable = owner->cordon != CORDON_NONE;
        _cleanup_json_ json_t *json = NULL;
        json_t *taints = json_array();

        if (owner->node->cluster) {
                node.labels = owner->node->cluster->labels;
                node.taints = owner->node->cluster->taints;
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
                { "requested", requested(&arena, owner, &node.allocatable) },
                { "cordon", owner->node->cluster ? NULL : json_string(cordon_names[owner->cordon]) },
                { "draining", owner->cordon == CORDON_DRAINED ? draining(owner) : NULL },
        });
        json = json_pack("{s:s, s:s, s:o, s:{s:o, s:b}, s:o}", "apiVersion", "v1", "kind", "Node",
                         "metadata", metadata, "spec", "taints", taints, "unschedulable", unschedulable,
                         "status", status);
        return arena.exhausted ? NULL : TAKE_PTR(json);
}

static json_t *list_quotas(const Standalone *owner) {
        _cleanup_(arena_done) Arena arena = {};
        SchedulerPods entries = pod_queue_entries(&arena, owner->pods);
        QuotaUsages usages = quota_usages_new(&arena, &owner->sources.policy);
        json_t *items = arena.exhausted ? NULL : json_array();

        FOREACH_ITEM(entry, entries)
                if (entry->state == SCHEDULING_BOUND)
                        quota_usages_charge(&usages, entry->spec, CHARGE_ACTIVE);
                else if (entry->state == SCHEDULING_FINISHED)
                        quota_usages_charge(&usages, entry->spec, CHARGE_FINISHED);

        FOREACH_ITEM(usage, usages) {
                json_t *quota = policy_object_to_json(usage->object);

                (void) json_object_set_new(
                        quota, "status",
                        json_build((JsonMembers){
                                { "hard", resource_list_to_json(&usage->object->quota.hard) },
                                { "used", resource_list_to_json(&usage->used) },
                        }));
                json_append(&items, quota);
        }
        return items;
}

static json_t *list_policy(const Standalone *owner, Kind kind) {
        _cleanup_(local_policy_done) LocalPolicy all = {};
        json_t *items;

        if (local_policy_add_missing(&all, &owner->sources.policy) < 0 ||
            (owner->node->cluster && local_policy_add_missing(&all, owner->cluster_classes) < 0))
                return NULL;

        items = json_array();
        FOREACH_ITEM(object, all.objects)
                if ((*object)->kind == kind)
                        json_append(&items, policy_object_to_json(*object));
        for (size_t i = 0; kind == KIND_PRIORITY_CLASS && i < ELEMENTSOF(built_in_priority_classes); i++)
                if (!local_policy_find(&all, kind, NULL, built_in_priority_classes[i].metadata.name))
                        json_append(&items, policy_object_to_json(&built_in_priority_classes[i]));
        return items;
}

json_t *standalone_list_objects(const Standalone *standalone, Kind kind) {
        if (kind_is_workload(kind))
                return controlled_pods_list_workloads(standalone, kind);
        if (kind == KIND_SERVICE)
                return services_to_json(standalone->services);
        if (kind == KIND_CLAIM)
                return claims_to_json(standalone->claims);
        if (kind == KIND_NODE)
                return json_pack("[o]", report_node(standalone));
        return kind == KIND_RESOURCE_QUOTA ? list_quotas(standalone) : list_policy(standalone, kind);
}

int standalone_delete_pod(Standalone *standalone, const PodView *pod, Error *error) {
        if (!pod_is_controlled(pod_from_view(pod)))
                return error_set(error, -EOPNOTSUPP,
                                 "pod \"%s\" has no controller on this node; remove its manifest",
                                 pod->record->spec->metadata.name);
        controlled_pod_terminate(pod_from_view(pod));
        pod_manager_reconcile(standalone->manager);
        return 0;
}

int standalone_delete_claim(Standalone *standalone, const Metadata *name, bool dry_run, Error *error) {
        return claims_delete(standalone->claims, name->namespace, name->name, dry_run, error);
}

static int find_workload(const Standalone *standalone, Kind kind, const Metadata *name, Workload **ret,
                         Error *error) {
        *ret = workloads_find(standalone->workloads, kind, name->namespace, name->name);
        return *ret ? 0
                    : error_set(error, -ENOENT, "no %s \"%s\" in namespace \"%s\"", kind_names[kind].kind,
                                name->name, name->namespace);
}

int standalone_delete_job(Standalone *standalone, const Metadata *name, Error *error) {
        Workload *job;
        int r = find_workload(standalone, KIND_JOB, name, &job, error);

        if (r < 0)
                return r;
        if (!job->cron_job)
                return error_set(error, -EOPNOTSUPP, "%s defines Job \"%s\"; remove it there",
                                 job->object->file, name->name);
        controlled_pods_remove_workload(standalone, job);
        pod_manager_reconcile(standalone->manager);
        return 0;
}

int standalone_restart_workload(Standalone *standalone, Kind kind, const Metadata *name, Error *error) {
        Workload *workload;
        int r = find_workload(standalone, kind, name, &workload, error)
                        ?: workload_restart(workload, clock_realtime(), error);

        if (r >= 0)
                pod_manager_reconcile(standalone->manager);
        return r;
}

int standalone_undo_workload(Standalone *standalone, Kind kind, const Metadata *name, int64_t revision,
                             Error *error) {
        Workload *workload;
        int r = find_workload(standalone, kind, name, &workload, error)
                        ?: workload_undo(workload, revision, error);

        if (r >= 0)
                pod_manager_reconcile(standalone->manager);
        return r;
}

int standalone_workload_history(const Standalone *standalone, Kind kind, const Metadata *name, json_t **ret,
                                Error *error) {
        Workload *workload;
        int r = find_workload(standalone, kind, name, &workload, error);

        if (r >= 0)
                *ret = workload_history_to_json(workload);
        return r;
}
