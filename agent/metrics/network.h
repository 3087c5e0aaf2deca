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

/* With a path, this moves the calling thread into that network namespace for good, so call it on a helper
 * thread. With NULL, it reads the thread's own namespace and leaves out veth devices. Loopback is always
 * left out. On failure the result is empty. */
Interfaces interfaces_read(Arena *arena, const char *namespace_path);
