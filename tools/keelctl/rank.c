/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl rank */
#include "api/quantity.h"
#include "keelctl/client.h"
#include "keelctl/output.h"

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
        table_add_bytes(table, number_at(item, "usageBytes"));
        table_add_bytes(table, number_at(item, "requestBytes"));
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

static void print_ranking(const json_t *ranking) {
        const json_t *items = at(ranking, "items"), *first = json_array_get(items, 0), *item;
        Table table = { .elastic_column = 3 };
        size_t index;

        if (!first) {
                say_to(stderr, "No pod is running.");
                return;
        }

        TABLE_ADD_COLUMNS(&table, "#", "KUBELET", "KERNEL", "POD", "USING", "REQUEST", "PRIO", "GROWTH",
                          "KEY");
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
        return client_show(arguments, ROUTE_RANK, print_ranking);
}
