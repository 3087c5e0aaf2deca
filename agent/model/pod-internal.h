/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stages of pod_spec_decode(). */
#pragma once

#include "model/pod.h"

extern const Field pod_fields[], env_fields[];

FieldParser parse_env_source;     /* EnvSource */
FieldParser parse_content_volume; /* Volume; the field's name tells the type */
FieldParser parse_pull_secrets;   /* PodSpec */

/* "configMap" or "secret". */
const char *object_kind_field(ObjectKind kind);

/* "spec.volumes[0].secret", or "spec.volumes[0].projected.sources[1].secret". */
FieldPath projection_path(const PodSpec *spec, const Volume *volume, const Projection *projection);

bool path_goes_up(const char *path);

void pod_apply_defaults(PodSpec *spec);
void pod_validate(const PodSpec *spec, Problems *problems);
void pod_validate_content(const PodSpec *spec, Problems *problems);
void pod_validate_resources(const PodSpec *spec, Problems *problems);
