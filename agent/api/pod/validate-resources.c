/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rules for requests, limits and overhead. */
#include "api/pod/internal.h"
#include "api/pod/resources.h"

static bool is_pod_level_resource(const char *name) {
        return TEXT_IN(name, RESOURCE_CPU, RESOURCE_MEMORY) || resource_hugepage_bytes(name) > 0;
}

static void validate_resource(const Resource *resource, Bound bound, const char *path, Problems *problems) {
        int64_t page_bytes = resource_hugepage_bytes(resource->name);
        const char *name = resource->name;

        if (page_bytes > 0) {
                if (!streq(name, resource_hugepage_name(page_bytes).text))
                        problem_error(problems, path, "write this size as %s",
                                      resource_hugepage_name(page_bytes).text);
                else if (quantity_to_units(resource->quantity) % page_bytes != 0)
                        problem_error(problems, path, "%s is not a whole number of pages",
                                      quantity_format(resource->quantity).text);
        } else if (streq(name, RESOURCE_MEMORY)) {
                if (quantity_to_millis(resource->quantity) % 1000 != 0 &&
                    quantity_to_units(resource->quantity) < KIB * KIB)
                        problem_warning(problems, path,
                                        "%s is thousandths of a byte; for mebibytes write Mi",
                                        quantity_format(resource->quantity).text);
                else if (resource->quantity.nanos > 0 && quantity_to_units(resource->quantity) < 4 * KIB)
                        problem_warning(problems, path,
                                        "this is %s bytes, less than a page; for mebibytes write Mi",
                                        quantity_format(resource->quantity).text);
        } else if (resource_is_extended(name)) {
                if (!label_key_is_valid(name))
                        problem_error(problems, path,
                                      "not a resource's name; write DOMAIN/NAME, as in example.com/gpu");
                else if (quantity_to_millis(resource->quantity) % 1000 != 0)
                        problem_error(problems, path, "this resource is counted; give a whole number");
        } else if (strchr(name, '/')) {
                if (bound == BOUND_LIMIT && resource->quantity.nanos > 0)
                        problem_refusal(problems, path,
                                        "keelet cannot enforce this resource yet; remove it to run the pod");
        } else if (!resource_name_is_valid(name))
                problem_error(problems, path, RESOURCE_NAME_ADVICE);
}

static void validate_request(const Resource *request, const Resource *limit, bool is_final, const char *path,
                             Problems *problems) {
        if (!resource_is_overcommittable(request->name) &&
            (limit ? limit->quantity.nanos != request->quantity.nanos : is_final))
                problem_error(problems, path,
                              "this resource cannot be overcommitted; give it a limit equal to its request");
        else if (limit && request->quantity.nanos > limit->quantity.nanos)
                problem_error(problems, path,
                              "the request %s is above the limit %s; lower the request or raise the limit",
                              quantity_format(request->quantity).text,
                              quantity_format(limit->quantity).text);
        else if (!limit || limit->quantity.nanos != request->quantity.nanos) /* else checked as the limit */
                validate_resource(request, BOUND_REQUEST, path, problems);
}

/* Unless is_final is set, a LimitRange may still add missing requests and limits. */
static void validate_bounds(const Resources *resources, bool is_final, const char *owner,
                            Problems *problems) {
        const ResourceList *requests = &resources->bounds[BOUND_REQUEST],
                           *limits = &resources->bounds[BOUND_LIMIT];

        FOREACH_ITEM(limit, *limits) {
                FieldPath path = field_path("%s.resources.limits.%s", owner, limit->name);

                validate_resource(limit, BOUND_LIMIT, path.text, problems);
                if (is_final && resource_hugepage_bytes(limit->name) > 0 &&
                    !resource_find(requests, RESOURCE_CPU) && !resource_find(requests, RESOURCE_MEMORY))
                        problem_error(problems, path.text,
                                      "huge pages need a cpu or memory request beside them");
        }
        FOREACH_ITEM(request, *requests)
                validate_request(request, resource_find(limits, request->name), is_final,
                                 AT("%s.resources.requests.%s", owner, request->name), problems);
}

static void validate_pod_level(const PodSpec *spec, Problems *problems) {
        FOREACH_ITEM(request, spec->resources.bounds[BOUND_REQUEST]) {
                Quantity needed = pod_aggregate(spec, BOUND_REQUEST, request->name).total;

                if (!is_pod_level_resource(request->name))
                        problem_error(problems, "spec.resources",
                                      "%s cannot be set for the whole pod; set it on a container",
                                      request->name);
                else if (needed.nanos > request->quantity.nanos)
                        problem_error(problems, AT("spec.resources.requests.%s", request->name),
                                      "the containers request %s; make this at least as much",
                                      quantity_format(needed).text);
        }

        FOREACH_ITEM(limit, spec->resources.bounds[BOUND_LIMIT])
                FOREACH_ITEM(container, spec->containers)
                        if (resource_get(&container->resources.bounds[BOUND_LIMIT], limit->name).nanos >
                            limit->quantity.nanos)
                                problem_error(problems,
                                              AT("%s.resources.limits.%s",
                                                 pod_container_path(spec, container).text, limit->name),
                                              "above the pod's limit of %s; lower this or raise that",
                                              quantity_format(limit->quantity).text);
}

static void validate_all(const PodSpec *spec, bool is_final, Problems *problems) {
        FOREACH_ITEM(container, spec->containers)
                validate_bounds(&container->resources, is_final, pod_container_path(spec, container).text,
                                problems);
        validate_bounds(&spec->resources, /* is_final= */ true, "spec", problems);
        validate_pod_level(spec, problems);
}

void pod_validate_resources(const PodSpec *spec, Problems *problems) {
        validate_all(spec, /* is_final= */ spec->assigned, problems);
        validate_overhead(&spec->overhead, "spec.overhead", problems);
}

void pod_validate_final_resources(const PodSpec *spec, Problems *problems) {
        validate_all(spec, /* is_final= */ true, problems);
}

void validate_overhead(const ResourceList *overhead, const char *path, Problems *problems) {
        FOREACH_ITEM(resource, *overhead)
                validate_resource(resource, BOUND_REQUEST, AT("%s.%s", path, resource->name), problems);
}
