/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl get and keelctl events */
#include "keelctl/client.h"
#include "keelctl/listing.h"
#include "keelctl/output.h"
#include "keelctl/topology.h"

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

static json_t *fetch_one(const Arguments *arguments) {
        const char *name = arguments->operands.items[0];
        _cleanup_json_ json_t *list = NULL;

        if (arguments->kind == KIND_POD)
                return client_get(arguments, client_pod_route(arguments, ""));

        list = fetch_list(arguments, arguments->kind, arguments->namespace ?: "default");
        FOREACH_JSON(item, at(list, "items"))
                if (streq(text_at(item, "metadata.name"), name))
                        return json_incref(item);
        if (list)
                (void) complain(EXIT_FAILURE, "no %s \"%s\"; see: keelctl get %s",
                                kind_names[arguments->kind].kind, name, kind_names[arguments->kind].plural);
        return NULL;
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
        const char *rest =
                startswith(text_at(event, "involvedObject.name"), startswith(name, "pod/") ?: name);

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

        if (arguments->json)
                return print_json(list);
        if (json_array_size(events) > 0)
                listing_print(KIND_EVENT, events, /* show_labels= */ false);
        else
                say_to(stderr, "No events.");
        return EXIT_SUCCESS;
}

static void print_devices(const json_t *report) {
        if (json_array_size(at(report, "items")) > 0)
                listing_print(KIND_DEVICE, at(report, "items"), /* show_labels= */ false);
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
                listing_print(KIND_VOLUME, at(report, "items"), /* show_labels= */ false);
        else
                say_to(stderr, "No CSI volumes.");
        FOREACH_JSON(item, at(report, "items"))
                if (at(item, "message"))
                        say_to(stderr, "%s", text_at(item, "message"));
        FOREACH_JSON(driver, at(report, "drivers"))
                if (at(driver, "problem"))
                        say_to(stderr, "warning: the CSI driver %s has not answered NodeGetInfo: %s",
                               text_at(driver, "name"), text_at(driver, "problem"));
}

static int get_report(const Arguments *arguments, const char *name, const char *route,
                      void (*print)(const json_t *report)) {
        if (arguments->operands.count > 0 || arguments->selector || arguments->namespace ||
            arguments->show_labels)
                return complain(EXIT_MISUSE, "usage: keelctl get %s [-o json]", name);
        return client_show(arguments, route, print);
}

int command_get(const Arguments *arguments) {
        _cleanup_json_ json_t *answer = NULL, *objects = NULL;
        bool is_one = arguments->operands.count > 0;
        Kind kind = arguments->kind;

        if (is_one && arguments->selector)
                return complain(EXIT_MISUSE, "give a name or -l, not both");
        if (kind == KIND_EVENT)
                return command_events(arguments);
        if (kind == KIND_DEVICE)
                return get_report(arguments, "devices", ROUTE_DEVICES, print_devices);
        if (kind == KIND_VOLUME)
                return get_report(arguments, "volumes", ROUTE_VOLUMES, print_volumes);
        if (kind == KIND_TOPOLOGY)
                return get_report(arguments, "topology", ROUTE_TOPOLOGY, topology_print);

        answer = is_one ? fetch_one(arguments) : fetch_list(arguments, kind, arguments->namespace);
        if (!answer)
                return EXIT_FAILURE;
        if (arguments->json)
                return print_json(answer);

        objects = is_one ? json_pack("[O]", answer) : json_incref(json_object_get(answer, "items"));
        if (json_array_size(objects) > 0)
                listing_print(kind, objects, arguments->show_labels);
        else
                say_to(stderr, "No %s.", kind_names[kind].plural);
        print_causes(arguments, kind == KIND_POD ? objects : NULL);
        return EXIT_SUCCESS;
}
