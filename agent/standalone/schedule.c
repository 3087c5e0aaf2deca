/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/schedule.h"

#include <inttypes.h>

#include "admission/fit.h"
#include "api/match.h"
#include "standalone/cover.h"

typedef struct Entry {
        SchedulerPod *pod;
        int64_t *demand; /* of each of the round's resources */
        bool has_seat;
        bool is_present; /* it has a seat, or is leaving */
} Entry;

typedef struct Load {
        __int128 *used;
        QuotaUsages quotas;
} Load;

typedef struct Round {
        Arena *arena;
        const SchedulerNode *site;
        ResourceList resources; /* the dimensions */
        ARRAY(Entry) entries;   /* the one with the best claim first */
        Load seated, present;
} Round;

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

static void load_adjust(const Round *round, Load *load, const Entry *entry, int sign) {
        for (size_t d = 0; d < round->resources.count; d++)
                load->used[d] += (__int128) sign * entry->demand[d];
        quota_usages_charge(&load->quotas, entry->pod->spec, sign > 0 ? CHARGE_ACTIVE : CHARGE_REFUND);
}

static void seat(Round *round, Entry *entry) {
        entry->has_seat = entry->is_present = true;
        load_adjust(round, &round->seated, entry, +1);
        load_adjust(round, &round->present, entry, +1);
}

/* How much of a resource the entry lacks; not positive if there is enough. */
static __int128 shortfall(const Round *round, const Load *load, const Entry *entry, size_t d) {
        const Resource *resource = &round->resources.items[d];

        return entry->demand[d] > 0 ? load->used[d] + entry->demand[d] -
                                              resource_amount(resource->name, resource->quantity)
                                    : 0;
}

/* Returns the first resource that is short, or NULL. */
static const Resource *find_shortfall(const Round *round, const Load *load, const Entry *entry) {
        for (size_t d = 0; d < round->resources.count; d++)
                if (shortfall(round, load, entry, d) > 0)
                        return &round->resources.items[d];
        return NULL;
}

static bool wants_host_port(const PodSpec *spec) {
        return pod_port_held_by(spec, spec);
}

static const Entry *find_port_holder(const Round *round, const Entry *entry, bool counts_leavers) {
        if (wants_host_port(entry->pod->spec))
                FOREACH_ITEM(other, round->entries)
                        if ((counts_leavers ? other->is_present : other->has_seat) &&
                            pod_port_held_by(entry->pod->spec, other->pod->spec))
                                return other;
        return NULL;
}

/* Returns false, so that a check can end with it. */
static bool hold(const Entry *entry, const char *reason, const char *message) {
        entry->pod->result = SCHEDULE_WAIT;
        entry->pod->reason = reason;
        entry->pod->message = message;
        return false;
}

static bool check_placement(const Round *round, const Entry *entry) {
        const Placement *placement = &entry->pod->spec->placement;
        const SchedulerNode *site = round->site;

        if (site->cordon >= (entry->pod->is_replacement ? CORDON_DRAINED : CORDON_CLOSED) &&
            !placement_tolerates(placement, &taint_unschedulable))
                return hold(entry, "Cordoned", "the node is cordoned; run \"keelctl uncordon\"");

        FOREACH_ITEM(wanted, placement->node_selector)
                if (!streq(string_map_get(&site->node.labels, wanted->key), wanted->value))
                        return hold(
                                entry, "NodeAffinity",
                                arena_printf(
                                        round->arena,
                                        "the node lacks the label %s=%s; add it, or change spec.nodeSelector",
                                        wanted->key, wanted->value));
        if (!placement_selects(placement, site->node.name, &site->node.labels))
                return hold(
                        entry, "NodeAffinity",
                        "the node matches no term of the required spec.affinity.nodeAffinity; change that, or the node's labels");

        FOREACH_ITEM(taint, site->node.taints)
                if (taint->effect != EFFECT_PREFER_NO_SCHEDULE && !placement_tolerates(placement, taint))
                        return hold(
                                entry, "TaintToleration",
                                arena_printf(
                                        round->arena,
                                        "the node has the taint %s%s%s:%s; remove it, or add a toleration",
                                        taint->key, taint->value ? "=" : "", strempty(taint->value),
                                        taint_effect_names[taint->effect]));
        return true;
}

