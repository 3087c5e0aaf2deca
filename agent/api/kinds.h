/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of object that keelet reads from files, and the messages for all other kinds. */
#pragma once

#include "document/problems.h"

typedef enum Kind {
        KIND_RUNTIME_CLASS,
        KIND_PRIORITY_CLASS,
        KIND_LIMIT_RANGE,
        KIND_RESOURCE_QUOTA,
        KIND_CONFIG_MAP,
        KIND_SECRET,
        KIND_NODE,
        KIND_POD, /* the kinds before this one are policy objects; callers test kind < KIND_POD */
        KIND_KUBELET_CONFIGURATION,
        KIND_COUNT,
} Kind;

typedef struct KindNames {
        const char *kind, *api_version;
        const char *plural, *abbreviation; /* as kubectl has them; either may be NULL */
        bool is_namespaced;
} KindNames;
extern const KindNames kind_names[KIND_COUNT];

/* Returns KIND_COUNT for a kind that keelet does not read. */
Kind kind_of(const json_t *object);

/* Looks up a kind by its name, plural or abbreviation, as kubectl does. KIND_COUNT if there is none. */
Kind kind_from_word(const char *word);

/* Whether the object is of this kind. A wrong kind is an error, and so is a wrong apiVersion. */
bool kind_expect(const json_t *object, Kind kind, Problems *problems);

/* Reports an object in a manifest or policy file whose kind keelet does not read. The problem is a warning
 * if pods run as intended without the object, and otherwise an error. */
void kind_report_unsupported(const json_t *object, Problems *problems);
