/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that set a pod's volumes up and take them down. */
#include "api/match.h"
#include "base/file.h"
#include "pod/csi-volumes.h"
#include "pod/steps.h"
#include "volume/host-path.h"
#include "volume/removal.h"
#include "volume/volumes.h"

#define CANCEL_POLL_USEC (250 * USEC_PER_MSEC)

/* Fetches the pod's claims one by one. Then a helper thread saves the record and sets the volumes up. */
typedef struct VolumeJob {
        Pod *pod;
        Container *added; /* the ephemeral container that this is for; NULL for the pod as a whole */
        Timer cancel_poll;

        size_t next_volume;
        ClaimFetch *fetch;

        Arena arena;
        VolumeSetups setups;
} VolumeJob;

void volume_job_free(VolumeJob *job) {
        if (!job)
                return;

        if (job->fetch)
                job->pod->source->cancel_claim(job->pod, job->fetch);
        timer_done(&job->cancel_poll);
        arena_done(&job->arena);
        free(job);
}

static const ContainerState *added_state(const VolumeJob *job) {
        return job->added ? job->added->state : NULL;
}

/* A failure affects only the ephemeral container, since nobody can remove that from the pod again. */
static void finish_adding(Container *container, const Error *error) {
        Pod *pod = container->pod;

        if (!error) {
                container->state->lacks_volumes = false;
                pod->state.volumes.content_stale = true;
        } else if (!pod_is_terminating(&pod->state))
                container_step_failed(container, "CreateContainerConfigError", "%s", error->message);
        pod_step_done(pod);
}

/* error is NULL on success. */
static void finish(Pod *pod, const Error *error) {
        Container *added = pod->volumes.job->added;

        file_job_finish(pod);
        volume_job_free(TAKE_PTR(pod->volumes.job));
        if (added) {
                finish_adding(added, error);
                return;
        }

        pod->state.volumes.setup = error ? SETUP_PARTIAL : SETUP_READY;
        pod->state.volumes.content_missing = pod->state.volumes.content_stale = true;
        if (error && !pod_is_terminating(&pod->state))
                pod_step_failed_with_event(pod, "FailedMount", "%s", error->message);
        else
                pod_step_done(pod);
}

/* An NFS server or a large volume can take minutes, so a pod that terminates cancels the job. */
static void on_cancel_poll(void *userdata) {
        Pod *pod = userdata;

        if (!pod_is_terminating(&pod->state))
                timer_set_after(&pod->volumes.job->cancel_poll, CANCEL_POLL_USEC);
        else if (pod->calls.work)
                work_cancel(pod->calls.work);
        else
                finish(pod, &(Error){});
}

static int prepare_files(void *userdata, Error *error) {
        const Pod *pod = userdata;
        int r;

        /* The record is saved first, so that after a crash everything below can be found and removed. */
        (void) file_job_save_record(userdata, error);

        r = directory_make(pod->record.log_directory, 0755);
        if (r < 0)
                return error_set(error, r, "cannot create %s: %m", pod->record.log_directory);
        return volumes_set_up(&pod->record, &pod->volumes.job->setups, error);
}

static void on_files_prepared(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;
        Error csi_error;

        FOREACH_ITEM(setup, pod->volumes.job->setups)
                if (setup->was_tried)
                        pod_metrics_add_mount(&pod->context->metrics, setup->location.plugin,
                                              setup->has_failed, setup->duration);
        if (result < 0)
                finish(pod, error);
        else
                finish(pod, pod_want_csi_volumes(pod, &pod->volumes.job->setups, &csi_error) < 0 ? &csi_error
                                                                                                 : NULL);
}

static int start_work(Pod *pod, Error *error) {
        VolumeJob *job = pod->volumes.job;
        int r;

        r = volumes_plan(&job->arena, &pod->record, &pod->state, added_state(job), pod->node->config,
                         pod->node->machine, &job->setups, error);
        if (r < 0)
                return r;

        r = file_job_start(pod, prepare_files, on_files_prepared);
        return r < 0 ? error_set(error, r, "%m") : 0;
}

static void on_claim(void *userdata, const json_t *claim, const json_t *bound, const Error *fetch_error);

static int fetch_claim(Pod *pod, const Volume *volume, Error *error) {
        int r = pod->source->fetch_claim ? pod->source->fetch_claim(pod, CLAIM_PERSISTENT_VOLUME,
                                                                    strempty(volume->claim_name), on_claim,
                                                                    pod, &pod->volumes.job->fetch)
                                         : -EOPNOTSUPP;

        if (r == -EOPNOTSUPP)
                return error_set(
                        error, -EOPNOTSUPP,
                        "volume \"%s\": in a cluster, only a pod from the API server can use a claim",
                        volume->name);

        return r < 0 ? error_set(error, r, "volume \"%s\": cannot get claim \"%s\": %m", volume->name,
                                 strempty(volume->claim_name))
                     : 0;
}

static int start_next(Pod *pod, Error *error) {
        const PodSpec *spec = pod->record.spec;

        for (size_t *next = &pod->volumes.job->next_volume; *next < spec->volumes.count; (*next)++) {
                const Volume *volume = &spec->volumes.items[*next];

                if (volume->type == VOLUME_CLAIM &&
                    volume_is_wanted(&pod->state, added_state(pod->volumes.job), volume) &&
                    !json_object_get(pod->record.claims, volume->name))
                        return fetch_claim(pod, volume, error);
        }
        return start_work(pod, error);
}

