/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pods and policy objects that one file of the manifest or the policy directory holds. */
#pragma once

#include "admission/policy-object.h"
#include "document/document.h"

/* Limits for one file, and also for all files together. */
#define SOURCE_PODS_MAX 4096U
#define SOURCE_OBJECTS_MAX 4096U

typedef struct FileContent {
        PodSpecList pods;
        PolicyObjectList objects;
} FileContent;

typedef struct FileContentRules {
        const char *node_name; /* NULL to skip pods, and accept a Node of any name */
        bool allows_pods;
        bool in_cluster;
} FileContentRules;

/* The path may be a URL, whose body must hold only pods, and may be an empty PodList. If this adds an error
 * to the problems, the result must only be freed. */
FileContent file_content_decode(const char *path, const Text *text, const FileContentRules *rules,
                                Problems *problems);
void file_content_done(FileContent *content);

bool file_content_has_secret(const FileContent *content);

/* Reports an error if the object has metadata.generateName in place of a name. */
void object_check_generate_name(const json_t *object, Problems *problems);

/* Why a policy object has no effect on this node, or NULL if it has one. */
const char *policy_object_ignored_reason(const PolicyObject *object, const FileContentRules *rules);
