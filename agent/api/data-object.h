/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A ConfigMap or a Secret, and a pod's reference to one. */
#pragma once

#include "api/schema.h"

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
        const char *key;  /* first, for text_compare_items() */
        const char *data; /* followed by a NUL, and may hold more of them */
        size_t size;
        bool binary; /* from a ConfigMap's binaryData, which only volumes see */
} DataItem;

typedef struct DataObject {
        Arena arena;
        const char *name, *uid; /* of a Secret; NULL if unknown */
        const char *type;       /* of a Secret */
        ARRAY(DataItem) items;  /* in the order of their keys */
} DataObject;

/* "ConfigMap" or "Secret". */
const char *object_kind_name(ObjectKind kind);

/* A valid key is safe as the name of a file in a volume, and of a variable. */
bool data_key_is_valid(const char *key);

/* A Secret's stringData overrides its data. Drops the keys that are not valid. NULL if the object is
 * malformed, or when out of memory. */
DataObject *data_object_decode(ObjectKind kind, const json_t *json);

/* Returns JSON that data_object_decode() reads back, or NULL when out of memory. */
json_t *data_object_to_json(ObjectKind kind, const DataObject *object);

/* Overwrites the data before freeing it, since it may be secret. */
DataObject *data_object_free(DataObject *object);
DEFINE_CLEANUP(DataObject *, data_object_free)

const DataItem *data_object_find(const DataObject *object, const char *key);

/* NULL equals only NULL. */
bool data_objects_equal(const DataObject *a, const DataObject *b);
