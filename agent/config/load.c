/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/load.h"

#include <libgen.h>
#include <sys/stat.h>

#include "config/apply.h"
#include "config/flags.h"
#include "document/yaml.h"

/* How deeply directories may nest within --config-dir. */
#define DEPTH_MAX 8U

typedef struct ConfigFile {
        size_t report; /* the index of its report */
        Text text;
        json_t *settings; /* NULL if the file cannot be used */
        unsigned document;
        const char *directory; /* of its relative paths, while it is read; NULL if it may have none */
} ConfigFile;

typedef struct Loader {
        FileReports *reports;
        ARRAY(ConfigFile) files; /* in the order in which they apply */
} Loader;

static void loader_done(Loader *loader) {
        FOREACH_ITEM(file, loader->files) {
                text_done(&file->text);
                json_decref(file->settings);
        }
        free(loader->files.items);
}

static void keep_settings(const json_t *object, Problems *problems, void *userdata) {
        ConfigFile *file = userdata;

        file->document = problems->document;
        json_replace(&file->settings, config_file_settings(object, file->directory, problems));
}

static int read_file(Loader *loader, const char *path, const char *directory) {
        FileReport *report = file_reports_add(loader->reports, path);
        ConfigFile *file = report ? ARRAY_APPEND(loader->files) : NULL;

        if (!file)
                return -ENOMEM;
        *file = (ConfigFile){ .report = loader->reports->count - 1, .directory = directory };
        if (document_file_read(path, &file->text, &report->problems) >= 0 &&
            document_for_each(file->text.data, file->text.size, &report->problems, keep_settings, file) !=
                    1 &&
            !problems_have_errors(&report->problems))
                problem_error(&report->problems, "", "the file must hold exactly one KubeletConfiguration");
        return 0;
}

/* The kubelet takes this file's paths as relative to its directory, but not those of the drop-ins. */
static int read_main_file(Loader *loader, const char *path) {
        FilePath copy = file_path("%s", path);
        _cleanup_free_ char *directory = realpath(dirname(copy.text), NULL);

        return read_file(loader, path, directory);
}

static int read_drop_ins(Loader *loader, const char *directory, unsigned depth) {
        _cleanup_(names_done) Names names = {};
        int r = access(directory, F_OK) < 0 ? negative_errno() : directory_list(directory, &names);

        if (r < 0 || depth == DEPTH_MAX) {
                FileReport *report = file_reports_add(loader->reports, directory);

                if (report)
                        problem_error(&report->problems, "", "cannot be listed: %s; correct --config-dir",
                                      r < 0 ? strerror(-r) : "it is nested too deeply");
                return report ? 0 : -ENOMEM;
        }

        for (size_t i = 0; i < names.count && r >= 0; i++) {
                FilePath path =
                        file_path("%s%s%s", directory, endswith(directory, "/") ? "" : "/", names.items[i]);
                struct stat st;

                if (lstat(path.text, &st) == 0 && S_ISDIR(st.st_mode))
                        r = read_drop_ins(loader, path.text, depth + 1);
                else if (endswith(path.text, ".conf"))
                        r = read_file(loader, path.text, NULL);
        }
        return r;
}

/* A JSON merge patch (RFC 7386): objects are merged, null removes a member, and other values replace it. */
static void merge(json_t *object, const json_t *patch) {
        FOREACH_JSON_MEMBER(key, value, patch)
                if (json_is_null(value))
                        (void) json_object_del(object, key);
                else if (json_is_object(value))
                        merge(json_ensure_object(object, key), value);
                else
                        (void) json_object_set(object, key, value);
}

/* As in the kubelet, the --config file gets the default thresholds before the drop-ins are merged into it,
 * so a drop-in that names one signal keeps the others. */
static json_t *merge_files(const Loader *loader, const Config *defaults, bool has_main_file) {
        json_t *merged =
                json_deep_copy(has_main_file ? loader->files.items[0].settings : NULL) ?: json_object();

        if (has_main_file && loader->files.count > 1) {
                _cleanup_json_ json_t *all = config_to_json(defaults);

                (void) json_object_update_missing_new(merged, JSON_PICK(all, "evictionHard"));
        }
        for (size_t i = has_main_file; i < loader->files.count; i++)
                merge(merged, loader->files.items[i].settings);
        return merged;
}

/* How many levels of a field's path the object has. A key may hold dots, as a signal's name does. */
static unsigned levels_present(const json_t *object, const char *path) {
        FOREACH_JSON_MEMBER(key, value, object) {
                const char *rest = field_path_within(path, key);

                if (rest)
                        return 1 + (rest[0] == '.' ? levels_present(value, rest + 1) : 0);
        }
        return 0;
}

/* The last file that sets the field, or failing that most of its path. NULL if none does. */
static const ConfigFile *file_that_sets(const Loader *loader, const char *path) {
        const ConfigFile *best = NULL;
        unsigned most = 1;

        FOREACH_ITEM(file, loader->files) {
                unsigned levels = levels_present(file->settings, path);

                if (levels >= most) {
                        most = levels;
                        best = file;
                }
        }
        return best;
}

Config *config_load(const json_t *flags, FileReports *reports) {
        const char *main_file = flag_text(flags, "config"), *directory = flag_text(flags, "config-dir");
        _cleanup_(config_freep) Config *config = config_new();
        _cleanup_(loader_done) Loader loader = { reports };
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *merged = NULL;
        size_t of_flags = reports->count;

        if (!config || !file_reports_add(reports, NULL) ||
            (main_file && read_main_file(&loader, main_file) < 0) ||
            (directory && read_drop_ins(&loader, directory, 0) < 0))
                return NULL;

        merged = merge_files(&loader, config, main_file);
        config_apply(config, merged, flags, &problems);

        FOREACH_ITEM(problem, problems) {
                const ConfigFile *file = file_that_sets(&loader, problem->path);
                Problems *target = &reports->items[file ? file->report : of_flags].problems;

                target->document = file ? file->document : 0;
                (void) problems_add(target, problem->severity, problem->path, "%s", problem->message);
        }
        FOREACH_ITEM(file, loader.files)
                if (file->settings)
                        yaml_locate(file->text.data, file->text.size,
                                    &reports->items[file->report].problems);
        return config->arena.exhausted ? NULL : TAKE_PTR(config);
}
