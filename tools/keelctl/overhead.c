/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl overhead */
#include "api/quantity.h"
#include "keelctl/client.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelctl/table.h"
#include "keelet/control.h"

static void add_row(Table *table, const json_t *item) {
        bool is_measured = at(item, "most");

        table_add(table, "%s", json_get_string(item, "runtimeClassName") ?: "(none)");
        table_add(table, "%lli", number_at(item, "pods"));
        table_add(table, "%s", bytes_format(number_at(item, "declared.memoryBytes")).text);
        table_add(table, "%s", is_measured ? bytes_format(number_at(item, "meanMemoryBytes")).text : "?");
        table_add(table, "%s", is_measured ? bytes_format(number_at(item, "most.memoryBytes")).text : "?");
        table_add(table, "%s",
                  quantity_format(quantity_from_millis(number_at(item, "declared.cpuMillis"))).text);
        table_add(table, "%s",
                  is_measured ? quantity_format(quantity_from_millis(number_at(item, "most.cpuMillis"))).text
                              : "?");
}

static void print_remarks(const json_t *item) {
        const json_t *warning;
        size_t index;

        json_array_foreach(at(item, "warnings"), index, warning)
                say_to(stderr, "warning: %s", strempty(json_string_value(warning)));
        if (number_at(item, "unmeasuredPods") > 0)
                say_to(stderr,
                       "note: %lli pods of %s are not measured, because their containers have no cgroups on the host",
                       number_at(item, "unmeasuredPods"),
                       json_get_string(item, "runtimeClassName") ?: "no class");
}

int command_overhead(const Arguments *arguments) {
        static const char *const headings[] = { "CLASS",        "PODS", "MEMORY DECLARED", "MEAN", "MOST",
                                                "CPU DECLARED", "MOST" };
        _cleanup_json_ json_t *audit = client_get(arguments, ROUTE_OVERHEAD);
        Table table = { .n_columns = ELEMENTSOF(headings) };
        const json_t *item;
        size_t index;

        if (!audit)
                return EXIT_FAILURE;
        if (arguments->json)
                return print_json(audit);
        if (json_array_size(at(audit, "items")) == 0) {
                say_to(stderr, "No pod is running.");
                return EXIT_SUCCESS;
        }

        for (size_t i = 0; i < ELEMENTSOF(headings); i++)
                table_add(&table, "%s", headings[i]);
        json_array_foreach(at(audit, "items"), index, item)
                add_row(&table, item);
        table_flush(&table);
        json_array_foreach(at(audit, "items"), index, item)
                print_remarks(item);
        return EXIT_SUCCESS;
}
