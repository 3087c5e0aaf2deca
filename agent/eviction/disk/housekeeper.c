/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/housekeeper.h"

#include "base/log.h"
#include "eviction/disk/holders.h"
#include "eviction/disk/victims.h"
#include "image/gc.h"
#include "image/intent-resolver.h"
#include "logs/rotator.h"
#include "node/file-system.h"
#include "pod-state/container-gc.h"

#define INTERVAL_USEC (10 * USEC_PER_SEC)
#define SOON_USEC USEC_PER_SEC /* while a round waits for something */

/* containerd measures writable layers every 10 s. Sizes from before the shortage would miss the pod that
 * caused it, so keelet waits this long at most for newer ones. */
#define LAYER_STATS_WAIT_USEC (15 * USEC_PER_SEC)

typedef struct PressureState {
        bool is_met;
        usec_t last_met;
        usec_t short_since;  /* 0 while no threshold calls for action */
        DiskUsageScan *scan; /* the last scan of this shortage, which growth is measured from */
} PressureState;

struct Housekeeper {
        HousekeeperContext context;
        Timer timer;
        usec_t started_at;

        SignalStatus statuses[SIGNAL_COUNT];
        /* The worst shortage recorded without a victim; see victims_evict(). */
        ShortageKind reported[SIGNAL_COUNT];
        PressureState pressures[PRESSURE_COUNT];
        bool separate_imagefs; /* images have a file system of their own */
        Work *work;
        /* Owned by the helper thread while the work runs. */
        char *node_path, *image_path; /* image_path may be NULL */
        FileSystem nodefs, imagefs;

        Reclaim reclaim;
        ImageGc images;
        IntentResolver intents;
        DiskUsageScan *ranking_scan;
        DiskHolderScan *holder_scans[SIGNAL_COUNT];

