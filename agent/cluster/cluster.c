/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/cluster.h"

#include "cluster/certificates.h"
#include "cluster/claims.h"
#include "cluster/csi-node.h"
#include "cluster/informers.h"
#include "cluster/pod-report.h"
#include "cluster/pod-watch.h"
#include "cluster/registration.h"
#include "cluster/resource-slices.h"
#include "manager/sweep.h"

/* Each part is zeroed until its init function runs, and its done function accepts it so. */
struct Cluster {
        ClusterContext context;
        Certificates certificates;
        EventRecorder events;
        NodeReport node_report;
        Registration registration;
        Informers informers;
        RemotePods pods;
        PodReport pod_report;
        ClaimFetcher claims;
        SliceCleaner slices;
        CsiNode csi_node;
};

static void on_progress(void *userdata) {
        Cluster *cluster = userdata;
        const ClusterContext *context = &cluster->context;

        if (!context->state->is_synced && context->node_uid && cluster->pods.listed &&
            cluster->informers.services_listed && cluster->informers.classes_listed) {
                context->state->is_synced = true;
                pod_manager_reconcile(context->manager);
                pod_manager_sweep(context->manager);
        }

        node_report_soon(&cluster->node_report);
        pod_report_soon(&cluster->pod_report);
        events_resume(&cluster->events);
        csi_node_check_soon(&cluster->csi_node);
        certificates_check_soon(&cluster->certificates);
}

static void on_api_change(void *userdata) {
        node_report_renew_lease(&((Cluster *) userdata)->node_report);
        on_progress(userdata);
}

static void on_pods_change(void *userdata) {
        cluster_pods_changed(userdata);
}

void cluster_send_event(Cluster *cluster, const Event *event) {
        if (cluster)
                events_add(&cluster->events, event);
}

void cluster_pods_changed(Cluster *cluster) {
        if (cluster)
                pod_report_soon(&cluster->pod_report);
}

void cluster_node_changed(Cluster *cluster) {
        if (!cluster)
                return;
        node_report_soon(&cluster->node_report);
        slice_cleaner_check_soon(&cluster->slices);
        csi_node_check_soon(&cluster->csi_node);
        if (cluster->context.node->config->server.server_tls_bootstrap)
                certificates_check_soon(&cluster->certificates);
}

int cluster_new(const ClusterDependencies *dependencies, Cluster **ret) {
        const Node *node = pod_manager_view(dependencies->manager)->node;
        Cluster *cluster = *ret = calloc(1, sizeof(Cluster));
        ClusterContext *context;
        int r;

        if (!cluster)
                return -ENOMEM;

        context = &cluster->context;
        *context = (ClusterContext){
                .event = node->event,
                .node = node,
                .manager = dependencies->manager,
                .assigned = dependencies->assigned,
                .state = dependencies->state,
                .resources = dependencies->resources,
                .csi = dependencies->csi,
                .on_progress = on_progress,
                .on_pods_change = on_pods_change,
                .userdata = cluster,
        };
        r = api_new(node->event, node->config->kubeconfig, on_api_change, cluster, &context->api);
        cluster->claims = (ClaimFetcher){ node->event, context->api };
        context->assigned->claims = &cluster->claims;
        csi_manager_set_api(context->csi, context->api);

        r = r ?: certificates_init(&cluster->certificates, context);
        r = r ?: event_recorder_init(&cluster->events, context);
        r = r ?: node_report_init(&cluster->node_report, context, &cluster->events);
        r = r ?: csi_node_init(&cluster->csi_node, context);
        r = r
                    ?: registration_init(&cluster->registration, context, &cluster->node_report,
                                         &cluster->csi_node);
        r = r
                    ?: informers_init(&cluster->informers, context, dependencies->on_runtime_classes_change,
                                      dependencies->userdata);
        r = r ?: remote_pods_init(&cluster->pods, context);
        r = r ?: pod_report_init(&cluster->pod_report, &cluster->pods);
        return r ?: slice_cleaner_init(&cluster->slices, context);
}

void cluster_reload(Cluster *cluster) {
        api_reload(cluster->context.api);
        certificates_check_soon(&cluster->certificates);
        registration_renew(&cluster->registration);
        node_report_soon(&cluster->node_report);
}

Cluster *cluster_free(Cluster *cluster) {
        if (!cluster)
                return NULL;

        ClusterContext *context = &cluster->context;

        csi_manager_set_api(context->csi, NULL);
        csi_node_done(&cluster->csi_node);
        claim_fetcher_done(&cluster->claims);
        slice_cleaner_done(&cluster->slices);
        pod_report_done(&cluster->pod_report);
        remote_pods_done(&cluster->pods);
        informers_done(&cluster->informers);
        registration_done(&cluster->registration);
        node_report_done(&cluster->node_report);
        event_recorder_done(&cluster->events);
        certificates_done(&cluster->certificates);
        api_free(context->api);

        /* The parts wrote these into structs that outlive the cluster. */
        service_list_done(&context->state->services);
        context->state->labels = (StringMap){};
        context->state->taints = (TaintList){};
        json_replace(&context->state->addresses, NULL);
        local_policy_done(&context->assigned->classes);
        context->assigned->claims = NULL;

        free(context->node_uid);
        return mfree(cluster);
}

static const char *problem(const Cluster *cluster) {
        if (!api_is_up(cluster->context.api))
                return api_problem(cluster->context.api);
        if (!cluster->context.node_uid)
                return registration_problem(&cluster->registration);
        return cluster->context.state->is_synced
                       ? NULL
                       : "the server has not listed the node's pods, Services and RuntimeClasses yet; if this lasts, see the journal";
}

json_t *cluster_status(const Cluster *cluster) {
        return json_build((JsonMembers){
                { "server", json_text(api_server(cluster->context.api)) },
                { "connected", json_boolean(api_is_up(cluster->context.api)) },
                { "registered", json_boolean(cluster->context.node_uid) },
                { "problem", certificates_problem(&cluster->certificates) ?: json_text(problem(cluster)) },
                { "certificateExpiry", json_timestamp(cluster_certificate_expiry(cluster)) },
        });
}

usec_t cluster_certificate_expiry(const Cluster *cluster) {
        return cluster->certificates.rotations[CERTIFICATE_CLIENT].expires_at;
}

uint64_t cluster_certificate_failures(const Cluster *cluster, CertificateType type) {
        return cluster->certificates.rotations[type].n_failures;
}

ApiClient *cluster_api(const Cluster *cluster) {
        return cluster ? cluster->context.api : NULL;
}
