/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends the Node's status when it changes or the server shows another. */
#include "base/log.h"
#include "cluster/node-object.h"
#include "cluster/parts.h"
#include "cluster/pod-cidr.h"
#include "kube-client/retry.h"

#define HEARTBEAT_USEC (5 * USEC_PER_MINUTE)
#define SPACING_USEC USEC_PER_SEC              /* between reports that only repeat the last one */
#define NOT_READY_POLL_USEC (2 * USEC_PER_SEC) /* nothing tells when a CNI plugin has been installed */

/* Calling the Node not ready takes all its pods out of their Services, so a runtime gets time to restart. */
#define RUNTIME_GRACE_USEC (30 * USEC_PER_SEC)

struct NodeReport {
        Cluster *cluster;
        Timer timer;
        ApiRetry attempt;
        Identity identity;

        ReportedCondition reported[NODE_CONDITION_COUNT];
        Digest sent, sending;
        usec_t sent_at, runtime_lost_at;
        bool had_pressure[PRESSURE_COUNT];

        json_t *images;
        usec_t images_at;
        GrpcCall *images_call;

        PodCidr cidr;
};

void node_report_soon(NodeReport *report) {
        timer_set(&report->timer, 0);
}

void node_report_observe(NodeReport *report, const json_t *node) {
        node_conditions_read(node, report->reported);
        pod_cidr_observe(&report->cidr, node);
        node_report_soon(report);
}

static void on_images(void *userdata, const GrpcReply *reply) {
        NodeReport *report = userdata;

        if (reply->response) {
                json_decref(report->images);
                report->images = node_images(reply->response);
        }
        node_report_soon(report);
}

static void talk_to_runtime(NodeReport *report, usec_t now) {
        Runtime *runtime = report->cluster->runtime;

        pod_cidr_pass(&report->cidr);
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
                api_retry_succeeded(&report->attempt);
                node_conditions_read(reply->body, report->reported);
                report->sent = report->sending;
                report->sent_at = clock_monotonic();
        } else if (api_retry_failed(&report->attempt, reply))
                log_warning("Cannot report the Node's status, trying again: %s", reply->message);
        node_report_soon(report);
}

static bool server_agrees(const NodeReport *report, const NodeFacts *facts, NodeCondition condition) {
        return report->reported[condition].known &&
               report->reported[condition].holds == node_condition_holds(facts, condition);
}

/* Returns when it is next needed. */
static usec_t send_if_due(NodeReport *report, const NodeFacts *facts, usec_t now) {
        _cleanup_json_ json_t *patch = node_status_patch(facts);
        Digest digest = json_digest(patch);
        usec_t due = streq(digest.hex, report->sent.hex) ? report->sent_at + HEARTBEAT_USEC : 0;

        for (NodeCondition condition = 0; condition < NODE_CONDITION_COUNT; condition++)
                if (!server_agrees(report, facts, condition))
                        due = MIN(due, report->sent_at + SPACING_USEC);
        due = MAX(due, api_retry_next(&report->attempt));
        if (due > now)
                return due;

        for (NodeCondition condition = 0; condition < NODE_CONDITION_COUNT; condition++) {
                const char *reason = node_condition_event(condition, node_condition_holds(facts, condition));

                if (!server_agrees(report, facts, condition) && report->attempt.backoff.delay == 0)
                        events_add_for_node(report->cluster->events, EVENT_NORMAL, reason,
                                            AT("Node %s status is now: %s", facts->name, reason));
        }

        report->sending = digest;
        node_status_add_times(patch, report->reported, clock_realtime());
        api_retry_start(&report->attempt, report->cluster->api, API_PATCH,
                        AT("/api/v1/nodes/%s/status", facts->name), TAKE_PTR(patch), on_sent, report);
        return api_retry_next(&report->attempt);
}

static const char *find_obstacle(const NodeView *view, Error *buffer) {
        if (view->node->shutting_down)
                return "node is shutting down";
        if (!view->runtime->ready)
                return view->runtime->problem;
        if (!view->runtime->network_problem)
                return view->tree->ready ? NULL : view->tree->problem;
        error_format(buffer, 0, "container runtime network not ready: %s", view->runtime->network_problem);
        return buffer->message;
}

/* Returns when the first of them ends. */
static usec_t note_pressures(NodeReport *report, NodeFacts *facts, usec_t now) {
        usec_t first_end = USEC_INFINITY;

        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++) {
                usec_t until = node_pressure_until(report->cluster->node, pressure);

                facts->pressures[pressure] = until > now;
                /* Static pods that were turned away for it may come in now. */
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
        Error obstacle;

        talk_to_runtime(report, now);

        NodeFacts facts = {
                .name = node->name,
                .addresses = node_ips(node),
                .config = node->config,
                .machine = node->machine,
                .devices = report->cluster->devices,
                .identity = &report->identity,
                .runtime_name = view->runtime->name,
                .runtime_version = view->runtime->version,
                .images = report->images,
                .obstacle = find_obstacle(view, &obstacle),
        };
        bool is_ready = view->runtime->ready && view->tree->ready && !facts.obstacle;
        usec_t pressure_until = note_pressures(report, &facts, now);

        report->runtime_lost_at = view->runtime->ready ? 0 : report->runtime_lost_at ?: now;
        bool in_grace = report->reported[NODE_READY].holds && !view->runtime->ready &&
                        now < report->runtime_lost_at + RUNTIME_GRACE_USEC;

        /* An agent that has only just started is neither ready nor in trouble, and says nothing. */
        if (cluster_is_joined(report->cluster) &&
            (is_ready ? report->cluster->state->is_synced : facts.obstacle && !in_grace))
                next = send_if_due(report, &facts, now);
        next = MIN(next, pressure_until);
        timer_set(&report->timer, is_ready ? next : MIN(next, now + NOT_READY_POLL_USEC));
}

NodeReport *node_report_free(NodeReport *report) {
        if (!report)
                return NULL;

        timer_done(&report->timer);
        api_retry_done(&report->attempt);
        grpc_call_cancel(report->images_call);
        pod_cidr_done(&report->cidr);
        json_decref(report->images);
        free(report);
        return NULL;
}

int node_report_new(Cluster *cluster, NodeReport **ret) {
        NodeReport *report = *ret = calloc(1, sizeof(NodeReport));

        if (!report)
                return -ENOMEM;
        report->cluster = cluster;
        report->identity = identity_read();
        return pod_cidr_init(&report->cidr, cluster->event, cluster->runtime)
                       ?: timer_init(&report->timer, cluster->event, check, report);
}
