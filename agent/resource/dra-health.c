/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/dra-health.h"

#include "plugin/registry.h"

#define DEFAULT_SECONDS 30
#define MESSAGE_BYTES_MAX 1024 /* the API's limit */

static const GrpcMethod watch_method = { "/v1alpha1.DRAResourceHealth/NodeWatchResources",
                                         &plugin__empty__descriptor,
                                         &plugin__node_watch_resources_response__descriptor,
                                         .is_stream = true };

static FieldPath device_key(const char *pool, const char *device) {
        return field_path("%s/%s", strempty(pool), strempty(device));
}

static json_t *message_json(const char *message) {
        _cleanup_json_ json_t *valid = json_text(message);
        const char *text = strempty(json_string_value(valid));
        size_t length = MIN(strlen(text), (size_t) MESSAGE_BYTES_MAX);

        while ((text[length] & 0xc0) == 0x80) /* within a character */
                length--;
        return length > 0 ? json_stringn(text, length) : NULL;
}

static void record(DraHealth *health, const Plugin__DeviceHealth *report) {
        FieldPath key = device_key(report->device->pool_name, report->device->device_name);
        int64_t seconds = report->health_check_timeout_seconds > 0
                                  ? MIN(report->health_check_timeout_seconds, INT32_MAX)
                                  : DEFAULT_SECONDS;
        json_t *entry = json_pack("{s:s, s:o*}", "health",
                                  report->health == 1   ? "Healthy"
                                  : report->health == 2 ? "Unhealthy"
                                                        : "Unknown",
                                  "message", message_json(report->message));
        usec_t expiry = clock_monotonic() + seconds * USEC_PER_SEC;

        if (!json_equal(entry, json_object_get(health->devices, key.text)) ||
            expiry < json_get_integer(health->expiries, key.text))
                device_store_schedule_sync(health->store);
        (void) json_object_set_new(health->devices, key.text, entry);
        (void) json_object_set_new(health->expiries, key.text, json_integer(expiry));
}

static void on_report(void *userdata, const GrpcReply *reply) {
        const Plugin__NodeWatchResourcesResponse *response = reply->response;
        DraHealth *health = userdata;

        if (!response) {
                health->is_unsupported = reply->code == GRPC_UNIMPLEMENTED;
                (void) json_object_clear(health->devices);
                (void) json_object_clear(health->expiries);
                device_store_back_off(health->store, &health->retry);
                return;
        }
        for (size_t i = 0; i < response->n_devices; i++)
                if (response->devices[i]->device)
                        record(health, response->devices[i]);
}

void dra_health_sync(DraHealth *health, DeviceStore *store, GrpcChannel *channel) {
        const char *key;
        json_t *expiry;
        void *next;

        if (!health->store)
                *health = (DraHealth){ store, .devices = json_object(), .expiries = json_object() };

        json_object_foreach_safe(health->expiries, next, key, expiry)
                if (device_store_is_due(store, &(Backoff){ .until = json_integer_value(expiry) })) {
                        (void) json_object_del(health->devices, key);
                        (void) json_object_del(health->expiries, key);
                }

        if (!health->call && !health->is_unsupported && device_store_is_due(store, &health->retry) &&
            grpc_call(channel, &watch_method, &(Plugin__Empty) PLUGIN__EMPTY__INIT, USEC_INFINITY, on_report,
                      health, &health->call) < 0)
                device_store_back_off(store, &health->retry);
}

void dra_health_done(DraHealth *health) {
        grpc_call_cancel(health->call);
        json_decref(health->devices);
        json_decref(health->expiries);
        *health = (DraHealth){};
}

const json_t *dra_health_find(const DraHealth *health, const char *pool, const char *device) {
        return json_object_get(health->devices, device_key(pool, device).text);
}
