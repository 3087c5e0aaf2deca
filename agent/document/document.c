/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/document.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "document/yaml.h"

#define UTF8_BOM "\xef\xbb\xbf"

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

/* jansson builds whatever it is given, which can take a hundred times the size of the text. This errs
 * towards false, and the YAML reader then counts exactly. */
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

/* Joining files with cat leaves the mark of each at the start of a line. */
static int strip_marks(const char *text, size_t size, Text *ret) {
        const size_t mark_size = strlen(UTF8_BOM);

        *ret = (Text){ .data = malloc(size + 1) };
        if (!ret->data)
                return -ENOMEM;
        for (size_t i = 0; i < size; i++)
                if ((i == 0 || text[i - 1] == '\n') && size - i >= mark_size &&
                    memcmp(text + i, UTF8_BOM, mark_size) == 0)
                        i += mark_size - 1;
                else
                        ret->data[ret->size++] = text[i];
        ret->data[ret->size] = '\0';
        return 0;
}

/* One JSON value after another, as jq writes them. If that is what the text is, it is replaced by the same
 * values as YAML documents on the same lines, in which problems can be located. */
static json_t *parse_json(Text *text) {
        _cleanup_json_ json_t *documents = json_array();
        _cleanup_free_ char *buffer = NULL;
        size_t size, offset = 0;
        FILE *as_yaml = open_memstream(&buffer, &size);

        if (!as_yaml)
                return NULL;
        while (documents && offset < text->size) {
                const char *start = text->data + offset;
                json_error_t error;
                size_t length;

                json_append(&documents, json_loadb(start, text->size - offset,
                                                   JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK, &error));
                if (!documents)
                        break;
                length = (size_t) error.position + strspn(start + error.position, " \t\r\n");
                (void) fputs(offset > 0 ? "--- " : "", as_yaml);
                (void) fwrite(start, 1, length, as_yaml);
                offset += length;
        }

        _cleanup_free_ char *yaml = text_stream_finish(as_yaml, &buffer);
        if (!yaml || !documents)
                return NULL;
        text_done(text);
        *text = (Text){ TAKE_PTR(yaml), size };
        return TAKE_PTR(documents);
}

typedef struct Visit {
        Problems *problems;
        ObjectHandler handler;
        void *userdata;
        size_t count;
} Visit;

static void visit_object(Visit *visit, const json_t *object);

/* The items of a PodList or its like, as an API server sends it, do not repeat their kind. */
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
        Visit visit = { problems, handler, userdata };
        _cleanup_json_ json_t *documents = NULL;
        _cleanup_(text_done) Text plain = {};
        const json_t *document;
        size_t index;

        if (strip_marks(text, size, &plain) < 0) {
                problem_error(problems, "", "out of memory");
                return 0;
        }

        /* JSON is nearly a subset of YAML, but libyaml refuses its surrogate pairs. Text that is not JSON
         * may still be YAML in flow style, and libyaml's errors never quote a value, which could be a
         * secret. */
        documents = json_is_within_limits(plain.data, plain.size) ? parse_json(&plain) : NULL;
        documents = documents ?: yaml_parse(plain.data, plain.size, problems);

        json_array_foreach(documents, index, document) {
                problems->document = (unsigned) index;
                visit_object(&visit, document);
        }
        problems->document = 0;

        yaml_locate(plain.data, plain.size, problems);
        return visit.count;
}

const char *document_name_skip_reason(const char *name) {
        static const struct {
                const char *reason;
                const char *patterns[12];
        } garbage[] = {
                { "an editor's backup or temporary file",
                  { "*~", "#*#", "*.bak", "*.old", "*.orig", "*.rej", "*.save", "*.sw[op]", "*.tmp",
                    "4913" } },
                { "left by a package manager",
                  { "*.dpkg-*", "*.ucf-*", "*.rpmnew", "*.rpmsave", "*.rpmorig", "*.pacnew", "*.pacsave" } },
                { "documentation", { "README", "README.*", "*.md" } },
        };

        for (size_t i = 0; i < ELEMENTSOF(garbage); i++)
                for (const char *const *pattern = garbage[i].patterns; *pattern; pattern++)
                        if (fnmatch(*pattern, name, 0) == 0)
                                return garbage[i].reason;
        return NULL;
}
