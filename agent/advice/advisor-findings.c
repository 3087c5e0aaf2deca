/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns an OOM kill, a stall or a leak into a finding and an event: what happened, who caused it, and what
 * to change. */
#include "advice/advisor-internal.h"
#include "advice/advisor.h"
#include "advice/cache.h"
#include "cgroup/sizing.h"
#include "eviction/decision-advice.h"
#include "eviction/decision-text.h"

/* Besides its subject, a timeline shows this many pods. */
#define TIMELINE_PODS 3

/* A pod has stalled if it read back this much in a sample's time, and lost this share of that time. */
#define STALL_MIN_BYTES MIB
#define STALL_SHARE 20

/* Whoever took less than this is not blamed for another pod's stall. */
#define TAKER_MIN_BYTES (16 * MIB)

typedef struct Finding {
        const char *reason;
        const AdvisedContainer *container; /* may be NULL */
        char message[768], advice[512];
        json_t *details; /* more members; taken over */
        bool with_cache; /* the timeline counts page cache */
        bool sends_event;
} Finding;

static const Timeline *timeline_of(const AdvisedPod *pod, bool with_cache) {
        return with_cache ? &pod->charged : &pod->usage;
}

static json_t *pod_identity(const AdvisedPod *pod) {
        const Metadata *metadata = &pod->spec->metadata;

        return json_pack("{s:s, s:s, s:s}", "namespace", metadata->namespace, "name", metadata->name, "uid",
                         metadata->uid);
}

static json_t *pod_line(AdvisedPod *pod, bool with_cache) {
        const AdvisedContainer *growing = advised_pod_growing_container(pod);
        json_t *line = pod_identity(pod);

        (void) json_object_set_new(line, "usage", timeline_points(timeline_of(pod, with_cache)));
        if (growing)
                (void) json_object_set_new(line, "container",
                                           json_string(advised_container_spec(pod, growing)->name));
        return line;
}

json_t *advisor_timeline(const Advisor *advisor, AdvisedPod *subject, bool with_cache) {
        const Timeline *host = with_cache ? &advisor->host_charged : &advisor->host_usage;
        AdvisedPod *most[TIMELINE_PODS + 1] = {};
        int64_t rises[TIMELINE_PODS + 1] = {}, least;
        json_t *lines = json_array();

        FOREACH_TAILQ(pod, &advisor->pods, pods) {
                int64_t rise = timeline_rise(timeline_of(pod, with_cache));

                for (size_t i = TIMELINE_PODS; pod != subject && i > 0 && rise > rises[i - 1]; i--) {
                        most[i] = most[i - 1];
                        rises[i] = rises[i - 1];
                        most[i - 1] = pod;
                        rises[i - 1] = rise;
                }
        }

        least = MAX(MAX(rises[0], subject ? timeline_rise(timeline_of(subject, with_cache)) : 0) / 10, MIB);
        if (subject)
                json_append(&lines, pod_line(subject, with_cache));
        for (size_t i = 0; i < TIMELINE_PODS && most[i] && rises[i] >= least; i++)
                json_append(&lines, pod_line(most[i], with_cache));
        if (timeline_rise(host) >= least)
                json_append(&lines, json_pack("{s:o}", "usage", timeline_points(host)));
        return timeline_to_json(&advisor->headroom, lines);
}

static void report(Advisor *advisor, AdvisedPod *pod, const Finding *finding) {
        const ContainerSpec *container =
                finding->container ? advised_container_spec(pod, finding->container) : NULL;
        _cleanup_json_ json_t *json = pod_identity(pod);
        char message[sizeof(finding->message) + sizeof(finding->advice)];

        (void) json_object_update_new(
                json, json_build((JsonMembers){
                              { "reason", json_string(finding->reason) },
                              { "container", container ? json_string(container->name) : NULL },
                              { "time", json_timestamp(clock_realtime()) },
                              { "message", json_string(finding->message) },
                              { "advice", json_string(finding->advice) },
                              { "timeline", advisor_timeline(advisor, pod, finding->with_cache) },
                      }));
        (void) json_object_update_new(json, finding->details);
        store_add_finding(&advisor->store, json);
        if (!finding->sends_event)
                return;

        advisor->save_due = 0;
        (void) TEXT_FORMAT(message, "%s %s", finding->message, finding->advice);
        if (advisor->context.on_event)
                advisor->context.on_event(advisor->context.userdata,
                                          &(Event){ &pod->spec->metadata, container, EVENT_WARNING,
                                                    finding->reason, message });
}

