/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl describe */
#include "api/quantity.h"
#include "cgroup/sizing.h"
#include "keelctl/client.h"
#include "keelctl/explanation.h"
#include "keelctl/objects/listing.h"
#include "keelctl/objects/lookup.h"
#include "keelctl/objects/pod-summary.h"
#include "keelctl/output.h"
#include "keelctl/topology.h"

static void print_state(const char *label, const json_t *state) {
        const json_t *running = at(state, "running"), *ended = at(state, "terminated"),
                     *waiting = at(state, "waiting");
        const char *message = json_get_string(ended ?: waiting, "message");

        if (running)
                say_field(label, "Running for %s", age_format(text_at(running, "startedAt")).text);
        else if (ended)
                say_field(label, "%s, exit code %lli, %s ago", text_at(ended, "reason"),
                          number_at(ended, "exitCode"), age_format(text_at(ended, "finishedAt")).text);
        else if (waiting)
                say_field(label, "Waiting: %s", text_at(waiting, "reason"));
        if (message)
                say_field("", "%s", message);
}

static void print_containers(const char *heading, const json_t *statuses, const json_t *probe_failures) {
        say_heading(heading, statuses);
        FOREACH_JSON(status, statuses) {
                say("  %s:", text_at(status, "name"));
                say_field("    Image", "%s", text_at(status, "image"));
                print_state("    State", at(status, "state"));
                print_state("    Before", at(status, "lastState"));
                say_field("    Restarts", "%lli", number_at(status, "restartCount"));
                if (at(status, "state.running"))
                        say_field("    Ready", "%s", json_is_true(at(status, "ready")) ? "yes" : "no");
                FOREACH_JSON(failure, probe_failures)
                        if (streq(text_at(failure, "container"), text_at(status, "name")))
                                say_field("", "%s", text_at(failure, "message"));
        }
}

static void print_eviction(const json_t *eviction) {
        const char *woken_by = text_at(eviction, "wokenBy");
        TimeText age = age_format(text_at(eviction, "time"));

        if (!streq(text_at(eviction, "signal"), "memory.available"))
                say_field("Evicted", "%s ago, for %s", age.text, text_at(eviction, "signal"));
        else
                say_field("Evicted", "%s ago, when %s ran short; noticed %s", age.text,
                          streq(text_at(eviction, "scope"), "node") ? "the node" : "the pod tree",
                          streq(woken_by, "bpf")   ? "at a BPF wake-up"
                          : streq(woken_by, "psi") ? "at a PSI trigger"
                                                   : "by polling");
}

static void print_events(const json_t *events) {
        Table table = { .n_columns = 4, .indent = "  " };

        say_heading("Events", events);
        FOREACH_JSON(event, events) {
                table_add(&table, "%s ago", age_format(text_at(event, "lastTimestamp")).text);
                table_add(&table, "x%lli", number_at(event, "count"));
                table_add(&table, "%s", text_at(event, "reason"));
                table_add(&table, "%s", text_at(event, "message"));
        }
        table_flush(&table);
}

static void print_details(const json_t *details) {
        const json_t *pod = at(details, "pod"), *failures = at(details, "probeFailures");

        say_field("Name", "%s", text_at(pod, "metadata.name"));
        say_field("Namespace", "%s", text_at(pod, "metadata.namespace"));
        say_field("UID", "%s", text_at(pod, "metadata.uid"));
        if (at(details, "file"))
                say_field("File", "%s", text_at(details, "file"));
        if (pod_workload(pod))
                say_field("Workload", "%s", pod_workload(pod));
        say_field("Status", "%s", pod_summarize(pod).status);
        if (at(pod, "status.message"))
                say_field("Message", "%s", text_at(pod, "status.message"));
        if (at(details, "eviction"))
                print_eviction(at(details, "eviction"));
        if (at(pod, "status.podIP"))
                say_field("IP", "%s", text_at(pod, "status.podIP"));
        if (at(details, "cgroupPath")) {
                say_field("Cgroup", "%s", text_at(details, "cgroupPath"));
                say_field("Memory", "%s that cannot be reclaimed",
                          bytes_format(number_at(details, "memoryUsageBytes")).text);
        }

        explanation_print(at(details, "explanation"), at(details, "kernel"));
        say_heading("Cpusets", at(details, "cpusets"));
        if (json_array_size(at(details, "cpusets")) > 0)
                topology_print_holders(at(details, "cpusets"), "  ");
        print_containers("Init containers", at(pod, "status.initContainerStatuses"), failures);
        print_containers("Containers", at(pod, "status.containerStatuses"), failures);
        print_containers("Ephemeral containers", at(pod, "status.ephemeralContainerStatuses"), failures);

        say_heading("Warnings", at(details, "explanation.warnings"));
        FOREACH_JSON(warning, at(details, "explanation.warnings"))
                say("  %s", strempty(json_string_value(warning)));
        print_events(at(details, "events"));
}

