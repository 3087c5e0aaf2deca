/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon: reads the configuration, runs the agent and its servers, and handles signals. */
#pragma once

#include "daemon/options.h"

/* Returns after SIGTERM or SIGINT, leaving the pods running. Logs its own failures. -ENOEXEC means a bad
 * configuration. */
int daemon_run(const Options *options);
