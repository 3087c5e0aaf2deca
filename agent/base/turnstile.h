/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bounds how many do something at once. Those who wait are let in by priority, then by seniority. */
#pragma once

#include <sys/queue.h>

#include "base/timer.h"

typedef enum TicketState {
        TICKET_OUTSIDE,
        TICKET_WAITING,
        TICKET_INSIDE,
} TicketState;

/* A zeroed Ticket is outside. It must not move in memory while it is not. */
typedef struct Ticket {
        int64_t priority;
        usec_t since;
        TimerHandler on_admitted; /* called from the event loop, if it had to wait */
        void *userdata;

        TicketState state;
        usec_t renewed;
        TAILQ_ENTRY(Ticket) tickets;
} Ticket;

typedef struct Turnstile {
        size_t places, n_inside;
        usec_t lease;
        TAILQ_HEAD(, Ticket) waiting, inside;
        Timer timer;
} Turnstile;

/* It has no places until it is configured, and must not move in memory. */
int turnstile_init(Turnstile *turnstile, sd_event *event);
/* Everyone must have left. */
void turnstile_done(Turnstile *turnstile);

/* A ticket that was not renewed for the length of the lease is put outside when another needs its place, and
 * is not told. The lease may be USEC_INFINITY. */
void turnstile_configure(Turnstile *turnstile, size_t places, usec_t lease);

/* Returns whether the ticket is inside; if not, it waits. */
bool turnstile_enter(Turnstile *turnstile, Ticket *ticket);

/* These two take a ticket in any state. */
void turnstile_renew(Turnstile *turnstile, Ticket *ticket);
void turnstile_leave(Turnstile *turnstile, Ticket *ticket);
