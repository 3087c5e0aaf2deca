/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The main thread's side of the evictor. As the only writer of the table and the settings, it reads those
 * without the lock. */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "pressure/evictor-internal.h"

static pthread_mutex_t *lock(Evictor *evictor) {
        (void) pthread_mutex_lock(&evictor->lock);
        return &evictor->lock;
}
DEFINE_CLEANUP(pthread_mutex_t *, pthread_mutex_unlock)
#define LOCK_UNTIL_RETURN(evictor) \
        _cleanup_(pthread_mutex_unlockp) __attribute__((unused)) pthread_mutex_t *_held = lock(evictor)

static void set_controls(Evictor *evictor, const EvictorSettings *settings, bool stopping) {
        LOCK_UNTIL_RETURN(evictor);

        evictor->settings = *settings;
        evictor->stopping = stopping;
        (void) eventfd_write(evictor->wake_fd, 1);
}

static void stop(Evictor *evictor) {
        if (evictor->started) {
                EvictorSettings settings = evictor->settings;

                set_controls(evictor, &settings, /* stopping= */ true);
                (void) pthread_join(evictor->thread, NULL);
        }
        evictor->started = false;
        evictor->sensor = sensor_free(evictor->sensor);
        cgroup_meter_close(&evictor->tree_meter);
        node_meter_close(&evictor->node_meter);
}

static int start(Evictor *evictor, const EvictorSettings *settings) {
        int r;

        r = directory_make(EVICTION_NOTES_DIR, 0700);
        if (r >= 0)
                r = cgroup_meter_open(&evictor->tree_meter, &settings->tree);
        if (r >= 0)
                r = node_meter_open(&evictor->node_meter);
        if (r < 0)
                return r;

        evictor->sensor = sensor_new(settings->sensor, &settings->tree);
        if (!evictor->sensor)
                return -ENOMEM;

        set_controls(evictor, settings, /* stopping= */ false);
        r = pthread_create(&evictor->thread, NULL, evictor_run, evictor);
        evictor->started = r == 0;
        return -r;
}

int evictor_configure(Evictor *evictor, const EvictorSettings *settings) {
        int r;

        if (evictor->started && settings->sensor == evictor->settings.sensor &&
            streq(settings->tree.text, evictor->settings.tree.text) &&
            !cgroup_meter_is_orphaned(&evictor->tree_meter)) {
                set_controls(evictor, settings, /* stopping= */ false);
                return 0;
        }

        stop(evictor);
        r = start(evictor, settings);
        if (r < 0) {
                stop(evictor);
                return r;
        }

        if (sensor_kind(evictor->sensor) == SENSOR_BPF)
                log_info("Watching memory with the BPF sensor.");
        else
                log_full(settings->sensor == SENSOR_BPF ? LOG_WARNING : LOG_INFO, 0, NULL,
                         "Watching memory with the fallback sensor, because %s.",
                         sensor_reason(evictor->sensor));
        return 0;
}

static Watched *watched_free(Watched *watched) {
        if (!watched)
                return NULL;

        cgroup_meter_close(&watched->meter);
        safe_close(watched->kill_fd);
        free(watched);
        return NULL;
}
DEFINE_CLEANUP(Watched *, watched_free)

/* Allocating and freeing happen outside the lock, where they may take as long as they like. */
static int make_room(Evictor *evictor) {
        size_t capacity = 2 * evictor->capacity + 16;
        _cleanup_free_ Candidate *candidates = NULL, *old_candidates = NULL;
        _cleanup_free_ Watched **pods = NULL, **old_pods = NULL;

        if (evictor->n_pods < evictor->capacity)
                return 0;

        pods = reallocarray(NULL, capacity, sizeof(Watched *));
        candidates = reallocarray(NULL, capacity, sizeof(Candidate));
        if (!pods || !candidates)
                return -ENOMEM;

        /* Written to, so that the thread never takes the first fault on a page. */
        for (size_t i = 0; i < capacity; i++) {
                pods[i] = i < evictor->n_pods ? evictor->pods[i] : NULL;
                candidates[i] = (Candidate){ .id = i };
        }

        LOCK_UNTIL_RETURN(evictor);
        old_pods = evictor->pods;
        old_candidates = evictor->candidates;
        evictor->pods = TAKE_PTR(pods);
        evictor->candidates = TAKE_PTR(candidates);
        evictor->capacity = capacity;
        return 0;
}

int evictor_watch(Evictor *evictor, const WatchRequest *request, Watched **ret) {
        _cleanup_(watched_freep) Watched *watched = malloc(sizeof(Watched));
        int r;

        if (!watched)
                return -ENOMEM;
        *watched = (Watched){
                .uid = request->uid,
                .name = request->name,
                .owner = request->owner,
                .priority = request->priority,
                .request_bytes = request->request_bytes,
                .grace = request->grace,
                .meter = CGROUP_METER_CLOSED,
                .kill_fd = cgroup_open(request->cgroup, "cgroup.kill", O_WRONLY),
        };

        r = watched->kill_fd < 0 ? watched->kill_fd : cgroup_meter_open(&watched->meter, request->cgroup);
        if (r >= 0)
                r = make_room(evictor);
        if (r < 0)
                return r;

        growth_update(&watched->growth, cgroup_meter_usage(&watched->meter), 0, 0);
        if (request->eviction) {
                usec_t used = CLAMP(clock_realtime() - request->eviction->time, 0, watched->grace);

                watched->eviction = *request->eviction;
                watched->fate = FATE_IN_GRACE;
                watched->kill_at = clock_monotonic() + watched->grace - used;
        }

        LOCK_UNTIL_RETURN(evictor);
        *ret = evictor->pods[evictor->n_pods++] = TAKE_PTR(watched);
        return 0;
}

