/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one file of the manifest or the policy directory asks for. */
#pragma once

#include "admission/policy-object.h"
#include "document/document.h"

/* Of one file, and of all files together. */
#define SOURCE_PODS_MAX 4096U
#define SOURCE_OBJECTS_MAX 4096U

typedef struct Content {
        PodSpecList pods;
        PolicyObjectList objects;
} Content;

typedef struct ContentRules {
        const char *node_name; /* NULL to pass over pods, and take any Node */
        bool allows_pods;
        bool in_cluster;
} ContentRules;

/* After an error among the problems, the content is only fit to be freed. */
Content content_decode(const char *path, const Text *text, const ContentRules *rules, Problems *problems);
void content_done(Content *content);

bool content_has_secret(const Content *content);

/* Why a policy object has no effect on this node, or NULL if it has. */
const char *policy_object_idleness(const PolicyObject *object, const ContentRules *rules);
