/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that set a pod's volumes up and take them down. */
#include "base/file.h"
#include "pod/steps.h"
#include "pod/volumes.h"

/* What the helper thread needs to prepare a pod, taken while on the main thread. */
typedef struct VolumeJob {
        char *record;
        int record_result;
        int64_t memory_volume_bytes[]; /* parallel to the spec's volumes */
} VolumeJob;

void volume_job_free(VolumeJob *job) {
        if (job)
                free(job->record);
        free(job);
}

static int prepare_files(void *userdata, Error *error) {
        const Pod *pod = userdata;
        int r;

        /* First, so that whatever follows can be found and removed after a crash. */
        pod->volume_job->record_result = pod_record_save(pod_metadata(pod)->uid, pod->volume_job->record);

        r = directory_make(pod->record.log_directory, 0755);
        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", pod->record.log_directory);
        return volumes_prepare(&pod->record, pod->volume_job->memory_volume_bytes, error);
}

static void on_files_prepared(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;

        pod_note_record_result(pod, pod->volume_job->record_result);
        volume_job_free(TAKE_PTR(pod->volume_job));
        pod->state.files_ready = result >= 0;
        pod->state.content_missing = pod->state.content_stale = true;
        if (result < 0)
                pod_step_failed_with_event(pod, "FailedMount", "%s", error->message);
        else
                pod_step_done(pod);
}

int step_prepare_files(Pod *pod) {
        const PodContext *context = pod->context;
        const PodSpec *spec = pod->record.spec;

        pod->record.cgroup = cgroup_pod_path(context->tree->driver, pod_qos_class(spec), spec->metadata.uid);
        pod->state.engaged = pod->state.has_cgroup = pod->state.has_volumes = pod->state.has_memory_volumes =
                true;
        json_decref(TAKE_PTR(pod->record.last_runs));

        volume_job_free(pod->volume_job);
        pod->volume_job = calloc(1, sizeof(VolumeJob) + spec->volumes.count * sizeof(int64_t));
        if (!pod->volume_job || !(pod->volume_job->record = pod_record_format(&pod->record)))
                return -ENOMEM;
        for (size_t i = 0; i < spec->volumes.count; i++)
                pod->volume_job->memory_volume_bytes[i] = memory_volume_bytes(
                        spec, &spec->volumes.items[i], context->config, context->machine);

        return work_start(context->event, prepare_files, on_files_prepared, pod, &pod->work);
}

static int unmount_volumes(void *userdata, Error *error) {
        return volumes_unmount(&((const Pod *) userdata)->record, error);
}

/* A failure comes up again, and is reported, when the volumes are removed. */
static void on_volumes_unmounted(void *userdata, int result, const Error *error) {
        pod_step_done(userdata);
}

int step_unmount_volumes(Pod *pod) {
        pod->state.has_memory_volumes = false;
        return work_start(pod->context->event, unmount_volumes, on_volumes_unmounted, pod, &pod->work);
}

static int remove_volumes(void *userdata, Error *error) {
        return volumes_remove(&((const Pod *) userdata)->record, error);
}

static void on_volumes_removed(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;

        pod_removal_done(pod, &pod->state.has_volumes, result < 0 ? error : NULL);
}

int step_remove_volumes(Pod *pod) {
        return work_start(pod->context->event, remove_volumes, on_volumes_removed, pod, &pod->work);
}
