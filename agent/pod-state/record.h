/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's record is the checkpoint from which a restarted agent adopts the pod. It holds what the runtime
 * cannot tell: the spec as it was admitted, and where the pod's files and cgroup are. The format is in
 * docs/internals/architecture.md. */
#pragma once

#include "base/checkpoint.h"
#include "base/error.h"
#include "base/id-range.h"
#include "cgroup/path.h"
#include "cgroup/sizing.h"

/* Tells clusters apart. Either part can change while the cluster stays the same, but hardly both at once. */
typedef struct ClusterId {
        Digest server, authority; /* of the server's URL and of its CA certificates; empty if unknown */
} ClusterId;

static inline bool cluster_ids_differ(const ClusterId *a, const ClusterId *b) {
        return !isempty(a->server.hex) && !isempty(b->server.hex) && !streq(a->server.hex, b->server.hex) &&
               !streq(a->authority.hex, b->authority.hex);
}

typedef struct PodRecord {
        PodSpec *spec;
        usec_t start_time;                   /* realtime */
        usec_t preempted_at, shut_down_at;   /* realtime; 0 if that did not happen */
        usec_t evicted_at, eviction_backoff; /* a static pod's last eviction, and the delay that followed */
        ClusterId cluster;                   /* the one that assigned the pod */
        bool evicted;                        /* a static pod was evicted, and has not started again */
        bool expired;                        /* the pod exceeded activeDeadlineSeconds */
        bool lacked_handler;                 /* a static pod that was refused for its runtime handler */
        ContainerResources resize_floor;     /* during a resize: the cgroup's limits before it */
        CgroupPath cgroup;                   /* empty until the pod has one */
        char *directory, *log_directory;
        IdRange host_ids;  /* of the pod's user namespace; stored by resource/user-namespaces.c, not here */
        json_t *last_runs; /* see last-runs.h; NULL while the runtime has the runs */
        json_t *claims;    /* each claim's PersistentVolume, by volume name; may be NULL */
} PodRecord;

/* Takes a reference to the spec. */
int pod_record_init(PodRecord *record, PodSpec *spec, const Config *config);
void pod_record_done(PodRecord *record);

/* For a pod that was started without a record: fills in its cgroup, if it has one. */
void pod_record_find_cgroup(PodRecord *record);

char *pod_record_format(const PodRecord *record);
/* -EPROTONOSUPPORT for a record from a later release. */
int pod_record_parse(const char *text, PodRecord *ret, Error *error);

/* These two block on the disk, and may run on any thread. Removing includes the checkpoints below. */
int pod_record_save(const char *uid, const char *text);
int pod_record_remove(const char *uid, Error *error);

/* The checkpoints of a pod that are under /run, each named by its UID. */
extern const CheckpointType health_checkpoint, assignment_checkpoint;

/* Calls visit for each stored record, which it may take over. Renames a damaged one, with a warning. */
int pod_records_load(int (*visit)(PodRecord *record, void *userdata), void *userdata);
