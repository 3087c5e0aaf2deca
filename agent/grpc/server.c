/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "grpc/server.h"

#include <sys/socket.h>

#include "base/socket-address.h"
#include "grpc/http2.h"

#define PEERS_MAX 32U

/* A client has one call at a time. */
typedef struct Peer {
        GrpcServer *server;
        TAILQ_ENTRY(Peer) peers;
        int fd;
        sd_event_source *io;
        nghttp2_session *session;

        int32_t stream_id;
        const GrpcRoute *route; /* NULL for an unknown method */
        size_t size;
        uint8_t request[4 * KIB];

        uint8_t *response;
        size_t response_size, n_sent;
} Peer;

struct GrpcServer {
        const GrpcRoute *routes;
        void *userdata;

        int fd;
        sd_event_source *io;
        TAILQ_HEAD(, Peer) peers; /* oldest first */
        size_t n_peers;
};

static void peer_free(Peer *peer) {
        TAILQ_REMOVE(&peer->server->peers, peer, peers);
        peer->server->n_peers--;
        nghttp2_session_del(peer->session);
        sd_event_source_disable_unref(peer->io);
        safe_close(peer->fd);
        free(peer->response);
        free(peer);
}

static ssize_t on_send(nghttp2_session *session, const uint8_t *data, size_t size, int flags,
                       void *userdata) {
        return http2_send(((Peer *) userdata)->fd, data, size);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *userdata) {
        Peer *peer = userdata;

        if (streq((const char *) name, ":path")) {
                peer->stream_id = frame->hd.stream_id;
                peer->route = NULL;
                for (const GrpcRoute *route = peer->server->routes; route->method; route++)
                        if (streq((const char *) value, route->method->path))
                                peer->route = route;
                peer->size = 0;
        }
        return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *userdata) {
        Peer *peer = userdata;

        if (stream_id != peer->stream_id || size > sizeof(peer->request) - peer->size)
                return NGHTTP2_ERR_CALLBACK_FAILURE;
        memcpy(peer->request + peer->size, data, size);
        peer->size += size;
        return 0;
}

static ssize_t on_response_wanted(nghttp2_session *session, int32_t stream_id, uint8_t *buffer, size_t size,
                                  uint32_t *flags, nghttp2_data_source *source, void *userdata) {
        const nghttp2_nv trailer = http2_header("grpc-status", "0");
        Peer *peer = userdata;

        if (stream_id != peer->stream_id || !peer->response)
                return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
        size = MIN(size, peer->response_size - peer->n_sent);
        memcpy(buffer, peer->response + peer->n_sent, size);
        peer->n_sent += size;
        if (peer->n_sent < peer->response_size)
                return (ssize_t) size;

        free(TAKE_PTR(peer->response));
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        return nghttp2_submit_trailer(session, stream_id, &trailer, 1) < 0
                       ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE
                       : (ssize_t) size;
}

static int serve(Peer *peer, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        ProtobufCMessage *request, *response;
        int r = 0;

        free(TAKE_PTR(peer->response));
        if (!peer->route)
                return error_set(error, GRPC_UNIMPLEMENTED, "there is no such method");
        request = grpc_frame_unpack(peer->route->method->request, peer->request, peer->size);
        if (!request)
                return error_set(error, GRPC_INTERNAL, "the request could not be decoded");

        response = arena_alloc(&arena, 1, peer->route->method->response->sizeof_message);
        if (response) {
                protobuf_c_message_init(peer->route->method->response, response);
                r = peer->route->service(peer->server->userdata, request, &arena, response, error);
        }
        if (r >= 0 && !arena.exhausted)
                peer->response = grpc_frame_pack(response, &peer->response_size);
        peer->n_sent = 0;
        protobuf_c_message_free_unpacked(request, NULL);
        return r < 0            ? GRPC_UNKNOWN
               : peer->response ? GRPC_OK
                                : error_set(error, GRPC_INTERNAL, "out of memory");
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *userdata) {
        Peer *peer = userdata;
        Error error = {};
        char status[8];
        int code;

        if (frame->hd.stream_id == 0 || frame->hd.stream_id != peer->stream_id ||
            !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
                return 0;

        code = serve(peer, &error);
        (void) TEXT_FORMAT(status, "%i", code);
        for (char *c = error.message; *c; c++)
                if (*c < ' ' || *c > '~' || *c == '%')
                        *c = '?';

        const nghttp2_nv headers[] = {
                http2_header(":status", "200"),
                http2_header("content-type", "application/grpc"),
                http2_header("grpc-status", status),
                http2_header("grpc-message", error.message),
        };
        return nghttp2_submit_response(
                session, peer->stream_id, headers, code == GRPC_OK ? 2 : ELEMENTSOF(headers),
                code == GRPC_OK ? &(nghttp2_data_provider){ .read_callback = on_response_wanted } : NULL);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Peer *peer = userdata;

        if (!http2_exchange(peer->session, source, &(int64_t){ INT64_MAX }))
                peer_free(peer);
        return 0;
}

static bool start_session(Peer *peer) {
        nghttp2_session_callbacks *callbacks = NULL;
        nghttp2_option *option = NULL;

        if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0) {
                nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
                nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
                nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
                nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);

                /* Go's clients give the socket's path as the authority, which HTTP does not allow. */
                nghttp2_option_set_no_http_messaging(option, 1);
                (void) nghttp2_session_server_new2(&peer->session, callbacks, peer, option);
        }
        nghttp2_session_callbacks_del(callbacks);
        nghttp2_option_del(option);
        return peer->session &&
               nghttp2_submit_settings(
                       peer->session, NGHTTP2_FLAG_NONE,
                       &(nghttp2_settings_entry){ NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1 }, 1) == 0;
}

static int on_connection(sd_event_source *source, int listen_fd, uint32_t events, void *userdata) {
        _cleanup_close_ int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        Peer *peer = fd < 0 ? NULL : malloc(sizeof(Peer));
        GrpcServer *server = userdata;

        if (!peer)
                return 0;
        if (server->n_peers == PEERS_MAX)
                peer_free(TAILQ_FIRST(&server->peers));

        *peer = (Peer){ server, .fd = TAKE_FD(fd) };
        TAILQ_INSERT_TAIL(&server->peers, peer, peers);
        server->n_peers++;
        if (!start_session(peer) || sd_event_add_io(sd_event_source_get_event(source), &peer->io, peer->fd,
                                                    EPOLLIN | EPOLLOUT, on_io, peer) < 0)
                peer_free(peer);
        return 0;
}

GrpcServer *grpc_server_free(GrpcServer *server) {
        if (!server)
                return NULL;

        for (Peer *peer = TAILQ_FIRST(&server->peers), *next; peer; peer = next) {
                next = TAILQ_NEXT(peer, peers);
                peer_free(peer);
        }
        sd_event_source_disable_unref(server->io);
        safe_close(server->fd);
        return mfree(server);
}
DEFINE_CLEANUP(GrpcServer *, grpc_server_free)

int grpc_server_new(sd_event *event, const char *path, const GrpcRoute *routes, void *userdata,
                    GrpcServer **ret) {
        _cleanup_(grpc_server_freep) GrpcServer *server = malloc(sizeof(GrpcServer));
        int r;

        if (!server)
                return -ENOMEM;
        *server = (GrpcServer){ routes, userdata, socket_listen_private(path) };
        TAILQ_INIT(&server->peers);

        if (server->fd < 0)
                return server->fd;
        r = sd_event_add_io(event, &server->io, server->fd, EPOLLIN, on_connection, server);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(server);
        return 0;
}
