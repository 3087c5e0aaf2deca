/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields and rules of ConfigMaps and Secrets in files. No message here may quote a value, nor a key that
 * is not valid, which could be a value in the wrong place. */
#include "admission/policy-schema.h"
#include "base/base64.h"

#define DATA_BYTES_MAX MIB

static void parse_entries(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        bool is_base64 = field->detail;
        unsigned number = 0;

        if (!json_is_object(value))
                decoder_error(decoder, "expected a mapping; write KEY: VALUE on each line");

        FOREACH_JSON_MEMBER(key, member, value) {
                FieldPath path = field_path("%s.%s", decoder->path.text, key);

                number++;
                if (!data_key_is_valid(key))
                        decoder_error(
                                decoder,
                                "the key of entry %u is not valid; use up to 253 letters, digits, '-', '_' and '.'",
                                number);
                else if (json_is_null(member) && decoder->is_secret)
                        problem_warning(
                                decoder->problems, decoder->path.text,
                                "entry %u has no value; if a comma cut it off the value before, put that in quotes",
                                number);
                else if (!json_is_string(member) && !json_is_null(member))
                        problem_error(decoder->problems, path.text, "expected text; put it in quotes");
                else if (is_base64 && !base64_is_valid(strempty(json_string_value(member))))
                        problem_error(decoder->problems, path.text,
                                      "not base64; encode it, or write the plain text under %s",
                                      (const char *) field->detail);
        }
}

/* A field in base64 has as its detail the name of the field that takes plain text. */
static const Field config_map_fields[] = {
        POLICY_COMMON_FIELDS,
        { .name = "data", .parse = parse_entries },
        { .name = "binaryData", .parse = parse_entries, .detail = "data" },
        FIELD_IGNORED("immutable"),
        {},
};

static const Field secret_fields[] = {
        POLICY_COMMON_FIELDS,
        { .name = "data", .parse = parse_entries, .detail = "stringData" },
        { .name = "stringData", .parse = parse_entries },
        FIELD("type", parse_string, PolicyObject, secret_type),
        FIELD_IGNORED("immutable"),
        {},
};

/* Returns false without adding a problem, since decoding or the caller reports the cause. */
static bool keep_data(PolicyObject *object, ObjectKind kind, const json_t *written, Problems *problems) {
        int64_t bytes = 0;

        object->data = data_object_decode(kind, written);
        if (!object->data)
                return false;

        FOREACH_ITEM(item, object->data->items)
                bytes += (int64_t) item->size;
        if (bytes > DATA_BYTES_MAX)
                problem_error(problems, "data",
                              "more than 1 MiB in all; split it, or use a hostPath volume");
        return true;
}

static void finish_config_map(PolicyObject *object, const json_t *written, Problems *problems) {
        if (keep_data(object, OBJECT_CONFIG_MAP, written, problems))
                return;
        FOREACH_JSON_MEMBER(key, value, json_object_get(written, "binaryData"))
                if (json_object_get(json_object_get(written, "data"), key))
                        problem_error(problems, AT("binaryData.%s", key),
                                      "this key is also under data; keep one");
}

static void finish_secret(PolicyObject *object, const json_t *written, Problems *problems) {
        static const struct {
                const char *type, *key;
        } required[] = {
                { "kubernetes.io/dockercfg", ".dockercfg" },
                { "kubernetes.io/dockerconfigjson", ".dockerconfigjson" },
                { "kubernetes.io/ssh-auth", "ssh-privatekey" },
                { "kubernetes.io/tls", "tls.crt" },
                { "kubernetes.io/tls", "tls.key" },
        };

        if (!keep_data(object, OBJECT_SECRET, written, problems))
                return;
        for (size_t i = 0; i < ELEMENTSOF(required); i++)
                if (streq(object->secret_type, required[i].type) &&
                    !data_object_find(object->data, required[i].key))
                        problem_error(problems, "type", "a Secret of this type needs the key \"%s\"; add it",
                                      required[i].key);
}

const PolicySchema config_map_schema = { config_map_fields, finish_config_map };
const PolicySchema secret_schema = { secret_fields, finish_secret };

/* Annotations are left out too, since "kubectl apply" copies the values into one. So is a key without a
 * value, which may be the rest of the value before it. */
json_t *secret_without_values(const PolicyObject *secret, const json_t *written) {
        const Metadata *metadata = &secret->metadata;
        json_t *keys = json_object();

        FOREACH_ITEM(item, secret->data->items)
                if (!json_is_null(json_object_get(json_object_get(written, "stringData"), item->key)
                                          ?: json_object_get(json_object_get(written, "data"), item->key)) &&
                    json_object_set_new(keys, item->key, json_string("")) < 0)
                        json_decref(TAKE_PTR(keys));

        return json_pack("{s:s, s:s, s:{s:s, s:o}, s:s, s:o}", "apiVersion", "v1", "kind", "Secret",
                         "metadata", "name", metadata->name, "labels", string_map_to_json(&metadata->labels),
                         "type", secret->secret_type ?: "Opaque", "data", keys);
}
