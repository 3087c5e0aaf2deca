/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/listing.h"

#include "api/pod/spec.h"
#include "keelctl/output.h"

/* Gives a cell's text, from the value at the column's path. */
typedef const char *Cell(Arena *arena, const json_t *value);

typedef struct Column {
        const char *heading, *path; /* no path is the object itself */
        Cell *cell;
        const char *if_unset;
        bool is_list; /* the value is an array, and the cell is given each item */
} Column;

const char *object_file(const json_t *object) {
        return json_get_string(at(object, "metadata.annotations"), ANNOTATION_FILE);
}

/* The reason that a container is not running, unless it is just waiting for its turn. */
static const char *failure_reason(const json_t *status) {
        const char *reason =
                json_get_string(at(status, "state.waiting") ?: at(status, "state.terminated"), "reason");

        return TEXT_IN(reason, "PodInitializing", "ContainerCreating", "Completed") ? NULL : reason;
}

static void count(PodSummary *summary, const json_t *status, bool serves) {
        summary->containers += serves;
        summary->ready += serves && json_is_true(at(status, "ready"));
        summary->restarts += number_at(status, "restartCount");
        summary->message = summary->message ?: json_string_value(at(status, "state.waiting.message"));
}

static bool is_initialized(const json_t *pod) {
        FOREACH_JSON(condition, at(pod, "status.conditions"))
                if (streq(text_at(condition, "type"), "Initialized"))
                        return streq(text_at(condition, "status"), "True");
        return true;
}

PodSummary pod_summarize(const json_t *pod) {
        const json_t *init_specs = at(pod, "spec.initContainers"), *status;
        const char *phase = text_at(pod, "status.phase"), *init_failure = NULL, *word = NULL;
        PodSummary summary = { .message = json_string_value(at(pod, "status.message")) };
        size_t index, init_done = 0;

        json_array_foreach(at(pod, "status.initContainerStatuses"), index, status) {
                count(&summary, status, at(json_array_get(init_specs, index), "restartPolicy"));
                init_done += json_is_true(at(status, "ready"));
                init_failure = init_failure ?: failure_reason(status);
        }
        json_array_foreach(at(pod, "status.containerStatuses"), index, status) {
                count(&summary, status, true);
                word = word ?: failure_reason(status);
        }
        summary.containers = summary.containers ?: (unsigned) json_array_size(at(pod, "spec.containers"));

        if (at(pod, "metadata.deletionTimestamp"))
                word = "Terminating";
        else if (at(pod, "status.reason"))
                word = text_at(pod, "status.reason");
        else if (!streq(phase, "Unknown") && !is_initialized(pod)) {
                if (init_failure)
                        (void) TEXT_FORMAT(summary.status, "Init:%s", init_failure);
                else
                        (void) TEXT_FORMAT(summary.status, "Init:%zu/%zu", init_done,
                                           json_array_size(init_specs));
                return summary;
        } else if (!word)
                word = streq(phase, "Succeeded") ? "Completed"
                       : streq(phase, "Pending") ? "ContainerCreating"
                                                 : phase;

        (void) TEXT_FORMAT(summary.status, "%s", word);
        return summary;
}

static const char *plain(Arena *arena, const json_t *value) {
        if (json_is_number(value))
                return arena_printf(arena, "%.0f", json_number_value(value));
        return json_is_boolean(value) ? json_is_true(value) ? "true" : "false" : json_string_value(value);
}

static const char *size(Arena *arena, const json_t *object) {
        return arena_printf(arena, "%zu",
                            json_object_size(at(object, "data")) +
                                    json_object_size(at(object, "binaryData")));
}

static const char *file(Arena *arena, const json_t *object) {
        return object_file(object);
}

static const char *age(Arena *arena, const json_t *timestamp) {
        return arena_strdup(arena, age_format(strempty(json_string_value(timestamp))).text);
}

static const char *pod_ready(Arena *arena, const json_t *pod) {
        PodSummary summary = pod_summarize(pod);

        return arena_printf(arena, "%u/%u", summary.ready, summary.containers);
}

static const char *pod_status(Arena *arena, const json_t *pod) {
        return arena_strdup(arena, pod_summarize(pod).status);
}

static const char *pod_restarts(Arena *arena, const json_t *pod) {
        return arena_printf(arena, "%lli", pod_summarize(pod).restarts);
}

static const char *fractions(Arena *arena, const json_t *parts, const json_t *wholes) {
        const char *list = NULL;

        FOREACH_JSON_MEMBER(name, whole, wholes)
                list = list_append(arena, list,
                                   arena_printf(arena, "%s: %s/%s", name,
                                                json_get_string(parts, name) ?: "0",
                                                strempty(json_string_value(whole))));
        return list;
}

static const char *quota_use(Arena *arena, const json_t *status) {
        return fractions(arena, at(status, "used"), at(status, "hard"));
}

static const char *node_use(Arena *arena, const json_t *status) {
        _cleanup_json_ json_t *reported = JSON_PICK(at(status, "allocatable"), "cpu", "memory", "pods");

        return fractions(arena, at(status, "requested"), reported);
}

static const char *node_status(Arena *arena, const json_t *node) {
        if (json_array_size(at(node, "status.draining")) > 0)
                return "Draining";
        if (streq(text_at(node, "status.cordon"), "drained"))
                return "Drained";
        return json_is_true(at(node, "spec.unschedulable")) ? "Cordoned" : "Open";
}

