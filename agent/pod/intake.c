/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/intake.h"

#include "base/log.h"
#include "base/text.h"
#include "pod/announce.h"
#include "pod/revision.h"
#include "policy/admission.h"
#include "policy/support.h"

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

static bool is_instance_of(const Pod *pod, const PodSpec *wanted) {
        return !pod->state.deleted && streq(pod->record.spec->origin.hash, wanted->origin.hash);
}

static void link_assignment(Assignment *assignment, Pod *pod) {
        assignment->pod = pod;
        pod->assignment = assignment;
        pod_wake(pod);
}

static void link_adopted(const Intake *intake, Pod *pod) {
        Assignment *assignment;

        TAILQ_FOREACH(assignment, &intake->context->cluster->assignments, assignments)
                if (!assignment->pod && streq(assignment->spec->metadata.uid, pod_metadata(pod)->uid))
                        link_assignment(assignment, pod);
}

/* A source that has not spoken yet counts as wanting all its pods. */
static bool is_wanted(const Intake *intake, const Pod *pod) {
        const ClusterLink *cluster = intake->context->cluster;

        if (pod->record.spec->assigned)
                return cluster && (!cluster->complete || pod->assignment);
        if (!intake->wanted || !intake->policy)
                return true;

        FOREACH_ITEM(spec, *intake->wanted)
                if (is_instance_of(pod, *spec))
                        return true;
        return false;
}

static void delete_unwanted(Intake *intake) {
        const ClusterLink *cluster = intake->context->cluster;

        for (Pod *pod = TAILQ_FIRST(intake->pods), *next; pod; pod = next) {
                next = TAILQ_NEXT(pod, pods);
                if (pod->gone) {
                        drop(intake, pod);
                        continue;
                }

                if (cluster && cluster->complete && pod->record.spec->assigned && !pod->assignment &&
                    !pod->state.deleted)
                        link_adopted(intake, pod);
                if (!is_wanted(intake, pod))
                        pod_delete(pod);
        }
}

/* A Fit, with the pods that its victims index. */
typedef struct Room {
        Fit fit;
        ARRAY(Pod *) residents;
        bool uncertain; /* an adopted resident may turn out to have finished */
} Room;

static void room_done(Room *room) {
        fit_done(&room->fit);
        free(room->residents.items);
}

static int find_room(const Intake *intake, const PodSpec *spec, Room *room) {
        const PodContext *context = intake->context;
        _cleanup_(arena_done) Arena arena = {};
        const PodSpec **specs;
        Pod *pod;

        TAILQ_FOREACH(pod, intake->pods, pods) {
                if (pod->state.deleted || pod_is_over(&pod->state))
                        continue;
                room->uncertain = room->uncertain || pod->unseen;
                if (!ARRAY_PUSH(room->residents, pod))
                        return -ENOMEM;
        }

        NodeOffer node = {
                .name = context->node_name,
                .labels = context->cluster->node_labels,
                .taints = context->cluster->node_taints,
                .allocatable = node_allocatable_resources(&arena, context->config, context->machine),
        };
        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
                node.pressures[pressure] = pod_context_has_pressure(context, pressure);

        specs = arena_new(&arena, const PodSpec *, room->residents.count);
        if (arena.exhausted)
                return -ENOMEM;
        for (size_t i = 0; i < room->residents.count; i++)
                specs[i] = pod_allocated_spec(room->residents.items[i]);
        return pod_fit(spec, &node, specs, room->residents.count, &room->fit);
}

/* A lone node has no scheduler to send a pod elsewhere, so it takes all that it can run. */
static int judge(const Intake *intake, const PodSpec *spec, Room *room) {
        const PodContext *context = intake->context;

        if (context->shutting_down)
                (void) fit_reject(&room->fit, "NodeShutdown",
                                  "Pod was rejected as the node is shutting down.");
        else if (!pod_is_supported(spec, context->config, context->machine,
                                   context->runtime->has_strict_groups, &room->fit))
                room->uncertain = spec->strict_groups && !context->runtime->ready;
        else if (context->cluster)
                return find_room(intake, spec, room);
        return 0;
}

static bool must_wait(const Room *room, const Assignment *assignment) {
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
        _cleanup_(room_done) Room room = {};
        Pod *pod;

        if (!was_admitted && !ending && !spec->refusal && judge(intake, spec, &room) < 0)
                return -ENOMEM;
        if (must_wait(&room, assignment))
                return -EAGAIN;

        pod = was_admitted ? take_over(intake->context, spec, assignment->start_time)
                           : pod_new(intake->context, spec);
        if (!pod)
                return -ENOMEM;
        TAILQ_INSERT_TAIL(intake->pods, pod, pods);
        if (assignment)
                link_assignment(assignment, pod);

        if (!isempty(room.fit.reason))
                pod_refuse(pod, room.fit.reason, room.fit.message);
        else if (!ending)
                pod_announce_problems(pod);

        pod->unsupported = assignment && spec->refusal;
        pod->has_preempted = room.fit.victims.count > 0;
        FOREACH_ITEM(index, room.fit.victims)
                pod_preempt(room.residents.items[*index], &spec->metadata);
        return 0;
}

