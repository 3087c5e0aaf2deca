/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl status */
#include "api/quantity.h"
#include "keelctl/client.h"
#include "keelctl/output.h"

static void print_amounts(const char *label, const json_t *amounts) {
        say_field(label, "cpu %s, memory %s",
                  quantity_format(quantity_from_millis(number_at(amounts, "cpuMillis"))).text,
                  bytes_format(number_at(amounts, "memoryBytes")).text);
}

static void print_runtime(const json_t *runtime) {
        if (json_is_true(at(runtime, "ready")) && !at(runtime, "problem"))
                say_field("Runtime", "%s %s at %s", text_at(runtime, "name"), text_at(runtime, "version"),
                          text_at(runtime, "socket"));
        else
                say_field("Runtime", "%s", json_get_string(runtime, "problem") ?: "connecting");
        if (at(runtime, "networkProblem"))
                say_field("Pod network", "not ready when last needed: %s",
                          text_at(runtime, "networkProblem"));
}

static void print_cluster(const json_t *cluster) {
        if (!cluster)
                return;
        if (at(cluster, "problem"))
                say_field("Cluster", "%s", text_at(cluster, "problem"));
        else if (!json_is_true(at(cluster, "connected")))
                say_field("Cluster", "connecting");
        else
                say_field("Cluster", "%s at %s",
                          json_is_true(at(cluster, "registered")) ? "registered" : "registering",
                          text_at(cluster, "server"));
}

static void print_cgroups(const json_t *cgroups) {
        if (at(cgroups, "problem"))
                say_field("Cgroups", "%s", text_at(cgroups, "problem"));
        else if (json_is_true(at(cgroups, "ready")))
                say_field("Cgroups", "%s, %s driver", text_at(cgroups, "path"), text_at(cgroups, "driver"));
        else
                say_field("Cgroups", "not set up yet");

        FOREACH_JSON(limit, at(cgroups, "pendingLimits"))
                say_field("", "memory.max of %s stays above %s until its pods use less",
                          text_at(limit, "path"), bytes_format(number_at(limit, "memoryBytes")).text);
        FOREACH_JSON(repair, at(cgroups, "repairs"))
                say_field("", "%s of %s was changed to %s, %s ago; keelet sets it back to %s",
                          text_at(repair, "file"), text_at(repair, "path"), text_at(repair, "found"),
                          age_format(text_at(repair, "time")).text, text_at(repair, "wanted"));
}

static void print_held_by(const json_t *held_by) {
        if (held_by)
                say_field("", "evicting cannot end the shortage; most is held by %s; see: keelctl why %lli",
                          text_at(held_by, "text"), number_at(held_by, "decision"));
}

static void print_hooks(const json_t *memory) {
        _cleanup_(arena_done) Arena arena = {};
        const char *names = NULL;

        FOREACH_JSON(name, at(memory, "missingHooks"))
                names = list_append(&arena, names, json_string_value(name));
        if (!isempty(names) && json_array_size(at(memory, "hooks")) > 0)
                say_field("", "without these BPF hooks: %s", names);
        if (number_at(memory, "droppedEvents") > 0)
                say_field("", "%lli events dropped", number_at(memory, "droppedEvents"));
}

static void print_memory(const json_t *memory) {
        const char *reason = json_get_string(memory, "sensorReason");
        long long threshold = number_at(memory, "thresholdBytes");

        say_field("Sensor", "%s%s%s", text_at(memory, "sensor"), reason ? ", because " : "",
                  strempty(reason));
        print_hooks(memory);
        if (!at(memory, "availableBytes"))
                return;

        say_field("Headroom", "%s for pods, %s on the node",
                  bytes_format(number_at(memory, "availableBytes.pods")).text,
                  bytes_format(number_at(memory, "availableBytes.node")).text);
        if (threshold == 0)
                say_field("Eviction", "no hard threshold");
        else
                say_field("Eviction", "below %s; %lli so far; %s", bytes_format(threshold).text,
                          number_at(memory, "evictions"),
                          json_is_true(at(memory, "pressure")) ? "memory is or was lately short"
                                                               : "no pressure");
        if (number_at(memory, "softThresholdBytes") > 0)
                say_field("", "soft threshold %s",
                          bytes_format(number_at(memory, "softThresholdBytes")).text);
        if (streq(text_at(memory, "shortage"), "squeeze"))
                say_field("", "a squeeze is going on; see: keelctl why");
        print_held_by(at(memory, "heldBy"));
}

