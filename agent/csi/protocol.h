/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The methods and constants of the service csi.v1.Node. */
#pragma once

#include "csi.pb-c.h"
#include "grpc/client.h"

/* The kubelet's, for each call. */
#define CSI_TIMEOUT_USEC (2 * USEC_PER_MINUTE)

#define CSI_METHOD(name, request, response) \
        { "/csi.v1.Node/" name, &csi__##request##__descriptor, &csi__##response##__descriptor }

/* NodeServiceCapability.RPC.Type */
typedef enum CsiCapability {
        CSI_STAGE_UNSTAGE_VOLUME = 1,
        CSI_GET_VOLUME_STATS,
        CSI_EXPAND_VOLUME,
        CSI_VOLUME_CONDITION,
        CSI_SINGLE_NODE_MULTI_WRITER,
        CSI_VOLUME_MOUNT_GROUP,
        CSI_CAPABILITY_COUNT,
} CsiCapability;

typedef struct CsiCapabilities {
        bool has[CSI_CAPABILITY_COUNT];
} CsiCapabilities;

/* Whether a call that failed with this code has ended and has set nothing up. After any other failure the
 * driver may have done the work, or may still be at it. */
static inline bool csi_code_is_final(int code) {
        return code != GRPC_CANCELLED && code != GRPC_DEADLINE_EXCEEDED && code != GRPC_RESOURCE_EXHAUSTED &&
               code != GRPC_ABORTED && code != GRPC_UNAVAILABLE;
}
