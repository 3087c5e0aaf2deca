/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/schedule.h"

#include <inttypes.h>

#include "admission/fit.h"
#include "api/match.h"
#include "standalone/victims.h"

typedef struct Entry {
        SchedulerPod *pod;
        int64_t *requests; /* parallel to the cycle's resources */
        bool is_bound;
        bool is_present; /* bound or terminating, so it may be using its resources */
} Entry;

/* What a set of pods requests together. */
typedef struct Usage {
        __int128 *used;
        QuotaUsages quotas;
} Usage;

/* The state of one call of schedule(). */
typedef struct Cycle {
        Arena *arena;
        const SchedulerNode *node;
        ResourceList resources; /* the node's allocatable */
        ARRAY(Entry) entries;   /* in scheduling order */
        Usage bound, present;   /* of the pods with is_bound, and with is_present */
} Cycle;

static int64_t priority_of(const Entry *entry) {
        return entry->pod->spec->priority.value;
}

static int compare_entries(const void *a, const void *b) {
        const SchedulerPod *x = ((const Entry *) a)->pod, *y = ((const Entry *) b)->pod;

        if (priority_of(a) != priority_of(b))
                return priority_of(a) > priority_of(b) ? -1 : 1;
        if (x->is_replacement != y->is_replacement)
                return x->is_replacement ? -1 : 1;
        if (x->since != y->since)
                return x->since < y->since ? -1 : 1;
        return (x > y) - (x < y);
}

static void usage_add(const Cycle *cycle, Usage *usage, const Entry *entry, int sign) {
        for (size_t d = 0; d < cycle->resources.count; d++)
                usage->used[d] += (__int128) sign * entry->requests[d];
        quota_usages_charge(&usage->quotas, entry->pod->spec, sign > 0 ? CHARGE_ACTIVE : CHARGE_REFUND);
}

static void bind_pod(Cycle *cycle, Entry *entry) {
        entry->is_bound = entry->is_present = true;
        usage_add(cycle, &cycle->bound, entry, +1);
        usage_add(cycle, &cycle->present, entry, +1);
}

/* How much of resource d the pod lacks; not positive if there is enough. */
static __int128 lacking_amount(const Cycle *cycle, const Usage *usage, const Entry *entry, size_t d) {
        const Resource *resource = &cycle->resources.items[d];

        return entry->requests[d] > 0 ? usage->used[d] + entry->requests[d] -
                                                resource_amount(resource->name, resource->quantity)
                                      : 0;
}

/* Returns the first resource that is short, or NULL. */
static const Resource *find_insufficient(const Cycle *cycle, const Usage *usage, const Entry *entry) {
        for (size_t d = 0; d < cycle->resources.count; d++)
                if (lacking_amount(cycle, usage, entry, d) > 0)
                        return &cycle->resources.items[d];
        return NULL;
}

static bool wants_host_port(const PodSpec *spec) {
        return pod_port_held_by(spec, spec);
}

static const Entry *find_port_holder(const Cycle *cycle, const Entry *entry, bool with_terminating) {
        if (wants_host_port(entry->pod->spec))
                FOREACH_ITEM(other, cycle->entries)
                        if ((with_terminating ? other->is_present : other->is_bound) &&
                            pod_port_held_by(entry->pod->spec, other->pod->spec))
                                return other;
        return NULL;
}

/* Makes the pod wait. Returns false, so that a filter can end with it. */
static bool set_unschedulable(const Entry *entry, const char *reason, const char *message) {
        entry->pod->result = SCHEDULE_WAIT;
        entry->pod->reason = reason;
        entry->pod->message = message;
        return false;
}

/* The scheduler's NodeUnschedulable, NodeAffinity and TaintToleration filters. */
static bool filter_placement(const Cycle *cycle, const Entry *entry) {
        Arena *arena = cycle->arena;
        const Placement *placement = &entry->pod->spec->placement;
        const SchedulerNode *node = cycle->node;

        if (node->cordon >= (entry->pod->is_replacement ? CORDON_DRAINED : CORDON_CORDONED) &&
            !placement_tolerates(placement, &taint_unschedulable))
                return set_unschedulable(entry, "Cordoned",
                                         "the node is cordoned; run \"keelctl uncordon\"");

        FOREACH_ITEM(wanted, placement->node_selector)
                if (!streq(string_map_get(&node->info.labels, wanted->key), wanted->value))
                        return set_unschedulable(
                                entry, "NodeAffinity",
                                arena_printf(
                                        arena,
                                        "the node lacks the label %s=%s; add it, or change spec.nodeSelector",
                                        wanted->key, wanted->value));
        if (!placement_selects(placement, node->info.name, &node->info.labels))
                return set_unschedulable(
                        entry, "NodeAffinity",
                        "the node matches no term of the required spec.affinity.nodeAffinity; change that, or the node's labels");

        FOREACH_ITEM(taint, node->info.taints)
                if (taint->effect != EFFECT_PREFER_NO_SCHEDULE && !placement_tolerates(placement, taint))
                        return set_unschedulable(
                                entry, "TaintToleration",
                                arena_printf(
                                        arena,
                                        "the node has the taint %s%s%s:%s; remove it, or add a toleration",
                                        taint->key, taint->value ? "=" : "", strempty(taint->value),
                                        taint_effect_names[taint->effect]));
        return true;
}

