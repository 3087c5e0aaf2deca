/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/decision-text.h"

#include "eviction/decision.h"

static bool has(const json_t *object, const char *flag) {
        return json_is_true(json_object_get(object, flag));
}

static Signal signal_of(const json_t *record) {
        return MAX(text_index(signal_names, json_get_string(record, "signal")), 0);
}

static ShortageKind kind_of(const json_t *record) {
        return MAX(text_index(shortage_kind_names,
                              json_get_string(json_object_get(record, "shortage"), "kind")),
                   0);
}

static const json_t *system_of(const json_t *record) {
        return json_object_get(json_object_get(record, "situation"), "system");
}

FieldPath decision_pod_name(const json_t *pod) {
        return field_path("%s/%s", strempty(json_get_string(pod, "namespace")),
                          strempty(json_get_string(pod, "name")));
}

static QuantityText bytes_at(const json_t *object, const char *key) {
        return bytes_format(json_get_integer(object, key));
}

AmountText decision_amount(const json_t *record, int64_t amount) {
        Signal signal = signal_of(record);
        AmountText result;

        if (signal == SIGNAL_PIDS || streq(signal_resource(signal), "inodes"))
                (void) TEXT_FORMAT(result.text, "%jd", (intmax_t) amount);
        else
                (void) TEXT_FORMAT(result.text, "%s", bytes_format(amount).text);
        return result;
}

static bool is_in_kubelet_order(const json_t *record) {
        return signal_of(record) == SIGNAL_MEMORY &&
               streq(json_get_string(json_object_get(record, "settings"), "ranking"),
                     ranking_kind_names[RANKING_KUBELET]);
}

int64_t decision_pod_usage(const json_t *record, const json_t *pod) {
        if (is_in_kubelet_order(record))
                return json_get_integer(pod, "workingSetBytes");
        return json_get_integer(pod, kind_of(record) == SHORTAGE_SQUEEZE ? "chargedBytes" : "usage");
}

int64_t decision_pod_request(const json_t *record, const json_t *pod) {
        return json_get_integer(pod, is_in_kubelet_order(record) ? "kubeletRequestBytes" : "request");
}

TimeText brief_duration(usec_t duration) {
        TimeText result;

        if (duration >= USEC_PER_MINUTE)
                return duration_format(duration);
        if (duration >= USEC_PER_SEC)
                (void) TEXT_FORMAT(result.text, "%.1f s", (double) duration / USEC_PER_SEC);
        else
                (void) TEXT_FORMAT(result.text, "%jd ms", (intmax_t) DIV_ROUND_UP(duration, USEC_PER_MSEC));
        return result;
}

static void describe_shortage(const json_t *record, DecisionText *text) {
        static const char *const things[SIGNAL_COUNT] = {
                [SIGNAL_NODEFS] = "Space on the node's file system",
                [SIGNAL_NODEFS_INODES] = "Inodes on the node's file system",
                [SIGNAL_IMAGEFS] = "Space on the images' file system",
                [SIGNAL_IMAGEFS_INODES] = "Inodes on the images' file system",
                [SIGNAL_PIDS] = "Process ids",
        };
        const json_t *shortage = json_object_get(record, "shortage");
        const char *scope = json_get_string(shortage, "scope") ?: scope_names[SCOPE_NODE];
        const json_t *observed = json_object_get(json_object_get(record, "situation"), scope);
        const FieldPath on_numa_node =
                field_path("Memory on NUMA node %s", strempty(json_get_string(shortage, "numaNodes")));
        const char *memory = json_get_string(shortage, "numaNodes")  ? on_numa_node.text
                             : streq(scope, scope_names[SCOPE_NODE]) ? "Memory on the node"
                                                                     : "Memory in the pod tree";
        int64_t available = json_get_integer(observed, "available"),
                threshold = json_get_integer(shortage, "threshold");
        ShortageKind kind = kind_of(record);

        if (kind == SHORTAGE_NONE)
                TEXT_APPEND(text->shortage, "Nothing: no threshold was met.");
        else if (kind == SHORTAGE_LIMIT || signal_of(record) >= SIGNAL_COUNT)
                TEXT_APPEND(text->shortage, "Local storage: a pod went over its own limit.");
        else if (kind == SHORTAGE_SQUEEZE)
                TEXT_APPEND(
                        text->shortage,
                        "%s: a squeeze, in which reclaim kept taking pages that were in use. About %s more would end it.%s",
                        memory, bytes_at(shortage, "deficit").text,
                        has(shortage, "critical")
                                ? " It was worsening fast, which left no time for a grace period."
                                : "");
        else {
                TEXT_APPEND(text->shortage, "%s: %s%s left, against a %s threshold of %s",
                            things[signal_of(record)] ?: memory,
                            available < threshold && streq(decision_amount(record, available).text,
                                                           decision_amount(record, threshold).text)
                                    ? "just under "
                                    : "",
                            decision_amount(record, available).text, kind == SHORTAGE_SOFT ? "soft" : "hard",
                            decision_amount(record, threshold).text);
                /* The rate is momentary, so it is mentioned only where it brought the eviction or the kill
                 * forward. */
                if (json_get_integer(observed, "fallRate") >= MIB / 4 &&
                    (available >= threshold || has(shortage, "critical")))
                        TEXT_APPEND(text->shortage, ", and falling by %s a second",
                                    bytes_at(observed, "fallRate").text);
                if (json_get_integer(observed, "aboveLimit") > 0)
                        TEXT_APPEND(text->shortage, ", with %s in use above a new, lower limit",
                                    bytes_at(observed, "aboveLimit").text);
                TEXT_APPEND(text->shortage, ".");
        }
}

