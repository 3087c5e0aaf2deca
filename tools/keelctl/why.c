/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl why */
#include "api/quantity.h"
#include "eviction/decision-advice.h"
#include "eviction/decision-text.h"
#include "keelctl/client.h"
#include "keelctl/output.h"
#include "keelctl/records.h"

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
        print_decision(record);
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

/* Newest first. If the pod is gone, they are about the last pod of its name. NULL on failure. */
static json_t *list_findings(const Arguments *arguments, const Subject *subject) {
        _cleanup_json_ json_t *list = client_get(arguments, ROUTE_FINDINGS);
        const char *uid = subject->uid;
        json_t *findings = list ? json_array() : NULL;

        FOREACH_JSON(finding, at(list, "items")) {
                _cleanup_json_ json_t *alone = json_pack("[O]", finding);

                if (!uid && find_subject(alone, subject))
                        uid = text_at(finding, "uid");
                if (streq(text_at(finding, "uid"), uid))
                        json_append(&findings, json_incref(finding));
        }
        return findings;
}

static void print_pod(const Subject *subject, const json_t *record, const json_t *earlier, const json_t *pod,
                      const json_t *findings) {
        AdviceText advice = decision_advice(record);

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

        FOREACH_JSON(finding, findings) {
                print_finding(finding, /* with_chart= */ !record && finding == json_array_get(findings, 0));
                if (!strstr(advice.text, text_at(finding, "advice")))
                        TEXT_APPEND(advice.text, "%s%s", isempty(advice.text) ? "" : " ",
                                    text_at(finding, "advice"));
        }
        print_advice(advice.text);
}

static int explain_pod(const Arguments *arguments) {
        const char *operand = arguments->operands.items[0];
        Subject subject = { arguments->namespace ?: "default", startswith(operand, "pod/") ?: operand };
        const char *route = ROUTE_PRINTF(ROUTE_DECISIONS "?namespace=%s&pod=%s",
                                         client_escape(subject.namespace), client_escape(subject.name));
        _cleanup_json_ json_t *list = client_get(arguments, route);
        _cleanup_json_ json_t *memory = list ? client_get(arguments, ROUTE_MEMORY) : NULL;
        _cleanup_json_ json_t *present = memory ? list_present_pods(arguments, memory) : NULL, *all = NULL,
                              *findings = NULL;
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
        findings = list_findings(arguments, &subject);
        if (!findings)
                return EXIT_FAILURE;
        if (!record && !subject.uid && json_array_size(findings) == 0)
                return complain(
                        EXIT_FAILURE,
                        "pod \"%s\" is not running in namespace \"%s\", and no decision on record names it",
                        subject.name, subject.namespace);

        if (arguments->json)
                return print_json(
                        all = json_pack("{s:O*, s:O*, s:O*, s:O*, s:O}", "decision", record, "startedSince",
                                        is_of_earlier_start(record, &subject) ? json_true() : NULL,
                                        "earlierDecision", earlier, "pod", pod, "findings", findings));
        print_pod(&subject, record, earlier, pod, findings);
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
                print_advice(decision_advice(record).text);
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
