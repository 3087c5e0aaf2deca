/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/reconciler.h"

#include "base/log.h"
#include "csi/files.h"
#include "csi/tasks.h"
#include "scsi/names.h"

#define NO_MEMORY_RETRY_USEC USEC_PER_SEC

/* Each operation on a SCSI volume holds a helper thread while it waits for its target. */
#define OPERATIONS_PER_TARGET_MAX 3

void csi_reconcile_soon(CsiManager *manager) {
        manager->has_changed = true;
        timer_set(&manager->timer, 0);
}

static bool has_other_staging(const CsiManager *manager, const CsiVolume *volume) {
        FOREACH_TAILQ(other, &manager->table, volumes)
                if (other != volume && (other->state != MOUNT_ABSENT || other->operation) &&
                    (csi_volume_has_unique_name(other, volume->unique_name) ||
                     streq(other->directory, volume->directory)))
                        return true;
        return false;
}

CsiPlanInputs csi_plan_inputs(const CsiManager *manager, const CsiVolume *volume) {
        return (CsiPlanInputs){
                .now = clock_monotonic(),
                .has_driver =
                        volume->is_in_tree || csi_drivers_find(&manager->context.drivers, volume->driver),
                .has_driver_specs = volume->is_in_tree || manager->context.specs.by_name,
                .spec = json_object_get(manager->context.specs.by_name, volume->driver),
                .is_attached = json_object_get(manager->attached, volume->unique_name),
                .knows_all_pods = manager->knows_all_pods[volume->is_in_tree],
                .has_other_staging = volume->state == MOUNT_ABSENT && has_other_staging(manager, volume),
        };
}

/* The kubelet's name for the operation, with which its events and messages start. */
static const char *operation_name(const CsiOperation *operation) {
        static const char *const names[CSI_ACTION_COUNT][2] = {
                [CSI_STAGE] = { "MountVolume.MountDevice", "MapVolume.SetUpDevice" },
                [CSI_PUBLISH] = { "MountVolume.SetUp", "MapVolume.MapPodDevice" },
                [CSI_EXPAND] = { "NodeExpandVolume.NodeExpandVolume", "NodeExpandVolume.NodeExpandVolume" },
                [CSI_UNPUBLISH] = { "UnmountVolume.TearDown", "UnmapVolume.UnmapPodDevice" },
                [CSI_UNSTAGE] = { "UnmountDevice", "UnmapDevice.TearDownDevice" },
        };

        return names[operation->action][operation->volume->block_name != NULL];
}

static CsiFailure *failure_of(const CsiOperation *operation) {
        switch (operation->action) {
        case CSI_PUBLISH:
        case CSI_UNPUBLISH:
                assert(operation->publication);
                return &operation->publication->failure;
        case CSI_EXPAND:
                return &operation->volume->expansion_failure;
        default:
                return &operation->volume->failure;
        }
}

static void report_failure(const CsiOperation *operation, const Error *error) {
        const Publication *publication = operation->publication;
        CsiFailure *failure = failure_of(operation);
        Error text;

        error_format(&text, 0, "%s failed for volume \"%s\" : %s", operation_name(operation),
                     publication ? publication->name : operation->volume->unique_name, error->message);
        if (!streq(failure->message, text.message))
                log_warning("%s", text.message);
        csi_failure_record(failure, operation->action, operation->activity, text.message);

        if (!publication || publication->intent != PUBLICATION_WANTED || !publication->use)
                return;
        /* A routine check for an expansion that fails does a running pod no harm, and gets no event. */
        if (operation->action == CSI_EXPAND && operation->new_bytes == 0 && !publication->is_expanding)
                return;
        csi_operation_event(operation, EVENT_WARNING,
                            operation->action == CSI_EXPAND ? "VolumeResizeFailed"
                            : operation->volume->block_name ? "FailedMapVolume"
                                                            : "FailedMount",
                            "%s", text.message);
}

void csi_operation_finished(void *userdata, CsiOperation *operation, const Error *error) {
        CsiManager *manager = userdata;
        bool is_routine = operation->is_routine && !error; /* so no pod need be woken */

        /* Most checks for an expansion find nothing to do. */
        if (operation->action != CSI_EXPAND || operation->new_bytes > 0)
                csi_drivers_add_duration(&manager->context.drivers, operation->volume->driver,
                                         operation->action, error, clock_monotonic() - operation->began);

        if (operation->action == CSI_READ_STATS)
                operation->volume->stats_due = clock_monotonic() + CSI_PERIOD_USEC;
        else if (error)
                report_failure(operation, error);
        else
                csi_failure_clear(failure_of(operation));

        csi_operation_free(operation);
        if (is_routine)
                timer_set(&manager->timer, 0);
        else
                csi_reconcile_soon(manager);
}

/* An operation that has had no effect yet gives way, so that neither an outage of the API server nor a hung
 * NodeGetVolumeStats holds up an unmount. */
