/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ObjectMeta, and Kubernetes' rules for names. Text that passes them is safe in paths and unit names. */
#pragma once

#include "api/schema.h"

typedef struct Metadata {
        const char *name, *namespace, *uid;
        StringMap labels, annotations;
} Metadata;

extern const Field metadata_fields[];

/* Returns "NAMESPACE/NAME". The metadata must be valid, or the key may be cut. */
FieldPath metadata_key(const Metadata *metadata);

void metadata_validate(const Metadata *metadata, Problems *problems);

/* An object without its status and the metadata that only an API server gives meaning to. It shares the rest
 * with the original. NULL when out of memory. */
json_t *object_without_server_fields(const json_t *object);

/* The members of an object's metadata that an API server changes in the course of the object's life, such as
 * resourceVersion, as JSON text: a fraction of the size of jansson's objects. managedFields, which can be
 * larger than the rest of the object, is left out. NULL when out of memory. */
char *metadata_format_volatile(const json_t *metadata);

/* A random UUID, as an API server gives to each object. */
typedef struct Uid {
        char text[37];
} Uid;
Uid uid_new(void);

/* Five to ten characters that stand for the text in a generated name. As in Kubernetes, there are no vowels
 * among them, so they spell no word. */
typedef struct NameSuffix {
        char text[11];
} NameSuffix;
NameSuffix name_suffix(const char *text, size_t length);

/* The name that an API server would make of metadata.generateName. The seed stands in for its
 * random part. */
FieldPath name_generate(const char *prefix, const char *seed);

bool name_is_dns_label(const char *name);
bool name_is_dns_subdomain(const char *name);
bool name_is_uid(const char *name);

/* Both report a name that is missing or breaks the rule. */
void validate_dns_label(const char *name, const char *path, Problems *problems);
void validate_dns_subdomain(const char *name, const char *path, Problems *problems);

/* These rules also hold for taints' keys and values. NULL counts as empty, which only a value may be. */
bool label_key_is_valid(const char *key);
bool label_value_is_valid(const char *value);
void validate_labels(const StringMap *labels, const char *path, Problems *problems);

/* What to tell someone whose name, key or value is not valid. */
#define SUBDOMAIN_ADVICE \
        "use up to 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end"
#define LABEL_VALUE_ADVICE \
        "use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
#define LABEL_KEY_ADVICE LABEL_VALUE_ADVICE ", after an optional \"domain/\""

/* Whether the owner with this UID is the controller of the object that has this metadata. */
bool metadata_is_controlled_by(const json_t *metadata, const char *uid);
