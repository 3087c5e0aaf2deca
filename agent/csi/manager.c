/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/manager.h"

#include "csi/files.h"
#include "csi/reconciler.h"
#include "csi/reconstruction.h"
#include "csi/report.h"
#include "scsi/names.h"
#include "volume/csi-paths.h"
#include "volume/volumes.h"

/* A new instance of a driver may not have the fault of the last, so its failed calls are repeated
 * at once. */
static void on_driver_change(void *userdata, const CsiDriver *driver) {
        CsiManager *manager = userdata;

        FOREACH_TAILQ(volume, &manager->table, volumes) {
                if (!streq(volume->driver, driver->name))
                        continue;
                if (!driver->socket)
                        volume->stats = (CsiStats){};
                volume->failure.retry = volume->expansion_failure.retry = (Backoff){};
                FOREACH_PUBLICATION(publication, volume)
                        publication->failure.retry = (Backoff){};
        }
        csi_reconcile_soon(manager);
}

static void on_specs_change(void *userdata) {
        csi_reconcile_soon(userdata);
}

static VolumeToMount *use_new(const PodRecord *record, const VolumeSetup *setup) {
        VolumeToMount *use =
                NEW(VolumeToMount, pod_spec_ref(record->spec), .read_only = setup->location.read_only);
        VolumeLocation location;

        if (!use || volume_locate(&use->arena, record, setup->volume, &location, &(Error){}) < 0)
                return volume_to_mount_free(use);
        use->storage = location.storage;
        use->claim_name = arena_strdup(&use->arena, setup->volume->claim_name);
        return use->arena.exhausted ? volume_to_mount_free(use) : use;
}

static int identify(Arena *arena, const char *pod_uid, const VolumeLocation *location, CsiVolumeId *ret,
                    Error *error) {
        const Storage *storage = &location->storage;
        const char *handle;

        if (!storage->scsi) {
                if (!csi_driver_name_is_valid(storage->csi.driver))
                        return error_set(error, -EINVAL, "no CSI driver can be named \"%s\"",
                                         strempty(storage->csi.driver));
                handle = storage->csi.handle
                                 ?: arena_strdup(arena, csi_inline_handle(pod_uid, location->name).text);
                *ret = (CsiVolumeId){ storage->csi.driver, handle, storage->is_block ? location->name : NULL,
                                      !storage->csi.handle };
        } else {
                int r = scsi_source_check(storage->scsi, error);

                if (r < 0)
                        return r;
                handle = scsi_handle(arena, storage->scsi, location->name, storage->is_block);
                if (handle && strlen(scsi_base_name(handle)) > NAME_MAX)
                        return error_set(
                                error, -ENAMETOOLONG,
                                "its directory would have too long a name; list fewer WWNs or WWIDs, or shorten the iqn");
                *ret = in_tree_volume_id(storage->scsi->kind, strempty(handle));
        }
        return handle ? 0 : error_set(error, -ENOMEM, "%m");
}

/* The files of a raw in-tree volume show its pods, but not what they call it. */
static Publication *ensure_publication(CsiVolume *volume, const PodRecord *record, const char *name) {
        const char *uid = record->spec->metadata.uid;

        FOREACH_PUBLICATION(publication, volume)
                if (volume->is_in_tree && volume->block_name && publication->intent == PUBLICATION_FOUND &&
                    streq(publication->pod_uid, uid)) {
                        char *copy = strdup(name);

                        if (!copy)
                                return NULL;
                        free(publication->name);
                        publication->name = copy;
                        return publication;
                }
        return publication_add(volume, record->directory, uid, name);
}

/* Two pods may spell one in-tree volume differently. It keeps the name under which the Node has it
 * in use. */
