/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "advice/advisor.h"

#include "advice/advisor-internal.h"
#include "base/log.h"

#define SAVE_USEC (10 * USEC_PER_MINUTE)

/* A runtime needs about this much to start a container. */
#define CONTAINER_LEAST_BYTES (16 * MIB)

static void sample_node(Advisor *advisor, usec_t now) {
        const Machine *machine = advisor->context.machine;
        const NodeSample *node = &advisor->node;
        int64_t huge_pages = 0, peak;

        if (!evictor_sample_node(advisor->context.evictor, &advisor->node))
                return;
        timeline_set(&advisor->headroom, now, node->headroom_bytes);
        timeline_set(&advisor->host_usage, now, node->host_bytes);
        timeline_set(&advisor->host_charged, now, node->host_bytes + node->services.cache_bytes);
        if (!advisor->reservation)
                return;

        /* Huge pages are a resource of their own. Of the services' cache, only their programs count as
         * needed: the rest is mostly the images that the runtime unpacked. */
        for (size_t i = 0; i < machine->n_hugepages; i++)
                huge_pages += machine->hugepages[i].total_bytes;
        peak = MAX(node->host_peak_bytes - huge_pages, 0);
        usage_history_set_resources(&advisor->reservation->history, node->reserved_bytes, 0);
        stored_usage_add(advisor->reservation,
                         (UsagePeriod){
                                 .sampled = now - advisor->sampled_at,
                                 .peak_bytes = peak,
                                 .mean_bytes = MAX(node->host_bytes - huge_pages, 0),
                                 .cache_bytes = node->services.mapped_cache_bytes,
                                 .needed_bytes = peak + node->services.mapped_cache_bytes,
                         },
                         now);
        advisor->sampled_at = now;
}

static json_t *find_in_record(const json_t *record, const AdvisedPod *pod) {
        FOREACH_JSON(entry, json_object_get(record, "pods"))
                if (streq(json_get_string(entry, "uid"), pod->spec->metadata.uid))
                        return entry;
        return NULL;
}

/* All pods are sampled before any is examined, since a finding about one names the others. */
static void sample(Advisor *advisor, bool always) {
        usec_t now = clock_monotonic();

        sample_node(advisor, now);
        FOREACH_TAILQ(pod, &advisor->pods, pods)
                advised_pod_sample(advisor, pod, always, now);
        FOREACH_TAILQ(pod, &advisor->pods, pods)
                advisor_examine(advisor, pod, now);
        log_links_done(&advisor->links);
}

static void save_if_due(Advisor *advisor) {
        if (clock_monotonic() >= advisor->save_due && store_save(&advisor->store))
                advisor->save_due = clock_monotonic() + SAVE_USEC;
}

static void on_sample_due(void *userdata) {
        sample(userdata, /* always= */ false);
        save_if_due(userdata);
}

void advisor_refresh(Advisor *advisor) {
        sample(advisor, /* always= */ true);
        save_if_due(advisor);
}

static AdvisedPod *find_pod(const Advisor *advisor, const EvictorPod *watched) {
        FOREACH_TAILQ(pod, &advisor->pods, pods)
                if (pod->watched == watched)
                        return pod;
        return NULL;
}

static void on_watch(void *userdata, EvictorPod *watched, const CgroupPath *cgroup, PodSpec *spec) {
        AdvisedPod *pod = find_pod(userdata, watched);

        if (pod && pod->n_containers == spec->containers.count)
                advised_pod_set_spec(pod, spec);
        else if (!pod && spec->containers.count > 0 && !advised_pod_new(userdata, watched, cgroup, spec))
                (void) log_oom();
}

static void on_unwatch(void *userdata, EvictorPod *watched) {
        Advisor *advisor = userdata;
        AdvisedPod *pod = find_pod(advisor, watched);

        if (!pod)
                return;
        advised_pod_sample(advisor, pod, /* always= */ true, clock_monotonic());
        advisor_examine(advisor, pod, pod->sampled_at);
        log_links_done(&advisor->links);
        FOREACH_ADVISED_CONTAINER(container, pod)
                store_release(&advisor->store, container->stored);
        store_release(&advisor->store, pod->overhead);
        TAILQ_REMOVE(&advisor->pods, pod, pods);
        advised_pod_free(pod);
}

/* The eviction counts for the container that grew, or else for the one that is furthest above
 * its request. */
