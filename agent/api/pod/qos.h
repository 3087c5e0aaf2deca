/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's quality-of-service class, and what it means for the kernel's OOM killer. */
#pragma once

#include "api/pod/spec.h"

typedef enum QosClass {
        QOS_GUARANTEED,
        QOS_BURSTABLE,
        QOS_BEST_EFFORT,
        QOS_COUNT,
} QosClass;
extern const char *const qos_class_names[];

#define PRIORITY_SYSTEM_CRITICAL INT64_C(2000000000)
#define PRIORITY_CLASS_NODE_CRITICAL "system-node-critical"

#define OOM_SCORE_ADJ_AGENT (-999)

QosClass pod_qos_class(const PodSpec *spec);

/* The memory request that a Burstable container's score is computed from. */
int64_t container_oom_request_bytes(const PodSpec *spec, const ContainerSpec *container);

int container_oom_score_adj(const PodSpec *spec, const ContainerSpec *container, int64_t node_memory_bytes);

/* Whether the pod is system-node-critical, and so always has the OOM score of a Guaranteed pod. */
bool pod_is_node_critical(const PodSpec *spec);

/* Whether the pod is critical: a node in a cluster preempts other pods for it and never evicts it. A static
 * pod without a priority is critical too, because control planes run in such pods. */
bool pod_is_critical(const PodSpec *spec);