static int name_in_tree_volume(const CsiManager *manager, CsiVolume *volume, const PodSpec *spec,
                               const ScsiSource *source) {
        _cleanup_(arena_done) Arena arena = {};
        const char *name = scsi_unique_name(&arena, source);
        char *copy;

        if (volume->is_attachable)
                return 0;
        copy = name ? strdup(name) : NULL;
        if (!copy)
                return -ENOMEM;

        free(volume->unique_name);
        volume->unique_name = copy;
        volume->is_attachable = spec->assigned && manager->context.node->cluster;
        volume->is_reported = false;
        return 0;
}

int csi_manager_want(CsiManager *manager, const PodRecord *record, const VolumeSetup *setup, Error *error) {
        const char *uid = record->spec->metadata.uid, *name = setup->location.name;
        Publication *publication = publication_find(&manager->table, uid, name);
        CsiContext *context = &manager->context;
        _cleanup_(arena_done) Arena arena = {};
        CsiVolumeId id = {};
        CsiVolume *volume;
        int r = identify(&arena, uid, &setup->location, &id, error);

        if (r < 0)
                return r;

        csi_reconcile_soon(manager);
        if (publication && !csi_volume_has_id(publication->volume, &id)) {
                if (!setup->is_in_use)
                        publication->intent = PUBLICATION_RELEASED;
                return error_set(error, -EBUSY, "the pod still has an earlier volume named \"%s\"", name);
        }

        volume = csi_table_ensure(&manager->table, context->node->config->root_dir, &id);
        if (volume && !publication)
                publication = ensure_publication(volume, record, name);
        if (!volume || !publication)
                return error_set(error, -ENOMEM, "%m");

        r = id.is_in_tree ? name_in_tree_volume(manager, volume, record->spec, setup->location.storage.scsi)
                          : csi_driver_specs_watch(&context->specs, context->node->event, context->api);
        if (r < 0)
                return error_set(error, -ENOMEM, "%m");

        if (!publication->use || !publication->volume->operation) {
                VolumeToMount *use = use_new(record, setup);

                if (!use)
                        return error_set(error, -ENOMEM, "%m");
                volume_to_mount_free(publication->use);
                publication->use = use;
        }
        publication->intent = PUBLICATION_WANTED;
        publication->is_in_use = setup->is_in_use;
        return 0;
}

Progress csi_manager_check(CsiManager *manager, const char *pod_uid, const char *name, Error *error) {
        Publication *publication = publication_find(&manager->table, pod_uid, name);

        if (!publication)
                return PROGRESS_DONE;

        csi_check_mount(manager, publication);
        if (publication_is_usable(publication))
                return PROGRESS_DONE;

        const CsiProgress delay = csi_explain(manager, publication->volume, publication);
        *error = delay.message;
        return delay.progress;
}

Progress csi_manager_release(CsiManager *manager, const char *pod_uid, Error *error) {
        CsiProgress worst = {};

        FOREACH_TAILQ(volume, &manager->table, volumes)
                FOREACH_PUBLICATION(publication, volume) {
                        if (!streq(publication->pod_uid, pod_uid))
                                continue;
                        if (publication->intent != PUBLICATION_RELEASED)
                                csi_reconcile_soon(manager);
                        publication->intent = PUBLICATION_RELEASED;
                        if (worst.progress != PROGRESS_FAILING)
                                worst = csi_explain(manager, volume, publication);
                }
        *error = worst.message;
        return worst.progress;
}

bool csi_manager_has_pod(const CsiManager *manager, const char *pod_uid) {
        FOREACH_TAILQ(volume, &manager->table, volumes)
                FOREACH_PUBLICATION(publication, volume)
                        if (streq(publication->pod_uid, pod_uid))
                                return true;
        return false;
}

void csi_manager_release_orphans(CsiManager *manager, bool in_tree,
                                 bool (*has_pod)(const char *uid, void *userdata), void *userdata) {
        manager->knows_all_pods[in_tree] = true;
        FOREACH_TAILQ(volume, &manager->table, volumes) {
                if (volume->is_in_tree != in_tree)
                        continue;
                FOREACH_PUBLICATION(publication, volume)
                        if (!has_pod(publication->pod_uid, userdata))
                                publication->intent = PUBLICATION_RELEASED;
                csi_reconcile_soon(manager);
        }
}

