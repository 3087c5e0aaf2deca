/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/plan.h"

#include "api/pod/restart-rules.h"
#include "pod-state/resize.h"

#define STOP_SECONDS_MIN 2
#define STOP_REPLY_TIMEOUT_USEC (5 * USEC_PER_SEC)
#define CONMON_TIMEOUT_USEC USEC_PER_SEC

typedef struct Planner {
        const PodState *pod;
        const PlanInputs *inputs;
        Step step; /* ACTION_WAIT until something is chosen */
} Planner;

/* Whether the action loads the runtime, and so needs a permit. Stopping a container does not, because a
 * grace period must not be spent in a queue. */
static bool needs_permit(const PodState *pod, Action action) {
        switch (action) {
        case ACTION_APPLY_CGROUP:
                return pod->sandbox.state != RUN_RUNNING;
        case ACTION_RUN_SANDBOX:
        case ACTION_CREATE_CONTAINER:
        case ACTION_START_CONTAINER:
                return true;
        case ACTION_STOP_SANDBOX:
        case ACTION_REMOVE_GARBAGE:
        case ACTION_REMOVE_CGROUP:
                /* The node or a critical pod is waiting for what an evicted or preempted pod frees. */
                return pod->stop_reason != POD_STOP_EVICTED && pod->stop_reason != POD_STOP_PREEMPTED;
        default:
                return false;
        }
}

/* choose() and the plan_*() functions return true once the plan is settled, on a step or on waiting. */

static bool choose(Planner *planner, Action action) {
        if (planner->inputs->lacks_permit && needs_permit(planner->pod, action))
                planner->step.needs_permit = true;
        else
                planner->step.action = action;
        return true;
}

static bool choose_for(Planner *planner, Action action, const ContainerState *container) {
        planner->step.container = (size_t) (container - planner->pod->containers.items);
        return choose(planner, action);
}

/* If the time has not come, this also makes the plan wait no longer than until then. */
static bool is_due(Planner *planner, usec_t time) {
        if (time > planner->inputs->now)
                planner->step.until = MIN(planner->step.until, time);
        return time <= planner->inputs->now;
}

static bool any_container_busy(const PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (container->activity == CONTAINER_BUSY)
                        return true;
        return false;
}

/* A step for the whole pod waits for the containers' steps, except those that sit out a grace period. */
static bool choose_for_pod(Planner *planner, Action action) {
        if (!any_container_busy(planner->pod) && is_due(planner, planner->pod->retry.until))
                choose(planner, action);
        return true;
}

static bool needs_refresh(Planner *planner, const Run *run) {
        return run->state != RUN_NONE && is_due(planner, run->refresh.until);
}

/* A refresh takes the place of a StopContainer that stays unanswered although the container has ended. */
static bool can_refresh(Planner *planner, const ContainerState *container) {
        const Run *run = &container->current;

        if (container->activity != CONTAINER_STOPPING)
                return container->activity == CONTAINER_IDLE;
        return run->state == RUN_EXITED ||
               (run->process_ended > 0 && is_due(planner, run->process_ended + STOP_REPLY_TIMEOUT_USEC));
}

/* Asks the runtime for what is missing from the state, since nothing may be decided on incomplete facts. */
static bool plan_refresh(Planner *planner) {
        const PodState *pod = planner->pod;
        bool incomplete = pod->sandbox.state != RUN_NONE && !pod->sandbox.has_status;

        if (pod->stale)
                return choose_for_pod(planner, ACTION_OBSERVE);
        if (!any_container_busy(pod) && needs_refresh(planner, &pod->sandbox))
                return choose(planner, ACTION_REFRESH_SANDBOX);

        FOREACH_ITEM(container, pod->containers) {
                if (can_refresh(planner, container) && (needs_refresh(planner, &container->current) ||
                                                        needs_refresh(planner, &container->previous)))
                        return choose_for(planner, ACTION_REFRESH_CONTAINER, container);
                incomplete = incomplete ||
                             (container->current.state != RUN_NONE && !container->current.has_status &&
                              container->activity != CONTAINER_STOPPING);
        }
        return incomplete;
}

/* The earlier of the pod's deadline and the run's own, or 0 if neither has one. */
static usec_t stop_deadline(const PodState *pod, const Run *run) {
        if (pod->stop_deadline > 0 && run->stop_deadline > 0)
                return MIN(pod->stop_deadline, run->stop_deadline);
        return pod->stop_deadline ?: run->stop_deadline;
}

