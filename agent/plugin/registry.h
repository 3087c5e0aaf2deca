/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet's plugin registration. A plugin puts a socket into the registration directory. The registry
 * finds the socket, calls GetInfo on it, passes the answer to the handler for the plugin's type, and tells
 * the plugin whether the handler accepted it. */
#pragma once

#include "base/error.h"
#include "grpc/client.h"
#include "plugin.pb-c.h"

/* The back-off between attempts to reach a plugin. The limit is long, because the socket of a plugin that
 * crashed may stay for good. */
#define PLUGIN_RETRY_FIRST_USEC USEC_PER_SEC
#define PLUGIN_RECONNECT_LIMIT_USEC (5 * USEC_PER_MINUTE)

/* Initializes a GrpcMethod with two messages of plugin.proto, named in lower case. */
#define PLUGIN_METHOD(path, request, response, ...) \
        { path, &plugin__##request##__descriptor, &plugin__##response##__descriptor, __VA_ARGS__ }

typedef struct PluginRegistry PluginRegistry;

/* A plugin is identified by the path of its registration socket. */
typedef struct PluginHandler {
        const char *type; /* as in PluginInfo, such as "DRAPlugin" */

        /* The endpoint is the socket of the plugin's own service. A failure refuses the plugin, which is
         * sent the error's message. */
        int (*add)(void *userdata, const char *socket, const char *endpoint, const Plugin__PluginInfo *info,
                   Error *error);
        /* Called when an accepted plugin's socket has gone or its connection has ended. May be NULL. */
        void (*remove)(void *userdata, const char *socket);
        void *userdata;
} PluginHandler;

/* A directory that cannot be created is only logged. */
int plugin_registry_new(sd_event *event, const char *directory, PluginRegistry **ret);
/* Calls no handler. */
PluginRegistry *plugin_registry_free(PluginRegistry *registry);

/* Add every handler before the event loop runs, because a plugin of a type without one is refused. */
int plugin_registry_add_handler(PluginRegistry *registry, PluginHandler handler);
