/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl why */
#include "keelctl/client.h"
#include "keelctl/decision.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelctl/table.h"
#include "keelet/control.h"
#include "model/quantity.h"
#include "policy/decision-story.h"

static int list_decisions(const Arguments *arguments) {
        static const char *const headings[] = { "ID", "AGE", "SIGNAL", "SHORTAGE", "RELIEF", "VICTIMS" };
        _cleanup_json_ json_t *list = client_get(arguments, ROUTE_DECISIONS);
        Table table = { .n_columns = ELEMENTSOF(headings), .elastic_column = ELEMENTSOF(headings) - 1 };
        const json_t *record;
        size_t index;

        if (!list)
                return EXIT_FAILURE;
        if (arguments->json)
                return print_json(list);
        if (json_array_size(at(list, "items")) == 0) {
                say_to(stderr, "Nothing has been short.");
                return EXIT_SUCCESS;
        }

        for (size_t i = 0; i < ELEMENTSOF(headings); i++)
                table_add(&table, "%s", headings[i]);
        json_array_foreach(at(list, "items"), index, record) {
                _cleanup_free_ char *victims = decision_victims(record);

                table_add(&table, "%lli", number_at(record, "id"));
                table_add(&table, "%s", age_format(text_at(record, "time")).text);
                table_add(&table, "%s", text_at(record, "signal"));
                table_add(&table, "%s", text_at(record, "shortage.kind"));
                table_add(&table, "%s",
                          at(record, "reliefUsec") ? brief_duration(number_at(record, "reliefUsec")).text
                                                   : "-");
                table_add(&table, "%s", strempty(victims));
        }
        table_flush(&table);
        return EXIT_SUCCESS;
}

typedef struct Subject {
        const char *namespace, *name, *node;
} Subject;

/* A static pod also answers to its name without the node's. */
static const json_t *find_subject(const json_t *pods, const Subject *subject) {
        const json_t *pod, *found = NULL;
        size_t index;

        json_array_foreach(pods, index, pod) {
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

/* Its last eviction, or failing that the last decision in which it played a part. */
static const json_t *choose_record(const json_t *records, const Subject *subject) {
        const json_t *record;
        size_t index;

        json_array_foreach(records, index, record)
                if (at(find_subject(at(record, "pods"), subject), "victim"))
                        return record;
        return json_array_get(records, 0);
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

static int explain_pod(const Arguments *arguments) {
        const char *operand = arguments->operands.items[0];
        Subject subject = { arguments->namespace ?: "default", startswith(operand, "pod/") ?: operand };
        _cleanup_free_ char *namespace = client_escape(subject.namespace),
                            *name = client_escape(subject.name);
        _cleanup_free_ char *route =
                namespace && name ? text_printf(ROUTE_DECISIONS "?namespace=%s&pod=%s", namespace, name)
                                  : NULL;
        _cleanup_json_ json_t *list = client_get(arguments, route);
        _cleanup_json_ json_t *memory = list ? client_get(arguments, ROUTE_MEMORY) : NULL;
        const json_t *record, *pod;

        if (!memory)
                return EXIT_FAILURE;
        subject.node = text_at(memory, "node");
        record = choose_record(at(list, "items"), &subject);
        pod = find_subject(at(memory, "pods"), &subject);
        if (!record && !pod)
                return complain(
                        EXIT_FAILURE,
                        "pod \"%s\" is not running in namespace \"%s\", and no decision on record names it",
                        subject.name, subject.namespace);

        if (arguments->json) {
                _cleanup_json_ json_t *both = json_pack("{s:O*, s:O*}", "decision", record, "pod", pod);

                return print_json(both);
        }

        if (record) {
                say_field("Decision", "%lli, made %s ago (%s)", number_at(record, "id"),
                          age_format(text_at(record, "time")).text, text_at(record, "time"));
                decision_print(record);
        } else
                say_field("Decision", "None on record names this pod.");
        if (json_is_true(at(pod, "ranked")))
                print_present(pod);
        return EXIT_SUCCESS;
}

int command_why(const Arguments *arguments) {
        return arguments->operands.count == 0 ? list_decisions(arguments) : explain_pod(arguments);
}
