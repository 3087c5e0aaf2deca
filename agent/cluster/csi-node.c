/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/csi-node.h"

#include "base/log.h"

#define CSI_NODES_PATH "/apis/storage.k8s.io/v1/csinodes"
#define ANNOTATION_NODE_IDS "csi.volume.kubernetes.io/nodeid"

#define FOREACH_DRIVER(driver, csi_node) \
        FOREACH_LIST(driver, &csi_manager_drivers((csi_node)->cluster->csi)->list, drivers)

void csi_node_check_soon(CsiNode *csi_node) {
        timer_set(&csi_node->timer, 0);
}

void csi_node_observe(CsiNode *csi_node, const json_t *node) {
        const char *text = json_get_string(json_object_get(json_object_get(node, "metadata"), "annotations"),
                                           ANNOTATION_NODE_IDS);

        json_replace(&csi_node->node_ids, json_loads(strempty(text), 0, NULL));
        csi_node_check_soon(csi_node);
}

/* Whether the driver may be published. Volumes would be attached in the wrong place if a topology label of
 * the Node had another value. */
static bool is_publishable(CsiNode *csi_node, const CsiDriver *driver) {
        FOREACH_JSON_MEMBER(key, value, driver->topology) {
                const char *present = string_map_get(&csi_node->cluster->state->labels, key);
                Error conflict;

                if (!present || streq(present, json_string_value(value)))
                        continue;
                error_format(&conflict, 0,
                             "CSI driver %s reports the topology %s=%s, but the Node's label is \"%s\"",
                             driver->name, key, json_string_value(value), present);
                if (!streq(csi_node->conflict, conflict.message) &&
                    text_replace(&csi_node->conflict, conflict.message) >= 0)
                        log_warning(
                                "%s. Correct or remove the label; until then the CSINode does not get the driver.",
                                conflict.message);
                return false;
        }
        return driver->node_id;
}

