/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/event-correlator.h"

/* The kubelet's allowance for one object. */
#define BURST 25
#define REFILL_USEC (5 * USEC_PER_MINUTE)

static bool spend(EventCorrelator *ledger, uint64_t key, usec_t now) {
        EventSpamFilter *slot = ledger->objects;

        for (EventSpamFilter *object = ledger->objects;
             object < ledger->objects + CORRELATOR_OBJECTS && slot->key != key; object++)
                if (object->key == key || object->spent_until < slot->spent_until)
                        slot = object;
        if (slot->key != key)
                *slot = (EventSpamFilter){ .key = key };

        if (slot->spent_until > now + (BURST - 1) * REFILL_USEC)
                return false;
        slot->spent_until = MAX(slot->spent_until, now) + REFILL_USEC;
        return true;
}

const CorrelatedEvent *event_correlator_add(EventCorrelator *ledger, uint64_t object_key, uint64_t event_key,
                                            usec_t now_monotonic, usec_t now_realtime) {
        CorrelatedEvent *slot = ledger->events;

        /* Rising, unless the clock was set back. */
        ledger->latest = now_realtime < ledger->latest - USEC_PER_SEC
                                 ? now_realtime
                                 : MAX(now_realtime, ledger->latest + 1);
        for (CorrelatedEvent *event = ledger->events;
             event < ledger->events + CORRELATOR_EVENTS && slot->key != event_key; event++)
                if (event->key == event_key || event->last < slot->last)
                        slot = event;
        if (slot->key != event_key)
                *slot = (CorrelatedEvent){ .key = event_key, .first = ledger->latest };

        slot->last = ledger->latest;
        slot->count++;
        return spend(ledger, object_key, now_monotonic) ? slot : NULL;
}
