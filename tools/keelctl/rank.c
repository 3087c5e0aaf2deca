/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl rank */
#include "api/quantity.h"
#include "base/text.h"
#include "keelctl/client.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelctl/table.h"
#include "keelet/control.h"

static void add_position(Table *table, long long position) {
        if (position > 0)
                table_add(table, "%lli", position);
        else
                table_add(table, "-");
}

static void add_row(Table *table, size_t position, const json_t *item) {
        bool exempt = json_is_true(at(item, "exempt"));
        long long growth = number_at(item, "growthBytes");

        add_position(table, exempt ? 0 : (long long) position);
        add_position(table, number_at(item, "kubeletPosition"));
        add_position(table, number_at(item, "kernelPosition"));
        table_add_pod(table, item);
        table_add(table, "%s", bytes_format(number_at(item, "usageBytes")).text);
        table_add(table, "%s", bytes_format(number_at(item, "requestBytes")).text);
        if (exempt)
                table_add(table, "crit");
        else
                table_add(table, "%lli", number_at(item, "priority"));
        table_add(table, "%s", growth > 0 ? bytes_format(growth).text : "-");
        table_add(table, "%s", exempt ? "never" : json_get_string(item, "decidingKey") ?: "-");
}

static void name_other_choice(const json_t *items, const char *key, const char *sentence) {
        const json_t *item;
        size_t index;

        json_array_foreach(items, index, item)
                if (number_at(item, key) == 1) {
                        if (index > 0 || json_is_true(at(item, "exempt")))
                                say_wrapped("%s %s.", sentence, text_at(item, "name"));
                        return;
                }
}

static void print_ranking(const json_t *items) {
        static const char *const headings[] = { "#",       "KUBELET", "KERNEL", "POD", "USING",
                                                "REQUEST", "PRIO",    "GROWTH", "KEY" };
        const json_t *first = json_array_get(items, 0), *item;
        Table table = { .n_columns = ELEMENTSOF(headings), .elastic_column = 3 };
        size_t index;

        if (!first) {
                say_to(stderr, "No pod is running.");
                return;
        }

        for (size_t i = 0; i < ELEMENTSOF(headings); i++)
                table_add(&table, "%s", headings[i]);
        json_array_foreach(items, index, item)
                add_row(&table, index + 1, item);
        table_flush(&table);

        if (json_is_true(at(first, "exempt")))
                say("No pod may be evicted: all are system-critical.");
        else
                say_wrapped("%s goes next, because %s.", text_at(first, "name"),
                            json_get_string(first, "reason") ?: "it is the only pod");
        name_other_choice(items, "kubeletPosition", "The kubelet would evict");
        name_other_choice(items, "kernelPosition", "The kernel would kill in");
}

int command_rank(const Arguments *arguments) {
        _cleanup_json_ json_t *ranking = client_get(arguments, ROUTE_RANK);

        if (!ranking)
                return EXIT_FAILURE;
        if (arguments->json)
                return print_json(ranking);
        print_ranking(at(ranking, "items"));
        return EXIT_SUCCESS;
}
