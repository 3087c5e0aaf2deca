/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starts and stops the eviction thread, and collects its decisions. The main thread is the only writer of
 * the settings, so it reads them without the lock. */
#include "eviction/memory/evictor.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "eviction/holders.h"
#include "eviction/memory/evictor-internal.h"

static const CgroupPath system_cgroup = { "/system.slice" };

static void set_controls(Evictor *evictor, const EvictorSettings *settings, bool stopping) {
        const MachineSize size = machine_size(&settings->machine);
        LOCK_UNTIL_RETURN(evictor);

        /* A lowered limit must not count as a fast fall in available memory. */
        if (settings->tree_limit_bytes != evictor->settings.tree_limit_bytes)
                evictor->anchors[SCOPE_POD_TREE].time = 0;
        evictor->settings = *settings;
        evictor->status.rules =
                eviction_rules_from_config(&settings->config, SIGNAL_MEMORY, settings->machine.memory_bytes);
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                evictor->status.margin_bytes[scope] =
                        headroom_margin_bytes(&size, scope, evictor->status.rules.thresholds.hard);
        evictor->stopping = stopping;
        (void) eventfd_write(evictor->wake_fd, 1);
}

static void stop(Evictor *evictor) {
        if (evictor->started) {
                set_controls(evictor, &evictor->settings, /* stopping= */ true);
                (void) pthread_join(evictor->thread, NULL);
        }
        evictor->started = false;

        for (size_t i = 0; i < evictor->n_pods; i++)
                tracker_close_account(&evictor->pods[i]->tracker, evictor->sensor);
        tracker_close_account(&evictor->tree, evictor->sensor);
        tracker_close_account(&evictor->system, evictor->sensor);
        evictor->sensor = sensor_free(evictor->sensor);
        tracker_close(&evictor->tree);
        tracker_close(&evictor->system);
        node_meter_close(&evictor->node_meter);
        evictor->tree_max_fd = safe_close(evictor->tree_max_fd);
}

static int start(Evictor *evictor, const EvictorSettings *settings) {
        const MachineSize size = machine_size(&settings->machine);
        int r = evictor->observes ? 0 : directory_make(EVICTION_CHECKPOINT_DIR, 0700);

        r = r ?: tracker_open(&evictor->tree, &settings->tree) ?: node_meter_open(&evictor->node_meter);
        if (r < 0)
                return r;
        /* If this fails, the evictor assumes that memory.max is already at the configured limit. */
        evictor->tree_max_fd = cgroup_open(&settings->tree, "memory.max", O_RDONLY);
        /* If this fails, the system's services appear to hold nothing and never to thrash. */
        (void) tracker_open(&evictor->system, &system_cgroup);

        evictor->sensor = sensor_new(&settings->config, &settings->tree, settings->max_pods, &size);
        if (!evictor->sensor)
                return -ENOMEM;

        /* The tree first: without an account its charges would go unnoticed. */
        tracker_open_account(&evictor->tree, evictor->sensor, ACCOUNT_TREE);
        if (sensor_kind(evictor->sensor) == SENSOR_BPF && !evictor->tree.account)
                return -ENOENT;
        tracker_open_account(&evictor->system, evictor->sensor, ACCOUNT_SYSTEM);
        for (size_t i = 0; i < evictor->n_pods; i++)
                tracker_open_account(&evictor->pods[i]->tracker, evictor->sensor, ACCOUNT_POD);

        evictor->reclaim = (ReclaimWatch){};
        evictor->tree_growth = evictor->host_growth = (Growth){ .is_of_many = true };
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                evictor->anchors[scope].noise = charge_batch_bytes(&size) * size.cpus;
        evictor->status.reserve_bytes = node_meter_reserve(&evictor->node_meter).bytes;
        set_controls(evictor, settings, /* stopping= */ false);
        for (size_t i = 0; i < evictor->n_pods; i++)
                evictor_read_swap_limits(evictor, evictor->pods[i]);
        r = pthread_create(&evictor->thread, NULL, evictor_run, evictor);
        evictor->started = r == 0;
        return -r;
}

