/* SPDX-License-Identifier: GPL-2.0-or-later */
/* YAML to JSON, so that files and API objects share one decoder. */
#pragma once

#include "document/problems.h"

#define YAML_DEPTH_MAX 100
#define YAML_NODES_MAX 200000          /* with aliases expanded */
#define YAML_TEXT_BYTES_MAX (32 * MIB) /* with aliases expanded */

/* Returns an array with one value for each document, null for an empty one. Aliases share their anchor's
 * value, so copy before changing anything. An error is added to problems, and the result is then NULL or
 * holds the documents before the error. */
json_t *yaml_parse(const char *text, size_t size, Problems *problems);

/* Gives each problem that has no line the line of its field, or of the nearest field around it. */
void yaml_locate(const char *text, size_t size, Problems *problems);

/* Gives a plain scalar the type that Kubernetes gives it, which is that of YAML 1.1: null, a boolean, a
 * number or else a string. Returns NULL when out of memory. */
json_t *yaml_plain_scalar(const char *text);