static int store_persistent_volume(Pod *pod, const Volume *volume, const json_t *claim, const json_t *bound,
                                   Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        Storage storage = {};
        int r;

        r = persistent_volume_check_binding(bound, claim, error)
                    ?: persistent_volume_decode(&arena, bound, &storage, error);
        if (r < 0)
                return r;
        if (pod->node->cluster && !volume_is_in_use(&pod->state, volume) &&
            !placement_selects(&storage.placement, pod->node->name, &pod->node->cluster->labels))
                return error_set(
                        error, -EXDEV,
                        "the nodeAffinity of PersistentVolume \"%s\" does not match this node; run the pod on one that it matches",
                        storage.name);

        if (!pod->record.claims)
                pod->record.claims = json_object();
        if (json_object_set_new(pod->record.claims, volume->name, persistent_volume_trim(bound)) < 0)
                return error_set(error, -ENOMEM, "%m");
        return 0;
}

static void on_claim(void *userdata, const json_t *claim, const json_t *bound, const Error *fetch_error) {
        Pod *pod = userdata;
        const Volume *volume = &pod->record.spec->volumes.items[pod->volumes.job->next_volume];
        Error cause, error;
        int r;

        r = claim ? claim_check(claim, pod->record.spec, volume, volume_is_in_use(&pod->state, volume),
                                &cause)
                  : 0;
        if (r >= 0)
                r = bound ? store_persistent_volume(pod, volume, claim, bound, &cause)
                          : error_set(&cause, -EIO, "%s", fetch_error->message);
        r = r < 0 ? error_set(&error, r, "volume \"%s\": %s", volume->name, cause.message)
                  : start_next(pod, &error);
        if (r < 0)
                finish(pod, &error);
}

static int start_job(Pod *pod, Container *added) {
        Error error;

        volume_job_free(pod->volumes.job);
        pod->volumes.job = malloc(sizeof(VolumeJob));
        if (!pod->volumes.job)
                return -ENOMEM;
        *pod->volumes.job = (VolumeJob){ .pod = pod, .added = added };
        if (timer_init(&pod->volumes.job->cancel_poll, pod->node->event, on_cancel_poll, pod) < 0)
                return -ENOMEM;
        timer_set_after(&pod->volumes.job->cancel_poll, CANCEL_POLL_USEC);

        pod->state.busy = true;
        if (start_next(pod, &error) < 0)
                finish(pod, &error);
        return 0;
}

int step_prepare_files(Pod *pod) {
        const PodContext *context = pod->context;
        const PodSpec *spec = pod->record.spec;

        pod->record.cgroup = cgroup_pod_path(context->tree->driver, pod_qos_class(spec), spec->metadata.uid);
        pod->state.has_node_state = pod->state.volumes.has_tmpfs = true;
        pod->state.volumes.setup = SETUP_PARTIAL;
        pod->state.cgroup = MAX(pod->state.cgroup, SETUP_PARTIAL);
        pod->state.sandbox_outdated = false;
        json_decref(TAKE_PTR(pod->record.last_runs));
        FOREACH_ITEM(container, pod->state.containers)
                container_await_volumes(spec, container);

        /* A running pod keeps the PersistentVolumes that it started with. Any other pod fetches its claims
         * again, since the user may have fixed them. */
        if (pod->state.sandbox.state != RUN_RUNNING &&
            (pod_source_status(pod).api || (!pod->node->cluster && !spec->assigned)))
                json_decref(TAKE_PTR(pod->record.claims));
        return start_job(pod, NULL);
}

int step_add_volumes(Container *container) {
        Pod *pod = container->pod;

        /* A claim that an earlier try fetched may have changed since. */
        FOREACH_ITEM(volume, pod->record.spec->volumes)
                if (!volume_is_wanted(&pod->state, NULL, volume) && !volume_is_in_use(&pod->state, volume))
                        (void) json_object_del(pod->record.claims, volume->name);
        return start_job(pod, container);
}

static int check_host_paths(void *userdata, Error *error) {
        FOREACH_ITEM(volume, ((const Pod *) userdata)->record.spec->volumes) {
                Error cause;
                int r = volume->type == VOLUME_HOST_PATH
                                ? host_path_prepare(volume->host_path, volume->host_path_type, &cause)
                                : 0;

                if (r < 0)
                        return error_set(error, r, "volume \"%s\": %s", volume->name, cause.message);
        }
        return 0;
}

static void on_host_paths_checked(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;

        pod->state.volumes.setup = result < 0 ? SETUP_PARTIAL : SETUP_READY;
        pod_step_end(pod, result < 0 ? error : NULL);
}

int step_check_host_paths(Pod *pod) {
        return work_start(pod->node->event, check_host_paths, on_host_paths_checked, pod, &pod->calls.work);
}

static int unmount_volumes(void *userdata, Error *error) {
        return volumes_unmount_in_memory(&((const Pod *) userdata)->record, error);
}

/* A failure comes up again, and is reported, when the volumes are removed. */
static void on_volumes_unmounted(void *userdata, int result, const Error *error) {
        pod_step_done(userdata);
}

int step_unmount_volumes(Pod *pod) {
        pod->state.volumes.has_tmpfs = false;
        return work_start(pod->node->event, unmount_volumes, on_volumes_unmounted, pod, &pod->calls.work);
}

static int remove_volumes(void *userdata, Error *error) {
        return volumes_remove(&((const Pod *) userdata)->record, error);
}

static void on_volumes_removed(void *userdata, int result, const Error *error) {
        Pod *pod = userdata;

        if (result >= 0)
                pod->state.volumes.setup = SETUP_ABSENT;
        pod_step_end(pod, result < 0 ? error : NULL);
}

int step_remove_volumes(Pod *pod) {
        return work_start(pod->node->event, remove_volumes, on_volumes_removed, pod, &pod->calls.work);
}
