/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/explanation.h"

#include "base/text.h"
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

static void print_cgroup(const json_t *explanation, const json_t *kernel) {
        Table table = { .n_columns = 3, .indent = "  " };
        const json_t *value;
        const char *file;

        say("Pod cgroup:");
        json_object_foreach((json_t *) at(explanation, "cgroup"), file, value) {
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
        const json_t *container;
        size_t index;

        say("oom_score_adj:");
        json_array_foreach(at(explanation, "containers"), index, container) {
                table_add(&table, "%s", text_at(container, "name"));
                table_add(&table, "%lli", number_at(container, "oomScoreAdj"));
                table_add(&table, "%s", text_at(container, "reasons.oomScoreAdj"));
        }
        table_flush(&table);
}

void explanation_print(const json_t *explanation, const json_t *kernel) {
        print_classes(explanation);
        print_cgroup(explanation, kernel);
        print_scores(explanation);
}
