/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/topology.h"

#include "api/quantity.h"
#include "base/cpuset.h"
#include "keelctl/output.h"

#define CORES_PER_LINE 8

static CpuSet cpus_from(const char *text) {
        CpuSet cpus = {};

        (void) cpuset_parse(strempty(text), &cpus);
        return cpus;
}

/* "A" to "Z", and then "AA". */
static const char *letters(Arena *arena, size_t index) {
        return exit_if_null(arena_printf(arena, "%s%c", index < 26 ? "" : letters(arena, index / 26 - 1),
                                         (int) ('A' + index % 26)));
}

/* Of an init container and a later one that reuses its CPU, the later one is shown. */
static const char *mark_of(Arena *arena, const json_t *report, int cpu) {
        CpuSet cpus = cpus_from(text_at(report, "reservedCPUs"));
        const char *mark = cpuset_has(&cpus, cpu) ? "*" : ".";
        const json_t *item;
        size_t index;

        json_array_foreach(at(report, "items"), index, item) {
                cpus = cpus_from(text_at(item, "cpus"));
                if (cpuset_has(&cpus, cpu))
                        mark = letters(arena, index);
        }
        return mark;
}

static void print_cores(const json_t *report, const json_t *cores) {
        Table table = { .n_columns = MIN(json_array_size(cores), CORES_PER_LINE), .indent = "  " };
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_JSON(core, cores) {
                CpuSet cpus = cpus_from(json_string_value(core));
                const char *threads = "";

                FOREACH_CPU(cpu, &cpus)
                        threads = exit_if_null(arena_printf(&arena, "%s%s%i:%s", threads,
                                                            isempty(threads) ? "" : " ", cpu,
                                                            mark_of(&arena, report, cpu)));
                table_add(&table, "[%s]", threads);
        }
        while (table.n_columns > 0 && table.cells.count % table.n_columns != 0)
                table_add(&table, "%s", "");
        if (table.n_columns > 0)
                table_flush(&table);
}

static void print_node(const json_t *report, const json_t *node) {
        bool pins_memory = streq(text_at(report, "memoryManagerPolicy"), "Static");
        _cleanup_(arena_done) Arena arena = {};
        const char *amounts = NULL;

        FOREACH_JSON_MEMBER(type, memory, at(node, "memory")) {
                QuantityText size =
                        bytes_format(number_at(memory, pins_memory ? "allocatableBytes" : "totalBytes"));
                QuantityText left = bytes_format(number_at(memory, "freeBytes"));

                amounts = list_append(&arena, amounts,
                                      pins_memory ? AT("%s of %s %s free", left.text, size.text, type)
                                                  : AT("%s %s", size.text, type));
        }
        say("%s", "");
        say("NUMA node %lli: %s", number_at(node, "id"), amounts ?: "no memory");
        print_cores(report, at(node, "cores"));
}

void topology_print_holders(const json_t *items, const char *indent) {
        bool has_pods = at(json_array_get(items, 0), "uid");
        _cleanup_(arena_done) Arena arena = {};
        Table table = { .indent = indent };
        const json_t *item;
        size_t index;

        if (has_pods)
                TABLE_ADD_COLUMNS(&table, "MARK", "POD");
        TABLE_ADD_COLUMNS(&table, "CONTAINER", "CPUS", "CPU NODES", "MEMORY NODES", "MEMORY");
        json_array_foreach(items, index, item) {
                const char *amounts = NULL;

                if (has_pods)
                        table_add(&table, "%s", letters(&arena, index));
                if (has_pods && isempty(text_at(item, "name")))
                        table_add(&table, "%s", text_at(item, "uid"));
                else if (has_pods)
                        table_add_pod(&table, item);
                FOREACH_JSON_MEMBER(type, bytes, at(item, "memoryBytes"))
                        amounts =
                                list_append(&arena, amounts,
                                            AT("%s %s", bytes_format(json_integer_value(bytes)).text, type));

                table_add(&table, "%s", text_at(item, "container"));
                table_add(&table, "%s", json_get_string(item, "cpus") ?: "shared");
                table_add(&table, "%s", json_get_string(item, "cpuNodes") ?: "any");
                table_add(&table, "%s", json_get_string(item, "memoryNodes") ?: "any");
                table_add(&table, "%s", amounts ?: "-");
        }
        table_flush(&table);
}

void topology_print(const json_t *report) {
        say_field("Policies", "CPU %s, memory %s, topology %s for each %s",
                  text_at(report, "cpuManagerPolicy"), text_at(report, "memoryManagerPolicy"),
                  text_at(report, "topologyManagerPolicy"), text_at(report, "topologyManagerScope"));
        say_field("Shared CPUs", "%s", text_at(report, "sharedCPUs"));
        FOREACH_JSON(node, at(report, "nodes"))
                print_node(report, node);

        say("%s", "");
        say("Each [ ] is a core. A CPU is reserved (*), free (.), or a container's own.");
        if (json_array_size(at(report, "items")) > 0)
                topology_print_holders(at(report, "items"), NULL);
}
