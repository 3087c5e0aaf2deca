/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/registration.h"

#include "base/log.h"
#include "manager/manager.h"

static void on_written(void *userdata, const ApiReply *reply) {
        Registration *registration = userdata;
        const ClusterContext *cluster = registration->cluster;

        if (reply->body) {
                api_retry_succeeded(&registration->retry);
                registration->may_create = false;
                json_decref(TAKE_PTR(registration->missing_labels));
                return;
        }

        if (api_retry_failed(&registration->retry, reply)) {
                free(registration->problem);
                registration->problem =
                        text_printf("cannot %s Node %s: %s; check that the credential is for system:node:%s",
                                    cluster->node_uid ? "label" : "register", cluster->node->name,
                                    reply->message, cluster->node->name);
                log_warning("%s: %s.",
                            cluster->node_uid ? "The Node is out of date" : "Not in the cluster yet",
                            strempty(registration->problem));
        }
        timer_set(&registration->timer, api_retry_next(&registration->retry));
}

static void write_node(void *userdata) {
        Registration *registration = userdata;
        ClusterContext *cluster = registration->cluster;
        const Node *node = cluster->node;
        ApiRetry *retry = &registration->retry;

        if (retry->call)
                return;
        if (cluster->node_uid && registration->missing_labels)
                api_retry_start(retry, cluster->api, API_PATCH, AT("/api/v1/nodes/%s", node->name),
                                json_pack("{s:{s:O}}", "metadata", "labels", registration->missing_labels),
                                on_written, registration);
        else if (!cluster->node_uid && registration->listed && registration->may_create &&
                 node->config->register_node)
                api_retry_start(
                        retry, cluster->api, API_POST, "/api/v1/nodes",
                        node_object_new(node->name, node->config, node->machine, node_local_ips(node)),
                        on_written, registration);
        else
                return;
        timer_set(&registration->timer, api_retry_next(retry));
}

static const Field placement_fields[] = {
        FIELD("labels", parse_string_map, ClusterState, labels),
        FIELD_ARRAY("taints", ClusterState, taints, parse_object, .detail = taint_fields),
        {},
};

static void read_labels_and_taints(Registration *registration, const json_t *node) {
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

static void read_cloud_addresses(ClusterContext *cluster, const json_t *node) {
        const json_t *addresses = json_object_get(json_object_get(node, "status"), "addresses");
        json_t **known = &cluster->state->addresses;

        if (!cluster->node->config->has_cloud_provider || json_array_size(addresses) == 0)
                addresses = NULL;
        if (addresses ? json_equal(addresses, *known) : !*known)
                return;
        json_replace(known, json_deep_copy(addresses));
        pod_manager_address_changed(cluster->manager);
}

/* The labels that the kubelet too sets back on a Node that exists. */
static bool describes_machine(const char *label) {
        const char *name = startswith(label, "beta.") ?: label;

        return TEXT_IN(name, "kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
                       "kubernetes.io/instance-type", "node.kubernetes.io/instance-type",
                       "topology.kubernetes.io/zone", "topology.kubernetes.io/region",
                       "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region");
}

/* A label that an operator has changed keeps its value, since pods may select the node by it. NULL if none
 * is missing. */
static json_t *find_missing_labels(const json_t *node, const json_t *labels) {
        const json_t *present = json_object_get(json_object_get(node, "metadata"), "labels");
        _cleanup_json_ json_t *missing = json_object();

        FOREACH_JSON_MEMBER(key, value, labels) {
                const json_t *other = json_object_get(present, key);

                if (!other || (describes_machine(key) && !json_equal(value, other)))
                        (void) json_object_set(missing, key, value);
        }
        return json_object_size(missing) > 0 ? TAKE_PTR(missing) : NULL;
}

static void on_node(void *userdata, const json_t *node) {
        Registration *registration = userdata;
        ClusterContext *cluster = registration->cluster;
        const char *uid = json_get_string(json_object_get(node, "metadata"), "uid");

        read_labels_and_taints(registration, node);
        read_cloud_addresses(cluster, node);
        node_report_observe(registration->report, node);
        csi_node_observe(registration->csi_node, node);
        if (streq(uid, cluster->node_uid) || text_replace(&cluster->node_uid, uid) < 0)
                return;

        log_info("This is Node %s of the cluster at %s.", cluster->node->name, api_server(cluster->api));
        free(TAKE_PTR(registration->problem));
        api_retry_done(&registration->retry);
        registration->may_create = false;
        json_replace(&registration->missing_labels, find_missing_labels(node, registration->own_labels));
        timer_set(&registration->timer, 0);
        node_report_renew_lease(registration->report);
        cluster->on_progress(cluster->userdata);
}

static void on_deleted(void *userdata, const json_t *node) {
        Registration *registration = userdata;

        if (!registration->cluster->node_uid)
                return;
        free(TAKE_PTR(registration->cluster->node_uid));
        (void) text_replace(&registration->problem,
                            AT("the Node was deleted; to register it again, run: systemctl reload %s",
                               streq(program_invocation_short_name, "kubelet") ? "kubelet" : "keelet"));
        log_warning("No longer in the cluster: %s.", strempty(registration->problem));
}

static void on_listed(void *userdata) {
        Registration *registration = userdata;

        registration->listed = true;
        timer_set(&registration->timer, registration->retry.backoff.until);
}

/* With another node's credential the list is refused, so that refusal is the reason to report. */
static void on_refused(void *userdata, const ApiReply *reply) {
        Registration *registration = userdata;

        if (!registration->cluster->node_uid && !registration->retry.call)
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

void registration_done(Registration *registration) {
        watch_free(registration->watch);
        timer_done(&registration->timer);
        api_retry_done(&registration->retry);
        free(registration->problem);
        json_decref(registration->own_labels);
        json_decref(registration->missing_labels);
        arena_done(&registration->arena);
}

int registration_init(Registration *registration, ClusterContext *cluster, NodeReport *report,
                      CsiNode *csi_node) {
        static const WatchHandlers handlers = { NULL, on_node, on_listed, on_deleted, on_refused };
        const Node *node = cluster->node;
        _cleanup_json_ json_t *initial =
                node_object_new(node->name, node->config, node->machine, node_local_ips(node));

        *registration = (Registration){ cluster, report, csi_node, .may_create = true };
        registration->own_labels =
                json_incref(json_object_get(json_object_get(initial, "metadata"), "labels"));
        if (!registration->own_labels)
                return -ENOMEM;

        /* Static pods are admitted against these labels and taints until the API server answers, which may
         * itself be a static pod. */
        read_labels_and_taints(registration, initial);

        return timer_init(&registration->timer, cluster->event, write_node, registration)
                       ?: watch_new(cluster->event, cluster->api,
                                    &(WatchTarget){ "/api/v1/nodes", .name = node->name }, &handlers,
                                    registration, &registration->watch);
}
