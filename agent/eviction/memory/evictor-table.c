/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The evictor's table of pods, as the main thread uses it. The main thread is the table's only writer, so it
 * reads the table without the lock. It allocates and frees outside the lock, so that a slow allocation
 * cannot delay the eviction thread. */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "cgroup/sizing.h"
#include "eviction/memory/evictor-internal.h"
#include "eviction/memory/evictor.h"

EvictorPod *evictor_pod_free(EvictorPod *pod) {
        if (!pod)
                return NULL;

        tracker_close(&pod->tracker);
        safe_close(pod->kill_fd);
        return mfree(pod);
}
DEFINE_CLEANUP(EvictorPod *, evictor_pod_free)

static int grow_table(Evictor *evictor) {
        size_t capacity = 2 * evictor->capacity + 16;
        _cleanup_free_ Candidate *candidates = NULL, *old_candidates = NULL;
        _cleanup_free_ EvictorPod **pods = NULL, **old_pods = NULL;

        if (evictor->n_pods < evictor->capacity)
                return 0;

        pods = reallocarray(NULL, capacity, sizeof(EvictorPod *));
        candidates = reallocarray(NULL, capacity, sizeof(Candidate));
        if (!pods || !candidates)
                return -ENOMEM;

        /* Touch every page now, so that the eviction thread never takes the first fault on one. */
        for (size_t i = 0; i < capacity; i++) {
                pods[i] = i < evictor->n_pods ? evictor->pods[i] : NULL;
                candidates[i] = (Candidate){ .id = -1 };
        }

        LOCK_UNTIL_RETURN(evictor);
        old_pods = evictor->pods;
        old_candidates = evictor->candidates;
        evictor->pods = TAKE_PTR(pods);
        evictor->candidates = TAKE_PTR(candidates);
        evictor->capacity = capacity;
        return 0;
}

/* Whether the pod can write to a tmpfs of the host, through hostIPC or a hostPath. False if the pod has an
 * emptyDir in memory: its tmpfs usage is then assumed to be freed with the pod. */
static bool reaches_host_tmpfs(const PodSpec *spec) {
        bool reaches = spec->host_ipc;

        FOREACH_ITEM(volume, spec->volumes) {
                if (volume->type == VOLUME_EMPTY_DIR && volume->medium)
                        return false;
                reaches = reaches || volume->type == VOLUME_HOST_PATH;
        }
        return reaches;
}

static EvictorPod *evictor_pod_new(const WatchRequest *request, int64_t id) {
        const PodSpec *spec = request->spec;
        const Metadata *metadata = &spec->metadata;
        EvictorPod *pod = malloc(sizeof(EvictorPod) + strlen(metadata->namespace) + strlen(metadata->name) +
                                 strlen(metadata->uid) + 3);
        char *name, *uid;

        if (!pod)
                return NULL;
        *pod = (EvictorPod){
                .id = id,
                .cgroup = *request->cgroup,
                .priority = pod_eviction_priority(spec, request->in_cluster),
                .reaches_host_tmpfs = reaches_host_tmpfs(spec),
                .qos = pod_qos_class(spec),
                .grace = spec->grace_seconds * USEC_PER_SEC,
                .kill_fd = -EBADF,
                .tracker = TRACKER_CLOSED,
        };

        name = stpcpy(pod->texts, metadata->namespace) + 1;
        uid = stpcpy(name, metadata->name) + 1;
        (void) stpcpy(uid, metadata->uid);
        pod->name = (PodName){ pod->texts, name, uid };
        return pod;
}

static void take_eviction(EvictorPod *pod, const Eviction *eviction) {
        pod->eviction = *eviction;
        pod->state = VICTIM_IN_GRACE;
        pod->kill_at = clock_monotonic() + eviction->grace -
                       CLAMP(clock_realtime() - eviction->time, 0, eviction->grace);
}

/* Counts OOM events from memory.events, for each cause that has such a counter. */
static void count_ooms(const Evictor *evictor, const EvictorPod *pod, int64_t ooms[static CAUSE_MACHINE]) {
        const CgroupMeter *meter = &pod->tracker.meter;

        ooms[CAUSE_POD] = cgroup_meter_limit_hits(meter, METER_LOCAL_EVENTS).ooms;
        ooms[CAUSE_CONTAINER] = cgroup_meter_limit_hits(meter, METER_EVENTS).ooms - ooms[CAUSE_POD];
        ooms[CAUSE_TREE] = cgroup_meter_limit_hits(&evictor->tree.meter, METER_LOCAL_EVENTS).ooms;
}

