/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The manager's state, for the files of this folder. */
#pragma once

#include "manager/source.h"

struct PodManager {
        Node *node;
        PodContext context;
        PodList pods;
        NodeView view;

        struct {
                const ConfigSource *ops;
                void *userdata;
        } sources[CONFIG_SOURCE_COUNT];

        Timer reconcile;
        usec_t next_reconcile; /* a change of a pod causes no reconciliation before this */
        Timer cpus;            /* lets the pods start whose exclusive CPUs all other containers have left */
        uint32_t cpuset_generation; /* for which all pods have been woken */
        struct Sweep *sweep;
        char *eviction_problem;

        Callback on_status_change;
        void *userdata;
        Callback on_pod_change; /* set by shutdown.c; may be NULL */
        void *shutdown;         /* its userdata */
        int64_t host_bytes;     /* the usage outside the pods for which the pod tree was last configured */
};

/* Calls one of a source's functions. */
#define SOURCE_CALL(manager, type, function, ...) \
        (manager)->sources[type].ops->function((manager)->sources[type].userdata, ##__VA_ARGS__)

static inline ConfigSourceType pod_source_type(const Pod *pod) {
        return pod->record.spec->assigned ? CONFIG_SOURCE_API : CONFIG_SOURCE_FILE;
}

/* pods.c */
void pod_manager_wake_all(const PodManager *manager);

/* reconcile.c */
void pod_manager_configure_tree(PodManager *manager);
void pod_manager_configure_evictor(PodManager *manager);
