/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl get and keelctl events */
#include "keelctl/client.h"
#include "keelctl/objects/listing.h"
#include "keelctl/objects/lookup.h"
#include "keelctl/objects/pod-summary.h"
#include "keelctl/output.h"
#include "keelctl/topology.h"

static bool wants_whole_objects(const Arguments *arguments) {
        return TEXT_IN(arguments->output, "json", "yaml");
}

static int print_whole(const Arguments *arguments, const json_t *json) {
        return arguments->json ? print_json(json) : print_yaml(json);
}

static ListingOptions listing_options(const Arguments *arguments) {
        return (ListingOptions){ arguments->show_labels, streq(arguments->output, "wide"),
                                 arguments->kind == KIND_ALL };
}

static int compare_names(const void *a, const void *b) {
        const json_t *first = *(json_t *const *) a, *second = *(json_t *const *) b;

        return strcmp(text_at(first, "metadata.namespace"), text_at(second, "metadata.namespace"))
                       ?: strcmp(text_at(first, "metadata.name"), text_at(second, "metadata.name"));
}

/* Keeps the items of one namespace, if one is given and the kind has any. Events stay in the order of time,
 * and the others are sorted. */
static json_t *fetch_list(const Arguments *arguments, Kind kind, const char *namespace) {
        json_t *list = client_list(arguments, kind, arguments->selector), *selected = json_array();
        const json_t *items = at(list, "items");
        _cleanup_free_ json_t **kept = exit_if_null(calloc(json_array_size(items) + 1, sizeof(json_t *)));
        size_t count = 0;

        FOREACH_JSON(item, items)
                if (!namespace || TEXT_IN(text_at(item, "metadata.namespace"), namespace, ""))
                        kept[count++] = item;
        if (kind != KIND_EVENT)
                qsort(kept, count, sizeof(json_t *), compare_names);

        for (size_t i = 0; i < count; i++)
                json_append(&selected, json_incref(kept[i]));
        (void) json_object_set_new(list, "items", selected);
        return list;
}

/* Prints the node's errors below the table. A file that does not parse has no row, and this is where people
 * look for it. */
static void print_causes(const Arguments *arguments, const json_t *pods) {
        _cleanup_json_ json_t *status = client_get(arguments, ROUTE_STATUS);
        const char *runtime_problem = json_string_value(at(status, "runtime.problem"));

        FOREACH_JSON(item, pods) {
                const char *message = pod_summarize(item).message;

                if (message && !streq(message, runtime_problem))
                        say_to(stderr, "%s: %s", text_at(item, "metadata.name"), message);
        }
        FOREACH_JSON(item, at(status, "problems"))
                if (streq(text_at(item, "severity"), "error"))
                        say_to(stderr, "error: %s", text_at(item, "text"));
        if (runtime_problem)
                say_to(stderr, "error: %s", runtime_problem);
}

/* A static pod is found by the name in its file, too. */
static bool is_about(const json_t *event, const char *name, const char *node_name) {
        const char *slash = strchr(name, '/'),
                   *rest = startswith(text_at(event, "involvedObject.name"), slash ? slash + 1 : name);

        if (slash && kind_from_word(AT("%.*s", (int) (slash - name), name)) !=
                             kind_from_word(text_at(event, "involvedObject.kind")))
                return false;
        return rest && (isempty(rest) || streq(startswith(rest, "-"), node_name));
}

int command_events(const Arguments *arguments) {
        const char *name = arguments->operands.count > 0 ? arguments->operands.items[0] : NULL;
        _cleanup_json_ json_t *list = fetch_list(arguments, KIND_EVENT, arguments->namespace);
        _cleanup_json_ json_t *status = list && name ? client_get(arguments, ROUTE_STATUS) : NULL;
        json_t *events = json_object_get(list, "items");

        if (!list || (name && !status))
                return EXIT_FAILURE;
        for (size_t i = json_array_size(events); name && i-- > 0;)
                if (!is_about(json_array_get(events, i), name, text_at(status, "node.name")))
                        (void) json_array_remove(events, i);

        if (wants_whole_objects(arguments))
                return print_whole(arguments, list);
        if (json_array_size(events) > 0)
                listing_print(KIND_EVENT, events, (ListingOptions){});
        else
                say_to(stderr, "No events.");
        return EXIT_SUCCESS;
}

