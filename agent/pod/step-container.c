/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that start a container and learn how it is doing. */
#include <signal.h>

#include "base/file.h"
#include "cgroup/cgroupfs.h"
#include "cri-config/config.h"
#include "logs/directory.h"
#include "logs/termination-message.h"
#include "pod-state/exit-watch.h"
#include "pod-state/health-checkpoint.h"
#include "pod/oom-message.h"
#include "pod/redaction.h"
#include "pod/steps.h"

/* The kubelet's limit on all termination messages of one pod together. */
#define POD_MESSAGE_BYTES 12288

static int call(Container *container, const GrpcMethod *method, const void *request, GrpcHandler handler) {
        return grpc_call(pod_channel(container->pod), method, request, pod_call_timeout(container->pod),
                         handler, container, &container->call);
}

static void on_started(void *userdata, const GrpcReply *reply) {
        Container *container = userdata;
        ContainerState *state = container->state;

        /* Whether or not the start succeeded, fetch the status: it has the PID or the exit code. */
        state->current.has_status = false;
        state->current.refresh = (Backoff){};

        if (!reply->response) {
                _cleanup_free_ char *cause = container_redact(container, &state->current, reply->message);

                container->start_oom = oom_message_since(container->pod, state, &container->ooms);
                container_step_failed(container, "RunContainerError", "cannot start the container: %s",
                                      container->start_oom ?: strempty(cause));
                return;
        }

        container_log(container, LOG_INFO, "Started.");
        container_event(container, EVENT_NORMAL, "Started", "Started container %s", state->spec->name);
        container_clear_waiting(state);
        container_step_done(container);
}

int step_start_container(Container *container) {
        Run *run = &container->state->current;
        Cri__ContainerId request = CRI__CONTAINER_ID__INIT;

        /* Recorded before the call, which may take effect even if no answer comes. */
        run->started_by_us = run->health_known = true;
        if (container->state->spec->post_start.type != HANDLER_NONE) {
                run->post_start = HOOK_DUE;
                health_checkpoint_save(&container->pod->state);
        }

        free(TAKE_PTR(container->start_oom));
        container->ooms = oom_counts_read(container->pod);
        request.container_id = run->id;
        return call(container, &cri_start_container, &request, on_started);
}

static int on_exit_seen(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Container *container = userdata;

        run_mark_process_ended(&container->state->current);
        pod_wake(container->pod);
        return 0;
}

static bool cgroup_has_processes(const Pod *pod, const Run *run) {
        CgroupPath cgroup;
        int r = cgroup_find_container(&pod->record.cgroup, run->id, &cgroup);

        return r < 0 ? r != -ENOENT : cgroupfs_is_populated(&cgroup);
}

void container_kill_if_exited(const Container *container) {
        const Run *run = &container->state->current;
        CgroupPath cgroup;

        if (run->state != RUN_EXITED || isempty(run->id) || !pod_has_record(container->pod) ||
            cgroup_find_container(&container->pod->record.cgroup, run->id, &cgroup) < 0 ||
            !cgroupfs_is_populated(&cgroup))
                return;

        container_log(container, LOG_WARNING,
                      "Killing its processes, which run on although the runtime says that it has exited.");
        cgroupfs_kill(&cgroup);
}

/* A process may end before it can be watched. That no process has its id proves this only if the runtime's
 * process ids are those of the host, which finding the sandbox's process has shown. A sandbox without a
 * process is never a virtual machine, so there the container's cgroup shows whether it still runs. */
static void watch_exit(Container *container, pid_t pid) {
        Run *run = &container->state->current;
        const Pod *pod = container->pod;
        const Run *sandbox = &pod->state.sandbox;

        run->conmon_in_pod = run->conmon_in_pod ||
                             cgroup_has_file(&pod->record.cgroup, AT("crio-conmon-%s.scope", run->id)) ||
                             cgroup_has_file(&pod->record.cgroup, AT("crio-conmon-%s", run->id));

        if (exit_watch_start(pod->node->event, run, pid, on_exit_seen, container, &container->exit_watch) ==
                    -ESRCH &&
            (sandbox->pid > 0 || (sandbox->has_no_process && !cgroup_has_processes(pod, run))))
                run_mark_process_ended(run);
}

static Run *refreshed_run(const Container *container) {
        return container->refreshes_previous ? &container->state->previous : &container->state->current;
}

/* The container's resources as the runtime reports them. CRI has no memory request, and an old runtime
 * reports no resources, so the spec fills the gaps. */
