/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "policy/growth.h"

/* Past growth counts half after this long, or after this much newer growth among all pods. */
#define GROWTH_HALF_USEC USEC_PER_SEC
#define GROWTH_HALF_BYTES (16 * MIB)

int64_t growth_rise(const Growth *growth, int64_t usage_bytes) {
        return growth->sampled ? MAX(usage_bytes - growth->usage_bytes, 0) : 0;
}

void growth_update(Growth *growth, int64_t usage_bytes, usec_t elapsed, int64_t total_rise_bytes) {
        double kept = (double) GROWTH_HALF_USEC / (double) (GROWTH_HALF_USEC + elapsed) *
                      (double) GROWTH_HALF_BYTES / (double) (GROWTH_HALF_BYTES + total_rise_bytes);
        int64_t change = growth->sampled ? usage_bytes - growth->usage_bytes : 0;

        *growth = (Growth){
                .sampled = true,
                .usage_bytes = usage_bytes,
                .bytes = MAX((int64_t) ((double) growth->bytes * kept) + change, 0),
        };
}
