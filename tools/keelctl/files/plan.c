/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/files/plan.h"

#include <sys/stat.h>

#include "api/label-selector.h"
#include "api/match.h"
#include "controller/report.h"
#include "document/yaml-write.h"
#include "keelctl/objects/lookup.h"

/* The object's text as the user wrote it, with its comments, if the object is alone in its file. */
static char *text_for(const Inventory *given, const Item *item) {
        const InventoryFile *file = &given->files.items[item->file];
        const char *text = file->text.data;

        /* The line break that is added would become part of a block scalar. */
        if (file->n_objects > 1 || item->is_completed || strlen(text) < file->text.size ||
            (!endswith(text, "\n") && strpbrk(text, "|>")))
                return exit_if_null(yaml_write(item->json));
        return exit_if_null(text_printf("%s%s", text, endswith(text, "\n") ? "" : "\n"));
}

/* No name has an underscore, so two objects never get the same file. */
static FieldPath file_name_for(const Item *item) {
        FieldPath label = item_label(item), name;
        Digest digest = {};

        *strchr(label.text, '/') = '\0';
        if (item->kind == KIND_POD && streq(item->namespace, "default"))
                name = field_path("%s.yaml", item->name);
        else
                name = field_path("%s_%s%s%s.yaml", label.text, item->namespace,
                                  isempty(item->namespace) ? "" : "_", item->name);
        if (strlen(name.text) <= NAME_MAX && !document_name_skip_reason(name.text))
                return name;

        (void) text_digest(item->name, strlen(item->name), &digest);
        return field_path("%s_%s_%s.yaml", label.text, item->namespace, digest.hex);
}

static int plan_creation(const Review *review, const Item *item, Changes *changes) {
        bool is_policy = item->kind < KIND_SERVICE;
        const char *directory = is_policy ? review->layout.policy_path : review->layout.manifest_path;
        FilePath path;
        struct stat st;

        if (item->kind != KIND_POD && !is_policy && layout_in_cluster(&review->layout))
                return complain(EXIT_FAILURE, "%s belongs in the cluster; give it to kubectl",
                                item_label(item).text);
        if (!directory || (stat(directory, &st) == 0 && !S_ISDIR(st.st_mode)))
                return complain(EXIT_FAILURE,
                                "%s has no place on this node; set %s to a directory in the configuration",
                                item_label(item).text,
                                is_policy ? "keelet.policyDirectory" : "staticPodPath");

        /* If this file created the missing directory, the daemon would take the new directory for the one
         * that it is waiting for. */
        FOREACH_JSON(absent, at(review->layout.status, "absentFiles"))
                if (startswith(strempty(json_string_value(absent)), directory))
                        return complain(EXIT_FAILURE,
                                        "%s cannot be added while %s is away; see: keelctl status",
                                        item_label(item).text, json_string_value(absent));

        path = file_path("%s%s%s", directory, endswith(directory, "/") ? "" : "/", file_name_for(item).text);
        if (lstat(path.text, &st) == 0)
                return complain(
                        EXIT_FAILURE,
                        "%s would go to %s, which holds something else or cannot be read; repair, rename or remove that file",
                        item_label(item).text, path.text);
        changes_add(changes, ACTION_CREATE, item, path.text)->text = text_for(&review->given, item);
        return EXIT_SUCCESS;
}

/* NULL if the pod is not valid. */
static PodSpec *decode_pod(const json_t *object) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_decode(object, &problems);

        return spec && pod_spec_make_static(spec, "", "n") >= 0 ? TAKE_PTR(spec) : NULL;
}

/* The details of the daemon's pod of this name, or NULL if it has none. That pod differs from the file's
 * while an earlier edit cannot start. */
static json_t *fetch_details(const Arguments *arguments, const Layout *layout, const Item *item) {
        _cleanup_json_ json_t *list = layout->status ? client_list(arguments, KIND_POD, NULL) : NULL;
        FieldPath name = field_path("%s-%s", item->name, text_at(layout->status, "node.name"));

        FOREACH_JSON(pod, at(list, "items"))
                if (streq(text_at(pod, "metadata.namespace"), item->namespace) &&
                    streq(text_at(pod, "metadata.name"), name.text))
                        return client_get(arguments, AT(ROUTE_PODS "/%s/%s" ROUTE_POD_DETAILS,
                                                        item->namespace, name.text));
        return NULL;
}

