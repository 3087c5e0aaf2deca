/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of object that keelet reads, and what to say about the others that people hand it. */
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
        KIND_POD, /* those before it are policy */
        KIND_CONFIGURATION,
        KIND_COUNT,
} Kind;

typedef struct KindNames {
        const char *kind, *api_version;
        const char *plural, *abbreviation; /* as kubectl has them; either may be NULL */
        bool is_namespaced;
} KindNames;
extern const KindNames kind_names[KIND_COUNT];

/* KIND_COUNT for any other. */
Kind kind_of(const json_t *object);

/* From any of its names, in any case. KIND_COUNT for any other word. */
Kind kind_from_word(const char *word);

/* Whether the object is of this kind. A wrong kind is an error, and so is a wrong apiVersion. */
bool kind_expect(const json_t *object, Kind kind, Problems *problems);

/* For an object of no kind that keelet reads, found among pods or policy. It is a warning if pods run as
 * meant without the object, and otherwise an error. */
void kind_report_foreign(const json_t *object, Problems *problems);
