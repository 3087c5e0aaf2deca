/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device plugins that have registered, and the devices that they list. */
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "resource/parts.h"

#define CALL_TIMEOUT_USEC (10 * USEC_PER_SEC)

static const GrpcMethod registration =
        PLUGIN_METHOD("/v1beta1.Registration/Register", register_request, empty);
static const GrpcMethod get_options =
        PLUGIN_METHOD("/v1beta1.DevicePlugin/GetDevicePluginOptions", empty, options);
static const GrpcMethod list_and_watch =
        PLUGIN_METHOD("/v1beta1.DevicePlugin/ListAndWatch", empty, devices, .is_stream = true);

static void plugin_free(Plugin *plugin) {
        LIST_REMOVE(plugin, plugins);
        grpc_call_cancel(plugin->call);
        grpc_channel_free(plugin->channel);
        timer_done(&plugin->retry);
        json_decref(plugin->health);
        free(plugin->resource);
        free(plugin->socket);
        free(plugin);
}

static void lose(Plugin *plugin, const char *why) {
        if (plugin->is_up || plugin->backoff.delay == RETRY_FIRST_USEC)
                log_warning("The device plugin for %s does not answer: %s", plugin->resource, why);
        if (plugin->is_up)
                devices_stir(plugin->devices);
        if (plugin->is_up && clock_monotonic() - plugin->up_since > RECONNECT_LIMIT_USEC)
                plugin->backoff = (Backoff){};
        plugin->is_up = false;

        /* It registers again when it comes back. Until its socket is gone, it may only have stumbled. */
        if (plugin->backoff.delay == 0 || access(plugin->socket, F_OK) == 0)
                timer_set(&plugin->retry,
                          backoff_extend_jittered(&plugin->backoff, RETRY_FIRST_USEC, RECONNECT_LIMIT_USEC));
}

static void on_devices(void *userdata, const GrpcReply *reply) {
        const Plugin__Devices *list = reply->response;
        _cleanup_json_ json_t *health = json_object();
        Plugin *plugin = userdata;

        if (!list) {
                lose(plugin, reply->message);
                return;
        }

        for (size_t i = 0; i < list->n_devices; i++)
                if (!isempty(list->devices[i]->id))
                        (void) json_object_set_new(health, list->devices[i]->id,
                                                   json_boolean(streq(list->devices[i]->health, "Healthy")));
        if (plugin->is_up && json_equal(health, plugin->health))
                return;

        if (!plugin->is_up) {
                log_info("The device plugin for %s has %zu devices.", plugin->resource,
                         json_object_size(health));
                plugin->up_since = clock_monotonic();
                errands_retry_now(plugin->devices);
        }
        json_decref(plugin->health);
        plugin->health = TAKE_PTR(health);
        plugin->is_up = true;
        devices_stir(plugin->devices);
}

static void on_options(void *userdata, const GrpcReply *reply) {
        const Plugin__Options *options = reply->response;
        Plugin *plugin = userdata;

        if (!options) {
                lose(plugin, reply->message);
                return;
        }
        plugin->wants_pre_start = options->wants_pre_start;
        plugin->has_preferences = options->has_preferences;
        if (grpc_call(plugin->channel, &list_and_watch, &(Plugin__Empty) PLUGIN__EMPTY__INIT, USEC_INFINITY,
                      on_devices, plugin, &plugin->call) < 0)
                lose(plugin, "out of memory");
}

static void connect_plugin(void *userdata) {
        Plugin *plugin = userdata;

        if (grpc_call(plugin->channel, &get_options, &(Plugin__Empty) PLUGIN__EMPTY__INIT, CALL_TIMEOUT_USEC,
                      on_options, plugin, &plugin->call) < 0)
                lose(plugin, "out of memory");
}

