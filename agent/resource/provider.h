/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A resource provider gives pods one kind of the node's resources. To add one, define its ResourceProvider
 * in a file of its own, and add a row to the table in resource/manager.c. */
#pragma once

#include "api/pod/spec.h"
#include "base/error.h"
#include "base/progress.h"
#include "node/node.h"

typedef struct DeviceStore DeviceStore;
typedef struct DevicePlugins DevicePlugins;
typedef struct PluginRegistry PluginRegistry;
typedef struct TopologyManager TopologyManager;

typedef struct ResourcePaths {
        const char *checkpoint; /* keelet's devices.json */
        const char *root;       /* the kubelet's root directory, which has its checkpoint of claims */
        const char *plugins;    /* the directory in which device plugins look for kubelet.sock */
} ResourcePaths;

/* What a provider may use. It lasts as long as the provider. */
typedef struct ProviderContext {
        const Node *node;
        DeviceStore *store;
        PluginRegistry *registry;

        /* Devices are aligned with CPUs and memory, so these two providers read each other's state. */
        const DevicePlugins *device_plugins;
        const TopologyManager *topology;
} ProviderContext;

/* Why a pod does not have its resources yet. */
typedef struct PrepareStatus {
        Error error;
        /* With PROGRESS_FAILING, for the pod's event: the reason, and the start of the message. */
        const char *reason, *prefix;
        /* The kubelet would not admit the pod, and nothing is about to make room for it. */
        bool is_rejection;
} PrepareStatus;

typedef bool (*PodPredicate)(const char *pod_uid, void *userdata);

/* No operation blocks. A provider that has got further calls device_store_schedule_sync(), after which each
 * waiting pod calls prepare() or release() again. */
typedef struct ResourceProvider {
        /* The PrepareStatus's reason and prefix, unless prepare() sets others. */
        const char *event_reason, *event_prefix;

        /* The state starts zeroed and does not move. done() is called even if init() has failed. */
        size_t state_size;
        int (*init)(void *state, const ProviderContext *context, const ResourcePaths *paths);
        void (*done)(void *state);

        /* Starts the calls that can be made now. Runs after each change, and when a back-off ends. May be
         * NULL. */
        void (*sync)(void *state);

        /* Gets the pod what its spec asks for. The pod's sandbox waits until this is done. */
        Progress (*prepare)(void *state, PodSpec *spec, PrepareStatus *status);
        /* Adds a container's share of that to the edits of its CRI request; see resource/edits.h. May be
         * NULL. */
        void (*add_edits)(const void *state, const PodSpec *spec, const ContainerSpec *container,
                          json_t *edits);
        /* Undoes prepare(), even an unfinished one. Nothing of the pod runs any more. */
        Progress (*release)(void *state, const char *pod_uid, Error *error);

        /* For a provider that keeps its pods elsewhere than in the store's checkpoint; else NULL. */
        bool (*has_pod)(const void *state, const char *pod_uid);
        void (*release_orphans)(void *state, PodPredicate is_present, void *userdata);
} ResourceProvider;
