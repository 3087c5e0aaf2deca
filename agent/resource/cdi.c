/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/cdi.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "cri/cri.h"
#include "document/document.h"

#define ANNOTATION_PREFIX "cdi.k8s.io/"

static void keep_object(const json_t *object, Problems *problems, void *userdata) {
        *(json_t **) userdata = *(json_t **) userdata ?: json_deep_copy(object);
}

/* NULL if the file is not a valid CDI spec. */
static json_t *read_spec(const char *path) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(text_done) Text text = {};
        _cleanup_json_ json_t *spec = NULL;

        if (document_file_read(path, &text, &problems) >= 0)
                (void) document_for_each(text.data, text.size, &problems, keep_object, &spec);
        return problems_have_errors(&problems) || !json_get_string(spec, "kind") ? NULL : TAKE_PTR(spec);
}

/* The index has, for each device id: the "file" that defines the device, its "own" edits, the edits "common"
 * to that file's devices, and any "duplicate" file of the same directory that defines it too. */
static int index_directory(const char *directory, json_t *index, Error *broken) {
        _cleanup_(names_done) Names names = {};
        _cleanup_json_ json_t *own = json_object();
        int r = directory_list(directory, &names);

        FOREACH_ITEM(name, names) {
                _cleanup_free_ char *path = endswith(*name, ".json") || endswith(*name, ".yaml")
                                                    ? text_printf("%s/%s", directory, *name)
                                                    : NULL;
                _cleanup_json_ json_t *spec = path ? read_spec(path) : NULL;

                if (path && !spec)
                        error_format(broken, 0, "; %s is not a valid one", path);
                FOREACH_JSON(device, json_object_get(spec, "devices")) {
                        _cleanup_free_ char *id = text_printf("%s=%s", json_get_string(spec, "kind"),
                                                              strempty(json_get_string(device, "name")));
                        json_t *entry =
                                json_pack("{s:o, s:O*, s:O*, s:O*}", "file", json_text(path), "duplicate",
                                          json_object_get(json_object_get(own, id), "file"), "common",
                                          json_object_get(spec, "containerEdits"), "own",
                                          json_object_get(device, "containerEdits"));

                        if (json_object_set_new(own, id, entry) < 0)
                                return -ENOMEM;
                }
        }
        return r < 0 ? r : json_object_update(index, own);
}

/* Each translator converts one item of a spec's containerEdits. For an item that CRI cannot express, it
 * returns -EOPNOTSUPP, and describes the item in the error. */

static int translate_variable(const json_t *item, json_t *edits, Error *error) {
        const char *text = strempty(json_string_value(item)), *equals = strchr(text, '=');

        if (!equals || equals == text)
                return error_set(error, -EBADMSG, "an entry of env is not NAME=VALUE");
        return edits_add(edits, "overrides", json_stringn(text, (size_t) (equals - text)))
                       ?: json_object_setn_new(json_ensure_object(edits, "env"), text,
                                               (size_t) (equals - text), json_string(equals + 1));
}

static bool differs(const json_t *node, const char *key, int64_t actual) {
        return json_object_get(node, key) && json_get_integer(node, key) != actual;
}

/* CRI can only name a host's device node, which the container gets with the same numbers, owner and mode. */
static int translate_node(const json_t *node, json_t *edits, Error *error) {
        const char *path = json_get_string(node, "path"), *type = json_get_string(node, "type");
        const char *host_path = json_get_string(node, "hostPath"),
                   *permissions = json_get_string(node, "permissions");
        struct stat st;

        if (isempty(path))
                return error_set(error, -EBADMSG, "an entry of deviceNodes has no path");
        host_path = isempty(host_path) ? path : host_path;
        if (stat(host_path, &st) < 0 || !(S_ISCHR(st.st_mode) || S_ISBLK(st.st_mode)))
                return json_get_integer(node, "major") > 0
                               ? error_set(error, -EOPNOTSUPP, "a device node that the host lacks (%s)",
                                           host_path)
                               : error_set(error, -ENODEV, "%s is not a device node", host_path);

        if (differs(node, "major", major(st.st_rdev)) || differs(node, "minor", minor(st.st_rdev)) ||
            (!isempty(type) && streq(type, "b") != S_ISBLK(st.st_mode)) || differs(node, "uid", st.st_uid) ||
            differs(node, "gid", st.st_gid) ||
            (json_object_get(node, "fileMode") &&
             (json_get_integer(node, "fileMode") & ACCESSPERMS) != (st.st_mode & ACCESSPERMS)))
                return error_set(error, -EOPNOTSUPP, "a device node that differs from the host's (%s)",
                                 host_path);

        return edits_add(edits, "nodes",
                         json_pack("{s:s, s:s, s:s}", "containerPath", path, "hostPath", host_path,
                                   "permissions", isempty(permissions) ? "rwm" : permissions));
}

