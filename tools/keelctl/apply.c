/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl apply. Each object gets a file of its own, so that changing one never rewrites another. */
#include <sys/stat.h>

#include "document/yaml-write.h"
#include "keelctl/changes.h"
#include "keelctl/client.h"
#include "keelctl/output.h"
#include "keelctl/review.h"

/* The object's text as the user wrote it, with its comments, if the object is alone in its file. */
static char *text_for(const Inventory *given, const Item *item) {
        const InventoryFile *file = &given->files.items[item->file];
        const char *text = file->text.data;

        /* The line break that is added would become part of a block scalar. */
        if (file->n_objects > 1 || strlen(text) < file->text.size ||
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
        const char *directory =
                item->kind == KIND_POD ? review->layout.manifest_path : review->layout.policy_path;
        FilePath path;
        struct stat st;

        if (!directory || (stat(directory, &st) == 0 && !S_ISDIR(st.st_mode)))
                return complain(EXIT_FAILURE,
                                "%s has no place on this node; set %s to a directory in the configuration",
                                item_label(item).text,
                                item->kind == KIND_POD ? "staticPodPath" : "keelet.policyDirectory");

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

static void check_replacement(const Arguments *arguments, const Layout *layout, const Item *present,
                              Change *change) {
        _cleanup_(pod_spec_unrefp) PodSpec *before = decode_pod(present->json),
                                           *after = decode_pod(change->item->json);
        _cleanup_json_ json_t *details = fetch_details(arguments, layout, present);
        const json_t *old = at(details, "pod") ?: present->json;
        const char *running_hash = json_get_string(details, "specHash"),
                   *uid = text_at(change->item->json, "metadata.uid");
        bool file_is_in_force = before && (!running_hash || streq(running_hash, before->origin.spec_hash));

        if (!after)
                return;
        change->replaces_pod = (!isempty(uid) && !streq(uid, text_at(old, "metadata.uid"))) ||
                               !(streq(running_hash, after->origin.spec_hash) ||
                                 (file_is_in_force && pod_specs_equivalent(before, after)));

        FOREACH_JSON(volume, change->replaces_pod ? at(old, "spec.volumes") : NULL)
                if (json_object_get(volume, "emptyDir") || json_object_size(volume) == 1) {
                        change->lost_volumes = change->lost_volumes ?: json_array();
                        (void) json_array_append(change->lost_volumes, json_object_get(volume, "name"));
                }
}

static int plan(const Arguments *arguments, const Review *review, const Inventory *node, const Item *item,
                Changes *changes) {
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
                (void) changes_add(changes, ACTION_KEEP, item, path);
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
        if (item->kind == KIND_POD)
                check_replacement(arguments, &review->layout, present, change);
        return EXIT_SUCCESS;
}

int command_apply(const Arguments *arguments) {
        _cleanup_(review_done) Review review = { .is_for_this_node = true };
        _cleanup_(inventory_done) Inventory node = {};
        _cleanup_(changes_done) Changes changes = {};
        _cleanup_close_ int lock = -EBADF;

        if (layout_from_daemon(arguments, &review.layout) != EXIT_SUCCESS ||
            review_operands(&review, arguments) != EXIT_SUCCESS)
                return EXIT_FAILURE;
        print_problems(stderr, "", review.problems);
        if (!review.failed && review.given.items.count == 0)
                return complain(EXIT_FAILURE, "there is no Pod and no policy to apply");

        lock = changes_lock(&review.layout);
        if (!review.failed && inventory_of_node(arguments, &review.layout, &node) != EXIT_SUCCESS)
                return EXIT_FAILURE;
        for (size_t i = 0, count = review.failed ? 0 : review.given.items.count; i < count; i++)
                if (plan(arguments, &review, &node, &review.given.items.items[i], &changes) != EXIT_SUCCESS)
                        review.failed = true;

        return review.failed ? complain(EXIT_FAILURE, "nothing was changed")
                             : changes_carry_out(&changes, arguments);
}
