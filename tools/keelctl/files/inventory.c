/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/files/inventory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cgroup/path.h"
#include "config/load.h"
#include "keelctl/client.h"
#include "keelctl/objects/listing.h"
#include "keelctl/objects/lookup.h"
#include "keelctl/output.h"

void layout_done(Layout *layout) {
        config_free(layout->config);
        json_decref(layout->status);
}

Config *config_load_or_complain(const char *path) {
        _cleanup_json_ json_t *flags = json_build((JsonMembers){ { "config", json_string_nocheck(path) } });
        _cleanup_json_ json_t *problems = json_array(), *skipped = json_array();
        _cleanup_(file_reports_done) FileReports reports = {};
        Config *config = exit_if_null(config_load(flags, &reports));

        if (file_reports_have(&reports, SEVERITY_ERROR)) {
                file_reports_append_json(&reports, &problems, &skipped);
                print_problems(stderr, "", problems);
                return config_free(config);
        }
        cgroup_root_set(config->cgroup_root);
        return config;
}

int layout_from_options(const Arguments *arguments, Layout *ret) {
        ret->config = config_load_or_complain(arguments->config);
        if (!ret->config)
                return EXIT_FAILURE;
        if (arguments->policy_dir && access(arguments->policy_dir, F_OK) < 0)
                return complain(EXIT_FAILURE, "--policy %s: %m", arguments->policy_dir);

        ret->manifest_path = ret->config->static_pod_path;
        ret->policy_path = arguments->policy_dir ?: ret->config->policy_dir;
        return EXIT_SUCCESS;
}

int layout_from_daemon(const Arguments *arguments, Layout *ret) {
        if (layout_from_options(arguments, ret) != EXIT_SUCCESS)
                return EXIT_FAILURE;
        if (arguments->config || (streq(arguments->socket, CONTROL_SOCKET_PATH) &&
                                  access(arguments->socket, F_OK) < 0 && errno == ENOENT))
                return EXIT_SUCCESS;

        ret->status = client_get(arguments, ROUTE_STATUS);
        if (!ret->status)
                return EXIT_FAILURE;
        if (at(ret->status, "observing"))
                return complain(EXIT_FAILURE,
                                "keelet only observes this node; name the directories with --config");

        ret->manifest_path = json_string_value(at(ret->status, "node.manifestPath"));
        ret->policy_path =
                arguments->policy_dir ?: json_string_value(at(ret->status, "node.policyDirectory"));
        return EXIT_SUCCESS;
}

void inventory_done(Inventory *inventory) {
        FOREACH_ITEM(item, inventory->items)
                json_decref(item->json);
        free(inventory->items.items);
        FOREACH_ITEM(file, inventory->files)
                text_done(&file->text);
        free(inventory->files.items);
        file_reports_done(&inventory->reports);
}

FieldPath item_label(const Item *item) {
        return object_label(item->kind, item->name);
}

static void add_item(Inventory *inventory, const json_t *object, size_t file) {
        const char *namespace = text_at(object, "metadata.namespace");
        Item *item = exit_if_null(ARRAY_APPEND(inventory->items));

        *item = (Item){ kind_of(object), "", text_at(object, "metadata.name"),
                        json_incref((json_t *) object), file };
        if (kind_names[item->kind].is_namespaced)
                item->namespace = isempty(namespace) ? "default" : namespace;
}

static void take_object(const json_t *object, Problems *problems, void *userdata) {
        Inventory *inventory = userdata;

        if (kind_of(object) <= KIND_POD)
                add_item(inventory, object, inventory->files.count - 1);
}

static int read_stream(const char *path, Text *ret) {
        _cleanup_close_ int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

        return fd < 0 ? negative_errno() : stream_read(fd, DOCUMENT_FILE_BYTES_MAX, &ret->data, &ret->size);
}

static void add_file(Inventory *inventory, const char *path, const char *skipped, bool is_stream) {
        FileReport *report = exit_if_null(file_reports_add(&inventory->reports, path));
        InventoryFile *file = exit_if_null(ARRAY_APPEND(inventory->files));
        _cleanup_(problems_done) Problems problems = {};
        int r;

        report->skipped = skipped;
        if (skipped)
                return;

        r = is_stream ? read_stream(path, &file->text)
                      : file_read(path, DOCUMENT_FILE_BYTES_MAX, &file->text.data, &file->text.size);
        if (r < 0)
                document_report_unreadable(r, &report->problems);
        else
                file->n_objects = document_for_each(file->text.data, file->text.size, &problems, take_object,
                                                    inventory);
        file->is_broken = file->n_objects == 0 || problems_have_errors(&problems);
}