int evictor_configure(Evictor *evictor, const EvictorSettings *settings) {
        const EvictorSettings *current = &evictor->settings;
        int r;

        if (evictor->started && settings->config.sensor == current->config.sensor &&
            settings->config.disabled_hooks == current->config.disabled_hooks &&
            streq(settings->tree.text, current->tree.text) &&
            !cgroup_meter_is_removed(&evictor->tree.meter)) {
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
                log_full(settings->config.sensor == SENSOR_BPF ? LOG_WARNING : LOG_INFO, 0, NULL,
                         "Watching memory with the fallback sensor, because %s.",
                         sensor_reason(evictor->sensor));
        return 0;
}

static EvictorStatus copy_status(Evictor *evictor) {
        LOCK_UNTIL_RETURN(evictor);

        return evictor->status;
}

json_t *evictor_held_by(const Evictor *evictor) {
        return history_held_by(evictor->history, PRESSURE_MEMORY);
}

EvictorStatus evictor_status(Evictor *evictor) {
        EvictorStatus status = copy_status(evictor);
        NodeMemory node = {};

        status.sensor = evictor->sensor;
        status.capacity_bytes[SCOPE_POD_TREE] = evictor->settings.tree_limit_bytes;
        status.capacity_bytes[SCOPE_NODE] = evictor->settings.machine.memory_bytes;
        if (!evictor->started)
                return status;

        (void) node_meter_read(&evictor->node_meter, &node);
        status.available_bytes[SCOPE_NODE] = node.available_bytes - status.reserve_bytes;
        status.available_bytes[SCOPE_POD_TREE] = evictor->settings.tree_limit_bytes -
                                                 cgroup_meter_use(&evictor->tree.meter).unreclaimable_bytes;
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                status.available_bytes[scope] =
                        MAX(status.available_bytes[scope] - status.pinned_bytes[scope] -
                                    status.margin_bytes[scope] + status.swappable_bytes[scope],
                            0);
        return status;
}

typedef struct NameLookup {
        Evictor *evictor;
        Eviction eviction;
} NameLookup;

static PodName name_of(int64_t id, void *userdata) {
        NameLookup *lookup = userdata;
        const EvictorPod *pod = evictor_find(lookup->evictor, id);

        for (const EvictorPod *gone = lookup->evictor->unwatched; gone && !pod; gone = gone->next_unwatched)
                if (gone->id == id)
                        pod = gone;
        if (!pod)
                return (PodName){};

        LOCK_UNTIL_RETURN(lookup->evictor);
        lookup->eviction = pod->eviction;
        return (PodName){ pod->name.namespace, pod->name.name, pod->name.uid, lookup->eviction.message };
}

/* Returns the oldest pending record, after releasing the previous one if done_with_last is set. The eviction
 * thread does not overwrite a record before it is released. */
static const PendingRecord *next_pending(Evictor *evictor, bool done_with_last) {
        LOCK_UNTIL_RETURN(evictor);

        evictor->n_collected += done_with_last;
        return evictor->n_collected < evictor->n_recorded
                       ? &evictor->pending[evictor->n_collected % PENDING_RECORDS_MAX]
                       : NULL;
}

static void collect_records(Evictor *evictor) {
        for (const PendingRecord *pending = next_pending(evictor, false); pending;
             pending = next_pending(evictor, true)) {
                json_t *record = decision_record(&pending->decision, pending->n_ranked, name_of,
                                                 &(NameLookup){ .evictor = evictor });

                (void) json_object_set_new(record, "wokenBy",
                                           json_string(wake_cause_names[pending->woken_by]));
                if (evictor->observes)
                        (void) json_object_set_new(record, "observed", json_true());
                if (pending->decision.insufficient)
                        (void) json_object_set_new(record, "holders",
                                                   holders_find(record, &evictor->settings.tree));
                if (record && evictor->subscriber.on_record)
                        evictor->subscriber.on_record(evictor->subscriber.userdata, record);
                (void) history_add(evictor->history, record);
        }

        while (evictor->unwatched) {
                EvictorPod *gone = evictor->unwatched;

                evictor->unwatched = gone->next_unwatched;
                evictor_pod_free(gone);
        }
}

static int on_shortage_change(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Evictor *evictor = userdata;
        eventfd_t count;
        usec_t relief;

        (void) eventfd_read(fd, &count);
        evictor_test_slab(evictor);
        relief = copy_status(evictor).last_relief;
        collect_records(evictor);
        history_record_relief(evictor->history, PRESSURE_MEMORY, relief);
        if (evictor->on_shortage_change)
                evictor->on_shortage_change(evictor->userdata);
        return 0;
}

Evictor *evictor_free(Evictor *evictor) {
        if (!evictor)
                return NULL;

        stop(evictor);
        slab_test_free(evictor->slab_test);
        collect_records(evictor);
        sd_event_source_disable_unref(evictor->notify_source);
        safe_close(evictor->wake_fd);
        safe_close(evictor->notify_fd);
        safe_close(evictor->sample_fd);
        (void) pthread_mutex_destroy(&evictor->lock);
        free(evictor->pods);
        free(evictor->candidates);
        return mfree(evictor);
}
DEFINE_CLEANUP(Evictor *, evictor_free)

int evictor_new(sd_event *event, History *history, bool observes, Callback on_change, void *userdata,
                Evictor **ret) {
        _cleanup_(evictor_freep) Evictor *evictor = malloc(sizeof(Evictor));
        pthread_mutexattr_t attributes;
        int r;

        if (!evictor)
                return -ENOMEM;
        *evictor = (Evictor){
                .tree = TRACKER_CLOSED,
                .system = TRACKER_CLOSED,
                .node_meter = NODE_METER_CLOSED,
                .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                .notify_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                .sample_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                .tree_max_fd = -EBADF,
                .status.kill_time = KILL_TIME_INITIAL,
                .observes = observes,
                .on_shortage_change = on_change,
                .userdata = userdata,
                .history = history,
        };

        (void) pthread_mutexattr_init(&attributes);
        (void) pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
        r = -pthread_mutex_init(&evictor->lock, &attributes);
        (void) pthread_mutexattr_destroy(&attributes);
        if (r >= 0 && (evictor->wake_fd < 0 || evictor->notify_fd < 0 || evictor->sample_fd < 0))
                r = negative_errno();
        if (r >= 0)
                r = sd_event_add_io(event, &evictor->notify_source, evictor->notify_fd, EPOLLIN,
                                    on_shortage_change, evictor);
        /* Handle an eviction before the container exits that it causes, or they would look like crashes. */
        if (r >= 0)
                r = sd_event_source_set_priority(evictor->notify_source, SD_EVENT_PRIORITY_IMPORTANT);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(evictor);
        return 0;
}
