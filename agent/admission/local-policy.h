/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The policy objects that are in force together. */
#pragma once

#include "admission/policy-object.h"

/* A zeroed LocalPolicy holds only the built-in classes. */
typedef struct LocalPolicy {
        PolicyObjectList objects;
        bool in_cluster;
} LocalPolicy;

void local_policy_done(LocalPolicy *policy);

/* The object that stands in this one's way: one of its kind and name, or another default class. */
const PolicyObject *local_policy_find_rival(const LocalPolicy *policy, const PolicyObject *object);
void policy_report_rival(const PolicyObject *object, const PolicyObject *rival, Problems *problems);

/* By kind, namespace and name, so that the result of admission does not depend on files. */
void local_policy_sort(LocalPolicy *policy);

/* Adds the object, unless it has a rival, which is then an error about it. */
int local_policy_add(LocalPolicy *policy, PolicyObject *object, Problems *problems);

/* Adds those of other's objects that have no rival. */
int local_policy_add_missing(LocalPolicy *policy, const LocalPolicy *other);

/* The namespace is NULL for a kind that has none. */
const PolicyObject *local_policy_find(const LocalPolicy *policy, Kind kind, const char *namespace,
                                      const char *name);

const RuntimeClass *local_policy_runtime_class(const LocalPolicy *policy, const char *name);

/* With a NULL name, the global default. */
const PolicyObject *local_policy_priority_class(const LocalPolicy *policy, const char *name);

static inline bool policy_object_governs(const PolicyObject *object, Kind kind, const PodSpec *spec) {
        return object->kind == kind && streq(object->metadata.namespace, spec->metadata.namespace);
}
