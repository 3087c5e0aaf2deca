/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stages of pod_spec_decode(). */
#pragma once

#include "model/pod.h"

extern const Field pod_fields[];

void pod_apply_defaults(PodSpec *spec);
void pod_validate(const PodSpec *spec, Problems *problems);
void pod_validate_resources(const PodSpec *spec, Problems *problems);
