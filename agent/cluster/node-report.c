/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/node-report.h"

#include <inttypes.h>

#include "base/log.h"
#include "manager/manager.h"

#define HEARTBEAT_USEC (5 * USEC_PER_MINUTE)
#define SPACING_USEC USEC_PER_SEC              /* between reports that only repeat the last one */
#define NOT_READY_POLL_USEC (2 * USEC_PER_SEC) /* nothing tells when a CNI plugin has been installed */

/* A Node that is not ready has its pods taken out of their Services, so a runtime gets time to restart. */
#define RUNTIME_GRACE_USEC (30 * USEC_PER_SEC)

#define LEASES_PATH "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"

/* A MicroTime, which must have exactly six fractional digits. */
static json_t *micro_time(usec_t realtime) {
        TimeText seconds = timestamp_format(realtime);

        return json_sprintf("%.*s.%06" PRIi64 "Z", (int) strlen(seconds.text) - 1, seconds.text,
                            realtime % USEC_PER_SEC);
}

static void on_renewed(void *userdata, const ApiReply *reply) {
        Lease *lease = userdata;

        lease->missing = reply->status == API_NOT_FOUND;
        if (reply->body)
                api_retry_succeeded(&lease->retry);
        else if (api_retry_failed(&lease->retry, reply))
                log_warning("Cannot renew the Node's Lease, trying again: %s", reply->message);

        /* The monotonic clock counts from the boot, so different nodes renew at different moments. */
        timer_set_periodic(&lease->timer, lease->cluster->node->config->lease_seconds * USEC_PER_SEC / 4);
        if (!reply->body)
                timer_set_no_later(&lease->timer, api_retry_next(&lease->retry));
}

/* A patch needs no resourceVersion, so a renewal is always one request. */
static void renew_lease(void *userdata) {
        Lease *lease = userdata;
        ClusterContext *cluster = lease->cluster;
        const char *name = cluster->node->name;

        if (!cluster_is_joined(cluster) || lease->retry.call)
                return;

        api_retry_start(&lease->retry, cluster->api, lease->missing ? API_POST : API_PATCH,
                        lease->missing ? LEASES_PATH : AT(LEASES_PATH "/%s", name),
                        json_pack("{s:s, s:s, s:{s:s, s:o}, s:{s:s, s:I, s:o}}", "apiVersion",
                                  "coordination.k8s.io/v1", "kind", "Lease", "metadata", "name", name,
                                  "ownerReferences",
                                  cluster_owner_references(cluster, /* controller= */ false), "spec",
                                  "holderIdentity", name, "leaseDurationSeconds",
                                  (json_int_t) cluster->node->config->lease_seconds, "renewTime",
                                  micro_time(clock_realtime())),
                        on_renewed, lease);
        timer_set(&lease->timer, api_retry_next(&lease->retry));
}

#define CIDR_RETRY_FIRST_USEC USEC_PER_SEC
#define CIDR_RETRY_LIMIT_USEC USEC_PER_MINUTE

static void pod_cidr_observe(PodCidr *cidr, const json_t *node) {
        const json_t *cidrs = json_object_get(json_object_get(node, "spec"), "podCIDRs");
        const char *second = json_string_value(json_array_get(cidrs, 1));
        FieldPath joined = field_path("%s%s%s", strempty(json_string_value(json_array_get(cidrs, 0))),
                                      second ? "," : "", strempty(second));

        if (!streq(joined.text, cidr->text)) {
                (void) text_replace(&cidr->text, joined.text);
                cidr->is_sent = false;
        }
}

static void on_pod_cidr_reply(void *userdata, const GrpcReply *reply) {
        PodCidr *cidr = userdata;

        if (!reply->response && reply->code != GRPC_UNAVAILABLE && cidr->backoff.delay == 0)
                log_warning("The runtime did not take the pod CIDR %s: %s", strempty(cidr->text),
                            reply->message);
        if (reply->response || reply->code == GRPC_UNIMPLEMENTED)
                cidr->backoff = (Backoff){};
        else
                timer_set(&cidr->retry, backoff_extend_jittered(&cidr->backoff, CIDR_RETRY_FIRST_USEC,
                                                                CIDR_RETRY_LIMIT_USEC));
        runtime_check(cidr->runtime);
}