/* The daemon resizes no pod of a cluster's node, none that has ended, and none that may have exclusive CPUs
 * or pinned memory. */
static bool is_resize(const Review *review, const json_t *details, const Item *item) {
        _cleanup_(problems_done) Problems problems = {};
        const json_t *pod = at(details, "pod");
        _cleanup_(pod_spec_unrefp) PodSpec *running = pod ? pod_spec_decode_stored(pod, &problems) : NULL;

        if (!running || layout_in_cluster(&review->layout) || !at(details, "cgroupPath") ||
            TEXT_IN(text_at(pod, "status.phase"), "Succeeded", "Failed") ||
            (at(details, "cpusets") && pod_qos_class(running) == QOS_GUARANTEED))
                return false;
        FOREACH_ITEM(admitted, review->pods)
                if (!(*admitted)->origin.workload && streq((*admitted)->metadata.name, item->name) &&
                    streq((*admitted)->metadata.namespace, item->namespace))
                        return pod_edit_is_resize(running, *admitted);
        return false;
}

static void check_replacement(const Arguments *arguments, const Review *review, const Item *present,
                              Change *change) {
        _cleanup_(pod_spec_unrefp) PodSpec *before = decode_pod(present->json),
                                           *after = decode_pod(change->item->json);
        _cleanup_json_ json_t *details = fetch_details(arguments, &review->layout, present);
        const json_t *old = at(details, "pod") ?: present->json;
        const char *running_hash = json_get_string(details, "specHash"),
                   *uid = text_at(change->item->json, "metadata.uid");
        bool keeps_uid = isempty(uid) || streq(uid, text_at(old, "metadata.uid"));
        bool file_is_in_force = before && (!running_hash || streq(running_hash, before->origin.spec_hash));

        if (!after)
                return;
        change->resizes_pod = keeps_uid && is_resize(review, details, change->item);
        change->replaces_pod = !change->resizes_pod &&
                               !(keeps_uid && (streq(running_hash, after->origin.spec_hash) ||
                                               (file_is_in_force && pod_specs_equivalent(before, after))));

        FOREACH_JSON(volume, change->replaces_pod ? at(old, "spec.volumes") : NULL)
                if (json_object_get(volume, "emptyDir") || json_object_size(volume) == 1) {
                        change->lost_volumes = change->lost_volumes ?: json_array();
                        (void) json_array_append(change->lost_volumes, json_object_get(volume, "name"));
                }
}

static bool is_rolled_back(const Arguments *arguments, const Layout *layout, const Item *item) {
        _cleanup_json_ json_t *list = layout->status && kind_is_workload(item->kind)
                                              ? client_list(arguments, item->kind, NULL)
                                              : NULL;
        const json_t *object = list_find(list, &(ObjectName){ item->kind, item->namespace, item->name });

        return json_object_get(at(object, "metadata.annotations"), ANNOTATION_ROLLED_BACK);
}