static bool check_quota(const Round *round, const Entry *entry) {
        Error why;

        return quota_usages_allows(&round->seated.quotas, entry->pod->spec, &why) ||
               hold(entry, "ExceededQuota", arena_strdup(round->arena, why.message));
}

/* What the entry lacks, and what each entry has of that, in only the resources that are short. Returns their
 * number, or -ENOSPC if they are too many to choose victims by. */
static int measure_shortfall(const Round *round, const Entry *entry, Amounts *need, Amounts *held) {
        int n_short = 0;

        for (size_t d = 0; d < round->resources.count; d++) {
                if (shortfall(round, &round->seated, entry, d) <= 0)
                        continue;
                if (n_short == COVER_DIMENSIONS_MAX)
                        return -ENOSPC;

                need->of[n_short] = shortfall(round, &round->seated, entry, d);
                for (size_t i = 0; i < round->entries.count; i++)
                        held[i].of[n_short] = round->entries.items[i].demand[d];
                n_short++;
        }
        return n_short;
}

/* Those that hold its ports must go, whoever else does. -ENOSPC if that may not be, or is not enough. */
static int choose_victims(const Round *round, const Entry *entry, Amounts *held, CoverItems *candidates) {
        const PodSpec *spec = entry->pod->spec;
        CoverItem *forced = candidates->items + round->entries.count;
        bool wants_port = wants_host_port(spec);
        Amounts need = {};
        int r, n_short = measure_shortfall(round, entry, &need, held);

        if (n_short < 0)
                return n_short;

        for (size_t i = round->entries.count; i-- > 0;) {
                const Entry *other = &round->entries.items[i];
                bool holds_port = other->has_seat && wants_port && pod_port_held_by(spec, other->pod->spec);

                if (!other->has_seat || priority_of(other) >= priority_of(entry)) {
                        if (holds_port)
                                return -ENOSPC;
                } else if (holds_port) {
                        *--forced = (CoverItem){ &held[i], i, true };
                        for (int d = 0; d < n_short; d++)
                                need.of[d] -= held[i].of[d];
                } else
                        candidates->items[candidates->count++] = (CoverItem){ &held[i], i };
        }

        r = cover_choose(candidates, &need, (size_t) n_short);
        while (forced < candidates->items + round->entries.count)
                candidates->items[candidates->count++] = *forced++;
        return r;
}

static int preempt_for(Round *round, const Entry *entry) {
        const Entry *lowest = &round->entries.items[round->entries.count - 1];
        _cleanup_free_ CoverItem *room = NULL;
        _cleanup_free_ Amounts *held = NULL;
        CoverItems candidates = {};
        int r;

        if (!round->site->may_preempt || entry->pod->skip_preemption ||
            entry->pod->spec->preemption_policy == PREEMPT_NEVER ||
            priority_of(lowest) >= priority_of(entry))
                return -ENOSPC;

        candidates.items = room = calloc(round->entries.count, sizeof(CoverItem));
        held = calloc(round->entries.count, sizeof(Amounts));
        r = room && held ? choose_victims(round, entry, held, &candidates) : -ENOMEM;
        if (r < 0)
                return r;

        FOREACH_ITEM(candidate, candidates) {
                Entry *victim = &round->entries.items[candidate->id];

                if (!candidate->chosen)
                        continue;
                victim->has_seat = false;
                victim->pod->result = SCHEDULE_PREEMPT;
                victim->pod->preemptor = entry->pod->spec;
                load_adjust(round, &round->seated, victim, -1);
        }
        return 0;
}

static QuantityText amount_format(const char *resource, __int128 amount) {
        int64_t value = (int64_t) CLAMP(amount, 0, INT64_MAX);

        return streq(resource, RESOURCE_CPU) ? quantity_format(quantity_from_millis(value))
                                             : bytes_format(value);
}

static void hold_for_resource(const Round *round, const Entry *entry, const Resource *resource) {
        size_t d = (size_t) (resource - round->resources.items);
        const char *name = resource->name;
        int64_t whole = resource_amount(name, resource->quantity);

        (void) hold(entry, arena_printf(round->arena, "OutOf%s", name),
                    streq(name, RESOURCE_PODS)
                            ? arena_printf(round->arena,
                                           "the node runs its %" PRIi64
                                           " pods already; remove one, or raise maxPods",
                                           whole)
                            : arena_printf(round->arena,
                                           "it requests %s of %s, and %s of the node's %s is free; %s",
                                           amount_format(name, entry->demand[d]).text, name,
                                           amount_format(name, whole - round->seated.used[d]).text,
                                           amount_format(name, whole).text,
                                           entry->demand[d] > whole
                                                   ? "lower the request"
                                                   : "make room, or give it a higher priority"));
}

