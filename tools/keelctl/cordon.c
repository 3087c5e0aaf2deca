/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl cordon, drain, uncordon and leave */
#include "keelctl/client.h"
#include "keelctl/output.h"

static json_t *fetch_node(const Arguments *arguments) {
        _cleanup_json_ json_t *list = client_list(arguments, KIND_NODE, NULL);

        return json_incref(json_array_get(at(list, "items"), 0));
}

/* Accepts the node's name as an operand, because kubectl's users are used to giving it. */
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

static int print_outcome(const Arguments *arguments, const json_t *node, const char *outcome) {
        if (!node)
                return EXIT_FAILURE;
        if (arguments->json)
                return print_json(node);
        say("node/%s %s", text_at(node, "metadata.name"), outcome);
        return EXIT_SUCCESS;
}

int command_cordon(const Arguments *arguments) {
        _cleanup_json_ json_t *node = post(arguments, ROUTE_CORDON);

        return print_outcome(arguments, node, text_at(node, "status.cordon"));
}

int command_uncordon(const Arguments *arguments) {
        _cleanup_json_ json_t *node = post(arguments, ROUTE_UNCORDON);

        if (json_is_true(at(node, "spec.unschedulable")))
                say_to(stderr, "warning: the node's policy or configuration still marks it unschedulable");
        return print_outcome(arguments, node, "uncordoned");
}

int command_drain(const Arguments *arguments) {
        _cleanup_json_ json_t *node = post(
                arguments, arguments->deletes_data ? ROUTE_DRAIN "?deleteEmptyDirData=true" : ROUTE_DRAIN);
        usec_t since = clock_monotonic();
        size_t left;

        FOREACH_JSON(name, arguments->json ? NULL : at(node, "status.draining"))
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
        return print_outcome(arguments, node, "drained");
}

static size_t count_listed(const json_t *list, const json_t *names) {
        size_t count = 0;

        FOREACH_JSON(pod, at(list, "items"))
                count += json_has_string(names, AT("%s/%s", text_at(pod, "metadata.namespace"),
                                                   text_at(pod, "metadata.name")));
        return count;
}

int command_leave(const Arguments *arguments) {
        _cleanup_json_ json_t *answer = client_post(
                arguments, arguments->deletes_data ? ROUTE_LEAVE "?deleteEmptyDirData=true" : ROUTE_LEAVE);
        usec_t since = clock_monotonic();

        if (!answer)
                return EXIT_FAILURE;
        FOREACH_JSON(name, arguments->json ? NULL : at(answer, "pods"))
                say("stopping pod %s", strempty(json_string_value(name)));
        (void) fflush(stdout);

        for (size_t left = json_array_size(at(answer, "pods")); left > 0;) {
                _cleanup_json_ json_t *list = NULL;

                if (!client_keep_waiting(arguments, since))
                        return complain(EXIT_FAILURE, "%zu pods are still stopping; see: keelctl get pods",
                                        left);
                list = client_get(arguments, ROUTE_PODS);
                if (!list)
                        return EXIT_FAILURE;
                left = count_listed(list, at(answer, "pods"));
        }

        if (arguments->json)
                return print_json(answer);
        say("No pod of another cluster is left on this node.");
        return EXIT_SUCCESS;
}
