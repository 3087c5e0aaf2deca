/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Samples one pod, and adds what its containers used to their histories. */
#include "advice/advisor-internal.h"
#include "advice/cache.h"
#include "eviction/memory/evictor.h"

/* The containers are read when the pod's memory has moved by this amount and by this share of it. */
#define MOVED_BYTES MIB
#define MOVED_DIVISOR 256
/* They are read this often in any case, since memory is freed, cache becomes active and CPU time is
 * throttled without a charge. */
#define READ_ALL_USEC (5 * USEC_PER_MINUTE)

/* A run of refaults is counted anew after this long, because a working set moves on. */
#define REFAULT_RUN_MAX_USEC (30 * USEC_PER_MINUTE)

static int64_t bound_of(const ContainerSpec *spec, Bound bound, const char *resource) {
        return quantity_to_units(resource_get(&spec->resources.bounds[bound], resource));
}

static void set_resources(const AdvisedPod *pod, const AdvisedContainer *container) {
        const ContainerSpec *spec = advised_container_spec(pod, container);

        if (container->stored)
                usage_history_set_resources(&container->stored->history,
                                            bound_of(spec, BOUND_REQUEST, RESOURCE_MEMORY),
                                            bound_of(spec, BOUND_LIMIT, RESOURCE_MEMORY));
}

void advised_pod_set_spec(AdvisedPod *pod, PodSpec *spec) {
        _cleanup_(pod_spec_unrefp) PodSpec *old = pod->spec;

        pod->spec = pod_spec_ref(spec);
        if (!pod_specs_same_resources(old, spec))
                FOREACH_ADVISED_CONTAINER(container, pod)
                        set_resources(pod, container);
}

AdvisedPod *advised_pod_new(Advisor *advisor, EvictorPod *watched, const CgroupPath *cgroup, PodSpec *spec) {
        AdvisedPod *pod = calloc(1, sizeof(AdvisedPod) + spec->containers.count * sizeof(AdvisedContainer));
        usec_t now = clock_monotonic();

        if (!pod)
                return NULL;
        *pod = (AdvisedPod){ .watched = watched,
                             .cgroup = cgroup,
                             .spec = pod_spec_ref(spec),
                             .sampled_at = now,
                             .overhead_bytes = -1,
                             .n_containers = spec->containers.count };
        TAILQ_INSERT_TAIL(&advisor->pods, pod, pods);

        (void) evictor_sample_pod(advisor->context.evictor, watched, /* always= */ true, &pod->sample);
        pod->was_running = pod->sample.memory.charged_bytes > 0;
        timeline_set(&pod->usage, now, pod->sample.memory.unreclaimable_bytes);
        timeline_set(&pod->charged, now, pod->sample.memory.charged_bytes);
        for (size_t i = 0; i < pod->n_containers && !pod->was_running; i++)
                timeline_set(&pod->containers[i].usage, now, 0);

        if (spec->runtime_class_name)
                pod->overhead = store_acquire(&advisor->store,
                                              &(Target){ "RuntimeClass", .name = spec->runtime_class_name });
        if (pod->overhead)
                usage_history_set_resources(
                        &pod->overhead->history,
                        quantity_to_units(resource_get(&spec->overhead, RESOURCE_MEMORY)), 0);
        return pod;
}

void advised_pod_free(AdvisedPod *pod) {
        FOREACH_ADVISED_CONTAINER(container, pod)
                free(container->cgroup_name);
        pod_spec_unref(pod->spec);
        free(pod);
}

void advised_container_add(Advisor *advisor, const AdvisedPod *pod, AdvisedContainer *container,
                           const UsagePeriod *stretch, usec_t now) {
        if (!container->stored) {
                _cleanup_(arena_done) Arena arena = {};
                const Target target =
                        container_target(&arena, pod->spec, advised_container_spec(pod, container));

                container->stored = arena.exhausted ? NULL : store_acquire(&advisor->store, &target);
                set_resources(pod, container);
        }
        if (container->stored)
                stored_usage_add(container->stored, *stretch, now);
}

