/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of Devices, each in the file of its name. */
#pragma once

#include <sys/queue.h>

#include "base/backoff.h"
#include "base/work.h"
#include "grpc/server.h"
#include "resource/devices.h"
#include "resource/edits.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC (30 * USEC_PER_SEC)

/* For a socket that nobody may be behind any more. */
#define RECONNECT_LIMIT_USEC (5 * USEC_PER_MINUTE)

/* The format of its JSON is in docs/architecture.md. Others change that, and then call ledger_touch(). */
typedef struct Ledger {
        char *path;
        json_t *json;
        json_t *resources, *pods, *claims; /* its members */

        bool is_dirty;
        char *saving;
        Work *work;
        Backoff backoff;
        int failure; /* of the last save */
} Ledger;

/* One instance of a DRA driver. During an update there are two. */
typedef struct Driver {
        LIST_ENTRY(Driver) drivers;
        char *name, *socket;  /* the second is the one that it registered by; NULL once it has gone */
        GrpcChannel *channel; /* likewise */
        const struct DraMethods *methods;
        usec_t gone_at;
} Driver;

typedef struct Plugin {
        Devices *devices;
        LIST_ENTRY(Plugin) plugins;
        char *resource, *socket;
        GrpcChannel *channel;
        GrpcCall *call;
        Timer retry;
        Backoff backoff;
        usec_t up_since;

        bool is_up, wants_pre_start, has_preferences;
        json_t *health; /* by id, whether it is healthy, as last heard */
} Plugin;

typedef struct Registry Registry;

struct Devices {
        sd_event *event;
        TimerHandler on_change;
        void *userdata;
        Timer timer;
        usec_t started;

        Ledger ledger;
        Registry *registry;
        char *plugin_dir;
        GrpcServer *server;

        LIST_HEAD(, Driver) drivers; /* newest first */
        LIST_HEAD(, Plugin) plugins;
        LIST_HEAD(, Preparation) preparations;
        LIST_HEAD(, Errand) errands;
};

/* All that can go on does so in the loop's next turn, and then on_change is called. */
static inline void devices_stir(Devices *devices) {
        timer_set(&devices->timer, 0);
}

/* Whether a back-off is over. If not, the parts will look again then. */
static inline bool devices_is_due(Devices *devices, const Backoff *backoff) {
        if (backoff->until > clock_monotonic())
                timer_set_no_later(&devices->timer, backoff->until);
        return backoff->until <= clock_monotonic();
}

int ledger_load(Ledger *ledger, const char *path, const char *boot_id);
void ledger_done(Ledger *ledger);
void ledger_touch(Devices *devices);
void ledger_save_if_due(Devices *devices);
/* Done once the disk has all that is in memory. */
Progress ledger_saved(const Ledger *ledger, Error *error);
/* Added if need be. NULL when out of memory. */
json_t *ledger_pod(Ledger *ledger, const Metadata *pod);

/* kubelet-checkpoint.c: takes over what a kubelet allocated and prepared after the ledger was last saved. */
void kubelet_checkpoint_import(Devices *devices, const char *root_dir);
/* Stands for a pod's own name for a claim, which the kubelet does not store. */
#define IMPORTED_ENTRY(claim_uid) AT(":%s", claim_uid)

int registry_new(Devices *devices, const char *directory, Registry **ret);
Registry *registry_free(Registry *registry);

int drivers_add(Devices *devices, const char *socket, const Plugin__Info *info, Error *error);
void drivers_remove(Devices *devices, const char *socket);
void drivers_done(Devices *devices);
/* NULL unless it is registered. */
const Driver *driver_find(const Devices *devices, const char *name);
int driver_call(const Driver *driver, bool prepares, const Plugin__Claim *claim, GrpcHandler handler,
                void *userdata, GrpcCall **handle);

void claims_tend(Devices *devices);
/* For a driver that has just come. */
void claims_retry_now(Devices *devices, const char *driver);
void claims_done(Devices *devices);
/* How far the pod's claims are prepared, or if it is leaving, those of which it is the last user unprepared.
 */
Progress claims_progress(const Devices *devices, const json_t *pod, Error *error);
int claims_add_edits(const Devices *devices, const json_t *pod, const ContainerSpec *container,
                     json_t *edits);

int plugins_listen(Devices *devices);
int plugins_add(Devices *devices, const char *resource, const char *socket, Error *error);
void plugins_done(Devices *devices);
/* NULL unless one has registered since the agent started. */
Plugin *plugin_find(const Devices *devices, const char *resource);
bool plugin_is_healthy(const Plugin *plugin, const char *id);

void errands_tend(Devices *devices);
void errands_retry_now(Devices *devices);
/* Of one pod, or with NULL of all. */
void errands_cancel(Devices *devices, const char *pod_uid);

#define PLUGIN_METHOD(path, request, response, ...) \
        { path, &plugin__##request##__descriptor, &plugin__##response##__descriptor, __VA_ARGS__ }
