/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The account of one eviction, and the note of it that outlives the agent but not the boot. */
#pragma once

#include "eviction/decision-record.h"
#include "keelet/control.h"

#define EVICTION_NOTES_DIR KEELET_RUNTIME_DIR "/evicted"

/* What made keelet look at a signal. */
typedef enum WakeCause {
        WAKE_BPF,
        WAKE_PSI,
        WAKE_TIMER,
        WAKE_AGENT,
        WAKE_CAUSE_COUNT,
} WakeCause;
extern const char *const wake_cause_names[];

typedef struct Eviction {
        usec_t time;  /* realtime; 0 if there was no eviction */
        usec_t grace; /* after which what is left of the pod is killed */
        int64_t usage;
        Signal signal;
        ShortageKind kind;
        Scope scope;
        WakeCause woken_by;
        bool on_separate_image_fs; /* that is what ran short, so deleting the pod's volumes would not help */
        char message[1536];
} Eviction;

/* Words a memory eviction. Allocates nothing. */
void eviction_describe(const Decision *decision, const Candidate *victim, PodNamer namer, void *userdata,
                       Eviction *eviction);

/* Allocates nothing. */
int eviction_checkpoint_save(const char *uid, const Eviction *eviction);

/* -ENOENT if the pod was not evicted. */
int eviction_checkpoint_load(const char *uid, Eviction *ret);
void eviction_checkpoint_remove(const char *uid);
