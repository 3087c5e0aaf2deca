/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a pod tells what happens to it: in the journal, and as events. Throughout, container may
 * be NULL. */
#pragma once

#include <syslog.h>

#include "pod/container.h"

void pod_log(const Pod *pod, const Container *container, int level, const char *format, ...) _printf_(4, 5);

/* A turn in the pod's life, which the journal gets as KEELET_EVENT. */
void pod_log_event(const Pod *pod, int level, const char *turn, const char *message);

void pod_event(const Pod *pod, const Container *container, EventType type, const char *reason,
               const char *format, ...) _printf_(5, 6);

/* Tells of the fields of a new pod that are not honoured. */
void pod_report_spec_problems(const Pod *pod);
