/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A gRPC server on a Unix socket, for unary methods. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "grpc/client.h"

typedef struct GrpcServer GrpcServer;

/* Serves one request by filling in the response, which starts empty and may point into the arena. On failure
 * the client gets the error's message. Must not free the server. */
typedef int (*GrpcService)(void *userdata, const void *request, Arena *arena, void *response, Error *error);

typedef struct GrpcRoute {
        const GrpcMethod *method; /* NULL ends a table */
        GrpcService service;
} GrpcRoute;

/* The socket is for root alone, and must not exist yet. The routes must outlive the server. */
int grpc_server_new(sd_event *event, const char *path, const GrpcRoute *routes, void *userdata,
                    GrpcServer **ret);
GrpcServer *grpc_server_free(GrpcServer *server);
