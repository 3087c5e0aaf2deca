/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files that decode, default and validate a pod share. decode.c calls the stages in order. */
#pragma once

#include "api/pod/spec.h"

#define APPARMOR_ANNOTATION "container.apparmor.security.beta.kubernetes.io/"
#define NOT_FOR_EPHEMERAL "an ephemeral container cannot have this; remove it"

extern const Field pod_fields[], env_fields[], lifecycle_fields[], volume_fields[], mount_fields[],
        device_fields[];
extern const Field pod_security_fields[], container_security_fields[], probe_fields[];
extern const Field pod_claim_fields[], container_claim_fields[];

FieldParser parse_volume;         /* Volume */
FieldParser parse_env_source;     /* EnvSource */
FieldParser parse_content_volume; /* Volume; detail points to its VolumeType */
FieldParser parse_pull_secrets;   /* PodSpec */
FieldParser parse_probe;          /* ProbeSpec */
FieldParser parse_restart_rule;   /* RestartRule */

/* The container's object in the JSON of its pod's spec. */
json_t *container_in_json(const json_t *body, const PodSpec *spec, const ContainerSpec *container);

/* Writes the bounds that are not empty into the owner's "resources". */
int resources_fill_json(json_t *owner, const Resources *resources);

/* "configMap" or "secret". */
const char *object_kind_field(ObjectKind kind);

/* "spec.volumes[0].secret", or "spec.volumes[0].projected.sources[1].secret". */
FieldPath projection_path(const PodSpec *spec, const Volume *volume, const Projection *projection);

const Port *container_find_port(const ContainerSpec *container, const char *name);

/* Whether the path is relative and has no ".." component. */
bool path_descends(const char *path);

/* Returns the pod without its status, its server-side metadata and its injected token volume. The result
 * shares parts with the original. Returns NULL when out of memory. */
json_t *pod_without_server_parts(const json_t *object, Problems *problems);

/* Adds the claim that status.extendedResourceClaimStatus names to the pod's and its containers' claims. */
void pod_add_extended_resource_claim(PodSpec *spec, const json_t *claim_status);

void pod_apply_defaults(PodSpec *spec);
void container_default_handlers(ContainerSpec *container);
void pod_default_security(PodSpec *spec);

void pod_validate(const PodSpec *spec, Problems *problems);
/* Replaces pod_validate() for a pod that an API server has accepted. Adds only the problems that keep keelet
 * from running the pod, as refusals. */
void pod_check_assigned(const PodSpec *spec, Problems *problems);
void pod_validate_claims(const PodSpec *spec, Problems *problems);
void pod_validate_content(const PodSpec *spec, Problems *problems);
void pod_validate_handlers(const PodSpec *spec, Problems *problems);
void pod_validate_resources(const PodSpec *spec, Problems *problems);
void pod_validate_security(const PodSpec *spec, Problems *problems);
void pod_validate_volumes(const PodSpec *spec, Problems *problems);
/* owner is the container's field path. */
void container_validate_restart_rules(const ContainerSpec *container, const char *owner, Problems *problems);

/* Whether an item of a volume may have this path. */
bool volume_file_path_is_valid(const char *path);
bool empty_dir_medium_is_known(const char *medium);
/* Refuses an iscsi or fc volume that fails scsi_source_check(). owner is the volume's field path. */
void volume_check_scsi(const Volume *volume, const char *owner, Problems *problems);

/* Returns whether the name is valid. */
bool validate_port_name(const char *name, const char *path, Problems *problems);

typedef enum PodForm {
        FORM_WRITTEN,
        FORM_ASSIGNED,
        FORM_STORED, /* a pod from a file, as pod_spec_to_json() returned it */
} PodForm;

/* Decodes, defaults and validates the object as it is. */
PodSpec *pod_spec_from_json(const json_t *object, PodForm form, Problems *problems);
