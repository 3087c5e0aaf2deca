/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why the API server cannot be used: what to tell a person, and when. It does no I/O. */
#pragma once

#include "cluster/transport.h"

typedef enum Cause {
        CAUSE_NONE,
        CAUSE_UNREACHABLE, /* or not ready; the only one that is likely to pass by itself */
        CAUSE_KUBECONFIG,
        CAUSE_UNTRUSTED,
        CAUSE_CREDENTIAL,
} Cause;

typedef struct Diagnosis {
        Cause cause;
        Error error;
} Diagnosis;

/* For a transfer that failed, or was answered with a failure. The detail is a few words on how. */
Diagnosis outage_diagnose(const TransferState *state, const char *detail, const Kubeconfig *config,
                          const char *kubeconfig_path, usec_t realtime);

/* A zeroed Outage has not begun. */
typedef struct Outage {
        Cause cause;           /* the one that was last announced */
        usec_t rejected_since; /* 0 unless the last failure was a rejected credential */
} Outage;

/* Notes a failure, and returns whether it is news. A server that has just come back rejects good credentials
 * for a moment, so then a rejection counts only once it has lasted for the grace period. */
bool outage_note(Outage *outage, Cause cause, usec_t now, usec_t grace);