/* A container runs its preStop hook, then waits for its turn to stop. Neither outlasts the grace period. */
static bool plan_stop(Planner *planner, const ContainerState *container, bool is_its_turn) {
        const Run *run = &container->current;
        usec_t deadline = stop_deadline(planner->pod, run);

        if (container->activity != CONTAINER_IDLE)
                return false;

        /* The runtime is about to report the exit, unless an eviction has killed conmon along with the pod.
         * CRI-O then notices the exit only when it is asked to stop the container. */
        if (run->state == RUN_RUNNING && run->process_ended > 0)
                return run->conmon_in_pod &&
                       is_due(planner,
                              MAX(run->process_ended + CONMON_TIMEOUT_USEC, container->failure.until)) &&
                       choose_for(planner, ACTION_STOP_CONTAINER, container);

        if (run->state == RUN_RUNNING && container->spec->pre_stop.type != HANDLER_NONE &&
            run->pre_stop == HOOK_NONE && planner->inputs->now < deadline)
                return choose_for(planner, ACTION_PRE_STOP, container);
        if ((run->pre_stop == HOOK_RUNNING || !is_its_turn) && !is_due(planner, deadline))
                return false;
        return is_due(planner, container->failure.until) &&
               choose_for(planner, ACTION_STOP_CONTAINER, container);
}

/* All but the sidecars stop together. The sidecars follow one by one, in reverse order. */
static bool plan_stopping_containers(Planner *planner) {
        const PodState *pod = planner->pod;
        const ContainerState *last_sidecar = NULL;
        bool others_alive = false;

        FOREACH_ITEM(container, pod->containers)
                if (run_is_alive(&container->current) && container->spec->kind == CONTAINER_SIDECAR)
                        last_sidecar = container;
                else if (run_is_alive(&container->current))
                        others_alive = true;
        if (!others_alive && !last_sidecar)
                return false;
        if (pod->stop_deadline == 0)
                return choose(planner, ACTION_BEGIN_STOPPING);

        FOREACH_ITEM(container, pod->containers) {
                bool is_its_turn = container->spec->kind != CONTAINER_SIDECAR ||
                                   (container == last_sidecar && !others_alive);

                if (run_is_alive(&container->current) && plan_stop(planner, container, is_its_turn))
                        break;
        }
        return true;
}

static bool plan_stopping(Planner *planner) {
        const PodState *pod = planner->pod;

        if (plan_stopping_containers(planner))
                return true;
        return pod->sandbox.state != RUN_NONE && !pod->sandbox_stopped &&
               choose_for_pod(planner, ACTION_STOP_SANDBOX);
}

/* Whether a terminal pod's containers must go now, because the pod is deleted or is about to start again. */
static bool must_remove_containers(Planner *planner) {
        const PodState *pod = planner->pod;

        return pod->deleted || pod->resumes || (pod->discarding && pod->container_gc == CONTAINER_GC_NONE) ||
               (pod->stop_reason == POD_STOP_EVICTED && !pod->spec->assigned &&
                pod->start_block == START_ALLOWED &&
                is_due(planner, MAX(pod->eviction_backoff.until, planner->inputs->pressure_until)));
}

/* A terminal pod keeps its containers and logs for people to look at, until it is deleted or starts again,
 * or the disk is needed. */