/* NULL if the Node is as it should be. */
static json_t *node_patch(CsiNode *csi_node) {
        _cleanup_json_ json_t *ids = json_object(), *labels = json_object();
        _cleanup_free_ char *text = NULL;

        (void) json_object_update(ids, csi_node->node_ids);
        FOREACH_DRIVER(driver, csi_node) {
                if (!driver->socket)
                        (void) json_object_del(ids, driver->name);
                if (!is_publishable(csi_node, driver))
                        continue;
                (void) json_object_set_new(ids, driver->name, json_text(driver->node_id));
                FOREACH_JSON_MEMBER(key, value, driver->topology)
                        if (!string_map_get(&csi_node->cluster->state->labels, key))
                                (void) json_object_set(labels, key, value);
        }
        if (json_object_size(labels) == 0 &&
            (json_equal(ids, csi_node->node_ids) ||
             json_object_size(ids) + json_object_size(csi_node->node_ids) == 0))
                return NULL;

        text = json_object_size(ids) > 0 ? json_dumps(ids, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
        return json_pack("{s:{s:O, s:{s:s?}}}", "metadata", "labels", labels, "annotations",
                         ANNOTATION_NODE_IDS, text);
}

static json_t *sorted_keys(const json_t *object) {
        _cleanup_free_ const char **keys = calloc(json_object_size(object) + 1, sizeof(char *));
        json_t *array = keys ? json_array() : NULL;
        size_t count = 0;

        if (!array)
                return NULL;
        FOREACH_JSON_MEMBER(key, value, object)
                keys[count++] = key;
        qsort(keys, count, sizeof(char *), text_compare_items);
        for (size_t i = 0; i < count; i++)
                json_append(&array, json_string(keys[i]));
        return array;
}

/* As the API server shows it. */
static json_t *driver_entry(const CsiDriver *driver) {
        return json_build((JsonMembers){
                { "name", json_string(driver->name) },
                { "nodeID", json_text(driver->node_id) },
                { "topologyKeys",
                  json_object_size(driver->topology) > 0 ? sorted_keys(driver->topology) : json_null() },
                { "allocatable", driver->max_volumes > 0
                                         ? json_pack("{s:I}", "count", (json_int_t) driver->max_volumes)
                                         : NULL },
        });
}

static bool entry_is_current(const json_t *entry, const json_t *wanted) {
        const json_t *keys = json_object_get(entry, "topologyKeys"),
                     *wanted_keys = json_object_get(wanted, "topologyKeys");

        return streq(json_get_string(entry, "nodeID"), json_get_string(wanted, "nodeID")) &&
               (json_equal(keys, wanted_keys) ||
                json_array_size(keys) + json_array_size(wanted_keys) == 0) &&
               json_get_integer(json_object_get(entry, "allocatable"), "count") ==
                       json_get_integer(json_object_get(wanted, "allocatable"), "count");
}

/* Returns the new spec.drivers, or NULL if they are right. An entry cannot be changed, so one that is out of
 * date is only removed. The next patch adds it again. */
static json_t *changed_entries(CsiNode *csi_node) {
        const json_t *present = json_object_get(json_object_get(csi_node->object, "spec"), "drivers");
        _cleanup_json_ json_t *entries =
                json_is_array(present) ? json_copy((json_t *) present) : json_array();
        bool has_changed = false;

        FOREACH_DRIVER(driver, csi_node) {
                _cleanup_json_ json_t *wanted =
                        is_publishable(csi_node, driver) ? driver_entry(driver) : NULL;
                const json_t *entry;
                size_t index = 0;

                while ((entry = json_array_get(entries, index)) &&
                       !streq(json_get_string(entry, "name"), driver->name))
                        index++;
                if (entry && (wanted ? !entry_is_current(entry, wanted) : !driver->socket))
                        has_changed |= json_array_remove(entries, index) == 0;
                else if (!entry && wanted)
                        has_changed |= json_array_append(entries, wanted) == 0;
        }
        return has_changed ? TAKE_PTR(entries) : NULL;
}

static void handle_reply(CsiNode *csi_node, const ApiReply *reply, bool is_expected) {
        if (is_expected)
                api_retry_succeeded(&csi_node->retry);
        else if (api_retry_failed(&csi_node->retry, reply))
                log_warning("Cannot publish the node's CSI drivers, trying again: %s", reply->message);
        csi_node_check_soon(csi_node);
}

static void on_read(void *userdata, const ApiReply *reply) {
        CsiNode *csi_node = userdata;

        json_replace(&csi_node->object, json_incref(reply->body));
        if (reply->body || reply->status == API_NOT_FOUND) {
                csi_node->state = reply->body ? CSI_NODE_KNOWN : CSI_NODE_MISSING;
                csi_node_check_soon(csi_node);
        } else
                handle_reply(csi_node, reply, false);
}

static void on_written(void *userdata, const ApiReply *reply) {
        CsiNode *csi_node = userdata;

        json_replace(&csi_node->object, json_incref(reply->body));
        csi_node->state = reply->body ? CSI_NODE_KNOWN : CSI_NODE_UNKNOWN;
        handle_reply(csi_node, reply, reply->body);
}

static void on_deleted(void *userdata, const ApiReply *reply) {
        ((CsiNode *) userdata)->state = CSI_NODE_UNKNOWN;
        handle_reply(userdata, reply, reply->body);
}

/* Gives the watch of the Node time to show the change. */
static void on_node_patched(void *userdata, const ApiReply *reply) {
        CsiNode *csi_node = userdata;

        if (reply->body)
                timer_set(&csi_node->timer, backoff_extend_jittered(&csi_node->retry.backoff,
                                                                    USEC_PER_SEC / 10, USEC_PER_MINUTE));
        else
                handle_reply(csi_node, reply, false);
}

static bool is_owned_by_node(const CsiNode *csi_node) {
        FOREACH_JSON(owner,
                     json_object_get(json_object_get(csi_node->object, "metadata"), "ownerReferences"))
                if (streq(json_get_string(owner, "uid"), csi_node->cluster->node_uid))
                        return true;
        return false;
}

static void send_next(CsiNode *csi_node) {
        const ClusterContext *cluster = csi_node->cluster;
        const char *name = cluster->node->name;
        const FieldPath path = field_path(CSI_NODES_PATH "/%s", name);
        ApiRetry *retry = &csi_node->retry;
        json_t *change;

        if (csi_node->state == CSI_NODE_UNKNOWN)
                (void) api_call(cluster->api, &(ApiRequest){ API_GET, path.text }, on_read, csi_node,
                                &retry->call);
        else if (csi_node->state == CSI_NODE_MISSING)
                api_retry_start(retry, cluster->api, API_POST, CSI_NODES_PATH,
                                json_pack("{s:s, s:s, s:{s:s, s:o}, s:{s:[]}}", "apiVersion",
                                          "storage.k8s.io/v1", "kind", "CSINode", "metadata", "name", name,
                                          "ownerReferences",
                                          cluster_owner_references(cluster, /* controller= */ false), "spec",
                                          "drivers"),
                                on_written, csi_node);
        /* The garbage collector is about to delete the CSINode of an earlier Node, even if its owner is
         * changed. */
        else if (!is_owned_by_node(csi_node))
                api_retry_start(retry, cluster->api, API_DELETE, path.text, json_object(), on_deleted,
                                csi_node);
        else if ((change = node_patch(csi_node)))
                api_retry_start(retry, cluster->api, API_PATCH, AT("/api/v1/nodes/%s/status", name), change,
                                on_node_patched, csi_node);
        else if ((change = changed_entries(csi_node))) {
                json_append(&change, json_pack("{s:s}", "$patch", "replace"));
                api_retry_start(retry, cluster->api, API_PATCH, path.text,
                                json_pack("{s:o, s:{s:o}}", "metadata",
                                          JSON_PICK(json_object_get(csi_node->object, "metadata"),
                                                    "resourceVersion"),
                                          "spec", "drivers", change),
                                on_written, csi_node);
        } else
                api_retry_succeeded(retry);
}

static void check(void *userdata) {
        CsiNode *csi_node = userdata;

        if (!cluster_is_joined(csi_node->cluster))
                return;
        if (api_retry_next(&csi_node->retry) <= clock_monotonic())
                send_next(csi_node);
        if (api_retry_next(&csi_node->retry) > clock_monotonic())
                timer_set(&csi_node->timer, api_retry_next(&csi_node->retry));
}

int csi_node_init(CsiNode *csi_node, ClusterContext *cluster) {
        *csi_node = (CsiNode){ cluster };
        return timer_init(&csi_node->timer, cluster->event, check, csi_node);
}

void csi_node_done(CsiNode *csi_node) {
        timer_done(&csi_node->timer);
        api_retry_done(&csi_node->retry);
        json_decref(csi_node->node_ids);
        json_decref(csi_node->object);
        free(csi_node->conflict);
}
