/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl delete */
#include "api/label-selector.h"
#include "api/match.h"
#include "api/pod/spec.h"
#include "keelctl/changes.h"
#include "keelctl/client.h"
#include "keelctl/listing.h"
#include "keelctl/output.h"

typedef struct Deletion {
        const Arguments *arguments;
        Layout layout;
        Inventory node;
        Changes changes;
} Deletion;

static void deletion_done(Deletion *deletion) {
        changes_done(&deletion->changes);
        inventory_done(&deletion->node);
        layout_done(&deletion->layout);
}

static bool select_all_named(Deletion *deletion, const Item *wanted) {
        bool found = false;

        FOREACH_ITEM(item, deletion->node.items)
                if (items_share_name(item, wanted))
                        found = item->is_selected = true;
        return found;
}

/* A pod is found by the name in its file, and by the one that "get pods" shows. */
static int select_item(Deletion *deletion, const Item *wanted) {
        FieldPath suffix = field_path("-%s", text_at(deletion->layout.status, "node.name")),
                  written = field_path("%s", wanted->name);
        const Inventory *node = &deletion->node;

        if (select_all_named(deletion, wanted))
                return EXIT_SUCCESS;
        if (wanted->kind == KIND_POD && endswith(written.text, suffix.text)) {
                written.text[strlen(written.text) - strlen(suffix.text)] = '\0';
                if (select_all_named(deletion, &(Item){ KIND_POD, wanted->namespace, written.text }))
                        return EXIT_SUCCESS;
        }

        for (size_t i = 0; i < node->files.count; i++)
                if (node->files.items[i].is_broken)
                        return complain(
                                EXIT_FAILURE,
                                "no file defines %s, unless it is %s, which cannot be read; repair or remove that, as root",
                                item_label(wanted).text, node->reports.items[i].path);
        return complain(EXIT_FAILURE, "no file defines %s%s%s%s", item_label(wanted).text,
                        isempty(wanted->namespace) ? "" : " in namespace ", wanted->namespace,
                        layout_in_cluster(&deletion->layout) ? "; use kubectl for the cluster's objects"
                                                             : "");
}

static const char *namespace_for(const Arguments *arguments, Kind kind) {
        return kind_names[kind].is_namespaced ? arguments->namespace ?: "default" : "";
}

static int select_by_name(Deletion *deletion) {
        const Arguments *arguments = deletion->arguments;
        int status = EXIT_SUCCESS;

        FOREACH_ITEM(operand, arguments->operands) {
                const char *slash = strchr(*operand, '/');
                Kind kind = slash ? kind_from_word(AT("%.*s", (int) (slash - *operand), *operand))
                                  : arguments->kind;

                if (kind > KIND_POD)
                        return complain(EXIT_MISUSE, "\"%s\" does not start with a kind", *operand);
                status |= select_item(deletion, &(Item){ kind, namespace_for(arguments, kind),
                                                         slash ? slash + 1 : *operand });
        }
        return status;
}

static int select_by_file(Deletion *deletion) {
        _cleanup_(inventory_done) Inventory given = {};
        int status = inventory_of_operands(deletion->arguments, &given);

        for (size_t i = 0; i < given.files.count && status == EXIT_SUCCESS; i++)
                if (given.files.items[i].is_broken)
                        return complain(EXIT_FAILURE, "%s cannot be read; see: keelctl check",
                                        given.reports.items[i].path);
        FOREACH_ITEM(item, given.items)
                status |= select_item(deletion, item);

        /* A file that is an exact copy of a given file may be deleted, whatever else is in it. */
        FOREACH_ITEM(file, deletion->node.files)
                FOREACH_ITEM(other, given.files)
                        if (file->text.size > 0 && file->text.size == other->text.size &&
                            memcmp(file->text.data, other->text.data, file->text.size) == 0)
                                file->n_objects = 0;
        return status;
}

static int select_by_label(Deletion *deletion) {
        const Arguments *arguments = deletion->arguments;
        _cleanup_(arena_done) Arena arena = {};
        SelectorTerm selector;
        Error error;

        if (label_selector_parse(&arena, arguments->selector, &selector, &error) < 0)
                return complain(EXIT_MISUSE, "%s", error.message);
        if (selector.labels.count == 0)
                return complain(EXIT_MISUSE, "-l is empty, and would delete everything");

        FOREACH_ITEM(item, deletion->node.items)
                item->is_selected = item->kind == arguments->kind &&
                                    streq(item->namespace, namespace_for(arguments, item->kind)) &&
                                    selector_matches(&selector, item->json);
        return EXIT_SUCCESS;
}

