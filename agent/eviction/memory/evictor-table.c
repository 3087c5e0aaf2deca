/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The evictor's table of pods, from the main thread. As the only writer of the table itself, it reads that
 * without the lock. Allocating and freeing happen outside the lock, where they may take as long as they
 * like. */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "cgroup/sizing.h"
#include "eviction/memory/evictor-internal.h"

EvictorPod *watched_free(EvictorPod *watched) {
        if (!watched)
                return NULL;

        tracker_close(&watched->tracker);
        safe_close(watched->kill_fd);
        free(watched);
        return NULL;
}
DEFINE_CLEANUP(EvictorPod *, watched_free)

static int make_room(Evictor *evictor) {
        size_t capacity = 2 * evictor->capacity + 16;
        _cleanup_free_ Candidate *candidates = NULL, *old_candidates = NULL;
        _cleanup_free_ EvictorPod **pods = NULL, **old_pods = NULL;

        if (evictor->n_pods < evictor->capacity)
                return 0;

        pods = reallocarray(NULL, capacity, sizeof(EvictorPod *));
        candidates = reallocarray(NULL, capacity, sizeof(Candidate));
        if (!pods || !candidates)
                return -ENOMEM;

        /* Written to, so that the thread never takes the first fault on a page. */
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

/* With a tmpfs of its own too, there is no telling whose the files are, and they are taken for the pod's. */
static bool reaches_host_tmpfs(const PodSpec *spec) {
        bool reaches = spec->host_ipc;

        FOREACH_ITEM(volume, spec->volumes) {
                if (volume->type == VOLUME_EMPTY_DIR && volume->medium)
                        return false;
                reaches = reaches || volume->type == VOLUME_HOST_PATH;
        }
        return reaches;
}

static EvictorPod *watched_new(const WatchRequest *request, int64_t id) {
        const PodSpec *spec = request->spec;
        const Metadata *metadata = &spec->metadata;
        EvictorPod *watched = malloc(sizeof(EvictorPod) + strlen(metadata->namespace) +
                                     strlen(metadata->name) + strlen(metadata->uid) + 3);
        char *name, *uid;

        if (!watched)
                return NULL;
        *watched = (EvictorPod){
                .id = id,
                .cgroup = *request->cgroup,
                .priority = pod_eviction_priority(spec, request->in_cluster),
                .request_bytes = quantity_to_units(pod_request(spec, RESOURCE_MEMORY)),
                .kubelet_request_bytes = pod_kubelet_request(spec, RESOURCE_MEMORY),
                .limit_bytes = quantity_to_units(pod_limit(spec, RESOURCE_MEMORY)),
                .reaches_host_tmpfs = reaches_host_tmpfs(spec),
                .grace = spec->grace_seconds * USEC_PER_SEC,
                .kill_fd = -EBADF,
                .tracker = TRACKER_CLOSED,
        };

        name = stpcpy(watched->texts, metadata->namespace) + 1;
        uid = stpcpy(name, metadata->name) + 1;
        (void) stpcpy(uid, metadata->uid);
        watched->name = (PodName){ watched->texts, name, uid };
        return watched;
}

static void take_eviction(EvictorPod *watched, const Eviction *eviction) {
        watched->eviction = *eviction;
        watched->fate = FATE_IN_GRACE;
        watched->kill_at = clock_monotonic() + eviction->grace -
                           CLAMP(clock_realtime() - eviction->time, 0, eviction->grace);
}

/* By the kernel's own counters, for each cause that has one. */
static void count_ooms(const Evictor *evictor, const EvictorPod *watched,
                       int64_t ooms[static CAUSE_MACHINE]) {
        const CgroupMeter *meter = &watched->tracker.meter;

        ooms[CAUSE_POD] = cgroup_meter_limit_hits(meter, METER_LOCAL_EVENTS).ooms;
        ooms[CAUSE_CONTAINER] = cgroup_meter_limit_hits(meter, METER_EVENTS).ooms - ooms[CAUSE_POD];
        ooms[CAUSE_TREE] = cgroup_meter_limit_hits(&evictor->tree.meter, METER_LOCAL_EVENTS).ooms;
}

int evictor_watch(Evictor *evictor, const WatchRequest *request, EvictorPod **ret) {
        _cleanup_(watched_freep) EvictorPod *watched = watched_new(request, ++evictor->last_id);
        int r;

        if (!watched)
                return -ENOMEM;
        if (!evictor->observes &&
            (watched->kill_fd = cgroup_open(request->cgroup, "cgroup.kill", O_WRONLY)) < 0)
                return watched->kill_fd;
        r = tracker_open(&watched->tracker, request->cgroup) ?: make_room(evictor);
        if (r < 0)
                return r;

        tracker_open_account(&watched->tracker, evictor->sensor, ACCOUNT_POD);
        count_ooms(evictor, watched, watched->ooms_seen);
        (void) evictor_pod_had_oom_kill(watched);
        if (request->eviction)
                take_eviction(watched, request->eviction);

        LOCK_UNTIL_RETURN(evictor);
        *ret = evictor->pods[evictor->n_pods++] = TAKE_PTR(watched);
        return 0;
}

/* Returns whether a record may still name it. */
static bool remove_from_table(Evictor *evictor, const EvictorPod *watched) {
        LOCK_UNTIL_RETURN(evictor);
        size_t kept = 0;

        for (size_t i = 0; i < evictor->n_pods; i++)
                if (evictor->pods[i] != watched)
                        evictor->pods[kept++] = evictor->pods[i];
        evictor->n_pods = kept;
        return evictor->n_recorded != evictor->n_collected;
}

EvictorPod *evictor_unwatch(Evictor *evictor, EvictorPod *watched) {
        bool is_needed = watched && remove_from_table(evictor, watched);

        if (watched)
                tracker_close_account(&watched->tracker, evictor->sensor);
        if (!is_needed)
                return watched_free(watched);

        watched->next_departed = evictor->departed;
        evictor->departed = watched;
        return NULL;
}

bool evictor_was_evicted(Evictor *evictor, const EvictorPod *watched, Eviction *ret) {
        LOCK_UNTIL_RETURN(evictor);

        if (watched->fate >= FATE_IN_GRACE)
                *ret = watched->eviction;
        return watched->fate >= FATE_IN_GRACE;
}

bool evictor_take_eviction(Evictor *evictor, EvictorPod *watched, const Eviction *eviction) {
        LOCK_UNTIL_RETURN(evictor);

        if (watched->fate >= FATE_IN_GRACE)
                return false;
        take_eviction(watched, eviction);
        (void) eventfd_write(evictor->wake_fd, 1);
        return true;
}

void evictor_set_request(Evictor *evictor, EvictorPod *watched, const PodSpec *spec) {
        int64_t request = quantity_to_units(pod_request(spec, RESOURCE_MEMORY)),
                kubelet_request = pod_kubelet_request(spec, RESOURCE_MEMORY),
                limit = quantity_to_units(pod_limit(spec, RESOURCE_MEMORY));

        LOCK_UNTIL_RETURN(evictor);
        watched->request_bytes = request;
        watched->limit_bytes = limit;
        watched->kubelet_request_bytes = kubelet_request;
}

void evictor_shorten_grace(Evictor *evictor, EvictorPod *watched, usec_t grace) {
        LOCK_UNTIL_RETURN(evictor);
        usec_t latest = clock_monotonic() + grace;

        /* The thread keeps looking at a victim that is in its grace, so it needs no waking. */
        if (watched->fate == FATE_IN_GRACE)
                watched->kill_at = MIN(watched->kill_at, latest);
}

bool evictor_pod_is_orphaned(const EvictorPod *watched) {
        return cgroup_meter_is_orphaned(&watched->tracker.meter);
}

int64_t evictor_pod_usage(const EvictorPod *watched) {
        return cgroup_meter_use(&watched->tracker.meter).unreclaimable_bytes;
}

bool evictor_pod_had_oom_kill(EvictorPod *watched) {
        int64_t before = watched->kills_seen;

        watched->kills_seen =
                MAX(before, cgroup_meter_limit_hits(&watched->tracker.meter, METER_EVENTS).kills);
        return watched->kills_seen > before;
}

bool evictor_last_oom_kill(Evictor *evictor, EvictorPod *watched, OomKill *ret) {
        const struct account *account = watched->tracker.account;
        int64_t ooms[CAUSE_MACHINE];
        Cause cause = 0;

        if (account && account->oom_kills[account->oom_cause % CAUSE_COUNT] > 0) {
                *ret = (OomKill){ account->oom_cause % CAUSE_COUNT,
                                  (int64_t) account->oom_limit_pages * sysconf(_SC_PAGESIZE) };
                return true;
        }

        /* Without the sensor, it was the innermost limit that has called for a kill since the last time. If
         * none has, that was the machine, unless the kill came before the watch. */
        count_ooms(evictor, watched, ooms);
        while (cause < CAUSE_MACHINE && ooms[cause] == watched->ooms_seen[cause])
                cause++;
        memcpy(watched->ooms_seen, ooms, sizeof(ooms));
        *ret = (OomKill){ .cause = cause };
        return cause < CAUSE_MACHINE || ooms[CAUSE_CONTAINER] + ooms[CAUSE_POD] + ooms[CAUSE_TREE] == 0;
}

/* Returns when they were last sampled. */
static usec_t copy_trackers(Evictor *evictor, Tracker *trackers, Inspection *inspections) {
        LOCK_UNTIL_RETURN(evictor);

        trackers[0] = evictor->system;
        for (size_t i = 0; i < evictor->n_pods; i++) {
                const EvictorPod *pod = evictor->pods[i];

                trackers[i + 1] = pod->tracker;
                inspections[i + 1] = (Inspection){
                        .name = pod->name,
                        .cgroup = &pod->cgroup,
                        .candidate = watched_candidate(pod),
                        .is_ranked = pod->fate < FATE_IN_GRACE,
                };
        }
        return evictor->sampled_at;
}

int evictor_inspect(Evictor *evictor, Inspection **ret, size_t *ret_count) {
        size_t count = evictor->n_pods + 1;
        _cleanup_free_ Inspection *inspections = calloc(count, sizeof(Inspection));
        _cleanup_free_ Tracker *trackers = calloc(count, sizeof(Tracker));
        int64_t total_rise = 0;
        usec_t elapsed;

        if (!inspections || !trackers)
                return -ENOMEM;
        elapsed = clock_monotonic() - copy_trackers(evictor, trackers, inspections);

        for (size_t i = 0; i < count; i++) {
                tracker_read(&trackers[i]);
                total_rise +=
                        i > 0 ? growth_rise(&trackers[i].growth, trackers[i].use.unreclaimable_bytes) : 0;
        }
        for (size_t i = 0; i < count; i++) {
                Inspection *inspection = &inspections[i];
                Tracker *tracker = &trackers[i];

                growth_update(&tracker->growth, tracker->use.unreclaimable_bytes, MAX(elapsed, 0),
                              total_rise);
                tracker_fill_candidate(tracker, &inspection->candidate);
                inspection->activity = tracker_activity(tracker, evictor->sensor);
                inspection->is_ranked = inspection->is_ranked && cgroup_meter_has_processes(&tracker->meter);
        }

        *ret = TAKE_PTR(inspections);
        *ret_count = count;
        return 0;
}