static CgroupPath child_path(const AdvisedPod *pod, const char *name) {
        CgroupPath path;

        (void) TEXT_FORMAT(path.text, "%s/%s", pod->cgroup->text, name);
        return path;
}

AdvisedContainer *advised_pod_find_owner(Advisor *advisor, AdvisedPod *pod, const char *child) {
        FOREACH_ADVISED_CONTAINER(container, pod)
                if (streq(container->cgroup_name, child) ||
                    child_is_container(&advisor->links, child, &pod->spec->metadata,
                                       advised_container_spec(pod, container)->name))
                        return container;
        return NULL;
}

/* Gives each container the newest of the cgroups that its runs have, and returns the cgroups that are no
 * container's. */
static size_t map_children(Advisor *advisor, AdvisedPod *pod, Children *children) {
        size_t n_others = 0;

        FOREACH_ITEM(child, children->names) {
                const CgroupPath path = child_path(pod, *child);
                AdvisedContainer *owner = advised_pod_find_owner(advisor, pod, *child);

                if (!owner) {
                        n_others += !strstr(path.text, "conmon");
                        continue;
                }

                const CgroupPath known = child_path(pod, owner->cgroup_name ?: *child);
                if (owner->cgroup_name && cgroup_id(&known) >= cgroup_id(&path))
                        continue;
                owner->has_ended = owner->cgroup_name;
                (void) text_replace(&owner->cgroup_name, *child);
                owner->reading = (ContainerReading){};
                owner->before_refaults = (MemoryUse){};
        }
        return n_others;
}

/* What the pod's cgroups that are no container's use: the sandbox, and any monitor. */
static int64_t read_overhead(const AdvisedPod *pod, const Children *children) {
        int64_t bytes = 0;

        FOREACH_ITEM(child, children->names) {
                const CgroupPath path = child_path(pod, *child);
                bool is_container = false;

                FOREACH_ADVISED_CONTAINER(container, pod)
                        is_container = is_container || streq(container->cgroup_name, *child);
                bytes += is_container ? 0 : cgroup_unreclaimable_bytes(&path);
        }
        return bytes;
}

/* The BPF sensor has a growing pod read after each budget of charges. A memory.peak beyond that was page
 * cache that has been deleted since. */
static int64_t highest_possible_peak(const Advisor *advisor, const AdvisedPod *pod) {
        if (pod->sample.reclaim.total_charged_bytes == 0)
                return INT64_MAX;
        return pod->sample.peak_bytes + largest_charge_budget(advisor->node.headroom_bytes);
}

/* Returns what the container did since its last reading, apart from the usage. */
static UsagePeriod read_container(const Advisor *advisor, AdvisedPod *pod, AdvisedContainer *container) {
        const CgroupPath path = child_path(pod, container->cgroup_name);
        bool has_quota = bound_of(advised_container_spec(pod, container), BOUND_LIMIT, RESOURCE_CPU) > 0 ||
                         resource_find(&pod->spec->resources.bounds[BOUND_LIMIT], RESOURCE_CPU);
        ContainerReading before = container->reading, *after = &container->reading;

        if (!container_read(&path, pod->sample.may_swap, has_quota, after)) {
                free(TAKE_PTR(container->cgroup_name));
                container->has_ended = true;
                pod->mapped_children = 0;
                return (UsagePeriod){};
        }

        /* The counters of a container that was running already are from an unknown time. */
        if (pod->was_running && pod->read_at == 0) {
                before = *after;
                container->before_refaults = after->use;
        }
        container->peak_bytes = MAX(container->peak_bytes,
                                    MIN(peak_between(&before, after), highest_possible_peak(advisor, pod)));
        container->refaulted_bytes = after->use.refaulted_bytes - before.use.refaulted_bytes;
        container->cache_needed_bytes =
                cache_needed_bytes(&after->use, &container->before_refaults, pod->sample.distinct_share,
                                   advisor->context.machine->memory_bytes);
        return (UsagePeriod){ .cpu_periods = MAX(after->cpu_periods - before.cpu_periods, 0),
                              .throttled_periods =
                                      MAX(after->throttled_periods - before.throttled_periods, 0) };
}

