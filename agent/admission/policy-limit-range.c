/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields, defaults and rules of a LimitRange. */
#include "admission/policy-schema.h"

static const Field item_fields[] = {
        FIELD("type", parse_string, LimitRangeItem, type),
        FIELD("min", parse_resource_list, LimitRangeItem, min),
        FIELD("max", parse_resource_list, LimitRangeItem, max),
        FIELD("default", parse_resource_list, LimitRangeItem, defaults.bounds[BOUND_LIMIT]),
        FIELD("defaultRequest", parse_resource_list, LimitRangeItem, defaults.bounds[BOUND_REQUEST]),
        FIELD("maxLimitRequestRatio", parse_resource_list, LimitRangeItem, max_ratio),
        {},
};

static const Field spec_fields[] = {
        FIELD_ARRAY("limits", PolicyObject, limit_range, parse_object, .detail = item_fields),
        {},
};

static const Field limit_range_fields[] = {
        POLICY_COMMON_FIELDS,
        FIELD_INLINE("spec", spec_fields),
        {},
};

static void validate_order(const LimitRangeItem *item, const char *path, Problems *problems) {
        const struct {
                const char *field;
                const ResourceList *list;
        } ascending[] = {
                { "min", &item->min },
                { "defaultRequest", &item->defaults.bounds[BOUND_REQUEST] },
                { "default", &item->defaults.bounds[BOUND_LIMIT] },
                { "max", &item->max },
        };

        for (size_t low = 0; low < ELEMENTSOF(ascending); low++)
                FOREACH_ITEM(resource, *ascending[low].list) {
                        FieldPath at = field_path("%s.%s.%s", path, ascending[low].field, resource->name);

                        if (!resource_name_is_valid(resource->name))
                                problem_error(problems, at.text, RESOURCE_NAME_ADVICE);
                        for (size_t high = low + 1; high < ELEMENTSOF(ascending); high++) {
                                const Resource *above = resource_find(ascending[high].list, resource->name);

                                if (above && resource->quantity.nanos > above->quantity.nanos)
                                        problem_error(problems, at.text,
                                                      "%s is above the %s of %s; lower this or raise that",
                                                      quantity_format(resource->quantity).text,
                                                      ascending[high].field,
                                                      quantity_format(above->quantity).text);
                        }
                }
}

static void validate_ratios(const LimitRangeItem *item, const char *path, Problems *problems) {
        FOREACH_ITEM(ratio, item->max_ratio) {
                FieldPath at = field_path("%s.maxLimitRequestRatio.%s", path, ratio->name);
                const Resource *min = resource_find(&item->min, ratio->name),
                               *max = resource_find(&item->max, ratio->name);
                int64_t millis = quantity_to_millis(ratio->quantity);

                if (!resource_name_is_valid(ratio->name))
                        problem_error(problems, at.text, RESOURCE_NAME_ADVICE);
                else if (millis < 1000)
                        problem_error(problems, at.text,
                                      "a limit is never below its request; use 1 or more");
                else if (min && max && min->quantity.nanos > 0 &&
                         (double) millis / 1000 > (double) quantity_to_millis(max->quantity) /
                                                          (double) quantity_to_millis(min->quantity))
                        problem_error(
                                problems, at.text,
                                "is more than max divided by min, so it can never apply; lower or remove it");
        }
}

static void default_container_item(Arena *arena, LimitRangeItem *item, const char *path,
                                   Problems *problems) {
        ResourceList *requests = &item->defaults.bounds[BOUND_REQUEST],
                     *limits = &item->defaults.bounds[BOUND_LIMIT];

        resources_add_missing(arena, limits, &item->max);
        resources_add_missing(arena, requests, limits);
        resources_add_missing(arena, requests, &item->min);

        FOREACH_ITEM(limit, *limits)
                if (!resource_is_overcommittable(limit->name) &&
                    resource_get(requests, limit->name).nanos != limit->quantity.nanos)
                        problem_error(
                                problems, AT("%s.defaultRequest.%s", path, limit->name),
                                "this resource cannot be overcommitted; make it equal to the default limit");
}

static void finish_item(PolicyObject *object, LimitRangeItem *item, const char *path, Problems *problems) {
        for (const LimitRangeItem *earlier = object->limit_range.items; earlier < item; earlier++)
                if (item->type && streq(earlier->type, item->type)) {
                        problem_error(problems, AT("%s.type", path),
                                      "an earlier entry is also for %s; merge the two", item->type);
                        break;
                }

        if (streq(item->type, "PersistentVolumeClaim"))
                return;
        if (!TEXT_IN(item->type, "Container", "Pod"))
                problem_error(problems, AT("%s.type", path), "use Container, Pod or PersistentVolumeClaim");

        validate_order(item, path, problems);
        validate_ratios(item, path, problems);
        if (!streq(item->type, "Pod")) {
                default_container_item(&object->arena, item, path, problems);
                return;
        }
        for (Bound bound = 0; bound < BOUND_COUNT; bound++)
                if (item->defaults.bounds[bound].count > 0)
                        problem_error(
                                problems,
                                AT("%s.%s", path, bound == BOUND_LIMIT ? "default" : "defaultRequest"),
                                "only containers get defaults; move this to an entry with \"type: Container\"");
}

static void finish_limit_range(PolicyObject *object, const json_t *written, Problems *problems) {
        FOREACH_ITEM(item, object->limit_range)
                finish_item(object, item, AT("spec.limits[%td]", item - object->limit_range.items),
                            problems);
}

const PolicySchema limit_range_schema = { limit_range_fields, finish_limit_range };
