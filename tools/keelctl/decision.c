/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/decision.h"

#include "api/quantity.h"
#include "eviction/decision-text.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelctl/table.h"

#define RANKING_ROWS 5

static const char *role(const json_t *pod) {
        if (at(pod, "victim"))
                return "victim";
        if (at(pod, "sufferer"))
                return "sufferer";
        if (at(pod, "grower"))
                return "grower";
        if (at(pod, "spared"))
                return "spared";
        return at(pod, "exempt") ? "exempt" : "-";
}

static void print_ranking(const json_t *record) {
        static const char *const headings[] = { "#", "POD", "USING", "REQUEST", "PRIORITY", "ROLE" };
        Table table = { .n_columns = ELEMENTSOF(headings), .indent = "  ", .elastic_column = 1 };
        long long hidden = number_at(record, "omittedPods");
        const json_t *pod;
        size_t index;

        if (json_array_size(at(record, "pods")) < 2)
                return;

        say("Ranking:");
        for (size_t i = 0; i < ELEMENTSOF(headings); i++)
                table_add(&table, "%s", headings[i]);
        json_array_foreach(at(record, "pods"), index, pod) {
                if (index >= RANKING_ROWS && TEXT_IN(role(pod), "-", "exempt", "spared")) {
                        hidden++;
                        continue;
                }
                table_add(&table, "%zu", index + 1);
                table_add_pod(&table, pod);
                table_add(&table, "%s", decision_amount(record, decision_pod_usage(record, pod)).text);
                table_add(&table, "%s", bytes_format(decision_pod_request(record, pod)).text);
                table_add(&table, "%lli", number_at(pod, "priority"));
                table_add(&table, "%s", role(pod));
        }
        table_flush(&table);
        if (hidden > 0)
                say("  and %lli more", hidden);
}

static void print_own_limit(const json_t *record) {
        const char *message = json_get_string(json_array_get(at(record, "pods"), 0), "message");

        if (message && streq(text_at(record, "shortage.kind"), "limit"))
                say_field("", "%s", message);
}

void decision_print(const json_t *record) {
        bool is_memory = at(record, "situation.system");
        DecisionText story;

        decision_text(record, &story);
        say_field("Short", "%s", story.shortage);
        print_own_limit(record);
        if (is_memory) {
                say_field("Growing", "%s",
                          isempty(story.fastest_growing) ? "Nobody." : story.fastest_growing);
                say_field("Suffering", "%s", isempty(story.sufferers) ? "Nobody yet." : story.sufferers);
        }
        if (!isempty(story.holders))
                say_field("Held by", "%s", story.holders);
        say_field("Outcome", "%s", story.outcome);
        if (!isempty(story.relief))
                say_field("Relief", "%s", story.relief);
        else if (at(record, "id") && !streq(text_at(record, "shortage.kind"), "limit"))
                say_field("Relief", "Not seen.");
        print_ranking(record);
}

char *decision_victims(const json_t *record) {
        char *names = NULL;
        const json_t *pod;
        size_t index;

        json_array_foreach(at(record, "pods"), index, pod)
                if (at(pod, "victim")) {
                        _cleanup_free_ char *before = names;

                        names = text_printf("%s%s%s/%s", strempty(before), before ? ", " : "",
                                            text_at(pod, "namespace"), text_at(pod, "name"));
                }
        return names ?: strdup("nobody");
}
