/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sources of a container's variables and of the files that the agent writes into volumes. */
#pragma once

#include "api/data-object.h"

/* What fieldRef or resourceFieldRef names. */
typedef struct DownwardSelector {
        const char *field_path;
        const char *resource, *container_name;
        Quantity divisor; /* zero means 1 */
} DownwardSelector;

/* What fileKeyRef names, apart from the key. */
typedef struct FileSelector {
        const char *volume_name, *path;
        bool optional;
} FileSelector;

typedef struct EnvVar {
        const char *name, *value;
        DownwardSelector downward;
        ObjectRef object;  /* unused if its name is NULL */
        FileSelector file; /* unused if its volume_name is NULL */
        const char *key;
} EnvVar;

typedef struct EnvSource {
        const char *prefix;
        ObjectRef object;
} EnvSource;

typedef struct TokenRequest {
        const char *audience; /* NULL for the API server's */
        int64_t seconds;
} TokenRequest;

typedef enum ProjectionType {
        PROJECTION_OBJECT,
        PROJECTION_DOWNWARD,
        PROJECTION_TOKEN,
} ProjectionType;

typedef struct ProjectedItem {
        const char *path;
        OptionalInt mode;
        const char *key;
        DownwardSelector downward;
} ProjectedItem;

/* One source of a projected volume. A configMap, secret or downwardAPI volume has exactly one. A
 * source that names nothing is a PROJECTION_DOWNWARD without items. */
typedef struct Projection {
        ProjectionType type;
        ObjectRef object;
        ARRAY(ProjectedItem) items; /* none means all of an object's keys */
        TokenRequest token;
        const char *token_path;
} Projection;
