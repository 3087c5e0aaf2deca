/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/document.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"

#define UTF8_BOM "\xef\xbb\xbf"

int document_file_read(const char *path, Text *ret, Problems *problems) {
        int r = file_read(path, DOCUMENT_FILE_BYTES_MAX, &ret->data, &ret->size);

        if (r == -EFBIG)
                problem_error(problems, "", "the file is larger than %i MiB",
                              (int) (DOCUMENT_FILE_BYTES_MAX / MIB));
        else if (r == -EBADFD)
                problem_error(problems, "", "not a regular file");
        else if (r < 0)
                problem_error(problems, "", "cannot be read: %s", strerror(-r));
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

/* JSON is nearly a subset of YAML, but libyaml refuses its surrogate pairs. Text that is not JSON may
 * still be YAML in flow style, and libyaml's errors never quote a value, which could be a secret. */
static json_t *parse(const char *text, size_t size, Problems *problems) {
        size_t bom = size >= strlen(UTF8_BOM) && memcmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0
                             ? strlen(UTF8_BOM)
                             : 0;
        json_t *json = json_is_within_limits(text, size)
                               ? json_loadb(text + bom, size - bom, JSON_REJECT_DUPLICATES, NULL)
                               : NULL;
        json_t *documents = json ? json_pack("[o]", json) : NULL;

        return documents ?: yaml_parse(text, size, problems);
}

static size_t visit_object(const json_t *object, Problems *problems, ObjectHandler handler, void *userdata) {
        if (json_is_object(object))
                handler(object, problems, userdata);
        else
                problem_error(problems, "", "expected an object with apiVersion and kind");
        return 1;
}

static size_t visit_document(const json_t *document, Problems *problems, ObjectHandler handler,
                             void *userdata) {
        const json_t *items = json_object_get(document, "items"), *item;
        size_t index;

        if (json_is_null(document))
                return 0;
        if (!json_is_array(items) || !endswith(strempty(json_get_string(document, "kind")), "List"))
                return visit_object(document, problems, handler, userdata);

        json_array_foreach(items, index, item) {
                (void) TEXT_FORMAT(problems->path_prefix, "items[%zu]", index);
                (void) visit_object(item, problems, handler, userdata);
        }
        problems->path_prefix[0] = '\0';
        return json_array_size(items);
}

size_t document_for_each(const char *text, size_t size, Problems *problems, ObjectHandler handler,
                         void *userdata) {
        _cleanup_json_ json_t *documents = parse(text, size, problems);
        const json_t *document;
        size_t index, count = 0;

        json_array_foreach(documents, index, document) {
                problems->document = (unsigned) index;
                count += visit_document(document, problems, handler, userdata);
        }
        problems->document = 0;

        yaml_locate(text, size, problems);
        return count;
}

const char *document_name_skip_reason(const char *name) {
        static const struct {
                const char *reason;
                const char *patterns[12];
        } leftovers[] = {
                { "an editor's backup or temporary file",
                  { "*~", "#*#", "*.bak", "*.old", "*.orig", "*.rej", "*.save", "*.sw[op]", "*.tmp",
                    "4913" } },
                { "left by a package manager",
                  { "*.dpkg-*", "*.ucf-*", "*.rpmnew", "*.rpmsave", "*.rpmorig", "*.pacnew", "*.pacsave" } },
        };

        for (size_t i = 0; i < ELEMENTSOF(leftovers); i++)
                for (const char *const *pattern = leftovers[i].patterns; *pattern; pattern++)
                        if (fnmatch(*pattern, name, 0) == 0)
                                return leftovers[i].reason;
        return NULL;
}