static void remove_from_table(Evictor *evictor, const Watched *watched) {
        LOCK_UNTIL_RETURN(evictor);
        size_t kept = 0;

        for (size_t i = 0; i < evictor->n_pods; i++)
                if (evictor->pods[i] != watched)
                        evictor->pods[kept++] = evictor->pods[i];
        evictor->n_pods = kept;
}

Watched *evictor_unwatch(Evictor *evictor, Watched *watched) {
        if (watched)
                remove_from_table(evictor, watched);
        return watched_free(watched);
}

bool evictor_was_evicted(Evictor *evictor, const Watched *watched, Eviction *ret) {
        LOCK_UNTIL_RETURN(evictor);

        if (watched->fate != FATE_RUNNING)
                *ret = watched->eviction;
        return watched->fate != FATE_RUNNING;
}

bool watched_is_orphaned(const Watched *watched) {
        return cgroup_meter_is_orphaned(&watched->meter);
}

int64_t watched_usage(const Watched *watched) {
        return cgroup_meter_usage(&watched->meter);
}

static EvictorStatus copy_status(Evictor *evictor) {
        LOCK_UNTIL_RETURN(evictor);

        return evictor->status;
}

EvictorStatus evictor_status(Evictor *evictor) {
        EvictorStatus status = copy_status(evictor);

        status.sensor = evictor->sensor;
        status.threshold_bytes = evictor->settings.threshold_bytes;
        for (Scope scope = 0; scope < SCOPE_COUNT && evictor->started; scope++)
                (void) evictor_measure(evictor, scope, &status.available_bytes[scope]);
        return status;
}

/* Returns when they were last sampled. */
static usec_t copy_pods(Evictor *evictor, Watched *copies) {
        LOCK_UNTIL_RETURN(evictor);

        for (size_t i = 0; i < evictor->n_pods; i++)
                copies[i] = *evictor->pods[i];
        return evictor->sampled_at;
}

/* Runs the thread's own code on copies, so that asking neither delays an eviction nor changes one. */
int evictor_rank(Evictor *evictor, Candidate **ret, size_t *ret_count) {
        size_t count = evictor->n_pods;
        _cleanup_free_ Candidate *candidates = calloc(count + 1, sizeof(Candidate));
        _cleanup_free_ Watched *copies = calloc(count + 1, sizeof(Watched));
        _cleanup_free_ Watched **pods = calloc(count + 1, sizeof(Watched *));
        usec_t sampled_at;

        if (!candidates || !copies || !pods)
                return -ENOMEM;
        for (size_t i = 0; i < count; i++)
                pods[i] = &copies[i];

        sampled_at = copy_pods(evictor, copies);
        watched_sample(pods, count, clock_monotonic() - sampled_at, candidates);
        *ret_count = watched_rank(pods, count, candidates);
        *ret = TAKE_PTR(candidates);
        return 0;
}

void *evictor_owner(const Evictor *evictor, const Candidate *candidate) {
        return evictor->pods[candidate->id]->owner;
}

static int on_news(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Evictor *evictor = userdata;
        eventfd_t count;

        (void) eventfd_read(fd, &count);
        evictor->on_news(evictor->userdata);
        return 0;
}

Evictor *evictor_free(Evictor *evictor) {
        if (!evictor)
                return NULL;

        stop(evictor);
        sd_event_source_disable_unref(evictor->news_source);
        safe_close(evictor->wake_fd);
        safe_close(evictor->news_fd);
        (void) pthread_mutex_destroy(&evictor->lock);
        free(evictor->pods);
        free(evictor->candidates);
        free(evictor);
        return NULL;
}
DEFINE_CLEANUP(Evictor *, evictor_free)

int evictor_new(sd_event *event, TimerHandler handler, void *userdata, Evictor **ret) {
        _cleanup_(evictor_freep) Evictor *evictor = malloc(sizeof(Evictor));
        pthread_mutexattr_t attributes;
        int r;

        if (!evictor)
                return -ENOMEM;
        *evictor = (Evictor){
                .tree_meter = CGROUP_METER_CLOSED,
                .node_meter = NODE_METER_CLOSED,
                .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                .news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                .status.kill_time = KILL_TIME_INITIAL,
                .on_news = handler,
                .userdata = userdata,
        };

        (void) pthread_mutexattr_init(&attributes);
        (void) pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
        r = -pthread_mutex_init(&evictor->lock, &attributes);
        (void) pthread_mutexattr_destroy(&attributes);
        if (r >= 0 && (evictor->wake_fd < 0 || evictor->news_fd < 0))
                r = negative_errno();
        if (r >= 0)
                r = sd_event_add_io(event, &evictor->news_source, evictor->news_fd, EPOLLIN, on_news,
                                    evictor);
        /* Ahead of the exits that an eviction causes, which would otherwise look like crashes. */
        if (r >= 0)
                r = sd_event_source_set_priority(evictor->news_source, SD_EVENT_PRIORITY_IMPORTANT);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(evictor);
        return 0;
}
