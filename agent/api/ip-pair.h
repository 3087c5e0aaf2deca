/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The addresses of a pod or a node. */
#pragma once

#include "base/text.h"

/* The secondary is of the other family. Either may be NULL, but the primary only if both are. */
typedef struct IpPair {
        const char *primary, *secondary;
} IpPair;

static inline bool ip_is_v6(const char *address) {
        return strchr(address, ':');
}
