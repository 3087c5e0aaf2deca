/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates the Node, keeps the agent's labels on it, and follows what the control plane adds. */
#include "base/log.h"
#include "cluster/node-object.h"
#include "cluster/parts.h"
#include "kube-client/retry.h"

struct Registration {
        Cluster *cluster;
        Watch *watch;
        Timer timer;
        ApiRetry attempt;

        bool listed, in_list;
        bool may_create; /* an operator who deletes the Node means it to stay away */
        bool needs_labels;
        char *problem;

        json_t *own_labels;
        Arena arena; /* of the ClusterState's labels and taints */
        Digest placement;
};

static void on_written(void *userdata, const ApiReply *reply) {
        Registration *registration = userdata;

        if (reply->body) {
                api_retry_succeeded(&registration->attempt);
                registration->may_create = registration->needs_labels = false;
                return;
        }

        if (api_retry_failed(&registration->attempt, reply)) {
                free(registration->problem);
                registration->problem =
                        text_printf("cannot %s Node %s: %s; check that the credential is for system:node:%s",
                                    registration->cluster->node_uid ? "label" : "register",
                                    registration->cluster->node->name, reply->message,
                                    registration->cluster->node->name);
                log_warning("%s: %s.",
                            registration->cluster->node_uid ? "The Node is out of date"
                                                            : "Not in the cluster yet",
                            strempty(registration->problem));
        }
        timer_set(&registration->timer, api_retry_next(&registration->attempt));
}

static void write_node(void *userdata) {
        Registration *registration = userdata;
        Cluster *cluster = registration->cluster;
        const Node *node = cluster->node;
        ApiRetry *attempt = &registration->attempt;

        if (attempt->call)
                return;
        if (cluster->node_uid && registration->needs_labels)
                api_retry_start(attempt, cluster->api, API_PATCH, AT("/api/v1/nodes/%s", node->name),
                                json_pack("{s:{s:O}}", "metadata", "labels", registration->own_labels),
                                on_written, registration);
        else if (!cluster->node_uid && registration->listed && registration->may_create &&
                 node->config->register_node)
                api_retry_start(attempt, cluster->api, API_POST, "/api/v1/nodes",
                                node_object_new(node->name, node->config, node->machine), on_written,
                                registration);
        else
                return;
        timer_set(&registration->timer, api_retry_next(attempt));
}

static const Field placement_fields[] = {
        FIELD("labels", parse_string_map, ClusterState, labels),
        FIELD_ARRAY("taints", ClusterState, taints, parse_object, .detail = taint_fields),
        {},
};

static void take_placement(Registration *registration, const json_t *node) {
        _cleanup_json_ json_t *placement = json_build((JsonMembers){
                { "labels", json_incref(json_object_get(json_object_get(node, "metadata"), "labels")) },
                { "taints", json_incref(json_object_get(json_object_get(node, "spec"), "taints")) },
        });
        _cleanup_(problems_done) Problems problems = {};
        ClusterState *state = registration->cluster->state;
        Digest digest = json_digest(placement);

        if (streq(digest.hex, registration->placement.hex))
                return;
        registration->placement = digest;

        state->labels = (StringMap){};
        state->taints = (TaintList){};
        arena_done(&registration->arena);
        schema_decode(&(Decoder){ .arena = &registration->arena, .problems = &problems }, placement_fields,
                      placement, state);
        pod_manager_reconcile_soon(registration->cluster->manager);
}

static bool has_labels(const json_t *node, json_t *labels) {
        const json_t *present = json_object_get(json_object_get(node, "metadata"), "labels"), *value;
        const char *key;

        json_object_foreach(labels, key, value)
                if (!json_equal(value, json_object_get(present, key)))
                        return false;
        return true;
}

static void on_node(void *userdata, const json_t *node) {
        Registration *registration = userdata;
        Cluster *cluster = registration->cluster;
        const char *uid = json_get_string(json_object_get(node, "metadata"), "uid");

        registration->in_list = true;
        take_placement(registration, node);
        node_report_observe(cluster->node_report, node);
        if (streq(uid, cluster->node_uid) || text_replace(&cluster->node_uid, uid) < 0)
                return;

        log_info("This is Node %s of the cluster at %s.", cluster->node->name, api_server(cluster->api));
        free(TAKE_PTR(registration->problem));
        api_retry_done(&registration->attempt);
        registration->may_create = false;
        registration->needs_labels = !has_labels(node, registration->own_labels);
        timer_set(&registration->timer, 0);
        lease_renew_now(cluster->lease);
        cluster_progressed(cluster);
}

static void on_deleted(void *userdata, const json_t *node) {
        Registration *registration = userdata;

        if (!registration->cluster->node_uid)
                return;
        free(TAKE_PTR(registration->cluster->node_uid));
        (void) text_replace(&registration->problem,
                            "the Node was deleted; to register it again, run: systemctl reload keelet");
        log_warning("No longer in the cluster: %s.", strempty(registration->problem));
}

static void on_listing(void *userdata) {
        ((Registration *) userdata)->in_list = false;
}

static void on_listed(void *userdata) {
        Registration *registration = userdata;

        registration->listed = true;
        if (!registration->in_list)
                on_deleted(registration, NULL);
        timer_set(&registration->timer, registration->attempt.backoff.until);
}

/* With another node's credential, this is as far as it gets. */
static void on_refused(void *userdata, const ApiReply *reply) {
        Registration *registration = userdata;

        if (!registration->cluster->node_uid && !registration->attempt.call)
                on_written(registration, reply);
}

void registration_renew(Registration *registration) {
        registration->may_create = !registration->cluster->node_uid;
        timer_set(&registration->timer, 0);
}

const char *registration_problem(const Registration *registration) {
        if (registration->listed && !registration->cluster->node->config->register_node)
                return "there is no such Node, and registerNode is false; create it";
        return registration->problem;
}

Registration *registration_free(Registration *registration) {
        if (!registration)
                return NULL;

        registration->cluster->state->labels = (StringMap){};
        registration->cluster->state->taints = (TaintList){};
        watch_free(registration->watch);
        timer_done(&registration->timer);
        api_retry_done(&registration->attempt);
        free(registration->problem);
        json_decref(registration->own_labels);
        arena_done(&registration->arena);
        free(registration);
        return NULL;
}

int registration_new(Cluster *cluster, Registration **ret) {
        static const WatchHandlers handlers = { on_listing, on_node, on_listed, on_deleted, on_refused };
        const Node *node = cluster->node;
        _cleanup_json_ json_t *initial = node_object_new(node->name, node->config, node->machine);
        Registration *registration = *ret = calloc(1, sizeof(Registration));

        if (!registration)
                return -ENOMEM;
        registration->cluster = cluster;
        registration->may_create = true;
        registration->own_labels =
                json_incref(json_object_get(json_object_get(initial, "metadata"), "labels"));
        if (!registration->own_labels)
                return -ENOMEM;

        /* Static pods go by these until the server answers, which it may never do without them. */
        take_placement(registration, initial);

        return timer_init(&registration->timer, cluster->event, write_node, registration)
                       ?: watch_new(cluster->event, cluster->api,
                                    &(WatchTarget){ "/api/v1/nodes", AT("metadata.name=%s", node->name), 1 },
                                    &handlers, registration, &registration->watch);
}