int plugins_add(Devices *devices, const char *resource, const char *socket, Error *error) {
        Plugin *old = plugin_find(devices, resource), *plugin;
        int r;

        if (!resource_is_extended(resource) || !label_key_is_valid(resource))
                return error_set(
                        error, -EINVAL,
                        "\"%s\" is no name for an extended resource; use DOMAIN/NAME, as in example.com/gpu",
                        resource);

        plugin = malloc(sizeof(Plugin));
        if (!plugin)
                return error_set(error, -ENOMEM, "%m");
        *plugin = (Plugin){ devices, .resource = strdup(resource), .socket = strdup(socket),
                            .channel = grpc_channel_new(devices->event, NULL, NULL) };
        LIST_INSERT_HEAD(&devices->plugins, plugin, plugins);
        r = plugin->resource && plugin->socket && plugin->channel
                    ? grpc_channel_set_path(plugin->channel, socket)
                              ?: timer_init(&plugin->retry, devices->event, connect_plugin, plugin)
                    : -ENOMEM;
        if (r >= 0 && !json_has_string(devices->ledger.resources, resource)) {
                r = json_array_append_new(devices->ledger.resources, json_string(resource)) < 0 ? -ENOMEM
                                                                                                : 0;
                ledger_touch(devices);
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
        devices_stir(devices);
        return 0;
}

static int on_register(void *userdata, const void *message, Error *error) {
        const Plugin__RegisterRequest *request = message;
        Devices *devices = userdata;
        int r;

        if (!streq(request->version, "v1beta1"))
                r = error_set(error, -EPROTONOSUPPORT, "it has version \"%s\", and keelet needs v1beta1",
                              request->version);
        else if (isempty(request->endpoint) || strstr(request->endpoint, ".."))
                r = error_set(error, -EINVAL, "its endpoint must name a socket in %s", devices->plugin_dir);
        else
                r = plugins_add(devices, request->resource,
                                FILE_PATH("%s/%s", devices->plugin_dir, request->endpoint), error);
        if (r < 0)
                log_warning("Refusing a device plugin: %s.", error->message);
        return r;
}

/* Plugins register again when they see their own socket go, or a new one of the kubelet's. */
int plugins_listen(Devices *devices) {
        _cleanup_(names_done) Names names = {};
        int r = directory_make(devices->plugin_dir, 0750) ?: directory_list(devices->plugin_dir, &names);

        FOREACH_ITEM(name, names) {
                _cleanup_free_ char *path = text_printf("%s/%s", devices->plugin_dir, *name);
                struct stat st;

                if (path && lstat(path, &st) == 0 && S_ISSOCK(st.st_mode))
                        (void) unlink(path);
        }
        return r
                       ?: grpc_server_new(devices->event, FILE_PATH("%s/kubelet.sock", devices->plugin_dir),
                                          &registration, on_register, devices, &devices->server);
}

void plugins_done(Devices *devices) {
        grpc_server_free(devices->server);
        for (Plugin *plugin = LIST_FIRST(&devices->plugins), *next; plugin; plugin = next) {
                next = LIST_NEXT(plugin, plugins);
                plugin_free(plugin);
        }
}

Plugin *plugin_find(const Devices *devices, const char *resource) {
        Plugin *plugin;

        LIST_FOREACH(plugin, &devices->plugins, plugins)
                if (streq(plugin->resource, resource))
                        return plugin;
        return NULL;
}

bool plugin_is_healthy(const Plugin *plugin, const char *id) {
        return plugin && plugin->is_up && id && json_is_true(json_object_get(plugin->health, id));
}

void devices_add_resources(const Devices *devices, Arena *arena, bool only_healthy, ResourceList *list) {
        FOREACH_JSON(item, devices->ledger.resources) {
                const char *resource = json_string_value(item), *id;
                const Plugin *plugin = plugin_find(devices, resource);
                int64_t count = 0;
                json_t *value;

                json_object_foreach(plugin ? plugin->health : NULL, id, value)
                        count += !only_healthy || plugin_is_healthy(plugin, id);
                if (resource && resource_is_extended(resource))
                        (void) resource_add_missing(arena, list, resource,
                                                    quantity_from_millis(count * 1000));
        }
}
