/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/victims.h"

#include "base/log.h"
#include "eviction/holders.h"
#include "eviction/selection.h"

/* A Candidate's id is its place in the census, from 1. */
static const ScannedPod *entry_of(const Occasion *occasion, int64_t id) {
        return &occasion->scan->entries.items[id - 1];
}

typedef struct PodNames {
        const Occasion *occasion;
        const PodActions *actions;
} PodNames;

static PodName name_of(int64_t id, void *userdata) {
        const PodNames *names = userdata;
        const Occasion *occasion = names->occasion;
        const Metadata *metadata = &entry_of(occasion, id)->spec->metadata;
        const PodView *pod = usage_scan_find(occasion->scan, entry_of(occasion, id));
        const Eviction *eviction = pod ? names->actions->get_eviction(pod) : NULL;

        return (PodName){ metadata->namespace, metadata->name, metadata->uid,
                          eviction ? eviction->message : NULL };
}

/* For limits, only the pods that broke one take part. */
static size_t find_candidates(const HousekeeperContext *context, const Occasion *occasion,
                              Candidate *candidates) {
        const DiskUsageScan *scan = occasion->scan;
        size_t count = 0;

        FOREACH_ITEM(entry, scan->entries) {
                Candidate *candidate = &candidates[count];
                Overrun overrun;

                if (!usage_scan_pod(scan, entry))
                        continue;
                if (occasion->reading) {
                        Signal signal = occasion->reading->situation.signal;

                        *candidate = pod_disk_usage_candidate(&entry->usage, signal, occasion->separate);
                        candidate->growth_rate = entry->growth_rates[signal];
                        candidate->rise = entry->rises[signal];
                } else if (pod_disk_usage_find_overrun(&entry->usage, occasion->separate, &overrun))
                        *candidate = (Candidate){ .usage = overrun.usage, .request = overrun.limit };
                else
                        continue;

                candidate->id = entry - scan->entries.items + 1;
                candidate->priority = pod_eviction_priority(entry->spec, context->node->cluster);
                count++;
        }
        return count;
}

static bool evict(const HousekeeperContext *context, const Occasion *occasion, const Decision *decision,
                  const Candidate *victim) {
        const EvictionConfig *config = &context->node->config->eviction;
        const ScannedPod *entry = entry_of(occasion, victim->id);
        const PodView *pod = usage_scan_pod(occasion->scan, entry);
        Signal signal = decision->situation.signal;
        json_t *annotations = NULL;
        Overrun overrun;
        Eviction eviction = {
                .time = clock_realtime(),
                .grace = eviction_grace(signal, decision->shortage.kind,
                                        entry->spec->grace_seconds * USEC_PER_SEC, config),
                .usage = victim->usage,
                .signal = signal,
                .kind = decision->shortage.kind,
                .scope = SCOPE_NODE,
                .woken_by = WAKE_TIMER,
                .on_separate_image_fs = occasion->separate && signal_is_imagefs(signal),
        };

        if (occasion->reading)
                annotations = pod_disk_usage_describe(&entry->usage, decision, config, eviction.message,
                                                      sizeof(eviction.message));
        else if (pod_disk_usage_find_overrun(&entry->usage, occasion->separate, &overrun))
                (void) TEXT_FORMAT(eviction.message, "%s", overrun.message);

        return context->actions->evict(pod, &eviction, annotations);
}

static int64_t record(const HousekeeperContext *context, const Occasion *occasion, Decision *decision) {
        Candidate pods[DECISION_PODS_MAX];
        PodNames names = { occasion, context->actions };
        Decision excerpt;
        json_t *json;

        decision_excerpt(decision, pods, &excerpt);
        json = decision_record(&excerpt, decision->n_pods, name_of, &names);
        if (decision->insufficient && decision->situation.signal == SIGNAL_PIDS &&
            context->view->tree->ready) {
                CgroupPath tree = cgroup_tree_path(context->view->tree->driver);

                (void) json_object_set_new(json, "holders", holders_find(json, &tree));
        }
        return history_add(context->history, json);
}

/* The first census of a shortage cannot tell whose the growth is, and takes it for the host's. That is good
 * enough only if the first pod of the ranking ends the shortage all the same. */
static bool needs_another_scan(const Occasion *occasion, const Decision *decision) {
        if (!occasion->reading || occasion->scan->has_growth ||
            !host_growth_matters(&decision->situation, decision->shortage.threshold))
                return false;
        for (size_t i = 1; i < decision->n_pods; i++)
                if (decision->pods[i].needed)
                        return true;
        return decision->n_victims == 0;
}

Outcome victims_evict(const HousekeeperContext *context, const Occasion *occasion, ShortageKind *told) {
        _cleanup_free_ Candidate *candidates = calloc(occasion->scan->entries.count + 1, sizeof(Candidate));
        const Reading *reading = occasion->reading;
        Outcome outcome = {};
        Decision decision = {
                .situation =
                        reading ? reading->situation
                                : (Situation){ .signal = SIGNAL_STORAGE_LIMIT, .now = clock_monotonic() },
                .rules = reading ? reading->rules
                                 : rules_from_config(&context->node->config->eviction, SIGNAL_STORAGE_LIMIT,
                                                     0),
                .pods = candidates,
        };

        if (!candidates) {
                (void) log_oom();
                return outcome;
        }
        decision.n_pods = find_candidates(context, occasion, candidates);
        if (!reading && decision.n_pods == 0) {
                *told = SHORTAGE_NONE;
                return outcome;
        }

        if (reading)
                decision.situation.host_growth_rate =
                        occasion->scan->host_growth_rates[reading->situation.signal];
        decide(&decision);
        if (needs_another_scan(occasion, &decision))
                return (Outcome){ .is_deferred = true };

        for (size_t i = 0; i < decision.n_pods; i++)
                if (candidates[i].victim && evict(context, occasion, &decision, &candidates[i]))
                        outcome.evicted = &entry_of(occasion, candidates[i].id)->usage;

        if (outcome.evicted)
                (void) record(context, occasion, &decision);
        else if (decision.n_victims == 0 && decision.shortage.kind > *told)
                outcome.unmet_id = record(context, occasion, &decision);
        if (decision.n_victims == 0)
                *told = MAX(*told, decision.shortage.kind);
        return outcome;
}

void victims_shorten_grace(const HousekeeperContext *context, Signal signal) {
        usec_t grace = eviction_grace(signal, SHORTAGE_EXHAUSTION, 0, &context->node->config->eviction);

        FOREACH_POD_VIEW(pod, context->view->pods)
                context->actions->shorten_grace(pod, grace);
}