static int translate_mount(const json_t *mount, json_t *edits, Error *error) {
        const char *path = json_get_string(mount, "containerPath"),
                   *host_path = json_get_string(mount, "hostPath");
        const char *type = strempty(json_get_string(mount, "type"));
        const json_t *options = json_object_get(mount, "options");
        Cri__MountPropagation propagation = CRI__MOUNT_PROPAGATION__PROPAGATION_PRIVATE;

        if (isempty(path) || isempty(host_path))
                return error_set(error, -EBADMSG, "an entry of mounts lacks hostPath or containerPath");
        if (!TEXT_IN(type, "", "none", "bind"))
                return error_set(error, -EOPNOTSUPP, "a mount of type %s", type);

        FOREACH_JSON(item, options) {
                const char *option = strempty(json_string_value(item));

                if (TEXT_IN(option, "slave", "rslave"))
                        propagation = CRI__MOUNT_PROPAGATION__PROPAGATION_HOST_TO_CONTAINER;
                else if (!TEXT_IN(option, "bind", "rbind", "ro", "rw", "private", "rprivate"))
                        return error_set(error, -EOPNOTSUPP, "the mount option %s", option);
        }

        /* The runtime would create a directory in place of a missing host path. */
        if (access(host_path, F_OK) < 0)
                return error_set(error, negative_errno(), "cannot mount %s: %m", host_path);
        (void) edits_add(edits, "overrides", json_string(path));
        return edits_add(edits, "mounts",
                         json_pack("{s:s, s:s, s:b, s:i}", "containerPath", path, "hostPath", host_path,
                                   "readOnly", json_has_string(options, "ro"), "propagation", propagation));
}

static int translate_group(const json_t *group, json_t *edits, Error *error) {
        /* The CDI specification says to ignore group 0. */
        return json_integer_value(group) > 0 ? edits_add(edits, "groups", json_copy((json_t *) group)) : 0;
}

static int translate(const json_t *container_edits, json_t *edits, Error *error) {
        static const char *const keys[] = { "env", "deviceNodes", "mounts", "additionalGids", NULL };
        static int (*const translators[])(const json_t *, json_t *,
                                          Error *) = { translate_variable, translate_node, translate_mount,
                                                       translate_group };

        error_format(error, -ENOMEM, "%m");
        FOREACH_JSON_MEMBER(key, part, container_edits) {
                int index = text_index(keys, key);

                if (json_is_null(part) || (json_is_array(part) && json_array_size(part) == 0))
                        continue;
                if (index < 0)
                        return error_set(error, -EOPNOTSUPP, "%s", key);
                if (!json_is_array(part))
                        return error_set(error, -EBADMSG, "%s is not a list", key);

                FOREACH_JSON(item, part) {
                        int r = translators[index](item, edits, error);

                        if (r < 0)
                                return r;
                }
        }
        return 0;
}

static int apply_device(const json_t *entry, const char *part, const char *id, json_t *edits, Error *error) {
        const char *file = json_get_string(entry, "file");
        Error cause;
        int r = translate(json_object_get(entry, part), edits, &cause);

        if (r == -EOPNOTSUPP)
                return error_set(
                        error, r,
                        "%s: CDI device %s needs %s, which only a runtime with CDI can apply; use containerd 2, containerd 1.7.2 or later with enable_cdi = true, or CRI-O",
                        file, id, cause.message);
        return r < 0 ? error_set(error, r, "%s: CDI device %s: %s", file, id, cause.message) : 0;
}

/* Removes the ids of CDI devices from the edits, and returns them. Older device plugins give theirs in
 * annotations. */
static json_t *take_ids(json_t *edits) {
        json_t *ids = json_incref(json_ensure_array(edits, "cdi")),
               *annotations = json_object_get(edits, "annotations"), *value;
        const char *key;
        void *next;

        (void) json_object_del(edits, "cdi");
        json_object_foreach_safe(annotations, next, key, value) {
                if (!startswith(key, ANNOTATION_PREFIX))
                        continue;
                for (const char *id = strempty(json_string_value(value)); *id; id += strspn(id, ",")) {
                        json_append(&ids, json_stringn(id, strcspn(id, ",")));
                        id += strcspn(id, ",");
                }
                (void) json_object_del(annotations, key);
        }
        return ids;
}

int cdi_expand(json_t *edits, const char *const *directories, Error *error) {
        _cleanup_json_ json_t *ids = take_ids(edits), *index = json_object(), *files_applied = json_array();
        Error broken = {};
        int r = 0;

        for (const char *const *directory = directories; *directory && json_array_size(ids) > 0;
             directory++) {
                r = index_directory(*directory, index, &broken);
                if (r < 0)
                        return error_set(error, r, "cannot read the CDI files in %s: %m", *directory);
        }

        FOREACH_JSON(item, ids) {
                const char *id = strempty(json_string_value(item));
                const json_t *entry = json_object_get(index, id);
                const char *file = json_get_string(entry, "file");

                if (!entry)
                        return error_set(
                                error, -ENOENT,
                                "no CDI file in %s or %s has the device %s, which its driver must write%s",
                                directories[0], directories[1], id, broken.message);
                if (json_get_string(entry, "duplicate"))
                        return error_set(error, -EEXIST, "both %s and %s have the CDI device %s; remove one",
                                         json_get_string(entry, "duplicate"), file, id);

                if (!json_has_string(files_applied, file))
                        r = apply_device(entry, "common", id, edits, error);
                r = r ?: apply_device(entry, "own", id, edits, error);
                if (r < 0)
                        return r;
                json_append(&files_applied, json_string(file));
        }
        return 0;
}
