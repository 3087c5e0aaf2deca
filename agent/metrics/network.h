/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters of a network namespace's interfaces. */
#pragma once

#include "base/arena.h"

typedef enum Traffic {
        TRAFFIC_RECEIVED_BYTES,
        TRAFFIC_RECEIVED_PACKETS,
        TRAFFIC_RECEIVE_ERRORS,
        TRAFFIC_RECEIVE_DROPS,
        TRAFFIC_SENT_BYTES,
        TRAFFIC_SENT_PACKETS,
        TRAFFIC_SEND_ERRORS,
        TRAFFIC_SEND_DROPS,
        TRAFFIC_COUNT,
} Traffic;

typedef struct Interface {
        const char *name;
        uint64_t of[TRAFFIC_COUNT];
} Interface;
typedef ARRAY(Interface) Interfaces;

/* These leave out loopback, and return an empty list on failure. */

/* The interfaces of the thread's own namespace that are up, without veth devices. */
Interfaces interfaces_read_node(Arena *arena);

/* Moves the calling thread into the namespace for good, so call it on a helper thread. */
Interfaces interfaces_read_pod(Arena *arena, const char *namespace_path);

/* Takes the text of /proc/net/dev. Of the interfaces that never had a packet, such as the kernel's fallback
 * tunnels, it keeps only eth0. */
Interfaces interfaces_parse(Arena *arena, const char *text);