/* Sends the CIDR to the runtime, unless the runtime has it or is away. */
static void pod_cidr_send(PodCidr *cidr) {
        Cri__UpdateRuntimeConfigRequest request = CRI__UPDATE_RUNTIME_CONFIG_REQUEST__INIT;
        Cri__RuntimeConfig settings = CRI__RUNTIME_CONFIG__INIT;
        Cri__NetworkConfig network = CRI__NETWORK_CONFIG__INIT;

        /* A runtime that restarts may have forgotten the CIDR. */
        if (!cidr->runtime->ready)
                cidr->is_sent = false;
        if (!cidr->runtime->ready || cidr->is_sent || isempty(cidr->text))
                return;

        network.pod_cidr = cidr->text;
        settings.network_config = &network;
        request.runtime_config = &settings;
        cidr->call = grpc_call_cancel(cidr->call);
        cidr->is_sent = grpc_call(cidr->runtime->channel, &cri_update_runtime_config, &request, CRI_TIMEOUT,
                                  on_pod_cidr_reply, cidr, &cidr->call) >= 0;
}

static void pod_cidr_retry(void *userdata) {
        PodCidr *cidr = userdata;

        cidr->is_sent = false;
        pod_cidr_send(cidr);
}

void node_report_renew_lease(NodeReport *report) {
        timer_set(&report->lease.timer, 0);
}

void node_report_soon(NodeReport *report) {
        timer_set(&report->timer, 0);
}

void node_report_observe(NodeReport *report, const json_t *node) {
        node_conditions_read(node, report->reported);
        volumes_in_use_observe(&report->volumes, node);
        csi_manager_observe_node(report->cluster->csi, node, /* is_confirmed= */ false);
        pod_cidr_observe(&report->cidr, node);
        node_report_soon(report);
}

static void on_volumes_scanned(void *userdata) {
        node_report_soon(userdata);
}

static void on_images(void *userdata, const GrpcReply *reply) {
        NodeReport *report = userdata;

        if (reply->response)
                json_replace(&report->images,
                             node_images(reply->response, report->cluster->node->config->status_max_images));
        node_report_soon(report);
}

static void query_runtime(NodeReport *report, usec_t now) {
        Runtime *runtime = pod_manager_view(report->cluster->manager)->runtime;

        pod_cidr_send(&report->cidr);
        if (!runtime->ready)
                return;

        if (!report->images_call && (report->images_at == 0 || now >= report->images_at + HEARTBEAT_USEC)) {
                report->images_at = now;
                (void) grpc_call(runtime->channel, &cri_list_images, &(Cri__Empty) CRI__EMPTY__INIT,
                                 CRI_TIMEOUT, on_images, report, &report->images_call);
        }
        if (runtime->network_problem)
                runtime_check(runtime);
}

static void on_sent(void *userdata, const ApiReply *reply) {
        NodeReport *report = userdata;

        if (reply->body) {
                api_retry_succeeded(&report->retry);
                node_conditions_read(reply->body, report->reported);
                volumes_in_use_observe(&report->volumes, reply->body);
                csi_manager_observe_node(report->cluster->csi, reply->body, /* is_confirmed= */ true);
                report->sent = report->sending;
                report->sent_at = clock_monotonic();
        } else if (api_retry_failed(&report->retry, reply))
                log_warning("Cannot report the Node's status, trying again: %s", reply->message);
        node_report_soon(report);
}

static bool server_agrees(const NodeReport *report, const NodeStatusInput *input, NodeCondition condition) {
        return report->reported[condition].known &&
               report->reported[condition].is_true == node_condition_is_true(input, condition);
}

/* Returns when the status is next due. */
static usec_t send_if_due(NodeReport *report, const NodeStatusInput *input, usec_t now) {
        _cleanup_json_ json_t *patch = node_status_patch(input);
        Digest digest = json_digest(patch);
        usec_t due = streq(digest.hex, report->sent.hex) ? report->sent_at + HEARTBEAT_USEC : 0;

        for (NodeCondition condition = 0; condition < NODE_CONDITION_COUNT; condition++)
                if (!server_agrees(report, input, condition))
                        due = MIN(due, report->sent_at + SPACING_USEC);
        if (!volumes_in_use_are_listed(&report->volumes, input->volumes_in_use) ||
            csi_manager_awaits_confirmation(report->cluster->csi))
                due = MIN(due, report->sent_at + SPACING_USEC);
        due = MAX(due, api_retry_next(&report->retry));
        if (due > now)
                return due;

        for (NodeCondition condition = 0; condition < NODE_CONDITION_COUNT; condition++) {
                const char *reason =
                        node_condition_event(condition, node_condition_is_true(input, condition));
                FieldPath message = field_path("Node %s status is now: %s", input->name, reason);

                if (!server_agrees(report, input, condition) && report->retry.backoff.delay == 0)
                        events_add(
                                report->events,
                                &(Event){ .type = EVENT_NORMAL, .reason = reason, .message = message.text });
        }

        report->sending = digest;
        node_status_add_times(patch, report->reported, clock_realtime());
        api_retry_start(&report->retry, report->cluster->api, API_PATCH,
                        AT("/api/v1/nodes/%s/status", input->name), TAKE_PTR(patch), on_sent, report);
        return api_retry_next(&report->retry);
}

