/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields that give a pod its variables, its files and its registry credentials. */
#include "api/pod/internal.h"

#define MODE_RANGE .min = 0, .max = 0777

/* Without a source, a variable or a file would be empty and nothing would say why. */
static void expect_one_source(Decoder *decoder, const json_t *value, const char *const *sources,
                              const char *advice) {
        unsigned count = 0;

        for (; *sources; sources++)
                count += json_object_size(json_object_get(value, *sources)) > 0;
        if (json_is_object(value) && count != 1)
                decoder_error(decoder, "needs exactly one source, such as %s", advice);
}
#define SOURCES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The parsers of valueFrom's sources first store "" in the member that identifies their source, so that
 * validation sees the source even if that member is not written. */

static void parse_field_ref(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("fieldPath", parse_text, DownwardSelector, field_path),
                FIELD_IGNORED("apiVersion"),
                {},
        };

        if (json_object_size(value) > 0)
                ((DownwardSelector *) target)->field_path = "";
        schema_decode(decoder, fields, value, target);
}

static void parse_resource_ref(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("resource", parse_text, DownwardSelector, resource),
                FIELD("containerName", parse_string, DownwardSelector, container_name),
                FIELD("divisor", parse_quantity, DownwardSelector, divisor),
                {},
        };

        if (json_object_size(value) > 0)
                ((DownwardSelector *) target)->resource = "";
        schema_decode(decoder, fields, value, target);
}

/* The API's names for references all start with the kind: secret, secretRef, secretKeyRef. */
static ObjectKind kind_of_field(const Field *field) {
        return startswith(field->name, "secret") ? OBJECT_SECRET : OBJECT_CONFIG_MAP;
}

static void parse_key_ref(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("name", parse_text, EnvVar, object.name),
                FIELD("key", parse_string, EnvVar, key),
                FIELD("optional", parse_bool, EnvVar, object.optional),
                {},
        };

        if (json_object_size(value) > 0)
                ((EnvVar *) target)->object = (ObjectRef){ .kind = kind_of_field(field), .name = "" };
        schema_decode(decoder, fields, value, target);
}

static void parse_file_key_ref(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("volumeName", parse_text, EnvVar, file.volume_name),
                FIELD("path", parse_string, EnvVar, file.path),
                FIELD("key", parse_string, EnvVar, key),
                FIELD("optional", parse_bool, EnvVar, file.optional),
                {},
        };

        if (json_object_size(value) > 0)
                ((EnvVar *) target)->file.volume_name = "";
        schema_decode(decoder, fields, value, target);
}

static void parse_value_from(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("fieldRef", parse_field_ref, EnvVar, downward),
                FIELD("resourceFieldRef", parse_resource_ref, EnvVar, downward),
                { .name = "configMapKeyRef", .parse = parse_key_ref },
                { .name = "secretKeyRef", .parse = parse_key_ref },
                { .name = "fileKeyRef", .parse = parse_file_key_ref },
                {},
        };

        schema_decode(decoder, fields, value, target);
        expect_one_source(
                decoder, value,
                SOURCES("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"),
                "fieldRef with a fieldPath");
}

const Field env_fields[] = {
        FIELD("name", parse_string, EnvVar, name),
        FIELD("value", parse_string, EnvVar, value),
        { .name = "valueFrom", .parse = parse_value_from },
        {},
};

static void parse_object_ref(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("name", parse_string, ObjectRef, name),
                FIELD("optional", parse_bool, ObjectRef, optional),
                {},
        };

        if (json_object_size(value) > 0)
                ((ObjectRef *) target)->kind = kind_of_field(field);
        schema_decode(decoder, fields, value, target);
}

void parse_env_source(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("prefix", parse_string, EnvSource, prefix),
                FIELD("configMapRef", parse_object_ref, EnvSource, object),
                FIELD("secretRef", parse_object_ref, EnvSource, object),
                {},
        };

        schema_decode(decoder, fields, value, target);
        expect_one_source(decoder, value, SOURCES("configMapRef", "secretRef"),
                          "configMapRef or secretRef with a name");
}

/* A pull goes ahead without missing Secrets, so a name that no Secret can have is only a warning. */
static void parse_pull_secret(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("name", parse_string, ObjectRef, name),
                {},
        };
        ObjectRef ref = { .kind = OBJECT_SECRET, .optional = true };

        schema_decode(decoder, fields, value, &ref);
        if (name_is_dns_subdomain(ref.name))
                *(ObjectRef *) target = ref;
        else if (ref.name)
                problem_warning(decoder->problems, AT("%s.name", decoder->path.text),
                                "no Secret can be named \"%s\", so it has no effect; correct the name",
                                ref.name);
}