static int add_path(Inventory *inventory, const char *path) {
        _cleanup_(file_reports_done) FileReports found = {};
        int r = file_reports_list(path, &found);

        if (r < 0)
                return complain(EXIT_FAILURE, "%s: %s", path, strerror(-r));
        FOREACH_ITEM(report, found)
                add_file(inventory, report->path, report->skipped, /* is_stream= */ false);
        return EXIT_SUCCESS;
}

int inventory_of_operands(const Arguments *arguments, Inventory *ret) {
        FOREACH_ITEM(path, arguments->operands) {
                bool is_stdin = strcmp(*path, "-") == 0;
                struct stat st;

                if (!is_stdin && stat(*path, &st) < 0)
                        return complain(EXIT_FAILURE, "%s: %m", *path);
                if (is_stdin || S_ISFIFO(st.st_mode))
                        add_file(ret, *path, /* skipped= */ NULL, /* is_stream= */ true);
                else if (add_path(ret, *path) != EXIT_SUCCESS)
                        return EXIT_FAILURE;
        }
        return EXIT_SUCCESS;
}

static void set_metadata(Item *item, const char *key, const char *value) {
        json_t *metadata;

        /* With YAML's aliases, objects may share their metadata. */
        json_replace(&item->json, json_deep_copy(item->json));
        metadata = json_object_get(item->json, "metadata");
        (void) json_object_set_new(metadata, key, json_text(value));
        item->is_completed = true;
        item->name = text_at(metadata, "name");
}

int inventory_complete(Inventory *inventory, const Arguments *arguments, bool generates_names) {
        FOREACH_ITEM(item, inventory->items) {
                const char *prefix = text_at(item->json, "metadata.generateName");

                if (generates_names && isempty(item->name) && !isempty(prefix))
                        set_metadata(item, "name", name_generate(prefix, uid_new().text).text);
                if (!kind_names[item->kind].is_namespaced)
                        continue;
                if (arguments->namespace && isempty(text_at(item->json, "metadata.namespace")))
                        set_metadata(item, "namespace", arguments->namespace);

                item->namespace = isempty(text_at(item->json, "metadata.namespace"))
                                          ? "default"
                                          : text_at(item->json, "metadata.namespace");
                if (arguments->namespace && !streq(item->namespace, arguments->namespace))
                        return complain(EXIT_FAILURE, "%s is in namespace %s; leave out -n",
                                        item_label(item).text, item->namespace);
        }
        return EXIT_SUCCESS;
}

static bool needs_daemon(const InventoryFile *file) {
        return file->is_broken || file->is_absent || file->is_url;
}

static InventoryFile *add_unread_file(Inventory *inventory, const char *path) {
        (void) exit_if_null(file_reports_add(&inventory->reports, path));
        return exit_if_null(ARRAY_APPEND(inventory->files));
}

static void add_in_force(Inventory *inventory, json_t *object, const char *node_name) {
        const char *name = text_at(object, "metadata.name");
        size_t suffix = kind_of(object) == KIND_POD ? MIN(strlen(node_name) + 1, strlen(name)) : 0;

        /* What a controller has made names its workload's file. */
        if (pod_workload(object) || (kind_of(object) == KIND_JOB && at(object, "metadata.ownerReferences")))
                return;

        for (size_t file = 0; file < inventory->files.count; file++) {
                InventoryFile *holder = &inventory->files.items[file];

                if (!needs_daemon(holder) ||
                    !streq(inventory->reports.items[file].path, object_file(object)))
                        continue;
                (void) json_object_set_new(json_object_get(object, "metadata"), "name",
                                           json_stringn(name, strlen(name) - suffix));
                add_item(inventory, object, file);
                holder->n_objects += holder->is_absent;
                return;
        }
}

int inventory_of_node(const Arguments *arguments, const Layout *layout, Inventory *ret) {
        const char *url = json_string_value(at(layout->status, "node.manifestURL"));
        bool asks_daemon = false;

        if ((layout->policy_path && !streq(layout->policy_path, layout->manifest_path) &&
             add_path(ret, layout->policy_path) != EXIT_SUCCESS) ||
            (layout->manifest_path && add_path(ret, layout->manifest_path) != EXIT_SUCCESS))
                return EXIT_FAILURE;

        FOREACH_JSON(path, at(layout->status, "absentFiles"))
                add_unread_file(ret, strempty(json_string_value(path)))->is_absent = true;
        if (url)
                add_unread_file(ret, url)->is_url = true;

        FOREACH_ITEM(file, ret->files)
                asks_daemon = asks_daemon || needs_daemon(file);
        for (Kind kind = 0; kind <= KIND_POD && asks_daemon && layout->status; kind++) {
                _cleanup_json_ json_t *list = client_list(arguments, kind, NULL);

                if (!list)
                        return EXIT_FAILURE;
                FOREACH_JSON(object, at(list, "items"))
                        add_in_force(ret, object, text_at(layout->status, "node.name"));
        }
        return EXIT_SUCCESS;
}
