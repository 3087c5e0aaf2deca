/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "grpc/client.h"

#include <endian.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"
#include "grpc/http2.h"

#define RESPONSE_BYTES_MAX (GRPC_PREFIX_BYTES + (size_t) (16 * MIB))

typedef struct GrpcConnection {
        GrpcChannel *channel;
        LIST_ENTRY(GrpcConnection) connections;
        int fd;
        sd_event_source *io;
        nghttp2_session *session;
        int64_t bytes_left; /* how many more bytes the server may send */
        LIST_HEAD(, GrpcCall) calls;
} GrpcConnection;

struct GrpcCall {
        const GrpcMethod *method;
        GrpcHandler handler;
        void *userdata;
        GrpcCall **handle;

        /* Fires at the deadline, or at once when the result is known, so that the handler never runs inside
         * a callback of nghttp2. */
        Timer timer;
        usec_t began;
        GrpcConnection *connection; /* set exactly while the call is in its list */
        int32_t stream_id;
        LIST_ENTRY(GrpcCall) open;

        uint8_t *request, *response;
        size_t request_size, request_sent, response_size, response_capacity;
        int code; /* -1 until known */
        char *message;
};

struct GrpcChannel {
        sd_event *event;
        struct sockaddr_un address;
        Callback on_lost; /* may be NULL */
        void *userdata;

        char *authority, *user_agent; /* set only for an untrusted server */

        GrpcConnection *current;                 /* takes the new calls; may be NULL */
        LIST_HEAD(, GrpcConnection) connections; /* that one, and any older ones that still have calls */
        ARRAY(GrpcMethodStats) stats;
};

const GrpcMethodStats *grpc_channel_stats(const GrpcChannel *channel, const GrpcMethod *method) {
        FOREACH_ITEM(stats, channel->stats)
                if (stats->method == method)
                        return stats;
        return NULL;
}

static void count_call(GrpcChannel *channel, const GrpcCall *call) {
        GrpcMethodStats *stats = (GrpcMethodStats *) grpc_channel_stats(channel, call->method)
                                         ?: ARRAY_APPEND(channel->stats);

        if (!stats)
                return;
        stats->method = call->method;
        stats->n_errors += call->code != GRPC_OK;
        histogram_add(&stats->durations, operation_bounds, clock_monotonic() - call->began);
}

/* Has on_io() run soon. */
static void wake(const GrpcConnection *connection) {
        (void) sd_event_source_set_io_events(connection->io, EPOLLIN | EPOLLOUT);
}

static void detach(GrpcCall *call) {
        GrpcConnection *connection = TAKE_PTR(call->connection);

        if (!connection)
                return;

        (void) nghttp2_session_set_stream_user_data(connection->session, call->stream_id, NULL);
        if (nghttp2_session_get_stream_remote_close(connection->session, call->stream_id) != 1)
                (void) nghttp2_submit_rst_stream(connection->session, NGHTTP2_FLAG_NONE, call->stream_id,
                                                 NGHTTP2_CANCEL);
        LIST_REMOVE(call, open);
        wake(connection);
}

static void fail(GrpcCall *call, int code, const char *message) {
        call->code = code;
        if (call->connection)
                count_call(call->connection->channel, call);
        detach(call);
        (void) text_replace(&call->message, message);
        timer_set(&call->timer, 0);
}

GrpcCall *grpc_call_cancel(GrpcCall *call) {
        if (!call)
                return NULL;

        detach(call);
        timer_done(&call->timer);
        free(call->request);
        free(call->response);
        free(call->message);
        return mfree(call);
}
DEFINE_CLEANUP(GrpcCall *, grpc_call_cancel)

/* The size of the first message with its prefix, or 0 if the message is incomplete. */
static size_t grpc_frame_size(const uint8_t *bytes, size_t size) {
        uint32_t length;

        if (size < GRPC_PREFIX_BYTES)
                return 0;
        memcpy(&length, bytes + 1, sizeof(length));
        return be32toh(length) <= size - GRPC_PREFIX_BYTES ? GRPC_PREFIX_BYTES + be32toh(length) : 0;
}