static void print_devices(const json_t *report) {
        if (json_array_size(at(report, "items")) > 0)
                listing_print(KIND_DEVICE, at(report, "items"), (ListingOptions){});
        else
                say_to(stderr, "No devices.");
        FOREACH_JSON(provider, at(report, "providers"))
                if (!json_is_true(at(provider, "connected")))
                        say_to(stderr, "warning: the %s %s is not connected",
                               streq(text_at(provider, "source"), "dra") ? "DRA driver"
                                                                         : "device plugin for",
                               text_at(provider, "name"));
}

static void print_volumes(const json_t *report) {
        if (json_array_size(at(report, "items")) > 0)
                listing_print(KIND_VOLUME, at(report, "items"), (ListingOptions){});
        else
                say_to(stderr, "No CSI, iSCSI or Fibre Channel volumes.");
        FOREACH_JSON(item, at(report, "items"))
                if (at(item, "message"))
                        say_to(stderr, "%s", text_at(item, "message"));
        FOREACH_JSON(driver, at(report, "drivers"))
                if (at(driver, "problem"))
                        say_to(stderr, "warning: the CSI driver %s has not answered NodeGetInfo: %s",
                               text_at(driver, "name"), text_at(driver, "problem"));
}

static void print_images(const json_t *report) {
        if (json_array_size(at(report, "items")) > 0)
                listing_print(KIND_IMAGE, at(report, "items"), (ListingOptions){});
        else
                say_to(stderr, "No images.");
}

static int get_report(const Arguments *arguments, const char *name, const char *route,
                      void (*print)(const json_t *report)) {
        _cleanup_json_ json_t *report = NULL;

        if (arguments->operands.count > 0 || arguments->selector || arguments->namespace ||
            arguments->show_labels || arguments->watches || streq(arguments->output, "name"))
                return complain(EXIT_MISUSE, "usage: keelctl get %s [-o json|yaml]", name);
        if (!wants_whole_objects(arguments))
                return client_show(arguments, route, print);
        report = client_get(arguments, route);
        return report ? print_whole(arguments, report) : EXIT_FAILURE;
}

static void print_rows(const Arguments *arguments, Kind kind, const json_t *objects) {
        if (!streq(arguments->output, "name"))
                listing_print(kind, objects, listing_options(arguments));
        FOREACH_JSON(object, streq(arguments->output, "name") ? objects : NULL)
                say("%s", object_label(kind, text_at(object, "metadata.name")).text);
}

static int get_all(const Arguments *arguments) {
        static const Kind kinds[] = { KIND_POD,         KIND_SERVICE,      KIND_DAEMON_SET, KIND_DEPLOYMENT,
                                      KIND_REPLICA_SET, KIND_STATEFUL_SET, KIND_CRON_JOB,   KIND_JOB };
        _cleanup_json_ json_t *all =
                json_pack("{s:s, s:s, s:[]}", "apiVersion", "v1", "kind", "List", "items");

        if (arguments->operands.count > 0 || arguments->watches)
                return complain(EXIT_MISUSE, "get all takes no name, and no -w");

        for (size_t i = 0; i < ELEMENTSOF(kinds); i++) {
                _cleanup_json_ json_t *list = fetch_list(arguments, kinds[i], arguments->namespace);

                if (!list)
                        return EXIT_FAILURE;
                if (!wants_whole_objects(arguments) && json_array_size(at(list, "items")) > 0) {
                        if (json_array_size(at(all, "items")) > 0 && !streq(arguments->output, "name"))
                                say("%s", "");
                        print_rows(arguments, kinds[i], at(list, "items"));
                }
                (void) json_array_extend(json_object_get(all, "items"), json_object_get(list, "items"));
        }
        if (wants_whole_objects(arguments))
                return print_whole(arguments, all);
        if (json_array_size(at(all, "items")) == 0)
                say_to(stderr, "No pods, Services or workloads.");
        print_causes(arguments, NULL);
        return EXIT_SUCCESS;
}

