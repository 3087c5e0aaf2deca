/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/document.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/file.h"
#include "document/yaml.h"

void document_report_unreadable(int code, Problems *problems) {
        if (code == -EFBIG)
                problem_error(problems, "", "the file is larger than %i MiB",
                              (int) (DOCUMENT_FILE_BYTES_MAX / MIB));
        else if (code == -EBADFD)
                problem_error(problems, "", "not a regular file");
        else
                problem_error(problems, "", "cannot be read: %s", strerror(-code));
}

int document_file_read(const char *path, Text *ret, Problems *problems) {
        int r = file_read(path, DOCUMENT_FILE_BYTES_MAX, &ret->data, &ret->size);

        if (r < 0)
                document_report_unreadable(r, problems);
        return r;
}

/* jansson has no size limit, and its values can take a hundred times the memory of the text. This estimate
 * may be too high. Such text goes to the YAML reader, which counts exactly. */
static bool json_is_within_limits(const char *text, size_t size) {
        int64_t values = 1, depth = 0;
        bool in_string = false;

        for (size_t i = 0; i < size; i++) {
                char c = text[i];

                if (c == '"')
                        in_string = !in_string;
                else if (in_string)
                        i += c == '\\';
                else {
                        values += c == '[' || c == '{' || c == ',';
                        depth += (c == '[' || c == '{') - (c == ']' || c == '}');
                }
                if (values > YAML_NODES_MAX || depth >= YAML_DEPTH_MAX)
                        return false;
        }
        return true;
}

/* Reads one JSON value after another, as jq writes them, and returns NULL for any other text. *ret_as_yaml
 * gets the same values as YAML documents on the same lines, for yaml_locate(). */
static json_t *json_parse(const char *text, size_t size, Text *ret_as_yaml) {
        FILE *stream = open_memstream(&ret_as_yaml->data, &ret_as_yaml->size);
        json_t *documents = stream && json_is_within_limits(text, size) ? json_array() : NULL;

        for (size_t start = 0, end; documents && start < size; start = end) {
                json_error_t error;

                json_append(&documents, json_loadb(text + start, size - start,
                                                   JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK, &error));
                if (!documents)
                        break;
                for (end = start + (size_t) error.position;
                     end < size && isspace((unsigned char) text[end]);)
                        end++;
                (void) fprintf(stream, "%s%.*s", start > 0 ? "--- " : "", (int) (end - start), text + start);
        }
        if (stream)
                ret_as_yaml->data = text_stream_finish(stream, &ret_as_yaml->data);
        return documents;
}

typedef struct Visit {
        Problems *problems;
        ObjectHandler handler;
        void *userdata;
        size_t count;
} Visit;

static void visit_object(Visit *visit, const json_t *object);

/* An API server leaves out the kind and apiVersion of the items in a PodList or another typed list. */
static json_t *complete_item(const json_t *list, json_t *item) {
        const char *kind = json_get_string(list, "kind");
        size_t length = strlen(kind) - strlen("List");
        json_t *completed;

        if (length == 0 || !json_is_object(item))
                return json_incref(item);

        completed = JSON_PICK(list, "apiVersion");
        if (json_object_set_new(completed, "kind", json_stringn(kind, length)) < 0 ||
            json_object_update(completed, item) < 0)
                json_decref(TAKE_PTR(completed));
        return completed;
}

static void visit_list(Visit *visit, const json_t *list) {
        char *prefix = visit->problems->path_prefix;
        size_t length = strlen(prefix), index;
        json_t *item;

        json_array_foreach(json_object_get(list, "items"), index, item) {
                _cleanup_json_ json_t *completed = complete_item(list, item);

                (void) text_format(prefix + length, sizeof(visit->problems->path_prefix) - length,
                                   "%sitems[%zu]", length > 0 ? "." : "", index);
                visit_object(visit, completed);
        }
        prefix[length] = '\0';
}

static void visit_object(Visit *visit, const json_t *object) {
        const json_t *items = json_object_get(object, "items");

        if (json_is_null(object))
                return;
        if ((json_is_array(items) || json_is_null(items)) &&
            endswith(strempty(json_get_string(object, "kind")), "List")) {
                visit_list(visit, object);
                return;
        }

        visit->count++;
        if (json_is_object(object))
                visit->handler(object, visit->problems, visit->userdata);
        else
                problem_error(visit->problems, "", "expected an object with apiVersion and kind%s",
                              json_is_array(object)
                                      ? ", found a list; put --- between objects, not - before each"
                                      : "");
}

size_t document_for_each(const char *text, size_t size, Problems *problems, ObjectHandler handler,
                         void *userdata) {
        /* libyaml skips a byte-order mark by itself, but jansson does not. */
        size_t skipped = size >= 3 && memcmp(text, UTF8_BOM, 3) == 0 ? 3 : 0;
        Visit visit = { problems, handler, userdata };
        _cleanup_json_ json_t *documents = NULL;
        _cleanup_(text_done) Text as_yaml = {};
        const json_t *document;
        size_t index;

        /* libyaml cannot read all JSON: it refuses surrogate pairs and long keys, and turns U+0085 into a
         * space. Errors come from libyaml alone, because it never quotes a value, which could be
         * a secret. */
        documents = json_parse(text + skipped, size - skipped, &as_yaml);
        if (!documents)
                documents = yaml_parse(text, size, problems);
        else if (as_yaml.data) {
                text = as_yaml.data;
                size = as_yaml.size;
        }

        json_array_foreach(documents, index, document) {
                problems->document = (unsigned) index;
                visit_object(&visit, document);
        }
        problems->document = 0;

        yaml_locate(text, size, problems);
        return visit.count;
}

const char *document_name_skip_reason(const char *name) {
        static const struct {
                const char *reason;
                const char *patterns[12];
        } skipped[] = {
                { "an editor's backup or temporary file",
                  { "*~", "#*#", "*.bak", "*.old", "*.orig", "*.rej", "*.save", "*.sw[op]", "*.tmp",
                    "4913" } },
                { "left by a package manager",
                  { "*.dpkg-*", "*.ucf-*", "*.rpmnew", "*.rpmsave", "*.rpmorig", "*.pacnew", "*.pacsave" } },
                { "documentation", { "README", "README.*", "*.md" } },
        };

        for (size_t i = 0; i < ELEMENTSOF(skipped); i++)
                for (const char *const *pattern = skipped[i].patterns; *pattern; pattern++)
                        if (fnmatch(*pattern, name, 0) == 0)
                                return skipped[i].reason;
        return NULL;
}
