/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One-shot timers on sd-event. */
#pragma once

#include <systemd/sd-event.h>

#include "base/clock.h"

/* The sd-event priority of requests from keelctl, kubectl and scrapers: below the agent's own work. */
#define PRIORITY_CLIENTS (SD_EVENT_PRIORITY_NORMAL + 10)

typedef struct Timer {
        sd_event_source *source;
        sd_event_source *defer; /* while the timer is set to the loop's next turn */
        Callback handler;
        void *userdata;
} Timer;

/* The timer starts disarmed, and must not move in memory. Arming it cannot fail. The handler may free it,
 * and may be NULL. */
int timer_init(Timer *timer, sd_event *event, Callback handler, void *userdata);
void timer_done(Timer *timer);

/* Replaces any earlier setting. The time is monotonic: 0 is the loop's next turn, USEC_INFINITY never. */
void timer_set(Timer *timer, usec_t when);
void timer_set_after(Timer *timer, usec_t delay);
/* Like timer_set(), unless the timer is already set to fire sooner. */
void timer_set_no_later(Timer *timer, usec_t when);
/* For work that repeats for as long as keelet runs. Fires within the period, at a multiple of it if that is
 * not too soon, so that all such timers share one wake-up. */
void timer_set_periodic(Timer *timer, usec_t period);
bool timer_is_set(const Timer *timer);
