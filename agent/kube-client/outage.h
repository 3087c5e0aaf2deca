/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Words the reason why the API server cannot be used, and decides when to log it. No I/O. */
#pragma once

#include "kube-client/transport.h"

typedef enum OutageCause {
        OUTAGE_NONE,
        OUTAGE_UNREACHABLE, /* or not ready; the only cause that may pass by itself */
        OUTAGE_KUBECONFIG,
        OUTAGE_UNTRUSTED,
        OUTAGE_CREDENTIAL,
        OUTAGE_PLUGIN, /* the exec plugin gave no credential */
} OutageCause;

typedef struct OutageReason {
        OutageCause cause;
        Error error;
} OutageReason;

/* Explains a failed transfer or an error status. The detail is libcurl's or the server's message. */
OutageReason outage_explain(const TransferState *state, const char *detail, const Kubeconfig *config,
                            const char *kubeconfig_path, usec_t realtime);

/* A zeroed Outage has not begun. */
typedef struct Outage {
        OutageCause cause;     /* the last one logged */
        usec_t rejected_since; /* 0 unless the last failure was a rejected credential */
} Outage;

/* Records a failure, and returns whether to log it, which is when the cause has changed. A server that has
 * just restarted rejects good credentials for a moment, so such a rejection counts only once it has lasted
 * for the grace period. */
bool outage_record(Outage *outage, OutageCause cause, usec_t now, usec_t grace);
