/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields and rules of volumes and their mounts. Those of volumes whose files keelet writes are in
 * content-*.c. */
#include "api/pod/internal.h"

const char *const host_path_type_names[] = {
        "",       "DirectoryOrCreate", "Directory",   "FileOrCreate", "File",
        "Socket", "CharDevice",        "BlockDevice", NULL,
};
static const char *const propagation_names[] = { "None", "HostToContainer", "Bidirectional", NULL };
static const char *const recursion_names[] = { "Disabled", "IfPossible", "Enabled", NULL };

const Field mount_fields[] = {
        FIELD("name", parse_string, VolumeMount, name),
        FIELD("mountPath", parse_string, VolumeMount, path),
        FIELD("readOnly", parse_bool, VolumeMount, read_only),
        FIELD("mountPropagation", parse_enum, VolumeMount, propagation, .detail = propagation_names),
        FIELD("recursiveReadOnly", parse_enum, VolumeMount, recursive_read_only, .detail = recursion_names),
        FIELD("subPath", parse_string, VolumeMount, sub_path),
        FIELD("subPathExpr", parse_string, VolumeMount, sub_path_expression),
        {},
};

const Field device_fields[] = {
        FIELD("name", parse_string, VolumeDevice, name),
        FIELD("devicePath", parse_string, VolumeDevice, path),
        {},
};

static const Field empty_dir_fields[] = {
        FIELD("medium", parse_string, Volume, medium),
        FIELD("sizeLimit", parse_quantity, Volume, size_limit),
        {},
};

static const Field host_path_fields[] = {
        FIELD("path", parse_string, Volume, host_path),
        FIELD("type", parse_enum, Volume, host_path_type, .detail = host_path_type_names),
        {},
};

static const Field image_fields[] = {
        FIELD("reference", parse_string, Volume, image),
        FIELD("pullPolicy", parse_enum, Volume, pull_policy, .detail = pull_policy_names),
        {},
};

static const Field nfs_fields[] = {
        FIELD("server", parse_string, Volume, nfs_server),
        FIELD("path", parse_string, Volume, nfs_path),
        FIELD("readOnly", parse_bool, Volume, read_only),
        {},
};

static const Field csi_secret_fields[] = {
        FIELD("name", parse_string, Volume, csi_secret_name),
        {},
};

static const Field csi_fields[] = {
        FIELD("driver", parse_string, Volume, csi_driver),
        FIELD("fsType", parse_string, Volume, csi_fs_type),
        FIELD("readOnly", parse_bool, Volume, read_only),
        FIELD("volumeAttributes", parse_string_map, Volume, csi_attributes),
        FIELD_INLINE("nodePublishSecretRef", csi_secret_fields),
        {},
};

static const Field claim_fields[] = {
        FIELD("claimName", parse_string, Volume, claim_name),
        FIELD("readOnly", parse_bool, Volume, read_only),
        {},
};

static const Field ephemeral_fields[] = {
        FIELD_IGNORED("volumeClaimTemplate"), /* a controller makes the claim */
        {},
};

static void parse_source(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Volume *volume = target;

        volume->n_sources++;
        volume->type = *(const VolumeType *) field->detail;
        volume->is_ephemeral = field->nested == ephemeral_fields;
        schema_decode(decoder, field->nested, value, volume);
        if (volume->is_ephemeral)
                schema_require(decoder, value, "volumeClaimTemplate", "describe the claim to make");
}

static void parse_scsi(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Volume *volume = target;

        volume->n_sources++;
        volume->scsi =
                scsi_source_decode(decoder, field->nested == iscsi_fields ? SCSI_ISCSI : SCSI_FC, value);
        volume->type = volume->scsi ? VOLUME_SCSI : VOLUME_UNSUPPORTED;
}

static void parse_unsupported_source(Decoder *decoder, const Field *field, const json_t *value,
                                     void *target) {
        Volume *volume = target;

        volume->n_sources++;
        volume->type = VOLUME_UNSUPPORTED;
        problem_refusal(
                decoder->problems, decoder->path.text,
                "keelet cannot mount this kind of volume yet; use emptyDir, hostPath, image, nfs, iscsi, fc, persistentVolumeClaim, ephemeral, csi, configMap, secret, downwardAPI or projected");
}

#define SOURCE(name_, type, table)                                                               \
        {                                                                                        \
                .name = (name_), .parse = parse_source, .detail = &(const VolumeType){ (type) }, \
                .nested = (table)                                                                \
        }
#define UNSUPPORTED(name_) \
        { .name = (name_), .parse = parse_unsupported_source }

