/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/sync.h"

#include "admission/admission.h"
#include "base/log.h"
#include "base/text.h"
#include "cluster/assignment-checkpoint.h"
#include "cluster/pod-updates.h"
#include "manager/admit.h"
#include "pod/events.h"
#include "standalone/queue.h"
#include "standalone/static-pods.h"

#define RETRY_USEC (5 * USEC_PER_SEC)

/* The Node and the pods come through separate watches, so a pod can overtake the label that it was placed
 * by. A rejection is final, and so it waits this long for the Node to catch up. */
#define NODE_LAG_USEC (2 * USEC_PER_SEC)

static void drop(Intake *intake, Pod *pod) {
        const ClusterLink *cluster = intake->context->cluster;

        TAILQ_REMOVE(intake->pods, pod, pods);
        pod_free(pod);
        if (cluster)
                cluster->on_pods_change(cluster->userdata);
}

static void link_assignment(Assignment *assignment, Pod *pod) {
        const ClusterId *id = &pod->context->cluster->id;

        assignment->pod = pod;
        pod->assignment = assignment;
        pod->note = assignment_checkpoint_free(pod->note);

        if (memcmp(&pod->record.cluster, id, sizeof(*id)) != 0) {
                pod->record.cluster = *id;

                /* The next agent would take a pod with a record for one that it may run. */
                if (pod->state.has_cgroup && !pod->unsupported)
                        pod->state.record_stale = true;
        }
        pod_objects_changed(pod);
}

static void link_adopted(const Intake *intake, Pod *pod) {
        Assignment *assignment;

        TAILQ_FOREACH(assignment, &intake->context->cluster->assignments, assignments)
                if (!assignment->pod && streq(assignment->spec->metadata.uid, pod_metadata(pod)->uid))
                        link_assignment(assignment, pod);
}

/* As after "kubeadm reset": all that is left of the pod is its record. */
static bool was_removed_by_others(const Pod *pod) {
        return pod->observed && pod->state.sandbox.state == RUN_NONE &&
               access(pod->record.directory, F_OK) < 0 && errno == ENOENT;
}

/* Only the cluster that assigned a pod, once it has listed this node's pods, can say that it is gone. */
static void delete_unassigned(Intake *intake) {
        const ClusterLink *cluster = intake->context->cluster;

        for (Pod *pod = TAILQ_FIRST(intake->pods), *next; pod; pod = next) {
                next = TAILQ_NEXT(pod, pods);
                if (pod->gone) {
                        drop(intake, pod);
                        continue;
                }
                if (!pod->record.spec->assigned || pod->assignment || pod->state.deleted)
                        continue;

                if (cluster && cluster->complete)
                        link_adopted(intake, pod);
                if (!pod->assignment &&
                    (pod_is_of_other_node(pod) ? was_removed_by_others(pod)
                                               : cluster && cluster->complete && !cluster->listing))
                        pod_delete(pod);
        }
}

static bool must_wait(const NodeAdmission *room, const Assignment *assignment) {
        if (room->uncertain && (!isempty(room->fit.reason) || room->fit.victims.count > 0))
                return true;
        return assignment && TEXT_IN(room->fit.reason, "NodeAffinity", "TaintToleration") &&
               clock_monotonic() < assignment->arrived + NODE_LAG_USEC;
}

static bool is_ending(const Assignment *assignment) {
        return assignment->finished || assignment->deletion_grace_seconds.set;
}

/* For a pod that the kubelet started, or whose record was lost. */
static Pod *take_over(PodContext *context, PodSpec *spec, usec_t start_time) {
        _cleanup_(pod_record_done) PodRecord record = {};

        if (pod_record_init(&record, spec, context->config) < 0)
                return NULL;
        record.start_time = start_time ?: record.start_time;
        pod_record_find_cgroup(&record);
        return pod_adopt(context, &record);
}

/* -EAGAIN if it cannot be decided yet. assignment is NULL for a static pod. */
static int add_pod(Intake *intake, PodSpec *spec, Assignment *assignment) {
        bool was_admitted = assignment && assignment->was_admitted,
             ending = assignment && is_ending(assignment);
        _cleanup_(node_admission_done) NodeAdmission room = {};
        Pod *pod;

        if (!was_admitted && !ending && !spec->refusal &&
            node_admit(intake->context, intake->pods, spec, &room) < 0)
                return -ENOMEM;
        if (must_wait(&room, assignment))
                return -EAGAIN;

        pod = was_admitted ? take_over(intake->context, spec, assignment->start_time)
                           : pod_new(intake->context, spec);
        if (!pod)
                return -ENOMEM;
        TAILQ_INSERT_TAIL(intake->pods, pod, pods);
        pod->unsupported = assignment && spec->refusal;
        if (assignment)
                link_assignment(assignment, pod);

        if (!isempty(room.fit.reason))
                pod_refuse(pod, room.fit.reason, room.fit.message);
        else if (!ending)
                pod_report_spec_problems(pod);

        pod->has_preempted = room.fit.victims.count > 0;
        FOREACH_ITEM(index, room.fit.victims)
                pod_preempt(room.residents.items[*index], &spec->metadata);
        return 0;
}

