/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's log messages and Kubernetes events. Throughout, container may be NULL. */
#pragma once

#include <syslog.h>

#include "pod/container.h"

void pod_log(const Pod *pod, const Container *container, int level, const char *format, ...) _printf_(4, 5);

/* Logs a change in the pod's life cycle, such as "Evicted". The journal gets that name as KEELET_EVENT. */
void pod_log_event(const Pod *pod, int level, const char *name, const char *message);

void pod_event(const Pod *pod, const Container *container, EventType type, const char *reason,
               const char *format, ...) _printf_(5, 6);

#define container_log(container, ...) pod_log((container)->pod, container, __VA_ARGS__)
#define container_event(container, ...) pod_event((container)->pod, container, __VA_ARGS__)

/* Emits an event for each field of a new pod that keelet refuses or ignores. */
void pod_report_spec_problems(const Pod *pod);

/* In a function whose last named parameter is format: the formatted text on the heap, or NULL. */
#define FORMAT_ARGUMENTS(format)                                \
        ({                                                      \
                va_list _arguments;                             \
                va_start(_arguments, format);                   \
                char *_text = text_vprintf(format, _arguments); \
                va_end(_arguments);                             \
                _text;                                          \
        })
