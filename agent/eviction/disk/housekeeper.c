/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/housekeeper.h"

#include "base/log.h"
#include "eviction/disk/holders.h"
#include "eviction/disk/victims.h"
#include "eviction/selection.h"
#include "image/gc.h"
#include "logs/rotator.h"
#include "node/file-system.h"
#include "pod-state/container-gc.h"

#define INTERVAL_USEC (10 * USEC_PER_SEC)
#define SOON_USEC USEC_PER_SEC /* while a round waits for something */

/* containerd measures writable layers every 10 s. Figures from before the shortage would miss the pod that
 * caused it, so newer ones are waited for, this long at most. */
#define LAYER_PATIENCE_USEC (15 * USEC_PER_SEC)

typedef struct PressureState {
        bool is_met;
        usec_t last_met;
        usec_t short_since;  /* 0 while no threshold calls for action */
        DiskUsageScan *scan; /* the last of this shortage, which growth is measured from */
} PressureState;

/* The helper thread's while it runs. */
typedef struct DiskJob {
        char *node_path, *image_path; /* the second may be NULL */
        FileSystem node, images;
} DiskJob;

struct Housekeeper {
        HousekeeperContext context;
        Timer timer;
        usec_t started_at;

        Reading readings[SIGNAL_COUNT];
        ShortageKind told[SIGNAL_COUNT]; /* for victims_evict() */
        PressureState pressures[PRESSURE_COUNT];
        bool separate; /* images have a file system of their own */
        DiskJob job;
        Work *work;

        Reclaim reclaim;
        ImageGc images;
        DiskUsageScan *ranking_scan;
        DiskHolderScan *holder_scans[SIGNAL_COUNT];

        DiskUsageScan *limit_scan;
        usec_t limits_due;
        ShortageKind limits_told;

        LogRotator *rotator;
};

static void check_within(Housekeeper *keeper, usec_t delay) {
        timer_set_no_later(&keeper->timer, clock_monotonic() + delay);
}

static bool any_pod(const Housekeeper *keeper, bool (*test)(const PodState *pod, usec_t now), usec_t now) {

        FOREACH_POD_VIEW(pod, keeper->context.view->pods)
                if (test(pod->state, now))
                        return true;
        return false;
}

static void take_reading(Housekeeper *keeper, Signal signal, Availability stock, usec_t now) {
        reading_update(&keeper->readings[signal], signal, &keeper->context.node->config->eviction,
                       stock.capacity, stock.available, now);
        if (keeper->readings[signal].shortage.kind == SHORTAGE_NONE)
                keeper->told[signal] = SHORTAGE_NONE;
}

/* Tells of what the new readings changed, and returns the one to act on, if any. */
static const Reading *note_readings(Housekeeper *keeper, Pressure pressure, usec_t now) {
        const Reading *worst = readings_worst(keeper->readings, pressure);
        bool is_met = readings_show_pressure(keeper->readings, pressure);
        PressureState *state = &keeper->pressures[pressure];

        if (is_met)
                state->last_met = now;
        if (is_met != state->is_met)
                node_set_pressure(keeper->context.node, pressure, is_met, state->last_met);
        state->is_met = is_met;

        if (!worst && state->short_since > 0) {
                history_note_relief(keeper->context.history, pressure, now);
                state->scan = usage_scan_free(state->scan);
        }
        state->short_since = worst ? state->short_since ?: now : 0;

        if (worst && worst->shortage.kind == SHORTAGE_EXHAUSTION)
                victims_shorten_grace(&keeper->context, worst->situation.signal);
        return worst;
}

/* Takes over a complete census, and keeps it until the next one or the end of the shortage. */
static const DiskUsageScan *keep_scan(Housekeeper *keeper, Pressure pressure, DiskUsageScan *scan) {
        PressureState *state = &keeper->pressures[pressure];

        usage_scan_follow(scan, state->scan, keeper->readings, keeper->separate);
        usage_scan_free(state->scan);
        return state->scan = scan;
}

/* All on the loop: nothing here blocks, and a node that is out of process ids has none for a thread. */
static void check_pids(Housekeeper *keeper, usec_t now) {
        const Reading *reading;
        Outcome outcome;
        DiskUsageScan *scan;

        take_reading(keeper, SIGNAL_PIDS, pids_read(), now);
        reading = note_readings(keeper, PRESSURE_PIDS, now);
        if (!reading)
                return;
        if (any_pod(keeper, pod_is_releasing_pids, now)) {
                check_within(keeper, SOON_USEC);
                return;
        }

        node_event_threshold_met(keeper->context.node, SIGNAL_PIDS);
        scan = usage_scan_new(keeper->context.view, SCAN_TASKS);
        if (!scan)
                return;
        outcome = victims_evict(&keeper->context,
                                &(Occasion){ keep_scan(keeper, PRESSURE_PIDS, scan), reading },
                                &keeper->told[SIGNAL_PIDS]);
        if (outcome.evicted || outcome.is_deferred)
                check_within(keeper, SOON_USEC);
}

