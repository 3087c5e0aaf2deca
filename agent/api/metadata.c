/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/metadata.h"

#include <ctype.h>
#include <systemd/sd-id128.h>

#define GENERATED_PREFIX_MAX 58
#define GENERATED_LENGTH 5

const Field metadata_fields[] = {
        FIELD("name", parse_string, Metadata, name),
        FIELD("namespace", parse_string, Metadata, namespace),
        FIELD("uid", parse_string, Metadata, uid),
        FIELD("labels", parse_string_map, Metadata, labels),
        FIELD("annotations", parse_string_map, Metadata, annotations),
        FIELD_IGNORED("creationTimestamp"),
        FIELD_IGNORED("deletionGracePeriodSeconds"),
        FIELD_IGNORED("deletionTimestamp"),
        FIELD_IGNORED("finalizers"),
        FIELD_IGNORED("generateName"),
        FIELD_IGNORED("generation"),
        FIELD_IGNORED("managedFields"),
        FIELD_IGNORED("ownerReferences"),
        FIELD_IGNORED("resourceVersion"),
        FIELD_IGNORED("selfLink"),
        {},
};

FieldPath metadata_key(const Metadata *metadata) {
        return field_path("%s/%s", strempty(metadata->namespace), metadata->name);
}

json_t *object_without_server_fields(const json_t *object) {
        _cleanup_json_ json_t *copy = json_copy((json_t *) object);
        json_t *metadata = json_object_get(object, "metadata");

        (void) json_object_del(copy, "status");
        if (!json_is_object(metadata))
                return TAKE_PTR(copy);

        metadata = json_copy(metadata);
        for (const Field *field = metadata_fields; field->name; field++)
                if (field->parse == parse_ignored)
                        (void) json_object_del(metadata, field->name);
        return json_object_set_new(copy, "metadata", metadata) < 0 ? NULL : TAKE_PTR(copy);
}

char *metadata_format_volatile(const json_t *metadata) {
        _cleanup_json_ json_t *picked = JSON_PICK(metadata, "resourceVersion", "generation", "finalizers",
                                                  "deletionTimestamp", "deletionGracePeriodSeconds");

        return json_dumps(picked, JSON_COMPACT);
}

Uid uid_new(void) {
        sd_id128_t id = {};
        Uid uid;

        (void) sd_id128_randomize(&id);
        (void) sd_id128_to_uuid_string(id, uid.text);
        return uid;
}

NameSuffix name_suffix(const char *text, size_t length) {
        static const char characters[] = "bcdfghjklmnpqrstvwxz2456789";
        uint64_t number = strtoull(AT("%.16s", text_sha256(text).hex), NULL, 16);
        NameSuffix suffix = {};

        for (size_t i = 0; i < MIN(length, sizeof(suffix.text) - 1); i++, number /= strlen(characters))
                suffix.text[i] = characters[number % strlen(characters)];
        return suffix;
}

FieldPath name_generate(const char *prefix, const char *seed) {
        return field_path("%.*s%s", GENERATED_PREFIX_MAX, prefix, name_suffix(seed, GENERATED_LENGTH).text);
}

/* Only these characters, with a letter or digit at both ends. */
static bool is_word(const char *text, size_t length, const char *characters) {
        return length > 0 && strspn(text, characters) >= length && isalnum((unsigned char) text[0]) &&
               isalnum((unsigned char) text[length - 1]);
}

static bool is_subdomain(const char *name, size_t length) {
        if (length > 253)
                return false;
        for (size_t start = 0, part; start <= length; start += part + 1) {
                part = MIN(strcspn(name + start, "."), length - start);
                if (!is_word(name + start, part, LOWER_CASE DIGITS "-"))
                        return false;
        }
        return true;
}

bool name_is_dns_label(const char *name) {
        return name && strlen(name) <= 63 && is_word(name, strlen(name), LOWER_CASE DIGITS "-");
}

bool name_is_dns_subdomain(const char *name) {
        return name && is_subdomain(name, strlen(name));
}

bool name_is_uid(const char *name) {
        return name && strlen(name) <= 64 && is_word(name, strlen(name), ALPHANUMERICS "-");
}

static bool is_label_word(const char *text) {
        return strlen(text) <= 63 && is_word(text, strlen(text), ALPHANUMERICS "-_.");
}

bool label_key_is_valid(const char *key) {
        const char *slash = strchr(strempty(key), '/');

        return slash ? is_subdomain(key, (size_t) (slash - key)) && is_label_word(slash + 1)
                     : is_label_word(strempty(key));
}

bool label_value_is_valid(const char *value) {
        return isempty(value) || is_label_word(value);
}

void validate_labels(const StringMap *labels, const char *path, Problems *problems) {
        FOREACH_ITEM(label, *labels)
                if (!label_key_is_valid(label->key) || !label_value_is_valid(label->value))
                        problem_error(
                                problems, AT("%s.%s", path, label->key),
                                "a label's name and value are each up to 63 letters, digits, '-', '_' and '.', and the name may have a \"domain/\" in front");
}

void validate_dns_label(const char *name, const char *path, Problems *problems) {
        if (!name)
                problem_error(problems, path, "required");
        else if (!name_is_dns_label(name))
                problem_error(
                        problems, path,
                        "\"%s\" is not a valid name; use up to 63 lower-case letters, digits and '-', with a letter or digit at each end",
                        name);
}

void validate_dns_subdomain(const char *name, const char *path, Problems *problems) {
        if (!name)
                problem_error(problems, path, "required");
        else if (!name_is_dns_subdomain(name))
                problem_error(problems, path, "\"%s\" is not a valid name; " SUBDOMAIN_ADVICE, name);
}

void metadata_validate(const Metadata *metadata, Problems *problems) {
        validate_dns_subdomain(metadata->name, "metadata.name", problems);
        if (metadata->namespace)
                validate_dns_label(metadata->namespace, "metadata.namespace", problems);
        if (metadata->uid && !name_is_uid(metadata->uid))
                problem_error(problems, "metadata.uid",
                              "use up to 64 letters, digits and '-', or leave it out");

        validate_labels(&metadata->labels, "metadata.labels", problems);
}

bool metadata_is_controlled_by(const json_t *metadata, const char *uid) {
        FOREACH_JSON(owner, json_object_get(metadata, "ownerReferences"))
                if (streq(json_get_string(owner, "uid"), uid) &&
                    json_is_true(json_object_get(owner, "controller")))
                        return true;
        return false;
}