/* Prints the object if it is not as it was in the last poll. Both maps are by namespace and name. */
static void print_if_changed(const Arguments *arguments, const json_t *object, const json_t *before,
                             json_t *seen, Table *table) {
        _cleanup_(arena_done) Arena arena = {};
        const FieldPath key =
                field_path("%s/%s", text_at(object, "metadata.namespace"), text_at(object, "metadata.name"));
        json_t *value = wants_whole_objects(arguments)
                                ? json_incref((json_t *) object)
                                : json_text(listing_row_text(&arena, arguments->kind, object,
                                                             listing_options(arguments)));

        (void) json_object_set_new(seen, key.text, value);
        if (json_equal(value, json_object_get(before, key.text)))
                return;

        if (streq(arguments->output, "yaml"))
                say("---");
        if (wants_whole_objects(arguments))
                (void) print_whole(arguments, object);
        else if (streq(arguments->output, "name"))
                say("%s", object_label(arguments->kind, text_at(object, "metadata.name")).text);
        else
                listing_add_row(table, arguments->kind, object, listing_options(arguments));
}

/* Ends only when the daemon or the output does. */
static int watch(const Arguments *arguments, const ObjectName *only) {
        _cleanup_json_ json_t *before = NULL;
        Table table = {};

        if (!arguments->output || streq(arguments->output, "wide"))
                listing_add_headings(&table, arguments->kind, listing_options(arguments));
        do {
                _cleanup_json_ json_t *list = fetch_list(arguments, arguments->kind, arguments->namespace);
                const json_t *named = only ? list_find(list, only) : NULL;
                json_t *seen = json_object();

                FOREACH_JSON(object, at(list, "items"))
                        if (!only || object == named)
                                print_if_changed(arguments, object, before, seen, &table);
                json_replace(&before, seen);
                if (table.n_columns > 0)
                        table_flush(&table);
                if (!list)
                        return EXIT_FAILURE;
        } while (fflush(stdout) == 0 && client_keep_waiting(arguments, 0));
        return EXIT_FAILURE;
}

static int get_objects(const Arguments *arguments, const ObjectName *only) {
        _cleanup_json_ json_t *answer = only ? object_fetch(arguments, only)
                                             : fetch_list(arguments, arguments->kind, arguments->namespace);
        _cleanup_json_ json_t *objects = NULL;

        if (!answer)
                return EXIT_FAILURE;
        if (wants_whole_objects(arguments))
                return print_whole(arguments, answer);

        objects = only ? json_pack("[O]", answer) : json_incref(json_object_get(answer, "items"));
        if (json_array_size(objects) > 0)
                print_rows(arguments, arguments->kind, objects);
        else
                say_to(stderr, "No %s.", kind_names[arguments->kind].plural);
        print_causes(arguments, arguments->kind == KIND_POD ? objects : NULL);
        return EXIT_SUCCESS;
}

int command_get(const Arguments *arguments) {
        bool is_one = arguments->operands.count > 0;
        Kind kind = arguments->kind;
        ObjectName name;

        if (is_one && arguments->selector)
                return complain(EXIT_MISUSE, "give a name or -l, not both");
        if (kind == KIND_EVENT && (streq(arguments->output, "name") || (is_one && arguments->watches)))
                return complain(EXIT_MISUSE, "events take no -o name, and -w takes no name");
        if (kind == KIND_EVENT)
                return arguments->watches ? watch(arguments, NULL) : command_events(arguments);
        if (kind == KIND_DEVICE)
                return get_report(arguments, "devices", ROUTE_DEVICES, print_devices);
        if (kind == KIND_VOLUME)
                return get_report(arguments, "volumes", ROUTE_VOLUMES, print_volumes);
        if (kind == KIND_TOPOLOGY)
                return get_report(arguments, "topology", ROUTE_TOPOLOGY, topology_print);
        if (kind == KIND_IMAGE)
                return get_report(arguments, "images", ROUTE_IMAGES, print_images);
        if (kind == KIND_ALL)
                return get_all(arguments);

        if (is_one && !object_name_parse(arguments, arguments->operands.items[0], kind, &name))
                return EXIT_MISUSE;
        if (is_one && name.kind != kind)
                return complain(EXIT_MISUSE, "give the kind only once");
        return (arguments->watches ? watch : get_objects)(arguments, is_one ? &name : NULL);
}
