/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/persistent-volume.h"

#include "base/text.h"

#define ANNOTATION_OPTIONS "volume.beta.kubernetes.io/mount-options"
#define ANNOTATION_GROUP "pv.beta.kubernetes.io/gid"

static CsiSource inline_csi_source(Arena *arena, const Volume *volume, const char *namespace) {
        CsiSource source = {
                .driver = arena_strdup(arena, volume->csi_driver),
                .fs_type = arena_strdup(arena, volume->csi_fs_type),
                .attributes.items = arena_new(arena, StringPair, volume->csi_attributes.count),
                .publish_secret = { arena_strdup(arena, namespace),
                                    arena_strdup(arena, volume->csi_secret_name) },
        };

        FOREACH_ITEM(pair, volume->csi_attributes)
                if (source.attributes.items)
                        source.attributes.items[source.attributes.count++] =
                                (StringPair){ arena_strdup(arena, pair->key),
                                              arena_strdup(arena, pair->value) };
        return source;
}

bool storage_has_access_mode(const Storage *storage, AccessMode mode) {
        FOREACH_ITEM(item, storage->access_modes)
                if (*item == mode)
                        return true;
        return false;
}

/* The source may be NULL. */
static void set_scsi_source(Storage *storage, const ScsiSource *source) {
        if (!source)
                return;
        storage->type = source->kind == SCSI_ISCSI ? STORAGE_ISCSI : STORAGE_FC;
        storage->scsi = source;
        storage->read_only = source->read_only;
        storage->chap_secret.name = scsi_source_has_chap(source) ? source->secret_name : NULL;
}

Storage storage_of_volume(Arena *arena, const Volume *volume, const char *namespace) {
        Storage storage = {};

        if (volume->type == VOLUME_CSI)
                return (Storage){ STORAGE_CSI, .csi = inline_csi_source(arena, volume, namespace) };
        if (volume->type == VOLUME_HOST_PATH)
                return (Storage){ STORAGE_HOST_PATH, .path = arena_strdup(arena, volume->host_path),
                                  .host_path_type = volume->host_path_type };
        if (volume->type == VOLUME_NFS)
                return (Storage){ STORAGE_NFS, .path = arena_strdup(arena, strempty(volume->nfs_path)),
                                  .server = arena_strdup(arena, strempty(volume->nfs_server)) };
        if (volume->type == VOLUME_SCSI)
                set_scsi_source(&storage, scsi_source_copy(arena, volume->scsi));
        return storage;
}

static const char *name_of(const json_t *object) {
        return strempty(json_get_string(json_object_get(object, "metadata"), "name"));
}

static const json_t *annotations_of(const json_t *object) {
        return json_object_get(json_object_get(object, "metadata"), "annotations");
}

static const char *const access_mode_names[] = { "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany",
                                                 "ReadWriteOncePod", NULL };
static const char *const volume_mode_names[] = { "Filesystem", "Block", NULL };

static const Field host_path_fields[] = {
        FIELD("path", parse_string, Storage, path),
        FIELD("type", parse_enum, Storage, host_path_type, .detail = host_path_type_names),
        {},
};

static const Field local_fields[] = {
        FIELD("path", parse_string, Storage, path),
        FIELD_IGNORED("fsType"), /* for block devices */
        {},
};

static const Field nfs_fields[] = {
        FIELD("server", parse_string, Storage, server),
        FIELD("path", parse_string, Storage, path),
        FIELD("readOnly", parse_bool, Storage, read_only),
        {},
};

static const Field secret_fields[] = {
        FIELD("namespace", parse_string, SecretReference, namespace),
        FIELD("name", parse_string, SecretReference, name),
        {},
};

/* readOnly and the other Secrets are for the driver's controller. */
static const Field csi_fields[] = {
        FIELD("driver", parse_string, Storage, csi.driver),
        FIELD("volumeHandle", parse_string, Storage, csi.handle),
        FIELD("fsType", parse_string, Storage, csi.fs_type),
        FIELD("volumeAttributes", parse_string_map, Storage, csi.attributes),
        FIELD("nodeStageSecretRef", parse_object, Storage, csi.stage_secret, .detail = secret_fields),
        FIELD("nodePublishSecretRef", parse_object, Storage, csi.publish_secret, .detail = secret_fields),
        FIELD("nodeExpandSecretRef", parse_object, Storage, csi.expand_secret, .detail = secret_fields),
        {},
};