const Field volume_fields[] = {
        FIELD("name", parse_string, Volume, name),
        SOURCE("emptyDir", VOLUME_EMPTY_DIR, empty_dir_fields),
        SOURCE("hostPath", VOLUME_HOST_PATH, host_path_fields),
        SOURCE("image", VOLUME_IMAGE, image_fields),
        SOURCE("nfs", VOLUME_NFS, nfs_fields),
        { "iscsi", parse_scsi, .nested = iscsi_fields },
        { "fc", parse_scsi, .nested = fc_fields },
        SOURCE("persistentVolumeClaim", VOLUME_CLAIM, claim_fields),
        SOURCE("ephemeral", VOLUME_CLAIM, ephemeral_fields),
        SOURCE("csi", VOLUME_CSI, csi_fields),
        { "configMap", parse_content_volume, .detail = &(const VolumeType){ VOLUME_CONFIG_MAP } },
        { "secret", parse_content_volume, .detail = &(const VolumeType){ VOLUME_SECRET } },
        { "downwardAPI", parse_content_volume, .detail = &(const VolumeType){ VOLUME_DOWNWARD_API } },
        { "projected", parse_content_volume, .detail = &(const VolumeType){ VOLUME_PROJECTED } },
        UNSUPPORTED("awsElasticBlockStore"),
        UNSUPPORTED("azureDisk"),
        UNSUPPORTED("azureFile"),
        UNSUPPORTED("cephfs"),
        UNSUPPORTED("cinder"),
        UNSUPPORTED("flexVolume"),
        UNSUPPORTED("flocker"),
        UNSUPPORTED("gcePersistentDisk"),
        UNSUPPORTED("gitRepo"),
        UNSUPPORTED("glusterfs"),
        UNSUPPORTED("photonPersistentDisk"),
        UNSUPPORTED("portworxVolume"),
        UNSUPPORTED("quobyte"),
        UNSUPPORTED("rbd"),
        UNSUPPORTED("scaleIO"),
        UNSUPPORTED("storageos"),
        UNSUPPORTED("vsphereVolume"),
        {},
};

/* An API server adds an emptyDir to a volume without a source. So an assigned volume with no known source
 * has one that keelet does not know. */
void parse_volume(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Volume *volume = target;

        schema_decode(decoder, field->nested, value, volume);
        if (!decoder->is_assigned)
                return;

        if (volume->n_sources == 0 && json_object_size(value) > 1)
                parse_unsupported_source(decoder, field, value, volume);
        /* The kubelet resolves a relative hostPath against the root directory. */
        if (volume->host_path && volume->host_path[0] != '/')
                volume->host_path = arena_printf(decoder->arena, "/%s", volume->host_path);
}

static bool is_sized_huge_pages(const char *medium) {
        const char *size = startswith(medium, "HugePages-");
        Quantity quantity;

        return size && quantity_parse(size, &quantity) >= 0 && quantity.nanos > 0;
}

/* The name goes into a URL, so it must be valid. An API server accepts invalid names, so this is a refusal
 * and not an error. */
static void validate_claim(const Volume *volume, const char *owner, Problems *problems) {
        FieldPath path = field_path("%s.%s", owner,
                                    volume->is_ephemeral ? "name" : "persistentVolumeClaim.claimName");

        if (!volume->claim_name)
                problem_error(problems, path.text, "required");
        else if (!name_is_dns_subdomain(volume->claim_name))
                problem_refusal(problems, path.text,
                                "no PersistentVolumeClaim can be named \"%s\"; " SUBDOMAIN_ADVICE,
                                volume->claim_name);
}

void volume_check_scsi(const Volume *volume, const char *owner, Problems *problems) {
        const char *colon;
        Error error;

        if (scsi_source_check(volume->scsi, &error) >= 0)
                return;
        colon = strchr(error.message, ':');
        problem_refusal(problems,
                        AT("%s.%s.%.*s", owner, scsi_kind_names[volume->scsi->kind],
                           (int) (colon - error.message), error.message),
                        "%s", colon + 2);
}

bool empty_dir_medium_is_known(const char *medium) {
        return !medium || TEXT_IN(medium, "Memory", "HugePages") || is_sized_huge_pages(medium);
}

