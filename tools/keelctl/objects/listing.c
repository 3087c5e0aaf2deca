/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/objects/listing.h"

#include <ctype.h>

#include "api/pod/spec.h"
#include "keelctl/objects/lookup.h"
#include "keelctl/objects/pod-summary.h"

/* Gives a cell's text, from the value at the column's path. */
typedef const char *Cell(Arena *arena, const json_t *value);

typedef struct Column {
        const char *heading, *path; /* no path is the object itself */
        Cell *cell;
        const char *if_unset;
        bool is_list; /* the value is an array, and the cell is given each item */
        bool is_wide; /* only with "-o wide" */
} Column;

const char *object_file(const json_t *object) {
        return json_get_string(at(object, "metadata.annotations"), ANNOTATION_FILE);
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
        Kind kind = kind_from_word(text_at(subject, "kind"));

        return arena_strdup(
                arena, object_label(kind <= KIND_POD ? kind : KIND_NODE, text_at(subject, "name")).text);
}

static const char *event_age(Arena *arena, const json_t *event) {
        const char *last = age(arena, at(event, "lastTimestamp"));

        return number_at(event, "count") > 1
                       ? arena_printf(arena, "%s (x%lli)", strempty(last), number_at(event, "count"))
                       : last;
}

static const char *amount(Arena *arena, const json_t *bytes) {
        return arena_strdup(arena, bytes_format(json_integer_value(bytes)).text);
}

static const char *short_id(Arena *arena, const json_t *id) {
        const char *text = strempty(json_string_value(id));

        return arena_printf(arena, "%.13s", startswith(text, "sha256:") ?: text);
}

static const char *image(Arena *arena, const json_t *container) {
        return text_at(container, "image");
}

static const char *controller(Arena *arena, const json_t *pod) {
        return pod_workload(pod);
}

static const char *ready_replicas(Arena *arena, const json_t *workload) {
        return arena_printf(arena, "%lli/%lli", number_at(workload, "status.readyReplicas"),
                            number_at(workload, "spec.replicas"));
}

static const char *job_status(Arena *arena, const json_t *job) {
        return json_get_string(json_array_get(at(job, "status.conditions"), 0), "type") ?: "Running";
}

static const char *job_completions(Arena *arena, const json_t *job) {
        return arena_printf(arena, "%lli/%s", number_at(job, "status.succeeded"),
                            plain(arena, at(job, "spec.completions")) ?: "1");
}

static const char *length(Arena *arena, const json_t *array) {
        return arena_printf(arena, "%zu", json_array_size(array));
}

static const char *service_port(Arena *arena, const json_t *port) {
        return arena_printf(arena, "%lli%s/%s", number_at(port, "port"),
                            at(port, "nodePort") ? AT(":%lli", number_at(port, "nodePort")) : "",
                            text_at(port, "protocol"));
}

static const char *ingress_ip(Arena *arena, const json_t *ingress) {
        return text_at(ingress, "ip");
}

static const char *claim_directory(Arena *arena, const json_t *annotations) {
        return json_get_string(annotations, "keelet/directory");
}

/* clang-format off */
#define NAMESPACE { "NAMESPACE", "metadata.namespace", plain }
#define NAME { "NAME", "metadata.name", plain }
#define SOURCE { "FILE", NULL, file }

#define AGE { "AGE", "metadata.creationTimestamp", age }
#define IMAGES(template) { "IMAGES", template ".spec.containers", image, .is_list = true, .is_wide = true }
#define WIDE_SOURCE { "FILE", NULL, file, .is_wide = true }