void parse_pull_secrets(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const Field list = FIELD_ARRAY(NULL, PodSpec, pull_secrets, parse_pull_secret);
        PodSpec *spec = target;
        size_t kept = 0;

        parse_array(decoder, &list, value, &spec->pull_secrets);
        FOREACH_ITEM(ref, spec->pull_secrets)
                if (ref->name)
                        spec->pull_secrets.items[kept++] = *ref;
        spec->pull_secrets.count = kept;
}

static const Field key_item_fields[] = {
        FIELD("key", parse_string, ProjectedItem, key),
        FIELD("path", parse_string, ProjectedItem, path),
        FIELD("mode", parse_optional_int, ProjectedItem, mode, MODE_RANGE),
        {},
};

static void parse_downward_item(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("fieldRef", parse_field_ref, ProjectedItem, downward),
                FIELD("resourceFieldRef", parse_resource_ref, ProjectedItem, downward),
                FIELD("path", parse_string, ProjectedItem, path),
                FIELD("mode", parse_optional_int, ProjectedItem, mode, MODE_RANGE),
                {},
        };

        schema_decode(decoder, fields, value, target);
        expect_one_source(decoder, value, SOURCES("fieldRef", "resourceFieldRef"),
                          "fieldRef with a fieldPath");
}

static const Field object_projection_fields[] = {
        FIELD("name", parse_string, Projection, object.name),
        FIELD("optional", parse_bool, Projection, object.optional),
        FIELD_ARRAY("items", Projection, items, parse_object, .detail = key_item_fields),
        {},
};

static const Field downward_projection_fields[] = {
        FIELD_ARRAY("items", Projection, items, parse_downward_item),
        {},
};

static const Field token_projection_fields[] = {
        FIELD("audience", parse_string, Projection, token.audience),
        FIELD("expirationSeconds", parse_int, Projection, token.seconds, .min = 600,
              .max = INT64_C(1) << 32),
        FIELD("path", parse_string, Projection, path),
        {},
};

static const Field label_selector_fields[] = {
        FIELD("matchLabels", parse_string_map, TrustBundleSelector, match_labels),
        FIELD_ARRAY("matchExpressions", TrustBundleSelector, match_expressions.labels, parse_object,
                    .detail = requirement_fields),
        {},
};

static void parse_label_selector(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        ((TrustBundleSelector *) target)->has_label_selector = true;
        schema_decode(decoder, label_selector_fields, value, target);
}

static void parse_trust_bundle(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        static const Field fields[] = {
                FIELD("name", parse_string, TrustBundleSelector, name),
                FIELD("signerName", parse_string, TrustBundleSelector, signer_name),
                { .name = "labelSelector", .parse = parse_label_selector },
                FIELD("optional", parse_bool, TrustBundleSelector, optional),
                FIELD_IGNORED("path"),
                {},
        };
        Projection *projection = target;

        projection->type = PROJECTION_TRUST_BUNDLE;
        projection->path = arena_strdup(decoder->arena, json_get_string(value, "path"));
        projection->trust_bundle = arena_new(decoder->arena, TrustBundleSelector, 1);
        if (projection->trust_bundle)
                schema_decode(decoder, fields, value, projection->trust_bundle);
}

static const char *const key_type_names[] = { "RSA3072",   "RSA4096", "ECDSAP256", "ECDSAP384",
                                              "ECDSAP521", "ED25519", NULL };

static const Field certificate_projection_fields[] = {
        FIELD("signerName", parse_string, PodCertificateSpec, signer_name),
        FIELD("keyType", parse_enum, PodCertificateSpec, key_type, .detail = key_type_names),
        FIELD("maxExpirationSeconds", parse_optional_int, PodCertificateSpec, max_seconds, .min = 1,
              .max = INT32_MAX),
        FIELD("userAnnotations", parse_string_map, PodCertificateSpec, annotations),
        FIELD("credentialBundlePath", parse_string, PodCertificateSpec, bundle_path),
        FIELD("keyPath", parse_string, PodCertificateSpec, key_path),
        FIELD("certificateChainPath", parse_string, PodCertificateSpec, chain_path),
        {},
};