/* The container's own memory limit, or else the pod's, or 0. */
static int64_t limit_of(const AdvisedPod *pod, const AdvisedContainer *container) {
        const ResourceList *limits = &advised_container_spec(pod, container)->resources.bounds[BOUND_LIMIT];

        return quantity_to_units(resource_get(limits, RESOURCE_MEMORY))
                       ?: quantity_to_units(pod_limit(pod->spec, RESOURCE_MEMORY));
}

/* A container without a limit may still have memory.high, or cgroups of its own. */
static void describe_own_limit(int64_t limit_bytes, Finding *finding) {
        if (limit_bytes > 0)
                TEXT_APPEND(finding->message, "at its memory limit of %s.", bytes_format(limit_bytes).text);
        else
                TEXT_APPEND(finding->message, "at a memory limit within the pod.");
}

static QuantityText exact(int64_t bytes) {
        return quantity_format(quantity_from_bytes(bytes));
}

static void advise_on_container(const Advisor *advisor, const AdvisedPod *pod, bool at_own_limit,
                                Finding *finding) {
        const StoredUsage *stored = finding->container->stored;
        Advice advice = stored ? advisor_advise(advisor, stored) : (Advice){};
        int64_t limit = limit_of(pod, finding->container);

        at_own_limit = at_own_limit && limit > 0;
        if (at_own_limit && MAX(advice.limit_bytes, advice.request_bytes) > limit)
                TEXT_APPEND(finding->advice, "Raise its memory limit to at least %s, and its request to %s.",
                            exact(MAX(advice.limit_bytes, advice.request_bytes)).text,
                            exact(advice.request_bytes).text);
        else if (at_own_limit)
                TEXT_APPEND(finding->advice, "Raise its memory limit.");
        else if (stored && advice.request_bytes > stored->history.request_bytes)
                TEXT_APPEND(finding->advice, "Raise the memory request of container %s to %s.",
                            stored->target.container, exact(advice.request_bytes).text);
}

/* Whoever grew most, or failing that whoever churned through most memory, as a backup does. Says so in the
 * message, and returns the "takenBy". */
static json_t *describe_taker(const Advisor *advisor, const AdvisedPod *subject, Finding *finding) {
        int64_t most_rise = timeline_rise(&advisor->host_charged), most_churn = 0;
        const AdvisedPod *grower = NULL, *churner = NULL, *taker;

        FOREACH_TAILQ(pod, &advisor->pods, pods) {
                int64_t churn =
                        pod->sample.reclaim.total_charged_bytes - pod->previous.reclaim.total_charged_bytes;

                if (pod != subject && timeline_rise(&pod->charged) > most_rise) {
                        most_rise = timeline_rise(&pod->charged);
                        grower = pod;
                }
                if (pod != subject && churn > most_churn) {
                        most_churn = churn;
                        churner = pod;
                }
        }

        if (most_rise < TAKER_MIN_BYTES && most_churn < TAKER_MIN_BYTES)
                return NULL;
        if (most_rise >= TAKER_MIN_BYTES && !grower) {
                TEXT_APPEND(finding->message, " The memory went to the system's services, which grew by %s.",
                            bytes_format(most_rise).text);
                TEXT_APPEND(finding->advice, "%sRaise systemReserved, or limit the service that grew.",
                            isempty(finding->advice) ? "" : " ");
                return json_object();
        }

        taker = most_rise >= TAKER_MIN_BYTES ? grower : churner;
        if (most_rise >= TAKER_MIN_BYTES)
                TEXT_APPEND(finding->message, " The memory went to %s, which grew by %s.",
                            metadata_key(&taker->spec->metadata).text, bytes_format(most_rise).text);
        else
                TEXT_APPEND(finding->message,
                            " The memory went to %s, which took %s of new pages meanwhile.",
                            metadata_key(&taker->spec->metadata).text, bytes_format(most_churn).text);
        if (taker->sample.memory.charged_bytes >
            quantity_to_units(pod_request(taker->spec, RESOURCE_MEMORY)))
                TEXT_APPEND(finding->advice,
                            "%s%s is above its request: raise that, or give it a memory limit closer to it.",
                            isempty(finding->advice) ? "" : " ", metadata_key(&taker->spec->metadata).text);
        return pod_identity(taker);
}

