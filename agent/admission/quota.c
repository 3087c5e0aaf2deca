/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "admission/quota.h"

#include "api/match.h"
#include "api/pod/qos.h"
#include "api/pod/resources.h"

QuotaUsages quota_usages_new(Arena *arena, const LocalPolicy *policy) {
        QuotaUsages usages = { .items = arena_new(arena, QuotaUsage, policy->objects.count) };

        FOREACH_ITEM(object, policy->objects) {
                const ResourceList *hard = &(*object)->quota.hard;
                ResourceList used = {};

                if ((*object)->kind != KIND_RESOURCE_QUOTA)
                        continue;
                used.items = arena_new(arena, Resource, hard->count);
                if (!usages.items || !used.items)
                        break;
                FOREACH_ITEM(limit, *hard)
                        used.items[used.count++] = (Resource){ .name = limit->name };
                usages.items[usages.count++] = (QuotaUsage){ *object, used };
        }
        return usages;
}

static bool is_in_scope(const ScopeRule *rule, const PodSpec *spec) {
        switch (rule->scope) {
        case QUOTA_SCOPE_TERMINATING:
        case QUOTA_SCOPE_NOT_TERMINATING:
                return spec->deadline_seconds.set == (rule->scope == QUOTA_SCOPE_TERMINATING);
        case QUOTA_SCOPE_BEST_EFFORT:
        case QUOTA_SCOPE_NOT_BEST_EFFORT:
                return (pod_qos_class(spec) == QOS_BEST_EFFORT) == (rule->scope == QUOTA_SCOPE_BEST_EFFORT);
        case QUOTA_SCOPE_PRIORITY_CLASS:
                return requirement_holds(&rule->requirement, spec->priority_class_name);
        default:
                return false;
        }
}

static bool quota_matches(const PolicyObject *object, const PodSpec *spec) {
        if (!policy_object_governs(object, KIND_RESOURCE_QUOTA, spec))
                return false;
        FOREACH_ITEM(scope, object->quota.scopes)
                if (!is_in_scope(&(ScopeRule){ *scope, { .operator_ = SELECT_EXISTS } }, spec))
                        return false;
        FOREACH_ITEM(rule, object->quota.rules)
                if (!is_in_scope(rule, spec))
                        return false;
        return true;
}

/* Overhead adds to a limit only where there is one. */
static Quantity overhead_of(const PodSpec *spec, QuotaKey key) {
        if (key.counts != COUNTS_RESOURCE ||
            (key.bound == BOUND_LIMIT && pod_effective(spec, BOUND_LIMIT, key.resource).nanos == 0))
                return (Quantity){};
        return resource_get(&spec->overhead, key.resource);
}

static Quantity pod_usage(const PodSpec *spec, QuotaKey key) {
        if (key.counts == COUNTS_RESOURCE)
                return quantity_add(pod_effective(spec, key.bound, key.resource), overhead_of(spec, key));
        return quantity_from_millis(key.counts == COUNTS_NOTHING ? 0 : 1000);
}

void quota_usages_charge(const QuotaUsages *usages, const PodSpec *spec, QuotaCharge charge) {
        FOREACH_ITEM(usage, *usages) {
                if (!quota_matches(usage->object, spec))
                        continue;

                FOREACH_ITEM(used, usage->used) {
                        QuotaKey key = quota_key_parse(used->name);
                        Quantity requested = pod_usage(spec, key);

                        if (charge == CHARGE_REFUND)
                                requested.nanos = -requested.nanos;
                        if (charge != CHARGE_FINISHED || key.counts == COUNTS_ALL_PODS)
                                used->quantity = quantity_add(used->quantity, requested);
                }
        }
}

/* Finds a container with no value for a quota's CPU or memory key, which could use any amount uncounted. */
static const ContainerSpec *find_unbounded_container(const PodSpec *spec, QuotaKey key) {
        const ResourceList *pod_level = spec->resources.bounds;

        if (!TEXT_IN(key.resource, RESOURCE_CPU, RESOURCE_MEMORY) ||
            pod_level[BOUND_REQUEST].count + pod_level[BOUND_LIMIT].count > 0)
                return NULL;
        FOREACH_ITEM(container, spec->containers)
                if (!resource_find(&container->resources.bounds[key.bound], key.resource))
                        return container;
        return NULL;
}

static bool limit_allows(const char *quota, const Resource *hard, Quantity used, const PodSpec *spec,
                         Error *why) {
        QuotaKey key = quota_key_parse(hard->name);
        const ContainerSpec *unbounded = find_unbounded_container(spec, key);
        Quantity requested = pod_usage(spec, key), overhead = overhead_of(spec, key);

        if (!unbounded && (requested.nanos == 0 || used.nanos + requested.nanos <= hard->quantity.nanos))
                return true;
        if (!why)
                return false;

        if (unbounded)
                error_format(
                        why, 0,
                        "ResourceQuota \"%s\" limits %s, and container \"%s\" sets no resources.%s.%s; set it, or add a LimitRange with a default",
                        quota, hard->name, unbounded->name, bound_to_field(key.bound), key.resource);
        else
                error_format(
                        why, 0,
                        "exceeds ResourceQuota \"%s\": %s needs %s%s, and %s of %s is in use; make room, or raise the quota",
                        quota, hard->name, quantity_format(requested).text,
                        overhead.nanos > 0 ? AT(" (%s of it overhead)", quantity_format(overhead).text) : "",
                        quantity_format(used).text, quantity_format(hard->quantity).text);
        return false;
}

bool quota_usages_allows(const QuotaUsages *usages, const PodSpec *spec, Error *why) {
        FOREACH_ITEM(usage, *usages) {
                const PolicyObject *object = usage->object;

                if (!quota_matches(object, spec))
                        continue;
                for (size_t i = 0; i < usage->used.count; i++)
                        if (!limit_allows(object->metadata.name, &object->quota.hard.items[i],
                                          usage->used.items[i].quantity, spec, why))
                                return false;
        }
        return true;
}
