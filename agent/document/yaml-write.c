/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/yaml-write.h"

#include <yaml.h>

#include "document/yaml.h"

/* These return a node's id, or 0 on failure. */

static int add_scalar(yaml_document_t *document, const char *text, size_t length,
                      yaml_scalar_style_t style) {
        return yaml_document_add_scalar(document, NULL, (const yaml_char_t *) text, (int) length, style);
}

static int add_text(yaml_document_t *document, const char *text, size_t length) {
        _cleanup_json_ json_t *if_plain = yaml_plain_scalar(text);

        return add_scalar(document, text, length,
                          !json_is_string(if_plain) || streq(text, "<<") ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                          : strchr(text, '\n')                           ? YAML_LITERAL_SCALAR_STYLE
                                                                         : YAML_ANY_SCALAR_STYLE);
}

static int add_value(yaml_document_t *document, const json_t *value) {
        _cleanup_free_ char *literal = NULL;
        int node;

        switch (json_typeof(value)) {
        case JSON_STRING:
                return add_text(document, json_string_value(value), json_string_length(value));

        case JSON_ARRAY:
                node = yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
                FOREACH_JSON(member, value) {
                        int item = node ? add_value(document, member) : 0;

                        if (!item || !yaml_document_append_sequence_item(document, node, item))
                                return 0;
                }
                return node;

        case JSON_OBJECT:
                node = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
                FOREACH_JSON_MEMBER(key, member, value) {
                        int name = node ? add_text(document, key, strlen(key)) : 0;
                        int item = name ? add_value(document, member) : 0;

                        if (!item || !yaml_document_append_mapping_pair(document, node, name, item))
                                return 0;
                }
                return node;

        default:
                literal = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
                /* 17 digits are always enough, but make 0.1 ugly. */
                if (literal && json_is_real(value) && strtod(literal, NULL) != json_real_value(value)) {
                        free(literal);
                        literal = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(17));
                }
                return literal ? add_scalar(document, literal, strlen(literal), YAML_PLAIN_SCALAR_STYLE) : 0;
        }
}

static bool emit(yaml_emitter_t *emitter, const json_t *value) {
        yaml_document_t document;

        if (!yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1))
                return false;
        if (!add_value(&document, value)) {
                yaml_document_delete(&document);
                return false;
        }
        /* yaml_emitter_dump() frees the document. */
        return yaml_emitter_dump(emitter, &document) && yaml_emitter_close(emitter);
}

char *yaml_write(const json_t *value) {
        _cleanup_free_ char *buffer = NULL, *text = NULL;
        yaml_emitter_t emitter;
        bool is_whole = false;
        size_t size;
        FILE *out = open_memstream(&buffer, &size);

        if (!out)
                return NULL;
        if (yaml_emitter_initialize(&emitter)) {
                yaml_emitter_set_output_file(&emitter, out);
                yaml_emitter_set_unicode(&emitter, 1);
                yaml_emitter_set_width(&emitter, -1);
                is_whole = emit(&emitter, value);
                yaml_emitter_delete(&emitter);
        }
        text = text_stream_finish(out, &buffer);
        return is_whole ? TAKE_PTR(text) : NULL;
}
