/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/concurrency-limit.h"

static void schedule_grant(ConcurrencyLimit *limit) {
        if (!TAILQ_EMPTY(&limit->waiting))
                timer_set(&limit->timer, 0);
}

/* The list of held permits stays in the order of renewal, so its head expires first. */
static void grant(ConcurrencyLimit *limit, Permit *permit) {
        TAILQ_INSERT_TAIL(&limit->held, permit, permits);
        limit->n_held++;
        permit->state = PERMIT_HELD;
        permit->renewed = clock_monotonic();
}

static void revoke_permit(ConcurrencyLimit *limit, Permit *permit) {
        if (permit->state == PERMIT_WAITING)
                TAILQ_REMOVE(&limit->waiting, permit, permits);
        if (permit->state == PERMIT_HELD) {
                TAILQ_REMOVE(&limit->held, permit, permits);
                limit->n_held--;
        }
        permit->state = PERMIT_NONE;
}

static usec_t first_expiry(const ConcurrencyLimit *limit) {
        const Permit *oldest = TAILQ_FIRST(&limit->held);

        return oldest && limit->timeout != USEC_INFINITY ? oldest->renewed + limit->timeout : USEC_INFINITY;
}

static void grant_next(void *userdata) {
        ConcurrencyLimit *limit = userdata;
        Permit *next = TAILQ_FIRST(&limit->waiting);

        if (!next)
                return;
        while (limit->n_held >= limit->max_held && first_expiry(limit) <= clock_monotonic())
                revoke_permit(limit, TAILQ_FIRST(&limit->held));
        if (limit->n_held >= limit->max_held) {
                timer_set(&limit->timer, first_expiry(limit));
                return;
        }

        revoke_permit(limit, next);
        grant(limit, next);
        schedule_grant(limit);
        next->on_admitted(next->userdata);
}

static bool goes_before(const Permit *a, const Permit *b) {
        return a->priority != b->priority ? a->priority > b->priority : a->since < b->since;
}

bool concurrency_limit_acquire(ConcurrencyLimit *limit, Permit *permit) {
        Permit *behind;

        if (permit->state != PERMIT_NONE)
                return permit->state == PERMIT_HELD;
        if (limit->n_held < limit->max_held && TAILQ_EMPTY(&limit->waiting)) {
                grant(limit, permit);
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
        schedule_grant(limit);
        return false;
}

void concurrency_limit_renew(ConcurrencyLimit *limit, Permit *permit) {
        if (permit->state != PERMIT_HELD)
                return;
        revoke_permit(limit, permit);
        grant(limit, permit);
}

void concurrency_limit_release(ConcurrencyLimit *limit, Permit *permit) {
        bool was_held = permit->state == PERMIT_HELD;

        revoke_permit(limit, permit);
        if (was_held)
                schedule_grant(limit);
}

void concurrency_limit_configure(ConcurrencyLimit *limit, size_t max_held, usec_t timeout) {
        limit->max_held = max_held;
        limit->timeout = timeout;
        schedule_grant(limit);
}

int concurrency_limit_init(ConcurrencyLimit *limit, sd_event *event) {
        *limit = (ConcurrencyLimit){};
        TAILQ_INIT(&limit->waiting);
        TAILQ_INIT(&limit->held);
        return timer_init(&limit->timer, event, grant_next, limit);
}

void concurrency_limit_done(ConcurrencyLimit *limit) {
        timer_done(&limit->timer);
}
