/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a pod asks of its source: the manifest directory (agent/standalone) or the API server
 * (agent/cluster). A pod knows no more of its source than this. */
#pragma once

#include "api/pod/referenced-objects.h"
#include "pod-state/state.h"

typedef struct Pod Pod;

/* The parts of a pod's status in the API server that the node reads. */
typedef struct ApiPodStatus {
        bool is_terminal;        /* its phase is Succeeded or Failed, so the pod must never run again */
        ReportedRuns runs;       /* as an earlier agent reported them */
        json_t *readiness_gates; /* the status of each gate's condition, by its type; may be NULL */
        json_t *resource_claim_statuses; /* may be NULL */
        char *metadata;                  /* see metadata_format_volatile(); may be NULL */
} ApiPodStatus;

/* New resources that the node has no room for. A zeroed PendingResize means that there are none. */
typedef struct PendingResize {
        usec_t since; /* realtime */
        bool is_infeasible;
        char *message;
} PendingResize;

/* The parts of a pod's status that its source supplies. Any pointer may be NULL, and each is valid only
 * until the event loop's next turn. */
typedef struct PodSourceStatus {
        bool is_unscheduled;                    /* the standalone scheduler has not placed the pod yet */
        const char *wait_reason, *wait_message; /* why that scheduler makes it wait */
        const char *block_message;              /* explains START_BLOCKED_BY_SOURCE */
        const char *edit_problem;               /* why the manifest's new version cannot replace the pod */
        const ApiPodStatus *api;                /* NULL unless the API server lists the pod now */
        PendingResize pending_resize;
} PodSourceStatus;

typedef enum ClaimKind {
        CLAIM_PERSISTENT_VOLUME,
        CLAIM_RESOURCE,
} ClaimKind;

typedef struct ClaimFetch ClaimFetch;

/* Gets the claim and, for a PersistentVolumeClaim, its PersistentVolume. If either could not be read, it is
 * NULL and error says why. */
typedef void (*ClaimHandler)(void *userdata, const json_t *claim, const json_t *volume, const Error *error);

typedef struct AccountFetch AccountFetch;

/* The lifetime that is asked for a provider's token. It is the API server's default, which the kubelet's
 * providers get. */
#define ACCOUNT_TOKEN_SECONDS 3600

/* A zeroed AccountRequest asks for the pod's ServiceAccount. With an audience, it asks for a token of that
 * account, which is bound to the pod. */
typedef struct AccountRequest {
        const char *audience;
        const char *account_uid; /* the request fails if the account has been replaced since; may be NULL */
} AccountRequest;

/* Gets the ServiceAccount or the TokenRequest. If that is NULL, the failure says why. */
typedef void (*AccountHandler)(void *userdata, const json_t *object, const char *failure);

typedef struct PodSource {
        PodSourceStatus (*get_status)(const Pod *pod);
        /* Fills in where the pod's ConfigMaps, Secrets, tokens and Services come from. */
        void (*get_objects)(const Pod *pod, ReferencedObjects *objects);
        /* Called as the pod is freed, to release its source_data. */
        void (*detach)(Pod *pod);

        /* The rest may be NULL. */

        /* Lines to add to the pod's /etc/hosts. The caller frees them. NULL when out of memory. */
        char *(*get_hosts)(const Pod *pod);
        /* Reads a claim in the pod's namespace. -EOPNOTSUPP if the source has none to give. *handle must
         * stay where it is. It is cleared before the handler is called, and by any cancellation. */
        int (*fetch_claim)(const Pod *pod, ClaimKind kind, const char *name, ClaimHandler handler,
                           void *userdata, ClaimFetch **handle);
        void (*cancel_claim)(const Pod *pod, ClaimFetch *fetch);
        /* Called when the pod's volumes have all their files, and after each container is created. */
        void (*on_objects_used)(const Pod *pod);
        /* Called each time that the pod has planned its steps. */
        void (*on_planned)(Pod *pod);
        /* Called when the pod drops its back-offs, to try again what had failed. */
        void (*on_retry)(Pod *pod);
        /* For a pod that names a service account. -ENOTCONN unless the API server lists the pod. The handle
         * is as for fetch_claim. The fetch has no timeout. In an outage it gives the account that was
         * fetched last, and may then call the handler before it returns. */
        int (*fetch_account)(const Pod *pod, const AccountRequest *request, AccountHandler handler,
                             void *userdata, AccountFetch **handle);
        void (*cancel_account)(const Pod *pod, AccountFetch *fetch);
} PodSource;
