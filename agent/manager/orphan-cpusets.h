/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moves the running containers that no Pod owns off other containers' exclusive CPUs. Such are a kubelet's
 * pods until the API server has answered, which may itself need exclusive CPUs to start. */
#pragma once
#include "cri/listing.h"
#include "pod/context.h"

typedef struct OrphanContainer {
        char *id, *name, *pod_uid, *pod_name;
        uint32_t generation; /* of the cpuset that it was last given */
} OrphanContainer;

/* One with only the first four members set is ready for use. */
typedef struct OrphanCpusets {
        const PodContext *context;
        PodPredicate is_owned; /* whether a Pod has taken the pod over */
        Callback on_reply;
        void *userdata;

        ARRAY(OrphanContainer) containers;
        GrpcCall *call;
        OrphanContainer *updating;
        uint32_t sent_generation;
        bool has_failed; /* nothing more is sent until the next listing */
} OrphanCpusets;

void orphan_cpusets_done(OrphanCpusets *orphans);

/* Replaces the containers with those in the listing that are of a pod with one of the kubelet's sources. */
void orphan_cpusets_set(OrphanCpusets *orphans, const RuntimeListing *listing);

/* Starts the next update. Returns the name of a pod whose cpuset is still outdated, or NULL. */
const char *orphan_cpusets_sync(OrphanCpusets *orphans);
