/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One pod's eviction, and its checkpoint under /run, which survives a restart of keelet but not a reboot. */
#pragma once

#include "eviction/decision-record.h"
#include "keelet/control.h"

#define EVICTION_CHECKPOINT_DIR KEELET_RUNTIME_DIR "/evicted"

/* What made keelet check a signal. */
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
        usec_t grace; /* the grace period, after which the pod's processes are killed */
        int64_t usage;
        Signal signal;
        ShortageKind kind;
        Scope scope;
        WakeCause woken_by;
        /* The image file system ran short, so deleting the pod's volumes would not help. */
        bool on_separate_image_fs;
        char message[1536];
} Eviction;

/* Fills in the cause and the message of a memory eviction. Allocates nothing. */
void eviction_describe(const Decision *decision, const Candidate *victim, PodNamer namer, void *userdata,
                       Eviction *eviction);

int eviction_checkpoint_save(const char *uid, const Eviction *eviction);

/* Faster, since it writes the file in place, and allocates nothing. A file that a crash leaves empty does
 * not load, which is right for a pod that was not killed yet. */
int eviction_checkpoint_save_before_kill(const char *uid, const Eviction *eviction);

/* -ENOENT if the pod was not evicted. */
int eviction_checkpoint_load(const char *uid, Eviction *ret);
void eviction_checkpoint_remove(const char *uid);