/* Ranks the containers for an OOM kill whose victim the sensor did not name. */
static int likelihood_of_kill(const AdvisedContainer *container) {
        return container->has_ended ? 2 : container->has_run_unseen;
}

/* The container that the sensor names, or else the largest of the likeliest. */
static AdvisedContainer *find_killed(Advisor *advisor, AdvisedPod *pod) {
        AdvisedContainer *killed = advised_pod_find_owner(advisor, pod, pod->sample.oom_child);

        if (killed)
                return killed;

        killed = pod->containers;
        FOREACH_ADVISED_CONTAINER(container, pod) {
                int order = likelihood_of_kill(container) - likelihood_of_kill(killed);

                if (order > 0 || (order == 0 && container->peak_bytes > killed->peak_bytes))
                        killed = container;
        }
        return killed;
}

static void examine_oom_kill(Advisor *advisor, AdvisedPod *pod, usec_t now) {
        const LimitHits *before = &pod->previous.own_limits, *after = &pod->sample.own_limits;
        AdvisedContainer *killed = find_killed(advisor, pod);
        bool at_own_limit = after->ooms > before->ooms;
        int64_t limit = limit_of(pod, killed),
                usage = at_own_limit && limit > 0 ? limit : killed->peak_bytes;
        Finding finding = { "OOMKilled", killed, .sends_event = true };

        advised_container_add(advisor, pod, killed,
                              &(UsagePeriod){ .peak_bytes = usage,
                                              .needed_bytes = usage,
                                              .oom_kills = 1,
                                              .killed_at_bytes = usage },
                              now);
        TEXT_APPEND(finding.message, "The kernel killed container %s ",
                    advised_container_spec(pod, killed)->name);
        if (at_own_limit)
                describe_own_limit(limit, &finding);
        else
                TEXT_APPEND(finding.message, "at %s, because the pod tree or the machine was full.",
                            bytes_format(usage).text);

        advise_on_container(advisor, pod, at_own_limit, &finding);
        finding.details = json_build((JsonMembers){
                { "atOwnLimit", json_boolean(at_own_limit) },
                { "takenBy", at_own_limit || timeline_rise(&pod->usage) >= advisor->node.threshold_bytes
                                     ? NULL
                                     : describe_taker(advisor, pod, &finding) },
        });
        report(advisor, pod, &finding);
}

