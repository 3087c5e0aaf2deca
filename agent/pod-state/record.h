/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the runtime cannot tell a restarted agent: each pod as it was admitted, and where its files and its
 * cgroup are. The format is in docs/architecture.md. */
#pragma once

#include "base/checkpoint.h"
#include "base/error.h"
#include "cgroup/path.h"
#include "cgroup/sizing.h"

/* Tells clusters apart. Either part can change while the cluster stays the same, but hardly both at once. */
typedef struct ClusterId {
        Digest server, authority; /* of its URL, and of its CA's certificates; empty if not known */
} ClusterId;

static inline bool cluster_ids_differ(const ClusterId *a, const ClusterId *b) {
        return !isempty(a->server.hex) && !isempty(b->server.hex) && !streq(a->server.hex, b->server.hex) &&
               !streq(a->authority.hex, b->authority.hex);
}

typedef struct PodRecord {
        PodSpec *spec;
        usec_t start_time;                   /* realtime */
        usec_t preempted_at, shut_down_at;   /* realtime; 0 if it was not */
        usec_t evicted_at, eviction_backoff; /* a static pod's last eviction, and the delay that followed */
        ClusterId cluster;                   /* that assigned it */
        bool evicted;                        /* a static pod that has not started again since */
        bool expired;                        /* it was stopped at its deadline */
        bool lacked_handler;                 /* a static pod that was refused for that */
        ContainerResources resize_floor;     /* known during a resize: what its cgroup had before */
        CgroupPath cgroup;                   /* empty until it has one */
        char *directory, *log_directory;
        json_t *last_runs; /* see shedding.h; NULL for as long as the runtime has them */
        json_t *claims;    /* each claim's PersistentVolume, by the pod's name for it; may be NULL */
} PodRecord;

/* Takes a reference to the spec. */
int pod_record_init(PodRecord *record, PodSpec *spec, const Config *config);
void pod_record_done(PodRecord *record);

/* For a pod that was started without a record: fills in its cgroup, if it has one. */
void pod_record_find_cgroup(PodRecord *record);

char *pod_record_format(const PodRecord *record);
/* -EPROTONOSUPPORT for a record from a later release. */
int pod_record_parse(const char *text, PodRecord *ret, Error *error);

/* These two may run on any thread. */
int pod_record_save(const char *uid, const char *text);
int pod_record_remove(const char *uid, Error *error);

/* The checkpoints of a pod that are under /run, each named by its UID. */
extern const CheckpointType health_checkpoint, assignment_checkpoint;

/* Calls take for each stored record, which it may take over. A damaged one is set aside, with a warning. */
int pod_records_load(int (*take)(PodRecord *record, void *userdata), void *userdata);
