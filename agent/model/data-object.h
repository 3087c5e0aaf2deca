/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A ConfigMap or a Secret, and a pod's reference to one. */
#pragma once

#include "model/schema.h"

typedef enum ObjectKind {
        OBJECT_CONFIG_MAP,
        OBJECT_SECRET,
} ObjectKind;

typedef struct ObjectRef {
        ObjectKind kind;
        const char *name; /* in the pod's namespace */
        bool optional;
} ObjectRef;

typedef struct DataItem {
        const char *key;
        const char *data; /* followed by a NUL, and may hold more of them */
        size_t size;
        bool binary; /* from a ConfigMap's binaryData, which only volumes see */
} DataItem;

typedef struct DataObject {
        Arena arena;
        const char *type; /* of a Secret */
        ARRAY(DataItem) items;
} DataObject;
