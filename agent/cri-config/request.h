/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The inputs of cri_container_config(). */
#pragma once

#include "api/pod/referenced-objects.h"
#include "pod-state/view.h"
#include "volume/container-mounts.h"

/* What the runtime says of an image. */
typedef struct ImageInfo {
        char *id, *user_name;
        OptionalInt user_id;
        json_t *of_volumes; /* maps each image volume that the container mounts to its image's id */
} ImageInfo;

typedef struct ContainerRequest {
        const Node *node;
        const Runtime *runtime;
        const PodView *pod;
        const ContainerState *container;
        uint32_t attempt;
        const ImageInfo *image;
        const ReferencedObjects *objects;
        const MountPlan *mounts;
} ContainerRequest;
