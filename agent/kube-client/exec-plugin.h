/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a kubeconfig's exec plugin, and runs it again before its credential expires. The credential stays in
 * use until it is replaced or the server rejects it, so a plugin that fails for a while does no harm. */
#pragma once

#include "base/timer.h"
#include "kube-client/kubeconfig.h"
#include "kube-client/timing.h"

typedef struct ExecPlugin ExecPlugin;

/* Called from the event loop when the kubeconfig has a new credential, or with an error when a run has
 * failed and there is no credential to go on with. It must not free the plugin. */
typedef void (*ExecPluginHandler)(void *userdata, const Error *error, bool has_new_certificate);

/* The credential goes into *config. The owner may replace that with a kubeconfig that has the same plugin
 * and credential. The pointers must outlive the plugin. NULL when out of memory. */
ExecPlugin *exec_plugin_new(sd_event *event, Kubeconfig *const *config, const ApiTiming *timing,
                            ExecPluginHandler handler, void *userdata);
ExecPlugin *exec_plugin_free(ExecPlugin *plugin);

/* Starts a run, unless one is under way. Returns when that run began (monotonic). */
usec_t exec_plugin_run(ExecPlugin *plugin);

/* Whether it has given a credential that the server has not rejected. False for NULL. */
bool exec_plugin_has_credential(const ExecPlugin *plugin);
void exec_plugin_reject_credential(ExecPlugin *plugin);
