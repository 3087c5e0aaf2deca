/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/timer.h"

static int on_time(sd_event_source *source, uint64_t usec, void *userdata) {
        Timer *timer = userdata;

        if (timer->handler)
                timer->handler(timer->userdata);
        return 0;
}

static int on_defer(sd_event_source *source, void *userdata) {
        Timer *timer = userdata;

        timer->defer = sd_event_source_disable_unref(timer->defer);
        return on_time(timer->source, 0, timer);
}

int timer_init(Timer *timer, sd_event *event, Callback handler, void *userdata) {
        int r;

        *timer = (Timer){ .handler = handler, .userdata = userdata };
        r = sd_event_add_time(event, &timer->source, CLOCK_MONOTONIC, 0, USEC_PER_MSEC, on_time, timer);
        if (r < 0)
                return r;
        return sd_event_source_set_enabled(timer->source, SD_EVENT_OFF);
}

void timer_done(Timer *timer) {
        timer->defer = sd_event_source_disable_unref(timer->defer);
        timer->source = sd_event_source_disable_unref(timer->source);
}

/* A time in the past would cost a timerfd_settime(), an interrupt and a read(), which a defer source does
 * not. The source is new each time: an old one keeps its place in sd-event's queue, so a timer that set
 * itself again and again would starve all others. */
static bool defer(Timer *timer) {
        int64_t priority;

        if (timer->defer)
                return true;
        if (sd_event_source_get_priority(timer->source, &priority) < 0 ||
            sd_event_add_defer(sd_event_source_get_event(timer->source), &timer->defer, on_defer, timer) < 0)
                return false;
        (void) sd_event_source_set_priority(timer->defer, priority);
        return true;
}

void timer_set(Timer *timer, usec_t when) {
        if (when <= 0 && defer(timer))
                when = USEC_INFINITY;
        else
                timer->defer = sd_event_source_disable_unref(timer->defer);

        if (when != USEC_INFINITY)
                (void) sd_event_source_set_time(timer->source, (uint64_t) MAX(when, 0));
        (void) sd_event_source_set_enabled(timer->source,
                                           when == USEC_INFINITY ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

void timer_set_after(Timer *timer, usec_t delay) {
        timer_set(timer, delay == 0 || delay == USEC_INFINITY ? delay : clock_monotonic() + delay);
}

void timer_set_no_later(Timer *timer, usec_t when) {
        uint64_t earlier;

        if (timer->defer)
                return;
        if (!timer_is_set(timer) || sd_event_source_get_time(timer->source, &earlier) < 0 ||
            (usec_t) earlier > when)
                timer_set(timer, when);
}

void timer_set_periodic(Timer *timer, usec_t period) {
        usec_t now = clock_monotonic(), left = period - now % period;

        timer_set(timer, now + (left < period / 10 ? period / 2 : left));
}

bool timer_is_set(const Timer *timer) {
        return timer->defer || sd_event_source_get_enabled(timer->source, NULL) > 0;
}
