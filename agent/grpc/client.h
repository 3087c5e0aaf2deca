/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A gRPC client without TLS. All calls of a channel share one connection. The channel either connects to a
 * Unix socket when a call needs it, or is given a connected socket. HTTP/2 allows 2^30 calls on a
 * connection. After that, new calls get a new connection, and those under way end on the old one. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/histogram.h"
#include "base/timer.h"

#define GRPC_PREFIX_BYTES 5 /* of each message: a compression flag, and a big-endian length */
#define GRPC_UNTRUSTED_BYTES_MAX (64 * KIB)

typedef struct GrpcChannel GrpcChannel;
typedef struct GrpcCall GrpcCall;

enum {
        GRPC_OK = 0,
        GRPC_CANCELLED = 1,
        GRPC_UNKNOWN = 2,
        GRPC_INVALID_ARGUMENT = 3,
        GRPC_DEADLINE_EXCEEDED = 4,
        GRPC_NOT_FOUND = 5,
        GRPC_RESOURCE_EXHAUSTED = 8,
        GRPC_FAILED_PRECONDITION = 9,
        GRPC_ABORTED = 10,
        GRPC_OUT_OF_RANGE = 11,
        GRPC_UNIMPLEMENTED = 12,
        GRPC_INTERNAL = 13,
        GRPC_UNAVAILABLE = 14,
};

/* The code's name as Go prints it, such as "DeadlineExceeded". */
const char *grpc_code_name(int code);

/* A message with its prefix, on the heap. NULL when out of memory. */
uint8_t *grpc_frame_pack(const ProtobufCMessage *message, size_t *ret_size);
/* Returns NULL unless the bytes are exactly one uncompressed message of this type, with its prefix. */
ProtobufCMessage *grpc_frame_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
                                    size_t size);

typedef struct GrpcReply {
        int code;
        const char *message;  /* never NULL */
        const void *response; /* set if the code is GRPC_OK; valid only during the handler */
} GrpcReply;

/* Called from the event loop, after the owner's handle was cleared. */
typedef void (*GrpcHandler)(void *userdata, const GrpcReply *reply);

typedef struct GrpcMethod {
        const char *path;
        const ProtobufCMessageDescriptor *request, *response;

        /* A server-streaming method, whose calls have no timeout. The handler is called for each message
         * with the handle still set, and finally with an error. */
        bool is_stream;
} GrpcMethod;

/* on_lost is called when the connection that new calls would use ends, and may be NULL. */
GrpcChannel *grpc_channel_new(sd_event *event, Callback on_lost, void *userdata);
/* For an untrusted server, such as a container's, over a connected, non-blocking socket. The channel takes
 * over the socket even on failure, and never reconnects. It closes the connection once the server has sent
 * GRPC_UNTRUSTED_BYTES_MAX. */
GrpcChannel *grpc_channel_new_untrusted(sd_event *event, int fd, const char *authority,
                                        const char *user_agent);
/* Calls that are under way fail. A call's handler may free the channel. */
GrpcChannel *grpc_channel_free(GrpcChannel *channel);

/* The path is used from the next connection on. */
int grpc_channel_set_path(GrpcChannel *channel, const char *socket_path);

/* The calls of one method that have ended, except those that were cancelled. */
typedef struct GrpcMethodStats {
        const GrpcMethod *method;
        int64_t n_errors;
        Histogram durations; /* with operation_bounds */
} GrpcMethodStats;

/* NULL until a call has ended. Valid until the event loop's next turn. */
const GrpcMethodStats *grpc_channel_stats(const GrpcChannel *channel, const GrpcMethod *method);

/* Fails only for lack of memory: every other failure reaches the handler. The request is not used after
 * the return. *handle must stay where it is while the call runs. */
int grpc_call(GrpcChannel *channel, const GrpcMethod *method, const void *request, usec_t timeout,
              GrpcHandler handler, void *userdata, GrpcCall **handle);

/* The handler is not called. The server may have acted on the call all the same. */
GrpcCall *grpc_call_cancel(GrpcCall *call);
