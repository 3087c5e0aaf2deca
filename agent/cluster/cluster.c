/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/log.h"
#include "cluster/claims.h"
#include "cluster/objects.h"
#include "cluster/parts.h"
#include "cluster/remote-pod.h"
#include "cluster/tokens.h"
#include "manager/sweep.h"

void cluster_progressed(Cluster *cluster) {
        if (!cluster->state->is_synced && cluster->node_uid && remote_pods_are_listed(cluster->pods) &&
            catalog_is_listed(cluster->catalog)) {
                cluster->state->is_synced = true;
                pod_manager_reconcile(cluster->manager);
                pod_manager_sweep(cluster->manager);
        }

        node_report_soon(cluster->node_report);
        pod_report_soon(cluster->pod_report);
        mirrors_check_soon(cluster->mirrors);
        events_resume(cluster->events);
        certificates_check_soon(cluster->certificates);
}

json_t *cluster_owner_references(const Cluster *cluster, bool controller) {
        return json_pack("[{s:s, s:s, s:s, s:s, s:o*}]", "apiVersion", "v1", "kind", "Node", "name",
                         cluster->node->name, "uid", cluster->node_uid, "controller",
                         controller ? json_true() : NULL);
}

static void on_api_change(void *userdata) {
        Cluster *cluster = userdata;

        lease_renew_now(cluster->lease);
        cluster_progressed(cluster);
}

void cluster_send_event(Cluster *cluster, const Event *event) {
        if (cluster && event->pod)
                events_add_for_pod(cluster->events, event);
        else if (cluster)
                events_add_for_node(cluster->events, event->type, event->reason, event->message);
}

void cluster_pods_changed(Cluster *cluster) {
        if (!cluster)
                return;
        pod_report_soon(cluster->pod_report);
        mirrors_check_soon(cluster->mirrors);
}

void cluster_node_changed(Cluster *cluster) {
        if (!cluster)
                return;
        node_report_soon(cluster->node_report);
        slices_check_soon(cluster->slices);
        if (cluster->node->config->server.requests_serving)
                certificates_check_soon(cluster->certificates);
}

int cluster_new(const ClusterDependencies *dependencies, Cluster **ret) {
        const NodeView *view = pod_manager_view(dependencies->manager);
        Cluster *cluster = *ret = malloc(sizeof(Cluster));

        if (!cluster)
                return -ENOMEM;

        *cluster = (Cluster){
                .event = view->node->event,
                .manager = dependencies->manager,
                .assigned = dependencies->assigned,
                .state = dependencies->state,
                .node = view->node,
                .runtime = view->runtime,
                .devices = dependencies->devices,
                .on_classes_change = dependencies->on_classes_change,
                .userdata = dependencies->userdata,
        };
        cluster->assigned->reader =
                (ObjectReader){ objects_find, tokens_find, claim_fetch, claim_fetch_cancel, cluster };

        return api_new(cluster->event, cluster->node->config->kubeconfig, on_api_change, cluster, &cluster->api)
                ?: certificates_new(cluster, &cluster->certificates) ?: events_new(cluster, &cluster->events)
                ?: node_report_new(cluster, &cluster->node_report)
                ?: lease_new(cluster, &cluster->lease)
                ?: registration_new(cluster, &cluster->registration)
                ?: catalog_new(cluster, &cluster->catalog)
                ?: remote_pods_new(cluster, &cluster->pods)
                ?: pod_report_new(cluster, &cluster->pod_report)
                ?: mirrors_new(cluster, &cluster->mirrors)
                ?: slices_new(cluster, &cluster->slices);
}

void cluster_reload(Cluster *cluster) {
        api_reload(cluster->api);
        certificates_check_soon(cluster->certificates);
        registration_renew(cluster->registration);
        node_report_soon(cluster->node_report);
}

Cluster *cluster_free(Cluster *cluster) {
        if (!cluster)
                return NULL;

        claim_fetches_stop(cluster);
        cluster->slices = slices_free(cluster->slices);
        cluster->mirrors = mirrors_free(cluster->mirrors);
        cluster->pod_report = pod_report_free(cluster->pod_report);
        cluster->pods = remote_pods_free(cluster->pods);
        cluster->catalog = catalog_free(cluster->catalog);
        cluster->registration = registration_free(cluster->registration);
        cluster->lease = lease_free(cluster->lease);
        cluster->node_report = node_report_free(cluster->node_report);
        cluster->events = events_free(cluster->events);
        cluster->certificates = certificates_free(cluster->certificates);
        cluster->api = api_free(cluster->api);
        cluster->assigned->reader = (ObjectReader){};
        free(cluster->node_uid);
        free(cluster);
        return NULL;
}

static const char *problem(const Cluster *cluster) {
        if (!api_is_up(cluster->api))
                return api_problem(cluster->api);
        if (!cluster->node_uid)
                return registration_problem(cluster->registration);
        return cluster->state->is_synced
                       ? NULL
                       : "the server has not listed the node's pods, Services and RuntimeClasses yet; if this lasts, see the journal";
}

json_t *cluster_status(const Cluster *cluster) {
        return json_build((JsonMembers){
                { "server", json_text(api_server(cluster->api)) },
                { "connected", json_boolean(api_is_up(cluster->api)) },
                { "registered", json_boolean(cluster->node_uid) },
                { "problem", certificates_problem(cluster->certificates) ?: json_text(problem(cluster)) },
                { "certificateExpiry", json_timestamp(cluster_certificate_expiry(cluster)) },
        });
}

usec_t cluster_certificate_expiry(const Cluster *cluster) {
        return certificates_client_expiry(cluster->certificates);
}

ApiClient *cluster_api(const Cluster *cluster) {
        return cluster ? cluster->api : NULL;
}
