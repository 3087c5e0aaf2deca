/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node as admission and the scheduler see it: labels, taints, allocatable resources and pressure. */
#pragma once

#include "admission/local-policy.h"
#include "config/config.h"
#include "node/machine.h"

#if defined(__x86_64__)
#define NODE_ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define NODE_ARCHITECTURE "arm64"
#else
#error "Add the name that Kubernetes has for this architecture."
#endif
#define NODE_OS "linux"

typedef struct NodeInfo {
        const char *name;
        StringMap labels;
        TaintList taints;
        ResourceList allocatable; /* "pods" among them */
        bool pressures[PRESSURE_COUNT];
} NodeInfo;

/* The well-known labels, overridden by the configured ones. After this and the next, check the arena for
 * exhaustion. */
StringMap node_own_labels(Arena *arena, const char *name, const Config *config);

/* For a node without a cluster. Its Node object, if the policy has one, overrides labels and adds taints.
 * The result points into the arguments. */
NodeInfo node_info_standalone(Arena *arena, const char *name, const Config *config, const Machine *machine,
                              const LocalPolicy *policy);