uint8_t *grpc_frame_pack(const ProtobufCMessage *message, size_t *ret_size) {
        size_t size = protobuf_c_message_get_packed_size(message);
        uint8_t *bytes = calloc(1, GRPC_PREFIX_BYTES + size);
        uint32_t length = htobe32((uint32_t) size);

        if (!bytes)
                return NULL;
        memcpy(bytes + 1, &length, sizeof(length));
        (void) protobuf_c_message_pack(message, bytes + GRPC_PREFIX_BYTES);
        *ret_size = GRPC_PREFIX_BYTES + size;
        return bytes;
}

ProtobufCMessage *grpc_frame_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
                                    size_t size) {
        if (size == 0 || grpc_frame_size(bytes, size) != size || bytes[0] != 0)
                return NULL;
        return protobuf_c_message_unpack(type, NULL, size - GRPC_PREFIX_BYTES, bytes + GRPC_PREFIX_BYTES);
}

/* Delivers at most one message of a stream in each turn of the event loop. Returns false once the stream is
 * over. */
static bool deliver_next(GrpcCall *call) {
        size_t size = grpc_frame_size(call->response, call->response_size);
        ProtobufCMessage *message = grpc_frame_unpack(call->method->response, call->response, size);

        if (size == 0 && call->code == GRPC_OK)
                fail(call, GRPC_UNAVAILABLE, "the stream ended");
        if (size > 0 && !message)
                fail(call, GRPC_INTERNAL, "the answer could not be decoded");
        if (!message)
                return call->connection;

        call->response_size -= size;
        memmove(call->response, call->response + size, call->response_size);
        timer_set(&call->timer, 0);
        call->handler(call->userdata, &(GrpcReply){ GRPC_OK, "", message });
        protobuf_c_message_free_unpacked(message, NULL);
        return true;
}

static void on_timer(void *userdata) {
        _cleanup_(grpc_call_cancelp) GrpcCall *call = NULL;
        ProtobufCMessage *response = NULL;

        if (((GrpcCall *) userdata)->method->is_stream && deliver_next(userdata))
                return;

        call = userdata;
        if (call->connection)
                fail(call, GRPC_DEADLINE_EXCEEDED, "no answer in time");
        if (call->code == GRPC_OK &&
            !(response = grpc_frame_unpack(call->method->response, call->response, call->response_size)))
                fail(call, GRPC_INTERNAL, "the answer could not be decoded");

        /* The call is detached by now, so nothing below touches the channel. */
        *call->handle = NULL;
        call->handler(call->userdata, &(GrpcReply){ call->code, strempty(call->message), response });
        protobuf_c_message_free_unpacked(response, NULL);
}

/* nghttp2 ends both the name and the value with a NUL. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *userdata) {
        GrpcCall *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
        GrpcConnection *connection = userdata;
        int64_t code;

        /* Headers also count at their decompressed size, since one HPACK byte can expand to thousands. */
        connection->bytes_left -= (int64_t) (name_size + value_size);
        if (connection->bytes_left < 0)
                return NGHTTP2_ERR_CALLBACK_FAILURE;

        if (call && streq((const char *) name, "grpc-status"))
                call->code = text_to_int64((const char *) value, &code) >= 0 && code >= 0 && code < 100
                                     ? (int) code
                                     : GRPC_UNKNOWN;
        if (call && streq((const char *) name, "grpc-message") &&
            text_replace(&call->message, (const char *) value) >= 0)
                (void) MHD_http_unescape(call->message);
        return 0;
}

/* The buffer doubles, or a large response could be copied once for each of its thousand frames. */
static bool grow_response(GrpcCall *call, size_t needed) {
        size_t capacity = MIN(MAX(needed, 2 * call->response_capacity), RESPONSE_BYTES_MAX);
        uint8_t *grown;

        if (needed <= call->response_capacity)
                return true;

        grown = needed <= capacity ? realloc(call->response, capacity) : NULL;
        if (!grown)
                return false;
        call->response = grown;
        call->response_capacity = capacity;
        return true;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *userdata) {
        GrpcCall *call = nghttp2_session_get_stream_user_data(session, stream_id);

        if (!call || size == 0)
                return 0;

        if (!grow_response(call, call->response_size + size)) {
                fail(call, GRPC_RESOURCE_EXHAUSTED, "the answer is too large");
                return 0;
        }
        memcpy(call->response + call->response_size, data, size);
        call->response_size += size;
        if (call->method->is_stream)
                timer_set(&call->timer, 0);
        return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream_id, uint32_t error_code,
                           void *userdata) {
        GrpcCall *call = nghttp2_session_get_stream_user_data(session, stream_id);

        if (!call)
                return 0;

        LIST_REMOVE(call, open);
        call->connection = NULL;
        if (call->code < 0)
                fail(call, GRPC_UNAVAILABLE, "the call was cut off");
        count_call(((GrpcConnection *) userdata)->channel, call);
        timer_set(&call->timer, 0);
        return 0;
}

