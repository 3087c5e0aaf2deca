/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A gRPC server on a Unix socket, for one unary method whose answer is empty. */
#pragma once

#include "base/error.h"
#include "grpc/client.h"

typedef struct GrpcServer GrpcServer;

/* Serves one request. On failure the client gets the error's message. Must not free the server. */
typedef int (*GrpcService)(void *userdata, const void *request, Error *error);

/* The socket is for root alone, and must not exist yet. */
int grpc_server_new(sd_event *event, const char *path, const GrpcMethod *method, GrpcService service,
                    void *userdata, GrpcServer **ret);
GrpcServer *grpc_server_free(GrpcServer *server);
