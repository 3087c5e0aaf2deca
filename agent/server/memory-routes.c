/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/memory-routes.h"

#include "advice/report.h"
#include "eviction/memory/oom-score.h"

static json_t *named_numbers(const char *const *names, const int64_t *values) {
        json_t *object = json_object();

        for (size_t i = 0; names[i]; i++)
                (void) json_object_set_new(object, names[i], json_integer(values[i]));
        return object;
}

static json_t *hook_list(AttachPointSet hooks) {
        json_t *names = json_array();

        for (AttachPoint hook = 0; hook < ATTACH_COUNT; hook++)
                if (hooks & ATTACH_BIT(hook))
                        json_append(&names, json_string(attach_point_names[hook]));
        return names;
}

json_t *memory_status(Evictor *evictor, const char *problem) {
        EvictorStatus status = evictor_status(evictor);

        if (!status.sensor)
                return json_pack("{s:s, s:s}", "sensor", "none", "sensorReason",
                                 problem ?: "the pod cgroups are not set up yet");

        const BpfSensor *bpf = sensor_bpf(status.sensor);

        return json_build((JsonMembers){
                { "sensor", json_string(sensor_kind_names[sensor_kind(status.sensor)]) },
                { "sensorReason", json_text(sensor_reason(status.sensor)) },
                { "hooks", hook_list(sensor_attach_points(status.sensor)) },
                { "missingHooks", hook_list(~sensor_attach_points(status.sensor)) },
                { "droppedEvents", json_integer(bpf ? (json_int_t) bpf_sensor_dropped(bpf) : 0) },
                { "thresholdBytes", json_integer(status.rules.thresholds.hard) },
                { "softThresholdBytes", json_integer(status.rules.thresholds.soft) },
                { "ranking", json_string(ranking_kind_names[status.rules.ranking]) },
                { "squeeze", json_string(squeeze_mode_names[status.rules.squeeze]) },
                { "capacityBytes", named_numbers(scope_names, status.capacity_bytes) },
                { "availableBytes", named_numbers(scope_names, status.available_bytes) },
                { "marginBytes", named_numbers(scope_names, status.margin_bytes) },
                { "kernelReserveBytes", json_integer(status.reserve_bytes) },
                { "shortage", json_string(shortage_kind_names[status.shortage]) },
                { "heldBy", status.shortage != SHORTAGE_NONE ? evictor_held_by(evictor) : NULL },
                { "evictions", json_integer(status.evictions) },
                { "lostRecords", json_integer(status.lost_records) },
                { "killTimeUsec", json_integer(status.kill_time) },
                { "wakeups", named_numbers(wake_cause_names, status.wakeups) },
        });
}

static json_t *inspection_json(const MemoryStats *inspection) {
        const Candidate *candidate = &inspection->candidate;
        const ReclaimStats *activity = &inspection->activity;
        bool is_pod = inspection->name.name, has_causes = activity->has_causes;

        return json_build((JsonMembers){
                { "namespace", json_string(inspection->name.namespace) },
                { "name", json_string(inspection->name.name) },
                { "uid", json_string(inspection->name.uid) },
                { "priority", is_pod ? json_integer(candidate->priority) : NULL },
                { "requestBytes", is_pod ? json_integer(candidate->request) : NULL },
                { "exempt", is_pod ? json_boolean(candidate_is_exempt(candidate)) : NULL },
                { "ranked", is_pod ? json_boolean(inspection->is_ranked) : NULL },
                { "usageBytes", json_integer(candidate->usage) },
                { "chargedBytes", json_integer(candidate->charged_bytes) },
                { "workingSetBytes", json_integer(candidate->working_set_bytes) },
                { "refaultedBytes", json_integer(activity->refaulted_bytes) },
                { "stallUsec", json_integer(activity->stall) },
                { "totalChargedBytes", has_causes ? json_integer(activity->total_charged_bytes) : NULL },
                { "stallUsecByCause",
                  has_causes ? named_numbers(cause_names, activity->stall_by_cause) : NULL },
                { "reclaimsByCause", has_causes ? named_numbers(cause_names, activity->reclaims) : NULL },
                { "oomKillsByCause", has_causes ? named_numbers(cause_names, activity->oom_kills) : NULL },
        });
}

static json_t *report_memory(const MemoryView *view) {
        _cleanup_free_ MemoryStats *inspections = NULL;
        json_t *pods;
        size_t count;

        if (evictor_read_stats(view->evictor, &inspections, &count) < 0)
                return NULL;

        pods = json_array();
        for (size_t i = 1; i < count; i++)
                json_append(&pods, inspection_json(&inspections[i]));
        return json_pack("{s:s, s:I, s:o, s:o, s:o}", "node", view->node_name, "monotonicUsec",
                         (json_int_t) clock_monotonic(), "memory", memory_status(view->evictor, NULL),
                         "system", inspection_json(&inspections[0]), "pods", pods);
}

/* How the kubelet and the kernel's OOM killer would rank a pod. There is one for each inspection. */
typedef struct OtherRanks {
        int64_t kubelet_position, oom_score;
} OtherRanks;

static int64_t kernel_position(const OtherRanks *ranks, size_t count, const OtherRanks *own) {
        int64_t position = 1;

        for (size_t i = 0; i < count; i++)
                position += ranks[i].oom_score > own->oom_score;
        return position;
}