static bool plan_teardown(Planner *planner) {
        const PodState *pod = planner->pod;
        bool stays;

        if (plan_stopping(planner))
                return true;
        if (pod->cgroup != SETUP_ABSENT)
                return choose_for_pod(planner, ACTION_REMOVE_CGROUP);
        if (pod->allocation != ALLOCATION_NONE && pod->allocation != ALLOCATION_RELEASING)
                return choose(planner, ACTION_RELEASE_ALLOCATION);
        /* Before the other volumes, whose removal may fail or hang while another node waits for the disk. */
        if (pod->volumes.csi == CSI_VOLUMES_HELD)
                return choose(planner, ACTION_RELEASE_CSI_VOLUMES);
        if (pod->volumes.setup != SETUP_ABSENT && !pod_keeps_volumes(pod))
                return choose_for_pod(planner, ACTION_REMOVE_VOLUMES);
        if (pod->stop_reason == POD_STOP_PREEMPTED && pod->volumes.setup != SETUP_ABSENT &&
            pod->volumes.has_tmpfs)
                return choose_for_pod(planner, ACTION_UNMOUNT_VOLUMES);

        stays = !must_remove_containers(planner);
        if (stays && pod->container_gc != CONTAINER_GC_STATUS_SAVED)
                return pod->container_gc != CONTAINER_GC_WANTED || choose_for_pod(planner, ACTION_SAVE_RUNS);
        if (!pod->discarding)
                return choose_for_pod(planner, ACTION_DISCARD);
        if (pod->garbage.count > 0)
                return choose_for_pod(planner, ACTION_REMOVE_GARBAGE);
        if (stays)
                return choose_for_pod(planner, ACTION_REMOVE_LOGS);
        return pod->allocation == ALLOCATION_RELEASING || pod->volumes.csi == CSI_VOLUMES_RELEASING ||
               choose_for_pod(planner, pod->deleted ? ACTION_REMOVE_FILES : ACTION_RESTART_POD);
}

static bool plan_start(Planner *planner, const ContainerState *container) {
        if (container->activity != CONTAINER_IDLE || container->fetching ||
            !is_due(planner, container->failure.until))
                return false;
        if (container->current.state == RUN_UNKNOWN)
                return choose_for(planner, ACTION_STOP_CONTAINER, container);
        if (container->current.state == RUN_CREATED && container_has_run_in_sandbox(container))
                return !container->awaits_csi && !container->awaits_cpuset &&
                       choose_for(planner, ACTION_START_CONTAINER, container);
        if (container->lacks_volumes || container->lacks_content || container->awaits_csi ||
            (planner->pod->allocation == ALLOCATION_AWAITED && container->needs_allocation))
                return false;
        if (!container_wants_start(planner->pod, container) || !is_due(planner, container->restart.until))
                return false;
        return choose_for(planner, container->has_image ? ACTION_CREATE_CONTAINER : ACTION_FETCH_IMAGE,
                          container);
}

/* Whether the container has yet to start for the first time in the present sandbox. */
static bool awaits_first_start(const ContainerState *container) {
        const Run *previous = &container->previous;

        return !container_has_run_in_sandbox(container) ||
               (run_is_starting(&container->current) &&
                (previous->state == RUN_NONE || run_is_superseded(previous)));
}

static bool plan_containers(Planner *planner) {
        const PodState *pod = planner->pod;
        const ContainerState *initializing = pod_pending_init_container(pod);
        bool earlier_starting = false;

        /* Ephemeral containers wait for no others, since they must be able to debug a stuck pod. */
        FOREACH_ITEM(container, pod->containers)
                if (container->spec->kind == CONTAINER_EPHEMERAL && plan_start(planner, container))
                        return true;

        FOREACH_ITEM(container, pod->containers) {
                bool is_first_start = awaits_first_start(container);
                bool is_under_way = container->activity != CONTAINER_IDLE || container->fetching ||
                                    container->current.post_start == HOOK_RUNNING;

                if (container->spec->kind == CONTAINER_EPHEMERAL ||
                    (container->spec->kind == CONTAINER_INIT && container != initializing))
                        continue;

                /* First starts keep the spec's order, but wait for no container that is failing. */
                if (!(is_first_start && earlier_starting) && plan_start(planner, container))
                        return true;
                if (is_first_start && is_under_way && !container->waiting_reason)
                        earlier_starting = true;
                if (container == initializing)
                        break;
        }
        return false;
}

static bool plan_fetch(Planner *planner, const ContainerState *container) {
        return !container->has_image && !container->fetching && is_due(planner, container->failure.until) &&
               choose_for(planner, ACTION_FETCH_IMAGE, container);
}

/* What a running container may need while its pod goes on: a stop, its postStart hook, or a new image. */
static bool plan_running_container(Planner *planner, const ContainerState *container) {
        const Run *run = &container->current;

        if (run->state != RUN_RUNNING || container->activity != CONTAINER_IDLE)
                return false;
        if (run->stop_deadline > 0)
                return plan_stop(planner, container, /* is_its_turn= */ true);
        if (run->stop_reason != STOP_NONE || (container_is_outdated(container) && container->has_image) ||
            (planner->pod->resize != RESIZE_NONE && container_restarts_to_resize(container)))
                return choose_for(planner, ACTION_BEGIN_CONTAINER_STOP, container);
        if (run->post_start == HOOK_DUE)
                return is_due(planner, container->failure.until) &&
                       choose_for(planner, ACTION_POST_START, container);

        /* A container with a new image runs on until that image is there. */
        return container_is_outdated(container) && plan_fetch(planner, container);
}

