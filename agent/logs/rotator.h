/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rotates the logs of running containers. It holds no pod, so pods may come and go meanwhile. */
#pragma once

#include "pod-state/view.h"

typedef struct LogRotator LogRotator;

/* The view must outlive it. NULL when out of memory. */
LogRotator *log_rotator_new(const NodeView *view);
LogRotator *log_rotator_free(LogRotator *rotator);

/* Looks at each log that is not still being dealt with, unless it has just done so. */
void log_rotator_check(LogRotator *rotator, usec_t now);
