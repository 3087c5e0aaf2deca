/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl overhead */
#include "api/quantity.h"
#include "keelctl/client.h"
#include "keelctl/output.h"

static void add_row(Table *table, const json_t *item) {
        bool is_measured = at(item, "most");

        table_add(table, "%s", json_get_string(item, "runtimeClassName") ?: "(none)");
        table_add(table, "%lli", number_at(item, "pods"));
        table_add_bytes(table, number_at(item, "declared.memoryBytes"));
        table_add(table, "%s", is_measured ? bytes_format(number_at(item, "meanMemoryBytes")).text : "?");
        table_add(table, "%s", is_measured ? bytes_format(number_at(item, "most.memoryBytes")).text : "?");
        table_add(table, "%s",
                  quantity_format(quantity_from_millis(number_at(item, "declared.cpuMillis"))).text);
        table_add(table, "%s",
                  is_measured ? quantity_format(quantity_from_millis(number_at(item, "most.cpuMillis"))).text
                              : "?");
}

static void print_warnings(const json_t *item) {
        FOREACH_JSON(warning, at(item, "warnings"))
                say_to(stderr, "warning: %s", strempty(json_string_value(warning)));
        if (number_at(item, "unmeasuredPods") > 0)
                say_to(stderr,
                       "note: %lli pods of %s are not measured, because their containers have no cgroups on the host",
                       number_at(item, "unmeasuredPods"),
                       json_get_string(item, "runtimeClassName") ?: "no class");
}

static void print_audit(const json_t *audit) {
        Table table = {};

        if (json_array_size(at(audit, "items")) == 0) {
                say_to(stderr, "No pod is running.");
                return;
        }

        TABLE_ADD_COLUMNS(&table, "CLASS", "PODS", "MEMORY DECLARED", "MEAN", "MOST", "CPU DECLARED",
                          "MOST");
        FOREACH_JSON(item, at(audit, "items"))
                add_row(&table, item);
        table_flush(&table);
        FOREACH_JSON(item, at(audit, "items"))
                print_warnings(item);
}

int command_overhead(const Arguments *arguments) {
        return client_show(arguments, ROUTE_OVERHEAD, print_audit);
}
