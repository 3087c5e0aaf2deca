/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/limit-ranger.h"

#include "api/pod/resources.h"

/* The object's defaults for containers. NULL unless it is a LimitRange of the namespace that has some. */
static const Resources *defaults_of(const PolicyObject *object, const PodSpec *spec) {
        if (policy_object_governs(object, KIND_LIMIT_RANGE, spec))
                FOREACH_ITEM(item, object->limit_range)
                        if (streq(item->type, "Container"))
                                return &item->defaults;
        return NULL;
}

void limit_ranges_apply(const LocalPolicy *policy, PodSpec *spec) {
        FOREACH_ITEM(object, policy->objects) {
                const Resources *defaults = defaults_of(*object, spec);

                for (Bound bound = 0; defaults && bound < BOUND_COUNT; bound++)
                        FOREACH_ITEM(container, spec->containers)
                                resources_add_missing(&spec->arena, &container->resources.bounds[bound],
                                                      &defaults->bounds[bound]);
        }
}

const PolicyObject *limit_range_defaulting(const LocalPolicy *policy, const PodSpec *spec, Bound bound,
                                           const char *resource) {
        FOREACH_ITEM(object, policy->objects) {
                const Resources *defaults = defaults_of(*object, spec);

                if (defaults && resource_find(&defaults->bounds[bound], resource))
                        return *object;
        }
        return NULL;
}

/* What one entry of a LimitRange is checked against: a container or, if that is NULL, the pod as a whole. */
typedef struct Subject {
        const PodSpec *spec;
        const ContainerSpec *container;
        const char *range;
        Problems *problems;
} Subject;

/* Finds the subject's request or limit of a resource, without overhead. False if it sets none. */
static bool find_amount(const Subject *subject, Bound bound, const char *name, Quantity *ret) {
        const Resources *own =
                subject->container ? &subject->container->resources : &subject->spec->resources;
        const Resource *stated = resource_find(&own->bounds[bound], name);
        Aggregate aggregate;

        if (subject->container || (stated && TEXT_IN(name, RESOURCE_CPU, RESOURCE_MEMORY))) {
                *ret = stated ? stated->quantity : (Quantity){};
                return stated;
        }
        aggregate = pod_aggregate(subject->spec, bound, name);
        *ret = aggregate.total;
        return aggregate.named;
}

static void refuse(const Subject *subject, Bound bound, const char *name, const char *found,
                   const char *rule, const Resource *enforced, const char *fix) {
        FieldPath path = subject->container
                                 ? field_path("%s.resources.%s.%s",
                                              pod_container_path(subject->spec, subject->container).text,
                                              bound_to_field(bound), name)
                                 : field_path("spec.containers");
        FieldPath lead = subject->container ? (FieldPath){}
                                            : field_path("in sum, %s.%s ", bound_to_field(bound), name);

        problem_refusal(subject->problems, path.text,
                        "%sis %s, and LimitRange \"%s\" sets %s %s for each %s; %s", lead.text, found,
                        subject->range, rule, quantity_format(enforced->quantity).text,
                        subject->container ? "container" : "pod", fix);
}

/* Checks a minimum, which needs a request, or a maximum, which needs a limit. Either applies to both the
 * request and the limit. */
static void check_min_or_max(const Subject *subject, const Resource *enforced, Bound needed) {
        const char *rule = needed == BOUND_REQUEST ? "a minimum of" : "a maximum of";
        const Bound bounds[] = { needed, needed == BOUND_REQUEST ? BOUND_LIMIT : BOUND_REQUEST };

        for (size_t i = 0; i < ELEMENTSOF(bounds); i++) {
                Quantity amount;

                if (!find_amount(subject, bounds[i], enforced->name, &amount)) {
                        if (bounds[i] != needed)
                                continue;
                        refuse(subject, needed, enforced->name, "not set", rule, enforced, "set it");
                        return;
                }
                if (needed == BOUND_REQUEST ? amount.nanos < enforced->quantity.nanos
                                            : amount.nanos > enforced->quantity.nanos) {
                        refuse(subject, bounds[i], enforced->name, quantity_format(amount).text, rule,
                               enforced, needed == BOUND_REQUEST ? "raise it" : "lower it");
                        return;
                }
        }
}

static void check_ratio(const Subject *subject, const Resource *enforced) {
        static const char rule[] = "a maximum ratio of limit to request of";
        Quantity amounts[BOUND_COUNT];
        double ratio;

        for (Bound bound = 0; bound < BOUND_COUNT; bound++)
                if (!find_amount(subject, bound, enforced->name, &amounts[bound]) ||
                    amounts[bound].nanos == 0) {
                        refuse(subject, bound, enforced->name, "not set or 0", rule, enforced, "set it");
                        return;
                }

        /* In floating point and in this order, so that a pod at the edge fares as with an API server. */
        ratio = (double) quantity_to_millis(amounts[BOUND_LIMIT]) /
                (double) quantity_to_millis(amounts[BOUND_REQUEST]);
        if (ratio * 1000 > (double) quantity_to_millis(enforced->quantity))
                refuse(subject, BOUND_LIMIT, enforced->name, AT("%.4g times the request", ratio), rule,
                       enforced, "lower it, or raise the request");
}

static void check_item(const Subject *subject, const LimitRangeItem *item) {
        FOREACH_ITEM(min, item->min)
                check_min_or_max(subject, min, BOUND_REQUEST);
        FOREACH_ITEM(max, item->max)
                check_min_or_max(subject, max, BOUND_LIMIT);
        FOREACH_ITEM(ratio, item->max_ratio)
                check_ratio(subject, ratio);
}

void limit_ranges_check(const LocalPolicy *policy, const PodSpec *spec, Problems *problems) {
        FOREACH_ITEM(object, policy->objects) {
                const char *name = (*object)->metadata.name;

                if (!policy_object_governs(*object, KIND_LIMIT_RANGE, spec))
                        continue;
                FOREACH_ITEM(item, (*object)->limit_range)
                        if (streq(item->type, "Pod"))
                                check_item(&(Subject){ spec, NULL, name, problems }, item);
                        else if (streq(item->type, "Container"))
                                FOREACH_ITEM(container, spec->containers)
                                        check_item(&(Subject){ spec, container, name, problems }, item);
        }
}