static void count_eviction(Advisor *advisor, AdvisedPod *pod, bool was_growing, usec_t now) {
        AdvisedContainer *blamed = was_growing ? advised_pod_growing_container(pod) : NULL,
                         *largest = pod->containers;
        int64_t most = INT64_MIN;

        FOREACH_ADVISED_CONTAINER(container, pod) {
                int64_t excess = container->peak_bytes -
                                 (container->stored ? container->stored->history.request_bytes : 0);

                if (excess > most) {
                        most = excess;
                        largest = container;
                }
        }
        blamed = blamed ?: largest;
        advised_container_add(advisor, pod, blamed,
                              &(UsagePeriod){
                                      .peak_bytes = blamed->peak_bytes,
                                      .needed_bytes = blamed->peak_bytes,
                                      .evictions = 1,
                                      .killed_at_bytes = was_growing ? blamed->peak_bytes : 0,
                              },
                              now);
        advisor->save_due = 0;
}

static json_t *host_to_json(const StoredUsage *reservation) {
        return json_build((JsonMembers){
                { "reservedBytes", json_integer(reservation->history.request_bytes) },
                { "neededBytes", json_integer(usage_history_total(&reservation->history).needed_bytes) },
        });
}

/* Only the pods that played a part are sampled, since the victims' termination waits for this. A victim may
 * be dead by now, so the timeline ends with the record's own figures. */
static void on_record(void *userdata, json_t *record) {
        const json_t *shortage = json_object_get(record, "shortage");
        const json_t *scope =
                json_object_get(json_object_get(record, "situation"), json_get_string(shortage, "scope"));
        usec_t now = clock_monotonic();
        Advisor *advisor = userdata;
        AdvisedPod *victim = NULL;

        sample_node(advisor, now);
        timeline_set(&advisor->headroom, now, json_get_integer(scope, "available"));
        FOREACH_TAILQ(pod, &advisor->pods, pods) {
                const json_t *entry = find_in_record(record, pod);
                bool is_victim = json_object_get(entry, "victim"),
                     is_growing = json_object_get(entry, "grower");

                if (!is_victim && !is_growing)
                        continue;
                advised_pod_sample(advisor, pod, /* always= */ true, now);
                advisor_examine(advisor, pod, now);
                timeline_set(&pod->usage, now, json_get_integer(entry, "usage"));
                timeline_set(&pod->charged, now, json_get_integer(entry, "chargedBytes"));
                if (is_victim && !json_object_get(record, "observed"))
                        count_eviction(advisor, pod, is_growing, now);
                victim = victim ?: is_victim ? pod : NULL;
        }
        log_links_done(&advisor->links);

        (void) json_object_set_new(
                record, "timeline",
                advisor_timeline(advisor, victim, streq(json_get_string(shortage, "kind"), "squeeze")));
        if (advisor->reservation)
                (void) json_object_set_new(record, "host", host_to_json(advisor->reservation));
}

const Store *advisor_store(const Advisor *advisor) {
        return &advisor->store;
}

Advice advisor_advise(const Advisor *advisor, const StoredUsage *usage) {
        bool is_container = !isempty(usage->target.container);

        return usage_advice(&usage->history, &(AdviceRules){ is_container ? CONTAINER_LEAST_BYTES : MIB,
                                                             is_container && advisor->has_lru_gen });
}

Advisor *advisor_free(Advisor *advisor) {
        if (!advisor)
                return NULL;

        (void) evictor_subscribe(advisor->context.evictor, NULL);
        advisor->context.on_event = NULL;
        sample(advisor, /* always= */ false);
        store_done(&advisor->store);
        for (AdvisedPod *pod = TAILQ_FIRST(&advisor->pods), *next; pod; pod = next) {
                next = TAILQ_NEXT(pod, pods);
                advised_pod_free(pod);
        }
        return mfree(advisor);
}

static bool has_lru_gen(void) {
        _cleanup_free_ char *text = NULL;

        return file_read("/sys/kernel/mm/lru_gen/enabled", 64 * KIB, &text, NULL) >= 0 &&
               strtol(text, NULL, 16) != 0;
}

int advisor_new(const AdvisorContext *context, Advisor **ret) {
        usec_t now = clock_monotonic();
        Advisor *advisor = NEW(Advisor, .context = *context, .sampled_at = now, .save_due = now + SAVE_USEC,
                               .has_lru_gen = has_lru_gen());

        if (!advisor)
                return -ENOMEM;
        TAILQ_INIT(&advisor->pods);
        store_init(&advisor->store, context->event, context->state_directory);
        advisor->reservation = store_acquire(&advisor->store, &(Target){ "Node" });

        *ret = advisor;
        return evictor_subscribe(context->evictor, &(EvictorSubscriber){ on_watch, on_unwatch, on_sample_due,
                                                                         on_record, advisor });
}
