/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The v1 Node that stands for this machine. No I/O. Each result is NULL when out of memory. */
#pragma once

#include "api/ip-pair.h"
#include "config/config.h"
#include "cri/cri.h"
#include "node/identity.h"
#include "node/machine.h"
#include "resource/manager.h"

typedef enum NodeCondition {
        NODE_MEMORY_PRESSURE = PRESSURE_MEMORY,
        NODE_DISK_PRESSURE = PRESSURE_DISK,
        NODE_PID_PRESSURE = PRESSURE_PIDS,
        NODE_READY = PRESSURE_COUNT,
        NODE_CONDITION_COUNT,
} NodeCondition;

/* A condition as the API server has it. A zeroed one is missing or Unknown. */
typedef struct ReportedCondition {
        bool known, is_true;
        usec_t since;
} ReportedCondition;

typedef struct NodeStatusInput {
        const char *name;
        IpPair addresses;         /* as node_local_ips() gives them */
        bool has_cloud_addresses; /* the Node has addresses, and they are the cloud controller's to change */
        const Config *config;
        const Machine *machine;
        const ResourceManager *resources; /* may be NULL */
        const Identity *identity;
        const char *runtime_name, *runtime_version;
        const json_t *images;
        json_t *runtime_handlers, *features; /* NULL for none */
        json_t *volumes_in_use;              /* NULL to leave them as they are */

        bool pressures[PRESSURE_COUNT];
        const char *not_ready_message; /* why the node cannot run pods; NULL if it can */
} NodeStatusInput;

/* The Node as it is registered. */
json_t *node_object_new(const char *name, const Config *config, const Machine *machine, IpPair ips);

/* The status.addresses that the agent gives the Node. With a cloud provider they are only a first value,
 * and NULL if that must wait for an address. */
json_t *node_addresses(const char *name, const Config *config, IpPair ips);
/* The names in status.addresses, each once, for a serving certificate. NULL unless one is an IP address. */
json_t *node_certificate_names(const json_t *addresses);

/* The status as a patch. It has no timestamps, so equal inputs give equal patches. */
json_t *node_status_patch(const NodeStatusInput *input);
void node_status_add_times(json_t *patch, const ReportedCondition reported[NODE_CONDITION_COUNT],
                           usec_t now_realtime);

bool node_condition_is_true(const NodeStatusInput *input, NodeCondition condition);
void node_conditions_read(const json_t *node, ReportedCondition ret[NODE_CONDITION_COUNT]);

/* The reason of the event for a condition that has taken this value. */
const char *node_condition_event(NodeCondition condition, bool is_true);

/* The Node's status.images: the largest images, for which the scheduler favours a node. A negative
 * limit lists all. */
json_t *node_images(const Cri__ListImagesResponse *response, int64_t limit);
