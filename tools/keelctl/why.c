/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl why and keelctl replay, which show decision records. */
#include "api/quantity.h"
#include "eviction/decision-record.h"
#include "eviction/decision-text.h"
#include "keelctl/client.h"
#include "keelctl/inventory.h"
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

static void decision_print(const json_t *record) {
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
        if (!isempty(text.holders))
                say_field("Held by", "%s", text.holders);
        say_field("Outcome", "%s", text.outcome);
        if (!isempty(text.relief))
                say_field("Relief", "%s", text.relief);
        else if (at(record, "id") && !is_own_limit)
                say_field("Relief", "Not seen.");
        print_ranking(record);
}

/* The names of the victims, or "nobody". */
static const char *decision_victims(Arena *arena, const json_t *record) {
        const char *names = NULL;

        FOREACH_JSON(pod, at(record, "pods"))
                if (at(pod, "victim"))
                        names = list_append(arena, names,
                                            AT("%s/%s", text_at(pod, "namespace"), text_at(pod, "name")));
        return names ?: "nobody";
}

static void print_decisions(const json_t *list) {
        Table table = { .elastic_column = 5 };

        if (json_array_size(at(list, "items")) == 0) {
                say_to(stderr, "Nothing has been short.");
                return;
        }

        TABLE_ADD_COLUMNS(&table, "ID", "AGE", "SIGNAL", "SHORTAGE", "RELIEF", "VICTIMS");
        FOREACH_JSON(record, at(list, "items")) {
                _cleanup_(arena_done) Arena arena = {};

                table_add(&table, "%lli", number_at(record, "id"));
                table_add(&table, "%s", age_format(text_at(record, "time")).text);
                table_add(&table, "%s", text_at(record, "signal"));
                table_add(&table, "%s", text_at(record, "shortage.kind"));
                table_add(&table, "%s",
                          at(record, "reliefUsec") ? brief_duration(number_at(record, "reliefUsec")).text
                                                   : "-");
                table_add(&table, "%s", decision_victims(&arena, record));
        }
        table_flush(&table);
}

typedef struct Subject {
        const char *namespace, *name, *node;
        const char *uid; /* of the pod that has the name now; NULL if none has */
        usec_t started;  /* when that pod last started; 0 if unknown */
} Subject;

/* A static pod is also found by its name without the node's suffix. */
static const json_t *find_subject(const json_t *pods, const Subject *subject) {
        const json_t *found = NULL;

        FOREACH_JSON(pod, pods) {
                const char *rest = startswith(text_at(pod, "name"), subject->name);

                if (!rest || !streq(text_at(pod, "namespace"), subject->namespace))
                        continue;
                if (isempty(rest))
                        return pod;
                if (streq(startswith(rest, "-"), subject->node))
                        found = pod;
        }
        return found;
}

static bool is_of_another_pod(const json_t *record, const Subject *subject) {
        return subject->uid &&
               !streq(text_at(find_subject(at(record, "pods"), subject), "uid"), subject->uid);
}

/* A static pod keeps its UID when it starts anew, after an eviction or because its manifest was put back. */
static bool is_of_earlier_start(const json_t *record, const Subject *subject) {
        return record && json_get_timestamp(record, "time") < subject->started;
}

/* The pod's last eviction, or else the last decision in which it played a part. With of_earlier, looks at
 * earlier pods of the same name instead. */
static const json_t *choose_record(const json_t *records, const Subject *subject, bool of_earlier) {
        const json_t *last = NULL;

        FOREACH_JSON(record, records) {
                if ((is_of_another_pod(record, subject) || is_of_earlier_start(record, subject)) !=
                    of_earlier)
                        continue;
                if (at(find_subject(at(record, "pods"), subject), "victim"))
                        return record;
                last = last ?: record;
        }
        return last;
}

static void print_stalls(const json_t *pod) {
        static const struct {
                const char *cause, *words;
        } causes[] = {
                { "container", "at a container's own memory limit" },
                { "pod", "at the pod's own memory limit" },
                { "tree", "because the pod tree was full" },
                { "machine", "because the machine was full" },
        };
        const char *label = "Stalled";

        for (size_t i = 0; i < ELEMENTSOF(causes); i++) {
                usec_t stall = json_get_integer(at(pod, "stallUsecByCause"), causes[i].cause);

                if (stall > 0) {
                        say_field(label, "For %s %s.", brief_duration(stall).text, causes[i].words);
                        label = "";
                }
        }
        if (isempty(label))
                return;
        if (number_at(pod, "stallUsec") > 0)
                say_field(label, "For %s, while no BPF hook was there to tell the cause.",
                          brief_duration(number_at(pod, "stallUsec")).text);
        else
                say_field(label, "Never.");
}

static void print_present(const json_t *pod) {
        say_field("Now", "%s/%s uses %s and %s of page cache, and requests %s.", text_at(pod, "namespace"),
                  text_at(pod, "name"), bytes_format(number_at(pod, "usageBytes")).text,
                  bytes_format(number_at(pod, "chargedBytes") - number_at(pod, "usageBytes")).text,
                  bytes_format(number_at(pod, "requestBytes")).text);
        print_stalls(pod);
}

