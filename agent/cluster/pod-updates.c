/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/pod-updates.h"

#include <inttypes.h>

#include "admission/fit.h"
#include "pod-state/resize.h"
#include "pod/events.h"

static bool can_change(const Pod *pod) {
        return assigned_pod(pod) && assigned_pod(pod)->assignment && !assigned_pod(pod)->unsupported &&
               !pod_is_terminating(&pod->state);
}

bool pod_has_latest_spec(const Pod *pod) {
        return !can_change(pod) || (assigned_pod(pod)->considered == assigned_pod(pod)->assignment->spec &&
                                    !assigned_pod(pod)->considered->refusal && !pod->next_spec);
}

static bool changes_request(const PodSpec *before, const PodSpec *after, const char *resource) {
        for (size_t i = 0; i < before->containers.count; i++)
                if (resource_get(&before->containers.items[i].resources.bounds[BOUND_REQUEST], resource)
                            .nanos !=
                    resource_get(&after->containers.items[i].resources.bounds[BOUND_REQUEST], resource)
                            .nanos)
                        return true;
        return false;
}

/* Exclusive CPUs and pinned memory stay as they were assigned. */
static bool check_pinning(const Pod *pod, PodAdmitResult *admit_result) {
        const PodSpec *before = pod_allocated_spec(pod), *after = assigned_pod(pod)->assignment->spec;
        const TopologyPolicies *policies = &pod->node->config->topology.policies;
        const char *policy = policies->pins_cpus && changes_request(before, after, RESOURCE_CPU)
                                     ? "CPU Manager policy \"static\""
                             : policies->pins_memory && changes_request(before, after, RESOURCE_MEMORY)
                                     ? "Memory Manager policy \"Static\""
                                     : NULL;

        return !policy || pod_qos_class(before) != QOS_GUARANTEED ||
               pod_admit_reject(admit_result, "Infeasible",
                                AT("Resize is infeasible for Guaranteed Pods alongside %s", policy));
}

/* Leaves the reason empty if the resize fits. -EAGAIN if that depends on pods whose state is unknown. */
static int check_resize(const PodList *pods, const Pod *pod, PodAdmitResult *admit_result) {
        static const char *const resources[] = { RESOURCE_MEMORY, RESOURCE_CPU };
        _cleanup_(arena_done) Arena arena = {};
        ResourceList allocatable = node_allocatable_resources(&arena, pod->node->config, pod->node->machine);
        bool uncertain = false;

        if (arena.exhausted)
                return -ENOMEM;
        if (!check_pinning(pod, admit_result))
                return 0;

        for (size_t i = 0; i < ELEMENTSOF(resources); i++) {
                const char *name = resources[i];
                int64_t requested = pod_requested_amount(assigned_pod(pod)->assignment->spec, name);
                int64_t capacity = resource_amount(name, resource_get(&allocatable, name));
                __int128 used = 0;

                if (requested <= pod_requested_amount(pod_allocated_spec(pod), name))
                        continue;
                if (requested > capacity) {
                        (void) pod_admit_reject(
                                admit_result, "Infeasible",
                                AT("Node didn't have enough capacity: %s, requested: %" PRIi64
                                   ", capacity: %" PRIi64,
                                   name, requested, capacity));
                        return 0;
                }

                FOREACH_POD(other, pods)
                        if (other != pod && !other->state.deleted && !pod_is_terminal(&other->state)) {
                                used += pod_requested_amount(pod_allocated_spec(other), name);
                                uncertain = uncertain || other->state.status_unknown;
                        }
                if (requested + used > capacity)
                        (void) pod_admit_reject(
                                admit_result, "Deferred",
                                AT("Node didn't have enough resource: %s, requested: %" PRIi64
                                   ", used: %" PRIi64 ", capacity: %" PRIi64,
                                   name, requested, (int64_t) MIN(used, INT64_MAX), capacity));
        }
        return uncertain && !isempty(admit_result->reason) ? -EAGAIN : 0;
}

