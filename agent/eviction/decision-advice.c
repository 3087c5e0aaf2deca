/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/decision-advice.h"

#include "api/quantity.h"
#include "config/eviction.h"
#include "eviction/decision-text.h"

#define SAY(advice, format, ...) \
        TEXT_APPEND((advice)->text, "%s" format, isempty((advice)->text) ? "" : " ", ##__VA_ARGS__)

int64_t request_for(int64_t needed_bytes) {
        return DIV_ROUND_UP(needed_bytes + needed_bytes / 20 * 3, MIB) * MIB;
}

static QuantityText request_text(int64_t needed_bytes) {
        return quantity_format(quantity_from_bytes(request_for(needed_bytes)));
}

static void advise_on_memory(const json_t *record, const json_t *pod, AdviceText *advice) {
        int64_t usage = decision_pod_usage(record, pod), request = decision_pod_request(record, pod);
        bool is_victim = json_object_get(pod, "victim"), has_limit = json_get_integer(pod, "limit") > 0;
        FieldPath name = decision_pod_name(pod);

        if (is_victim && usage <= request)
                SAY(advice,
                    "%s was within its request, so give it a higher priority if it must outlast the other pods.",
                    name.text);
        else if (is_victim && !json_object_get(pod, "grower"))
                SAY(advice, "Raise the memory request of %s from %s to %s.", name.text,
                    bytes_format(request).text, request_text(usage).text);
        else if (usage > request) /* it was still growing, so its need is above its usage */
                SAY(advice,
                    "If %s needs that much, raise its memory request from %s to at least %s. If not, %s its memory limit%s.",
                    name.text, bytes_format(request).text, request_text(request_for(usage)).text,
                    has_limit ? "lower" : "set", is_victim ? " and look for a leak" : "");
}

static void advise_on_reservations(const json_t *record, AdviceText *advice) {
        const json_t *host = json_object_get(record, "host"),
                     *system = json_object_get(json_object_get(record, "situation"), "system");
        int64_t reserved = json_get_integer(host, "reservedBytes"),
                needed = json_get_integer(host, "neededBytes");
        int64_t threshold = json_get_integer(json_object_get(record, "settings"), "hard");

        if (reserved - request_for(needed) > MAX(threshold, reserved / 4))
                SAY(advice,
                    "%s is reserved for the system, whose services were using %s. With the kernel's share and their peak so far, %s would do: lower systemReserved or kubeReserved.",
                    bytes_format(reserved).text, bytes_format(json_get_integer(system, "usage")).text,
                    request_text(needed).text);
        else if (needed - reserved > threshold)
                SAY(advice,
                    "The kernel and the system's services have needed %s, and %s is reserved for them. Raise systemReserved and kubeReserved to %s in all, so that fewer pods are placed here.",
                    bytes_format(needed).text, reserved > 0 ? bytes_format(reserved).text : "nothing",
                    request_text(needed).text);
}

static void advise_on_victim(const json_t *record, const json_t *pod, Signal signal, AdviceText *advice) {
        int64_t usage = json_get_integer(pod, "usage");
        FieldPath name = decision_pod_name(pod);

        if (signal == SIGNAL_PIDS)
                SAY(advice,
                    "Set podPidsLimit below the %jd processes of %s, and look for processes that it fails to reap.",
                    (intmax_t) usage, name.text);
        else if (signal == SIGNAL_STORAGE_LIMIT)
                SAY(advice, "Raise the limit that %s exceeded to at least %s, or have the pod write less.",
                    name.text, request_text(usage).text);
        else if (streq(signal_resource(signal), "inodes"))
                SAY(advice, "Have %s keep fewer files, or put them on a persistent volume.", name.text);
        else
                SAY(advice,
                    "Give %s an ephemeral-storage request of at least %s and a limit, or put its files on a persistent volume.",
                    name.text, request_text(usage).text);
}

AdviceText decision_advice(const json_t *record) {
        int signal = text_index(signal_names, json_get_string(record, "signal"));
        const json_t *holder = json_array_get(json_object_get(record, "holders"), 0);
        AdviceText advice = {};

        if (signal < 0 || streq(json_get_string(json_object_get(record, "shortage"), "kind"), "none"))
                return advice;

        FOREACH_JSON(pod, json_object_get(record, "pods"))
                if (signal == SIGNAL_MEMORY &&
                    (json_object_get(pod, "victim") || json_object_get(pod, "grower")))
                        advise_on_memory(record, pod, &advice);
                else if (json_object_get(pod, "victim"))
                        advise_on_victim(record, pod, signal, &advice);
        if (holder)
                SAY(&advice, "Free or limit what %s holds.", strempty(json_get_string(holder, "name")));
        if (signal == SIGNAL_MEMORY)
                advise_on_reservations(record, &advice);
        return advice;
}
