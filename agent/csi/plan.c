/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/plan.h"

#include "csi/driver-spec.h"

typedef struct Planner {
        const CsiVolume *volume;
        const CsiPlanInputs *inputs;
        CsiStep step;
} Planner;

bool publication_is_usable(const Publication *publication) {
        if (publication->intent != PUBLICATION_WANTED)
                return false;
        if (publication->state == MOUNT_READY)
                return !publication->is_expanding;
        return publication->is_in_use && publication->was_mounted;
}

static bool is_used_by_another_pod(const Publication *publication) {
        FOREACH_PUBLICATION(other, publication->volume)
                if (other != publication && other->state != MOUNT_ABSENT)
                        return true;
        return false;
}

const char *csi_obstacle(const Publication *publication, const CsiPlanInputs *inputs) {
        const CsiVolume *volume = publication->volume;

        if (!inputs->has_driver_specs)
                return "waiting for the API server to list the CSIDriver objects";
        if (!csi_spec_allows_lifecycle(inputs->spec, volume->is_inline))
                return volume->is_inline
                               ? "the driver needs a CSIDriver object with Ephemeral among its volumeLifecycleModes"
                               : "the driver's CSIDriver object lacks Persistent among its volumeLifecycleModes";
        if (inputs->has_other_staging && volume->state == MOUNT_ABSENT)
                return volume->is_in_tree
                               ? "waiting for another volume with the same disk to be unmounted"
                               : "waiting for another PersistentVolume with the same name or volumeHandle to be unstaged";
        if (publication->state == MOUNT_ABSENT &&
            storage_has_access_mode(&publication->use->storage, ACCESS_READ_WRITE_ONCE_POD) &&
            is_used_by_another_pod(publication))
                return "volume uses the ReadWriteOncePod access mode and is already in use by another pod";

        /* No controller attaches the volumes of a static pod. */
        if (!publication->use->spec->assigned)
                return NULL;
        /* The attach/detach controller may detach any volume that the Node does not list as in use. */
        if (volume->is_attachable && !volume->is_reported)
                return "waiting for the API server to add it to the Node's volumesInUse";
        if (volume->is_attachable && !inputs->is_attached)
                return volume->is_in_tree
                               ? "waiting for the control plane to add it to the Node's volumesAttached; check whether another node has it"
                               : "waiting for it to be attached; see its VolumeAttachment";
        return NULL;
}

/* Returns whether it chose the action. If its time has not come, makes the plan wait no longer than until
 * then. */
static bool choose(Planner *planner, CsiAction action, Publication *publication, usec_t due) {
        if (due > planner->inputs->now) {
                planner->step.until = MIN(planner->step.until, due);
                return false;
        }
        planner->step.action = action;
        planner->step.publication = publication;
        return true;
}

static usec_t retry_time(const CsiFailure *failure, CsiAction action) {
        return failure->action == action ? failure->retry.until : 0;
}

static bool plan_set_up(Planner *planner, Publication *publication) {
        const CsiVolume *volume = planner->volume;

        if (publication->intent != PUBLICATION_WANTED || csi_obstacle(publication, planner->inputs))
                return false;
        if (publication->state == MOUNT_READY)
                return csi_spec_says(planner->inputs->spec, "requiresRepublish") && !volume->block_name &&
                       choose(planner, CSI_PUBLISH, publication,
                              retry_time(&publication->failure, CSI_PUBLISH)
                                      ?: publication->published_at + CSI_PERIOD_USEC);
        if (volume->state != MOUNT_READY && !volume->is_inline)
                return choose(planner, CSI_STAGE, publication, retry_time(&volume->failure, CSI_STAGE));
        return choose(planner, CSI_PUBLISH, publication, retry_time(&publication->failure, CSI_PUBLISH));
}

static bool is_published(const Publication *publication) {
        return publication->intent == PUBLICATION_WANTED && publication->state == MOUNT_READY;
}

static bool plan(Planner *planner) {
        const CsiVolume *volume = planner->volume;
        const bool *has = volume->capabilities.has;

        FOREACH_PUBLICATION(publication, volume)
                if (publication->intent == PUBLICATION_RELEASED && publication->state != MOUNT_ABSENT &&
                    choose(planner, CSI_UNPUBLISH, publication,
                           retry_time(&publication->failure, CSI_UNPUBLISH)))
                        return true;
        if (TAILQ_EMPTY(&volume->publications))
                return volume->state != MOUNT_ABSENT &&
                       (planner->inputs->knows_all_pods || volume->unpublished_at > 0) &&
                       choose(planner, CSI_UNSTAGE, NULL, retry_time(&volume->failure, CSI_UNSTAGE));

        FOREACH_PUBLICATION(publication, volume)
                if (plan_set_up(planner, publication))
                        return true;
        if (volume->is_inline)
                return false;

        FOREACH_PUBLICATION(publication, volume)
                if (is_published(publication) && has[CSI_EXPAND_VOLUME] && !publication->use->read_only &&
                    choose(planner, CSI_EXPAND, publication,
                           retry_time(&volume->expansion_failure, CSI_EXPAND) ?: volume->expansion_due))
                        return true;
        FOREACH_PUBLICATION(publication, volume)
                if (is_published(publication) && has[CSI_GET_VOLUME_STATS])
                        return choose(planner, CSI_READ_STATS, publication, volume->stats_due);
        return false;
}

CsiStep csi_plan(const CsiVolume *volume, const CsiPlanInputs *inputs) {
        Planner planner = { volume, inputs, { .until = USEC_INFINITY } };

        if (inputs->has_driver)
                (void) plan(&planner);
        return planner.step;
}
