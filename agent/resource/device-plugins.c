/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/device-plugins.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "api/pod/resources.h"
#include "base/file.h"
#include "base/log.h"
#include "resource/device-selection.h"

#define CALL_TIMEOUT_USEC (10 * USEC_PER_SEC)

static const GrpcMethod registration =
        PLUGIN_METHOD("/v1beta1.Registration/Register", register_request, empty);
static const GrpcMethod get_options =
        PLUGIN_METHOD("/v1beta1.DevicePlugin/GetDevicePluginOptions", empty, device_plugin_options);
static const GrpcMethod list_and_watch = PLUGIN_METHOD("/v1beta1.DevicePlugin/ListAndWatch", empty,
                                                       list_and_watch_response, .is_stream = true);

static void plugin_free(DevicePlugin *plugin) {
        LIST_REMOVE(plugin, plugins);
        grpc_call_cancel(plugin->call);
        grpc_channel_free(plugin->channel);
        timer_done(&plugin->retry);
        json_decref(plugin->health);
        json_decref(plugin->numa_nodes);
        free(plugin->resource);
        free(plugin->socket);
        free(plugin);
}

static void on_disconnected(DevicePlugin *plugin, const char *why) {
        if (plugin->is_connected || plugin->backoff.delay == PLUGIN_RETRY_FIRST_USEC)
                log_warning("The device plugin for %s does not answer: %s", plugin->resource, why);
        if (plugin->is_connected)
                device_store_schedule_sync(plugin->owner->store);
        if (plugin->is_connected && clock_monotonic() - plugin->connected_at > PLUGIN_RECONNECT_LIMIT_USEC)
                plugin->backoff = (Backoff){};
        plugin->is_connected = false;

        /* A plugin that restarts registers again. While its socket exists, it may only have dropped the
         * connection. */
        if (plugin->backoff.delay == 0 || access(plugin->socket, F_OK) == 0)
                timer_set(&plugin->retry, backoff_extend_jittered(&plugin->backoff, PLUGIN_RETRY_FIRST_USEC,
                                                                  PLUGIN_RECONNECT_LIMIT_USEC));
}

static json_t *numa_nodes_of_devices(const Plugin__ListAndWatchResponse *list) {
        json_t *all = json_object();

        for (size_t i = 0; i < list->n_devices; i++) {
                const Plugin__Device *device = list->devices[i];

                for (size_t k = 0; device->topology && k < device->topology->n_nodes; k++)
                        (void) json_array_append_new(json_ensure_array(all, device->id),
                                                     json_integer(device->topology->nodes[k]->id));
        }
        return all;
}

static void on_device_list(void *userdata, const GrpcReply *reply) {
        const Plugin__ListAndWatchResponse *list = reply->response;
        _cleanup_json_ json_t *health = json_object();
        DevicePlugin *plugin = userdata;

        if (!list) {
                on_disconnected(plugin, reply->message);
                return;
        }

        for (size_t i = 0; i < list->n_devices; i++)
                if (!isempty(list->devices[i]->id))
                        (void) json_object_set_new(health, list->devices[i]->id,
                                                   json_boolean(streq(list->devices[i]->health, "Healthy")));
        json_replace(&plugin->numa_nodes, numa_nodes_of_devices(list));
        if (plugin->is_connected && json_equal(health, plugin->health))
                return;

        if (!plugin->is_connected) {
                log_info("The device plugin for %s has %zu devices.", plugin->resource,
                         json_object_size(health));
                plugin->connected_at = clock_monotonic();
                plugin->owner->on_connected(plugin->owner->userdata);
        }
        json_replace(&plugin->health, TAKE_PTR(health));
        plugin->is_connected = true;
        device_store_schedule_sync(plugin->owner->store);
}

