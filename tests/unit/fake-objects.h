/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Supplies from a made-up cluster. It has the ConfigMaps "map" and "other" and the Secret "secret". Whatever
 * is named "late" has not arrived yet, and whatever is named "denied" is forbidden. */
#pragma once

#include "api/pod/referenced-objects.h"
#include "helpers.h"

#define FAKE_PASSWORD "hunter2"

typedef struct Fake {
        ReferencedObjects objects;
        PodSpec *spec;
        DataObject *map, *other, *secret;
        Resource allocatable[3];
} Fake;

/* The text has ' in place of ". */
static inline json_t *json_from_quoted(const char *text) {
        _cleanup_free_ char *quoted = strdup(text);
        json_t *json;

        assert_non_null(quoted);
        for (char *p = quoted; (p = strchr(p, '\''));)
                *p = '"';
        json = json_loads(quoted, JSON_ALLOW_NUL, NULL);
        assert_non_null(json);
        return json;
}

static inline DataObject *data_object_from_text(ObjectKind kind, const char *text) {
        _cleanup_json_ json_t *json = json_from_quoted(text);

        return data_object_decode(kind, json);
}

static inline int fake_find_object(void *userdata, const ObjectRef *ref, const DataObject **ret,
                                   Error *error) {
        const Fake *fake = userdata;

        assert_true(name_is_dns_subdomain(ref->name));
        if (TEXT_IN(ref->name, "late", "denied"))
                return error_set(error, streq(ref->name, "late") ? -EAGAIN : -EACCES, "it is %s", ref->name);

        if (ref->kind == OBJECT_SECRET)
                *ret = streq(ref->name, "secret") ? fake->secret : NULL;
        else
                *ret = streq(ref->name, "map") ? fake->map : streq(ref->name, "other") ? fake->other : NULL;
        return *ret ? 0 : error_set(error, -ENOENT, "%m");
}

/* A token's text is its audience. */
static inline int fake_find_token(void *userdata, const TokenRequest *request, const char **ret,
                                  Error *error) {
        if (streq(request->audience, "late"))
                return error_set(error, -EAGAIN, "it is late");
        *ret = request->audience ?: "api";
        return 0;
}

/* Takes over the spec. */
static inline void fake_init(Fake *fake, PodSpec *spec) {
        *fake = (Fake){
                .objects = {
                        .spec = spec,
                        .metadata = &spec->metadata,
                        .host_ips = { "192.0.2.1" },
                        .pod_ips = { "192.0.2.2" },
                        .allocatable = { fake->allocatable, ELEMENTSOF(fake->allocatable) },
                        .find_object = fake_find_object,
                        .find_token = fake_find_token,
                        .userdata = fake,
                },
                .spec = spec,
                .map = data_object_from_text(OBJECT_CONFIG_MAP, "{'data': {'a': '1', 'b': '$(a)'}, 'binaryData': {'bin': 'eHk='}}"),
                .other = data_object_from_text(OBJECT_CONFIG_MAP, "{'data': {'a': '2'}}"),
                /* The password, and the password followed by a NUL and "x". */
                .secret = data_object_from_text(OBJECT_SECRET, "{'data': {'password': 'aHVudGVyMg==', 'nul': 'aHVudGVyMgB4'}}"),
                .allocatable = {
                        { RESOURCE_CPU, quantity_from_millis(3500) },
                        { RESOURCE_MEMORY, quantity_from_bytes(8 * GIB) },
                        { "hugepages-2Mi", quantity_from_bytes(GIB) },
                },
        };
        assert_true(fake->map && fake->other && fake->secret);
}

static inline void fake_done(Fake *fake) {
        fake->spec = pod_spec_unref(fake->spec);
        fake->map = data_object_free(fake->map);
        fake->other = data_object_free(fake->other);
        fake->secret = data_object_free(fake->secret);
}

static inline void expect_message(const Error *error, const char *start) {
        if (!startswith(error->message, start) || strstr(error->message, FAKE_PASSWORD))
                fail_msg("got \"%s\", expected it to start with \"%s\"", error->message, start);
}
