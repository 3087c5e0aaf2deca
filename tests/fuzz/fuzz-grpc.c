/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A server's bytes, to a client with one plain call and one stream. Both must end. */
#include <sys/socket.h>

#include "cri/cri.h"
#include "fuzz.h"

static void on_reply(void *userdata, const GrpcReply *reply) {
        require(reply->message && (reply->code == GRPC_OK) == !!reply->response);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        static const GrpcMethod stream = { "/stream", &cri__empty__descriptor,
                                           &cri__status_response__descriptor, true };
        static sd_event *event;
        GrpcCall *plain = NULL, *streaming = NULL;
        GrpcChannel *channel;
        int fds[2];

        require(event || sd_event_new(&event) >= 0);
        require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) == 0);
        channel = grpc_channel_new_untrusted(event, fds[0], "localhost", "fuzz");
        require(channel);
        require(grpc_call(channel, &cri_version, &(Cri__VersionRequest) CRI__VERSION_REQUEST__INIT,
                          CRI_TIMEOUT, on_reply, NULL, &plain) >= 0);
        require(grpc_call(channel, &stream, &(Cri__Empty) CRI__EMPTY__INIT, USEC_INFINITY, on_reply, NULL,
                          &streaming) >= 0);

        /* In two parts, so that messages are cut. */
        fuzz_drain(event);
        (void) send(fds[1], data, size / 2, MSG_NOSIGNAL);
        fuzz_drain(event);
        (void) send(fds[1], data + size / 2, size - size / 2, MSG_NOSIGNAL);
        fuzz_drain(event);

        safe_close(fds[1]);
        while (plain || streaming)
                require(sd_event_run(event, 10 * USEC_PER_SEC) > 0);
        grpc_channel_free(channel);
        fuzz_drain(event);
        return 0;
}
