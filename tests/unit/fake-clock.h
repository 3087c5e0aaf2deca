/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time that moves only when the test says so, for the event loop's timers and for the evictor's thread. */
#pragma once

#include "base/timer.h"

/* Makefile.am has the linker wrap each function that is named in a DECLARE_FAKE(). FAKE(name) then gets the
 * calls that come from other object files, and REAL(name) is the original. The declaration has the compiler
 * check the fake's type. */
#define FAKE(name) __wrap_##name
#define REAL(name) __real_##name
#define DECLARE_FAKE(name) typeof(name) FAKE(name), REAL(name)

void fake_clock_reset(void);

/* Moves all clocks forward to a monotonic time, and makes the timers that are then due ready to run. */
void fake_clock_set(usec_t now);
/* Sets the real-time clock alone forward or back, as NTP does. */
void fake_clock_step_realtime(usec_t step);
/* When the next timer or the evictor's thread is due. USEC_INFINITY if neither is. */
usec_t fake_clock_next_deadline(void);

/* Waits until every helper thread has ended, and the evictor's thread is asleep. */
void fake_threads_wait(void);
/* If the evictor's thread has a reason to wake, runs it until it sleeps again and returns true. */
bool fake_threads_run_evictor(void);
