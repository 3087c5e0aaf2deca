/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl delete */
#include "api/label-selector.h"
#include "api/match.h"
#include "api/pod/spec.h"
#include "keelctl/client.h"
#include "keelctl/files/plan.h"
#include "keelctl/objects/listing.h"
#include "keelctl/objects/lookup.h"
#include "keelctl/output.h"

typedef struct Deletion {
        const Arguments *arguments;
        Layout layout;
        Inventory node;
        Changes changes;
        json_t *in_daemon; /* an array of the objects that the daemon is to delete */
} Deletion;

static void deletion_done(Deletion *deletion) {
        changes_done(&deletion->changes);
        json_decref(deletion->in_daemon);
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

/* No file defines the pods of a workload or the Jobs of a CronJob, and a claim outlives its file. */
static bool is_deleted_by_daemon(Kind kind, const json_t *object) {
        return kind == KIND_CLAIM ||
               (kind == KIND_POD ? !!pod_workload(object) : !!at(object, "metadata.ownerReferences"));
}

/* Selects those objects that have this name, or with a NULL name, the labels of -l. A claim is deleted only
 * if the command names it as one, and never by -f. Returns how many there are. */
static size_t select_in_daemon(Deletion *deletion, Kind kind, const char *namespace, const char *name) {
        const Arguments *arguments = deletion->arguments;
        bool applies = deletion->layout.status && !arguments->operands_are_files &&
                       (kind == KIND_POD || kind == KIND_CLAIM || kind == KIND_JOB);
        _cleanup_json_ json_t *list = applies ? client_list(arguments, kind, arguments->selector) : NULL;
        size_t before = json_array_size(deletion->in_daemon);

        FOREACH_JSON(object, at(list, "items"))
                if (is_deleted_by_daemon(kind, object) &&
                    streq(text_at(object, "metadata.namespace"), namespace) &&
                    (!name || streq(text_at(object, "metadata.name"), name)))
                        (void) json_array_append(deletion->in_daemon, object);
        return json_array_size(deletion->in_daemon) - before;
}

/* A pod is found by the name in its file, and by the one that "get pods" shows. */
static int select_item(Deletion *deletion, const Item *wanted) {
        FieldPath suffix = field_path("-%s", text_at(deletion->layout.status, "node.name")),
                  written = field_path("%s", wanted->name);
        const Inventory *node = &deletion->node;
        size_t n_in_daemon = select_in_daemon(deletion, wanted->kind, wanted->namespace, wanted->name);

        if (wanted->kind == KIND_CLAIM && !deletion->layout.status &&
            !deletion->arguments->operands_are_files)
                return complain(EXIT_FAILURE, "only a running keelet can delete a claim's data; start it");
        if ((wanted->kind == KIND_POD && n_in_daemon > 0) || select_all_named(deletion, wanted) ||
            n_in_daemon > 0)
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
                ObjectName name;

                if (!object_name_parse(arguments, *operand, arguments->kind, &name))
                        return EXIT_MISUSE;
                status |= select_item(deletion, &(Item){ name.kind, name.namespace, name.name });
        }
        return status;
}

static int select_by_file(Deletion *deletion) {
        _cleanup_(inventory_done) Inventory given = {};
        int status =
                inventory_of_operands(deletion->arguments, &given)
                        ?: inventory_complete(&given, deletion->arguments, /* generates_names= */ false);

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
        (void) select_in_daemon(deletion, arguments->kind, namespace_for(arguments, arguments->kind), NULL);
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
                _cleanup_json_ json_t *list = client_list(arguments, change->item->kind, NULL),
                                      *pods = list && kind_is_workload(change->item->kind)
                                                      ? client_list(arguments, KIND_POD, NULL)
                                                      : NULL;

                if (!list)
                        return EXIT_FAILURE;
                if (!(lists_file(list, change->path) || lists_file(pods, change->path)) ||
                    access(change->path, F_OK) == 0)
                        i++;
                else if (!client_keep_waiting(arguments, since))
                        return complain(EXIT_FAILURE, "%s is still on its way out; see: keelctl get pods",
                                        item_label(change->item).text);
        }
        return EXIT_SUCCESS;
}

/* With dry_run, this only has the daemon check that no pod uses the claims. */
static int delete_in_daemon(const Deletion *deletion, bool dry_run) {
        FOREACH_JSON(object, deletion->in_daemon) {
                const ObjectName name = object_name_of(object);
                _cleanup_json_ json_t *answer =
                        dry_run && name.kind != KIND_CLAIM
                                ? json_null()
                                : client_delete(deletion->arguments,
                                                client_object_route(name.kind, name.namespace, name.name,
                                                                    dry_run ? "?dryRun=true" : ""));

                if (!answer)
                        return EXIT_FAILURE;
                if (dry_run == deletion->arguments->dry_run && !deletion->arguments->json)
                        say("%s deleted%s%s", object_label(name.kind, name.name).text,
                            name.kind == KIND_CLAIM ? " with its data" : "", dry_run ? " (dry run)" : "");
        }
        return EXIT_SUCCESS;
}

static bool lists_uid(const json_t *list, const char *uid) {
        FOREACH_JSON(object, at(list, "items"))
                if (streq(text_at(object, "metadata.uid"), uid))
                        return true;
        return false;
}

static int wait_for_pods(const Deletion *deletion) {
        usec_t since = clock_monotonic();

        (void) fflush(stdout);
        for (size_t i = 0; i < json_array_size(deletion->in_daemon);) {
                const json_t *object = json_array_get(deletion->in_daemon, i);
                _cleanup_json_ json_t *pods = client_list(deletion->arguments, KIND_POD, NULL);

                if (!pods)
                        return EXIT_FAILURE;
                if (!lists_uid(pods, text_at(object, "metadata.uid")))
                        i++;
                else if (!client_keep_waiting(deletion->arguments, since))
                        return complain(EXIT_FAILURE,
                                        "pod/%s is still on its way out; see: keelctl get pods",
                                        text_at(object, "metadata.name"));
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
        status = status ?: plan_deletions(&deletion->node, &deletion->changes) ?: delete_in_daemon(deletion, /* dry_run= */ true);
        if (status != EXIT_SUCCESS)
                return complain(status, "nothing was changed");
        if (deletion->changes.count + json_array_size(deletion->in_daemon) == 0)
                say_to(stderr, "Nothing matches.");
        return changes_carry_out(&deletion->changes, arguments);
}

int command_delete(const Arguments *arguments) {
        _cleanup_(deletion_done) Deletion deletion = { arguments, .in_daemon = json_array() };
        int status;

        if ((arguments->operands.count > 0) == (arguments->selector != NULL) ||
            (arguments->operands_are_files && arguments->selector))
                return complain(
                        EXIT_MISUSE,
                        "usage: keelctl delete KIND NAME..., delete KIND -l SELECTOR, or delete -f PATH...");

        status = layout_from_daemon(arguments, &deletion.layout) ?: remove_files(&deletion);
        if (status != EXIT_SUCCESS || arguments->dry_run || !deletion.layout.status)
                return status;
        return wait_until_gone(arguments, &deletion.changes) ?: delete_in_daemon(&deletion, /* dry_run= */ false) ?: wait_for_pods(&deletion);
}