static bool enforce_limits(Housekeeper *keeper, const DiskUsageScan *scan) {
        const NodeView *view = keeper->context.view;

        return view->node->config->eviction.storage_limits && !view->node->exiting &&
               victims_evict(&keeper->context, &(Occasion){ scan, NULL, keeper->separate },
                             &keeper->limits_told)
                       .evicted;
}

static void on_limits_measured(void *userdata) {
        Housekeeper *keeper = userdata;
        _cleanup_(usage_scan_freep) DiskUsageScan *scan = TAKE_PTR(keeper->limit_scan);

        keeper->limits_due = clock_monotonic() + limit_walk_pause(scan->walk_time);
        if (scan->is_complete)
                (void) enforce_limits(keeper, scan);
}

static bool has_storage_limit(const PodState *pod, usec_t now) {
        return pod_has_storage_limit(pod->spec) && !pod_is_terminal(pod);
}

static void check_limits(Housekeeper *keeper, usec_t now) {
        if (!keeper->context.node->config->eviction.storage_limits || keeper->limit_scan ||
            now < keeper->limits_due || !any_pod(keeper, has_storage_limit, now))
                return;

        keeper->limit_scan = usage_scan_new(keeper->context.view, SCAN_LIMITS);
        if (keeper->limit_scan && usage_scan_start(keeper->limit_scan, 0, on_limits_measured, keeper) < 0)
                keeper->limit_scan = usage_scan_free(keeper->limit_scan);
}

static void collect_containers(Housekeeper *keeper, usec_t now) {

        FOREACH_POD_VIEW(pod, keeper->context.view->pods)
                keeper->context.actions->collect_containers(pod, now);
}

static void on_images_collected(void *userdata, size_t n_removed) {
        Housekeeper *keeper = userdata;

        if (n_removed > 0)
                keeper->reclaim.freed_at = clock_monotonic();
        check_within(keeper, 0);
}

static void on_ranking_measured(void *userdata) {
        Housekeeper *keeper = userdata;

        if (keeper->ranking_scan->is_complete && keeper->reclaim.last == RECLAIM_MEASURE)
                check_within(keeper, 0);
        else
                keeper->ranking_scan = usage_scan_free(keeper->ranking_scan);
}

static bool is_disk_short(const Reading *reading) {
        return signal_pressure(reading->situation.signal) == PRESSURE_DISK &&
               reading->shortage.kind != SHORTAGE_NONE;
}

/* Whether enough was written since a census that its figures for the writable layers could mislead. */
static bool is_outdated(const Housekeeper *keeper, const DiskUsageScan *scan, usec_t now) {
        for (const Reading *reading = keeper->readings; reading < keeper->readings + SIGNAL_COUNT;
             reading++) {
                Situation situation = reading->situation;

                situation.host_growth_rate =
                        rate_of(scan->available[situation.signal] - situation.gauges[SCOPE_NODE].available,
                                now - scan->read_at);
                if (is_disk_short(reading) && host_growth_matters(&situation, reading->shortage.threshold))
                        return true;
        }
        return false;
}

static void measure(Housekeeper *keeper, usec_t now) {
        const PressureState *state = &keeper->pressures[PRESSURE_DISK];
        usec_t age = now - (state->scan && is_outdated(keeper, state->scan, now) ? state->scan->read_at
                                                                                 : state->short_since);
        usec_t fresh_since = age < LAYER_PATIENCE_USEC ? clock_realtime() - age : 0;

        if (usage_scan_is_running(keeper->ranking_scan))
                return;
        usage_scan_free(keeper->ranking_scan);
        keeper->ranking_scan = usage_scan_new(keeper->context.view, SCAN_DISK);
        if (keeper->ranking_scan &&
            usage_scan_start(keeper->ranking_scan, fresh_since, on_ranking_measured, keeper) < 0)
                keeper->ranking_scan = usage_scan_free(keeper->ranking_scan);
}

static void find_holders(Housekeeper *keeper, Signal signal, int64_t id) {
        const NodeView *view = keeper->context.view;
        const char *path =
                signal_is_imagefs(signal) ? view->runtime->images.directory : view->node->config->root_dir;
        int r;

        if (!path || keeper->holder_scans[signal])
                return;
        r = disk_holder_scan_start(view->node->event, keeper->context.history, id, path,
                                   !signal_counts_bytes(signal), &keeper->holder_scans[signal]);
        if (r < 0)
                log_warning_errno(r, "Cannot find out what fills the file system of %s: %m", path);
}