static void examine_stall(Advisor *advisor, AdvisedPod *pod, usec_t now) {
        const PodSample *before = &pod->previous, *after = &pod->sample;
        int64_t refaulted = after->reclaim.refaulted_bytes - before->reclaim.refaulted_bytes;
        usec_t stall = after->reclaim.stall - before->reclaim.stall;
        bool at_own_limit = after->own_limits.reclaims > before->own_limits.reclaims;
        bool repeats = after->distinct_share > 0 && after->distinct_share <= DISTINCT_SHARE_MAX;
        bool has_stalled = stall * STALL_SHARE >= MAX(pod->elapsed, USEC_PER_SEC);
        Finding finding = { at_own_limit ? "MemoryThrashing" : "MemoryStalled", pod->containers,
                            .with_cache = true };

        /* Reading a large file once under a limit is slow too, but a higher limit would not help. */
        if (refaulted < STALL_MIN_BYTES ||
            !(repeats || (has_stalled && (!at_own_limit || after->distinct_share <= 0))))
                return;

        FOREACH_ADVISED_CONTAINER(container, pod)
                if (container->refaulted_bytes > finding.container->refaulted_bytes)
                        finding.container = container;
        TEXT_APPEND(finding.message, "Container %s read back %s in %s, and stalled for %s, ",
                    advised_container_spec(pod, finding.container)->name, bytes_format(refaulted).text,
                    brief_duration(pod->elapsed).text, brief_duration(stall).text);
        if (at_own_limit)
                describe_own_limit(limit_of(pod, finding.container), &finding);
        else
                TEXT_APPEND(finding.message, "because the pod tree or the machine was full.");

        advise_on_container(advisor, pod, at_own_limit, &finding);
        finding.details = json_build((JsonMembers){
                { "refaultedBytes", json_integer(refaulted) },
                { "stallUsec", json_integer(stall) },
                { "takenBy", at_own_limit ? NULL : describe_taker(advisor, pod, &finding) },
        });
        finding.sends_event =
                pod->stall_reported_at == 0 || now - pod->stall_reported_at >= EVENT_REPEAT_USEC;
        if (finding.sends_event)
                pod->stall_reported_at = now;
        report(advisor, pod, &finding);
}

static void examine_leak(Advisor *advisor, AdvisedPod *pod, AdvisedContainer *container, usec_t now) {
        int64_t usage = container->reading.usage_bytes, limit = limit_of(pod, container);
        int64_t on_node = advisor->node.headroom_bytes - advisor->node.threshold_bytes;
        bool ends_at_limit = limit > 0 && limit - usage < on_node;
        Finding finding = { "MemoryLeak", container };
        Leak leak;

        if (!container->cgroup_name ||
            !leak_trend_find(&container->trend, ends_at_limit ? limit - usage : on_node, &leak))
                return;

        TEXT_APPEND(finding.message,
                    "Container %s has grown steadily by %s a minute for %s, to %s. At that rate ",
                    advised_container_spec(pod, container)->name,
                    bytes_format((int64_t) (leak.rate * 60)).text, duration_format(leak.observed).text,
                    bytes_format(usage).text);
        if (ends_at_limit)
                TEXT_APPEND(finding.message, "it reaches its memory limit of %s in %s.",
                            bytes_format(limit).text, duration_format(leak.time_left).text);
        else
                TEXT_APPEND(finding.message, "the node reaches its eviction threshold in %s.",
                            duration_format(leak.time_left).text);
        TEXT_APPEND(finding.advice, "Look for a leak, or restart the container before then.");

        finding.details = json_build((JsonMembers){
                { "bytesPerMinute", json_integer((int64_t) (leak.rate * 60)) },
                { "timeLeftUsec", json_integer(leak.time_left) },
                { "atOwnLimit", json_boolean(ends_at_limit) },
        });
        finding.sends_event = container->leak_reported_at == 0 ||
                              now - container->leak_reported_at >= EVENT_REPEAT_USEC ||
                              leak.time_left < container->reported_time_left / 4;
        if (finding.sends_event) {
                container->leak_reported_at = now;
                container->reported_time_left = leak.time_left;
        }
        report(advisor, pod, &finding);
}

void advisor_examine(Advisor *advisor, AdvisedPod *pod, usec_t now) {
        if (pod->sample.has_sensed_kills == pod->previous.has_sensed_kills &&
            pod->sample.own_limits.kills > pod->previous.own_limits.kills) {
                examine_oom_kill(advisor, pod, now);
                return;
        }
        examine_stall(advisor, pod, now);
        FOREACH_ADVISED_CONTAINER(container, pod)
                examine_leak(advisor, pod, container, now);
}
