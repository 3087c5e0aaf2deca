/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl get pods */
#include "base/text.h"
#include "keelctl/client.h"
#include "keelctl/output.h"
#include "keelctl/pod-summary.h"
#include "keelet/control.h"

static int compare_pods(const void *a, const void *b) {
        const json_t *first = *(json_t *const *) a, *second = *(json_t *const *) b;

        return strcmp(text_at(first, "metadata.namespace"), text_at(second, "metadata.namespace"))
                       ?: strcmp(text_at(first, "metadata.name"), text_at(second, "metadata.name"));
}

/* Sorts the list's items, keeping those of one namespace if one is given. */
static int select_pods(json_t *list, const char *namespace) {
        const json_t *items = json_object_get(list, "items");
        _cleanup_free_ json_t **kept = calloc(json_array_size(items) + 1, sizeof(json_t *));
        json_t *pod, *selected;
        size_t index, count = 0;

        if (!kept)
                return -ENOMEM;
        json_array_foreach(items, index, pod)
                if (!namespace || streq(text_at(pod, "metadata.namespace"), namespace))
                        kept[count++] = pod;
        qsort(kept, count, sizeof(json_t *), compare_pods);

        selected = json_array();
        for (size_t i = 0; i < count; i++)
                json_append(&selected, json_incref(kept[i]));
        return json_object_set_new(list, "items", selected) < 0 ? -ENOMEM : 0;
}

static void print_table(const json_t *pods) {
        static const char *const headings[] = { "NAMESPACE", "NAME", "READY", "STATUS",
                                                "RESTARTS",  "QOS",  "AGE" };
        Table table = { .n_columns = ELEMENTSOF(headings) };
        const json_t *pod;
        size_t index;

        for (size_t i = 0; i < ELEMENTSOF(headings); i++)
                table_add(&table, "%s", headings[i]);

        json_array_foreach(pods, index, pod) {
                PodSummary summary = pod_summarize(pod);

                table_add(&table, "%s", text_at(pod, "metadata.namespace"));
                table_add(&table, "%s", text_at(pod, "metadata.name"));
                table_add(&table, "%u/%u", summary.ready, summary.containers);
                table_add(&table, "%s", summary.status);
                table_add(&table, "%lli", summary.restarts);
                table_add(&table, "%s", text_at(pod, "status.qosClass"));
                table_add(&table, "%s", age_format(text_at(pod, "status.startTime")).text);
        }
        table_flush(&table);
}

/* A file that does not parse has no row to explain itself in, and this is where people look for it. */
static void print_causes(const Arguments *arguments, const json_t *pods) {
        _cleanup_json_ json_t *status = client_get(arguments, ROUTE_STATUS);
        const char *runtime_problem = json_string_value(at(status, "runtime.problem"));
        const json_t *item;
        size_t index;

        json_array_foreach(pods, index, item) {
                const char *message = pod_summarize(item).message;

                if (message && !streq(message, runtime_problem))
                        say_to(stderr, "%s: %s", text_at(item, "metadata.name"), message);
        }
        json_array_foreach(at(status, "problems"), index, item)
                if (streq(text_at(item, "severity"), "error"))
                        say_to(stderr, "error: %s", text_at(item, "text"));
        if (runtime_problem)
                say_to(stderr, "error: %s", runtime_problem);
}

int command_get(const Arguments *arguments) {
        bool is_one = arguments->operands.count > 0;
        _cleanup_free_ char *route = is_one ? client_pod_route(arguments, "") : strdup(ROUTE_PODS);
        _cleanup_json_ json_t *answer = client_get(arguments, route), *pods = NULL;

        if (!answer)
                return EXIT_FAILURE;
        if (!is_one && select_pods(answer, arguments->namespace) < 0)
                return complain(EXIT_FAILURE, "out of memory");
        if (arguments->json)
                return print_json(answer);

        pods = is_one ? json_pack("[O]", answer) : json_incref(json_object_get(answer, "items"));
        if (json_array_size(pods) > 0)
                print_table(pods);
        else
                say_to(stderr, "No pods.");
        print_causes(arguments, pods);
        return EXIT_SUCCESS;
}
