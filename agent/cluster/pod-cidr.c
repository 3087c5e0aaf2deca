/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/pod-cidr.h"

#include "base/log.h"
#include "base/text.h"
#include "document/problems.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC USEC_PER_MINUTE

void pod_cidr_observe(PodCidr *cidr, const json_t *node) {
        const json_t *cidrs = json_object_get(json_object_get(node, "spec"), "podCIDRs");
        const char *second = json_string_value(json_array_get(cidrs, 1));
        FieldPath joined = field_path("%s%s%s", strempty(json_string_value(json_array_get(cidrs, 0))),
                                      second ? "," : "", strempty(second));

        if (!streq(joined.text, cidr->text)) {
                (void) text_replace(&cidr->text, joined.text);
                cidr->is_passed = false;
        }
}

static void on_reply(void *userdata, const GrpcReply *reply) {
        PodCidr *cidr = userdata;

        if (!reply->response && reply->code != GRPC_UNAVAILABLE && cidr->backoff.delay == 0)
                log_warning("The runtime did not take the pod CIDR %s: %s", strempty(cidr->text),
                            reply->message);
        if (reply->response || reply->code == GRPC_UNIMPLEMENTED)
                cidr->backoff = (Backoff){};
        else
                timer_set(&cidr->retry,
                          backoff_extend_jittered(&cidr->backoff, RETRY_FIRST_USEC, RETRY_LIMIT_USEC));
        runtime_check(cidr->runtime);
}

void pod_cidr_pass(PodCidr *cidr) {
        Cri__UpdateRuntimeConfigRequest request = CRI__UPDATE_RUNTIME_CONFIG_REQUEST__INIT;
        Cri__RuntimeConfig settings = CRI__RUNTIME_CONFIG__INIT;
        Cri__NetworkConfig network = CRI__NETWORK_CONFIG__INIT;

        /* A runtime that comes back may have forgotten. */
        if (!cidr->runtime->ready)
                cidr->is_passed = false;
        if (!cidr->runtime->ready || cidr->is_passed || isempty(cidr->text))
                return;

        network.pod_cidr = cidr->text;
        settings.network_config = &network;
        request.runtime_config = &settings;
        cidr->call = grpc_call_cancel(cidr->call);
        cidr->is_passed = grpc_call(cidr->runtime->channel, &cri_update_runtime_config, &request,
                                    CRI_TIMEOUT, on_reply, cidr, &cidr->call) >= 0;
}

static void retry(void *userdata) {
        PodCidr *cidr = userdata;

        cidr->is_passed = false;
        pod_cidr_pass(cidr);
}

int pod_cidr_init(PodCidr *cidr, sd_event *event, Runtime *runtime) {
        cidr->runtime = runtime;
        return timer_init(&cidr->retry, event, retry, cidr);
}

void pod_cidr_done(PodCidr *cidr) {
        timer_done(&cidr->retry);
        grpc_call_cancel(cidr->call);
        free(cidr->text);
}