static void hold_for_port(const Round *round, const Entry *entry, const PodSpec *holder) {
        (void) hold(entry, "NodePorts",
                    arena_printf(round->arena,
                                 "pod %s/%s has host port %" PRIi64
                                 "; remove that pod, or choose another port",
                                 holder->metadata.namespace, holder->metadata.name,
                                 pod_port_held_by(entry->pod->spec, holder)->host_port));
}

static int rule_on(Round *round, Entry *entry) {
        const Resource *short_of;
        const Entry *holder;
        int r;

        if (!check_placement(round, entry) || !check_quota(round, entry))
                return 0;

        short_of = find_shortfall(round, &round->seated, entry);
        holder = find_port_holder(round, entry, /* counts_leavers= */ false);
        r = short_of || holder ? preempt_for(round, entry) : 0;
        if (r == -ENOSPC) {
                if (short_of)
                        hold_for_resource(round, entry, short_of);
                else
                        hold_for_port(round, entry, holder->pod->spec);
                return 0;
        }
        if (r < 0)
                return r;

        /* It takes the seat even if it cannot start yet, so that no pod with less of a claim does. */
        if (find_shortfall(round, &round->present, entry) ||
            find_port_holder(round, entry, /* counts_leavers= */ true) ||
            !quota_usages_allows(&round->present.quotas, entry->pod->spec, NULL))
                (void) hold(entry, REASON_MAKING_ROOM, "waiting for the pods whose place it takes to stop");
        else
                entry->pod->result = SCHEDULE_START;
        seat(round, entry);
        return 0;
}

QuotaUsages quota_usages_of(Arena *arena, const LocalPolicy *policy, const SchedulerPods *pods) {
        QuotaUsages ledger = quota_usages_new(arena, policy);

        FOREACH_ITEM(pod, *pods)
                if (pod->state == SCHEDULING_BOUND || pod->state == SCHEDULING_FINISHED)
                        quota_usages_charge(&ledger, pod->spec,
                                            pod->state == SCHEDULING_BOUND ? CHARGE_ACTIVE
                                                                           : CHARGE_FINISHED);
        return ledger;
}

static void enter(Round *round, SchedulerPod *pod, int64_t *demands) {
        Entry *entry = &round->entries.items[round->entries.count++];

        entry->pod = pod;
        entry->demand = demands + (round->entries.count - 1) * round->resources.count;
        for (size_t d = 0; d < round->resources.count; d++)
                entry->demand[d] = pod_demand(pod->spec, round->resources.items[d].name);

        if (pod->state == SCHEDULING_BOUND)
                seat(round, entry);
        else if (pod->state == SCHEDULING_TERMINATING) {
                entry->is_present = true;
                load_adjust(round, &round->present, entry, +1);
        } else if (pod->state == SCHEDULING_FINISHED) {
                quota_usages_charge(&round->seated.quotas, pod->spec, CHARGE_FINISHED);
                quota_usages_charge(&round->present.quotas, pod->spec, CHARGE_FINISHED);
        }
}

int schedule(Arena *arena, const SchedulerNode *site, const SchedulerPods *pods) {
        size_t n_resources = site->node.allocatable.count;
        int64_t *demands = arena_new(arena, int64_t, pods->count * n_resources);
        Round round = {
                .arena = arena,
                .site = site,
                .resources = site->node.allocatable,
                .entries.items = arena_new(arena, Entry, pods->count),
                .seated = { arena_new(arena, __int128, n_resources), quota_usages_new(arena, site->policy) },
                .present = { arena_new(arena, __int128, n_resources),
                             quota_usages_new(arena, site->policy) },
        };

        if (arena->exhausted)
                return -ENOMEM;
        FOREACH_ITEM(pod, *pods)
                enter(&round, pod, demands);
        qsort(round.entries.items, round.entries.count, sizeof(Entry), compare_entries);

        FOREACH_ITEM(entry, round.entries)
                if (entry->pod->state == SCHEDULING_PENDING && rule_on(&round, entry) < 0)
                        return -ENOMEM;
        return arena->exhausted ? -ENOMEM : 0;
}
