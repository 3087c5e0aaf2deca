/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's own admission of a new pod, as the kubelet does it. */
#pragma once

#include "pod/pod.h"
#include "policy/fit.h"

/* A Fit, with the pods that its victims index. */
typedef struct Room {
        Fit fit;
        ARRAY(Pod *) residents;
        bool uncertain; /* an adopted resident may turn out to have finished */
} Room;

void room_done(Room *room);

/* Without a cluster it asks only whether the node can run such a pod at all; queue.h sees to the rest. */
int room_judge(const PodContext *context, const PodList *pods, const PodSpec *spec, Room *room);

/* For one that is on the list but does not count, having ended. */
bool pod_has_room(const Pod *pod, const PodList *pods);

/* As room_judge(), for a pod that would take the place of another. It asks nothing of the runtime. */
int room_judge_replacement(const Pod *old, const PodList *pods, const PodSpec *spec, Room *room);
