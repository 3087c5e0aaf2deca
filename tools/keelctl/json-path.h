/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Look-ups in what the daemon answers. */
#pragma once

#include "base/json.h"

/* The value at a path such as "status.phase"; "" or 0 if there is none. */
const json_t *at(const json_t *json, const char *path);
const char *text_at(const json_t *json, const char *path);
long long number_at(const json_t *json, const char *path);
