/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The objects that stand in for an API server's: RuntimeClasses and PriorityClasses. */
#pragma once

#include "model/metadata.h"

#define PRIORITY_SYSTEM_CRITICAL INT64_C(2000000000)
#define PRIORITY_CLASS_NODE_CRITICAL "system-node-critical"

typedef struct RuntimeClass {
        Metadata metadata;
        const char *handler;
        ResourceList overhead;
} RuntimeClass;

typedef struct PriorityClass {
        Metadata metadata;
        int64_t value;
        bool global_default;
} PriorityClass;

/* A zeroed LocalPolicy holds only the built-in classes. */
typedef struct LocalPolicy {
        Arena arena;
        ARRAY(RuntimeClass) runtime_classes;
        ARRAY(PriorityClass) priority_classes;
        bool in_cluster;
} LocalPolicy;

void local_policy_done(LocalPolicy *policy);

bool local_policy_accepts_kind(const char *kind);

/* Adds the object if it is valid. An ObjectHandler, whose userdata is the LocalPolicy. */
void local_policy_add(const json_t *object, Problems *problems, void *userdata);

/* Adds those of other's classes whose names are free. They still point into other. */
int local_policy_add_missing(LocalPolicy *policy, const LocalPolicy *other);

const RuntimeClass *local_policy_runtime_class(const LocalPolicy *policy, const char *name);

/* With a NULL name, the global default. */
const PriorityClass *local_policy_priority_class(const LocalPolicy *policy, const char *name);