static ssize_t on_send(nghttp2_session *session, const uint8_t *data, size_t size, int flags,
                       void *userdata) {
        return http2_send(((GrpcConnection *) userdata)->fd, data, size);
}

static ssize_t on_request_wanted(nghttp2_session *session, int32_t stream_id, uint8_t *buffer, size_t size,
                                 uint32_t *flags, nghttp2_data_source *source, void *userdata) {
        GrpcCall *call = nghttp2_session_get_stream_user_data(session, stream_id);

        if (!call)
                return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;

        size = MIN(size, call->request_size - call->request_sent);
        memcpy(buffer, call->request + call->request_sent, size);
        call->request_sent += size;
        if (call->request_sent == call->request_size)
                *flags |= NGHTTP2_DATA_FLAG_EOF;
        return (ssize_t) size;
}

static GrpcConnection *connection_free(GrpcConnection *connection) {
        while (!LIST_EMPTY(&connection->calls))
                if (connection->bytes_left < 0)
                        fail(LIST_FIRST(&connection->calls), GRPC_RESOURCE_EXHAUSTED,
                             "the server sent too much");
                else
                        fail(LIST_FIRST(&connection->calls), GRPC_UNAVAILABLE, "the connection was lost");

        if (connection->channel->current == connection)
                connection->channel->current = NULL;
        LIST_REMOVE(connection, connections);
        nghttp2_session_del(connection->session);
        sd_event_source_disable_unref(connection->io);
        safe_close(connection->fd);
        return mfree(connection);
}
DEFINE_CLEANUP(GrpcConnection *, connection_free)

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        GrpcConnection *connection = userdata;
        GrpcChannel *channel = connection->channel;
        bool is_current = connection == channel->current;

        if (http2_exchange(connection->session, source, &connection->bytes_left) &&
            (is_current || !LIST_EMPTY(&connection->calls)))
                return 0;

        connection_free(connection);
        if (is_current && channel->on_lost)
                channel->on_lost(channel->userdata);
        return 0;
}

/* Takes over the connected socket, even on failure, and makes it the channel's current connection. */
static int add_connection(GrpcChannel *channel, int fd, int64_t bytes_max) {
        _cleanup_(connection_freep) GrpcConnection *connection =
                NEW(GrpcConnection, .channel = channel, .fd = fd, .bytes_left = bytes_max);
        nghttp2_session_callbacks *callbacks;
        int r;

        if (!connection) {
                safe_close(fd);
                return -ENOMEM;
        }
        LIST_INSERT_HEAD(&channel->connections, connection, connections);

        if (nghttp2_session_callbacks_new(&callbacks) < 0)
                return -ENOMEM;
        nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        r = nghttp2_session_client_new(&connection->session, callbacks, connection);
        nghttp2_session_callbacks_del(callbacks);
        if (r < 0 || nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, NULL, 0) < 0)
                return -ENOMEM;

        r = sd_event_add_io(channel->event, &connection->io, fd, EPOLLIN, on_io, connection);
        if (r < 0)
                return r;

        /* on_io() closes the old connection once it has no calls. */
        if (channel->current)
                wake(channel->current);
        channel->current = TAKE_PTR(connection);
        return 0;
}

static int channel_connect(GrpcChannel *channel) {
        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

        if (fd < 0 || connect(fd, (struct sockaddr *) &channel->address, sizeof(channel->address)) < 0)
                return negative_errno();
        return add_connection(channel, TAKE_FD(fd), INT64_MAX);
}