/* False if no eviction can help with this reading's shortage. */
static bool evict_for_reading(Housekeeper *keeper, const DiskUsageScan *scan, const Reading *reading) {
        Signal signal = reading->situation.signal;
        Outcome outcome = victims_evict(&keeper->context, &(Occasion){ scan, reading, keeper->separate },
                                        &keeper->told[signal]);

        if (outcome.unmet_id > 0)
                find_holders(keeper, signal, outcome.unmet_id);
        if (outcome.evicted) {
                reclaim_note_victim(
                        &keeper->reclaim, reading,
                        pod_disk_usage_candidate(outcome.evicted, signal, keeper->separate).usage,
                        pod_disk_usage_in_layers(outcome.evicted, signal, keeper->separate));
                check_within(keeper, SOON_USEC);
        } else if (outcome.is_deferred) {
                reclaim_measure_again(&keeper->reclaim);
                check_within(keeper, SOON_USEC);
        }
        return outcome.evicted || outcome.is_deferred;
}

/* A pod that broke its own limit goes in place of one that only ranks first. */
static void evict_for_disk(Housekeeper *keeper, usec_t now) {
        const DiskUsageScan *scan = keep_scan(keeper, PRESSURE_DISK, TAKE_PTR(keeper->ranking_scan));

        keeper->reclaim.pause = 0;
        if (enforce_limits(keeper, scan)) {
                reclaim_note_container_gc(&keeper->reclaim, now);
                check_within(keeper, SOON_USEC);
                return;
        }

        /* A shortage that cannot be ended must not hide one that can. */
        for (ShortageKind kind = SHORTAGE_EXHAUSTION; kind >= SHORTAGE_SOFT; kind--)
                for (const Reading *reading = keeper->readings; reading < keeper->readings + SIGNAL_COUNT;
                     reading++)
                        if (is_disk_short(reading) && reading->shortage.kind == kind &&
                            evict_for_reading(keeper, scan, reading))
                                return;

        /* It may last for weeks, and must not keep the disk busy. */
        keeper->reclaim.pause = limit_walk_pause(scan->walk_time);
}

static void take_step(Housekeeper *keeper, ReclaimStep step, const Reading *reading, usec_t now) {
        Signal signal = reading->situation.signal;
        bool collects = !keeper->separate ||
                        keeper->readings[SIGNAL_IMAGEFS].shortage.kind != SHORTAGE_NONE ||
                        keeper->readings[SIGNAL_IMAGEFS_INODES].shortage.kind != SHORTAGE_NONE;

        switch (step) {
        case RECLAIM_REST:
                break;
        case RECLAIM_WAIT:
                check_within(keeper, SOON_USEC);
                break;
        case RECLAIM_CONTAINERS:
                node_event_threshold_met(keeper->context.node, signal);
                if (collects)
                        collect_containers(keeper, now);
                if (any_pod(keeper, pod_is_releasing_disk, now))
                        reclaim_note_container_gc(&keeper->reclaim, now);
                check_within(keeper, 0);
                break;
        case RECLAIM_IMAGES:
                if (collects)
                        image_gc_purge(&keeper->images, now);
                check_within(keeper, image_gc_is_purging(&keeper->images) ? SOON_USEC : 0);
                break;
        case RECLAIM_MEASURE:
                measure(keeper, now);
                check_within(keeper, SOON_USEC);
                break;
        case RECLAIM_EVICT:
                evict_for_disk(keeper, now);
                break;
        }
}

static void reclaim_disk(Housekeeper *keeper, const Reading *reading, usec_t now) {
        const NodeView *view = keeper->context.view;

        /* Without the runtime no pod can be removed, so an eviction would free nothing. */
        bool can_act = reading && view->runtime->ready && view->node->pods_listed && !view->node->exiting;
        const ReclaimFacts facts = {
                .now = now,
                .kind = can_act ? reading->shortage.kind : SHORTAGE_NONE,
                .available = reading ? reading->situation.gauges[SCOPE_NODE].available : 0,
                .has_risen = reading && reading->has_risen,
                .pods_releasing = any_pod(keeper, pod_is_releasing_disk, now),
                .removing_images = image_gc_is_purging(&keeper->images),
                .measuring = usage_scan_is_running(keeper->ranking_scan),
                .has_measurement = keeper->ranking_scan,
        };
        const DiskUsageScan *last = keeper->pressures[PRESSURE_DISK].scan;
        ReclaimStep step;

        if (last && is_outdated(keeper, last, now))
                keeper->reclaim.pause = 0;
        step = reclaim_next(&keeper->reclaim, &facts);
        if (can_act)
                take_step(keeper, step, reading, now);
        else if (!facts.measuring)
                keeper->ranking_scan = usage_scan_free(keeper->ranking_scan);
}

