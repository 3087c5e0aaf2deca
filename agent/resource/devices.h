/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's devices, from DRA drivers and device plugins, and which pod holds which.
 *
 * A pod says what it wants and looks again whenever on_change is called. Whatever a driver is asked to do is
 * on the disk first, so that a restarted agent can finish it or undo it. */
#pragma once

#include "api/pod/spec.h"
#include "base/error.h"
#include "grpc/client.h"

typedef struct Devices Devices;

typedef struct DevicePaths {
        const char *ledger;   /* a file */
        const char *root;     /* the kubelet's, with its checkpoint of claims */
        const char *registry; /* where drivers put their sockets */
        const char *plugins;  /* where device plugins look for the kubelet's */
} DevicePaths;

/* Plugins have it built in, so it does not follow --root-dir. */
#define DEVICE_PLUGIN_DIR "/var/lib/kubelet/device-plugins"

/* on_change is called from the event loop. A directory that cannot be used is only logged. */
int devices_new(sd_event *event, const DevicePaths *paths, TimerHandler on_change, void *userdata,
                Devices **ret);
Devices *devices_free(Devices *devices);

/* The first entry of the pod's resourceClaims that it has not joined yet, or NULL. */
const PodResourceClaim *devices_missing_claim(const Devices *devices, const PodSpec *spec);

/* claim is the ResourceClaim, or NULL for an entry that needs none. */
int devices_join_claim(Devices *devices, const PodSpec *spec, const PodResourceClaim *entry,
                       const json_t *claim, Error *error);

typedef enum Progress {
        PROGRESS_DONE,
        PROGRESS_PENDING,
        PROGRESS_FAILING, /* and is tried again */
} Progress;

/* Each of these three says in the error what a pod that is not done waits for. */

/* For the claims that it has joined. */
Progress devices_prepare_claims(Devices *devices, const PodSpec *spec, Error *error);

/* For its limits on extended resources. */
Progress devices_allocate(Devices *devices, PodSpec *spec, Error *error);

/* Whether a plugin has come since for a resource of the container's, so that it must ask again. */
bool devices_are_owed(const Devices *devices, const PodSpec *spec, const ContainerSpec *container);

/* For a pod of which nothing runs. It is done once each claim that it was the last to use is unprepared. */
Progress devices_release(Devices *devices, const char *pod_uid, Error *error);

bool devices_are_held_by(const Devices *devices, const char *pod_uid);

/* Releases the devices of pods that are not on the node. */
void devices_release_strays(Devices *devices, bool (*is_present)(const char *pod_uid, void *userdata),
                            void *userdata);

/* For a container of a pod that has its devices; see edits.h. It shares nothing. NULL when out of memory. */
json_t *devices_edits(const Devices *devices, const PodSpec *spec, const ContainerSpec *container);

/* Calls PreStartContainer of the next plugin that wants it. Start *cursor at 0. Returns 0 when none is left.
 */
int devices_pre_start(Devices *devices, const PodSpec *spec, const ContainerSpec *container, size_t *cursor,
                      GrpcHandler handler, void *userdata, GrpcCall **handle, Error *error);

/* Adds each plugin's resource to a list: all its devices, or only the healthy ones. */
void devices_add_resources(const Devices *devices, Arena *arena, bool only_healthy, ResourceList *list);

/* Monotonic: since when a DRA driver is not registered, or USEC_INFINITY while it is. With NULL, when the
 * last one went or else the agent started. */
usec_t devices_driver_absent_since(const Devices *devices, const char *name);

/* For the control socket. */
json_t *devices_report(const Devices *devices);
