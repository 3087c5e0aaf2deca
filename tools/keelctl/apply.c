/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl apply. Each object gets a file of its own, so that changing one never rewrites another. */
#include <sys/stat.h>

#include "base/yaml-write.h"
#include "keelctl/changes.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelctl/review.h"

/* As the person wrote it, comments and all, if it is alone in its file. */
static char *text_for(const Inventory *given, const Item *item) {
        const InventoryFile *file = &given->files.items[item->file];
        const char *text = file->text.data;

        /* The line break that is added would become part of a block scalar. */
        if (file->n_objects > 1 || strlen(text) < file->text.size ||
            (!endswith(text, "\n") && strpbrk(text, "|>")))
                return yaml_write(item->json);
        return text_printf("%s%s", text, endswith(text, "\n") ? "" : "\n");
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
        _cleanup_free_ char *path = NULL;
        struct stat st;

        if (!directory || (stat(directory, &st) == 0 && !S_ISDIR(st.st_mode)))
                return complain(EXIT_FAILURE,
                                "%s has no place on this node; set %s to a directory in the configuration",
                                item_label(item).text,
                                item->kind == KIND_POD ? "staticPodPath" : "keelet.policyDirectory");

        path = text_printf("%s%s%s", directory, endswith(directory, "/") ? "" : "/",
                           file_name_for(item).text);
        if (!path)
                return complain(EXIT_FAILURE, "out of memory");
        if (lstat(path, &st) == 0)
                return complain(
                        EXIT_FAILURE,
                        "%s would go to %s, which holds something else or cannot be read; repair, rename or remove that file",
                        item_label(item).text, path);
        return changes_add(changes, ACTION_CREATE, item, path, text_for(&review->given, item));
}

static int plan(const Review *review, const Inventory *node, const Item *item, Changes *changes) {
        const InventoryFile *file;
        const Item *present = NULL;
        const char *path;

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
        if (json_equal(item->json, present->json) && !file->is_broken)
                return changes_add(changes, ACTION_KEEP, item, path, NULL);
        if (file->n_objects > 1 || file->is_broken)
                return complain(EXIT_FAILURE, "%s is defined in %s, which %s; edit that file",
                                item_label(item).text, path,
                                file->is_broken ? "is broken" : "holds other objects too");
        return changes_add(changes, ACTION_REPLACE, item, path, text_for(&review->given, item));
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
                if (plan(&review, &node, &review.given.items.items[i], &changes) != EXIT_SUCCESS)
                        review.failed = true;

        return review.failed ? complain(EXIT_FAILURE, "nothing was changed")
                             : changes_carry_out(&changes, arguments);
}
