/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rotates the logs of running containers. The rotator keeps no pointer to a pod, so pods may come and go
 * meanwhile. */
#pragma once

#include "pod-state/view.h"

typedef struct LogRotator LogRotator;

/* The view must outlive the rotator. NULL when out of memory. */
LogRotator *log_rotator_new(const NodeView *view);
LogRotator *log_rotator_free(LogRotator *rotator);

/* Rotates each log that has reached containerLogMaxSize. Does nothing within 5 s of the last check. */
void log_rotator_check(LogRotator *rotator, usec_t now);
