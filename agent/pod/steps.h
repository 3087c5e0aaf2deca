/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that carry out the planner's actions (pod-state/plan.h). Each starts its work and returns, with
 * a negative errno if it could not start. Otherwise the step must end later with pod_step_done(),
 * pod_step_failed(), container_step_done() or container_step_failed(). */
#pragma once

#include "pod/container.h"
#include "pod/events.h"
#include "pod/stop.h"

typedef int PodStep(Pod *pod);
typedef int ContainerStep(Container *container);

/* step-sandbox.c */
PodStep step_observe, step_run_sandbox, step_refresh_sandbox, step_stop_sandbox, step_remove_garbage;

/* step-files.c */
PodStep step_save_record, step_remove_files, step_save_runs, step_remove_logs, step_trim;
/* Formats the pod's record, and runs function on a helper thread. That may call file_job_save_record(). */
int file_job_start(Pod *pod, WorkFunction function, WorkHandler handler);
int file_job_save_record(void *userdata, Error *error);
/* Logs a warning if the record could not be saved, and clears the job. */
void file_job_finish(Pod *pod);

/* step-cgroup.c */
PodStep step_apply_cgroup, step_remove_cgroup;
/* Has the evictor watch the pod's cgroup, unless it does already. */
int pod_watch_memory(Pod *pod);

/* step-volumes.c */
PodStep step_prepare_files, step_check_host_paths, step_unmount_volumes, step_remove_volumes;
ContainerStep step_add_volumes;
void volume_job_free(struct VolumeJob *job);

/* step-content.c */
PodStep step_write_content;
PodStep step_write_hosts;

/* The text of the pod's /etc/hosts, or NULL when out of memory. */
char *pod_hosts_file_text(const Pod *pod);
void content_job_free(struct ContentJob *job);

/* step-image.c */
ContainerStep step_fetch_image;

/* step-create.c */
ContainerStep step_create_container;
struct CreateJob *create_job_free(struct CreateJob *job);

/* step-container.c */
ContainerStep step_start_container, step_refresh_container;
void termination_message_job_done(TerminationMessageJob *job);

/* step-stop.c */
ContainerStep step_post_start, step_begin_container_stop, step_pre_stop, step_stop_container;
void container_cancel_hook(Container *container);

/* step-spec.c */
PodStep step_update_spec, step_advance_resize;
ContainerStep step_resize_container;

/* Each step for the whole pod ends with one of these. After a failure the pod backs off, and lists its
 * containers in the runtime again. */
void pod_step_done(Pod *pod);
void pod_step_failed(Pod *pod, const char *format, ...) _printf_(2, 3);
void pod_step_failed_with_event(Pod *pod, const char *reason, const char *format, ...) _printf_(3, 4);
void pod_step_end(Pod *pod, const Error *error); /* done if error is NULL, else failed */

/* Ends a container's step that failed, and backs off. reason is a waiting reason of the Kubernetes API. */
void container_step_failed(Container *container, const char *reason, const char *format, ...) _printf_(3, 4);

/* What the runtime lacks of the pod's features, or NULL. The runtime may have been replaced since the pod
 * was admitted, and an old one ignores the fields that it does not know. */
const char *pod_runtime_problem(const Pod *pod);

static inline GrpcChannel *pod_channel(const Pod *pod) {
        return pod->context->runtime->channel;
}

static inline usec_t pod_call_timeout(const Pod *pod) {
        return pod->node->config->runtime_request_timeout;
}
