/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The scheduler of a node without a cluster: which waiting pods start, and which pods make room for them. It
 * keeps nothing from one run to the next. */
#pragma once

#include "policy/offer.h"
#include "policy/quota.h"

#define REASON_MAKING_ROOM "MakingRoom"

typedef enum Standing {
        STANDING_WAITING,
        STANDING_SEATED,
        STANDING_LEAVING,  /* it has lost its place, but has not stopped yet */
        STANDING_FINISHED, /* it has stopped for good */
        STANDING_ABSENT,   /* it counts for nothing */
} Standing;

typedef enum Ruling {
        RULING_NONE,
        RULING_START,
        RULING_WAIT,
        RULING_PREEMPT,
} Ruling;

typedef struct Contender {
        const PodSpec *spec;
        Standing standing;
        bool is_successor; /* of a pod that had a place, so it goes before its equals and passes a cordon */
        bool is_meek;      /* it preempts nobody, whatever its policy */
        usec_t since;

        Ruling ruling;
        const char *reason, *message; /* why it waits */
        const PodSpec *beneficiary;   /* for whom it is preempted */
} Contender;
typedef ARRAY(Contender) Contenders;

typedef enum Cordon {
        CORDON_NONE,
        CORDON_CLOSED,  /* to new pods */
        CORDON_DRAINED, /* to all */
} Cordon;

typedef struct Site {
        NodeOffer node;
        const LocalPolicy *policy;
        Cordon cordon;
        bool may_preempt;
} Site;

/* Gives each waiting pod its ruling, and each victim. The texts are in the arena. */
int schedule(Arena *arena, const Site *site, const Contenders *contenders);

/* What the seated and the finished pods use of each quota. */
QuotaLedger quota_ledger_of(Arena *arena, const LocalPolicy *policy, const Contenders *contenders);