static void on_options(void *userdata, const GrpcReply *reply) {
        const Plugin__DevicePluginOptions *options = reply->response;
        DevicePlugin *plugin = userdata;

        if (!options) {
                on_disconnected(plugin, reply->message);
                return;
        }
        plugin->pre_start_required = options->pre_start_required;
        plugin->has_preferred_allocation = options->get_preferred_allocation_available;
        if (grpc_call(plugin->channel, &list_and_watch, &(Plugin__Empty) PLUGIN__EMPTY__INIT, USEC_INFINITY,
                      on_device_list, plugin, &plugin->call) < 0)
                on_disconnected(plugin, "out of memory");
}

static void connect_plugin(void *userdata) {
        DevicePlugin *plugin = userdata;

        if (grpc_call(plugin->channel, &get_options, &(Plugin__Empty) PLUGIN__EMPTY__INIT, CALL_TIMEOUT_USEC,
                      on_options, plugin, &plugin->call) < 0)
                on_disconnected(plugin, "out of memory");
}

static int add_plugin(DevicePlugins *plugins, const char *resource, const char *socket, Error *error) {
        DevicePlugin *old = device_plugins_find(plugins, resource), *plugin;
        int r;

        if (!resource_is_extended(resource) || !label_key_is_valid(resource))
                return error_set(
                        error, -EINVAL,
                        "\"%s\" is no name for an extended resource; use DOMAIN/NAME, as in example.com/gpu",
                        resource);

        plugin = malloc(sizeof(DevicePlugin));
        if (!plugin)
                return error_set(error, -ENOMEM, "%m");
        *plugin = (DevicePlugin){ plugins, .resource = strdup(resource), .socket = strdup(socket),
                                  .channel = grpc_channel_new(plugins->store->event, NULL, NULL) };
        LIST_INSERT_HEAD(&plugins->list, plugin, plugins);
        r = plugin->resource && plugin->socket && plugin->channel
                    ? grpc_channel_set_path(plugin->channel, socket)
                              ?: timer_init(&plugin->retry, plugins->store->event, connect_plugin, plugin)
                    : -ENOMEM;
        if (r >= 0 && !device_checkpoint_has_resource(&plugins->store->checkpoint, resource)) {
                r = device_checkpoint_add_resource(&plugins->store->checkpoint, resource);
                device_store_mark_changed(plugins->store);
        }
        if (r < 0) {
                plugin_free(plugin);
                return error_set(error, r, "cannot use the endpoint \"%s\": %m", socket);
        }

        if (old) {
                plugin->health = TAKE_PTR(old->health);
                plugin_free(old);
        }
        connect_plugin(plugin);
        device_store_schedule_sync(plugins->store);
        return 0;
}

static int on_register(void *userdata, const void *message, Arena *arena, void *response, Error *error) {
        const Plugin__RegisterRequest *request = message;
        DevicePlugins *plugins = userdata;
        int r;

        if (!streq(request->version, "v1beta1"))
                r = error_set(error, -EPROTONOSUPPORT, "it has version \"%s\", and keelet needs v1beta1",
                              request->version);
        else if (isempty(request->endpoint) || strstr(request->endpoint, ".."))
                r = error_set(error, -EINVAL, "its endpoint must name a socket in %s", plugins->directory);
        else
                r = add_plugin(plugins, request->resource_name,
                               FILE_PATH("%s/%s", plugins->directory, request->endpoint), error);
        if (r < 0)
                log_warning("Refusing a device plugin: %s.", error->message);
        return r;
}

static int on_registry_plugin(void *userdata, const char *socket, const char *endpoint,
                              const Plugin__PluginInfo *info, Error *error) {
        for (size_t i = 0; i < info->n_supported_versions; i++)
                if (streq(info->supported_versions[i], "v1beta1"))
                        return add_plugin(userdata, info->name, endpoint, error);
        return error_set(error, -EPROTONOSUPPORT, "keelet needs version v1beta1");
}

static const GrpcRoute routes[] = { { &registration, on_register }, {} };

/* Removes every socket first: plugins register again when they see their own socket go, or a new
 * kubelet.sock. */
