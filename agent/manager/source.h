/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a source of pods works with the manager. There are two, as in the kubelet: the manifest directory
 * (agent/standalone) and the API server (agent/cluster). */
#pragma once

#include "pod/stop.h"

typedef struct PodManager PodManager;

/* The values of the annotation kubernetes.io/config.source. "http" counts as CONFIG_SOURCE_FILE. */
typedef enum ConfigSourceType {
        CONFIG_SOURCE_FILE,
        CONFIG_SOURCE_API,
        CONFIG_SOURCE_COUNT,
} ConfigSourceType;

typedef struct ConfigSource {
        /* Sets a new or adopted pod's source and source_data. */
        int (*attach)(void *userdata, Pod *pod);

        /* The phases of a reconciliation. Each runs for both sources before the next begins, and may be
         * NULL. A phase returns how soon it must run again even if nothing changes, or USEC_INFINITY. */
        usec_t (*delete_pods)(void *userdata);
        usec_t (*add_pods)(void *userdata);
        usec_t (*schedule_pods)(void *userdata);

        /* Whether one of the source's pods must start nothing for now. */
        bool (*blocks_start)(void *userdata, const Pod *pod);
        /* Whether the source has been read, so that the manager has all the pods that it asks for. */
        bool (*is_synced)(void *userdata);
        /* For a pod that is only in the runtime: whether the source was read whole, and does not have it. */
        bool (*confirms_absent)(void *userdata, const char *uid);
        /* Likewise for a pod that came from staticPodURL. Only for CONFIG_SOURCE_FILE. */
        bool (*url_confirms_absent)(void *userdata);
} ConfigSource;

/* The source must last until the manager is freed. */
void pod_manager_set_source(PodManager *manager, ConfigSourceType type, const ConfigSource *source,
                            void *userdata);

PodContext *pod_manager_context(PodManager *manager);
const PodList *pod_manager_pods(const PodManager *manager);

/* These run the sources' phases now, on the event loop's next turn, or after a pause that grows with the
 * cost of a pass. */
void pod_manager_reconcile(PodManager *manager);
void pod_manager_reconcile_soon(PodManager *manager);
void pod_manager_reconcile_later(PodManager *manager);

/* What a phase should return after its work gave this result. -EAGAIN stands for something that cannot be
 * decided yet. */
usec_t reconcile_delay_after(int result);

/* Adds a pod without asking whether it fits; see admit.h. This and the next give NULL when out of memory. */
Pod *pod_manager_add(PodManager *manager, PodSpec *spec);
/* Adds a pod that may be running although it has no record. start_time is realtime, and 0 if unknown. */
Pod *pod_manager_adopt(PodManager *manager, PodSpec *spec, usec_t start_time);
/* Frees a pod at once, and leaves whatever it has on the node. */
void pod_manager_drop(PodManager *manager, Pod *pod);
