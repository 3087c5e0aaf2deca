/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that list the pod's containers, and that run, inspect, stop and remove its sandbox. */
#include "cri-config/config.h"
#include "cri-config/dns.h"
#include "cri/cni-cache.h"
#include "cri/default-network.h"
#include "pod-state/exit-watch.h"
#include "pod-state/health-checkpoint.h"
#include "pod-state/observation.h"
#include "pod/oom-message.h"
#include "pod/steps.h"

static int call(Pod *pod, const GrpcMethod *method, const void *request, GrpcHandler handler) {
        return grpc_call(pod_channel(pod), method, request, pod_call_timeout(pod), handler, pod,
                         &pod->calls.runtime);
}

static int call_with_id(Pod *pod, const GrpcMethod *method, const char *id, GrpcHandler handler) {
        Cri__PodSandboxId request = CRI__POD_SANDBOX_ID__INIT;

        request.pod_sandbox_id = protobuf_string(id);
        return call(pod, method, &request, handler);
}

static void on_listed(void *userdata, const RuntimeListing *result) {
        Pod *pod = userdata;

        if (result->failure || pod_state_observe(&pod->state, &result->all, clock_realtime()) < 0)
                pod_step_failed(pod, "cannot list the pod's containers: %s",
                                result->failure ?: "out of memory");
        else {
                if (!pod->state.observed)
                        health_checkpoint_load(&pod->state);
                pod->state.observed = true;
                pod_step_done(pod);
        }
}

int step_observe(Pod *pod) {
        /* Every new pod and every failed step comes through here, so check here for a hung runtime. */
        runtime_check(pod->context->runtime);

        pod->state.stale = false;
        return runtime_list_start(pod_channel(pod), pod_metadata(pod)->uid, on_listed, pod,
                                  &pod->calls.list);
}

static void on_missing_handler(Pod *pod, const char *cause) {
        _cleanup_free_ char *message = text_printf(
                "the runtime has no handler \"%s\" for RuntimeClass \"%s\"; add it to the runtime's configuration (%s)",
                strempty(pod->record.spec->runtime_handler), strempty(pod->record.spec->runtime_class_name),
                cause);
        usec_t now = clock_monotonic();

        pod->sandbox.handler_missing_since = pod->sandbox.handler_missing_since ?: now;
        /* A pod that has had a sandbox has data in its volumes, which a refusal would delete. */
        if (now - pod->sandbox.handler_missing_since < pod->node->config->runtime_handler_timeout ||
            pod->state.sandbox.state != RUN_NONE || pod_has_run(&pod->state))
                pod_step_failed_with_event(pod, "FailedCreatePodSandBox", "%s", message ?: cause);
        else {
                pod->record.lacked_handler = !pod->record.spec->assigned;
                pod->state.record_stale = true;
                pod_refuse(pod, REASON_REFUSED, message ?: cause);
                pod_step_done(pod);
        }
}

static void on_sandbox_run(void *userdata, const GrpcReply *reply) {
        const Cri__PodSandboxId *response = reply->response;
        char *id = response ? strdup(response->pod_sandbox_id) : NULL;
        Pod *pod = userdata;

        if (!id && !isempty(pod->record.spec->runtime_handler) &&
            cri_error_is_missing_handler(reply->message)) {
                on_missing_handler(pod, reply->message);
                return;
        }
        if (!id) {
                _cleanup_free_ char *oom = oom_message_since(pod, NULL, &pod->sandbox.ooms);

                pod_step_failed_with_event(pod, "FailedCreatePodSandBox",
                                           "cannot create the pod's sandbox: %s",
                                           response ? "out of memory" : oom ?: reply->message);
                return;
        }

        pod->sandbox.exit_watch = sd_event_source_disable_unref(pod->sandbox.exit_watch);
        pod_state_add_sandbox(&pod->state, id, clock_monotonic());
        pod->sandbox.handler_missing_since = 0;
        free(TAKE_PTR(pod->problem));
        pod_step_done(pod);
}