bool csi_manager_is_unstaging(const CsiManager *manager, usec_t since) {
        FOREACH_TAILQ(volume, &manager->table, volumes)
                if (TAILQ_EMPTY(&volume->publications) && volume->unpublished_at >= since &&
                    (volume->is_in_tree || csi_drivers_find(&manager->context.drivers, volume->driver)))
                        return true;
        return false;
}

/* A helper thread that works on an in-tree volume needs no API server, and may take long to end. */
void csi_manager_set_api(CsiManager *manager, ApiClient *api) {
        FOREACH_TAILQ(volume, &manager->table, volumes)
                if (volume->operation && !(volume->is_in_tree && volume->operation->work))
                        csi_operation_free(volume->operation);
        csi_driver_specs_forget(&manager->context.specs);
        manager->context.api = api;
}

static void add_name(json_t *names, const char *name) {
        if (!json_has_string(names, name))
                (void) json_array_append_new(names, json_string(name));
}

void csi_manager_add_volumes_in_use(const CsiManager *manager, const json_t *listed, json_t *names) {
        FOREACH_TAILQ(volume, &manager->table, volumes) {
                if (volume->is_attachable)
                        add_name(names, volume->unique_name);
                FOREACH_JSON(name, listed)
                        if (csi_volume_has_unique_name(volume, strempty(json_string_value(name))))
                                add_name(names, json_string_value(name));
        }
}

bool csi_manager_awaits_confirmation(const CsiManager *manager) {
        FOREACH_TAILQ(volume, &manager->table, volumes)
                if (volume->is_attachable && !volume->is_reported)
                        return true;
        return false;
}

void csi_manager_observe_node(CsiManager *manager, const json_t *node, bool is_confirmed) {
        const json_t *status = json_object_get(node, "status");

        json_replace(&manager->attached, json_object());
        FOREACH_JSON(attached, json_object_get(status, "volumesAttached"))
                (void) json_object_set(manager->attached, json_get_string(attached, "name"), json_true());
        FOREACH_TAILQ(volume, &manager->table, volumes) {
                if (is_confirmed)
                        volume->is_reported = json_has_string(json_object_get(status, "volumesInUse"),
                                                              volume->unique_name);
                csi_reconcile_soon(manager);
        }
}

const CsiDrivers *csi_manager_drivers(const CsiManager *manager) {
        return &manager->context.drivers;
}

const CsiTable *csi_manager_table(const CsiManager *manager) {
        return &manager->table;
}

CsiManager *csi_manager_free(CsiManager *manager) {
        if (!manager)
                return NULL;

        csi_manager_set_api(manager, NULL);
        for (CsiVolume *volume = TAILQ_FIRST(&manager->table), *next; volume; volume = next) {
                next = TAILQ_NEXT(volume, volumes);
                csi_operation_free(volume->operation);
                csi_table_remove(&manager->table, volume);
        }
        csi_drivers_done(&manager->context.drivers);
        json_decref(manager->attached);
        timer_done(&manager->timer);
        return mfree(manager);
}

int csi_manager_new(const Node *node, PluginRegistry *registry, const CsiHandlers *handlers,
                    CsiManager **ret) {
        CsiManager *manager = *ret = calloc(1, sizeof(CsiManager));

        if (!manager)
                return -ENOMEM;

        manager->context = (CsiContext){ node,
                                         { node->event, on_driver_change, manager },
                                         .specs = { on_specs_change, manager },
                                         .handlers = *handlers,
                                         .on_done = csi_operation_finished,
                                         .userdata = manager };
        TAILQ_INIT(&manager->table);
        return timer_init(&manager->timer, node->event, csi_reconcile, manager)
                ?: csi_table_reconstruct(&manager->table, node->config->root_dir)
                ?: csi_drivers_listen(&manager->context.drivers, registry);
}
