/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The container runtime: finds it, learns how it is set up, and reconnects when it goes away. */
#pragma once

#include "base/backoff.h"
#include "base/file.h"
#include "config/config.h"
#include "cri/image-store.h"

typedef struct Runtime {
        GrpcChannel *channel;

        bool ready;
        char *problem; /* why it is not ready */
        char *socket_path, *name, *version;
        CgroupDriver cgroup_driver; /* unknown if it does not say */
        char *network_problem;      /* NULL when pods can get a network */
        char *sandbox_image;        /* NULL if it does not say; it then pins that image */
        ImageStore images;
        bool has_strict_groups;
        bool takes_cdi; /* else it drops CDI devices in silence */

        /* Private. */
        Names handlers; /* none if it does not say */
        Names recursive_handlers;
        bool search;
        TimerHandler on_change;
        void *userdata;
        GrpcCall *call;
        Timer retry;
        Backoff backoff;
} Runtime;

/* With a NULL endpoint it looks in the usual places. on_change is called when it, or its network,
 * becomes ready or stops being so. */
int runtime_new(sd_event *event, const char *endpoint, TimerHandler on_change, void *userdata,
                Runtime **ret);
Runtime *runtime_free(Runtime *runtime);

/* Asks again how it is doing, which is the only way to notice one that hangs. */
void runtime_check(Runtime *runtime);

/* Takes in the network's condition from a Status response that someone else asked for. */
void runtime_note_status(Runtime *runtime, const Cri__StatusResponse *response);

/* config is what containerd shows of its configuration, or NULL. */
bool runtime_takes_cdi(const char *name, const char *version, const json_t *config);

/* Whether a handler, NULL for the default one, can make a mount read-only along with those below it. */
bool runtime_has_recursive_read_only(const Runtime *runtime, const char *handler);

/* False also if the runtime does not say which handlers it has. */
bool runtime_lacks_handler(const Runtime *runtime, const char *handler);
