/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl rank */
#include "base/text.h"
#include "keelctl/client.h"
#include "keelctl/output.h"
#include "keelet/control.h"
#include "model/quantity.h"

static void add_row(Table *table, size_t position, const json_t *item) {
        bool exempt = json_is_true(at(item, "exempt"));
        long long growth = number_at(item, "growthBytes");

        if (exempt)
                table_add(table, "-");
        else
                table_add(table, "%zu", position);
        table_add(table, "%s/%s", text_at(item, "namespace"), text_at(item, "name"));
        table_add(table, "%s", bytes_format(number_at(item, "usageBytes")).text);
        table_add(table, "%s", bytes_format(number_at(item, "requestBytes")).text);
        table_add(table, "%lli", number_at(item, "priority"));
        table_add(table, "%s", growth > 0 ? bytes_format(growth).text : "-");
        table_add(table, "%s", exempt ? "never" : json_get_string(item, "decidingKey") ?: "-");
}

static void print_ranking(const json_t *items) {
        static const char *const headings[] = { "#",        "POD",    "USING",     "REQUEST",
                                                "PRIORITY", "GROWTH", "DECIDED BY" };
        const json_t *first = json_array_get(items, 0), *item;
        Table table = { .n_columns = ELEMENTSOF(headings) };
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
                say("%s goes next, because %s.", text_at(first, "name"),
                    json_get_string(first, "reason") ?: "it is the only pod");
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
