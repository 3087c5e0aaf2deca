/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A semaphore for the event loop: bounds how many operations, such as pod starts, run at once. Waiting
 * permits are granted by highest priority, and then by earliest "since". */
#pragma once

#include "base/timer.h"

typedef enum PermitState {
        PERMIT_NONE,
        PERMIT_WAITING,
        PERMIT_HELD,
} PermitState;

/* One operation's request. It may move in memory only in PERMIT_NONE, the state of a zeroed Permit. */
typedef struct Permit {
        int64_t priority;
        usec_t since;
        Callback on_admitted; /* called from the event loop when a permit is granted after waiting */
        void *userdata;

        PermitState state;
        usec_t renewed;
        TAILQ_ENTRY(Permit) permits;
} Permit;

typedef struct ConcurrencyLimit {
        size_t max_held, n_held;
        usec_t timeout;
        TAILQ_HEAD(, Permit) waiting, held;
        Timer timer;
} ConcurrencyLimit;

/* The limit grants nothing until it is configured, and must not move in memory. */
int concurrency_limit_init(ConcurrencyLimit *limit, sd_event *event);
/* All permits must have been released. */
void concurrency_limit_done(ConcurrencyLimit *limit);

/* A permit that was not renewed within the timeout is revoked once another is waiting. Its owner is not
 * told. The timeout may be USEC_INFINITY. */
void concurrency_limit_configure(ConcurrencyLimit *limit, size_t max_held, usec_t timeout);

/* Returns true if the permit is held. Otherwise the permit waits, and its on_admitted is called later. */
bool concurrency_limit_acquire(ConcurrencyLimit *limit, Permit *permit);

/* Both accept a permit in any state. */
void concurrency_limit_renew(ConcurrencyLimit *limit, Permit *permit);
void concurrency_limit_release(ConcurrencyLimit *limit, Permit *permit);
