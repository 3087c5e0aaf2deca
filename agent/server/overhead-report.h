/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The overhead audit, as docs/control.md describes it. */
#pragma once

#include "server/reports.h"

json_t *report_overhead(const ServerContext *server);
