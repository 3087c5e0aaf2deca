/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a container's restartPolicy and restartPolicyRules ask for when it exits. */
#pragma once
#include "api/pod/spec.h"

/* The container's own policy, else the pod's. */
RestartPolicy container_restart_policy(const PodSpec *spec, const ContainerSpec *container);

/* The action of the container's first rule that matches the exit code. */
RestartAction container_restart_action(const ContainerSpec *container, int exit_code);

/* Whether a policy or a rule can restart any container other than a sidecar. */
bool pod_can_restart(const PodSpec *spec);

/* Whether any rule has the action RestartAllContainers. */
bool pod_can_restart_all(const PodSpec *spec);
