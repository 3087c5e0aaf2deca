/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/turnstile.h"

static void look_soon(Turnstile *turnstile) {
        if (!TAILQ_EMPTY(&turnstile->waiting))
                timer_set(&turnstile->timer, 0);
}

/* "inside" stays in the order of renewal. */
static void put_inside(Turnstile *turnstile, Ticket *ticket) {
        TAILQ_INSERT_TAIL(&turnstile->inside, ticket, tickets);
        turnstile->n_inside++;
        ticket->state = TICKET_INSIDE;
        ticket->renewed = clock_monotonic();
}

static void put_outside(Turnstile *turnstile, Ticket *ticket) {
        if (ticket->state == TICKET_WAITING)
                TAILQ_REMOVE(&turnstile->waiting, ticket, tickets);
        if (ticket->state == TICKET_INSIDE) {
                TAILQ_REMOVE(&turnstile->inside, ticket, tickets);
                turnstile->n_inside--;
        }
        ticket->state = TICKET_OUTSIDE;
}

static usec_t first_expiry(const Turnstile *turnstile) {
        const Ticket *oldest = TAILQ_FIRST(&turnstile->inside);

        return oldest && turnstile->lease != USEC_INFINITY ? oldest->renewed + turnstile->lease
                                                           : USEC_INFINITY;
}

static void admit_next(void *userdata) {
        Turnstile *turnstile = userdata;
        Ticket *next = TAILQ_FIRST(&turnstile->waiting);

        if (!next)
                return;
        while (turnstile->n_inside >= turnstile->places && first_expiry(turnstile) <= clock_monotonic())
                put_outside(turnstile, TAILQ_FIRST(&turnstile->inside));
        if (turnstile->n_inside >= turnstile->places) {
                timer_set(&turnstile->timer, first_expiry(turnstile));
                return;
        }

        put_outside(turnstile, next);
        put_inside(turnstile, next);
        look_soon(turnstile);
        next->on_admitted(next->userdata);
}

static bool goes_before(const Ticket *a, const Ticket *b) {
        return a->priority != b->priority ? a->priority > b->priority : a->since < b->since;
}

bool turnstile_enter(Turnstile *turnstile, Ticket *ticket) {
        Ticket *behind;

        if (ticket->state != TICKET_OUTSIDE)
                return ticket->state == TICKET_INSIDE;
        if (turnstile->n_inside < turnstile->places && TAILQ_EMPTY(&turnstile->waiting)) {
                put_inside(turnstile, ticket);
                return true;
        }

        TAILQ_FOREACH(behind, &turnstile->waiting, tickets)
                if (goes_before(ticket, behind))
                        break;
        if (behind)
                TAILQ_INSERT_BEFORE(behind, ticket, tickets);
        else
                TAILQ_INSERT_TAIL(&turnstile->waiting, ticket, tickets);
        ticket->state = TICKET_WAITING;
        look_soon(turnstile);
        return false;
}

void turnstile_renew(Turnstile *turnstile, Ticket *ticket) {
        if (ticket->state != TICKET_INSIDE)
                return;
        put_outside(turnstile, ticket);
        put_inside(turnstile, ticket);
}

void turnstile_leave(Turnstile *turnstile, Ticket *ticket) {
        bool was_inside = ticket->state == TICKET_INSIDE;

        put_outside(turnstile, ticket);
        if (was_inside)
                look_soon(turnstile);
}

void turnstile_configure(Turnstile *turnstile, size_t places, usec_t lease) {
        turnstile->places = places;
        turnstile->lease = lease;
        look_soon(turnstile);
}

int turnstile_init(Turnstile *turnstile, sd_event *event) {
        *turnstile = (Turnstile){};
        TAILQ_INIT(&turnstile->waiting);
        TAILQ_INIT(&turnstile->inside);
        return timer_init(&turnstile->timer, event, admit_next, turnstile);
}

void turnstile_done(Turnstile *turnstile) {
        timer_done(&turnstile->timer);
}