static void describe_growing_container(const json_t *record, const json_t *pod, DecisionText *text) {
        FOREACH_JSON(line, json_object_get(json_object_get(record, "timeline"), "pods"))
                if (json_get_string(line, "container") &&
                    streq(json_get_string(line, "uid"), json_get_string(pod, "uid")))
                        TEXT_APPEND(text->fastest_growing, " The growth was in its container %s.",
                                    json_get_string(line, "container"));
}

/* The growth of disks and process ids is known only from the shortage's first scan on. */
static void describe_rise(const json_t *record, DecisionText *text) {
        const json_t *most = NULL;

        FOREACH_JSON(pod, json_object_get(record, "pods"))
                if (json_get_integer(pod, "rise") > json_get_integer(most, "rise"))
                        most = pod;
        if (most)
                TEXT_APPEND(text->fastest_growing, "%s grew most during the shortage, by %s.",
                            decision_pod_name(most).text,
                            decision_amount(record, json_get_integer(most, "rise")).text);
}

static void describe_growth(const json_t *record, DecisionText *text) {
        if (has(system_of(record), "grower"))
                TEXT_APPEND(text->fastest_growing,
                            "The system's services grew most, to %s. They cannot be evicted.",
                            bytes_at(system_of(record), "usage").text);

        FOREACH_JSON(pod, json_object_get(record, "pods")) {
                if (!has(pod, "grower"))
                        continue;
                TEXT_APPEND(text->fastest_growing, "%s grew most, to %s.", decision_pod_name(pod).text,
                            bytes_at(pod, "usage").text);
                describe_growing_container(record, pod, text);
                if (has(pod, "exempt"))
                        TEXT_APPEND(text->fastest_growing,
                                    " It is system-critical, and so exempt from eviction.");
                else if (has(pod, "spared"))
                        TEXT_APPEND(text->fastest_growing,
                                    " It was spared: evicting it would not have helped.");
                else if (!has(pod, "victim") &&
                         json_get_integer(pod, "usage") <= json_get_integer(pod, "request"))
                        TEXT_APPEND(text->fastest_growing, " It is within its request of %s.",
                                    bytes_at(pod, "request").text);
                else if (!has(pod, "victim") && kind_of(record) > SHORTAGE_SQUEEZE &&
                         json_get_integer(pod, "priority") >
                                 json_get_integer(json_array_get(json_object_get(record, "pods"), 0),
                                                  "priority"))
                        TEXT_APPEND(text->fastest_growing,
                                    " It was spared: with priority %jd, it did not rank first.",
                                    (intmax_t) json_get_integer(pod, "priority"));
        }
}

