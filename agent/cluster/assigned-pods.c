/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/assigned-pods.h"

#include "admission/admission.h"
#include "cluster/assigned-pod.h"
#include "cluster/pod-updates.h"
#include "manager/admit.h"
#include "manager/sweep.h"

/* The Node and the pods come through separate watches, so a pod can arrive before the label that it was
 * scheduled by. A rejection is final, so admission waits this long for the Node to catch up. */
#define NODE_LAG_USEC (2 * USEC_PER_SEC)

static bool cluster_is_synced(const AssignedPods *owner) {
        return owner->node->cluster && owner->node->cluster->is_synced;
}

bool pod_is_of_other_node(const PodView *pod) {
        return assigned_pod_is_of_other_node(pod_from_view(pod));
}

/* The assignment with this UID, unless it is linked to a pod already. Else NULL. */
static Assignment *find_unlinked(const AssignedPods *owner, const char *uid) {
        FOREACH_TAILQ(assignment, &owner->assignments, assignments)
                if (!assignment->pod && streq(assignment->spec->metadata.uid, uid))
                        return assignment;
        return NULL;
}

/* As after "kubeadm reset": all that is left of the pod is its record. */
static bool was_removed_by_others(const Pod *pod) {
        return pod->state.observed && pod->state.sandbox.state == RUN_NONE &&
               access(pod->record.directory, F_OK) < 0 && errno == ENOENT;
}

/* Only the cluster that assigned a pod, once it has listed this node's pods, can say that it is gone. */
static usec_t delete_pods(void *userdata) {
        const AssignedPods *owner = userdata;

        FOREACH_POD(pod, owner->pods) {
                Assignment *assignment;

                if (!assigned_pod(pod) || assigned_pod(pod)->assignment || pod->state.deleted)
                        continue;

                assignment = cluster_is_synced(owner) ? find_unlinked(owner, pod_metadata(pod)->uid) : NULL;
                if (assignment)
                        assigned_pod_link(pod, assignment);
                else if (assigned_pod_is_of_other_node(pod) ? was_removed_by_others(pod)
                                                            : cluster_is_synced(owner) && !owner->listing)
                        pod_delete(pod);
        }
        return USEC_INFINITY;
}

static bool must_terminate(const Assignment *assignment) {
        return assignment->status.is_terminal || assignment->deletion_grace_seconds.set;
}

/* -EAGAIN if admission cannot be decided yet. */
static int add_pod(const AssignedPods *owner, Assignment *assignment) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec =
                pod_admit_assigned(assignment->reported_spec ?: assignment->spec, &owner->classes);
        _cleanup_(node_admission_done) NodeAdmission admission = {};
        int r = spec ? 0 : -ENOMEM;
        Pod *pod;

        if (spec && !assignment->was_admitted && !must_terminate(assignment))
                r = node_admit(owner->manager, spec, &admission);
        if (r < 0)
                return r;
        if (TEXT_IN(admission.admit_result.reason, "NodeAffinity", "TaintToleration") &&
            clock_monotonic() < assignment->arrived + NODE_LAG_USEC)
                return -EAGAIN;

        /* A pod that was admitted before was started by a kubelet, or has lost its record. */
        pod = assignment->was_admitted ? pod_manager_adopt(owner->manager, spec, assignment->start_time)
                                       : pod_manager_add(owner->manager, spec);
        if (!pod)
                return -ENOMEM;

        assigned_pod(pod)->unsupported = spec->refusal;
        assigned_pod_link(pod, assignment);
        if (!must_terminate(assignment))
                node_admission_apply(&admission, pod);
        return 0;
}

static int sync_assignment(const AssignedPods *owner, Assignment *assignment) {
        int r = assignment->pod || owner->listing ? 0 : add_pod(owner, assignment);

        if (assignment->pod && must_terminate(assignment))
                assigned_pod_terminate(assignment->pod, assignment->deletion_grace_seconds);
        return r;
}

static void shorten_delay(usec_t *delay, int result) {
        usec_t needed = reconcile_delay_after(result);

        *delay = MIN(*delay, needed);
}

