/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/events.h"

#include "base/log.h"

static void log_with(const Pod *pod, const Container *container, int level, const char *event,
                     const char *message) {
        const Metadata *metadata = pod_metadata(pod);
        const char *name = container ? container->state->spec->name : NULL;

        log_full(level, 0,
                 LOG_FIELDS("KEELET_POD", metadata->name, "KEELET_NAMESPACE", metadata->namespace,
                            "KEELET_POD_UID", metadata->uid, "KEELET_CONTAINER", name, "KEELET_EVENT",
                            event),
                 "%s/%s%s%s: %s", metadata->namespace, metadata->name, name ? "/" : "", strempty(name),
                 strempty(message));
}

void pod_log(const Pod *pod, const Container *container, int level, const char *format, ...) {
        _cleanup_free_ char *message = FORMAT_ARGUMENTS(format);

        log_with(pod, container, level, NULL, message);
}

void pod_log_event(const Pod *pod, int level, const char *name, const char *message) {
        log_with(pod, NULL, level, name, message);
}

void pod_event(const Pod *pod, const Container *container, EventType type, const char *reason,
               const char *format, ...) {
        _cleanup_free_ char *message = FORMAT_ARGUMENTS(format);

        node_event(pod->node, &(Event){
                                      .pod = pod_metadata(pod),
                                      .container = container ? container->state->spec : NULL,
                                      .type = type,
                                      .reason = reason,
                                      .message = strempty(message),
                              });
}

void pod_report_spec_problems(const Pod *pod) {
        const PodSpec *spec = pod->record.spec;

        if (spec->refusal) {
                pod_log_event(pod, LOG_WARNING, "Refused", spec->refusal);
                pod_event(pod, NULL, EVENT_WARNING, REASON_REFUSED, "%s", spec->refusal);
        }
        FOREACH_ITEM(warning, spec->warnings)
                pod_event(pod, NULL, EVENT_WARNING, "UnsupportedField", "%s", strempty(*warning));
}