int evictor_watch(Evictor *evictor, const WatchRequest *request, EvictorPod **ret) {
        _cleanup_(evictor_pod_freep) EvictorPod *pod = evictor_pod_new(request, ++evictor->last_id);
        int r;

        if (!pod)
                return -ENOMEM;
        if (!evictor->observes && (pod->kill_fd = cgroup_open(request->cgroup, "cgroup.kill", O_WRONLY)) < 0)
                return pod->kill_fd;
        r = tracker_open(&pod->tracker, request->cgroup) ?: grow_table(evictor);
        if (r < 0)
                return r;

        tracker_open_account(&pod->tracker, evictor->sensor, ACCOUNT_POD);
        count_ooms(evictor, pod, pod->ooms_seen);
        (void) evictor_pod_had_oom_kill(pod);
        evictor_set_request(evictor, pod, request->spec);
        if (request->eviction)
                take_eviction(pod, request->eviction);

        LOCK_UNTIL_RETURN(evictor);
        *ret = evictor->pods[evictor->n_pods++] = TAKE_PTR(pod);
        return 0;
}

/* Returns whether a pending record may still name the pod. */
static bool remove_from_table(Evictor *evictor, const EvictorPod *pod) {
        LOCK_UNTIL_RETURN(evictor);
        size_t kept = 0;

        for (size_t i = 0; i < evictor->n_pods; i++)
                if (evictor->pods[i] != pod)
                        evictor->pods[kept++] = evictor->pods[i];
        evictor->n_pods = kept;
        return evictor->n_recorded != evictor->n_collected;
}

EvictorPod *evictor_unwatch(Evictor *evictor, EvictorPod *pod) {
        bool is_needed;

        if (!pod)
                return NULL;
        if (evictor->subscriber.on_unwatch)
                evictor->subscriber.on_unwatch(evictor->subscriber.userdata, pod);

        is_needed = remove_from_table(evictor, pod);
        tracker_close_account(&pod->tracker, evictor->sensor);
        if (!is_needed)
                return evictor_pod_free(pod);

        pod->next_unwatched = evictor->unwatched;
        evictor->unwatched = pod;
        return NULL;
}

bool evictor_was_evicted(Evictor *evictor, const EvictorPod *pod, Eviction *ret) {
        LOCK_UNTIL_RETURN(evictor);

        if (pod->state >= VICTIM_IN_GRACE)
                *ret = pod->eviction;
        return pod->state >= VICTIM_IN_GRACE;
}

bool evictor_take_eviction(Evictor *evictor, EvictorPod *pod, const Eviction *eviction) {
        LOCK_UNTIL_RETURN(evictor);

        if (pod->state >= VICTIM_IN_GRACE)
                return false;
        take_eviction(pod, eviction);
        (void) eventfd_write(evictor->wake_fd, 1);
        return true;
}

void evictor_set_request(Evictor *evictor, EvictorPod *pod, PodSpec *spec) {
        int64_t request = quantity_to_units(pod_request(spec, RESOURCE_MEMORY)),
                kubelet_request = pod_kubelet_request(spec, RESOURCE_MEMORY),
                limit = quantity_to_units(pod_limit(spec, RESOURCE_MEMORY));

        if (evictor->subscriber.on_watch)
                evictor->subscriber.on_watch(evictor->subscriber.userdata, pod, &pod->cgroup, spec);

        LOCK_UNTIL_RETURN(evictor);
        pod->request_bytes = request;
        pod->limit_bytes = limit;
        pod->kubelet_request_bytes = kubelet_request;
}

void evictor_read_swap_limits(Evictor *evictor, EvictorPod *pod) {
        if (evictor->settings.machine.swap.bytes == 0)
                return;

        const SwapLimits limits = swap_limits_read(&pod->cgroup);
        LOCK_UNTIL_RETURN(evictor);
        tracker_set_swap_limits(&pod->tracker, &limits);
}

