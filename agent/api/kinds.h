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
        KIND_SERVICE,
        KIND_CLAIM,
        KIND_DEPLOYMENT,
        KIND_REPLICA_SET,
        KIND_STATEFUL_SET,
        KIND_DAEMON_SET,
        KIND_JOB,
        KIND_CRON_JOB,
        KIND_POD, /* the kinds before this one are PolicyObjects; callers test kind < KIND_POD */
        KIND_KUBELET_CONFIGURATION,
        KIND_COUNT,
} Kind;

typedef struct KindNames {
        const char *kind, *api_version;
        const char *plural, *abbreviation; /* as kubectl has them; either may be NULL */
        bool is_namespaced;
} KindNames;
extern const KindNames kind_names[KIND_COUNT];

/* A workload is an object whose controller makes pods from a template. */
static inline bool kind_is_workload(Kind kind) {
        return kind >= KIND_DEPLOYMENT && kind <= KIND_CRON_JOB;
}

static inline bool kind_runs_pods(Kind kind) {
        return kind_is_workload(kind) || kind == KIND_POD;
}

/* Returns KIND_COUNT for an object that keelet does not read. */
Kind kind_of(const json_t *object);

/* Looks up a kind by its name, plural or abbreviation, as kubectl does. KIND_COUNT if there is none. */
Kind kind_from_word(const char *word);

/* Whether the object is of this kind. A wrong kind is an error, and so is a wrong apiVersion. */
bool kind_expect(const json_t *object, Kind kind, Problems *problems);

/* Whether the object, which keelet does not read, would confine pods in a cluster, as a
 * NetworkPolicy does. */
bool kind_isolates(const json_t *object);

/* Reports an object for which kind_of() gives KIND_COUNT. The problem is a warning if the object means
 * nothing on a single node, and otherwise an error. */
void kind_report_unsupported(const json_t *object, Problems *problems);