static bool has_room(const Intake *intake, const Pod *pod) {
        _cleanup_(room_done) Room room = {};

        return judge(intake, pod->record.spec, &room) >= 0 && isempty(room.fit.reason);
}

/* An assigned pod that lost its place is replaced by its controller. A static one has only the node. */
static void retry_if_room(const Intake *intake, Pod *pod) {
        if ((pod->state.verdict == VERDICT_PREEMPTED || pod->state.verdict == VERDICT_SHUT_DOWN ||
             (pod->refusal_reason && !streq(pod->refusal_reason, REASON_REFUSED))) &&
            pod_has_stopped(&pod->state) && has_room(intake, pod))
                pod_delete(pod);
}

static int admit_static(Intake *intake, const PodSpec *wanted) {
        const ClusterLink *cluster = intake->context->cluster;
        _cleanup_(local_policy_done) LocalPolicy policy = { .in_cluster = cluster };
        _cleanup_(pod_spec_unrefp) PodSpec *admitted = NULL;
        _cleanup_(problems_done) Problems problems = {};
        Pod *pod;

        TAILQ_FOREACH(pod, intake->pods, pods)
                if (is_instance_of(pod, wanted)) {
                        retry_if_room(intake, pod);
                        return 0;
                }

        if (local_policy_add_missing(&policy, intake->policy) < 0 ||
            (cluster && local_policy_add_missing(&policy, &cluster->classes) < 0))
                return -ENOMEM;
        admitted = pod_admit(wanted, &policy, intake->context->machine, &problems);
        return admitted ? add_pod(intake, admitted, NULL) : -ENOMEM;
}

static int admit_assigned(Intake *intake, Assignment *assignment) {
        if (!assignment->pod && intake->context->cluster->listing)
                return 0;
        if (!assignment->pod) {
                _cleanup_(pod_spec_unrefp) PodSpec *admitted = pod_admit_assigned(
                        assignment->shown_spec ?: assignment->spec, &intake->context->cluster->classes);
                int r = admitted ? add_pod(intake, admitted, assignment) : -ENOMEM;

                if (r < 0)
                        return r;
        }

        if (is_ending(assignment))
                pod_terminate(assignment->pod, assignment->deletion_grace_seconds);
        return 0;
}

/* Two pods of one name never run together: they would fight over host ports and paths. */
static bool is_blocked(const Intake *intake, const Pod *pod) {
        const Pod *other;

        TAILQ_FOREACH(other, intake->pods, pods)
                if (other != pod && other->state.deleted &&
                    pod_specs_collide(pod->record.spec, other->record.spec))
                        return true;
        return false;
}

static void update_waiting(const Intake *intake) {
        bool victims_run = false;
        Pod *pod;

        TAILQ_FOREACH(pod, intake->pods, pods)
                victims_run = victims_run ||
                              (pod->state.verdict == VERDICT_PREEMPTED && !pod_has_stopped(&pod->state));

        TAILQ_FOREACH(pod, intake->pods, pods) {
                const PodSpec *spec = pod->record.spec;
                bool blocked = !pod->state.engaged && is_blocked(intake, pod);

                pod->has_preempted = pod->has_preempted && victims_run;
                bool held =
                        pod->has_preempted || pod->unsupported ||
                        (spec->assigned ? !pod->assignment
                                        : pod->state.verdict == VERDICT_EVICTED && !has_room(intake, pod));

                if (blocked != pod->state.blocked)
                        pod_resync(pod);
                else if (held != pod->state.held)
                        pod_wake(pod);
                pod->state.blocked = blocked;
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

        delete_unwanted(intake);

        if (intake->wanted && intake->policy)
                FOREACH_ITEM(spec, *intake->wanted) {
                        needed = delay_after(admit_static(intake, *spec));
                        delay = MIN(delay, needed);
                }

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
        update_waiting(intake);
        delay = MIN(delay, needed);
        return delay;
}

void intake_reconsider(Intake *intake) {
        for (Pod *pod = TAILQ_FIRST(intake->pods), *next; pod; pod = next) {
                const PodSpec *spec = pod->record.spec;
                const PodState *state = &pod->state;

                next = TAILQ_NEXT(pod, pods);
                if (!spec->assigned) {
                        if (state->verdict == VERDICT_REFUSED ||
                            (pod->handler_missing_since > 0 && state->sandbox.state == RUN_NONE))
                                pod_delete(pod);
                } else if (pod->unsupported && spec->runtime_class_name && !state->deleted &&
                           !state->terminating && state->verdict == VERDICT_NONE)
                        drop(intake, pod);
        }
}