void evictor_shorten_grace(Evictor *evictor, EvictorPod *pod, usec_t grace) {
        LOCK_UNTIL_RETURN(evictor);
        usec_t latest = clock_monotonic() + grace;

        /* The thread polls a victim that is in its grace period, so it needs no waking. */
        if (pod->state == VICTIM_IN_GRACE)
                pod->kill_at = MIN(pod->kill_at, latest);
}

bool evictor_pod_is_orphaned(const EvictorPod *pod) {
        return cgroup_meter_is_removed(&pod->tracker.meter);
}

int64_t evictor_pod_usage(const EvictorPod *pod) {
        return cgroup_meter_use(&pod->tracker.meter).unreclaimable_bytes;
}

bool evictor_pod_had_oom_kill(EvictorPod *pod) {
        int64_t before = pod->kills_seen;

        pod->kills_seen = MAX(before, cgroup_meter_limit_hits(&pod->tracker.meter, METER_EVENTS).kills);
        return pod->kills_seen > before;
}

bool evictor_last_oom_kill(Evictor *evictor, EvictorPod *pod, OomKill *ret) {
        const struct account *account = pod->tracker.account;
        int64_t ooms[CAUSE_MACHINE];
        ReclaimCause cause = 0;

        if (account && account->oom_kills[account->oom_cause % CAUSE_COUNT] > 0) {
                *ret = (OomKill){ account->oom_cause % CAUSE_COUNT,
                                  (int64_t) account->oom_limit_pages * sysconf(_SC_PAGESIZE) };
                return true;
        }

        /* Without the BPF sensor, the cause is the innermost limit whose OOM count rose since the last call.
         * If none rose, the cause is the machine, unless the kill came before the pod was watched. */
        count_ooms(evictor, pod, ooms);
        while (cause < CAUSE_MACHINE && ooms[cause] == pod->ooms_seen[cause])
                cause++;
        memcpy(pod->ooms_seen, ooms, sizeof(ooms));
        *ret = (OomKill){ .cause = cause };
        return cause < CAUSE_MACHINE || ooms[CAUSE_CONTAINER] + ooms[CAUSE_POD] + ooms[CAUSE_TREE] == 0;
}

/* Returns when the trackers were last sampled. */
static usec_t copy_trackers(Evictor *evictor, Tracker *trackers, MemoryStats *items) {
        LOCK_UNTIL_RETURN(evictor);

        trackers[0] = evictor->system;
        for (size_t i = 0; i < evictor->n_pods; i++) {
                const EvictorPod *pod = evictor->pods[i];

                trackers[i + 1] = pod->tracker;
                items[i + 1] = (MemoryStats){
                        .name = pod->name,
                        .cgroup = &pod->cgroup,
                        .candidate = evictor_pod_candidate(pod),
                        .is_ranked = pod->state < VICTIM_IN_GRACE,
                };
        }
        return evictor->sampled_at;
}

int evictor_read_stats(Evictor *evictor, MemoryStats **ret, size_t *ret_count) {
        size_t count = evictor->n_pods + 1;
        _cleanup_free_ MemoryStats *items = calloc(count, sizeof(MemoryStats));
        _cleanup_free_ Tracker *trackers = calloc(count, sizeof(Tracker));
        int64_t total_rise = 0;
        usec_t elapsed;

        if (!items || !trackers)
                return -ENOMEM;
        elapsed = clock_monotonic() - copy_trackers(evictor, trackers, items);

        for (size_t i = 0; i < count; i++) {
                tracker_read(&trackers[i]);
                total_rise +=
                        i > 0 ? growth_rise(&trackers[i].growth, trackers[i].use.unreclaimable_bytes) : 0;
        }
        for (size_t i = 0; i < count; i++) {
                MemoryStats *item = &items[i];
                Tracker *tracker = &trackers[i];

                growth_update(&tracker->growth, tracker->use.unreclaimable_bytes, MAX(elapsed, 0),
                              total_rise);
                tracker_fill_candidate(tracker, &item->candidate);
                item->activity = tracker_reclaim_stats(tracker, evictor->sensor);
                item->is_ranked = item->is_ranked && cgroup_meter_has_processes(&tracker->meter);
        }

        *ret = TAKE_PTR(items);
        *ret_count = count;
        return 0;
}
