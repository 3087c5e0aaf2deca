/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the daemon's objects by the names that users give. A function that returns NULL has printed the
 * cause. */
#pragma once

#include "keelctl/client.h"

typedef struct ObjectName {
        Kind kind;
        const char *namespace, *name;
} ObjectName;

/* Reads "KIND/NAME", or a plain name of the given kind. The namespace is that of -n. False after a
 * complaint. */
bool object_name_parse(const Arguments *arguments, const char *text, Kind kind, ObjectName *ret);
ObjectName object_name_of(const json_t *object);

/* "deployment/web", as kubectl has it. */
FieldPath object_label(Kind kind, const char *name);

/* The list's item with this name, or else NULL, with nothing printed. A static pod also goes by the name in
 * its file. */
json_t *list_find(const json_t *list, const ObjectName *name);

json_t *object_fetch(const Arguments *arguments, const ObjectName *name);

/* An array of the pods that a workload has made, that a Service selects, or that use a claim. */
json_t *object_fetch_pods(const Arguments *arguments, const json_t *object);

/* The pod that "logs", "exec" or "port-forward" means by this text: a pod's name, or KIND/NAME for the one
 * of that object's pods that is most likely to answer. */
const char *pod_name_resolve(const Arguments *arguments, const char *text);

/* "KIND/NAME" of the workload that has made the pod, or NULL. */
const char *pod_workload(const json_t *pod);

/* The condition of this type in the object's status, or NULL. */
const json_t *object_condition(const json_t *object, const char *type);
bool object_condition_holds(const json_t *object, const char *type);
