/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The actions of plan.h. Each starts its work and returns; a negative result means that it could not, and
 * otherwise its handler ends it with pod_step_done(), pod_step_failed() or their container_ twins. */
#pragma once

#include "pod/events.h"

typedef int PodStep(Pod *pod);
typedef int ContainerStep(Container *container);

/* step-sandbox.c */
PodStep step_observe, step_run_sandbox, step_refresh_sandbox, step_stop_sandbox, step_remove_garbage;

/* step-files.c */
PodStep step_save_record, step_remove_files;
PodStep step_save_runs, step_remove_logs, step_trim;
void file_job_free(struct FileJob *job);
/* Takes the result of pod_record_save(). */
void pod_note_record_result(const Pod *pod, int result);

/* step-cgroup.c */
PodStep step_apply_cgroup, step_remove_cgroup;
int pod_watch_memory(Pod *pod);

/* step-volumes.c */
PodStep step_prepare_files, step_check_host_paths, step_unmount_volumes, step_remove_volumes;
ContainerStep step_add_volumes;
void volume_job_free(struct VolumeJob *job);

/* step-content.c */
PodStep step_write_content;
void content_job_free(struct ContentJob *job);
ReferencedObjects pod_referenced_objects(Arena *arena, const Pod *pod);

/* step-image.c */
ContainerStep step_fetch_image;
void image_facts_done(ImageFacts *image);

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
PodStep step_take_spec;

/* step-resize.c */
PodStep step_advance_resize;
ContainerStep step_resize_container;

/* ending.c */
void pod_start_grace_period(Pod *pod);
void pod_take_eviction(Pod *pod, const Eviction *eviction);
void pod_restore_eviction_backoff(Pod *pod);
void pod_expire(Pod *pod);
void pod_restart(Pod *pod);

/* pod.c */
void pod_retry_now(Pod *pod);
void pod_step_done(Pod *pod);
void pod_step_failed(Pod *pod, const char *format, ...) _printf_(2, 3);
void pod_step_failed_with_event(Pod *pod, const char *reason, const char *format, ...) _printf_(3, 4);
/* Ends a step that removes something: *exists is cleared unless there is an error. */
void pod_removal_done(Pod *pod, bool *exists, const Error *error);
/* Replaces *last with the message, and logs it unless it is the same. */
void pod_note_failure(const Pod *pod, const Container *container, char **last, const char *format,
                      va_list arguments) _printf_(4, 0);
Permit pod_permit(const Pod *pod, TimerHandler on_admitted, void *userdata);

/* container.c */
/* Adds those that the spec has and the pod lacks. They are not usable until record.spec is that spec, and
 * pod_point_at_spec() was called. */
int pod_add_containers(Pod *pod, const PodSpec *spec);
void pod_point_at_spec(Pod *pod);
void container_free(Container *container);
void container_cancel_fetch(Container *container);
void container_step_done(Container *container);
/* The reason is a waiting reason of the Kubernetes API. */
void container_step_failed(Container *container, const char *reason, const char *format, ...) _printf_(3, 4);

/* Whether a change of the pod's record must be saved. */
static inline bool pod_has_record(const Pod *pod) {
        return pod->state.has_node_state && !isempty(pod->record.cgroup.text);
}

static inline GrpcChannel *pod_channel(const Pod *pod) {
        return pod->context->runtime->channel;
}

static inline usec_t pod_call_timeout(const Pod *pod) {
        return pod->context->config->runtime_request_timeout;
}
