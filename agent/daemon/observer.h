/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelet --observe: runs beside a kubelet, records which pods it would have evicted for memory, and changes
 * nothing. */
#pragma once

#include "base/json.h"

/* As daemon_run(). */
int observer_run(const json_t *flags);