static void print_record(const json_t *record) {
        say_field("Decision", "%lli, made %s ago (%s)", number_at(record, "id"),
                  age_format(text_at(record, "time")).text, text_at(record, "time"));
        decision_print(record);
}

/* The node's pods, each as a name, a UID and a start time. An observer knows only pods with a cgroup. */
static json_t *list_present_pods(const Arguments *arguments, const json_t *memory) {
        _cleanup_json_ json_t *status = client_get(arguments, ROUTE_STATUS), *list = NULL;
        json_t *pods;

        if (at(status, "observing"))
                return json_copy(json_object_get(memory, "pods"));
        if (!status || !(list = client_get(arguments, ROUTE_PODS)))
                return NULL;

        pods = json_array();
        FOREACH_JSON(item, at(list, "items")) {
                json_t *pod = JSON_PICK(at(item, "metadata"), "namespace", "name", "uid");

                (void) json_object_set(pod, "startTime", json_object_get(at(item, "status"), "startTime"));
                json_append(&pods, pod);
        }
        return pods;
}

static void print_pod(const Subject *subject, const json_t *record, const json_t *earlier,
                      const json_t *pod) {
        if (!subject->uid)
                say_field("Pod", "It is no longer on this node.");
        if (is_of_earlier_start(record, subject))
                say_field("Pod",
                          "It started anew at %s. The decision below is about an earlier pod of this name.",
                          timestamp_format(subject->started).text);
        if (record)
                print_record(record);
        else
                say_field("Decision", "None on record names this pod.");
        if (earlier)
                say_field("Earlier", "An earlier pod of this name %s %s ago; see: keelctl why %lli",
                          at(find_subject(at(earlier, "pods"), subject), "victim")
                                  ? "was chosen for eviction"
                                  : "was in a decision",
                          age_format(text_at(earlier, "time")).text, number_at(earlier, "id"));
        if (json_is_true(at(pod, "ranked")))
                print_present(pod);
}

static int explain_pod(const Arguments *arguments) {
        const char *operand = arguments->operands.items[0];
        Subject subject = { arguments->namespace ?: "default", startswith(operand, "pod/") ?: operand };
        const char *route = ROUTE_PRINTF(ROUTE_DECISIONS "?namespace=%s&pod=%s",
                                         client_escape(subject.namespace), client_escape(subject.name));
        _cleanup_json_ json_t *list = client_get(arguments, route);
        _cleanup_json_ json_t *memory = list ? client_get(arguments, ROUTE_MEMORY) : NULL;
        _cleanup_json_ json_t *present = memory ? list_present_pods(arguments, memory) : NULL, *all = NULL;
        const json_t *record, *earlier, *pod;

        if (!present)
                return EXIT_FAILURE;
        subject.node = text_at(memory, "node");
        subject.uid = json_get_string(find_subject(present, &subject), "uid");
        subject.started = json_get_timestamp(find_subject(present, &subject), "startTime");
        record = choose_record(at(list, "items"), &subject, /* of_earlier= */ false);
        earlier = choose_record(at(list, "items"), &subject, /* of_earlier= */ true);
        if (!record && earlier && !is_of_another_pod(earlier, &subject))
                record = TAKE_PTR(earlier);
        pod = find_subject(at(memory, "pods"), &subject);
        if (!record && !subject.uid)
                return complain(
                        EXIT_FAILURE,
                        "pod \"%s\" is not running in namespace \"%s\", and no decision on record names it",
                        subject.name, subject.namespace);

        if (arguments->json)
                return print_json(all = json_pack("{s:O*, s:O*, s:O*, s:O*}", "decision", record,
                                                  "startedSince",
                                                  is_of_earlier_start(record, &subject) ? json_true() : NULL,
                                                  "earlierDecision", earlier, "pod", pod));
        print_pod(&subject, record, earlier, pod);
        return EXIT_SUCCESS;
}

static int explain_decision(const Arguments *arguments, int64_t id) {
        _cleanup_json_ json_t *list = client_get(arguments, ROUTE_DECISIONS), *answer = NULL;

        if (!list)
                return EXIT_FAILURE;
        FOREACH_JSON(record, at(list, "items")) {
                if (number_at(record, "id") != id)
                        continue;
                if (arguments->json)
                        return print_json(answer = json_pack("{s:O}", "decision", record));
                print_record(record);
                return EXIT_SUCCESS;
        }

        /* A pod's name may be all digits too. */
        return explain_pod(arguments);
}

int command_why(const Arguments *arguments) {
        int64_t id;

        if (arguments->operands.count == 0)
                return client_show(arguments, ROUTE_DECISIONS, print_decisions);
        return text_to_int64(arguments->operands.items[0], &id) < 0 ? explain_pod(arguments)
                                                                    : explain_decision(arguments, id);
}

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
        decision_print(replayed);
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