static int add_static(void *userdata, PodSpec *spec, Pod **ret) {
        Intake *intake = userdata;
        int r = add_pod(intake, spec, NULL);

        *ret = r < 0 ? NULL : TAILQ_LAST(intake->pods, PodList);
        return r;
}

static int admit_assigned(Intake *intake, Assignment *assignment) {
        if (!assignment->pod && intake->context->cluster->listing)
                return 0;
        if (!assignment->pod) {
                _cleanup_(pod_spec_unrefp) PodSpec *admitted = pod_admit_assigned(
                        assignment->reported_spec ?: assignment->spec, &intake->context->cluster->classes);
                int r = admitted ? add_pod(intake, admitted, assignment) : -ENOMEM;

                if (r < 0)
                        return r;
        }

        if (is_ending(assignment))
                pod_terminate(assignment->pod, assignment->deletion_grace_seconds);
        return 0;
}

/* Two pods of one name never run together: they would fight over host ports and paths. */
static int update_blocked(const Intake *intake) {
        _cleanup_(text_map_done) TextMap leaving = {};
        Pod *pod;

        TAILQ_FOREACH(pod, intake->pods, pods)
                if (pod->state.deleted && pod_index_add(&leaving, pod->record.spec, pod) < 0)
                        return -ENOMEM;

        TAILQ_FOREACH(pod, intake->pods, pods) {
                const Pod *other = pod_index_find(&leaving, pod->record.spec);
                bool blocked = !pod->state.has_node_state && other && other != pod;

                if (blocked != pod->state.blocked)
                        pod_resync(pod);
                pod->state.blocked = blocked;
        }
        return 0;
}

static void update_held(const Intake *intake) {
        bool victims_run = false;
        Pod *pod;

        TAILQ_FOREACH(pod, intake->pods, pods)
                victims_run = victims_run || (pod->state.stop_reason == POD_STOP_PREEMPTED &&
                                              !pod_has_stopped(&pod->state));

        TAILQ_FOREACH(pod, intake->pods, pods) {
                pod->has_preempted = pod->has_preempted && victims_run;
                bool held = pod->has_preempted || pod->unsupported || pod->is_queued ||
                            (pod->record.spec->assigned ? !pod->assignment && !pod->note
                                                        : pod->state.stop_reason == POD_STOP_EVICTED &&
                                                                  !pod_fits_node(pod, intake->pods));

                if (held != pod->state.held)
                        pod_wake(pod);
                pod->state.held = held;
        }
}

static usec_t delay_after(int result) {
        if (result == -ENOMEM)
                (void) log_oom();
        return result >= 0 ? USEC_INFINITY : result == -EAGAIN ? NODE_LAG_USEC / 4 : RETRY_USEC;
}

usec_t intake_run(Intake *intake) {
        ClusterLink *cluster = intake->context->cluster;
        usec_t delay = USEC_INFINITY, needed;
        Assignment *assignment;

        delete_unassigned(intake);
        if (intake->wanted)
                delay = delay_after(
                        statics_follow(intake->context, intake->pods, intake->wanted, add_static, intake));

        /* Before new pods, which must not take the room that a resize is waiting for. */
        needed = delay_after(pods_revise(intake->pods));
        delay = MIN(delay, needed);

        /* Those that run already come first, so that new ones are measured against them. */
        for (int admitted = 1; cluster && cluster->complete && admitted >= 0; admitted--)
                TAILQ_FOREACH(assignment, &cluster->assignments, assignments) {
                        needed = assignment->was_admitted == admitted
                                         ? delay_after(admit_assigned(intake, assignment))
                                         : USEC_INFINITY;
                        delay = MIN(delay, needed);
                }

        needed = delay_after(pods_revise(intake->pods));
        delay = MIN(delay, needed);
        needed = delay_after(update_blocked(intake));
        delay = MIN(delay, needed);

        if (!cluster && intake->wanted) {
                int r = pod_queue_run(intake->context, intake->pods);

                needed = r > 0 ? 0 : delay_after(r);
                delay = MIN(delay, needed);
        }
        update_held(intake);
        return delay;
}

void intake_reconsider(Intake *intake) {
        for (Pod *pod = TAILQ_FIRST(intake->pods), *next; pod; pod = next) {
                const PodState *state = &pod->state;

                next = TAILQ_NEXT(pod, pods);
                pod->owes_readmission = true;
                if (pod->unsupported && pod->record.spec->runtime_class_name && !state->deleted &&
                    !state->terminating && state->stop_reason == POD_STOP_NONE)
                        drop(intake, pod);
        }
}