static void parse_certificate(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Projection *projection = target;

        projection->type = PROJECTION_CERTIFICATE;
        projection->certificate = arena_new(decoder->arena, PodCertificateSpec, 1);
        if (projection->certificate)
                schema_decode(decoder, certificate_projection_fields, value, projection->certificate);
}

/* The field's detail points to the ProjectionType. */
static void parse_projection_body(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Projection *projection = target;

        projection->type = *(const ProjectionType *) field->detail;
        projection->object.kind = kind_of_field(field);
        schema_decode(decoder, field->nested, value, projection);
}

#define PROJECTION(name_, type, table)                                         \
        {                                                                      \
                .name = (name_), .parse = parse_projection_body,               \
                .detail = &(const ProjectionType){ (type) }, .nested = (table) \
        }

static const Field projection_fields[] = {
        PROJECTION("configMap", PROJECTION_OBJECT, object_projection_fields),
        PROJECTION("secret", PROJECTION_OBJECT, object_projection_fields),
        PROJECTION("downwardAPI", PROJECTION_DOWNWARD, downward_projection_fields),
        PROJECTION("serviceAccountToken", PROJECTION_TOKEN, token_projection_fields),
        { .name = "clusterTrustBundle", .parse = parse_trust_bundle },
        { .name = "podCertificate", .parse = parse_certificate },
        {},
};

static void parse_projection(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        unsigned n_sources = 0;

        ((Projection *) target)->type = PROJECTION_DOWNWARD;
        schema_decode(decoder, projection_fields, value, target);

        for (const Field *source = projection_fields; source->name; source++)
                n_sources += json_is_object(json_object_get(value, source->name));
        if (n_sources > 1)
                decoder_error(decoder, "has more than one source; make each an entry of its own");
        else if (n_sources == 0 && json_object_size(value) > 0 && decoder->is_assigned)
                problem_refusal(decoder->problems, decoder->path.text,
                                "keelet does not know this kind of source");
}

static const Field projected_volume_fields[] = {
        FIELD_ARRAY("sources", Volume, projections, parse_projection),
        FIELD("defaultMode", parse_optional_int, Volume, default_mode, MODE_RANGE),
        {},
};

/* A configMap, secret or downwardAPI volume has the fields of one projection, with defaultMode added. */
typedef struct PlainVolume {
        Projection projection;
        OptionalInt default_mode;
} PlainVolume;

static const Field config_map_volume_fields[] = {
        FIELD("name", parse_string, PlainVolume, projection.object.name),
        FIELD("optional", parse_bool, PlainVolume, projection.object.optional),
        FIELD_ARRAY("items", PlainVolume, projection.items, parse_object, .detail = key_item_fields),
        FIELD("defaultMode", parse_optional_int, PlainVolume, default_mode, MODE_RANGE),
        {},
};

static const Field secret_volume_fields[] = {
        FIELD("secretName", parse_string, PlainVolume, projection.object.name),
        FIELD("optional", parse_bool, PlainVolume, projection.object.optional),
        FIELD_ARRAY("items", PlainVolume, projection.items, parse_object, .detail = key_item_fields),
        FIELD("defaultMode", parse_optional_int, PlainVolume, default_mode, MODE_RANGE),
        {},
};

static const Field downward_volume_fields[] = {
        FIELD_ARRAY("items", PlainVolume, projection.items, parse_downward_item),
        FIELD("defaultMode", parse_optional_int, PlainVolume, default_mode, MODE_RANGE),
        {},
};

void parse_content_volume(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        Volume *volume = target;
        PlainVolume *plain;

        volume->n_sources++;
        volume->type = *(const VolumeType *) field->detail;
        if (volume->type == VOLUME_PROJECTED) {
                schema_decode(decoder, projected_volume_fields, value, volume);
                return;
        }

        plain = arena_new(decoder->arena, PlainVolume, 1);
        if (!plain)
                return;
        plain->projection.type =
                volume->type == VOLUME_DOWNWARD_API ? PROJECTION_DOWNWARD : PROJECTION_OBJECT;
        plain->projection.object.kind = kind_of_field(field);
        schema_decode(decoder,
                      volume->type == VOLUME_CONFIG_MAP ? config_map_volume_fields
                      : volume->type == VOLUME_SECRET   ? secret_volume_fields
                                                        : downward_volume_fields,
                      value, plain);
        volume->projections.items = &plain->projection;
        volume->projections.count = 1;
        volume->default_mode = plain->default_mode;
}