static void interrupt_if_outdated(CsiVolume *volume, const CsiPlanInputs *inputs) {
        CsiOperation *operation = volume->operation;
        bool is_released = operation->publication && operation->publication->intent == PUBLICATION_RELEASED;
        CsiStep step = csi_plan(volume, inputs);

        if (!operation->must_finish &&
            (step.action != operation->action || step.publication != operation->publication)) {
                /* The call may hang each time, and old figures would hide that the volume fills. */
                if (operation->action == CSI_READ_STATS)
                        volume->stats = (CsiStats){};
                csi_operation_free(operation);
        } else if (operation->work && is_released &&
                   (operation->action == CSI_PUBLISH || operation->action == CSI_STAGE))
                work_cancel(operation->work);
}

/* Without the mount, a container would write to the node's own disk. */
void csi_check_mount(CsiManager *manager, Publication *publication) {
        const FilePath target = csi_target_path(publication);

        if (publication->intent != PUBLICATION_WANTED || !publication->was_mounted ||
            mount_exists(target.text))
                return;

        log_warning("%s is no longer mounted, so its volume is set up again.", target.text);
        publication->was_mounted = false;
        publication->lost_mount = true;
        publication->state = MOUNT_UNCERTAIN;
        publication->volume->state = MIN(publication->volume->state, MOUNT_UNCERTAIN);
        csi_reconcile_soon(manager);
}

static void update_volume(CsiVolume *volume, const CsiPlanInputs *inputs) {
        if (volume->is_in_tree && !volume->block_name && volume->state == MOUNT_READY &&
            !mount_exists(volume->directory))
                volume->state = MOUNT_UNCERTAIN;

        for (Publication *publication = TAILQ_FIRST(&volume->publications), *next; publication;
             publication = next) {
                next = TAILQ_NEXT(publication, publications);

                if (publication->intent == PUBLICATION_WANTED && inputs->has_driver_specs &&
                    !volume->is_in_tree)
                        volume->is_attachable =
                                !volume->is_inline && csi_spec_requires_attachment(inputs->spec);
                if (publication->intent == PUBLICATION_RELEASED && publication->state == MOUNT_ABSENT &&
                    !(volume->operation && volume->operation->publication == publication))
                        publication_remove(publication);
        }
}

/* NULL for Fibre Channel, whose volumes count as those of one target. */
static const char *target_of(Arena *arena, const CsiVolume *volume) {
        ScsiSource source;

        return scsi_handle_parse(arena, volume->scsi_kind, volume->handle, &source) ? source.iqn : NULL;
}

static bool reaches_target(const CsiVolume *volume, CsiAction action) {
        return volume->is_in_tree && (action == CSI_STAGE || action == CSI_UNSTAGE);
}

static bool target_is_busy(const CsiManager *manager, const CsiVolume *volume) {
        _cleanup_(arena_done) Arena arena = {};
        const char *target = target_of(&arena, volume);
        unsigned count = 0;

        FOREACH_TAILQ(other, &manager->table, volumes)
                count += other->operation && reaches_target(other, other->operation->action) &&
                         streq(target_of(&arena, other), target);
        return count >= OPERATIONS_PER_TARGET_MAX;
}

/* Returns when to plan again. May remove the volume. */
static usec_t reconcile_volume(CsiManager *manager, CsiVolume *volume) {
        static CsiTask *const *const tasks[CSI_ACTION_COUNT][2] = {
                [CSI_STAGE] = { csi_stage_tasks, in_tree_stage_tasks },
                [CSI_PUBLISH] = { csi_publish_tasks, in_tree_publish_tasks },
                [CSI_EXPAND] = { csi_expand_tasks },
                [CSI_READ_STATS] = { csi_stats_tasks },
                [CSI_UNPUBLISH] = { csi_unpublish_tasks, in_tree_unpublish_tasks },
                [CSI_UNSTAGE] = { csi_unstage_tasks, in_tree_unstage_tasks },
        };
        const CsiPlanInputs inputs = csi_plan_inputs(manager, volume);
        CsiStep step;

        if (volume->operation)
                interrupt_if_outdated(volume, &inputs);
        update_volume(volume, &inputs);
        if (volume->operation)
                return USEC_INFINITY;

        if (TAILQ_EMPTY(&volume->publications) && volume->state == MOUNT_ABSENT) {
                csi_table_remove(&manager->table, volume);
                manager->has_changed = true;
                return 0;
        }

        FOREACH_PUBLICATION(publication, volume)
                csi_check_mount(manager, publication);
        step = csi_plan(volume, &inputs);
        if (step.action == CSI_WAIT)
                return step.until;
        /* The end of another operation causes the next pass. */
        if (reaches_target(volume, step.action) && target_is_busy(manager, volume))
                return USEC_INFINITY;
        if (csi_operation_start(&manager->context, step.action, volume, step.publication,
                                tasks[step.action][volume->is_in_tree]) < 0)
                return inputs.now + NO_MEMORY_RETRY_USEC;
        return USEC_INFINITY;
}

void csi_reconcile(void *userdata) {
        CsiManager *manager = userdata;

        for (CsiVolume *volume = TAILQ_FIRST(&manager->table), *next; volume; volume = next) {
                next = TAILQ_NEXT(volume, volumes);
                timer_set_no_later(&manager->timer, reconcile_volume(manager, volume));
        }

        if (!manager->has_changed)
                return;
        manager->has_changed = false;
        manager->context.handlers.on_change(manager->context.handlers.userdata);
}
