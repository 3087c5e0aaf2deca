/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The identity of a static pod: its name and UID, and which edits leave it the same pod. */
#include "api/pod/internal.h"
#include "api/pod/qos.h"

int pod_spec_set_origin(PodSpec *spec, const PodOrigin *origin) {
        spec->origin = (PodOrigin){
                .file = arena_strdup(&spec->arena, origin->file),
                .written_name = arena_strdup(&spec->arena, origin->written_name),
                .hash = arena_strdup(&spec->arena, origin->hash),
                .spec_hash = arena_strdup(&spec->arena, origin->spec_hash),
                .workload = arena_strdup(&spec->arena, origin->workload),
        };
        return spec->arena.exhausted ? -ENOMEM : 0;
}

bool origin_is_url(const char *file) {
        return file && (startswith(file, "http://") || startswith(file, "https://"));
}

const char *pod_config_source(const PodSpec *spec) {
        return spec->assigned ? "api" : origin_is_url(spec->origin.file) ? "http" : "file";
}

FieldPath static_pod_key(const PodSpec *spec) {
        return field_path("%s/%s/", spec->metadata.namespace, spec->origin.written_name);
}

/* Digests the part of a pod that cannot change while it runs, and takes over the JSON. AppArmor annotations
 * count as part of the spec. */
static Digest immutable_digest(json_t *pod) {
        _cleanup_json_ json_t *taken = pod, *part = json_copy(json_object_get(pod, "spec"));

        (void) json_object_del(part, "nodeName");
        FOREACH_JSON_MEMBER(key, value, json_object_get(json_object_get(pod, "metadata"), "annotations"))
                if (startswith(key, APPARMOR_ANNOTATION))
                        (void) json_object_set(part, key, value);
        return json_digest(part);
}

bool pod_specs_equivalent(const PodSpec *a, const PodSpec *b) {
        return streq(immutable_digest(pod_spec_to_json(a)).hex, immutable_digest(pod_spec_to_json(b)).hex);
}

static Digest digest_without_amounts(const PodSpec *spec) {
        json_t *pod = pod_spec_to_json(spec);

        FOREACH_ITEM(container, spec->containers) {
                json_t *resources = json_ensure_object(
                        container_in_json(json_object_get(pod, "spec"), spec, container), "resources");

                for (Bound bound = 0; bound < BOUND_COUNT && container->kind != CONTAINER_INIT; bound++) {
                        (void) json_object_del(json_ensure_object(resources, bound_to_field(bound)),
                                               RESOURCE_CPU);
                        (void) json_object_del(json_ensure_object(resources, bound_to_field(bound)),
                                               RESOURCE_MEMORY);
                }
        }
        return immutable_digest(pod);
}

bool pod_edit_is_resize(const PodSpec *before, const PodSpec *after) {
        if (before->containers.count != after->containers.count || pod_specs_same_resources(before, after) ||
            pod_qos_class(before) != pod_qos_class(after))
                return false;

        /* A runtime cannot take a limit off a running container. */
        for (size_t i = 0; i < before->containers.count; i++)
                for (Bound bound = 0; bound < BOUND_COUNT; bound++)
                        FOREACH_ITEM(amount, before->containers.items[i].resources.bounds[bound])
                                if (amount->quantity.nanos > 0 &&
                                    resource_get(&after->containers.items[i].resources.bounds[bound],
                                                 amount->name)
                                                    .nanos == 0)
                                        return false;
        return streq(digest_without_amounts(before).hex, digest_without_amounts(after).hex);
}

/* origin.hash covers the object as written, so that a keelet release with more defaults leaves the pod
 * running. origin.spec_hash covers the spec with its defaults, so that an edit which only spells out a
 * default does too. */
int pod_spec_make_static(PodSpec *spec, const char *file, const char *node_name) {
        _cleanup_free_ char *identity = text_printf("%s\nhost:%s\nfile:%s", spec->json, node_name, file);
        Digest hash, spec_hash = immutable_digest(pod_spec_to_json(spec));
        int r;

        r = identity && !isempty(spec_hash.hex) ? text_digest(identity, strlen(identity), &hash) : -ENOMEM;
        if (r >= 0)
                r = pod_spec_set_origin(spec,
                                        &(PodOrigin){ file, spec->metadata.name, hash.hex, spec_hash.hex });
        if (r < 0)
                return r;

        spec->metadata.name = arena_printf(&spec->arena, "%s-%s", spec->metadata.name, node_name);
        spec->metadata.uid = spec->metadata.uid ?: spec->origin.hash;
        spec->node_name = arena_strdup(&spec->arena, node_name);
        if (spec->arena.exhausted)
                return -ENOMEM;
        return name_is_dns_subdomain(spec->metadata.name) ? 0 : -ENAMETOOLONG;
}

PodSpec *pod_spec_with_metadata(const PodSpec *admitted, const PodSpec *later, const char *uid) {
        _cleanup_json_ json_t *object = pod_spec_to_json(admitted), *later_object = pod_spec_to_json(later);
        json_t *metadata = json_object_get(later_object, "metadata");
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = NULL;
        int r = 0;

        r |= json_object_set_new(metadata, "uid", json_string(uid));
        r |= json_object_set_new(json_object_get(metadata, "annotations"), ANNOTATION_HASH,
                                 json_string(uid));
        r |= json_object_set(object, "metadata", metadata);
        r |= json_object_set_new(json_object_get(object, "spec"), "nodeName", json_string(later->node_name));
        spec = r < 0 ? NULL : pod_spec_from_json(object, FORM_STORED, &problems);
        if (!spec || pod_spec_set_origin(spec, &later->origin) < 0)
                return NULL;

        spec->runtime_handler = arena_strdup(&spec->arena, admitted->runtime_handler);
        spec->refusal = arena_strdup(&spec->arena, admitted->refusal);
        return spec->arena.exhausted ? NULL : TAKE_PTR(spec);
}