static usec_t add_pods(void *userdata) {
        const AssignedPods *owner = userdata;
        usec_t delay = USEC_INFINITY;

        /* Resizes come before new pods, which must not take the resources that a resize is waiting for. */
        shorten_delay(&delay, pod_updates_apply(owner->pods));

        /* Pods that were admitted before come first, so that new pods are checked against them. */
        for (int admitted = 1; cluster_is_synced(owner) && admitted >= 0; admitted--)
                FOREACH_TAILQ(assignment, &owner->assignments, assignments)
                        if (assignment->was_admitted == admitted)
                                shorten_delay(&delay, sync_assignment(owner, assignment));

        shorten_delay(&delay, pod_updates_apply(owner->pods));
        return delay;
}

static bool blocks_start(void *userdata, const Pod *pod) {
        const AssignedPod *self = assigned_pod(pod);

        return self->unsupported || (!self->assignment && !self->checkpoint);
}

static bool is_synced(void *userdata) {
        const AssignedPods *owner = userdata;

        return !owner->node->cluster || (cluster_is_synced(owner) && !owner->listing);
}

static bool confirms_absent(void *userdata, const char *uid) {
        return cluster_is_synced(userdata) && !find_unlinked(userdata, uid);
}

static const ConfigSource api_source = {
        .attach = assigned_pod_attach,
        .delete_pods = delete_pods,
        .add_pods = add_pods,
        .blocks_start = blocks_start,
        .is_synced = is_synced,
        .confirms_absent = confirms_absent,
};

const LocalPolicy *assigned_pods_classes(const AssignedPods *owner) {
        return &owner->classes;
}

void assigned_pods_classes_changed(AssignedPods *owner) {
        for (PodView *view = TAILQ_FIRST(owner->pods), *next; view; view = next) {
                const PodState *state = view->state;
                Pod *pod = pod_from_view(view);

                next = TAILQ_NEXT(view, pods);
                if (assigned_pod(pod) && assigned_pod(pod)->unsupported && state->spec->runtime_class_name &&
                    !state->deleted && !state->terminating && state->stop_reason == POD_STOP_NONE)
                        pod_manager_drop(owner->manager, pod);
        }
}

void assigned_pods_find_problems(const AssignedPods *owner, Problems *problems) {
        size_t count = 0;

        FOREACH_POD_VIEW(pod, owner->pods)
                count += pod_is_of_other_node(pod) && !pod->state->deleted;
        FOREACH_ITEM(unknown, *pod_manager_unknown_pods(owner->manager))
                count += !unknown->is_static;

        if (count > 0)
                problem_error(
                        problems, "",
                        "%zu pod%s of a cluster stay%s, although keelet %s, or remove them with \"keelctl leave\"",
                        count, count == 1 ? "" : "s", count == 1 ? "s" : "",
                        owner->node->cluster
                                ? "now has another node name or cluster; restore --hostname-override and --kubeconfig"
                                : "was started without --kubeconfig; give it that again");
}

json_t *assigned_pods_leave_cluster(AssignedPods *owner) {
        json_t *names = json_array();

        FOREACH_POD(pod, owner->pods)
                if (assigned_pod_is_of_other_node(pod)) {
                        json_append(&names, json_string(metadata_key(pod_metadata(pod)).text));
                        pod_delete(pod);
                }

        FOREACH_ITEM(unknown, *pod_manager_unknown_pods(owner->manager))
                if (!unknown->is_static)
                        json_append(&names, json_text(unknown->name));
        pod_manager_sweep_assigned(owner->manager);
        return names;
}

AssignedPods *assigned_pods_free(AssignedPods *owner) {
        return mfree(owner);
}

AssignedPods *assigned_pods_new(PodManager *manager) {
        AssignedPods *owner =
                NEW(AssignedPods, manager, pod_manager_view(manager)->node, pod_manager_pods(manager));

        if (!owner)
                return NULL;
        TAILQ_INIT(&owner->assignments);
        pod_manager_set_source(manager, CONFIG_SOURCE_API, &api_source, owner);
        return owner;
}
