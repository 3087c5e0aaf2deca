/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why the API server cannot be used: what to tell a person, and when. It does no I/O. */
#pragma once

#include "kube-client/transport.h"

typedef enum OutageCause {
        OUTAGE_NONE,
        OUTAGE_UNREACHABLE, /* or not ready; the only one that is likely to pass by itself */
        OUTAGE_KUBECONFIG,
        OUTAGE_UNTRUSTED,
        OUTAGE_CREDENTIAL,
} OutageCause;

typedef struct Diagnosis {
        OutageCause cause;
        Error error;
} Diagnosis;

/* For a transfer that failed, or was answered with a failure. The detail is a few words on how. */
Diagnosis outage_diagnose(const TransferState *state, const char *detail, const Kubeconfig *config,
                          const char *kubeconfig_path, usec_t realtime);

/* A zeroed Outage has not begun. */
typedef struct Outage {
        OutageCause cause;     /* the one that was last announced */
        usec_t rejected_since; /* 0 unless the last failure was a rejected credential */
} Outage;

/* Notes a failure, and returns whether it is news. A server that has just come back rejects good credentials
 * for a moment, so then a rejection counts only once it has lasted for the grace period. */
bool outage_note(Outage *outage, OutageCause cause, usec_t now, usec_t grace);