static void parse_scsi(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *namespace = json_get_string(json_object_get(value, "secretRef"), "namespace");
        Storage *storage = target;

        set_scsi_source(
                storage,
                scsi_source_decode(decoder, (ScsiKind) text_index(scsi_kind_names, field->name), value));
        storage->chap_secret.namespace = isempty(namespace) ? NULL : arena_strdup(decoder->arena, namespace);
}

static const Field node_affinity_fields[] = {
        FIELD("required", parse_node_selector, Storage, placement),
        {},
};

static const Field spec_fields[] = {
        FIELD_INLINE("hostPath", host_path_fields),
        FIELD_INLINE("local", local_fields),
        FIELD_INLINE("nfs", nfs_fields),
        { "iscsi", parse_scsi },
        { "fc", parse_scsi },
        FIELD_INLINE("nodeAffinity", node_affinity_fields),
        FIELD_ARRAY("mountOptions", Storage, mount_options, parse_text),
        FIELD_INLINE("csi", csi_fields),
        FIELD_ARRAY("accessModes", Storage, access_modes, parse_enum, .detail = access_mode_names),
        FIELD("volumeMode", parse_choice, Storage, is_block, .detail = volume_mode_names),
        {},
};

static json_t *trim_spec(const json_t *object) {
        return JSON_PICK(json_object_get(object, "spec"), "hostPath", "local", "nfs", "iscsi", "fc", "csi",
                         "nodeAffinity", "accessModes", "mountOptions", "volumeMode");
}

json_t *persistent_volume_trim(const json_t *object) {
        return json_pack("{s:{s:s, s:o}, s:o}", "metadata", "name", name_of(object), "annotations",
                         JSON_PICK(annotations_of(object), ANNOTATION_OPTIONS, ANNOTATION_GROUP), "spec",
                         trim_spec(object));
}

static StorageType type_of(const json_t *spec) {
        if (json_object_get(spec, "hostPath"))
                return STORAGE_HOST_PATH;
        if (json_object_get(spec, "local"))
                return STORAGE_LOCAL;
        if (json_object_get(spec, "csi"))
                return STORAGE_CSI;
        if (json_object_get(spec, "iscsi"))
                return STORAGE_ISCSI;
        if (json_object_get(spec, "fc"))
                return STORAGE_FC;
        return json_object_get(spec, "nfs") ? STORAGE_NFS : STORAGE_NONE;
}

/* The kind of a PersistentVolume is the one object in its spec that not all kinds have. */
static const char *kind_of_volume(const json_t *object) {
        FOREACH_JSON_MEMBER(key, value, json_object_get(object, "spec"))
                if (json_is_object(value) && !TEXT_IN(key, "capacity", "claimRef", "nodeAffinity"))
                        return key;
        return "unknown";
}

static int check_storage(const Storage *storage, Error *error) {
        Error cause;

        if (storage->scsi)
                return scsi_source_check(storage->scsi, &cause) >= 0
                               ? 0
                               : error_set(error, -EBADMSG, "PersistentVolume \"%s\": spec.%s.%s",
                                           storage->name, scsi_kind_names[storage->scsi->kind],
                                           cause.message);
        if (storage->is_block && storage->type != STORAGE_LOCAL && storage->type != STORAGE_CSI)
                return error_set(
                        error, -EOPNOTSUPP,
                        "PersistentVolume \"%s\" has volumeMode Block, which only a csi, local, iscsi or fc one can have; use Filesystem",
                        storage->name);
        if (storage->type == STORAGE_CSI && (!storage->csi.driver || !storage->csi.handle))
                return error_set(error, -EBADMSG,
                                 "PersistentVolume \"%s\" needs a driver and a volumeHandle", storage->name);
        if (storage->type != STORAGE_CSI && (!storage->path || storage->path[0] != '/' ||
                                             (storage->type == STORAGE_NFS && !storage->server)))
                return error_set(error, -EBADMSG, "PersistentVolume \"%s\" needs an absolute path%s",
                                 storage->name, storage->type == STORAGE_NFS ? " and a server" : "");
        return 0;
}

