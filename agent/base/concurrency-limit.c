/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/concurrency-limit.h"

static void look_soon(ConcurrencyLimit *limit) {
        if (!TAILQ_EMPTY(&limit->waiting))
                timer_set(&limit->timer, 0);
}

/* "inside" stays in the order of renewal. */
static void put_inside(ConcurrencyLimit *limit, Permit *permit) {
        TAILQ_INSERT_TAIL(&limit->inside, permit, permits);
        limit->n_inside++;
        permit->state = PERMIT_HELD;
        permit->renewed = clock_monotonic();
}

static void put_outside(ConcurrencyLimit *limit, Permit *permit) {
        if (permit->state == PERMIT_WAITING)
                TAILQ_REMOVE(&limit->waiting, permit, permits);
        if (permit->state == PERMIT_HELD) {
                TAILQ_REMOVE(&limit->inside, permit, permits);
                limit->n_inside--;
        }
        permit->state = PERMIT_NONE;
}

static usec_t first_expiry(const ConcurrencyLimit *limit) {
        const Permit *oldest = TAILQ_FIRST(&limit->inside);

        return oldest && limit->lease != USEC_INFINITY ? oldest->renewed + limit->lease : USEC_INFINITY;
}

static void admit_next(void *userdata) {
        ConcurrencyLimit *limit = userdata;
        Permit *next = TAILQ_FIRST(&limit->waiting);

        if (!next)
                return;
        while (limit->n_inside >= limit->places && first_expiry(limit) <= clock_monotonic())
                put_outside(limit, TAILQ_FIRST(&limit->inside));
        if (limit->n_inside >= limit->places) {
                timer_set(&limit->timer, first_expiry(limit));
                return;
        }

        put_outside(limit, next);
        put_inside(limit, next);
        look_soon(limit);
        next->on_admitted(next->userdata);
}

static bool goes_before(const Permit *a, const Permit *b) {
        return a->priority != b->priority ? a->priority > b->priority : a->since < b->since;
}

bool concurrency_limit_acquire(ConcurrencyLimit *limit, Permit *permit) {
        Permit *behind;

        if (permit->state != PERMIT_NONE)
                return permit->state == PERMIT_HELD;
        if (limit->n_inside < limit->places && TAILQ_EMPTY(&limit->waiting)) {
                put_inside(limit, permit);
                return true;
        }

        TAILQ_FOREACH(behind, &limit->waiting, permits)
                if (goes_before(permit, behind))
                        break;
        if (behind)
                TAILQ_INSERT_BEFORE(behind, permit, permits);
        else
                TAILQ_INSERT_TAIL(&limit->waiting, permit, permits);
        permit->state = PERMIT_WAITING;
        look_soon(limit);
        return false;
}

void concurrency_limit_renew(ConcurrencyLimit *limit, Permit *permit) {
        if (permit->state != PERMIT_HELD)
                return;
        put_outside(limit, permit);
        put_inside(limit, permit);
}

void concurrency_limit_release(ConcurrencyLimit *limit, Permit *permit) {
        bool was_inside = permit->state == PERMIT_HELD;

        put_outside(limit, permit);
        if (was_inside)
                look_soon(limit);
}

void concurrency_limit_configure(ConcurrencyLimit *limit, size_t places, usec_t lease) {
        limit->places = places;
        limit->lease = lease;
        look_soon(limit);
}

int concurrency_limit_init(ConcurrencyLimit *limit, sd_event *event) {
        *limit = (ConcurrencyLimit){};
        TAILQ_INIT(&limit->waiting);
        TAILQ_INIT(&limit->inside);
        return timer_init(&limit->timer, event, admit_next, limit);
}

void concurrency_limit_done(ConcurrencyLimit *limit) {
        timer_done(&limit->timer);
}