static void set_pending_resize(Pod *pod, const PodAdmitResult *admit_result) {
        PendingResize *pending = &assigned_pod(pod)->pending_resize;
        bool is_infeasible = streq(admit_result->reason, "Infeasible");

        if (isempty(admit_result->reason)) {
                free(pending->message);
                *pending = (PendingResize){};
                return;
        }

        if (pending->since == 0 || pending->is_infeasible != is_infeasible) {
                pod_log(pod, NULL, LOG_INFO, "Not resizing the pod: %s", admit_result->message);
                pod_event(pod, NULL, EVENT_WARNING, AT("Resize%s", admit_result->reason), "%s",
                          admit_result->message);
        }
        if (!streq(pending->message, admit_result->message))
                pod_wake(pod);
        (void) text_replace(&pending->message, admit_result->message);
        pending->is_infeasible = is_infeasible;
        pending->since = pending->since ?: clock_realtime();
}

/* An API server only ever adds containers, and only ephemeral ones. */
static bool extends(const PodSpec *latest, const PodSpec *allocated) {
        if (latest->all_containers.count < allocated->all_containers.count ||
            latest->containers.count != allocated->containers.count ||
            latest->volumes.count != allocated->volumes.count)
                return false;
        for (size_t i = 0; i < allocated->all_containers.count; i++)
                if (!streq(latest->all_containers.items[i].name, allocated->all_containers.items[i].name))
                        return false;
        return true;
}

static int apply_latest_spec(Pod *pod, bool keep_resources) {
        const PodSpec *latest = assigned_pod(pod)->assignment->spec, *allocated = pod_allocated_spec(pod);
        PodSpec *next;

        if (streq(latest->json, allocated->json))
                return 0;
        next = pod_spec_revise(latest, allocated, keep_resources);
        if (!next)
                return -ENOMEM;
        if (streq(next->json, allocated->json))
                pod_spec_unref(next);
        else
                pod_update_spec(pod, next);
        return 0;
}

static int update_pod(const PodList *pods, Pod *pod) {
        PodSpec *latest = assigned_pod(pod)->assignment->spec;
        PodAdmitResult admit_result = {};
        int r;

        if (latest->refusal || !extends(latest, pod_allocated_spec(pod))) {
                if (assigned_pod(pod)->considered != latest)
                        pod_event(pod, NULL, EVENT_WARNING, "UnsupportedChange",
                                  "The pod goes on as it was: %s",
                                  latest->refusal ?: "its containers or volumes were replaced");
        } else {
                r = check_resize(pods, pod, &admit_result);
                if (r < 0)
                        return r;
                if (assigned_pod(pod)->considered == latest && !isempty(admit_result.reason)) {
                        set_pending_resize(pod, &admit_result);
                        return 0;
                }

                r = apply_latest_spec(pod, /* keep_resources= */ !isempty(admit_result.reason));
                if (r < 0)
                        return r;
        }

        set_pending_resize(pod, &admit_result);
        pod_spec_unref(assigned_pod(pod)->considered);
        assigned_pod(pod)->considered = pod_spec_ref(latest);
        pod_wake(pod);
        return 0;
}

/* Resizes that free resources come first. The rest go by priority, then Guaranteed pods first, then the
 * longest pending. */
static int compare_resizes(const void *left, const void *right) {
        const Pod *pods[] = { *(Pod *const *) left, *(Pod *const *) right };
        int64_t keys[2][4];

        for (size_t i = 0; i < 2; i++) {
                keys[i][0] = !resize_frees_room(pod_allocated_spec(pods[i]),
                                                assigned_pod(pods[i])->assignment->spec);
                keys[i][1] = -pods[i]->record.spec->priority.value;
                keys[i][2] = pod_qos_class(pods[i]->record.spec) != QOS_GUARANTEED;
                keys[i][3] = assigned_pod(pods[i])->pending_resize.since ?: USEC_INFINITY;
        }
        for (size_t k = 0; k < ELEMENTSOF(keys[0]); k++)
                if (keys[0][k] != keys[1][k])
                        return keys[0][k] < keys[1][k] ? -1 : 1;
        return 0;
}

int pod_updates_apply(const PodList *pods) {
        ARRAY(Pod *) changed = {};
        int result = 0;

        FOREACH_POD(pod, pods)
                if (can_change(pod) &&
                    (assigned_pod(pod)->considered != assigned_pod(pod)->assignment->spec ||
                     assigned_pod(pod)->pending_resize.since > 0) &&
                    !ARRAY_PUSH(changed, pod))
                        result = -ENOMEM;

        if (changed.count > 1)
                qsort(changed.items, changed.count, sizeof(Pod *), compare_resizes);
        FOREACH_ITEM(next, changed)
                result = update_pod(pods, *next) ?: result;
        free(changed.items);
        return result;
}
