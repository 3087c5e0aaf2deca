/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl advise */
#include <ctype.h>

#include "api/pod/spec.h"
#include "eviction/decision-text.h"
#include "keelctl/client.h"

static bool is_kind(const json_t *item, const char *kind) {
        return streq(text_at(item, "kind"), kind);
}

/* As kubectl takes it: "deployment/web". */
static const char *object_name(Arena *arena, const json_t *item) {
        char *name =
                exit_if_null(arena_printf(arena, "%s/%s", text_at(item, "kind"), text_at(item, "name")));

        for (char *p = name; *p != '/'; p++)
                *p = (char) tolower((unsigned char) *p);
        return name;
}

static const char *title(Arena *arena, const json_t *item) {
        if (is_kind(item, "Node"))
                return "(system)";
        if (!at(item, "container"))
                return object_name(arena, item);
        return exit_if_null(
                arena_printf(arena, "%s%s%s %s",
                             streq(text_at(item, "namespace"), "default") ? "" : text_at(item, "namespace"),
                             streq(text_at(item, "namespace"), "default") ? "" : " ",
                             object_name(arena, item), text_at(item, "container")));
}

static QuantityText exact(long long bytes) {
        return bytes > 0 ? quantity_format(quantity_from_bytes(bytes)) : (QuantityText){ "none" };
}

static bool has_changes(const json_t *item) {
        return at(item, "advice") &&
               (number_at(item, "advice.requestBytes") != number_at(item, "requestBytes") ||
                number_at(item, "advice.limitBytes") != number_at(item, "limitBytes"));
}

static void add_usage_row(Table *table, const json_t *item) {
        _cleanup_(arena_done) Arena arena = {};
        long long periods = number_at(item, "cpuPeriods"),
                  kills = number_at(item, "oomKills") + number_at(item, "evictions");

        table_add(table, "%s",
                  age_format(timestamp_format(clock_realtime() - number_at(item, "watchedUsec")).text).text);
        table_add_bytes(table, number_at(item, "peakBytes"));
        table_add_bytes(table, number_at(item, "steadyBytes"));
        table_add_bytes(table, number_at(item, "cacheBytes"));
        table_add(table, "%s",
                  periods > 0 ? AT("%.0f%%",
                                   100.0 * (double) number_at(item, "throttledPeriods") / (double) periods)
                              : "-");
        table_add(table, "%s",
                  number_at(item, "stallUsec") > 0 ? brief_duration(number_at(item, "stallUsec")).text
                                                   : "-");
        table_add(table, "%s", kills > 0 ? AT("%lli", kills) : "-");
        table_add(table, "%s", title(&arena, item));
}

static void add_change(Table *table, long long now, long long advised) {
        if (now == advised)
                table_add(table, "%s", now > 0 ? bytes_format(now).text : "none");
        else
                table_add(table, "%s -> %s", now > 0 ? bytes_format(now).text : "none", exact(advised).text);
}

static void print_tables(const json_t *report) {
        Table usage = { .elastic_column = 7 }, changes = { .elastic_column = 2 };
        size_t n_changes = 0, n_unadvised = 0;

        TABLE_ADD_COLUMNS(&usage, "WATCHED", "PEAK", "STEADY", "CACHE", "THROTTLED", "STALLED", "KILLS",
                          "WORKLOAD");
        FOREACH_JSON(item, at(report, "items")) {
                add_usage_row(&usage, item);
                n_changes += has_changes(item);
                n_unadvised += !at(item, "advice");
        }
        table_flush(&usage);

        say("%s", "");
        if (n_changes > 0) {
                TABLE_ADD_COLUMNS(&changes, "REQUEST", "LIMIT", "WORKLOAD");
                FOREACH_JSON(item, at(report, "items")) {
                        _cleanup_(arena_done) Arena arena = {};

                        if (!has_changes(item))
                                continue;
                        add_change(&changes, number_at(item, "requestBytes"),
                                   number_at(item, "advice.requestBytes"));
                        add_change(&changes, number_at(item, "limitBytes"),
                                   number_at(item, "advice.limitBytes"));
                        table_add(&changes, "%s", title(&arena, item));
                }
                table_flush(&changes);
                say_wrapped("To apply this, run the commands that keelctl advise --patch prints.");
        } else if (n_unadvised < json_array_size(at(report, "items")))
                say("Nothing needs to change.");
        if (n_unadvised > 0)
                say_wrapped("There is no advice for the %zu watched for less than %s.", n_unadvised,
                            duration_format(number_at(report, "minWatchedUsec")).text);
}

/* One word for a POSIX shell. */
static const char *quoted(Arena *arena, const char *text) {
        const char *quote = strchr(text, '\'');

        if (!isempty(text) && text[strspn(text, ALPHANUMERICS "/._-")] == '\0')
                return text;
        return exit_if_null(quote ? arena_printf(arena, "'%.*s'\\'%s", (int) (quote - text), text,
                                                 quoted(arena, quote + 1))
                                  : arena_printf(arena, "'%s'", text));
}

static void print_patch(const json_t *item) {
        _cleanup_free_ char *patch =
                at(item, "patch") ? exit_if_null(json_dumps(at(item, "patch"), JSON_COMPACT)) : NULL;
        _cleanup_(arena_done) Arena arena = {};
        QuantityText request = exact(number_at(item, "advice.requestBytes"));
        const char *file = json_get_string(item, "file");

        if (is_kind(item, "Node"))
                say("# Set the memory of systemReserved and kubeReserved to %s in all.", request.text);
        else if (!patch || origin_is_url(file) ||
                 (is_kind(item, "Pod") && !file && number_at(item, "requestBytes") == 0))
                say("# Give %s a memory request of %s, and a limit of %s.", title(&arena, item),
                    request.text, exact(number_at(item, "advice.limitBytes")).text);
        else if (file)
                say("kubectl patch --local -o yaml -f %s -p %s", quoted(&arena, file),
                    quoted(&arena, patch));
        else
                say("kubectl patch %s%s%s%s -p %s", quoted(&arena, object_name(&arena, item)),
                    at(item, "namespace") ? " -n " : "",
                    at(item, "namespace") ? quoted(&arena, text_at(item, "namespace")) : "",
                    is_kind(item, "Pod") ? " --subresource resize" : "", quoted(&arena, patch));
}

int command_advise(const Arguments *arguments) {
        _cleanup_json_ json_t *report = client_get(
                arguments, arguments->min_watched ? ROUTE_PRINTF(ROUTE_ADVICE "?minWatched=%s",
                                                                 client_escape(arguments->min_watched))
                                                  : ROUTE_ADVICE);
        json_t *items = json_object_get(report, "items");

        if (!report)
                return EXIT_FAILURE;
        for (size_t i = json_array_size(items); arguments->namespace && i-- > 0;)
                if (!streq(text_at(json_array_get(items, i), "namespace"), arguments->namespace))
                        (void) json_array_remove(items, i);

        if (arguments->json)
                return print_json(report);
        if (json_array_size(items) == 0)
                say_to(stderr, "No pod has been watched.");
        else if (!arguments->wants_patch)
                print_tables(report);
        else
                FOREACH_JSON(item, items)
                        /* A pod that is gone cannot be patched, unless it has a manifest. */
                        if (has_changes(item) &&
                            (json_is_true(at(item, "running")) || !is_kind(item, "Pod") || at(item, "file")))
                                print_patch(item);
        return EXIT_SUCCESS;
}
