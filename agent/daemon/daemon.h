/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon: reads the configuration, runs the agent and its servers, and handles signals. */
#pragma once

#include "base/json.h"

/* Takes the flags from flags_parse(). Returns after SIGTERM or SIGINT, leaving the pods running. Logs its
 * own failures. -ENOEXEC means a bad configuration. */
int daemon_run(const json_t *flags);