static QuantityText signal_amount(const json_t *signal, const char *key) {
        QuantityText count;

        if (TEXT_IN(text_at(signal, "signal"), "nodefs.available", "imagefs.available"))
                return bytes_format(number_at(signal, key));
        (void) TEXT_FORMAT(count.text, "%lli", number_at(signal, key));
        return count;
}

/* One line for the signals whose names start with the prefix. */
static void print_signals(const char *label, const json_t *signals, const char *prefix, const char *remark) {
        _cleanup_(arena_done) Arena arena = {};
        const char *line = NULL;

        FOREACH_JSON(signal, signals) {
                const char *name = text_at(signal, "signal");
                const char *key = number_at(signal, "softThreshold") > number_at(signal, "threshold")
                                          ? "softThreshold"
                                          : "threshold";

                if (!startswith(name, prefix))
                        continue;
                line = list_append(&arena, line,
                                   AT("%s%s free (%s%s)", signal_amount(signal, "available").text,
                                      endswith(name, "inodesFree") ? " inodes" : "",
                                      number_at(signal, key) > 0 ? "evicts below " : "no threshold",
                                      number_at(signal, key) > 0 ? signal_amount(signal, key).text : ""));
        }
        if (!isempty(line))
                say_field(label, "%s%s", line, remark);
}

static void print_housekeeping(const json_t *housekeeping) {
        const json_t *signals = at(housekeeping, "signals");

        print_signals("Node disk", signals, "nodefs.", "");
        print_signals("Image disk", signals, "imagefs.",
                      json_is_true(at(housekeeping, "separateImageFs")) ? "" : "; the same disk");
        if (json_is_true(at(housekeeping, "diskPressure")))
                say_field("", "disk is or was lately short; see: keelctl why");
        print_held_by(at(housekeeping, "diskHeldBy"));
        print_signals("Process ids", signals, "pid.",
                      json_is_true(at(housekeeping, "pidPressure")) ? "; they are or were lately short"
                                                                    : "");
        print_held_by(at(housekeeping, "pidsHeldBy"));
}

static void print_pod_counts(const json_t *counts) {
        _cleanup_(arena_done) Arena arena = {};
        const char *line = NULL;

        FOREACH_JSON_MEMBER(phase, count, counts)
                line = list_append(&arena, line, AT("%lli %s", json_integer_value(count), phase));
        say_field("Pods", "%s", line ?: "none");
}

static void print_observer(const json_t *status) {
        say_field("Node", "%s, keelet %s", text_at(status, "node.name"), text_at(status, "version"));
        say_field("Observing", "%lli pods; nothing is evicted", number_at(status, "observing.pods"));
        if (at(status, "observing.clusterProblem"))
                say_field("Cluster", "%s", text_at(status, "observing.clusterProblem"));
        print_memory(at(status, "memory"));
}

static void print_status(const json_t *status) {
        const json_t *node = at(status, "node");

        if (at(status, "observing")) {
                print_observer(status);
                return;
        }
        say_field("Node", "%s (%s), keelet %s", text_at(node, "name"),
                  json_get_string(node, "address") ?: "no address", text_at(status, "version"));
        if (TEXT_IN(text_at(node, "cordon"), "cordoned", "drained"))
                say_field("", "%s; to undo: keelctl uncordon", text_at(node, "cordon"));
        print_amounts("Capacity", at(node, "capacity"));
        print_amounts("Allocatable", at(node, "allocatable"));
        print_cluster(at(status, "cluster"));
        if (at(status, "server"))
                say_field("Kubelet API", "%s%s%s", json_get_string(at(status, "server"), "api") ?: "off",
                          at(status, "server.problem") ? "; " : "", text_at(status, "server.problem"));
        print_runtime(at(status, "runtime"));
        print_cgroups(at(status, "cgroups"));
        print_memory(at(status, "memory"));
        print_housekeeping(at(status, "housekeeping"));
        say_field("Manifests", "%s", json_get_string(node, "manifestPath") ?: "off");
        if (at(node, "manifestURL"))
                say_field("Manifest URL", "%s", text_at(node, "manifestURL"));
        say_field("Policy", "%s", json_get_string(node, "policyDirectory") ?: "off");
        print_pod_counts(at(status, "pods"));

        say_heading("Problems", at(status, "problems"));
        print_problems(stdout, "  ", at(status, "problems"));

        say_heading("Skipped", at(status, "skipped"));
        FOREACH_JSON(skipped, at(status, "skipped"))
                say("  %s: %s", text_at(skipped, "file"), text_at(skipped, "reason"));
}

int command_status(const Arguments *arguments) {
        return client_show(arguments, ROUTE_STATUS, print_status);
}
