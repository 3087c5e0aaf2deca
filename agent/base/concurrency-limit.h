/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bounds how many do something at once. Those who wait are let in by priority, then by seniority. */
#pragma once

#include <sys/queue.h>

#include "base/timer.h"

typedef enum PermitState {
        PERMIT_NONE,
        PERMIT_WAITING,
        PERMIT_HELD,
} PermitState;

/* A zeroed Ticket is outside. It must not move in memory while it is not. */
typedef struct Permit {
        int64_t priority;
        usec_t since;
        TimerHandler on_admitted; /* called from the event loop, if it had to wait */
        void *userdata;

        PermitState state;
        usec_t renewed;
        TAILQ_ENTRY(Permit) permits;
} Permit;

typedef struct ConcurrencyLimit {
        size_t places, n_inside;
        usec_t lease;
        TAILQ_HEAD(, Permit) waiting, inside;
        Timer timer;
} ConcurrencyLimit;

/* It has no places until it is configured, and must not move in memory. */
int concurrency_limit_init(ConcurrencyLimit *limit, sd_event *event);
/* Everyone must have left. */
void concurrency_limit_done(ConcurrencyLimit *limit);

/* A ticket that was not renewed for the length of the lease is put outside when another needs its place, and
 * is not told. The lease may be USEC_INFINITY. */
void concurrency_limit_configure(ConcurrencyLimit *limit, size_t places, usec_t lease);

/* Returns whether the ticket is inside; if not, it waits. */
bool concurrency_limit_acquire(ConcurrencyLimit *limit, Permit *permit);

/* These two take a ticket in any state. */
void concurrency_limit_renew(ConcurrencyLimit *limit, Permit *permit);
void concurrency_limit_release(ConcurrencyLimit *limit, Permit *permit);