/* A file is deleted only if every object in it is to be deleted. */
static int plan(Deletion *deletion) {
        const Inventory *node = &deletion->node;

        FOREACH_ITEM(item, node->items) {
                const InventoryFile *file = &node->files.items[item->file];
                size_t leaving = 0;

                if (!item->is_selected)
                        continue;
                FOREACH_ITEM(other, node->items)
                        leaving += other->file == item->file && other->is_selected;

                if (file->is_url)
                        return complain(EXIT_FAILURE,
                                        "%s comes from staticPodURL; remove it from what %s serves",
                                        item_label(item).text, item_path(node, item));
                if (origin_is_url(item_path(node, item)) && leaving < file->n_objects)
                        return complain(EXIT_FAILURE,
                                        "%s is one of %zu pods left from %s; delete them all in one command",
                                        item_label(item).text, file->n_objects, item_path(node, item));
                if (leaving < file->n_objects || file->is_broken)
                        return complain(EXIT_FAILURE, "%s is defined in %s, which %s; edit that file",
                                        item_label(item).text, item_path(node, item),
                                        file->is_broken ? "is broken" : "holds other objects too");
                (void) changes_add(&deletion->changes, ACTION_DELETE, item, item_path(node, item));
        }
        return EXIT_SUCCESS;
}

static bool lists_file(const json_t *list, const char *path) {
        FOREACH_JSON(object, at(list, "items"))
                if (streq(object_file(object), path))
                        return true;
        return false;
}

/* The daemon keeps a missing file's objects in force unless it can tell that the removal was on purpose. */
static int forget_if_absent(const Arguments *arguments, const char *path) {
        _cleanup_json_ json_t *status = client_get(arguments, ROUTE_STATUS), *answer = NULL;

        if (!json_has_string(at(status, "absentFiles"), path))
                return status ? EXIT_SUCCESS : EXIT_FAILURE;

        answer = client_post(arguments, ROUTE_PRINTF(ROUTE_FORGET "?file=%s", client_escape(path)));
        return answer ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int wait_until_gone(const Arguments *arguments, const Changes *changes) {
        usec_t since = clock_monotonic();

        (void) fflush(stdout);
        FOREACH_ITEM(change, *changes)
                if (forget_if_absent(arguments, change->path) != EXIT_SUCCESS)
                        return EXIT_FAILURE;

        for (size_t i = 0; i < changes->count;) {
                const Change *change = &changes->items[i];
                _cleanup_json_ json_t *list = client_list(arguments, change->item->kind, NULL);

                if (!list)
                        return EXIT_FAILURE;
                if (!lists_file(list, change->path) || access(change->path, F_OK) == 0)
                        i++;
                else if (!client_keep_waiting(arguments, since))
                        return complain(EXIT_FAILURE, "%s is still on its way out; see: keelctl get pods",
                                        item_label(change->item).text);
        }
        return EXIT_SUCCESS;
}

static int remove_files(Deletion *deletion) {
        const Arguments *arguments = deletion->arguments;
        _cleanup_close_ int lock = changes_lock(&deletion->layout);
        int status;

        if (inventory_of_node(arguments, &deletion->layout, &deletion->node) != EXIT_SUCCESS)
                return EXIT_FAILURE;

        status = arguments->operands_are_files ? select_by_file(deletion)
                 : arguments->selector         ? select_by_label(deletion)
                                               : select_by_name(deletion);
        status = status ?: plan(deletion);
        if (status != EXIT_SUCCESS)
                return complain(status, "nothing was changed");
        if (deletion->changes.count == 0)
                say_to(stderr, "Nothing matches.");
        return changes_carry_out(&deletion->changes, arguments);
}

int command_delete(const Arguments *arguments) {
        _cleanup_(deletion_done) Deletion deletion = { arguments };
        int status;

        if ((arguments->operands.count > 0) == (arguments->selector != NULL) ||
            (arguments->operands_are_files && (arguments->selector || arguments->namespace)))
                return complain(
                        EXIT_MISUSE,
                        "usage: keelctl delete KIND NAME..., delete KIND -l SELECTOR, or delete -f PATH...");

        status = layout_from_daemon(arguments, &deletion.layout) ?: remove_files(&deletion);
        if (status != EXIT_SUCCESS || arguments->dry_run || !deletion.layout.status)
                return status;
        return wait_until_gone(arguments, &deletion.changes);
}
