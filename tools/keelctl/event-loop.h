/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For the commands that wait for the daemon's own clients, which need an event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "base/clock.h"

/* Runs one turn of the event loop. False once the monotonic deadline has passed. */
static inline bool run_until(sd_event *event, usec_t deadline) {
        usec_t left = deadline - clock_monotonic();

        return left > 0 && sd_event_run(event, (uint64_t) left) >= 0;
}
