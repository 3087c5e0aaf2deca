/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields and rules of resourceClaims, through which a pod asks for devices. */
#include "api/pod/internal.h"

/* No entry of resourceClaims can have this name. */
#define EXTENDED_RESOURCE_CLAIM "extendedResourceClaimStatus"

static void parse_old_source(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        decoder_error(
                decoder,
                "gone since Kubernetes 1.31; write resourceClaimName or resourceClaimTemplateName directly beside name");

        /* A placeholder, so that validation adds no second error. */
        ((PodResourceClaim *) target)->claim_name = "unknown";
}

const Field pod_claim_fields[] = {
        FIELD("name", parse_string, PodResourceClaim, name),
        FIELD("resourceClaimName", parse_string, PodResourceClaim, claim_name),
        FIELD("resourceClaimTemplateName", parse_string, PodResourceClaim, template_name),
        { .name = "source", .parse = parse_old_source },
        {},
};

const Field container_claim_fields[] = {
        FIELD("name", parse_string, ContainerResourceClaim, name),
        FIELD("request", parse_string, ContainerResourceClaim, request),
        {},
};

static const PodResourceClaim *find_claim(const PodSpec *spec, const char *name) {
        FOREACH_ITEM(claim, spec->claims)
                if (streq(claim->name, name))
                        return claim;
        return NULL;
}

void pod_validate_claims(const PodSpec *spec, Problems *problems) {
        FOREACH_ITEM(claim, spec->claims) {
                FieldPath path = field_path("spec.resourceClaims[%td]", claim - spec->claims.items);

                validate_dns_label(claim->name, AT("%s.name", path.text), problems);
                if (claim->name && find_claim(spec, claim->name) != claim)
                        problem_error(problems, AT("%s.name", path.text),
                                      "another claim has this name; rename one");
                if (!claim->claim_name == !claim->template_name)
                        problem_error(problems, path.text,
                                      "give either resourceClaimName or resourceClaimTemplateName");
                else if (claim->claim_name)
                        validate_dns_subdomain(claim->claim_name, AT("%s.resourceClaimName", path.text),
                                               problems);
        }

        FOREACH_ITEM(container, spec->all_containers)
                FOREACH_ITEM(use, container->claims)
                        if (!use->name || !find_claim(spec, use->name))
                                problem_error(problems,
                                              AT("%s.resources.claims[%td].name",
                                                 pod_container_path(spec, container).text,
                                                 use - container->claims.items),
                                              "give the name of an entry of spec.resourceClaims");
}

bool container_asks_for_devices(const ContainerSpec *container) {
        FOREACH_ITEM(limit, container->resources.bounds[BOUND_LIMIT])
                if (resource_is_extended(limit->name) && limit->quantity.nanos > 0)
                        return true;
        return container->claims.count > 0;
}

bool pod_asks_for_devices(const PodSpec *spec) {
        FOREACH_ITEM(container, spec->containers)
                if (container_asks_for_devices(container))
                        return true;
        return spec->claims.count > 0;
}

/* A copy of an array in the arena, with room for more items. NULL when out of memory. */
static void *with_room(Arena *arena, const void *items, size_t count, size_t more, size_t item_size) {
        void *copy = arena_alloc(arena, count + more, item_size);

        return copy && count > 0 ? memcpy(copy, items, count * item_size) : copy;
}

static void add_request_mappings(Arena *arena, ContainerSpec *container, const json_t *mappings) {
        ContainerResourceClaim *uses = with_room(arena, container->claims.items, container->claims.count,
                                                 json_array_size(mappings), sizeof(*uses));

        if (!uses)
                return;
        container->claims.items = uses;
        FOREACH_JSON(mapping, mappings)
                if (streq(json_get_string(mapping, "containerName"), container->name))
                        uses[container->claims.count++] = (ContainerResourceClaim){
                                EXTENDED_RESOURCE_CLAIM,
                                arena_strdup(arena, strempty(json_get_string(mapping, "requestName"))),
                                arena_strdup(arena, strempty(json_get_string(mapping, "resourceName"))),
                        };
}

void pod_add_extended_resource_claim(PodSpec *spec, const json_t *claim_status) {
        const char *name = arena_strdup(&spec->arena, json_get_string(claim_status, "resourceClaimName"));
        PodResourceClaim *claims =
                name ? with_room(&spec->arena, spec->claims.items, spec->claims.count, 1, sizeof(*claims))
                     : NULL;

        if (!claims)
                return;

        /* Like a claim from a template, it must have been made for this pod. */
        claims[spec->claims.count++] =
                (PodResourceClaim){ EXTENDED_RESOURCE_CLAIM, name, .template_name = name };
        spec->claims.items = claims;
        FOREACH_ITEM(container, spec->containers)
                add_request_mappings(&spec->arena, container,
                                     json_object_get(claim_status, "requestMappings"));
}

bool pod_claims_extended_resource(const PodSpec *spec, const char *resource) {
        FOREACH_ITEM(container, spec->containers)
                FOREACH_ITEM(use, container->claims)
                        if (streq(use->resource, resource))
                                return true;
        return false;
}
