/* SPDX-License-Identifier: GPL-2.0-or-later */
/* JSON to YAML, for files that people go on to edit. */
#pragma once

#include "base/json.h"

/* One document in block style, which yaml_parse() reads back as the same value. NULL when out of memory. */
char *yaml_write(const json_t *value);
