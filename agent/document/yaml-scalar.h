/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives plain YAML scalars the types that Kubernetes gives them, which are those of YAML 1.1. */
#pragma once

#include "base/json.h"

/* Returns null, a boolean, a number or else a string. Returns NULL when out of memory. */
json_t *yaml_plain_scalar(const char *text);
