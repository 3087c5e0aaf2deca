/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The container runtime: finds it, learns how it is set up, and reconnects when it goes away. */
#pragma once

#include "base/backoff.h"
#include "base/file.h"
#include "config/config.h"
#include "cri/features.h"
#include "cri/image-store.h"
#include "cri/listing.h"
#include "cri/small-node.h"

typedef struct Runtime {
        GrpcChannel *channel;

        bool ready;
        char *problem;      /* why the runtime is not ready */
        bool is_hung;       /* it is not ready because it has left a call unanswered for 30 s */
        char *list_problem; /* set while the runtime has failed to list its containers for 3 min */

        char *socket_path, *name, *version;
        CgroupDriver cgroup_driver; /* unknown if the runtime does not say */
        char *network_problem;      /* NULL when pods can get a network */
        char *sandbox_image;        /* NULL until the runtime has named it */
        ImageStore images;
        json_t *cni;            /* containerd's settings for CNI; NULL if the runtime does not show them */
        bool has_strict_groups; /* supports supplementalGroupsPolicy: Strict */
        bool supports_cdi;      /* if not, it silently ignores CDI devices */
        SmallNodeState small_node;

        /* For the Node's status.runtimeHandlers and status.features. NULL if the runtime reports none. */
        json_t *node_handlers, *node_features;

        /* Private. */
        /* Maps each handler that the runtime lists, if any, to its features, as the Node's status
         * has them. */
        json_t *handlers;
        bool search; /* no endpoint is configured */
        bool checks_periodically;
        bool config_has_sandbox_image;
        Callback on_change;
        void *userdata;
        GrpcCall *call;
        Timer retry; /* for the next attempt to connect or, while ready, the next periodic check */
        Backoff backoff;
        RuntimeListCall *list_call;
        usec_t list_due, listed_at;
} Runtime;

/* With a NULL endpoint, tries containerd's and CRI-O's default sockets. on_change, which may be NULL, is
 * called when the runtime or its network becomes ready or stops being ready. */
int runtime_new(sd_event *event, const char *endpoint, Callback on_change, void *userdata, Runtime **ret);
Runtime *runtime_free(Runtime *runtime);

/* Calls Status again, which is the only way to notice a runtime that hangs. */
void runtime_check(Runtime *runtime);

/* From now on, calls runtime_check() every 10 s, and checks each minute that the runtime can list
 * containers. */
void runtime_check_periodically(Runtime *runtime);

/* Takes note of the image that a sandbox runs, or ignores NULL. containerd 2 names it nowhere else. */
void runtime_note_sandbox_image(Runtime *runtime, const char *image);

/* Updates network_problem from a Status response that the caller got. */
void runtime_update_status(Runtime *runtime, const Cri__StatusResponse *response);

/* Whether the runtime applies CDI devices. config is "config" in containerd's verbose Status, or NULL. */
bool runtime_supports_cdi(const char *name, const char *version, const json_t *config);

/* The features with one runtime handler, NULL for the default one. */
RuntimeFeatures runtime_features(const Runtime *runtime, const char *handler);

/* Whether the runtime lists its handlers, and this one is not among them. */
bool runtime_lacks_handler(const Runtime *runtime, const char *handler);
