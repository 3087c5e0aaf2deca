/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/exec-plugin.h"

#include "base/backoff.h"
#include "base/child-process.h"
#include "base/log.h"

struct ExecPlugin {
        sd_event *event;
        Kubeconfig *const *config;
        const ApiTiming *timing;
        ExecPluginHandler handler;
        void *userdata;

        Timer timer; /* starts the next run */
        ChildProcess *child;
        usec_t started_at; /* 0 between runs */
        bool has_credential;
        Backoff backoff; /* after failed renewals */
};

static void fail(ExecPlugin *plugin, const char *what, const char *advice) {
        const ApiTiming *timing = plugin->timing;
        Error error;

        error_format(&error, 0, "the credential plugin %s %s; %s", (*plugin->config)->exec_command, what,
                     advice ?: "run it by hand to see why");
        plugin->started_at = 0;
        if (!plugin->has_credential) {
                plugin->handler(plugin->userdata, &error, false);
                return;
        }

        if (plugin->backoff.delay == 0)
                log_warning("Cannot renew the node's credential, trying again: %s.", error.message);
        timer_set(&plugin->timer,
                  backoff_extend_jittered(&plugin->backoff, timing->pause, timing->retry_max));
}

/* Gives the credential's expiry (realtime), or USEC_INFINITY. No error quotes the response. */
static int use_response(Kubeconfig *config, const json_t *response, usec_t *ret_expiry, Error *error) {
        const char *version = json_get_string(config->exec, "apiVersion");
        json_t *status = json_object_get(response, "status");
        const json_t *expiry = json_object_get(status, "expirationTimestamp");
        Error fault;

        *ret_expiry = USEC_INFINITY;
        if (!streq(json_get_string(response, "kind"), "ExecCredential"))
                return error_set(error, -EBADMSG, "did not print an ExecCredential in JSON");
        if (!streq(json_get_string(response, "apiVersion"), version))
                return error_set(error, -EBADMSG, "printed an apiVersion other than the kubeconfig's %s",
                                 version);
        if (expiry && !json_is_null(expiry) &&
            timestamp_parse(strempty(json_string_value(expiry)), ret_expiry) < 0)
                return error_set(error, -EBADMSG,
                                 "gave an expirationTimestamp that is not an RFC 3339 time");
        if (kubeconfig_set_credential(config, status, &fault) < 0)
                return error_set(error, -EBADMSG, "gave %s", fault.message);

        if (config->certificate)
                *ret_expiry = MIN(*ret_expiry, config->validity.until);
        return 0;
}

static void on_output(void *userdata, const char *output, size_t size, const Error *failure) {
        ExecPlugin *plugin = userdata;
        Kubeconfig *config = *plugin->config;
        _cleanup_json_ json_t *response = output ? json_loadb(output, size, 0, NULL) : NULL,
                              *previous = json_incref(config->credential);
        const char *previous_certificate = config->certificate; /* points into "previous" */
        usec_t expiry;
        Error error;

        if (failure || use_response(config, response, &expiry, &error) < 0) {
                fail(plugin, (failure ?: &error)->message, NULL);
                return;
        }

        plugin->started_at = 0;
        plugin->has_credential = true;
        plugin->backoff = (Backoff){};

        /* The least delay is for a plugin that repeats a cached credential, and for a wrong clock. */
        if (expiry != USEC_INFINITY)
                timer_set_after(&plugin->timer,
                                MAX((expiry - clock_realtime()) / 5 * 4, plugin->timing->plugin_pause));
        plugin->handler(plugin->userdata, NULL, !streq(previous_certificate, config->certificate));
}

static void start(void *userdata) {
        ExecPlugin *plugin = userdata;
        const json_t *exec = (*plugin->config)->exec;
        const ChildCommand command = { json_object_get(exec, "arguments"),
                                       json_object_get(exec, "environment"),
                                       .timeout = plugin->timing->plugin_timeout };
        Error error;
        int r;

        plugin->started_at = clock_monotonic();
        r = child_process_start(plugin->event, &command, on_output, plugin, &plugin->child, &error);
        if (r == -ENOENT)
                fail(plugin, error.message,
                     json_get_string(exec, "installHint")
                             ?: "install it, or correct exec.command in the kubeconfig");
        else if (r < 0)
                fail(plugin, error.message, NULL);
}

usec_t exec_plugin_run(ExecPlugin *plugin) {
        if (plugin->started_at == 0) {
                plugin->started_at = clock_monotonic();
                timer_set(&plugin->timer, 0);
        }
        return plugin->started_at;
}

bool exec_plugin_has_credential(const ExecPlugin *plugin) {
        return plugin && plugin->has_credential;
}

void exec_plugin_reject_credential(ExecPlugin *plugin) {
        plugin->has_credential = false;
        if (plugin->started_at == 0)
                timer_set(&plugin->timer, USEC_INFINITY);
}

ExecPlugin *exec_plugin_free(ExecPlugin *plugin) {
        if (!plugin)
                return NULL;

        child_process_cancel(plugin->child);
        timer_done(&plugin->timer);
        return mfree(plugin);
}

ExecPlugin *exec_plugin_new(sd_event *event, Kubeconfig *const *config, const ApiTiming *timing,
                            ExecPluginHandler handler, void *userdata) {
        ExecPlugin *plugin = NEW(ExecPlugin, event, config, timing, handler, userdata);

        return plugin && timer_init(&plugin->timer, event, start, plugin) >= 0 ? plugin
                                                                               : exec_plugin_free(plugin);
}