static json_t *ranked_pod(const MemoryStats *inspection, const Candidate *candidate, bool has_next,
                          RankOrder order, const OtherRanks *other, int64_t in_kernel) {
        bool exempt = candidate_is_exempt(candidate), compared = has_next && !exempt;
        RankKey key = compared ? ranking_deciding_key(candidate, candidate + 1, order) : RANK_KEY_EXEMPT;

        return json_build((JsonMembers){
                { "namespace", json_string(inspection->name.namespace) },
                { "name", json_string(inspection->name.name) },
                { "uid", json_string(inspection->name.uid) },
                { "priority", json_integer(candidate->priority) },
                { "requestBytes", json_integer(candidate->request) },
                { "usageBytes", json_integer(candidate->usage) },
                { "workingSetBytes", json_integer(candidate->working_set_bytes) },
                { "growthBytes", json_integer(candidate->growing ? candidate->growth_bytes : 0) },
                { "exempt", json_boolean(exempt) },
                { "decidingKey", compared ? json_string(rank_key_name(key)) : NULL },
                { "reason", compared ? json_string(rank_key_reason(key, order)) : NULL },
                { "kubeletPosition", exempt ? NULL : json_integer(other->kubelet_position) },
                { "kernelPosition", json_integer(in_kernel) },
                { "oomScore", json_integer(MAX(other->oom_score, 0)) },
        });
}

static json_t *report_rank(const MemoryView *view) {
        RankingKind ranking = evictor_status(view->evictor).rules.ranking;
        RankOrder order = ranking == RANKING_KUBELET ? ORDER_KUBELET : ORDER_EXHAUSTION;
        _cleanup_free_ MemoryStats *inspections = NULL;
        _cleanup_free_ OtherRanks *ranks = NULL;
        _cleanup_free_ Candidate *ranked = NULL;
        size_t count, n_ranked = 0;
        json_t *items;

        if (evictor_read_stats(view->evictor, &inspections, &count) < 0 ||
            !(ranks = calloc(count, sizeof(OtherRanks))) || !(ranked = calloc(count, sizeof(Candidate))))
                return NULL;

        for (size_t i = 0; i < count; i++) {
                ranks[i].oom_score = inspections[i].is_ranked ? cgroup_oom_score(inspections[i].cgroup) : -1;
                inspections[i].candidate.id = (int64_t) i;
                if (inspections[i].is_ranked)
                        ranked[n_ranked++] = inspections[i].candidate;
        }
        ranking_sort(ranked, n_ranked, ORDER_KUBELET);
        for (size_t i = 0; i < n_ranked; i++)
                ranks[ranked[i].id].kubelet_position = (int64_t) i + 1;
        ranking_sort(ranked, n_ranked, order);

        items = json_array();
        for (size_t i = 0; i < n_ranked; i++) {
                const OtherRanks *other = &ranks[ranked[i].id];

                json_append(&items, ranked_pod(&inspections[ranked[i].id], &ranked[i], i + 1 < n_ranked,
                                               order, other, kernel_position(ranks, count, other)));
        }
        return json_pack("{s:s, s:o}", "ranking", ranking_kind_names[ranking], "items", items);
}

/* A static pod is also found by its name without the node's as a suffix. */
static json_t *report_decisions(const MemoryView *view, const char *namespace, const char *pod) {
        _cleanup_free_ char *static_name = text_printf("%s-%s", strempty(pod), view->node_name);
        _cleanup_json_ json_t *records = history_records(view->history);
        json_t *items = records && static_name ? json_array() : NULL;

        FOREACH_JSON(record, records)
                if (!pod || decision_record_concerns(record, namespace, pod) ||
                    decision_record_concerns(record, namespace, static_name))
                        json_append(&items, json_incref(record));
        return json_pack("{s:o}", "items", items);
}

static int reply_decision(HttpRequest *request, const MemoryView *view, const char *id_text) {
        _cleanup_json_ json_t *records = history_records(view->history);
        int64_t id = 0;

        if (!records)
                return -ENOMEM;
        (void) text_to_int64(id_text, &id);
        FOREACH_JSON(record, records)
                if (json_get_integer(record, "id") == id)
                        return http_reply_json(request, json_incref(record));
        return http_reply_error(request, MHD_HTTP_NOT_FOUND,
                                "there is no decision %s; keelet keeps the last %i", id_text,
                                HISTORY_LENGTH);
}

static int reply_advice(HttpRequest *request, const MemoryView *view) {
        const char *text = http_parameter(request, "minWatched");
        usec_t min_watched = ADVICE_MIN_WATCHED_USEC;

        if (text && (duration_parse(text, &min_watched) < 0 || min_watched < 0))
                return http_reply_error(request, MHD_HTTP_BAD_REQUEST,
                                        "minWatched takes a time such as 30m or 24h");
        advisor_refresh(view->advisor);
        return http_reply_json(request, advice_to_json(view->advisor, min_watched));
}

bool is_memory_route(const char *path) {
        return TEXT_IN(path, ROUTE_MEMORY, ROUTE_RANK, ROUTE_DECISIONS, ROUTE_ADVICE, ROUTE_FINDINGS) ||
               startswith(path, ROUTE_DECISIONS "/");
}

int reply_memory_route(HttpRequest *request, const MemoryView *view, const char *path) {
        if (streq(path, ROUTE_MEMORY))
                return http_reply_json(request, report_memory(view));
        if (streq(path, ROUTE_RANK))
                return http_reply_json(request, report_rank(view));
        if (streq(path, ROUTE_ADVICE))
                return reply_advice(request, view);
        if (streq(path, ROUTE_FINDINGS))
                return http_reply_json(
                        request, json_pack("{s:o}", "items", store_findings(advisor_store(view->advisor))));
        if (streq(path, ROUTE_DECISIONS))
                return http_reply_json(
                        request, report_decisions(view, http_parameter(request, "namespace") ?: "default",
                                                  http_parameter(request, "pod")));
        return reply_decision(request, view, path + strlen(ROUTE_DECISIONS "/"));
}
