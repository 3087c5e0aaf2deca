/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/outage.h"

#include "base/text.h"

static void explain_rejection(Error *error, const char *detail, const Kubeconfig *config, const char *path,
                              usec_t realtime) {
        const char *server = config->endpoint.server;

        if (config->exec_command)
                error_format(
                        error, 0,
                        "%s rejects the credential from the plugin %s (%s); check exec in %s, the clock, and that the cluster knows this node's identity",
                        server, config->exec_command, detail, path);
        else if (config->certificate && realtime > config->validity.until)
                error_format(
                        error, 0,
                        "%s rejects the credential in %s: its client certificate expired at %s; give the node a new one",
                        server, path, timestamp_format(config->validity.until).text);
        else if (config->certificate && realtime < config->validity.from)
                error_format(
                        error, 0,
                        "%s rejects the credential in %s: its client certificate is not valid before %s; check the clocks",
                        server, path, timestamp_format(config->validity.from).text);
        else if (config->certificate || config->token)
                error_format(
                        error, 0,
                        "%s rejects the credential in %s (%s); give the node a valid %s for this cluster",
                        server, path, detail, config->certificate ? "client certificate" : "token");
        else
                error_format(
                        error, 0,
                        "%s wants a credential, and %s has none; give its user a client-certificate or a token",
                        server, path);
}

/* libcurl's message ends with the path of the CA file, which is a memfd and would only confuse. */
static int length_without_ca_file(const char *detail) {
        const char *end = strstr(detail, ". CAfile") ?: strstr(detail, " (CAfile");

        return end ? (int) (end - detail) : (int) strlen(detail);
}

OutageReason outage_explain(const TransferState *state, const char *detail, const Kubeconfig *config,
                            const char *kubeconfig_path, usec_t realtime) {
        bool answered = state->result == TRANSFER_COMPLETE || state->result == TRANSFER_TOO_LARGE;
        const char *server = config->endpoint.server, *proxy = config->proxy.url;
        OutageReason reason = { OUTAGE_UNREACHABLE };
        Error *error = &reason.error;

        if (state->result == TRANSFER_UNTRUSTED) {
                reason.cause = OUTAGE_UNTRUSTED;
                error_format(
                        error, 0,
                        "the certificate of %s%s does not verify (%.*s); in %s, %s, and check server, tls-server-name and the clock",
                        server, proxy && startswith(proxy, "https:") ? " or of its proxy" : "",
                        length_without_ca_file(detail), detail, kubeconfig_path,
                        config->authority ? "make sure that certificate-authority is this cluster's"
                                          : "set certificate-authority");
        } else if (!answered) {
                error_format(error, 0, "cannot reach %s%s%s: %s", server, proxy ? " through " : "",
                             strempty(proxy), detail);
                /* A load balancer that checks certificates itself just hangs up. */
                if (config->certificate && realtime > config->validity.until)
                        error_format(error, 0, "%s; also, the client certificate in %s expired at %s",
                                     error->message, kubeconfig_path,
                                     timestamp_format(config->validity.until).text);
        } else if (state->status == 401 || state->status == 403) {
                reason.cause = OUTAGE_CREDENTIAL;
                explain_rejection(error, detail, config, kubeconfig_path, realtime);
        } else if (state->status == 429 || state->status >= 500)
                error_format(error, 0, "%s is not ready: %s", server, detail);
        else {
                reason.cause = OUTAGE_KUBECONFIG;
                error_format(error, 0, "%s does not answer as an API server does (%s); correct server in %s",
                             server, detail, kubeconfig_path);
        }
        return reason;
}

bool outage_record(Outage *outage, OutageCause cause, usec_t now, usec_t grace) {
        outage->rejected_since = cause == OUTAGE_CREDENTIAL ? outage->rejected_since ?: now : 0;

        if (cause == outage->cause || (cause == OUTAGE_CREDENTIAL && outage->cause == OUTAGE_UNREACHABLE &&
                                       now - outage->rejected_since < grace))
                return false;
        outage->cause = cause;
        return true;
}