/* Unless the sensor names the victims of OOM kills, only this shows a run between two samples. */
static void find_unseen_runs(Advisor *advisor, AdvisedPod *pod) {
        FOREACH_ADVISED_CONTAINER(container, pod) {
                uint32_t hash = log_links_hash(&advisor->links, &pod->spec->metadata,
                                               advised_container_spec(pod, container)->name);

                container->has_run_unseen = !container->cgroup_name && hash != container->links_hash;
                container->links_hash = hash;
        }
}

static void read_containers(Advisor *advisor, AdvisedPod *pod, usec_t now) {
        _cleanup_(children_done) Children children = {};
        int64_t refaulted = pod->sample.reclaim.refaulted_bytes - pod->previous.reclaim.refaulted_bytes;
        usec_t stall = pod->sample.reclaim.stall - pod->previous.reclaim.stall;
        bool all_found = true;

        /* A container's link may come after its cgroup, so the search is repeated while more than a sandbox
         * is left over. */
        children_list(pod->cgroup, &children);
        if (children.signature != pod->mapped_children)
                pod->mapped_children = map_children(advisor, pod, &children) <= 1 ? children.signature : 0;

        FOREACH_ADVISED_CONTAINER(container, pod) {
                UsagePeriod stretch =
                        container->cgroup_name ? read_container(advisor, pod, container) : (UsagePeriod){};

                if (refaulted > 0 && stall > 0)
                        stretch.stall =
                                (usec_t) ((double) stall *
                                          CLAMP((double) container->refaulted_bytes / (double) refaulted, 0,
                                                1));
                if (container->cgroup_name)
                        advised_container_add(advisor, pod, container, &stretch, now);
                else if (advised_container_spec(pod, container)->kind != CONTAINER_INIT)
                        all_found = false;
        }
        if (!pod->sample.has_sensed_kills && pod->n_containers > 1)
                find_unseen_runs(advisor, pod);
        if (pod->overhead)
                pod->overhead_bytes =
                        all_found && pod->mapped_children != 0 ? read_overhead(pod, &children) : -1;
        if (advisor->context.machine->swap.bytes > 0)
                evictor_read_swap_limits(advisor->context.evictor, pod->watched);

        pod->at_reading = pod->sample;
        pod->read_at = now;
}

/* How much more than its known peak a container may have had. One whose cgroup is gone may have had
 * anything. */
static int64_t unseen_room(const AdvisedPod *pod, const AdvisedContainer *container) {
        if (container->has_ended || (!container->cgroup_name && pod->n_containers == 1))
                return INT64_MAX / 2 + container->peak_bytes;
        return container->reading.memory_peak_bytes - container->peak_bytes;
}

/* The eviction thread reads a growing pod more often than it is sampled, but only as a whole. What it saw
 * beyond the containers' own peaks goes to the one that had most room for it. */
static void share_out_peak(AdvisedPod *pod) {
        int64_t unexplained = pod->sample.peak_bytes - MAX(pod->sample.memory.unreclaimable_bytes,
                                                           pod->previous.memory.unreclaimable_bytes);
        int64_t beyond_containers = pod->sample.peak_bytes;
        AdvisedContainer *likeliest = pod->containers;

        FOREACH_ADVISED_CONTAINER(container, pod) {
                beyond_containers -= container->peak_bytes;
                if (unseen_room(pod, container) > unseen_room(pod, likeliest))
                        likeliest = container;
        }
        likeliest->peak_bytes +=
                MAX(MIN(MIN(unexplained, beyond_containers), unseen_room(pod, likeliest)), 0);
}

static bool has_moved(const AdvisedPod *pod) {
        const PodSample *now = &pod->sample, *then = &pod->at_reading;
        int64_t step = MAX(MOVED_BYTES, now->memory.charged_bytes / MOVED_DIVISOR);

        FOREACH_ADVISED_CONTAINER(container, pod)
                if (!container->cgroup_name &&
                    advised_container_spec(pod, container)->kind != CONTAINER_INIT)
                        return true;
        return llabs(now->memory.charged_bytes - then->memory.charged_bytes) >= step ||
               llabs(now->peak_bytes - then->memory.unreclaimable_bytes) >= step ||
               now->reclaim.refaulted_bytes != then->reclaim.refaulted_bytes ||
               now->own_limits.kills != then->own_limits.kills;
}