static int print_events_about(const Arguments *arguments, const ObjectName *name) {
        _cleanup_json_ json_t *list = client_list(arguments, KIND_EVENT, NULL), *events = json_array();

        FOREACH_JSON(event, at(list, "items")) {
                const json_t *subject = at(event, "involvedObject");

                if (streq(text_at(subject, "kind"), kind_names[name->kind].kind) &&
                    streq(text_at(subject, "name"), name->name) &&
                    streq(text_at(subject, "namespace"), name->namespace))
                        json_append(&events, json_incref(event));
        }
        print_events(events);
        return list ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void print_node_resources(const json_t *node) {
        Table table = { .indent = "  " };

        say("Resources:");
        TABLE_ADD_COLUMNS(&table, "RESOURCE", "ALLOCATABLE", "REQUESTED");
        FOREACH_JSON_MEMBER(name, amount, at(node, "status.allocatable")) {
                table_add(&table, "%s", name);
                table_add(&table, "%s", strempty(json_string_value(amount)));
                table_add(&table, "%s", json_get_string(at(node, "status.requested"), name) ?: "0");
        }
        table_flush(&table);
}

static void print_node_pods(const json_t *pods) {
        Table table = { .indent = "  " };

        say("Pods:");
        TABLE_ADD_COLUMNS(&table, "POD", "STATUS", "QOS", "CPU REQUEST", "MEMORY REQUEST");
        FOREACH_JSON(pod, pods) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_decode_assigned(pod);

                if (!spec || TEXT_IN(text_at(pod, "status.phase"), "Succeeded", "Failed"))
                        continue;
                table_add_pod(&table, at(pod, "metadata"));
                table_add(&table, "%s", pod_summarize(pod).status);
                table_add(&table, "%s", text_at(pod, "status.qosClass"));
                table_add(&table, "%s", quantity_format(pod_request(spec, RESOURCE_CPU)).text);
                table_add(&table, "%s", quantity_format(pod_request(spec, RESOURCE_MEMORY)).text);
        }
        table_flush(&table);
}

static int print_node(const Arguments *arguments, const json_t *node) {
        _cleanup_json_ json_t *status = client_get(arguments, ROUTE_STATUS),
                              *pods = status ? client_list(arguments, KIND_POD, NULL) : NULL;

        if (!pods)
                return EXIT_FAILURE;
        say_field("Address", "%s", text_at(status, "node.address"));
        say_field("Capacity", "%s CPUs, %s",
                  quantity_format(quantity_from_millis(number_at(status, "node.capacity.cpuMillis"))).text,
                  bytes_format(number_at(status, "node.capacity.memoryBytes")).text);
        say_field("Runtime", "%s %s",
                  json_get_string(at(status, "runtime"), "problem") ?: text_at(status, "runtime.name"),
                  at(status, "runtime.problem") ? "" : text_at(status, "runtime.version"));
        say_field("Memory", "%s",
                  json_is_true(at(status, "memory.pressure")) ? "under pressure" : "no pressure");
        print_node_resources(node);
        print_node_pods(at(pods, "items"));
        return EXIT_SUCCESS;
}

static int print_own_pods(const Arguments *arguments, const json_t *object) {
        _cleanup_json_ json_t *pods = object_fetch_pods(arguments, object);
        Table table = { .n_columns = 3, .indent = "  " };

        FOREACH_JSON(condition, at(object, "status.conditions"))
                say_field(text_at(condition, "type"), "%s (%s)", text_at(condition, "status"),
                          text_at(condition, "reason"));
        if (at(object, "status.message"))
                say_field("Message", "%s", text_at(object, "status.message"));

        say_heading("Pods", pods);
        FOREACH_JSON(pod, pods) {
                const PodSummary summary = pod_summarize(pod);

                table_add(&table, "%s", text_at(pod, "metadata.name"));
                table_add(&table, "%u/%u", summary.ready, summary.containers);
                table_add(&table, "%s%s%s", summary.status, summary.message ? ": " : "",
                          strempty(summary.message));
        }
        table_flush(&table);
        return pods ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The only node needs no name. */
static json_t *fetch_described(const Arguments *arguments) {
        _cleanup_json_ json_t *nodes = NULL;
        ObjectName name;

        if (arguments->operands.count > 0)
                return object_name_parse(arguments, arguments->operands.items[0], arguments->kind, &name)
                               ? object_fetch(arguments, &name)
                               : NULL;
        nodes = client_list(arguments, KIND_NODE, NULL);
        return json_incref(json_array_get(at(nodes, "items"), 0));
}

int command_describe(const Arguments *arguments) {
        _cleanup_json_ json_t *object = NULL;
        ObjectName name;
        int status = EXIT_SUCCESS;

        if (arguments->operands.count == 0 && arguments->kind != KIND_NODE)
                return complain(EXIT_MISUSE, "usage: keelctl describe KIND NAME");
        if (arguments->kind == KIND_POD)
                return client_show(arguments, client_pod_route(arguments, ROUTE_POD_DETAILS), print_details);

        object = fetch_described(arguments);
        if (!object || arguments->json)
                return object ? print_json(object) : EXIT_FAILURE;

        name = object_name_of(object);
        listing_print_fields(name.kind, object);
        if (name.kind == KIND_NODE)
                status = print_node(arguments, object);
        else if (name.kind >= KIND_SERVICE)
                status = print_own_pods(arguments, object);
        return status ?: print_events_about(arguments, &name);
}
