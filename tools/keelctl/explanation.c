/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/explanation.h"

#include "document/problems.h"
#include "keelctl/output.h"

static void print_classes(const json_t *explanation) {
        const char *priority_class = json_get_string(explanation, "priorityClassName");

        say_field("QoS class", "%s: %s", text_at(explanation, "qosClass"),
                  text_at(explanation, "reasons.qosClass"));
        say_field("Priority", "%lli%s%s", number_at(explanation, "priority"),
                  priority_class ? ", class " : "", strempty(priority_class));
        if (!isempty(text_at(explanation, "runtimeHandler")))
                say_field("RuntimeClass", "%s, handler %s", text_at(explanation, "runtimeClassName"),
                          text_at(explanation, "runtimeHandler"));
}

static void print_placement(const json_t *explanation) {
        _cleanup_(arena_done) Arena arena = {};
        const json_t *toleration;
        size_t index;

        if (json_object_size(at(explanation, "nodeSelector")) > 0)
                say_field("Selector", "%s", pairs_format(&arena, at(explanation, "nodeSelector")));
        json_array_foreach(at(explanation, "tolerations"), index, toleration) {
                const char *value = text_at(toleration, "value"), *effect = text_at(toleration, "effect");

                say_field(index == 0 ? "Tolerations" : "", "%s%s%s%s%s",
                          json_get_string(toleration, "key") ?: "any taint", isempty(value) ? "" : "=",
                          value, isempty(effect) ? "" : ":", effect);
        }
}

static void print_resources(const json_t *explanation) {
        _cleanup_(arena_done) Arena arena = {};
        Table table = { .n_columns = 3, .indent = "  " };

        say("Resources:");
        FOREACH_JSON(container, at(explanation, "containers")) {
                table_add(&table, "%s", text_at(container, "name"));
                table_add(&table, "requests %s", pairs_format(&arena, at(container, "requests")));
                table_add(&table, "limits %s", pairs_format(&arena, at(container, "limits")));
        }
        table_flush(&table);
}

static void print_pinning(const json_t *explanation) {
        const char *label = "Pinning";

        FOREACH_JSON(container, at(explanation, "containers")) {
                long long n_cpus = number_at(container, "exclusiveCPUs");

                if (n_cpus == 0 && !at(container, "pinnedMemory"))
                        continue;
                say_field(label, "%s gets %s%s", text_at(container, "name"),
                          n_cpus == 0 ? "shared CPUs"
                                      : AT("%lli exclusive CPU%s", n_cpus, n_cpus == 1 ? "" : "s"),
                          at(container, "pinnedMemory") ? ", and memory on the fewest NUMA nodes" : "");
                label = "";
        }
}

static void print_cgroup(const json_t *explanation, const json_t *kernel) {
        Table table = { .n_columns = 3, .indent = "  " };

        say("Pod cgroup:");
        FOREACH_JSON_MEMBER(file, value, at(explanation, "cgroup")) {
                const char *actual = json_get_string(kernel, file),
                           *reason = strempty(json_get_string(at(explanation, "reasons"), file));

                table_add(&table, "%s", file);
                table_add(&table, "%s", strempty(json_string_value(value)));
                if (actual && !streq(actual, json_string_value(value)))
                        table_add(&table, "%s; the kernel has %s", reason, actual);
                else
                        table_add(&table, "%s", reason);
        }
        table_flush(&table);
}

static void print_scores(const json_t *explanation) {
        Table table = { .n_columns = 3, .indent = "  " };

        say("oom_score_adj:");
        FOREACH_JSON(container, at(explanation, "containers")) {
                table_add(&table, "%s", text_at(container, "name"));
                table_add(&table, "%lli", number_at(container, "oomScoreAdj"));
                table_add(&table, "%s", text_at(container, "reasons.oomScoreAdj"));
        }
        table_flush(&table);
}

void explanation_print(const json_t *explanation, const json_t *kernel) {
        print_classes(explanation);
        print_placement(explanation);
        print_resources(explanation);
        print_pinning(explanation);
        print_cgroup(explanation, kernel);
        print_scores(explanation);
}
