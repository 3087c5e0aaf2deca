/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device plugins that have registered on this node, and the devices that they list. A plugin registers
 * by calling kubelet.sock, or through the plugin registry. */
#pragma once

#include "grpc/server.h"
#include "plugin/registry.h"
#include "resource/store.h"

/* The reason of the event for a pod that cannot get its devices. */
#define REASON_FAILED_DEVICES "FailedAllocateDevices"

typedef struct DevicePlugin {
        struct DevicePlugins *owner;
        LIST_ENTRY(DevicePlugin) plugins;
        char *resource, *socket;
        GrpcChannel *channel;
        GrpcCall *call;
        Timer retry;
        Backoff backoff;

        bool is_connected; /* its ListAndWatch stream is open, and has sent a list */
        usec_t connected_at;
        bool pre_start_required, has_preferred_allocation;
        json_t *health; /* from the last list: an object that maps each device id to whether it is healthy */
        /* Likewise, an array of node ids for each device of which the plugin gives any. */
        json_t *numa_nodes;
} DevicePlugin;

struct DevicePlugins {
        DeviceStore *store;
        Callback on_connected; /* of any plugin */
        void *userdata;

        char *directory;
        GrpcServer *server;
        LIST_HEAD(, DevicePlugin) list;
};

/* The caller sets the first three members and zeroes the rest. An unusable directory is only logged. */
int device_plugins_start(DevicePlugins *plugins, PluginRegistry *registry, const char *directory);
void device_plugins_done(DevicePlugins *plugins);

/* NULL unless a plugin has registered for the resource since the agent started. */
DevicePlugin *device_plugins_find(const DevicePlugins *plugins, const char *resource);

/* No device of a disconnected plugin counts as healthy. */
bool device_plugin_is_healthy(const DevicePlugin *plugin, const char *id);

/* Whether one of a container's limits is for a device plugin's devices. */
bool device_plugins_serve(const DevicePlugins *plugins, const PodSpec *spec, const Resource *limit);

/* Fails unless the resource's plugin is connected. */
int device_plugins_check_connected(const DevicePlugins *plugins, const char *resource, Error *error);
/* Also fails unless the plugin has enough healthy devices for the whole pod that no other pod holds. */
int device_plugins_check_supply(const DevicePlugins *plugins, const PodSpec *spec, const char *resource,
                                Error *error);

/* See resource_manager_add_resources(). */
void device_plugins_add_resources(const DevicePlugins *plugins, Arena *arena, bool only_healthy,
                                  ResourceList *list);