static ContainerResources resources_from_cri(const Cri__ContainerStatus *status,
                                             ContainerResources of_spec) {
        const Cri__LinuxContainerResources *resources = status->resources ? status->resources->linux : NULL;

        if (resources) {
                of_spec.cpu_shares = resources->cpu_shares ?: of_spec.cpu_shares;
                of_spec.cpu_quota_usec = resources->cpu_quota > 0 ? resources->cpu_quota : UNLIMITED;
                of_spec.memory_bytes =
                        resources->memory_limit_in_bytes > 0 ? resources->memory_limit_in_bytes : UNLIMITED;
        }
        return of_spec;
}

static void restore_protection(const Container *container) {
        int r = container->state->spec->privileged && container->pod->node->config->memory.protects_requests
                        ? cgroupfs_restore_recursive_protection()
                        : 0;

        if (r < 0)
                container_log(container, LOG_WARNING,
                              "Cannot put the mount option memory_recursiveprot back on " CGROUP_MOUNT
                              ", so memory requests are not protected: %s",
                              strerror(-r));
}

/* CRI-O gives -1 if conmon died before it could store the exit code. That happens when the evictor kills a
 * pod's cgroup with conmon in it, and then the same SIGKILL has ended the container. */
static int exit_code_from_cri(const Pod *pod, const Cri__ContainerStatus *status) {
        const Eviction *eviction = pod->stop.eviction;

        if (status->exit_code == -1 && eviction && status->finished_at / 1000 >= eviction->time)
                return 128 + SIGKILL;
        return status->exit_code;
}

static void update_run(const Container *container, Run *run, const Cri__ContainerStatus *status) {
        const char *hash =
                cri_map_get(status->annotations, status->n_annotations, ANNOTATION_CONTAINER_HASH);

        restore_protection(container);
        if (container->pod->watched)
                evictor_read_swap_limits(container->pod->context->evictor, container->pod->watched);

        run->state = run_state_from_cri(status->state);
        run->has_status = true;
        run->refresh.until = USEC_INFINITY;
        run->started = status->started_at / 1000;
        run->finished = status->finished_at / 1000;
        run->exit_code = exit_code_from_cri(container->pod, status);
        run->hash = (OptionalInt){ .set = !isempty(hash), .value = strtoll(strempty(hash), NULL, 16) };
        if (!run->resources.known)
                run->resources = resources_from_cri(status, container->state->resources);
        (void) text_replace(&run->reason, isempty(status->reason) ? NULL : status->reason);
        free(run->message);
        run->message = isempty(status->message) ? NULL : container_redact(container, run, status->message);
        (void) text_replace(&run->image,
                            status->image && !isempty(status->image->image) ? status->image->image : NULL);
        (void) text_replace(&run->image_id, status->image_ref);
}

/* containerd misses an OOM kill if systemd removes the container's cgroup first. The pod's cgroup still has
 * the count, and with memory.oom.group each kill ends a container. */
static void complete_oom_reason(const Container *container, Run *run) {
        const Pod *pod = container->pod;

        if (run->exit_code != 128 + SIGKILL && !streq(run->reason, "OOMKilled") && !container->start_oom)
                return;
        if ((pod->watched && evictor_pod_had_oom_kill(pod->watched) &&
             !pod->node->config->single_process_oom_kill) ||
            container->start_oom)
                (void) text_replace(&run->reason, "OOMKilled");
}

static void report_exit(Container *container) {
        const Metadata *metadata = pod_metadata(container->pod);
        const PodState *pod = &container->pod->state;
        ContainerState *state = container->state;
        Run *run = &state->current;
        _cleanup_free_ char *oom = streq(run->reason, "OOMKilled") && !container->start_oom
                                           ? oom_message_of_last_kill(container->pod)
                                           : NULL;
        usec_t now = clock_monotonic();

        state->restart.delay = MIN(state->restart.delay, container->pod->node->config->max_restart_period);
        container_record_exit(state, now, clock_realtime());
        container_log(container, LOG_INFO, "Exited with code %i (%s).%s%s", run->exit_code,
                      run->reason ?: "no reason given", oom ? " " : "", strempty(oom));
        if (container->start_oom)
                free(TAKE_PTR(run->message));
        run->message = run->message ?: TAKE_PTR(oom) ?: TAKE_PTR(container->start_oom);
        if (state->restart.until > now && !pod->deleted && !pod_is_terminal(pod) &&
            container_wants_start(pod, state))
                container_event(container, EVENT_WARNING, "BackOff",
                                "Back-off restarting failed container %s in pod %s_%s(%s)",
                                state->spec->name, metadata->name, metadata->namespace, metadata->uid);
}

