/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/decision-events.h"

#include "eviction/decision-advice.h"
#include "eviction/decision-text.h"
#include "eviction/shortage.h"

void decision_send_events(const Node *node, const json_t *record) {
        const AdviceText advice = decision_advice(record);
        _cleanup_free_ char *message = NULL;
        DecisionText text;

        decision_text(record, &text);
        if (streq(json_get_string(json_object_get(record, "shortage"), "kind"),
                  shortage_kind_names[SHORTAGE_SQUEEZE]))
                node_event(node, &(Event){ .type = EVENT_WARNING,
                                           .reason = "MemorySqueeze",
                                           .message = text.squeezed_pods });
        else if (streq(json_get_string(record, "signal"), signal_names[SIGNAL_MEMORY]))
                node_event_threshold_met(node, SIGNAL_MEMORY);

        message = text_printf("%s%s%s", text.fastest_growing, isempty(text.fastest_growing) ? "" : " ",
                              advice.text);
        FOREACH_JSON(pod, json_object_get(record, "pods")) {
                const Metadata metadata = { json_get_string(pod, "name"), json_get_string(pod, "namespace"),
                                            json_get_string(pod, "uid") };

                if (json_object_get(pod, "victim") && metadata.uid && !isempty(message))
                        node_event(node, &(Event){ .pod = &metadata,
                                                   .type = EVENT_NORMAL,
                                                   .reason = "EvictionAdvice",
                                                   .message = message });
        }
}
