/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl describe pod */
#include "api/quantity.h"
#include "keelctl/client.h"
#include "keelctl/explanation.h"
#include "keelctl/listing.h"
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

int command_describe(const Arguments *arguments) {
        return client_show(arguments, client_pod_route(arguments, ROUTE_POD_DETAILS), print_details);
}