static int probe_disks(void *userdata, Error *error) {
        DiskJob *job = &((Housekeeper *) userdata)->job;

        job->node = file_system_read(job->node_path);
        job->images = job->image_path ? file_system_read(job->image_path) : (FileSystem){};
        return 0;
}

static void on_disks_probed(void *userdata, int result, const Error *error) {
        Housekeeper *keeper = userdata;
        const DiskJob *job = &keeper->job;
        usec_t now = clock_monotonic();

        keeper->separate = job->images.bytes.capacity > 0 && job->images.device != job->node.device;
        take_reading(keeper, SIGNAL_NODEFS, job->node.bytes, now);
        take_reading(keeper, SIGNAL_NODEFS_INODES, job->node.inodes, now);
        take_reading(keeper, SIGNAL_IMAGEFS, job->images.bytes, now);
        take_reading(keeper, SIGNAL_IMAGEFS_INODES, job->images.inodes, now);
        reclaim_disk(keeper, note_readings(keeper, PRESSURE_DISK, now), now);
        image_gc_check(&keeper->images, job->images.bytes, now);
        check_limits(keeper, now);
}

static void check(void *userdata) {
        Housekeeper *keeper = userdata;
        const NodeView *view = keeper->context.view;
        const char *image_path = view->runtime->images.directory;
        usec_t now = clock_monotonic();
        bool is_starting =
                now < keeper->started_at + INTERVAL_USEC && !(image_path && view->node->pods_listed);

        if (view->node->exiting)
                return;
        timer_set(&keeper->timer, now + (is_starting ? SOON_USEC : INTERVAL_USEC));

        check_pids(keeper, now);
        log_rotator_check(keeper->rotator, now);
        if (keeper->work)
                check_within(keeper, SOON_USEC);
        else if (text_replace(&keeper->job.node_path, view->node->config->root_dir) >= 0 &&
                 text_replace(&keeper->job.image_path, image_path) >= 0)
                (void) work_start(view->node->event, probe_disks, on_disks_probed, keeper, &keeper->work);
}

void housekeeper_check_soon(Housekeeper *keeper) {
        keeper->limits_due = 0;
        image_gc_retry_soon(&keeper->images);
        check_within(keeper, 0);
}

static json_t *reading_status(const Reading *reading) {
        const Levels *levels = &reading->rules.levels;

        return json_build((JsonMembers){
                { "signal", json_string(signal_names[reading->situation.signal]) },
                { "available", json_integer(reading->situation.gauges[SCOPE_NODE].available) },
                { "capacity", json_integer(reading->situation.capacity) },
                { "threshold", json_integer(levels->hard) },
                { "softThreshold", json_integer(levels->soft) },
                { "met", json_boolean(breach_is_pressure(reading->breach)) },
        });
}

json_t *housekeeper_status(const Housekeeper *keeper) {
        const NodeView *view = keeper->context.view;
        json_t *signals = json_array();

        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                if (keeper->readings[signal].situation.capacity > 0)
                        json_append(&signals, reading_status(&keeper->readings[signal]));

        return json_build((JsonMembers){
                { "signals", signals },
                { "separateImageFs", json_boolean(keeper->separate) },
                { "diskPressure", json_boolean(node_has_pressure(view->node, PRESSURE_DISK)) },
                { "pidPressure", json_boolean(node_has_pressure(view->node, PRESSURE_PIDS)) },
                { "diskHeldBy", history_held_by(keeper->context.history, PRESSURE_DISK) },
                { "pidsHeldBy", history_held_by(keeper->context.history, PRESSURE_PIDS) },
        });
}

Housekeeper *housekeeper_free(Housekeeper *keeper) {
        if (!keeper)
                return NULL;

        timer_done(&keeper->timer);
        work_free(keeper->work);
        image_gc_done(&keeper->images);
        usage_scan_free(keeper->ranking_scan);
        usage_scan_free(keeper->limit_scan);
        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
                usage_scan_free(keeper->pressures[pressure].scan);
        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                disk_holder_scan_free(keeper->holder_scans[signal]);
        log_rotator_free(keeper->rotator);
        free(keeper->job.node_path);
        free(keeper->job.image_path);
        free(keeper);
        return NULL;
}

int housekeeper_new(const HousekeeperContext *context, Housekeeper **ret) {
        Housekeeper *keeper = malloc(sizeof(Housekeeper));

        if (!keeper)
                return -ENOMEM;
        *keeper = (Housekeeper){ .context = *context,
                                 .started_at = clock_monotonic(),
                                 .rotator = log_rotator_new(context->view) };
        image_gc_init(&keeper->images, context->view, on_images_collected, keeper);
        if (!keeper->rotator || timer_init(&keeper->timer, context->node->event, check, keeper) < 0) {
                housekeeper_free(keeper);
                return -ENOMEM;
        }

        timer_set(&keeper->timer, 0);
        *ret = keeper;
        return 0;
}