static const Column columns[KIND_IMAGE + 1][TABLE_COLUMNS_MAX] = {
        [KIND_IMAGE] = {
                { "IMAGE", "repoTags", plain, .is_list = true },
                { "ID", "id", short_id },
                { "SIZE", "sizeBytes", amount },
                { "PULLED", "pulled", plain },
        },
        [KIND_DEPLOYMENT] = {
                NAMESPACE, NAME,
                { "READY", NULL, ready_replicas },
                { "UP-TO-DATE", "status.updatedReplicas", plain },
                { "AVAILABLE", "status.availableReplicas", plain },
                AGE, IMAGES("spec.template"), WIDE_SOURCE,
        },
        [KIND_REPLICA_SET] = {
                NAMESPACE, NAME,
                { "DESIRED", "spec.replicas", plain },
                { "CURRENT", "status.replicas", plain },
                { "READY", "status.readyReplicas", plain },
                AGE, IMAGES("spec.template"), WIDE_SOURCE,
        },
        [KIND_STATEFUL_SET] = {
                NAMESPACE, NAME,
                { "READY", NULL, ready_replicas },
                AGE, IMAGES("spec.template"), WIDE_SOURCE,
        },
        [KIND_DAEMON_SET] = {
                NAMESPACE, NAME,
                { "DESIRED", "status.desiredNumberScheduled", plain },
                { "CURRENT", "status.currentNumberScheduled", plain },
                { "READY", "status.numberReady", plain },
                { "UP-TO-DATE", "status.updatedNumberScheduled", plain },
                AGE, IMAGES("spec.template"), WIDE_SOURCE,
        },
        [KIND_JOB] = {
                NAMESPACE, NAME,
                { "STATUS", NULL, job_status },
                { "COMPLETIONS", NULL, job_completions },
                { "FAILED", "status.failed", plain },
                AGE, IMAGES("spec.template"), WIDE_SOURCE,
        },
        [KIND_CRON_JOB] = {
                NAMESPACE, NAME,
                { "SCHEDULE", "spec.schedule", plain },
                { "TIMEZONE", "spec.timeZone", plain },
                { "SUSPEND", "spec.suspend", plain, "false" },
                { "ACTIVE", "status.active", length },
                { "LAST SCHEDULE", "status.lastScheduleTime", age },
                AGE, IMAGES("spec.jobTemplate.spec.template"), WIDE_SOURCE,
        },
        [KIND_SERVICE] = {
                NAMESPACE, NAME,
                { "TYPE", "spec.type", plain },
                { "CLUSTER-IP", "spec.clusterIP", plain },
                { "EXTERNAL-IP", "status.loadBalancer.ingress", ingress_ip, .is_list = true },
                { "PORTS", "spec.ports", service_port, .is_list = true },
                AGE,
                { "SELECTOR", "spec.selector", pairs_format, .is_wide = true },
                { "ENDPOINTS", "status.endpoints", plain, .is_list = true, .is_wide = true },
        },
        [KIND_CLAIM] = {
                NAMESPACE, NAME,
                { "STATUS", "status.phase", plain },
                { "REQUEST", "spec.resources.requests.storage", plain },
                { "DIRECTORY", "metadata.annotations", claim_directory },
                AGE, WIDE_SOURCE,
        },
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
                { "IP", "status.podIP", plain, .is_wide = true },
                { "WORKLOAD", NULL, controller, .is_wide = true },
                { "IMAGES", "spec.containers", image, .is_list = true, .is_wide = true },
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

#define FOREACH_COLUMN(column, kind, options)                                     \
        for (const Column *column = columns[kind]; (column)->heading; (column)++) \
                if ((options).is_wide || !(column)->is_wide)

void listing_add_headings(Table *table, Kind kind, ListingOptions options) {
        FOREACH_COLUMN(column, kind, options)
        TABLE_ADD_COLUMNS(table, column->heading);
        if (options.show_labels)
                TABLE_ADD_COLUMNS(table, "LABELS");
}

void listing_add_row(Table *table, Kind kind, const json_t *object, ListingOptions options) {
        _cleanup_(arena_done) Arena arena = {};

        FOREACH_COLUMN(column, kind, options) {
                const char *text = cell_text(&arena, column, object) ?: "<none>";

                table_add(table, "%s",
                          options.shows_kind && streq(column->heading, "NAME")
                                  ? object_label(kind, text).text
                                  : text);
        }
        if (options.show_labels)
                table_add(table, "%s", pairs_format(&arena, at(object, "metadata.labels")));
}

const char *listing_row_text(Arena *arena, Kind kind, const json_t *object, ListingOptions options) {
        const char *text = options.show_labels ? pairs_format(arena, at(object, "metadata.labels")) : "";

        FOREACH_COLUMN(column, kind, options)
        if (column->cell != age && column->cell != event_age)
                text = list_append(arena, text, cell_text(arena, column, object));
        return exit_if_null((void *) list_append(arena, text, plain(arena, at(object, "count"))));
}

void listing_print(Kind kind, const json_t *objects, ListingOptions options) {
        Table table = {};

        listing_add_headings(&table, kind, options);
        FOREACH_JSON(object, objects)
                listing_add_row(&table, kind, object, options);
        table_flush(&table);
}

void listing_print_fields(Kind kind, const json_t *object) {
        _cleanup_(arena_done) Arena arena = {};

        for (const Column *column = columns[kind]; column->heading; column++) {
                FieldPath label = field_path("%s", column->heading);

                for (char *c = label.text + 1; *c && !streq(c, "IP"); c++)
                        *c = (char) tolower((unsigned char) *c);
                say_field(label.text, "%s", cell_text(&arena, column, object) ?: "<none>");
        }
        say_field("Labels", "%s", pairs_format(&arena, at(object, "metadata.labels")));
}
