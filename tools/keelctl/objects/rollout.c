/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl rollout */
#include "keelctl/objects/progress.h"

static void print_history(const json_t *history) {
        Table table = {};

        TABLE_ADD_COLUMNS(&table, "REVISION", "HASH", "AGE", "IMAGES");
        FOREACH_JSON(revision, at(history, "items")) {
                _cleanup_(arena_done) Arena arena = {};
                const char *images = NULL;

                FOREACH_JSON(container, at(revision, "template.spec.containers"))
                        images = list_append(&arena, images, text_at(container, "image"));
                table_add(&table, "%lli", number_at(revision, "revision"));
                table_add(&table, "%s", text_at(revision, "hash"));
                table_add(&table, "%s", age_format(text_at(revision, "creationTimestamp")).text);
                table_add(&table, "%s", strempty(images));
        }
        table_flush(&table);
}

static int change(const Arguments *arguments, const ObjectName *name, const char *suffix,
                  const char *outcome) {
        _cleanup_json_ json_t *answer =
                client_post(arguments, client_object_route(name->kind, name->namespace, name->name, suffix));

        if (!answer)
                return EXIT_FAILURE;
        if (arguments->json)
                return print_json(answer);
        say("%s %s", object_label(name->kind, name->name).text, outcome);
        return EXIT_SUCCESS;
}

int command_rollout(const Arguments *arguments) {
        char *const *words = arguments->operands.items;
        const char *action = words[0];
        ObjectName name;

        if (!TEXT_IN(action, "status", "history", "restart", "undo"))
                return complain(EXIT_MISUSE, "unknown action \"%s\"; use status, history, restart or undo",
                                action);
        if (arguments->revision && !streq(action, "undo"))
                return complain(EXIT_MISUSE, "only undo takes --to-revision");
        if (!object_name_parse(arguments,
                               arguments->operands.count == 3 ? ROUTE_PRINTF("%s/%s", words[1], words[2])
                                                              : words[1],
                               KIND_COUNT, &name))
                return EXIT_MISUSE;
        if (name.kind != KIND_DEPLOYMENT && name.kind != KIND_STATEFUL_SET && name.kind != KIND_DAEMON_SET)
                return complain(EXIT_MISUSE,
                                "only a Deployment, a StatefulSet and a DaemonSet have rollouts");

        if (streq(action, "history"))
                return client_show(
                        arguments,
                        client_object_route(name.kind, name.namespace, name.name, ROUTE_WORKLOAD_HISTORY),
                        print_history);
        if (streq(action, "restart"))
                return change(arguments, &name, ROUTE_WORKLOAD_RESTART, "restarted");
        if (streq(action, "undo"))
                return change(arguments, &name,
                              ROUTE_PRINTF(ROUTE_WORKLOAD_UNDO "?revision=%s",
                                           client_escape(arguments->revision ?: "0")),
                              "rolled back");

        _cleanup_json_ json_t *object = object_fetch(arguments, &name);
        return object ? progress_wait(arguments, &name, clock_monotonic(), arguments->json ? stderr : stdout)
                      : EXIT_FAILURE;
}