/* Resizes one container at a time, and only while none is starting or stopping with its old resources. */
static bool plan_resize(Planner *planner) {
        const PodState *pod = planner->pod;
        const ContainerState *next;
        ContainerResources resources;

        if (pod->resize == RESIZE_NONE || !is_due(planner, pod->resize_retry))
                return false;
        FOREACH_ITEM(container, pod->containers)
                if (container->activity != CONTAINER_IDLE ||
                    (container->current.state == RUN_CREATED && container_has_run_in_sandbox(container)) ||
                    (run_is_alive(&container->current) && container->current.stop_reason != STOP_NONE))
                        return false;

        next = resize_next(pod, &resources);
        return next ? choose_for(planner, ACTION_RESIZE_CONTAINER, next)
                    : choose(planner, ACTION_ADVANCE_RESIZE);
}

/* Sets up the volumes of ephemeral containers. Those that were adopted running count too, so that their
 * files are kept up to date. */
static bool plan_added_volumes(Planner *planner) {
        FOREACH_ITEM(container, planner->pod->containers)
                if (container->lacks_volumes && container->current.state != RUN_EXITED &&
                    !any_container_busy(planner->pod) && is_due(planner, container->failure.until))
                        return choose_for(planner, ACTION_ADD_VOLUMES, container);
        return false;
}

/* Whether the pod works although the runtime says that its sandbox has ended, as containerd can after an
 * overload. No container can start in such a sandbox, but until one has to, replacing it would only stop a
 * healthy pod. */
static bool outlives_its_sandbox(const PodState *pod) {
        bool any_runs = false;

        if (pod->sandbox.state != RUN_EXITED || pod->sandbox.pid == 0 || pod->sandbox.process_ended > 0 ||
            pod->sandbox_stopped || pod->stop_deadline > 0 || pod->resize != RESIZE_NONE)
                return false;

        FOREACH_ITEM(container, pod->containers) {
                const Run *run = &container->current;

                if (run->state == RUN_RUNNING
                            ? run->stop_reason != STOP_NONE || container_is_outdated(container)
                            : container_wants_start(pod, container) && !container_was_pruned(pod, container))
                        return false;
                any_runs = any_runs || run->state == RUN_RUNNING;
        }
        return any_runs;
}

/* Whether the pod would run again at once in a new sandbox. A changed image is pulled first, while the old
 * one runs. */
static bool can_start_anew(const PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (container_is_outdated(container) && !container->has_image)
                        return false;
        return pod_can_restart(pod->spec);
}

static bool awaits_csi(const PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (container->awaits_csi && container->spec->kind != CONTAINER_EPHEMERAL)
                        return true;
        return false;
}

