/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The addresses of a pod or a node. */
#pragma once

#include "base/text.h"

/* In a dual-stack pair, the secondary is of the other IP family. Both are NULL if there is no address. */
typedef struct IpPair {
        const char *primary, *secondary;
} IpPair;

static inline bool ip_is_v6(const char *address) {
        return strchr(address, ':');
}
