/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The content of devices.json: which pod holds which devices, and what each DRA driver was asked to do.
 * checkpoint.c alone knows the stored format, which docs/internals/architecture.md describes. No I/O.
 *
 * Each struct with an arena keeps its strings there. */
#pragma once

#include "api/metadata.h"
#include "base/backoff.h"
#include "grpc/client.h"

/* The devices of one device plugin that one container holds. */
typedef struct DeviceAllocation {
        Arena arena;
        const char *container, *resource;
        StringList ids;

        json_t *edits; /* the plugin's answer to Allocate; NULL until it has come, and after a reboot */
        OptionalBool pre_start; /* whether the plugin required PreStartContainer when it answered */
} DeviceAllocation;

typedef struct PodDeviceInfo {
        TAILQ_ENTRY(PodDeviceInfo) pods;
        Arena arena;
        const char *uid;
        const char *namespace, *name; /* "" if only a kubelet's checkpoint had the pod */
        /* Maps each name in spec.resourceClaims to the claim's UID, or to "" if it needs no claim. */
        StringMap claims;
        ARRAY(DeviceAllocation) allocations;
        bool is_releasing;
} PodDeviceInfo;

/* A kubelet's checkpoint lacks the name that a claim has in spec.resourceClaims. So the key of an imported
 * claim in PodDeviceInfo.claims is this prefix followed by the claim's UID. */
#define IMPORTED_CLAIM_PREFIX ":"

/* One device in a driver's answer to NodePrepareResources. */
typedef struct PreparedDevice {
        StringList requests, cdi_ids;
        const char *pool, *name; /* may be "" or NULL */
} PreparedDevice;

typedef enum ClaimStage {
        CLAIM_STAGE_NEW,      /* the driver has not heard of the claim */
        CLAIM_STAGE_ASKED,    /* the driver may have been asked to prepare it, and so must unprepare it */
        CLAIM_STAGE_PREPARED, /* the driver has prepared it since the last boot */
} ClaimStage;

/* One driver's part of a ResourceClaim. */
typedef struct ClaimDriver {
        TAILQ_ENTRY(ClaimDriver) drivers;
        struct ClaimInfo *claim;
        const char *name;
        StringList devices; /* "POOL/DEVICE", as the scheduler allocated them */
        ClaimStage stage;
        ARRAY(PreparedDevice) prepared;

        /* Not stored: dra.c's current attempt to prepare or unprepare. */
        struct DeviceStore *store;
        GrpcCall *call;
        Backoff backoff;
        char *failure;
} ClaimDriver;

typedef struct ClaimInfo {
        TAILQ_ENTRY(ClaimInfo) claims;
        Arena arena;
        const char *uid, *namespace, *name;
        TAILQ_HEAD(, ClaimDriver) drivers;

        bool is_imported;  /* from a kubelet's checkpoint, and so without its drivers' devices */
        bool is_releasing; /* no pod uses it; each driver is removed once it has unprepared the claim */
} ClaimInfo;

/* It must not move in memory. */
typedef struct DeviceCheckpoint {
        Arena arena;
        const char *boot_id;
        StringList resources; /* every extended resource for which a device plugin has ever registered */
        TAILQ_HEAD(, PodDeviceInfo) pods;
        TAILQ_HEAD(, ClaimInfo) claims;
} DeviceCheckpoint;

/* Fills a zeroed checkpoint. If the text is of another boot, the answers of drivers and plugins are dropped,
 * so that they are asked again for the same devices. Fails like checkpoint_parse(), and then leaves a valid,
 * empty checkpoint; or with -ENOMEM. */
int device_checkpoint_parse(DeviceCheckpoint *checkpoint, const char *text, const char *boot_id);
char *device_checkpoint_format(const DeviceCheckpoint *checkpoint);
void device_checkpoint_done(DeviceCheckpoint *checkpoint);

/* Below, a function that finds returns NULL if there is no match, and one that adds fails only for lack of
 * memory. A resource or a pod may be added again, but not a claim. */

bool device_checkpoint_has_resource(const DeviceCheckpoint *checkpoint, const char *resource);
int device_checkpoint_add_resource(DeviceCheckpoint *checkpoint, const char *resource);

PodDeviceInfo *pod_device_info_find(const DeviceCheckpoint *checkpoint, const char *uid);
/* Also fills in the names of a pod that lacks them. */
PodDeviceInfo *pod_device_info_add(DeviceCheckpoint *checkpoint, const Metadata *metadata);
void pod_device_info_remove(DeviceCheckpoint *checkpoint, PodDeviceInfo *pod);
int pod_device_info_add_claim(PodDeviceInfo *pod, const char *name, const char *claim_uid);

/* The pod may be NULL. An allocation moves when another is added to its pod or removed. */
DeviceAllocation *device_allocation_find(const PodDeviceInfo *pod, const char *container,
                                         const char *resource);
/* Replaces the container's allocation of that resource, if it has one. The ids are an array of strings. */
DeviceAllocation *device_allocation_add(PodDeviceInfo *pod, const char *container, const char *resource,
                                        const json_t *ids);
void device_allocation_remove(PodDeviceInfo *pod, DeviceAllocation *allocation);

ClaimInfo *claim_info_find(const DeviceCheckpoint *checkpoint, const char *uid);
ClaimInfo *claim_info_add(DeviceCheckpoint *checkpoint, const Metadata *metadata);
void claim_info_remove(DeviceCheckpoint *checkpoint, ClaimInfo *claim);

/* "devices" has an array of "POOL/DEVICE" for each driver. Drivers that stay keep their stage. */
int claim_info_set_devices(ClaimInfo *claim, const json_t *devices);
bool claim_info_has_devices(const ClaimInfo *claim, const json_t *devices);

/* Records the driver's answer, which is an array of prepared_device_to_json(). */
int claim_driver_set_prepared(ClaimDriver *driver, const json_t *devices);
/* Cancels the driver's call. */
void claim_driver_remove(ClaimDriver *driver);

/* Returns NULL if a string is not UTF-8, and so could not be stored. */
json_t *prepared_device_to_json(const PreparedDevice *device);

/* A view of a repeated string field of a protobuf message. */
#define PROTO_STRINGS(message, field) \
        ((StringList){ (const char **) (message)->field, (message)->n_##field })