static bool plan_running(Planner *planner) {
        const PodState *pod = planner->pod;
        bool needs_new_sandbox = planner->inputs->is_outside_tree ||
                                 (planner->inputs->manifest_is_newer && can_start_anew(pod));

        if (!needs_new_sandbox && outlives_its_sandbox(pod))
                return true;
        if ((pod->sandbox.state != RUN_RUNNING || needs_new_sandbox) && plan_stopping(planner))
                return true;
        if (pod_must_restart_all(pod))
                return any_container_busy(pod) || choose(planner, ACTION_RESTART_ALL);
        if (needs_new_sandbox)
                return choose_for_pod(planner, ACTION_REMOVE_CGROUP);
        if (!planner->inputs->tree_ready || pod->start_block != START_ALLOWED)
                return true;

        if (pod->volumes.setup != SETUP_READY)
                return choose_for_pod(planner, ACTION_PREPARE_FILES);
        if (pod->allocation == ALLOCATION_INHERITED ||
            (pod->allocation == ALLOCATION_NONE && pod_needs_allocation(pod)))
                return choose(planner, ACTION_AWAIT_ALLOCATION);
        if ((pod->allocation == ALLOCATION_AWAITED || awaits_csi(pod)) && pod->sandbox.state != RUN_RUNNING)
                return true;
        if (pod->cgroup != SETUP_READY)
                return choose_for_pod(planner, ACTION_APPLY_CGROUP);
        if (pod->volumes.content_missing)
                return true;
        if (pod->sandbox.state != RUN_RUNNING)
                return !is_due(planner, pod->sandbox_restart.until) ||
                       choose_for_pod(planner, ACTION_RUN_SANDBOX);

        /* A container that is being created may be about to write an older text. */
        if (pod->hosts_stale && !any_container_busy(pod) && is_due(planner, pod->retry.until))
                return choose(planner, ACTION_WRITE_HOSTS);

        /* After the above, because a container that is stopped must be able to start again. */
        FOREACH_ITEM(container, pod->containers)
                if (plan_running_container(planner, container))
                        return true;

        return pod_is_stopping_all(pod) || plan_resize(planner) || plan_containers(planner) ||
               plan_added_volumes(planner) ||
               (pod->garbage.count > 0 && choose_for_pod(planner, ACTION_REMOVE_GARBAGE)) ||
               (pod->trimming && choose_for_pod(planner, ACTION_TRIM));
}

/* Containers keep running while the runtime is away or an assigned pod terminates, and their tokens must not
 * expire. So writing the content waits for neither, nor for the containers' steps. */
static bool plan_content(Planner *planner) {
        const PodState *pod = planner->pod;

        return pod->volumes.content_stale && pod->volumes.setup == SETUP_READY &&
               pod->start_block == START_ALLOWED && !pod->deleted && !pod_is_terminal(pod) &&
               is_due(planner, pod->volumes.content_retry.until) && choose(planner, ACTION_WRITE_CONTENT);
}

static bool plan_expiry(Planner *planner) {
        const PodState *pod = planner->pod;
        const OptionalInt *until = &planner->inputs->active_until;

        return until->set && !pod_is_terminating(pod) && is_due(planner, until->value) &&
               choose(planner, ACTION_EXPIRE);
}

static bool plan_pending_edit(Planner *planner) {
        FOREACH_ITEM(container, planner->pod->containers)
                if (planner->inputs->runtime_ready && plan_fetch(planner, container))
                        return true;
        return planner->pod->volumes.setup != SETUP_READY &&
               choose_for_pod(planner, ACTION_CHECK_HOST_PATHS);
}

static bool plan(Planner *planner) {
        const PodState *pod = planner->pod;

        if (pod->busy)
                return true;
        if (pod->is_pending_edit)
                return plan_pending_edit(planner);
        if (!pod->has_node_state && pod->deleted)
                return choose(planner, ACTION_FORGET);
        if (pod->spec_stale && is_due(planner, pod->retry.until))
                return choose(planner, ACTION_UPDATE_SPEC);
        if (pod_is_inactive(pod))
                return plan_expiry(planner);

        /* A tmpfs holds its memory until it is unmounted, so that must not wait for the runtime. */
        if (pod->stop_reason == POD_STOP_EVICTED && pod->volumes.has_tmpfs)
                return choose(planner, ACTION_UNMOUNT_VOLUMES);

        if (pod->record_stale && !any_container_busy(pod))
                return choose(planner, ACTION_SAVE_RECORD);
        if (plan_content(planner))
                return true;

        if (!planner->inputs->runtime_ready || plan_refresh(planner) || plan_expiry(planner))
                return true;
        return pod_is_terminating(pod) ? plan_teardown(planner) : plan_running(planner);
}

Step pod_plan(const PodState *pod, const PlanInputs *inputs) {
        Planner planner = { pod, inputs, { .action = ACTION_WAIT, .until = USEC_INFINITY } };

        (void) plan(&planner);
        return planner.step;
}

int64_t container_stop_seconds(const PodState *pod, const ContainerState *container, usec_t now) {
        usec_t deadline = stop_deadline(pod, &container->current);
        usec_t left = deadline == 0 ? pod->spec->grace_seconds * USEC_PER_SEC : MAX(deadline - now, 0);

        return container->current.stop_reason == STOP_RESTART_ALL
                       ? 0
                       : MAX(DIV_ROUND_UP(left, USEC_PER_SEC), STOP_SECONDS_MIN);
}
