/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A gRPC client without TLS. All calls share one connection: to a Unix socket, made when the
 * first needs it, or else one that the channel was given. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/timer.h"

#define GRPC_PREFIX_BYTES 5 /* of each message: a compression flag, and a big-endian length */
#define GRPC_GUARDED_BYTES_MAX (64 * KIB)

typedef struct GrpcChannel GrpcChannel;
typedef struct GrpcCall GrpcCall;

enum {
        GRPC_OK = 0,
        GRPC_UNKNOWN = 2,
        GRPC_DEADLINE_EXCEEDED = 4,
        GRPC_NOT_FOUND = 5,
        GRPC_RESOURCE_EXHAUSTED = 8,
        GRPC_UNIMPLEMENTED = 12,
        GRPC_INTERNAL = 13,
        GRPC_UNAVAILABLE = 14,
};

/* As Go spells it. */
const char *grpc_code_name(int code);

/* NULL unless the bytes are exactly one such message, not compressed. */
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

        /* The server sends many messages, and the call has no timeout. The handler gets each with the handle
         * still set, and then a failure. */
        bool is_stream;
} GrpcMethod;

/* on_lost is called when a connection that was made ends. */
GrpcChannel *grpc_channel_new(sd_event *event, TimerHandler on_lost, void *userdata);
/* For a server that is not trusted, over a connected, non-blocking socket. The channel takes the socket even
 * on failure, and never makes another. It hangs up once the server has sent GRPC_GUARDED_BYTES_MAX. */
GrpcChannel *grpc_channel_new_guarded(sd_event *event, int fd, const char *authority,
                                      const char *user_agent);
/* Calls that are under way fail. A call's handler may free the channel. */
GrpcChannel *grpc_channel_free(GrpcChannel *channel);

/* Applies from the next connection on. */
int grpc_channel_set_path(GrpcChannel *channel, const char *socket_path);

/* Fails only for lack of memory: every other failure reaches the handler. The request is not used after
 * the return. *handle must stay where it is while the call runs. */
int grpc_call(GrpcChannel *channel, const GrpcMethod *method, const void *request, usec_t timeout,
              GrpcHandler handler, void *userdata, GrpcCall **handle);

/* The handler is not called. The server may have acted on the call all the same. */
GrpcCall *grpc_call_cancel(GrpcCall *call);
