/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds pods to the manager's list and takes them off, and acts on them for disk eviction. */
#include "manager/internal.h"
#include "manager/manager.h"
#include "pod-state/container-gc.h"
#include "pod/worker.h"

/* Attaches a new or adopted pod, which may be NULL, to its source and the list. Frees the pod on failure. */
static Pod *insert(PodManager *manager, Pod *pod) {
        if (!pod || SOURCE_CALL(manager, pod_source_type(pod), attach, pod) < 0)
                return pod_free(pod);
        TAILQ_INSERT_TAIL(&manager->pods, &pod->view, pods);
        return pod;
}

Pod *pod_manager_add(PodManager *manager, PodSpec *spec) {
        return insert(manager, pod_new(&manager->context, spec));
}

Pod *pod_manager_adopt(PodManager *manager, PodSpec *spec, usec_t start_time) {
        _cleanup_(pod_record_done) PodRecord record = {};

        if (pod_record_init(&record, spec, manager->node->config) < 0)
                return NULL;
        record.start_time = start_time ?: record.start_time;
        pod_record_find_cgroup(&record);
        return insert(manager, pod_adopt(&manager->context, &record));
}

static int adopt_record(PodRecord *record, void *userdata) {
        PodManager *manager = userdata;
        const Pod *pod = insert(manager, pod_adopt(&manager->context, record));
        const Eviction *eviction = pod ? pod->stop.eviction : NULL;

        /* After a restart of keelet, only saved evictions show when the node was last under pressure. */
        if (eviction && eviction->kind != SHORTAGE_LIMIT) {
                usec_t *last = &manager->node->last_pressure[signal_pressure(eviction->signal)];
                usec_t age = MAX(clock_realtime() - eviction->time, 0);

                *last = MAX(*last, clock_monotonic() - age);
        }
        return pod ? 0 : -ENOMEM;
}

int pod_manager_adopt_records(PodManager *manager) {
        return pod_records_load(adopt_record, manager);
}

void pod_manager_drop(PodManager *manager, Pod *pod) {
        TAILQ_REMOVE(&manager->pods, &pod->view, pods);
        pod_free(pod);
        manager->on_status_change(manager->userdata);
}

void pod_manager_wake_all(const PodManager *manager) {
        FOREACH_POD(pod, &manager->pods)
                pod_wake(pod);
}

static bool evict(const PodView *view, const Eviction *eviction, json_t *annotations) {
        return pod_evict(pod_from_view(view), eviction, annotations);
}

static const Eviction *get_eviction(const PodView *view) {
        return pod_from_view(view)->stop.eviction;
}

static void shorten_grace(const PodView *view, usec_t grace) {
        pod_shorten_eviction_grace(pod_from_view(view), grace);
}

static void collect_containers(const PodView *view, usec_t now) {
        Pod *pod = pod_from_view(view);

        if (pod->state.observed && pod_state_request_gc(&pod->state, now))
                pod_wake(pod);
}

const PodActions pod_manager_actions = { evict, get_eviction, shorten_grace, collect_containers };
