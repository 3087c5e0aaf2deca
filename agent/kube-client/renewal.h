/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When a certificate is renewed. All times are real ones. */
#pragma once

#include "base/clock.h"

/* Between 70% and 90% of its life, by a chance from 0 to 999, so that nodes do not all ask at once. Signers
 * date certificates back, which can use up all of that in a short one. So one that was obtained at a known
 * time is kept for at least half of what it had left then. */
static inline usec_t renewal_time(usec_t from, usec_t until, usec_t obtained_at, unsigned chance) {
        usec_t share = from + (until - from) / 10000 * (7000 + 2 * (usec_t) chance);

        return obtained_at > 0 ? MAX(share, obtained_at + (until - obtained_at) / 2) : share;
}