static bool filter_quota(const Cycle *cycle, const Entry *entry) {
        Error why;

        return quota_usages_allows(&cycle->bound.quotas, entry->pod->spec, &why) ||
               set_unschedulable(entry, "ExceededQuota", arena_strdup(cycle->arena, why.message));
}

/* For the resources that are insufficient, fills in how much the pod lacks, and how much each pod requests.
 * Returns the number of those resources, or -ENOSPC if they are too many to choose victims by. */
static int measure_insufficient(const Cycle *cycle, const Entry *entry, ResourceAmounts *need,
                                ResourceAmounts *requested) {
        int n_insufficient = 0;

        for (size_t d = 0; d < cycle->resources.count; d++) {
                if (lacking_amount(cycle, &cycle->bound, entry, d) <= 0)
                        continue;
                if (n_insufficient == VICTIM_RESOURCES_MAX)
                        return -ENOSPC;

                need->of[n_insufficient] = lacking_amount(cycle, &cycle->bound, entry, d);
                for (size_t i = 0; i < cycle->entries.count; i++)
                        requested[i].of[n_insufficient] = cycle->entries.items[i].requests[d];
                n_insufficient++;
        }
        return n_insufficient;
}

/* The pods that hold the preemptor's host ports must go in any case, and the search adds the fewest others.
 * -ENOSPC if a port's holder may not be preempted, or if all candidates are not enough. */
static int choose_victims(const Cycle *cycle, const Entry *entry, ResourceAmounts *requested,
                          VictimCandidates *candidates) {
        const PodSpec *spec = entry->pod->spec;
        VictimCandidate *forced = candidates->items + cycle->entries.count;
        bool wants_port = wants_host_port(spec);
        ResourceAmounts need = {};
        int r, n_insufficient = measure_insufficient(cycle, entry, &need, requested);

        if (n_insufficient < 0)
                return n_insufficient;

        for (size_t i = cycle->entries.count; i-- > 0;) {
                const Entry *other = &cycle->entries.items[i];
                bool holds_port = other->is_bound && wants_port && pod_port_held_by(spec, other->pod->spec);

                if (!other->is_bound || priority_of(other) >= priority_of(entry)) {
                        if (holds_port)
                                return -ENOSPC;
                } else if (holds_port) {
                        *--forced = (VictimCandidate){ &requested[i], i, true };
                        for (int d = 0; d < n_insufficient; d++)
                                need.of[d] -= requested[i].of[d];
                } else
                        candidates->items[candidates->count++] = (VictimCandidate){ &requested[i], i };
        }

        r = victims_select(candidates, &need, (size_t) n_insufficient);
        while (forced < candidates->items + cycle->entries.count)
                candidates->items[candidates->count++] = *forced++;
        return r;
}

static int preempt_for(Cycle *cycle, const Entry *entry) {
        const Entry *lowest = &cycle->entries.items[cycle->entries.count - 1];
        _cleanup_free_ VictimCandidate *buffer = NULL;
        _cleanup_free_ ResourceAmounts *requested = NULL;
        VictimCandidates candidates = {};
        int r;

        if (!cycle->node->may_preempt || entry->pod->skip_preemption ||
            entry->pod->spec->preemption_policy == PREEMPT_NEVER ||
            priority_of(lowest) >= priority_of(entry))
                return -ENOSPC;

        candidates.items = buffer = calloc(cycle->entries.count, sizeof(VictimCandidate));
        requested = calloc(cycle->entries.count, sizeof(ResourceAmounts));
        r = buffer && requested ? choose_victims(cycle, entry, requested, &candidates) : -ENOMEM;
        if (r < 0)
                return r;

        FOREACH_ITEM(candidate, candidates) {
                Entry *victim = &cycle->entries.items[candidate->id];

                if (!candidate->chosen)
                        continue;
                victim->is_bound = false;
                victim->pod->result = SCHEDULE_PREEMPT;
                victim->pod->preemptor = entry->pod->spec;
                usage_add(cycle, &cycle->bound, victim, -1);
        }
        return 0;
}

static QuantityText amount_format(const char *resource, __int128 amount) {
        int64_t value = (int64_t) CLAMP(amount, 0, INT64_MAX);

        return streq(resource, RESOURCE_CPU) ? quantity_format(quantity_from_millis(value))
                                             : bytes_format(value);
}

