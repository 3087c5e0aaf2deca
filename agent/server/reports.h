/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bodies of the control routes, as docs/control.md describes them. NULL when out of memory. */
#pragma once

#include "server/context.h"

json_t *report_status(const ServerContext *server);

json_t *report_amounts(int64_t cpu_millis, int64_t memory_bytes);