/* A run of refaults ends with a whole period between samples that has none. */
static void follow_refaults(AdvisedPod *pod, usec_t now) {
        bool has_refaulted = pod->sample.reclaim.refaulted_bytes != pod->previous.reclaim.refaulted_bytes;

        if (has_refaulted)
                pod->refaults_since = pod->refaults_since ?: now;
        if (has_refaulted ? now - pod->refaults_since < REFAULT_RUN_MAX_USEC
                          : pod->elapsed < SAMPLE_USEC / 2)
                return;

        pod->refaults_since = 0;
        evictor_reset_refaults(pod->watched);
        FOREACH_ADVISED_CONTAINER(container, pod)
                container->before_refaults = container->reading.use;
}

static void add_usage(Advisor *advisor, AdvisedPod *pod, AdvisedContainer *container, usec_t now) {
        const ContainerReading *reading = &container->reading;
        Leak leak;

        timeline_set(&container->usage, now, container->peak_bytes);
        if (container->has_ended)
                container->trend = (LeakTrend){};
        if (container->cgroup_name)
                leak_trend_add(&container->trend, now, reading->usage_bytes);
        if (container->cgroup_name && container->stored)
                container->stored->history.leak_bytes_per_minute =
                        leak_trend_find(&container->trend, /* room_bytes= */ 0, &leak)
                                ? (int64_t) (leak.rate * 60)
                                : 0;
        if (container->cgroup_name || container->has_ended)
                advised_container_add(
                        advisor, pod, container,
                        &(UsagePeriod){
                                .peak_bytes = container->peak_bytes,
                                .cache_bytes = container->cache_needed_bytes,
                                .needed_bytes = container->peak_bytes + container->cache_needed_bytes,
                                .charged_bytes = reading->use.charged_bytes,
                        },
                        now);
}

void advised_pod_sample(Advisor *advisor, AdvisedPod *pod, bool always, usec_t now) {
        pod->previous = pod->sample;
        pod->elapsed = now - pod->sampled_at;
        pod->sampled_at = now;

        /* The last readings stand for the time since they were taken. */
        FOREACH_ADVISED_CONTAINER(container, pod) {
                if (container->cgroup_name)
                        advised_container_add(advisor, pod, container,
                                              &(UsagePeriod){ .sampled = pod->elapsed,
                                                              .mean_bytes = container->reading.usage_bytes },
                                              now);
                container->peak_bytes = container->reading.usage_bytes;
                container->refaulted_bytes = 0;
                container->has_ended = container->has_run_unseen = false;
        }
        if (pod->overhead && pod->overhead_bytes >= 0)
                stored_usage_add(pod->overhead,
                                 (UsagePeriod){ .sampled = pod->elapsed,
                                                .peak_bytes = pod->overhead_bytes,
                                                .mean_bytes = pod->overhead_bytes,
                                                .needed_bytes = pod->overhead_bytes },
                                 now);

        always = always || pod->read_at == 0 || now - pod->read_at >= READ_ALL_USEC;
        if (!evictor_sample_pod(advisor->context.evictor, pod->watched, always, &pod->sample))
                pod->sample.peak_bytes = pod->sample.memory.unreclaimable_bytes;
        else if (always || has_moved(pod)) {
                read_containers(advisor, pod, now);
                share_out_peak(pod);
        }

        FOREACH_ADVISED_CONTAINER(container, pod)
                add_usage(advisor, pod, container, now);
        timeline_set(&pod->usage, now, pod->sample.peak_bytes);
        timeline_set(&pod->charged, now, MAX(pod->sample.memory.charged_bytes, pod->sample.peak_bytes));
        follow_refaults(pod, now);
}

AdvisedContainer *advised_pod_growing_container(AdvisedPod *pod) {
        AdvisedContainer *most = pod->containers;

        FOREACH_ADVISED_CONTAINER(container, pod)
                if (timeline_rise(&container->usage) > timeline_rise(&most->usage))
                        most = container;
        return timeline_rise(&most->usage) >= MIB ? most : NULL;
}
