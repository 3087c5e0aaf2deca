/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/csi-volumes.h"

#include "pod/events.h"

/* A pod that waits this long gets an event, and reads its claims again, since someone may have corrected
 * its PersistentVolume. The kubelet also waits about two minutes. */
#define PATIENCE_USEC (2 * USEC_PER_MINUTE)

int pod_want_csi_volumes(Pod *pod, const VolumeSetups *setups, Error *error) {
        FOREACH_ITEM(setup, *setups) {
                Error cause;
                int r;

                if (!storage_is_staged(&setup->location.storage))
                        continue;
                pod->state.volumes.csi = CSI_VOLUMES_HELD;
                r = csi_manager_want(pod->context->csi, &pod->record, setup, &cause);
                if (r < 0)
                        return error_set(error, r, "volume \"%s\": %s", setup->volume->name, cause.message);
        }
        return 0;
}

/* Marks the containers that wait, and returns the worst progress among the pod's volumes. */
static Progress check_volumes(Pod *pod, Error *error) {
        Progress worst = PROGRESS_DONE;

        FOREACH_ITEM(container, pod->state.containers)
                container->awaits_csi = false;

        FOREACH_ITEM(volume, pod->record.spec->volumes) {
                const char *name = volume_location_name(&pod->record, volume);
                Progress progress;
                Error cause;

                if (!name || (volume->type != VOLUME_CLAIM && volume->type != VOLUME_CSI &&
                              volume->type != VOLUME_SCSI))
                        continue;
                progress = csi_manager_check(pod->context->csi, pod_metadata(pod)->uid, name, &cause);
                if (progress > worst) {
                        worst = progress;
                        *error = cause;
                }
                FOREACH_ITEM(container, pod->state.containers)
                        if (progress != PROGRESS_DONE && container_mounts_volume(container->spec, volume))
                                container->awaits_csi = true;
        }
        return worst;
}

static usec_t await_volumes(Pod *pod, Progress progress) {
        PodVolumes *volumes = &pod->volumes;
        usec_t now = clock_monotonic();

        volumes->csi_wait_began = progress == PROGRESS_DONE ? 0 : volumes->csi_wait_began ?: now;
        if (progress == PROGRESS_DONE)
                return USEC_INFINITY;

        if (now >= volumes->csi_wait_began + PATIENCE_USEC) {
                /* A call that fails has events of its own. */
                if (progress == PROGRESS_PENDING)
                        pod_event(pod, NULL, EVENT_WARNING, "FailedMount",
                                  "Unable to attach or mount volumes: %s", strempty(volumes->csi_problem));
                if (pod->state.sandbox.state != RUN_RUNNING && !pod->state.busy)
                        setup_invalidate(&pod->state.volumes.setup);
                volumes->csi_wait_began = now;
        }
        return volumes->csi_wait_began + PATIENCE_USEC;
}

usec_t pod_sync_csi_volumes(Pod *pod) {
        PodCsiState *stage = &pod->state.volumes.csi;
        Progress progress = PROGRESS_DONE;
        Error error;

        if (*stage == CSI_VOLUMES_NONE)
                return USEC_INFINITY;

        if (*stage == CSI_VOLUMES_RELEASING)
                progress = csi_manager_release(pod->context->csi, pod_metadata(pod)->uid, &error);
        else if (!pod_is_terminating(&pod->state))
                progress = check_volumes(pod, &error);
        (void) text_replace(&pod->volumes.csi_problem, progress == PROGRESS_DONE ? NULL : error.message);

        if (*stage == CSI_VOLUMES_HELD)
                return await_volumes(pod, progress);
        if (progress == PROGRESS_DONE)
                *stage = CSI_VOLUMES_NONE;
        return USEC_INFINITY;
}
