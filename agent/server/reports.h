/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bodies of the control socket's status and overhead routes. NULL when out of memory. */
#pragma once

#include "server/context.h"

json_t *report_status(const ServerContext *server);

/* Compares each RuntimeClass's declared overhead with what its pods take. */
json_t *report_overhead(const ServerContext *server);
