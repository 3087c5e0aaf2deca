/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A scene is a pod in words. It starts out prepared, in a running sandbox, and each word changes that.
 * "a:failed+old" is a container: i and j are init containers, s and t sidecars, a and b regular ones,
 * and e is an ephemeral one. */
#pragma once

#include "pod-state/plan.h"

#define SEC USEC_PER_SEC
#define NOW (5000 * SEC)
#define REALTIME (1700000000 * SEC)
#define SETTLED .has_status = true, .refresh.until = USEC_INFINITY

typedef struct Scene {
        PodSpec spec;
        ContainerSpec containers[4];
        PodState pod;
        PlanInputs inputs;
        char names[4][2];
} Scene;

typedef struct Case {
        const char *scene, *expected;
} Case;

void scene_init(Scene *scene, const char *text);
void scene_done(Scene *scene);
