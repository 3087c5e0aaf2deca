/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The small-node set-up: a runtime handler that "keelctl small-node enable" adds to containerd, as a copy of
 * the default handler. The pods of a namespace that run with it share one shim instead of having
 * one each. */
#pragma once

#include "api/pod/spec.h"
#include "base/json.h"

#define SMALL_NODE_HANDLER "keelet-small-node"
/* containerd runs all containers with the same value in one shim, if their handler passes it on. */
#define ANNOTATION_SHIM_GROUP "io.containerd.runc.v2.group"

typedef enum SmallNodeState {
        /* The handler is missing, or has lost its annotation and stays only for the pods that run
         * with it. */
        SMALL_NODE_OFF,
        SMALL_NODE_ON,
        /* The handler exists, but pods would lose a setting or a feature that the default handler has. */
        SMALL_NODE_MISMATCHED,
} SmallNodeState;

/* config is "config" in containerd's verbose Status, or NULL. features maps each handler's name to its
 * features, as the Node's status has them. */
SmallNodeState small_node_state(const json_t *config, const json_t *features);

/* The handler for a pod's next sandbox; NULL or empty for the default one. A critical pod keeps the default
 * one, so that it never shares the fate of another pod's shim. */
const char *pod_runtime_handler(const PodSpec *spec, SmallNodeState state);
