/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the handler of a probe or a lifecycle hook once, without blocking. */
#pragma once

#include "grpc/client.h"
#include "probe/request.h"

/* One runner serves all pods, and has no timer or thread while idle. Exec handlers run through the channel
 * to the container runtime. Returns NULL when out of memory. */
HandlerRunner *handler_runner_new(sd_event *event, GrpcChannel *runtime);
/* All calls must have ended or been cancelled. Accepts NULL. */
HandlerRunner *handler_runner_free(HandlerRunner *runner);

/* Fails only for lack of memory; every other failure reaches the callback. The request is not used after the
 * return. *handle must not move in memory while the call runs. */
int handler_call_start(HandlerRunner *runner, const HandlerRequest *request, HandlerCallback callback,
                       void *userdata, HandlerCall **handle);
/* The callback is not called. Accepts NULL. */
HandlerCall *handler_call_cancel(HandlerCall *call);