        DiskUsageScan *limit_scan;
        usec_t limits_due;
        ShortageKind limits_reported;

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

static void observe_signal(Housekeeper *keeper, Signal signal, Availability availability, usec_t now) {
        signal_status_update(&keeper->statuses[signal], signal, &keeper->context.node->config->eviction,
                             availability.capacity, availability.available, now);
        if (keeper->statuses[signal].shortage.kind == SHORTAGE_NONE)
                keeper->reported[signal] = SHORTAGE_NONE;
}

/* Updates a node condition from its signals. Returns the signal to act on, or NULL. */
static const SignalStatus *update_pressure(Housekeeper *keeper, Pressure pressure, usec_t now) {
        const HousekeeperContext *context = &keeper->context;
        const SignalStatus *worst = worst_signal(keeper->statuses, pressure);
        bool is_met = signals_show_pressure(keeper->statuses, pressure);
        PressureState *state = &keeper->pressures[pressure];

        if (is_met)
                state->last_met = now;
        if (is_met != state->is_met)
                node_set_pressure(context->node, pressure, is_met, state->last_met);
        state->is_met = is_met;

        if (!worst && state->short_since > 0) {
                history_record_relief(context->history, pressure, now);
                state->scan = usage_scan_free(state->scan);
        }
        state->short_since = worst ? state->short_since ?: now : 0;

        /* Pods that were evicted earlier now get only the grace period of a hard threshold. */
        if (worst && worst->shortage.kind == SHORTAGE_EXHAUSTION) {
                usec_t grace = eviction_grace(worst->observation.signal, &worst->shortage, 0,
                                              &context->node->config->eviction);

                FOREACH_POD_VIEW(pod, context->view->pods)
                        context->actions->shorten_grace(pod, grace);
        }
        return worst;
}

/* Takes over a complete scan, and keeps it until the next scan or the end of the shortage. */
static const DiskUsageScan *keep_scan(Housekeeper *keeper, Pressure pressure, DiskUsageScan *scan) {
        PressureState *state = &keeper->pressures[pressure];

        usage_scan_set_growth(scan, state->scan, keeper->statuses, keeper->separate_imagefs);
        usage_scan_free(state->scan);
        return state->scan = scan;
}

/* With a NULL status, evicts the pods that exceed their storage limits. */
static EvictionResult evict(Housekeeper *keeper, const DiskUsageScan *scan, const SignalStatus *status) {
        return victims_evict(&(EvictionRequest){ &keeper->context, scan, status, keeper->separate_imagefs },
                             status ? &keeper->reported[status->observation.signal]
                                    : &keeper->limits_reported);
}

/* Runs on the event loop: nothing here blocks, and a node that is out of PIDs could not start a thread. */
static void check_pids(Housekeeper *keeper, usec_t now) {
        const SignalStatus *status;
        EvictionResult result;
        DiskUsageScan *scan;

        observe_signal(keeper, SIGNAL_PIDS, pids_read(), now);
        status = update_pressure(keeper, PRESSURE_PIDS, now);
        if (!status)
                return;
        if (any_pod(keeper, pod_is_releasing_pids, now)) {
                check_within(keeper, SOON_USEC);
                return;
        }

        node_event_threshold_met(keeper->context.node, SIGNAL_PIDS);
        scan = usage_scan_new(keeper->context.view, SCAN_TASKS);
        if (!scan)
                return;
        result = evict(keeper, keep_scan(keeper, PRESSURE_PIDS, scan), status);
        if (result.evicted || result.is_deferred)
                check_within(keeper, SOON_USEC);
}

static bool enforce_limits(Housekeeper *keeper, const DiskUsageScan *scan) {
        const Node *node = keeper->context.node;

        return node->config->eviction.storage_limits && !node->exiting && evict(keeper, scan, NULL).evicted;
}

static void on_limits_measured(void *userdata) {
        Housekeeper *keeper = userdata;
        _cleanup_(usage_scan_freep) DiskUsageScan *scan = TAKE_PTR(keeper->limit_scan);

        keeper->limits_due = clock_monotonic() + volume_walk_pause(scan->walk_time);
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

static bool is_disk_short(const SignalStatus *status) {
        return signal_pressure(status->observation.signal) == PRESSURE_DISK &&
               status->shortage.kind != SHORTAGE_NONE;
}

/* Whether so much was written since a scan that its sizes of the writable layers could mislead. */
static bool is_outdated(const Housekeeper *keeper, const DiskUsageScan *scan, usec_t now) {
        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
                const SignalStatus *status = &keeper->statuses[signal];
                SignalObservation observation = status->observation;

                observation.host_growth_rate = rate_of(scan->available[observation.signal] -
                                                               observation.by_scope[SCOPE_NODE].available,
                                                       now - scan->read_at);
                if (is_disk_short(status) && host_growth_matters(&observation, status->shortage.threshold))
                        return true;
        }
        return false;
}

static void measure(Housekeeper *keeper, usec_t now) {
        const PressureState *state = &keeper->pressures[PRESSURE_DISK];
        usec_t age = now - (state->scan && is_outdated(keeper, state->scan, now) ? state->scan->read_at
                                                                                 : state->short_since);
        usec_t fresh_since = age < LAYER_STATS_WAIT_USEC ? clock_realtime() - age : 0;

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

/* False if no eviction can help with this signal's shortage. */
static bool evict_for_signal(Housekeeper *keeper, const DiskUsageScan *scan, const SignalStatus *status) {
        Signal signal = status->observation.signal;
        EvictionResult result = evict(keeper, scan, status);

        if (result.unresolved_id > 0)
                find_holders(keeper, signal, result.unresolved_id);
        if (result.evicted)
                reclaim_record_victim(
                        &keeper->reclaim, status,
                        pod_disk_usage_candidate(result.evicted, signal, keeper->separate_imagefs).usage,
                        pod_disk_usage_in_layers(result.evicted, signal, keeper->separate_imagefs));
        else if (result.is_deferred)
                keeper->reclaim.last = RECLAIM_MEASURE; /* measures again without a pause */
        else
                return false;
        check_within(keeper, SOON_USEC);
        return true;
}

/* A pod above its own storage limit is evicted in place of the pod that ranks first. */
static void evict_for_disk(Housekeeper *keeper, usec_t now) {
        const DiskUsageScan *scan = keep_scan(keeper, PRESSURE_DISK, TAKE_PTR(keeper->ranking_scan));

        keeper->reclaim.pause = 0;
        if (enforce_limits(keeper, scan)) {
                reclaim_record_container_gc(&keeper->reclaim, now);
                check_within(keeper, SOON_USEC);
                return;
        }

        /* A shortage that cannot be ended must not hide one that can. */
        for (ShortageKind kind = SHORTAGE_EXHAUSTION; kind >= SHORTAGE_SOFT; kind--)
                for (const SignalStatus *status = keeper->statuses; status < keeper->statuses + SIGNAL_COUNT;
                     status++)
                        if (is_disk_short(status) && status->shortage.kind == kind &&
                            evict_for_signal(keeper, scan, status))
                                return;

        /* The shortage may last for weeks, and the scans must not keep the disk busy. */
        keeper->reclaim.pause = volume_walk_pause(scan->walk_time);
}

static void take_step(Housekeeper *keeper, ReclaimStep step, const SignalStatus *status, usec_t now) {
        Signal signal = status->observation.signal;
        bool collects = !keeper->separate_imagefs ||
                        keeper->statuses[SIGNAL_IMAGEFS].shortage.kind != SHORTAGE_NONE ||
                        keeper->statuses[SIGNAL_IMAGEFS_INODES].shortage.kind != SHORTAGE_NONE;

        switch (step) {
        case RECLAIM_IDLE:
                break;
        case RECLAIM_WAIT:
                check_within(keeper, SOON_USEC);
                break;
        case RECLAIM_CONTAINERS:
                node_event_threshold_met(keeper->context.node, signal);
                if (collects)
                        FOREACH_POD_VIEW(pod, keeper->context.view->pods)
                                keeper->context.actions->collect_containers(pod, now);
                if (any_pod(keeper, pod_is_releasing_disk, now))
                        reclaim_record_container_gc(&keeper->reclaim, now);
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

static void reclaim_disk(Housekeeper *keeper, const SignalStatus *status, usec_t now) {
        const NodeView *view = keeper->context.view;

        /* Without the runtime no pod can be removed, so an eviction would free nothing. */
        bool can_act = status && view->runtime->ready && view->node->pods_listed && !view->node->exiting;
        const ReclaimInputs inputs = {
                .now = now,
                .kind = can_act ? status->shortage.kind : SHORTAGE_NONE,
                .available = status ? status->observation.by_scope[SCOPE_NODE].available : 0,
                .has_risen = status && status->has_risen,
                .pods_releasing = any_pod(keeper, pod_is_releasing_disk, now),
                .removing_images = image_gc_is_purging(&keeper->images),
                .measuring = usage_scan_is_running(keeper->ranking_scan),
                .has_measurement = keeper->ranking_scan,
        };
        const DiskUsageScan *last = keeper->pressures[PRESSURE_DISK].scan;
        ReclaimStep step;

        if (last && is_outdated(keeper, last, now))
                keeper->reclaim.pause = 0;
        step = reclaim_next(&keeper->reclaim, &inputs);
        if (can_act)
                take_step(keeper, step, status, now);
        else if (!inputs.measuring)
                keeper->ranking_scan = usage_scan_free(keeper->ranking_scan);
}

static int read_disks(void *userdata, Error *error) {
        Housekeeper *keeper = userdata;

        keeper->nodefs = file_system_read(keeper->node_path);
        keeper->imagefs = keeper->image_path ? file_system_read(keeper->image_path) : (FileSystem){};
        return 0;
}

static void on_disks_read(void *userdata, int result, const Error *error) {
        Housekeeper *keeper = userdata;
        usec_t now = clock_monotonic();

        keeper->separate_imagefs =
                keeper->imagefs.bytes.capacity > 0 && keeper->imagefs.device != keeper->nodefs.device;
        observe_signal(keeper, SIGNAL_NODEFS, keeper->nodefs.bytes, now);
        observe_signal(keeper, SIGNAL_NODEFS_INODES, keeper->nodefs.inodes, now);
        observe_signal(keeper, SIGNAL_IMAGEFS, keeper->imagefs.bytes, now);
        observe_signal(keeper, SIGNAL_IMAGEFS_INODES, keeper->imagefs.inodes, now);
        reclaim_disk(keeper, update_pressure(keeper, PRESSURE_DISK, now), now);
        image_gc_check(&keeper->images, keeper->imagefs.bytes, now);
        intent_resolver_check(&keeper->intents);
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
        timer_set_periodic(&keeper->timer, INTERVAL_USEC);
        if (is_starting)
                check_within(keeper, SOON_USEC);

        check_pids(keeper, now);
        log_rotator_check(keeper->rotator, now);
        if (keeper->work)
                check_within(keeper, SOON_USEC);
        else if (text_replace(&keeper->node_path, view->node->config->root_dir) >= 0 &&
                 text_replace(&keeper->image_path, image_path) >= 0)
                (void) work_start(view->node->event, read_disks, on_disks_read, keeper, &keeper->work);
}

void housekeeper_check_soon(Housekeeper *keeper) {
        keeper->limits_due = 0;
        image_gc_retry_soon(&keeper->images);
        check_within(keeper, 0);
}

static json_t *signal_status_json(const SignalStatus *status) {
        const Thresholds *thresholds = &status->rules.thresholds;

        return json_build((JsonMembers){
                { "signal", json_string(signal_names[status->observation.signal]) },
                { "available", json_integer(status->observation.by_scope[SCOPE_NODE].available) },
                { "capacity", json_integer(status->observation.capacity) },
                { "threshold", json_integer(thresholds->hard) },
                { "softThreshold", json_integer(thresholds->soft) },
                { "met", json_boolean(is_under_pressure(status->met)) },
        });
}

json_t *housekeeper_status(const Housekeeper *keeper) {
        const NodeView *view = keeper->context.view;
        json_t *signals = json_array();

        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                if (keeper->statuses[signal].observation.capacity > 0)
                        json_append(&signals, signal_status_json(&keeper->statuses[signal]));

        return json_build((JsonMembers){
                { "signals", signals },
                { "separateImageFs", json_boolean(keeper->separate_imagefs) },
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
        intent_resolver_done(&keeper->intents);
        usage_scan_free(keeper->ranking_scan);
        usage_scan_free(keeper->limit_scan);
        for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
                usage_scan_free(keeper->pressures[pressure].scan);
        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                disk_holder_scan_free(keeper->holder_scans[signal]);
        log_rotator_free(keeper->rotator);
        free(keeper->node_path);
        free(keeper->image_path);
        return mfree(keeper);
}

int housekeeper_new(const HousekeeperContext *context, Housekeeper **ret) {
        Housekeeper *keeper =
                NEW(Housekeeper, .context = *context, .intents.view = context->view,
                    .started_at = clock_monotonic(), .rotator = log_rotator_new(context->view));

        if (!keeper)
                return -ENOMEM;
        image_gc_init(&keeper->images, context->view, on_images_collected, keeper);
        if (!keeper->rotator || timer_init(&keeper->timer, context->node->event, check, keeper) < 0) {
                housekeeper_free(keeper);
                return -ENOMEM;
        }

        timer_set(&keeper->timer, 0);
        *ret = keeper;
        return 0;
}
