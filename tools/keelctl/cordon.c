/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl cordon, drain and uncordon */
#include "keelctl/client.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelet/control.h"

static json_t *fetch_node(const Arguments *arguments) {
        _cleanup_json_ json_t *list = client_list(arguments, KIND_NODE, NULL);

        return json_incref(json_array_get(at(list, "items"), 0));
}

/* Those who know kubectl name the node. */
static json_t *post(const Arguments *arguments, const char *route) {
        if (arguments->operands.count > 0) {
                const char *named = arguments->operands.items[0];
                _cleanup_json_ json_t *node = fetch_node(arguments);

                if (!node)
                        return NULL;
                if (!streq(text_at(node, "metadata.name"), startswith(named, "node/") ?: named)) {
                        (void) complain(EXIT_FAILURE, "this node is %s, not %s; leave the name out",
                                        text_at(node, "metadata.name"), named);
                        return NULL;
                }
        }
        return client_post(arguments, route);
}

static int conclude(const Arguments *arguments, const json_t *node, const char *outcome) {
        if (!node)
                return EXIT_FAILURE;
        if (arguments->json)
                return print_json(node);
        say("node/%s %s", text_at(node, "metadata.name"), outcome);
        return EXIT_SUCCESS;
}

int command_cordon(const Arguments *arguments) {
        _cleanup_json_ json_t *node = post(arguments, ROUTE_CORDON);

        return conclude(arguments, node, text_at(node, "status.cordon"));
}

int command_uncordon(const Arguments *arguments) {
        _cleanup_json_ json_t *node = post(arguments, ROUTE_UNCORDON);

        if (json_is_true(at(node, "spec.unschedulable")))
                say_to(stderr, "warning: the node's policy or configuration still marks it unschedulable");
        return conclude(arguments, node, "uncordoned");
}

int command_drain(const Arguments *arguments) {
        _cleanup_json_ json_t *node = post(
                arguments, arguments->deletes_data ? ROUTE_DRAIN "?deleteEmptyDirData=true" : ROUTE_DRAIN);
        usec_t since = clock_monotonic();
        const json_t *name;
        size_t index, left;

        json_array_foreach(arguments->json ? NULL : at(node, "status.draining"), index, name)
                say("stopping pod %s", strempty(json_string_value(name)));
        (void) fflush(stdout);

        while ((left = json_array_size(at(node, "status.draining"))) > 0) {
                if (!client_keep_waiting(arguments, since))
                        return complain(EXIT_FAILURE,
                                        "the drain goes on, with %zu left to stop; see: keelctl get pods",
                                        left);
                json_decref(node);
                node = fetch_node(arguments);
        }
        if (node && !streq(text_at(node, "status.cordon"), "drained"))
                return complain(EXIT_FAILURE, "the node was uncordoned meanwhile");
        return conclude(arguments, node, "drained");
}