static int run_sandbox(Pod *pod) {
        Cri__RunPodSandboxRequest request = CRI__RUN_POD_SANDBOX_REQUEST__INIT;
        const char *unsupported = pod_runtime_problem(pod);
        _cleanup_(arena_done) Arena arena = {};
        Error error;

        if (unsupported) {
                pod_step_failed_with_event(pod, "FailedCreatePodSandBox", "%s", unsupported);
                return 0;
        }

        request.config = cri_sandbox_config(&arena, pod->node, pod->context->runtime, &pod->record,
                                            pod_next_sandbox_attempt(&pod->state));
        request.runtime_handler =
                protobuf_string(pod_runtime_handler(pod->record.spec, pod->context->runtime->small_node));
        if (!request.config)
                return -ENOMEM;
        if (cri_add_dns_config(&arena, pod->node, pod->record.spec, request.config, &error) < 0) {
                pod_step_failed_with_event(pod, "FailedCreatePodSandBox", "%s", error.message);
                return 0;
        }

        if (pod->state.sandbox.state != RUN_NONE)
                pod_event(pod, NULL, EVENT_NORMAL, "SandboxChanged",
                          "Pod sandbox changed, it will be killed and re-created.");
        pod->sandbox.ooms = oom_counts_read(pod);
        return grpc_call(pod_channel(pod), &cri_run_sandbox, &request, 2 * pod_call_timeout(pod),
                         on_sandbox_run, pod, &pod->calls.runtime);
}

static void wait_for_network(Pod *pod) {
        const Runtime *runtime = pod->context->runtime;
        Error error;
        int r = pod->node->cluster || pod->record.spec->assigned
                        ? 0
                        : default_network_install(runtime, node_ips(pod->node).primary, &error);

        if (r > 0)
                pod_step_failed(pod, "waiting for the runtime to load the pod network");
        else
                pod_step_failed_with_event(
                        pod, "NetworkNotReady", "the network is not ready: %s; %s", runtime->network_problem,
                        r < 0 ? error.message : "add a CNI configuration, or set hostNetwork");
}

static void on_network_status(void *userdata, const GrpcReply *reply) {
        Pod *pod = userdata;
        Runtime *runtime = pod->context->runtime;

        if (reply->response)
                runtime_update_status(runtime, reply->response);

        if (!reply->response)
                pod_step_failed(pod, "cannot ask the runtime about its network: %s", reply->message);
        else if (runtime->network_problem)
                wait_for_network(pod);
        else if (run_sandbox(pod) < 0)
                pod_step_failed(pod, "out of memory");
}

/* Checks NetworkReady first: without CNI, containerd leaves a sandbox that stays until CNI works. */
int step_run_sandbox(Pod *pod) {
        if (pod->record.spec->host_network)
                return run_sandbox(pod);
        return call(pod, &cri_status, &(Cri__StatusRequest) CRI__STATUS_REQUEST__INIT, on_network_status);
}

static int on_sandbox_exit(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Pod *pod = userdata;

        run_mark_process_ended(&pod->state.sandbox);
        pod_wake(pod);
        return 0;
}

/* The sandbox's process stays watched, since a runtime that has lost track of a sandbox also reports it as
 * not ready. */
static void mark_sandbox_exited(Pod *pod) {
        pod->state.sandbox.state = RUN_EXITED;
        pod->state.sandbox.has_status = true;
        pod->state.sandbox.refresh.until = USEC_INFINITY;
}

/* network may be NULL. */
static void set_addresses(Pod *pod, const Cri__PodSandboxNetworkStatus *network) {
        const char *first = network && text_is_ip_address(network->ip) ? network->ip : NULL, *second = NULL;

        for (size_t i = 0; first && !second && i < network->n_additional_ips; i++) {
                const char *ip = network->additional_ips[i]->ip;

                if (text_is_ip_address(ip) && ip_is_v6(ip) != ip_is_v6(first))
                        second = ip;
        }
        if (text_replace(&pod->state.ips[0], first) < 0)
                second = NULL;
        (void) text_replace(&pod->state.ips[1], second);
}