static const char *taint_text(Arena *arena, const json_t *taint) {
        return arena_printf(arena, "%s%s%s:%s", text_at(taint, "key"),
                            isempty(text_at(taint, "value")) ? "" : "=", text_at(taint, "value"),
                            text_at(taint, "effect"));
}

static const char *limit_type(Arena *arena, const json_t *limit) {
        return text_at(limit, "type");
}

static const char *holder_text(Arena *arena, const json_t *holder) {
        return arena_printf(arena, "%s/%s (%s)", text_at(holder, "namespace"), text_at(holder, "name"),
                            json_get_string(holder, "container") ?: text_at(holder, "claim"));
}

/* A pod that the agent has not found has only its UID. */
static const char *pod_text(Arena *arena, const json_t *pod) {
        return at(pod, "name")
                       ? arena_printf(arena, "%s/%s", text_at(pod, "namespace"), text_at(pod, "name"))
                       : json_get_string(pod, "uid");
}

static const char *event_subject(Arena *arena, const json_t *subject) {
        return arena_printf(arena, "%s/%s", streq(text_at(subject, "kind"), "Pod") ? "pod" : "node",
                            text_at(subject, "name"));
}

static const char *event_age(Arena *arena, const json_t *event) {
        const char *last = age(arena, at(event, "lastTimestamp"));

        return number_at(event, "count") > 1
                       ? arena_printf(arena, "%s (x%lli)", strempty(last), number_at(event, "count"))
                       : last;
}

/* clang-format off */
#define NAMESPACE { "NAMESPACE", "metadata.namespace", plain }
#define NAME { "NAME", "metadata.name", plain }
#define SOURCE { "FILE", NULL, file }

static const Column columns[KIND_VOLUME + 1][8] = {
        [KIND_VOLUME] = {
                { "NAME", "name", plain },
                { "DRIVER", "driver", plain },
                { "HANDLE", "volumeHandle", plain },
                { "POD", "pod", pod_text },
                { "STATE", "state", plain },
                { "CALL", "call", plain },
        },
        [KIND_DEVICE] = {
                { "SOURCE", "source", plain },
                { "PROVIDER", "provider", plain },
                { "DEVICE", "id", plain },
                { "HEALTH", "health", plain },
                { "HELD BY", "holders", holder_text, .is_list = true },
        },
        [KIND_POD] = {
                NAMESPACE, NAME,
                { "READY", NULL, pod_ready },
                { "STATUS", NULL, pod_status },
                { "RESTARTS", NULL, pod_restarts },
                { "QOS", "status.qosClass", plain },
                { "AGE", "status.startTime", age },
        },
        [KIND_RUNTIME_CLASS] = {
                NAME,
                { "HANDLER", "handler", plain },
                { "OVERHEAD", "overhead.podFixed", pairs_format },
                SOURCE,
        },
        [KIND_PRIORITY_CLASS] = {
                NAME,
                { "VALUE", "value", plain, "0" },
                { "GLOBAL-DEFAULT", "globalDefault", plain, "false" },
                { "PREEMPTION", "preemptionPolicy", plain, "PreemptLowerPriority" },
                SOURCE,
        },
        [KIND_LIMIT_RANGE] = { NAMESPACE, NAME, { "TYPES", "spec.limits", limit_type, .is_list = true }, SOURCE },
        [KIND_RESOURCE_QUOTA] = { NAMESPACE, NAME, { "USED", "status", quota_use } },
        [KIND_CONFIG_MAP] = { NAMESPACE, NAME, { "DATA", NULL, size }, SOURCE },
        [KIND_SECRET] = { NAMESPACE, NAME, { "TYPE", "type", plain }, { "DATA", NULL, size }, SOURCE },
        [KIND_NODE] = {
                NAME,
                { "STATUS", NULL, node_status },
                { "TAINTS", "spec.taints", taint_text, .is_list = true },
                { "REQUESTED", "status", node_use },
        },
        [KIND_EVENT] = {
                NAMESPACE,
                { "LAST SEEN", NULL, event_age },
                { "TYPE", "type", plain },
                { "REASON", "reason", plain },
                { "OBJECT", "involvedObject", event_subject },
                { "MESSAGE", "message", plain },
        },
};
/* clang-format on */

static const char *cell_text(Arena *arena, const Column *column, const json_t *object) {
        const json_t *value = column->path ? at(object, column->path) : object;
        const char *list = NULL;

        if (!column->is_list)
                return column->cell(arena, value) ?: column->if_unset;
        FOREACH_JSON(item, value)
                list = list_append(arena, list, column->cell(arena, item));
        return list;
}

void listing_print(Kind kind, const json_t *objects, bool show_labels) {
        Table table = {};

        for (const Column *column = columns[kind]; column->heading; column++)
                TABLE_ADD_COLUMNS(&table, column->heading);
        if (show_labels)
                TABLE_ADD_COLUMNS(&table, "LABELS");

        FOREACH_JSON(object, objects) {
                _cleanup_(arena_done) Arena arena = {};

                for (const Column *column = columns[kind]; column->heading; column++)
                        table_add(&table, "%s", cell_text(&arena, column, object) ?: "<none>");
                if (show_labels)
                        table_add(&table, "%s", pairs_format(&arena, at(object, "metadata.labels")));
        }
        table_flush(&table);
}