static void finish_exited(Container *container) {
        Run *sandbox = &container->pod->state.sandbox;

        refreshed_run(container)->has_status = true;
        if (!container->refreshes_previous) {
                /* If someone else stops a sandbox that has no process, only its containers' exits
                 * show it. */
                if (sandbox->has_no_process && sandbox->state == RUN_RUNNING)
                        sandbox->refresh = (Backoff){};
                complete_oom_reason(container, &container->state->current);
                report_exit(container);
        }
        container_step_done(container);
}

void termination_message_job_done(TerminationMessageJob *job) {
        free(job->path);
        free(job->log_path);
        free(job->text);
        *job = (TerminationMessageJob){};
}

static int read_termination_message(void *userdata, Error *error) {
        TerminationMessageJob *job = &((Container *) userdata)->termination_message;

        job->text = termination_message_read(job->path, job->log_path, job->max_bytes);
        return 0;
}

static void on_termination_message(void *userdata, int result, const Error *error) {
        Container *container = userdata;
        _cleanup_free_ char *text = container->termination_message.text
                                            ? pod_redact(container->pod, container->termination_message.text)
                                            : NULL;
        Run *run = refreshed_run(container);

        if (text) {
                _cleanup_free_ char *of_runtime = run->message;

                run->message = text_printf("%s%s%s", strempty(of_runtime), of_runtime ? ": " : "", text);
        }
        termination_message_job_done(&container->termination_message);
        finish_exited(container);
}

/* The runtime says where the message's file is, since a kubelet may have created the container. */
static int fetch_termination_message(Container *container, const Cri__ContainerStatus *status) {
        const ContainerSpec *spec = container->state->spec;
        const PodRecord *record = &container->pod->record;
        TerminationMessageJob *job = &container->termination_message;
        const Run *run = refreshed_run(container);

        termination_message_job_done(job);
        for (size_t i = 0; i < status->n_mounts; i++)
                if (streq(status->mounts[i]->container_path, spec->message_path) &&
                    termination_message_path_is_own(record, status->mounts[i]->host_path))
                        (void) text_replace(&job->path, status->mounts[i]->host_path);
        if (spec->message_from_logs && run->exit_code != 0)
                job->log_path = logs_path(record, spec->name, run->attempt);
        job->max_bytes = POD_MESSAGE_BYTES / record->spec->all_containers.count;

        return work_start(container->pod->node->event, read_termination_message, on_termination_message,
                          container, &container->work);
}

static void report_lost_exit(const Container *container, Run *run) {
        container_log(container, LOG_WARNING, "The process has ended, and the runtime has not noticed.");
        run_mark_missing(run, clock_realtime() - (clock_monotonic() - run->process_ended));
        (void) text_replace(&run->message,
                            "The container's process ended, and the runtime did not report its exit code");
        run->exit_was_lost = true;
}

static void on_status(void *userdata, const GrpcReply *reply) {
        const Cri__ContainerStatusResponse *response = reply->response;
        const Cri__ContainerStatus *status = response ? response->status : NULL;
        Container *container = userdata;
        Run *run = refreshed_run(container);
        bool is_current = !container->refreshes_previous;

        if (status && status->state == CRI__CONTAINER_STATE__CONTAINER_RUNNING &&
            run_exit_is_overdue(run, clock_monotonic())) {
                report_lost_exit(container, run);
                status = NULL;
        } else if (status)
                update_run(container, run, status);
        else if (reply->code == GRPC_NOT_FOUND)
                run_mark_missing(run, clock_realtime());
        else {
                run_refresh_soon(run);
                container_step_done(container);
                return;
        }

        if (is_current && status && run->state == RUN_RUNNING) {
                container_clear_waiting(container->state);
                watch_exit(container, cri_info_pid(response->info, response->n_info));
        }
        if (run->state != RUN_EXITED) {
                container_step_done(container);
                return;
        }

        if (is_current) {
                container->exit_watch = sd_event_source_disable_unref(container->exit_watch);
                container_kill_if_exited(container);
        }
        run->has_status = false;
        if (!status || fetch_termination_message(container, status) < 0)
                finish_exited(container);
}

int step_refresh_container(Container *container) {
        Cri__ContainerStatusRequest request = CRI__CONTAINER_STATUS_REQUEST__INIT;
        const Run *run;

        container->call = grpc_call_cancel(container->call); /* an unanswered StopContainer, if any */
        container->state->activity = CONTAINER_BUSY;
        container->refreshes_previous = container->state->current.refresh.until > clock_monotonic();
        run = refreshed_run(container);
        request.container_id = run->id;
        /* Only the verbose status has the process id, but the runtime marshals the whole spec for it. */
        request.verbose = run->state != RUN_EXITED && run->process_ended == 0;
        return call(container, &cri_container_status, &request, on_status);
}
