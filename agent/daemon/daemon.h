/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Wires the sources, the pods and the server together, and runs them. */
#pragma once

#include "daemon/options.h"

/* Returns after SIGTERM or SIGINT, leaving the pods running. It logs its own failures, of which
 * -ENOEXEC is a bad configuration. */
int daemon_run(const Options *options);
