/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that save the pod's record, and remove its files and logs. */
#include "logs/directory.h"
#include "pod-state/container-gc.h"
#include "pod-state/last-runs.h"
#include "pod/steps.h"
#include "volume/removal.h"

int file_job_start(Pod *pod, WorkFunction function, WorkHandler handler) {
        FileJob *job = &pod->calls.files;

        free(job->record);
        *job = (FileJob){ pod_record_format(&pod->record), .keeps_log_ends = pod_will_restart(&pod->state) };
        return job->record ? work_start(pod->node->event, function, handler, pod, &pod->calls.work)
                           : -ENOMEM;
}

/* A full disk must not keep pods from starting or stopping, so a failure is only logged. */
int file_job_save_record(void *userdata, Error *error) {
        Pod *pod = userdata;

        pod->calls.files.record_result = pod_record_save(pod_metadata(pod)->uid, pod->calls.files.record);
        return 0;
}

void file_job_finish(Pod *pod) {
        if (pod->calls.files.record_result < 0)
                pod_log(pod, NULL, LOG_WARNING,
                        "Cannot save the pod's record, so a restart of keelet would go by its source alone: %s",
                        strerror(-pod->calls.files.record_result));
        free(pod->calls.files.record);
        pod->calls.files = (FileJob){};
}

static void on_record_saved(void *userdata, int result, const Error *error) {
        file_job_finish(userdata);
        pod_step_done(userdata);
}

int step_save_record(Pod *pod) {
        pod->state.record_stale = false;
        return file_job_start(pod, file_job_save_record, on_record_saved);
}

static int remove_files(void *userdata, Error *error) {
        const Pod *pod = userdata;
        int r = pod_directory_remove(&pod->record, error);

        if (r >= 0)
                r = logs_remove(&pod->record, error);
        if (r < 0)
                return r;

        eviction_checkpoint_remove(pod_metadata(pod)->uid);

        return pod_record_remove(pod_metadata(pod)->uid, error);
}

static void on_files_removed(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;

        if (result >= 0) {
                pod_log(pod, NULL, LOG_INFO, "The pod is removed.");
                pod->state.has_node_state = false;
                setup_invalidate(&pod->state.volumes.setup);
        }
        pod_step_end(pod, result < 0 ? error : NULL);
}

int step_remove_files(Pod *pod) {
        return work_start(pod->node->event, remove_files, on_files_removed, pod, &pod->calls.work);
}

/* An evicted static pod keeps the end of its logs, for debugging. */
static int remove_logs(void *userdata, Error *error) {
        const Pod *pod = userdata;

        if (pod->calls.files.keeps_log_ends)
                return logs_truncate(&pod->record, error);
        return logs_remove(&pod->record, error);
}

/* The logs are about to be removed anyway, so on a full disk they go first, to make room for the record. */
static int save_runs(void *userdata, Error *error) {
        const Pod *pod = userdata;

        (void) file_job_save_record(userdata, error);
        if (pod->calls.files.record_result == -ENOSPC && remove_logs(userdata, error) >= 0)
                (void) file_job_save_record(userdata, error);
        return 0;
}

static void on_runs_saved(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;

        const ApiPodStatus *api = pod_source_status(pod).api;
        /* Without the record, an eviction still has its checkpoint, and the API server remembers a pod that
         * finished. Any other pod would run again after a restart of keelet. */
        bool is_safe = pod->calls.files.record_result >= 0 || pod->state.stop_reason == POD_STOP_EVICTED ||
                       (api && api->is_terminal);

        pod->state.container_gc = is_safe ? CONTAINER_GC_STATUS_SAVED : CONTAINER_GC_NONE;
        on_record_saved(pod, result, error);
}

int step_save_runs(Pod *pod) {
        const PodSpec *spec = pod->record.spec;

        /* A record must name a cgroup, and a pod that had already finished when it was adopted has none. */
        if (isempty(pod->record.cgroup.text))
                pod->record.cgroup =
                        cgroup_pod_path(pod->context->tree->driver, pod_qos_class(spec), spec->metadata.uid);

        json_replace(&pod->record.last_runs, last_runs_format(&pod->state));
        return pod->record.last_runs ? file_job_start(pod, save_runs, on_runs_saved) : -ENOMEM;
}

static void on_logs_removed(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;

        file_job_finish(pod);
        if (result >= 0) {
                pod_log(pod, NULL, LOG_INFO, "Removed the pod's containers and logs%s, to free the disk.",
                        pod_will_restart(&pod->state) ? " but for their last lines" : "");
                pod->state.container_gc = CONTAINER_GC_DONE;
        }
        pod_step_end(pod, result < 0 ? error : NULL);
}

int step_remove_logs(Pod *pod) {
        return file_job_start(pod, remove_logs, on_logs_removed);
}

static int trim_logs(void *userdata, Error *error) {
        const Pod *pod = userdata;

        FOREACH_ITEM(container, pod->state.containers)
                if (container_is_trimmed(container))
                        (void) logs_prepare(&pod->record, container->spec->name, &(uint32_t){ 0 }, error);
        return 0;
}

static void on_logs_trimmed(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;

        pod->state.trimming = false;
        pod_step_done(pod);
}

int step_trim(Pod *pod) {
        pod_state_trim(&pod->state);
        return work_start(pod->node->event, trim_logs, on_logs_trimmed, pod, &pod->calls.work);
}
