/* SPDX-License-Identifier: GPL-2.0-or-later */
/* HTTP requests to one server: libcurl on sd-event. Timeouts and retries are left to client.c. */
#pragma once

#include "base/timer.h"
#include "document/document.h"
#include "kube-client/kubeconfig.h"

/* The limit for a response, or for one line of a watch. A ConfigMap of 1 MiB can take 6 MiB as JSON. */
#define TRANSFER_BYTES_MAX ((size_t) (16 * MIB))

typedef struct Transport Transport;
typedef struct Transfer Transfer;

/* Keeps no pointer into config. */
int transport_new(sd_event *event, const Kubeconfig *config, Transport **ret);
/* Closes the connections. All transfers must have been freed. */
Transport *transport_free(Transport *transport);

typedef struct TransferRequest {
        const Kubeconfig *config; /* kubeconfig_same_connection() must hold for it and the transport's */
        const char *method, *path;
        const char *body, *content_type; /* may be NULL; the body must outlive the transfer */
        bool by_line;
} TransferRequest;

typedef enum TransferResult {
        TRANSFER_RUNNING,
        TRANSFER_COMPLETE,
        TRANSFER_TOO_LARGE,
        TRANSFER_BROKEN,      /* failed midway; the connection may be fine */
        TRANSFER_UNREACHABLE, /* no connection could be made */
        TRANSFER_UNTRUSTED,   /* the server's certificate does not verify */
} TransferResult;

typedef struct TransferState {
        TransferResult result;
        const char *failure; /* in libcurl's words */
        int status;          /* 0 until the headers have come */
        usec_t retry_after;  /* 0 if the server did not say */
        usec_t answered_at;  /* when the headers came */
        usec_t progress_at;  /* when it started, or last received anything */
        int port;            /* the local one, which tells connections apart; 0 until it has one */
        bool multiplexed;
        Text received;
} TransferState;

/* Sets the wake timer to 0 when the headers, a line (if by_line) or the end have arrived. So none of the
 * caller's code runs inside libcurl. */
int transfer_start(Transport *transport, const TransferRequest *request, Timer *wake, Transfer **ret);
/* Takes NULL. */
Transfer *transfer_free(Transfer *transfer);
DEFINE_CLEANUP(Transfer *, transfer_free)

const TransferState *transfer_state(const Transfer *transfer);

/* Hands over the whole lines that were received, along with their memory. */
Text transfer_take_lines(Transfer *transfer);