static StringList split_options(Arena *arena, const StringList *written) {
        StringList options = {};
        size_t most = 0;

        FOREACH_ITEM(text, *written)
                most += strlen(strempty(*text)) / 2 + 1;
        options.items = arena_new(arena, const char *, most);

        FOREACH_ITEM(text, *written) {
                char *rest = arena_strdup(arena, strempty(*text));

                for (const char *option; options.items && (option = strsep(&rest, ","));)
                        if (!isempty(option))
                                options.items[options.count++] = option;
        }
        return options;
}

static OptionalInt annotated_group(const json_t *object) {
        const char *text = json_get_string(annotations_of(object), ANNOTATION_GROUP);
        int64_t id;

        return text && text_to_int64(text, &id) >= 0 && id >= 0 && id <= INT32_MAX
                       ? (OptionalInt){ true, id }
                       : (OptionalInt){};
}

int persistent_volume_decode(Arena *arena, const json_t *object, Storage *ret, Error *error) {
        _cleanup_json_ json_t *spec = trim_spec(object);
        _cleanup_(problems_done) Problems problems = {};
        Decoder decoder = { arena, &problems, SEVERITY_WARNING, { "spec" } };
        Storage storage = { .type = type_of(spec), .name = arena_strdup(arena, name_of(object)) };
        const char *name = name_of(object),
                   *options = json_get_string(annotations_of(object), ANNOTATION_OPTIONS);

        if (!spec)
                return error_set(error, -ENOMEM, "%m");
        if (!name_is_dns_subdomain(name))
                return error_set(error, -EBADMSG, "the PersistentVolume has no valid name");
        if (storage.type == STORAGE_NONE)
                return error_set(
                        error, -EOPNOTSUPP,
                        "PersistentVolume \"%s\" is of the kind %s, which keelet cannot mount; use a csi, local, hostPath, nfs, iscsi or fc one",
                        name, kind_of_volume(object));

        schema_decode(&decoder, spec_fields, spec, &storage);
        storage.group = annotated_group(object);
        if (storage.type != STORAGE_CSI)
                storage.mount_options = split_options(
                        arena, isempty(options) ? &storage.mount_options : &(StringList){ &options, 1 });
        FOREACH_ITEM(option, storage.mount_options)
                if ((storage.type == STORAGE_LOCAL || storage.scsi) && streq(*option, "ro"))
                        storage.read_only = true;
        if (arena->exhausted)
                return error_set(error, -ENOMEM, "%m");
        if (problems_have_errors(&problems)) {
                _cleanup_free_ char *text = problems_join(&problems, SEVERITY_ERROR);

                return error_set(error, -EBADMSG, "PersistentVolume \"%s\": %s", name, strempty(text));
        }

        *ret = storage;
        return check_storage(&storage, error);
}

int persistent_volume_check_binding(const json_t *object, const json_t *claim, Error *error) {
        const char *bound =
                json_get_string(json_object_get(json_object_get(object, "spec"), "claimRef"), "uid");

        if (bound && streq(bound, json_get_string(json_object_get(claim, "metadata"), "uid")))
                return 0;
        return error_set(
                error, -EPERM,
                "the claimRef of PersistentVolume \"%s\" does not name claim \"%s\" by its UID; bind the claim to a volume that is free",
                name_of(object), name_of(claim));
}

const char *claim_volume_name(const json_t *claim) {
        const char *name = json_get_string(json_object_get(claim, "spec"), "volumeName");

        return streq(json_get_string(json_object_get(claim, "status"), "phase"), "Bound") && name &&
                               name_is_dns_subdomain(name)
                       ? name
                       : NULL;
}

int claim_check(const json_t *claim, const PodSpec *spec, const Volume *volume, bool is_in_use,
                Error *error) {
        const json_t *metadata = json_object_get(claim, "metadata");
        const char *name = name_of(claim);

        if (!is_in_use && json_get_string(metadata, "deletionTimestamp"))
                return error_set(
                        error, -ENOENT,
                        "claim \"%s\" is being deleted; delete the pod, and give the next one a new claim",
                        name);
        if (volume->is_ephemeral && !metadata_is_controlled_by(metadata, spec->metadata.uid))
                return error_set(
                        error, -EPERM,
                        "claim \"%s\" was not created for this pod, which is not its owner; delete the claim, or rename the pod or the volume",
                        name);
        if (!claim_volume_name(claim))
                return error_set(error, -ENOENT,
                                 "claim \"%s\" is not bound; provide a PersistentVolume that matches it",
                                 name);
        return 0;
}