static const char *insufficient_message(const Cycle *cycle, const Entry *entry, const Resource *resource) {
        size_t d = (size_t) (resource - cycle->resources.items);
        const char *name = resource->name;
        int64_t whole = resource_amount(name, resource->quantity);

        if (streq(name, RESOURCE_PODS))
                return arena_printf(
                        cycle->arena,
                        "the node runs its %" PRIi64 " pods already; remove one, or raise maxPods", whole);
        return arena_printf(cycle->arena, "it requests %s of %s, and %s of the node's %s is free; %s",
                            amount_format(name, entry->requests[d]).text, name,
                            amount_format(name, whole - cycle->bound.used[d]).text,
                            amount_format(name, whole).text,
                            entry->requests[d] > whole ? "lower the request"
                                                       : "make room, or give it a higher priority");
}

static const char *port_message(const Cycle *cycle, const Entry *entry, const PodSpec *holder) {
        return arena_printf(cycle->arena,
                            "pod %s/%s has host port %" PRIi64 "; remove that pod, or choose another port",
                            holder->metadata.namespace, holder->metadata.name,
                            pod_port_held_by(entry->pod->spec, holder)->host_port);
}

static int schedule_one(Cycle *cycle, Entry *entry) {
        const Resource *insufficient;
        const Entry *holder;
        int r;

        if (!filter_placement(cycle, entry) || !filter_quota(cycle, entry))
                return 0;

        insufficient = find_insufficient(cycle, &cycle->bound, entry);
        holder = find_port_holder(cycle, entry, /* with_terminating= */ false);
        r = insufficient || holder ? preempt_for(cycle, entry) : 0;
        if (r == -ENOSPC && insufficient)
                (void) set_unschedulable(entry, arena_printf(cycle->arena, "OutOf%s", insufficient->name),
                                         insufficient_message(cycle, entry, insufficient));
        else if (r == -ENOSPC)
                (void) set_unschedulable(entry, "NodePorts", port_message(cycle, entry, holder->pod->spec));
        if (r < 0)
                return r == -ENOSPC ? 0 : r;

        /* The pod is bound even if it cannot start yet, so that no pod behind it in the queue takes its
         * resources. */
        if (find_insufficient(cycle, &cycle->present, entry) ||
            find_port_holder(cycle, entry, /* with_terminating= */ true) ||
            !quota_usages_allows(&cycle->present.quotas, entry->pod->spec, NULL))
                (void) set_unschedulable(entry, REASON_MAKING_ROOM,
                                         "waiting for the pods whose place it takes to stop");
        else
                entry->pod->result = SCHEDULE_START;
        bind_pod(cycle, entry);
        return 0;
}

static void add_entry(Cycle *cycle, SchedulerPod *pod, int64_t *requests) {
        Entry *entry = &cycle->entries.items[cycle->entries.count++];

        *entry = (Entry){ pod, requests };
        for (size_t d = 0; d < cycle->resources.count; d++)
                requests[d] = pod_requested_amount(pod->spec, cycle->resources.items[d].name);

        if (pod->state == SCHEDULING_BOUND)
                bind_pod(cycle, entry);
        else if (pod->state == SCHEDULING_TERMINATING) {
                entry->is_present = true;
                usage_add(cycle, &cycle->present, entry, +1);
        } else if (pod->state == SCHEDULING_FINISHED) {
                quota_usages_charge(&cycle->bound.quotas, pod->spec, CHARGE_FINISHED);
                quota_usages_charge(&cycle->present.quotas, pod->spec, CHARGE_FINISHED);
        }
}

int schedule(Arena *arena, const SchedulerNode *node, const SchedulerPods *pods) {
        size_t n_resources = node->info.allocatable.count;
        int64_t *requests = arena_new(arena, int64_t, pods->count * n_resources);
        Cycle cycle = {
                .arena = arena,
                .node = node,
                .resources = node->info.allocatable,
                .entries.items = arena_new(arena, Entry, pods->count),
                .bound = { arena_new(arena, __int128, n_resources), quota_usages_new(arena, node->policy) },
                .present = { arena_new(arena, __int128, n_resources),
                             quota_usages_new(arena, node->policy) },
        };

        if (arena->exhausted)
                return -ENOMEM;
        FOREACH_ITEM(pod, *pods)
                add_entry(&cycle, pod, requests + cycle.entries.count * n_resources);
        qsort(cycle.entries.items, cycle.entries.count, sizeof(Entry), compare_entries);

        FOREACH_ITEM(entry, cycle.entries)
                if (entry->pod->state == SCHEDULING_PENDING && schedule_one(&cycle, entry) < 0)
                        return -ENOMEM;
        return arena->exhausted ? -ENOMEM : 0;
}