static void validate_volume(const PodSpec *spec, const Volume *volume, const char *path,
                            Problems *problems) {
        validate_dns_label(volume->name, AT("%s.name", path), problems);
        if (volume->name && pod_find_volume(spec, volume->name) != volume)
                problem_error(problems, AT("%s.name", path), "another volume is named \"%s\"; rename one",
                              volume->name);
        if (volume->n_sources > 1)
                problem_error(problems, path, "a volume has one source; keep one");

        if (volume->type == VOLUME_HOST_PATH &&
            (!volume->host_path || volume->host_path[0] != '/' || path_goes_up(volume->host_path)))
                problem_error(problems, AT("%s.hostPath.path", path),
                              "write an absolute path without \"..\"");

        if (!empty_dir_medium_is_known(volume->medium))
                problem_error(
                        problems, AT("%s.emptyDir.medium", path),
                        "\"%s\" is not valid; use Memory, HugePages or one such as HugePages-2Mi, or leave it out",
                        volume->medium);

        if (volume->type == VOLUME_IMAGE && !volume->image)
                problem_error(problems, AT("%s.image.reference", path), "required; write an image's name");
        if (volume->type == VOLUME_NFS && !volume->nfs_server)
                problem_error(problems, AT("%s.nfs.server", path),
                              "required; write a host's name or address");
        if (volume->type == VOLUME_NFS && (!volume->nfs_path || volume->nfs_path[0] != '/'))
                problem_error(problems, AT("%s.nfs.path", path), "write an absolute path");
        if (volume->type == VOLUME_CSI && !volume->csi_driver)
                problem_error(problems, AT("%s.csi.driver", path), "required");
        if (volume->type == VOLUME_CLAIM)
                validate_claim(volume, path, problems);
        if (volume->type == VOLUME_SCSI &&
            scsi_source_validate(volume->scsi, volume->name,
                                 AT("%s.%s", path, scsi_kind_names[volume->scsi->kind]), problems) &&
            !spec->assigned)
                volume_check_scsi(volume, path, problems);
}

static void validate_sub_path(const ContainerSpec *container, const VolumeMount *mount, const char *owner,
                              Problems *problems) {
        const char *sub_path = mount->sub_path_expression ?: mount->sub_path;
        FieldPath path = field_path("%s.%s", owner, mount->sub_path_expression ? "subPathExpr" : "subPath");

        if (!sub_path)
                return;
        if (container->kind == CONTAINER_EPHEMERAL)
                problem_error(problems, path.text, NOT_FOR_EPHEMERAL);
        else if (mount->sub_path && mount->sub_path_expression)
                problem_error(problems, path.text, "contradicts subPath; keep one");
        else if (!path_descends(sub_path))
                problem_error(problems, path.text, "write a relative path without \"..\"");
}

static void validate_recursion(const VolumeMount *mount, const char *owner, Problems *problems) {
        if (mount->recursive_read_only == RECURSIVE_DISABLED)
                return;
        if (!mount->read_only)
                problem_error(problems, AT("%s.recursiveReadOnly", owner),
                              "needs \"readOnly: true\"; add that");
        else if (mount->propagation != PROPAGATION_NONE)
                problem_error(problems, AT("%s.recursiveReadOnly", owner),
                              "contradicts mountPropagation; keep one");
}

static void validate_mounts(const PodSpec *spec, const ContainerSpec *container, const char *owner,
                            Problems *problems) {
        FOREACH_ITEM(mount, container->mounts) {
                FieldPath path = field_path("%s.volumeMounts[%td]", owner, mount - container->mounts.items);

                if (!mount->name || !pod_find_volume(spec, mount->name))
                        problem_error(problems, AT("%s.name", path.text),
                                      "no volume is named \"%s\"; add it to spec.volumes",
                                      strempty(mount->name));
                if (!mount->path)
                        problem_error(problems, AT("%s.mountPath", path.text), "required");
                for (const VolumeMount *earlier = container->mounts.items; mount->path && earlier < mount;
                     earlier++)
                        if (streq(earlier->path, mount->path)) {
                                problem_error(problems, AT("%s.mountPath", path.text),
                                              "another volume is mounted there; choose another path");
                                break;
                        }
                if (mount->propagation == PROPAGATION_BIDIRECTIONAL && !container->privileged)
                        problem_error(problems, AT("%s.mountPropagation", path.text),
                                      "Bidirectional needs securityContext.privileged");
                validate_sub_path(container, mount, path.text, problems);
                validate_recursion(mount, path.text, problems);
        }
}

void pod_validate_volumes(const PodSpec *spec, Problems *problems) {
        FOREACH_ITEM(container, spec->all_containers)
                validate_mounts(spec, container, pod_container_path(spec, container).text, problems);
        FOREACH_ITEM(volume, spec->volumes)
                validate_volume(spec, volume, AT("spec.volumes[%td]", volume - spec->volumes.items),
                                problems);
}