static int submit(GrpcChannel *channel, GrpcCall *call, usec_t timeout, Error *error) {
        char deadline[16];
        size_t count = 6;
        int r;

        if (!channel->current || nghttp2_session_get_next_stream_id(channel->current->session) > INT32_MAX) {
                if (channel->authority)
                        return error_set(error, -ENOTCONN, "the connection was lost");
                r = channel_connect(channel);
                if (r < 0)
                        return error_set(error, r, "cannot connect to %s: %m", channel->address.sun_path);
        }

        (void) TEXT_FORMAT(deadline, "%" PRIi64 "S", MIN(DIV_ROUND_UP(timeout, USEC_PER_SEC), 99999999));
        nghttp2_nv headers[8] = {
                http2_header(":method", "POST"),
                http2_header(":scheme", "http"),
                http2_header(":path", call->method->path),
                http2_header(":authority", channel->authority ?: "localhost"),
                http2_header("content-type", "application/grpc"),
                http2_header("te", "trailers"),
        };
        if (channel->user_agent)
                headers[count++] = http2_header("user-agent", channel->user_agent);
        if (timeout != USEC_INFINITY)
                headers[count++] = http2_header("grpc-timeout", deadline);

        r = nghttp2_submit_request(channel->current->session, NULL, headers, count,
                                   &(nghttp2_data_provider){ .read_callback = on_request_wanted }, call);
        if (r < 0)
                return error_set(error, -EIO, "cannot start the call: %s", nghttp2_strerror(r));

        call->stream_id = r;
        call->connection = channel->current;
        LIST_INSERT_HEAD(&call->connection->calls, call, open);
        wake(call->connection);
        timer_set_after(&call->timer, timeout);
        return 0;
}

int grpc_call(GrpcChannel *channel, const GrpcMethod *method, const void *request, usec_t timeout,
              GrpcHandler handler, void *userdata, GrpcCall **handle) {
        _cleanup_(grpc_call_cancelp) GrpcCall *call = malloc(sizeof(GrpcCall));
        Error error;

        assert(((const ProtobufCMessage *) request)->descriptor == method->request);
        assert(!*handle);

        if (!call)
                return -ENOMEM;
        *call = (GrpcCall){
                .method = method,
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
                .began = clock_monotonic(),
                .code = -1,
        };
        call->request = grpc_frame_pack(request, &call->request_size);
        if (!call->request || timer_init(&call->timer, channel->event, on_timer, call) < 0)
                return -ENOMEM;

        if (submit(channel, call, timeout, &error) < 0) {
                fail(call, GRPC_UNAVAILABLE, error.message);
                count_call(channel, call);
        }
        *handle = TAKE_PTR(call);
        return 0;
}

GrpcChannel *grpc_channel_new(sd_event *event, Callback on_lost, void *userdata) {
        return NEW(GrpcChannel, .event = event, .address.sun_family = AF_UNIX, .on_lost = on_lost,
                   .userdata = userdata);
}

GrpcChannel *grpc_channel_new_untrusted(sd_event *event, int fd, const char *authority,
                                        const char *user_agent) {
        GrpcChannel *channel = grpc_channel_new(event, NULL, NULL);

        if (!channel) {
                safe_close(fd);
                return NULL;
        }
        channel->authority = strdup(authority);
        channel->user_agent = strdup(user_agent);
        if (add_connection(channel, fd, GRPC_UNTRUSTED_BYTES_MAX) < 0 || !channel->authority ||
            !channel->user_agent)
                return grpc_channel_free(channel);
        return channel;
}

GrpcChannel *grpc_channel_free(GrpcChannel *channel) {
        if (!channel)
                return NULL;

        for (GrpcConnection *connection = LIST_FIRST(&channel->connections), *next; connection;
             connection = next) {
                next = LIST_NEXT(connection, connections);
                connection_free(connection);
        }
        free(channel->stats.items);
        free(channel->authority);
        free(channel->user_agent);
        return mfree(channel);
}

int grpc_channel_set_path(GrpcChannel *channel, const char *socket_path) {
        return TEXT_FORMAT(channel->address.sun_path, "%s", socket_path);
}

const char *grpc_code_name(int code) {
        static const char *const names[] = {
                "OK",       "Canceled",        "Unknown",          "InvalidArgument",   "DeadlineExceeded",
                "NotFound", "AlreadyExists",   "PermissionDenied", "ResourceExhausted", "FailedPrecondition",
                "Aborted",  "OutOfRange",      "Unimplemented",    "Internal",          "Unavailable",
                "DataLoss", "Unauthenticated",
        };

        return names[code >= 0 && (size_t) code < ELEMENTSOF(names) ? code : GRPC_UNKNOWN];
}
