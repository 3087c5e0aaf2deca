/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/report.h"

#include "csi/reconciler.h"

static CsiProgress failing(const CsiFailure *failure) {
        CsiProgress delay = { PROGRESS_FAILING, failure->call };

        error_format(&delay.message, 0, "%s", strempty(failure->message));
        return delay;
}

/* The failure that keeps the publication from being as it is wanted, or the volume from being unstaged. */
static const CsiFailure *find_failure(const CsiVolume *volume, const Publication *publication) {
        if (!publication)
                return volume->failure.action == CSI_UNSTAGE ? &volume->failure : NULL;
        if (publication->intent == PUBLICATION_RELEASED)
                return publication->failure.action == CSI_UNPUBLISH ? &publication->failure : NULL;
        if (volume->failure.action == CSI_STAGE)
                return &volume->failure;
        if (publication->failure.action == CSI_PUBLISH)
                return &publication->failure;
        return volume->expansion_failure.action == CSI_EXPAND && publication->state == MOUNT_READY
                       ? &volume->expansion_failure
                       : NULL;
}

CsiProgress csi_explain(const CsiManager *manager, const CsiVolume *volume, const Publication *publication) {
        const char *name = publication ? publication->name : volume->unique_name, *obstacle = NULL;
        const CsiFailure *failure = find_failure(volume, publication);
        const CsiPlanInputs inputs = csi_plan_inputs(manager, volume);
        CsiProgress delay = { PROGRESS_PENDING };

        if (publication && publication->intent == PUBLICATION_WANTED)
                obstacle = csi_obstacle(publication, &inputs);
        else if (publication ? publication->intent == PUBLICATION_FOUND
                             : !inputs.knows_all_pods && volume->unpublished_at == 0)
                obstacle = "waiting to learn whether a pod needs it";

        if (!inputs.has_driver)
                error_format(&delay.message, 0,
                             "volume \"%s\": CSI driver %s is not registered; check its pod on this node",
                             name, volume->driver);
        else if (obstacle)
                error_format(&delay.message, 0, "volume \"%s\": %s", name, obstacle);
        else if (failure)
                return failing(failure);
        else {
                delay.call = volume->operation ? volume->operation->activity : NULL;
                error_format(&delay.message, 0, "volume \"%s\": waiting for %s", name,
                             delay.call
                                     ?: volume->is_in_tree ? "its turn"
                                                           : "its driver");
        }
        return delay;
}

static const char *state_name(const CsiVolume *volume, const Publication *publication) {
        if (!publication)
                return "Unstaging";
        if (publication->intent != PUBLICATION_WANTED)
                return publication->intent == PUBLICATION_FOUND ? "Uncertain" : "Unpublishing";
        if (publication->state == MOUNT_READY)
                return publication->is_expanding ? "Expanding" : "Published";
        return volume->state == MOUNT_READY || volume->is_inline ? "Publishing" : "Staging";
}

static json_t *pod_reference(const Publication *publication) {
        const Metadata *metadata = publication->use ? &publication->use->spec->metadata : &(Metadata){};

        return json_build((JsonMembers){
                { "namespace", json_string(metadata->namespace) },
                { "name", json_string(metadata->name) },
                { "uid", json_text(publication->pod_uid) },
        });
}

static json_t *volume_report(const CsiManager *manager, const CsiVolume *volume,
                             const Publication *publication) {
        const char *state = state_name(volume, publication);
        const CsiFailure *failure = find_failure(volume, publication);
        const CsiProgress delay = !streq(state, "Published") ? csi_explain(manager, volume, publication)
                                  : failure                  ? failing(failure)
                                                             : (CsiProgress){};

        return json_build((JsonMembers){
                { "name", json_text(publication ? publication->name : volume->block_name) },
                { "driver", json_string(volume->driver) },
                { "volumeHandle", json_string(volume->handle) },
                { "volumeMode", json_string(volume->block_name ? "Block" : "Filesystem") },
                { "pod", publication ? pod_reference(publication) : NULL },
                { "state", json_string(state) },
                { "call", json_string(delay.call) },
                { "message", delay.progress == PROGRESS_DONE ? NULL : json_text(delay.message.message) },
                { "capacityBytes",
                  volume->stats.bytes.total > 0 ? json_integer(volume->stats.bytes.total) : NULL },
                { "usedBytes",
                  volume->stats.bytes.total > 0 ? json_integer(volume->stats.bytes.used) : NULL },
                { "abnormal",
                  volume->stats.is_abnormal.set ? json_boolean(volume->stats.is_abnormal.value) : NULL },
        });
}

json_t *csi_manager_report(const CsiManager *manager) {
        json_t *items = json_array(), *drivers = json_array();

        FOREACH_TAILQ(volume, &manager->table, volumes) {
                FOREACH_PUBLICATION(publication, volume)
                        json_append(&items, volume_report(manager, volume, publication));
                if (TAILQ_EMPTY(&volume->publications))
                        json_append(&items, volume_report(manager, volume, NULL));
        }
        FOREACH_LIST(driver, &manager->context.drivers.list, drivers)
                json_append(&drivers, json_build((JsonMembers){
                                              { "name", json_string(driver->name) },
                                              { "registered", json_boolean(driver->socket) },
                                              { "nodeID", json_text(driver->node_id) },
                                              { "problem", json_text(driver->problem) },
                                      }));
        return json_pack("{s:o, s:o}", "items", items, "drivers", drivers);
}