static const char *why_not_ready(const NodeView *view, Error *buffer) {
        if (view->node->shutting_down)
                return "node is shutting down";
        if (!view->runtime->ready)
                return view->runtime->problem;
        if (view->runtime->list_problem)
                return view->runtime->list_problem;
        if (!view->runtime->network_problem)
                return view->tree->ready ? NULL : view->tree->problem;
        error_format(buffer, 0, "container runtime network not ready: %s", view->runtime->network_problem);
        return buffer->message;
}

/* Fills in the pressures, and returns when the first of them ends. */
static usec_t update_pressures(NodeReport *report, NodeStatusInput *input, usec_t now) {
        usec_t first_end = USEC_INFINITY;

        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++) {
                usec_t until = node_pressure_until(report->cluster->node, pressure);

                input->pressures[pressure] = until > now;
                /* Static pods that were rejected for this pressure may be admitted now. */
                if (report->had_pressure[pressure] && until <= now)
                        pod_manager_reconcile_soon(report->cluster->manager);
                report->had_pressure[pressure] = until > now;
                if (until > now)
                        first_end = MIN(first_end, until);
        }
        return first_end;
}

static void check(void *userdata) {
        NodeReport *report = userdata;
        const NodeView *view = pod_manager_view(report->cluster->manager);
        const Node *node = view->node;
        usec_t now = clock_monotonic(), next = USEC_INFINITY;
        usec_t next_scan = volumes_in_use_scan(&report->volumes, node->event, node->config->root_dir, now);
        _cleanup_json_ json_t *volumes_in_use = volumes_in_use_wanted(&report->volumes);
        Error not_ready_message;

        query_runtime(report, now);

        NodeStatusInput input = {
                .name = node->name,
                .addresses = node_local_ips(node),
                .has_cloud_addresses = node->cluster->addresses,
                .config = node->config,
                .machine = node->machine,
                .resources = report->cluster->resources,
                .identity = &report->identity,
                .runtime_name = view->runtime->name,
                .runtime_version = view->runtime->version,
                .images = report->images,
                .runtime_handlers = view->runtime->node_handlers,
                .features = view->runtime->node_features,
                .volumes_in_use = volumes_in_use,
                .not_ready_message = why_not_ready(view, &not_ready_message),
        };
        bool is_ready = view->runtime->ready && view->tree->ready && !input.not_ready_message;
        usec_t pressure_until = update_pressures(report, &input, now);

        report->runtime_lost_at = view->runtime->ready ? 0 : report->runtime_lost_at ?: now;
        bool in_grace = report->reported[NODE_READY].is_true && !view->runtime->ready &&
                        !view->runtime->is_hung && now < report->runtime_lost_at + RUNTIME_GRACE_USEC;

        /* An agent that has just started is not ready but has no problem to name, so it reports nothing. */
        if (cluster_is_joined(report->cluster) &&
            (is_ready ? report->cluster->state->is_synced : input.not_ready_message && !in_grace))
                next = send_if_due(report, &input, now);
        next = MIN(next, MIN(pressure_until, next_scan));
        timer_set(&report->timer, is_ready ? next : MIN(next, now + NOT_READY_POLL_USEC));
}

void node_report_done(NodeReport *report) {
        timer_done(&report->timer);
        api_retry_done(&report->retry);
        grpc_call_cancel(report->images_call);
        json_decref(report->images);
        volumes_in_use_done(&report->volumes);

        timer_done(&report->lease.timer);
        api_retry_done(&report->lease.retry);

        timer_done(&report->cidr.retry);
        grpc_call_cancel(report->cidr.call);
        free(report->cidr.text);
}

int node_report_init(NodeReport *report, ClusterContext *cluster, EventRecorder *events) {
        int r;

        *report = (NodeReport){ cluster,
                                events,
                                .identity = identity_read(),
                                .volumes = { cluster->csi, on_volumes_scanned, report },
                                .lease.cluster = cluster,
                                .cidr.runtime = pod_manager_view(cluster->manager)->runtime };
        r = timer_init(&report->timer, cluster->event, check, report);
        r = r ?: timer_init(&report->lease.timer, cluster->event, renew_lease, &report->lease);
        return r ?: timer_init(&report->cidr.retry, cluster->event, pod_cidr_retry, &report->cidr);
}
