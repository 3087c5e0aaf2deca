/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl replay */
#include "api/quantity.h"
#include "eviction/decision-record.h"
#include "keelctl/client.h"
#include "keelctl/files/inventory.h"
#include "keelctl/records.h"

/* Reads a record's own file, or what "keelctl why POD -o json" printed. */
static json_t *read_record(const char *path) {
        _cleanup_json_ json_t *json = NULL;
        json_error_t error;

        json = streq(path, "-") ? json_loadf(stdin, 0, &error) : json_load_file(path, 0, &error);
        if (!json && error.line > 0)
                (void) complain(EXIT_FAILURE, "%s:%i: %s; give a decision record, which is JSON", path,
                                error.line, error.text);
        else if (!json)
                (void) complain(EXIT_FAILURE, "%s", error.text);
        return json_incref(json_object_get(json, "decision") ?: json);
}

static json_t *get_record(const Arguments *arguments) {
        const char *operand = arguments->operands.items[0];
        int64_t id;

        if (text_to_int64(operand, &id) < 0)
                return read_record(operand);
        return client_get(arguments, AT(ROUTE_DECISIONS "/%jd", (intmax_t) id));
}

static void print_tree_limit(const json_t *record, const json_t *replayed) {
        long long then = number_at(record, "situation.treeLimitBytes"),
                  now = number_at(replayed, "situation.treeLimitBytes");

        if (then == 0 && now > 0)
                say_field(
                        "Pod tree",
                        "Limited to %s. The record has no limit, so the tree's use is estimated from its pods'.",
                        bytes_format(now).text);
        else if (then != now)
                say_field("Pod tree", "Limited to %s in place of %s.", bytes_format(now).text,
                          bytes_format(then).text);
}

static int print_replay(const json_t *record, json_t *replayed) {
        _cleanup_(arena_done) Arena arena = {};
        const char *then = decision_victims(&arena, record), *now = decision_victims(&arena, replayed);

        if (arena.exhausted || json_object_set_new(replayed, "observed", json_true()) < 0)
                return complain(EXIT_FAILURE, "out of memory");

        say_field("Recorded", "%s, by the %s ranking", then, text_at(record, "settings.ranking"));
        say_field("Replayed", "%s, by the %s ranking: %s", now, text_at(replayed, "settings.ranking"),
                  streq(then, now) ? "the same" : "different");
        print_tree_limit(record, replayed);
        print_decision(replayed);
        return EXIT_SUCCESS;
}

int command_replay(const Arguments *arguments) {
        _cleanup_json_ json_t *record = NULL, *replayed = NULL;
        _cleanup_(config_freep) Config *config = NULL;
        ReplaySettings settings = {};
        Error error;

        if (arguments->ranking)
                settings.ranking = (OptionalInt){ true, text_index(ranking_kind_names, arguments->ranking) };
        if (settings.ranking.value < 0)
                return complain(EXIT_MISUSE, "--ranking takes keelet or kubelet");
        if (arguments->config && !(config = config_load_or_complain(arguments->config)))
                return EXIT_FAILURE;
        settings.config = config;

        record = get_record(arguments);
        if (!record)
                return EXIT_FAILURE;
        if (decision_replay(record, &settings, &replayed, &error) < 0)
                return complain(EXIT_FAILURE, "cannot replay %s: %s", arguments->operands.items[0],
                                error.message);
        return arguments->json ? print_json(replayed) : print_replay(record, replayed);
}
