/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "csi/table.h"

#include "scsi/names.h"
#include "volume/csi-paths.h"

#define RETRY_FIRST_USEC (500 * USEC_PER_MSEC)
#define RETRY_LIMIT_USEC (122 * USEC_PER_SEC)

void csi_failure_record(CsiFailure *failure, CsiAction action, const char *call, const char *message) {
        if (failure->action != action)
                csi_failure_clear(failure);
        failure->action = action;
        failure->call = call;
        (void) text_replace(&failure->message, message);
        backoff_extend(&failure->retry, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
}

void csi_failure_clear(CsiFailure *failure) {
        free(failure->message);
        *failure = (CsiFailure){};
}

VolumeToMount *volume_to_mount_free(VolumeToMount *use) {
        if (use) {
                pod_spec_unref(use->spec);
                arena_done(&use->arena);
        }
        return mfree(use);
}

Publication *publication_find(const CsiTable *table, const char *pod_uid, const char *name) {
        FOREACH_TAILQ(volume, table, volumes)
                FOREACH_PUBLICATION(publication, volume)
                        if (streq(publication->pod_uid, pod_uid) && streq(publication->name, name))
                                return publication;
        return NULL;
}

void publication_remove(Publication *publication) {
        TAILQ_REMOVE(&publication->volume->publications, publication, publications);
        free(publication->pod_uid);
        free(publication->pod_directory);
        free(publication->name);
        volume_to_mount_free(publication->use);
        csi_failure_clear(&publication->failure);
        json_decref(publication->tokens);
        free(publication);
}

Publication *publication_add(CsiVolume *volume, const char *pod_directory, const char *pod_uid,
                             const char *name) {
        Publication *publication = NEW(Publication, .volume = volume, .pod_uid = strdup(pod_uid),
                                       .pod_directory = strdup(pod_directory), .name = strdup(name));

        if (!publication)
                return NULL;
        TAILQ_INSERT_TAIL(&volume->publications, publication, publications);
        if (publication->pod_uid && publication->pod_directory && publication->name)
                return publication;
        publication_remove(publication);
        return NULL;
}

void csi_table_remove(CsiTable *table, CsiVolume *volume) {
        assert(!volume->operation);

        for (Publication *publication = TAILQ_FIRST(&volume->publications), *next; publication;
             publication = next) {
                next = TAILQ_NEXT(publication, publications);
                publication_remove(publication);
        }
        TAILQ_REMOVE(table, volume, volumes);
        free(volume->driver);
        free(volume->handle);
        free(volume->unique_name);
        free(volume->block_name);
        free(volume->directory);
        csi_failure_clear(&volume->failure);
        csi_failure_clear(&volume->expansion_failure);
        free(volume);
}

CsiVolumeId in_tree_volume_id(ScsiKind kind, const char *handle) {
        return (CsiVolumeId){ scsi_plugin_names[kind], handle,
                              startswith(handle, SCSI_BLOCK_PREFIX) ? scsi_base_name(handle) : NULL,
                              .is_in_tree = true, .scsi_kind = kind };
}

bool csi_volume_has_unique_name(const CsiVolume *volume, const char *name) {
        return streq(volume->unique_name, name) ||
               (volume->is_in_tree && scsi_handle_has_unique_name(volume->scsi_kind, volume->handle, name));
}

bool csi_volume_has_id(const CsiVolume *volume, const CsiVolumeId *id) {
        return streq(volume->driver, id->driver) && streq(volume->handle, id->handle) &&
               streq(volume->block_name, id->block_name);
}

CsiVolume *csi_table_ensure(CsiTable *table, const char *root_dir, const CsiVolumeId *id) {
        CsiVolume *volume;

        if ((!id->is_in_tree && !csi_driver_name_is_valid(id->driver)) || isempty(id->handle))
                return NULL;
        FOREACH_TAILQ(known, table, volumes)
                if (csi_volume_has_id(known, id))
                        return known;

        const FilePath directory =
                id->is_in_tree ? file_path("%s/plugins/%s/%s", root_dir, id->driver, id->handle)
                               : csi_volume_directory(root_dir, id->driver, id->handle, id->block_name);

        volume = NEW(CsiVolume, .driver = strdup(id->driver), .handle = strdup(id->handle),
                     .unique_name = text_printf(id->is_in_tree ? "%s/%s" : CSI_UNIQUE_NAME_PREFIX "%s^%s",
                                                id->driver, id->handle),
                     .block_name = id->block_name ? strdup(id->block_name) : NULL,
                     .directory = strdup(directory.text), .is_inline = id->is_inline,
                     .is_in_tree = id->is_in_tree, .scsi_kind = id->scsi_kind);
        if (!volume)
                return NULL;
        TAILQ_INIT(&volume->publications);
        TAILQ_INSERT_TAIL(table, volume, volumes);
        if (volume->driver && volume->handle && volume->unique_name && volume->directory &&
            (volume->block_name || !id->block_name))
                return volume;
        csi_table_remove(table, volume);
        return NULL;
}