static void describe_squeezed(const json_t *squeezed, const char *name, DecisionText *text) {
        if (!has(squeezed, "sufferer"))
                return;

        TEXT_APPEND(text->squeezed_pods, "%s%s", isempty(text->squeezed_pods) ? "" : " ", name);
        if (json_get_integer(squeezed, "request") > 0)
                TEXT_APPEND(text->squeezed_pods, " held %s of the %s that it requests,",
                            bytes_at(squeezed, "chargedBytes").text, bytes_at(squeezed, "request").text);
        TEXT_APPEND(text->squeezed_pods, " read back %s in %s", bytes_at(squeezed, "refaultedBytes").text,
                    brief_duration(json_get_integer(squeezed, "strainUsec")).text);
        if (json_get_integer(squeezed, "distinctBytes") > 0 &&
            json_get_integer(squeezed, "distinctBytes") <=
                    json_get_integer(squeezed, "refaultedBytes") / 3 * 2)
                TEXT_APPEND(text->squeezed_pods, " (the same %s or so, again and again)",
                            bytes_at(squeezed, "distinctBytes").text);
        TEXT_APPEND(text->squeezed_pods, ", and stalled for %s.",
                    brief_duration(MAX(json_get_integer(squeezed, "stallUsec"),
                                       json_get_integer(squeezed, "ioStallUsec")))
                            .text);
}

static const char *why_no_victim(const json_t *record) {
        ShortageKind kind = kind_of(record);

        if (kind == SHORTAGE_NONE)
                return "Nobody had to go.";
        if (json_get_integer(json_object_get(record, "situation"), "expectedBytes") >=
                    json_get_integer(json_object_get(record, "shortage"), "deficit") &&
            kind != SHORTAGE_LIMIT)
                return "Nobody was evicted: earlier victims would free enough.";
        if (has(json_array_get(json_object_get(record, "pods"), 0), "spared"))
                return "Nobody was evicted: all pods together would not free enough, and none is causing the shortage.";
        if (kind != SHORTAGE_SQUEEZE)
                return "Nobody was evicted: no pod was left that is not system-critical.";
        if (streq(json_get_string(json_object_get(record, "settings"), "squeeze"),
                  squeeze_mode_names[SQUEEZE_REPORT]))
                return "Nobody was evicted, because keelet.squeeze is set to report.";
        return "Nobody was evicted: no pod that may go is above its request and holds enough.";
}

static void describe_outcome(const json_t *record, DecisionText *text) {
        FOREACH_JSON(pod, json_object_get(record, "pods")) {
                if (!has(pod, "victim"))
                        continue;
                TEXT_APPEND(text->outcome, "%s%s %s evicted because %s. It was using %s",
                            isempty(text->outcome) ? "" : " ", decision_pod_name(pod).text,
                            has(record, "observed") ? "would have been" : "was",
                            strempty(json_get_string(pod, "reason")),
                            decision_amount(record, decision_pod_usage(record, pod)).text);
                if (kind_of(record) == SHORTAGE_LIMIT)
                        TEXT_APPEND(text->outcome, ", and the limit is %s", bytes_at(pod, "request").text);
                else if (TEXT_IN(signal_resource(signal_of(record)), RESOURCE_MEMORY,
                                 RESOURCE_EPHEMERAL_STORAGE))
                        TEXT_APPEND(text->outcome, ", and requests %s",
                                    bytes_format(decision_pod_request(record, pod)).text);
                TEXT_APPEND(text->outcome, ".");
        }
        if (isempty(text->outcome))
                TEXT_APPEND(text->outcome, "%s", why_no_victim(record));
}

static void describe_holders(const json_t *record, DecisionText *text) {
        FOREACH_JSON(holder, json_object_get(record, "holders")) {
                const char *kind = json_get_string(holder, "kind");

                TEXT_APPEND(text->holders, "%s%s%s (%s)", isempty(text->holders) ? "" : ", ",
                            streq(kind, "pod")     ? "pod "
                            : streq(kind, "tmpfs") ? "files in the tmpfs "
                                                   : "",
                            strempty(json_get_string(holder, "name")),
                            decision_amount(record, json_get_integer(holder, "amount")).text);
        }
}

void decision_text(const json_t *record, DecisionText *ret) {
        *ret = (DecisionText){};
        describe_shortage(record, ret);
        describe_growth(record, ret);
        if (signal_of(record) != SIGNAL_MEMORY)
                describe_rise(record, ret);
        describe_squeezed(system_of(record), "The system's services", ret);
        FOREACH_JSON(pod, json_object_get(record, "pods"))
                describe_squeezed(pod, decision_pod_name(pod).text, ret);
        describe_outcome(record, ret);
        describe_holders(record, ret);
        if (json_object_get(record, "reliefUsec"))
                TEXT_APPEND(ret->relief, "The shortage was over %s later.",
                            brief_duration(json_get_integer(record, "reliefUsec")).text);
}