static int serve_registration(DevicePlugins *plugins) {
        _cleanup_(names_done) Names names = {};
        int r = directory_make(plugins->directory, 0750) ?: directory_list(plugins->directory, &names);

        FOREACH_ITEM(name, names) {
                _cleanup_free_ char *path = text_printf("%s/%s", plugins->directory, *name);
                struct stat st;

                if (path && lstat(path, &st) == 0 && S_ISSOCK(st.st_mode))
                        (void) unlink(path);
        }
        return r
                       ?: grpc_server_new(plugins->store->event,
                                          FILE_PATH("%s/kubelet.sock", plugins->directory), routes, plugins,
                                          &plugins->server);
}

int device_plugins_start(DevicePlugins *plugins, PluginRegistry *registry, const char *directory) {
        int r = text_replace(&plugins->directory, directory);

        if (r < 0)
                return r;
        r = serve_registration(plugins);
        if (r < 0)
                log_warning_errno(r, "Cannot listen in %s, so no device plugin can register: %m", directory);
        return plugin_registry_add_handler(
                registry, (PluginHandler){ "DevicePlugin", on_registry_plugin, .userdata = plugins });
}

void device_plugins_done(DevicePlugins *plugins) {
        free(plugins->directory);
        grpc_server_free(plugins->server);
        for (DevicePlugin *plugin = LIST_FIRST(&plugins->list), *next; plugin; plugin = next) {
                next = LIST_NEXT(plugin, plugins);
                plugin_free(plugin);
        }
}

DevicePlugin *device_plugins_find(const DevicePlugins *plugins, const char *resource) {
        FOREACH_LIST(plugin, &plugins->list, plugins)
                if (streq(plugin->resource, resource))
                        return plugin;
        return NULL;
}

bool device_plugin_is_healthy(const DevicePlugin *plugin, const char *id) {
        return plugin->is_connected && json_is_true(json_object_get(plugin->health, id));
}

/* In a cluster, a resource for which no plugin has ever registered is one that only the scheduler counts. */
bool device_plugins_serve(const DevicePlugins *plugins, const PodSpec *spec, const Resource *limit) {
        return resource_is_extended(limit->name) && limit->quantity.nanos > 0 &&
               !pod_claims_extended_resource(spec, limit->name) &&
               (!spec->assigned || device_checkpoint_has_resource(&plugins->store->checkpoint, limit->name));
}

int device_plugins_check_connected(const DevicePlugins *plugins, const char *resource, Error *error) {
        const DevicePlugin *plugin = device_plugins_find(plugins, resource);

        return plugin && plugin->is_connected
                       ? 0
                       : error_set(error, -ENOTCONN,
                                   "no device plugin offers %s; check that it runs on this node", resource);
}

int device_plugins_check_supply(const DevicePlugins *plugins, const PodSpec *spec, const char *resource,
                                Error *error) {
        int64_t needed = quantity_to_units(pod_aggregate(spec, BOUND_LIMIT, resource).total);
        const DeviceCheckpoint *checkpoint = &plugins->store->checkpoint;
        int r = device_plugins_check_connected(plugins, resource, error);
        _cleanup_json_ json_t *usable = NULL;

        if (r < 0)
                return r;
        usable = device_selection_free_ids(checkpoint, pod_device_info_find(checkpoint, spec->metadata.uid),
                                           resource, device_plugins_find(plugins, resource)->health);
        if ((int64_t) json_object_size(usable) >= needed)
                return 0;
        return error_set(error, -ENOSPC,
                         "the pod needs %" PRIi64
                         " of %s, and %zu are healthy and free; see \"keelctl get devices\"",
                         needed, resource, json_object_size(usable));
}

void device_plugins_add_resources(const DevicePlugins *plugins, Arena *arena, bool only_healthy,
                                  ResourceList *list) {
        FOREACH_ITEM(resource, plugins->store->checkpoint.resources) {
                const DevicePlugin *plugin = device_plugins_find(plugins, *resource);
                int64_t count = 0;

                FOREACH_JSON_MEMBER(id, value, plugin ? plugin->health : NULL)
                        count += !only_healthy || device_plugin_is_healthy(plugin, id);
                if (resource_is_extended(*resource))
                        (void) resource_add_missing(arena, list, *resource,
                                                    quantity_from_millis(count * 1000));
        }
}
