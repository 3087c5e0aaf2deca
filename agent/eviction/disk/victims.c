/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/victims.h"

#include "base/log.h"
#include "eviction/holders.h"

/* A Candidate's id is its position in the scan, from 1. */
static const ScannedPod *entry_of(const EvictionRequest *request, int64_t id) {
        return &request->scan->entries.items[id - 1];
}

static PodName name_of(int64_t id, void *userdata) {
        const EvictionRequest *request = userdata;
        const Metadata *metadata = &entry_of(request, id)->spec->metadata;
        const PodView *pod = usage_scan_find(request->scan, entry_of(request, id));
        const Eviction *eviction = pod ? request->context->actions->get_eviction(pod) : NULL;

        return (PodName){ metadata->namespace, metadata->name, metadata->uid,
                          eviction ? eviction->message : NULL };
}

/* For storage limits, only the pods that exceed one are candidates. */
static size_t find_candidates(const EvictionRequest *request, Candidate *candidates) {
        const DiskUsageScan *scan = request->scan;
        size_t count = 0;

        FOREACH_ITEM(entry, scan->entries) {
                Candidate *candidate = &candidates[count];
                ExceededLimit exceeded;

                if (!usage_scan_pod(scan, entry))
                        continue;
                if (request->status) {
                        Signal signal = request->status->observation.signal;

                        *candidate =
                                pod_disk_usage_candidate(&entry->usage, signal, request->separate_imagefs);
                        candidate->growth_rate = entry->growth_rates[signal];
                        candidate->rise = entry->rises[signal];
                } else if (pod_disk_usage_exceeds_limit(&entry->usage, request->separate_imagefs, &exceeded))
                        *candidate = (Candidate){ .usage = exceeded.usage, .request = exceeded.limit };
                else
                        continue;

                candidate->id = entry - scan->entries.items + 1;
                candidate->priority = pod_eviction_priority(entry->spec, request->context->node->cluster);
                count++;
        }
        return count;
}

static bool evict(const EvictionRequest *request, const Decision *decision, const Candidate *victim) {
        const EvictionConfig *config = &request->context->node->config->eviction;
        const ScannedPod *entry = entry_of(request, victim->id);
        const PodView *pod = usage_scan_pod(request->scan, entry);
        Signal signal = decision->observation.signal;
        json_t *annotations = NULL;
        ExceededLimit exceeded;
        Eviction eviction = {
                .time = clock_realtime(),
                .grace = eviction_grace(signal, &decision->shortage,
                                        entry->spec->grace_seconds * USEC_PER_SEC, config),
                .usage = victim->usage,
                .signal = signal,
                .kind = decision->shortage.kind,
                .scope = SCOPE_NODE,
                .woken_by = WAKE_TIMER,
                .on_separate_image_fs = request->separate_imagefs && signal_is_imagefs(signal),
        };

        if (request->status)
                annotations = pod_disk_usage_describe(&entry->usage, decision, config, eviction.message,
                                                      sizeof(eviction.message));
        else if (pod_disk_usage_exceeds_limit(&entry->usage, request->separate_imagefs, &exceeded))
                (void) TEXT_FORMAT(eviction.message, "%s", exceeded.message);

        return request->context->actions->evict(pod, &eviction, annotations);
}

static int64_t record(const EvictionRequest *request, Decision *decision) {
        const CgroupTree *tree = request->context->view->tree;
        Candidate pods[DECISION_PODS_MAX];
        Decision excerpt;
        json_t *json;

        decision_copy_for_record(decision, pods, &excerpt);
        json = decision_record(&excerpt, decision->n_pods, name_of, (void *) request);
        if (decision->insufficient && decision->observation.signal == SIGNAL_PIDS && tree->ready) {
                CgroupPath path = cgroup_tree_path(tree->driver);

                (void) json_object_set_new(json, "holders", holders_find(json, &path));
        }
        if (request->status)
                (void) json_object_set_new(json, "timeline",
                                           timeline_to_json(&request->status->available, NULL));
        return history_add(request->context->history, json);
}

/* The first scan of a shortage cannot tell which pod is growing, and attributes all growth to the host. That
 * is good enough only if evicting the first pod of the ranking ends the shortage anyway. */
static bool needs_another_scan(const EvictionRequest *request, const Decision *decision) {
        if (!request->status || request->scan->has_growth ||
            !host_growth_matters(&decision->observation, decision->shortage.threshold))
                return false;
        for (size_t i = 1; i < decision->n_pods; i++)
                if (decision->pods[i].needed)
                        return true;
        return decision->n_victims == 0;
}

EvictionResult victims_evict(const EvictionRequest *request, ShortageKind *reported) {
        _cleanup_free_ Candidate *candidates = calloc(request->scan->entries.count + 1, sizeof(Candidate));
        const SignalStatus *status = request->status;
        const EvictionConfig *config = &request->context->node->config->eviction;
        EvictionResult result = {};
        Decision decision = {
                .observation = { .signal = SIGNAL_STORAGE_LIMIT, .now = clock_monotonic() },
                .rules = eviction_rules_from_config(config, SIGNAL_STORAGE_LIMIT, 0),
                .pods = candidates,
        };

        if (!candidates) {
                (void) log_oom();
                return result;
        }
        decision.n_pods = find_candidates(request, candidates);
        if (!status && decision.n_pods == 0) {
                *reported = SHORTAGE_NONE;
                return result;
        }

        if (status) {
                decision.rules = status->rules;
                decision.observation = status->observation;
                decision.observation.host_growth_rate =
                        request->scan->host_growth_rates[status->observation.signal];
        }
        decide(&decision);
        if (needs_another_scan(request, &decision))
                return (EvictionResult){ .is_deferred = true };

        for (size_t i = 0; i < decision.n_pods; i++)
                if (candidates[i].victim && evict(request, &decision, &candidates[i]))
                        result.evicted = &entry_of(request, candidates[i].id)->usage;

        if (result.evicted)
                (void) record(request, &decision);
        else if (decision.n_victims == 0 && decision.shortage.kind > *reported)
                result.unresolved_id = record(request, &decision);
        if (decision.n_victims == 0)
                *reported = MAX(*reported, decision.shortage.kind);
        return result;
}
