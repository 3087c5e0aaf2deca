/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/records.h"

#include <math.h>

#include "api/quantity.h"
#include "eviction/decision-text.h"
#include "keelctl/output.h"

#define RANKING_ROWS 5

static const char *role(const json_t *pod) {
        static const char *const roles[] = { "victim", "sufferer", "grower", "spared", "exempt" };

        for (size_t i = 0; i < ELEMENTSOF(roles); i++)
                if (at(pod, roles[i]))
                        return roles[i];
        return "-";
}

static void print_ranking(const json_t *record) {
        Table table = { .indent = "  ", .elastic_column = 1 };
        long long hidden = number_at(record, "omittedPods");
        const json_t *pod;
        size_t index;

        if (json_array_size(at(record, "pods")) < 2)
                return;

        say("Ranking:");
        TABLE_ADD_COLUMNS(&table, "#", "POD", "USING", "REQUEST", "PRIORITY", "ROLE");
        json_array_foreach(at(record, "pods"), index, pod) {
                if (index >= RANKING_ROWS && TEXT_IN(role(pod), "-", "exempt", "spared")) {
                        hidden++;
                        continue;
                }
                table_add(&table, "%zu", index + 1);
                table_add_pod(&table, pod);
                table_add(&table, "%s", decision_amount(record, decision_pod_usage(record, pod)).text);
                table_add_bytes(&table, decision_pod_request(record, pod));
                table_add(&table, "%lli", number_at(pod, "priority"));
                table_add(&table, "%s", role(pod));
        }
        table_flush(&table);
        if (hidden > 0)
                say("  and %lli more", hidden);
}

/* One line of a chart, scaled from its own lowest point to its highest. Lines end in the same column. */
static void print_chart_line(const json_t *record, const json_t *points, size_t width, const char *name) {
        static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
        size_t count = json_array_size(points);
        double least = INFINITY, most = -INFINITY;
        char line[512] = "";

        FOREACH_JSON(point, points) {
                least = MIN(least, (double) json_integer_value(point));
                most = MAX(most, (double) json_integer_value(point));
        }
        FOREACH_JSON(point, points)
                TEXT_APPEND(line, "%s",
                            bars[(size_t) (((double) json_integer_value(point) - least) /
                                                   MAX(most - least, 1) * 7 +
                                           0.5)]);
        if (count > 0)
                say("  %*s%s  %s to %s  %s", (int) (width - count), "", line,
                    decision_amount(record, json_integer_value(json_array_get(points, 0))).text,
                    decision_amount(record, json_integer_value(json_array_get(points, count - 1))).text,
                    name);
}

/* The record is a decision's or a finding. */
static void print_chart(const json_t *record) {
        size_t width = json_array_size(at(record, "timeline.available"));

        FOREACH_JSON(pod, at(record, "timeline.pods"))
                width = MAX(width, json_array_size(at(pod, "usage")));
        if (width == 0)
                return;

        say("The %s before:",
            duration_format((usec_t) width * MIN(number_at(record, "timeline.stepUsec"), USEC_PER_MINUTE))
                    .text);
        print_chart_line(record, at(record, "timeline.available"), width, "(available)");
        FOREACH_JSON(pod, at(record, "timeline.pods"))
                print_chart_line(record, at(pod, "usage"), width,
                                 json_get_string(pod, "name") ?: "(system)");
}

void print_decision(const json_t *record) {
        const char *message = json_get_string(json_array_get(at(record, "pods"), 0), "message");
        bool is_memory = at(record, "situation.system"),
             is_own_limit = streq(text_at(record, "shortage.kind"), "limit");
        DecisionText text;

        decision_text(record, &text);
        say_field("Short", "%s", text.shortage);
        if (message && is_own_limit)
                say_field("", "%s", message);
        if (is_memory) {
                say_field("Growing", "%s", isempty(text.fastest_growing) ? "Nobody." : text.fastest_growing);
                say_field("Suffering", "%s",
                          isempty(text.squeezed_pods) ? "Nobody yet." : text.squeezed_pods);
        }
        if (!is_memory && !isempty(text.fastest_growing))
                say_field("Growing", "%s", text.fastest_growing);
        if (!isempty(text.holders))
                say_field("Held by", "%s", text.holders);
        say_field("Outcome", "%s", text.outcome);
        if (!isempty(text.relief))
                say_field("Relief", "%s", text.relief);
        else if (at(record, "id") && !is_own_limit)
                say_field("Relief", "Not seen.");
        print_chart(record);
        print_ranking(record);
}

const char *decision_victims(Arena *arena, const json_t *record) {
        const char *names = NULL;

        FOREACH_JSON(pod, at(record, "pods"))
                if (at(pod, "victim"))
                        names = list_append(arena, names,
                                            AT("%s/%s", text_at(pod, "namespace"), text_at(pod, "name")));
        return names ?: "nobody";
}

void print_advice(const char *advice) {
        if (!isempty(advice))
                say_field("Change", "%s", advice);
}

void print_finding(const json_t *finding, bool with_chart) {
        const char *reason = text_at(finding, "reason");

        say_field(streq(reason, "OOMKilled")    ? "Killed"
                  : streq(reason, "MemoryLeak") ? "Leaking"
                                                : "Thrashed",
                  "%s ago: %s", age_format(text_at(finding, "time")).text, text_at(finding, "message"));
        if (with_chart)
                print_chart(finding);
}