static void apply_ready_status(Pod *pod, const Cri__PodSandboxStatusResponse *response) {
        _cleanup_(sandbox_info_done) SandboxInfo info = cri_sandbox_info(response->info, response->n_info);
        Run *sandbox = &pod->state.sandbox;

        sandbox->has_status = true;
        sandbox->has_no_process = info.has_no_process;
        set_addresses(pod, response->status->network);
        free(pod->state.network_namespace);
        pod->state.network_namespace = TAKE_PTR(info.network_namespace);
        runtime_note_sandbox_image(pod->context->runtime, info.image);

        if (sandbox->has_no_process)
                sandbox->refresh.until = USEC_INFINITY;
        else
                (void) exit_watch_start(pod->node->event, sandbox, info.pid, on_sandbox_exit, pod,
                                        &pod->sandbox.exit_watch);
}

static void on_sandbox_status(void *userdata, const GrpcReply *reply) {
        const Cri__PodSandboxStatusResponse *response = reply->response;
        const Cri__PodSandboxStatus *status = response ? response->status : NULL;
        Pod *pod = userdata;

        if (!status && reply->code != GRPC_NOT_FOUND) {
                pod_step_failed(pod, "cannot get the sandbox's status: %s", reply->message);
                return;
        }

        if (!status || status->state != CRI__POD_SANDBOX_STATE__SANDBOX_READY)
                mark_sandbox_exited(pod);
        else if (run_exit_is_overdue(&pod->state.sandbox, clock_monotonic())) {
                pod_log(pod, NULL, LOG_WARNING,
                        "The sandbox's process has ended, and the runtime has not noticed.");
                pod->state.sandbox.exit_was_lost = true;
                mark_sandbox_exited(pod);
        } else if (pod->state.sandbox.process_ended > 0)
                run_refresh_soon(&pod->state.sandbox);
        else
                apply_ready_status(pod, response);
        pod_step_done(pod);
}

int step_refresh_sandbox(Pod *pod) {
        Cri__PodSandboxStatusRequest request = CRI__POD_SANDBOX_STATUS_REQUEST__INIT;

        request.pod_sandbox_id = pod->state.sandbox.id;
        request.verbose = pod->state.sandbox.process_ended == 0;
        return call(pod, &cri_sandbox_status, &request, on_sandbox_status);
}

static void on_sandbox_stopped(void *userdata, const GrpcReply *reply) {
        Pod *pod = userdata;

        if (!cri_reply_is_done(reply)) {
                cni_cache_drop_damaged(CNI_CACHE, pod->state.sandbox.id);
                pod_step_failed_with_event(pod, "FailedKillPod", "cannot stop the pod's sandbox: %s",
                                           reply->message);
                return;
        }

        mark_sandbox_exited(pod);
        pod->sandbox.exit_watch = sd_event_source_disable_unref(pod->sandbox.exit_watch);
        pod->state.sandbox_stopped = true;
        setup_invalidate(&pod->state.cgroup); /* the cgroup's removal may be what ended the sandbox */
        set_addresses(pod, NULL);
        pod_step_done(pod);
}

int step_stop_sandbox(Pod *pod) {
        return call_with_id(pod, &cri_stop_sandbox, pod->state.sandbox.id, on_sandbox_stopped);
}

static Garbage *last_garbage(const Pod *pod) {
        return &pod->state.garbage.items[pod->state.garbage.count - 1];
}

static void on_garbage_removed(void *userdata, const GrpcReply *reply) {
        Pod *pod = userdata;
        Garbage *item = last_garbage(pod);

        if (!cri_reply_is_done(reply)) {
                if (item->is_sandbox)
                        cni_cache_drop_damaged(CNI_CACHE, item->id);
                if (pod->state.discarding) {
                        pod_step_failed(pod, "cannot remove the pod's sandbox: %s", reply->message);
                        return;
                }
                /* A failure must not hold back a running pod. The next listing finds the item again. */
                pod_log(pod, NULL, LOG_WARNING, "Cannot remove %s, leaving it for now: %s", item->id,
                        reply->message);
        }

        free(item->id);
        pod->state.garbage.count--;
        pod_step_done(pod);
}

int step_remove_garbage(Pod *pod) {
        const Garbage *item = last_garbage(pod);
        Cri__ContainerId request = CRI__CONTAINER_ID__INIT;

        if (item->is_sandbox)
                return call_with_id(pod, &cri_remove_sandbox, item->id, on_garbage_removed);

        request.container_id = item->id;
        return call(pod, &cri_remove_container, &request, on_garbage_removed);
}
