/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The set of policy objects that is in force on the node. */
#pragma once

#include "admission/policy-object.h"

/* A zeroed LocalPolicy holds only the built-in classes. */
typedef struct LocalPolicy {
        PolicyObjectList objects;
        bool in_cluster;
} LocalPolicy;

void local_policy_done(LocalPolicy *policy);

/* The object that this one conflicts with, or NULL: one of the same kind and name, or a second default
 * PriorityClass. */
const PolicyObject *local_policy_find_conflict(const LocalPolicy *policy, const PolicyObject *object);
void policy_report_conflict(const PolicyObject *object, const PolicyObject *conflict, Problems *problems);

/* Sorts by kind, namespace and name, so that admission does not depend on the names of files. */
void local_policy_sort(LocalPolicy *policy);

/* Adds the object, or an error to the problems if it has a conflict. */
int local_policy_add(LocalPolicy *policy, PolicyObject *object, Problems *problems);

/* Adds those of other's objects that have no conflict. */
int local_policy_add_missing(LocalPolicy *policy, const LocalPolicy *other);

/* The namespace is NULL for a kind that has none. */
const PolicyObject *local_policy_find(const LocalPolicy *policy, Kind kind, const char *namespace,
                                      const char *name);

const RuntimeClass *local_policy_runtime_class(const LocalPolicy *policy, const char *name);

/* With a NULL name, the global default. */
const PolicyObject *local_policy_priority_class(const LocalPolicy *policy, const char *name);

/* Whether the object is of this kind and in the pod's namespace. */
static inline bool policy_object_governs(const PolicyObject *object, Kind kind, const PodSpec *spec) {
        return object->kind == kind && streq(object->metadata.namespace, spec->metadata.namespace);
}
