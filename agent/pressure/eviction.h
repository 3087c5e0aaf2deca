/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The account of one eviction, and the note of it that outlives the agent but not the boot. */
#pragma once

#include "keelet/control.h"
#include "policy/ranking.h"
#include "pressure/sensor.h"

#define EVICTION_NOTES_DIR KEELET_RUNTIME_DIR "/evicted"

typedef struct Eviction {
        usec_t time; /* realtime; 0 if there was no eviction */
        Scope scope;
        WakeCause woken_by;
        char message[1024];
} Eviction;

typedef struct EvictionFacts {
        Scope scope;
        WakeCause woken_by;
        const Headroom *headroom;
        const char *name;
        const Candidate *victim, *next; /* next is NULL if the victim is ranked last */
        const char *grower_name;        /* NULL if no pod is growing */
} EvictionFacts;

/* These two allocate nothing. Names must be valid Kubernetes names. */
void eviction_describe(const EvictionFacts *facts, usec_t now_realtime, Eviction *ret);
int eviction_note_save(const char *uid, const Eviction *eviction);

/* -ENOENT if the pod was not evicted. */
int eviction_note_load(const char *uid, Eviction *ret);
void eviction_note_remove(const char *uid);