static int plan_item(const Arguments *arguments, const Review *review, const Inventory *node,
                     const Item *item, Changes *changes) {
        const InventoryFile *file;
        const Item *present = NULL;
        const char *path;
        Change *change;

        FOREACH_ITEM(other, node->items) {
                const char *uid = text_at(item->json, "metadata.uid");

                if (item->kind == KIND_POD && other->kind == KIND_POD && !isempty(uid) &&
                    !items_share_name(item, other) && streq(uid, text_at(other->json, "metadata.uid")))
                        return complain(EXIT_FAILURE, "%s has the metadata.uid of %s in %s; leave it out",
                                        item_label(item).text, item_label(other).text,
                                        item_path(node, other));
                if (!items_share_name(item, other) || (present && present->file == other->file))
                        continue;
                if (present)
                        return complain(EXIT_FAILURE, "%s is defined both in %s and in %s; remove one",
                                        item_label(item).text, item_path(node, present),
                                        item_path(node, other));
                present = other;
        }
        if (!present)
                return plan_creation(review, item, changes);

        file = &node->files.items[present->file];
        path = item_path(node, present);
        if (file->is_url)
                return complain(EXIT_FAILURE, "%s comes from staticPodURL; change what %s serves",
                                item_label(item).text, path);
        if (json_equal(item->json, present->json) && !file->is_broken) {
                change = changes_add(changes, ACTION_KEEP, item, path);
                change->present = present;
                change->undoes_rollback = is_rolled_back(arguments, &review->layout, item);
                return EXIT_SUCCESS;
        }
        if (file->is_absent)
                return complain(EXIT_FAILURE, "%s is defined in %s, which is not there; see: keelctl status",
                                item_label(item).text, path);
        if (file->n_objects > 1 || file->is_broken)
                return complain(EXIT_FAILURE, "%s is defined in %s, which %s; edit that file",
                                item_label(item).text, path,
                                file->is_broken ? "is broken" : "holds other objects too");

        change = changes_add(changes, ACTION_REPLACE, item, path);
        change->text = text_for(&review->given, item);
        change->present = present;
        change->undoes_rollback = is_rolled_back(arguments, &review->layout, item);
        if (item->kind == KIND_POD)
                check_replacement(arguments, review, present, change);
        return EXIT_SUCCESS;
}

int plan_deletions(const Inventory *node, Changes *changes) {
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
                (void) changes_add(changes, ACTION_DELETE, item, item_path(node, item));
        }
        return EXIT_SUCCESS;
}

/* As kubectl does, this looks only in the namespaces of the given objects. */
static int plan_pruning(Plan *plan, const char *selector_text) {
        _cleanup_(arena_done) Arena arena = {};
        SelectorTerm selector;
        Error error;

        if (label_selector_parse(&arena, selector_text, &selector, &error) < 0)
                return complain(EXIT_MISUSE, "%s", error.message);
        if (selector.labels.count == 0)
                return complain(EXIT_MISUSE, "-l is empty, and would prune everything");

        FOREACH_ITEM(item, plan->node.items) {
                bool is_given = false, is_in_scope = isempty(item->namespace);

                FOREACH_ITEM(given, plan->review.given.items) {
                        is_given = is_given || items_share_name(item, given);
                        is_in_scope = is_in_scope || streq(item->namespace, given->namespace);
                }
                item->is_selected = !is_given && is_in_scope && selector_matches(&selector, item->json);
        }
        return plan_deletions(&plan->node, &plan->changes);
}

void plan_done(Plan *plan) {
        changes_done(&plan->changes);
        inventory_done(&plan->node);
        review_done(&plan->review);
        safe_close(plan->lock);
}

int plan_make(Plan *plan, const Arguments *arguments) {
        Review *review = &plan->review;
        int status = EXIT_SUCCESS;

        if (arguments->prunes != (arguments->selector != NULL))
                return complain(
                        EXIT_MISUSE,
                        "--prune and -l go together; the selector says which objects may be deleted");
        if (layout_from_daemon(arguments, &review->layout) != EXIT_SUCCESS ||
            review_operands(review, arguments) != EXIT_SUCCESS)
                return EXIT_FAILURE;
        print_problems(stderr, "", review->problems);
        if (review->failed)
                return complain(EXIT_FAILURE, "nothing was changed");
        if (review->given.items.count == 0)
                return complain(EXIT_FAILURE, "there is no Pod, no workload and no policy to apply");

        plan->lock = changes_lock(&review->layout);
        if (inventory_of_node(arguments, &review->layout, &plan->node) != EXIT_SUCCESS)
                return EXIT_FAILURE;
        FOREACH_ITEM(item, review->given.items)
                status |= plan_item(arguments, review, &plan->node, item, &plan->changes);
        if (status == EXIT_SUCCESS && arguments->prunes)
                status = plan_pruning(plan, arguments->selector);
        return status == EXIT_SUCCESS ? status : complain(status, "nothing was changed");
}
