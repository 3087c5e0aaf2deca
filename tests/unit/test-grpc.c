/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server shares the client's event loop, and answers each request when and how the test says. */
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "cri/cri.h"
#include "fake-clock.h"
#include "helpers.h"

#define PATIENCE (60 * USEC_PER_SEC)
#define BYTES(literal) literal, sizeof(literal) - 1
#define HELLO "\0\0\0\0\7\x0a\5hello" /* a message whose field 1 is "hello" */

typedef struct Answer {
        const char *body; /* without one, all is in one HEADERS frame */
        size_t size;
        const char *status, *message;
        size_t frame_bytes; /* 0 for as many as fit */
} Answer;

typedef struct Fixture {
        char directory[64];
        struct sockaddr_un address;
        sd_event *event;
        GrpcChannel *channel;

        sd_event_source *listener, *connection;
        nghttp2_session *session;
        int connections, losses, requests, resets;
        int32_t stream_id; /* of the last request */
        char headers[1024], request[32];
        size_t request_size;
        Answer answer; /* what is left of it */
} Fixture;

typedef struct Call {
        GrpcCall *handle;
        int replies, code;
        char message[256], id[16];
        size_t id_length;
} Call;

#define RUN_UNTIL(f, condition) \
        while (!(condition))    \
        assert_true(sd_event_run((f)->event, PATIENCE) > 0)

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *userdata) {
        Fixture *f = userdata;
        size_t used = strlen(f->headers);

        (void) text_format(f->headers + used, sizeof(f->headers) - used, "%s=%s ", name, value);
        return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *userdata) {
        Fixture *f = userdata;

        if (f->request_size == 0)
                memcpy(f->request, data, MIN(size, sizeof(f->request)));
        f->request_size += size;
        return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *userdata) {
        Fixture *f = userdata;

        f->resets += frame->hd.type == NGHTTP2_RST_STREAM && frame->rst_stream.error_code == NGHTTP2_CANCEL;
        if (frame->hd.type == NGHTTP2_DATA && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)) {
                f->stream_id = frame->hd.stream_id;
                f->requests++;
        }
        return 0;
}

/* The client's newest session. Makefile.am has the linker wrap the function that makes it. */
static nghttp2_session *client_session;

DECLARE_FAKE(nghttp2_session_client_new);

int FAKE(nghttp2_session_client_new)(nghttp2_session **ret, const nghttp2_session_callbacks *callbacks,
                                     void *userdata) {
        int r = REAL(nghttp2_session_client_new)(ret, callbacks, userdata);

        client_session = *ret;
        return r;
}

static void hang_up(Fixture *f) {
        f->connection = sd_event_source_disable_unref(f->connection);
        nghttp2_session_del(TAKE_PTR(f->session));
}

/* Flow control keeps what is unread below the socket's buffer, so this does not block. */
static void flush(Fixture *f) {
        const uint8_t *data;

        for (ssize_t n; (n = nghttp2_session_mem_send(f->session, &data)) > 0;)
                assert_int_equal(send(sd_event_source_get_io_fd(f->connection), data, n, MSG_NOSIGNAL), n);
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Fixture *f = userdata;
        uint8_t buffer[4096];
        ssize_t n = read(fd, buffer, sizeof(buffer));

        if (n <= 0) {
                hang_up(f);
                return 0;
        }
        assert_int_equal(nghttp2_session_mem_recv(f->session, buffer, n), n);
        flush(f);
        return 0;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *userdata) {
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        nghttp2_session_callbacks *callbacks;
        Fixture *f = userdata;

        hang_up(f);
        f->connections++;
        assert_int_equal(nghttp2_session_callbacks_new(&callbacks), 0);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        assert_int_equal(nghttp2_session_server_new(&f->session, callbacks, f), 0);
        nghttp2_session_callbacks_del(callbacks);
        assert_int_equal(nghttp2_submit_settings(f->session, 0, NULL, 0), 0);
        assert_true(sd_event_add_io(f->event, &f->connection, fd, EPOLLIN, on_readable, f) >= 0);
        return sd_event_source_set_io_fd_own(f->connection, true);
}

static nghttp2_nv header(const char *name, const char *value) {
        return (nghttp2_nv){ (uint8_t *) name, (uint8_t *) value, strlen(name), strlen(strempty(value)) };
}

static ssize_t on_body_wanted(nghttp2_session *session, int32_t stream_id, uint8_t *buffer, size_t size,
                              uint32_t *flags, nghttp2_data_source *source, void *userdata) {
        Answer *left = &((Fixture *) userdata)->answer;

        size = MIN(MIN(size, left->size), left->frame_bytes ?: SIZE_MAX);
        memcpy(buffer, left->body, size);
        left->body += size;
        left->size -= size;

        if (left->size == 0)
                *flags |= NGHTTP2_DATA_FLAG_EOF | (left->status ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
        if (left->size == 0 && left->status)
                assert_int_equal(
                        nghttp2_submit_trailer(session, stream_id,
                                               (nghttp2_nv[]){ header("grpc-status", left->status) }, 1),
                        0);
        return (ssize_t) size;
}

static void answer(Fixture *f, int32_t stream_id, Answer with) {
        const nghttp2_nv headers[] = { header(":status", "200"), header("content-type", "application/grpc"),
                                       header("grpc-status", with.status),
                                       header("grpc-message", with.message) };
        const nghttp2_data_provider body = { .read_callback = on_body_wanted };

        f->answer = with;
        assert_int_equal(nghttp2_submit_response(f->session, stream_id, headers,
                                                 with.body      ? 2
                                                 : with.message ? 4
                                                                : 3,
                                                 with.body ? &body : NULL),
                         0);
        flush(f);
}

static void listen_now(Fixture *f) {
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

        assert_int_equal(bind(fd, (struct sockaddr *) &f->address, sizeof(f->address)), 0);
        assert_int_equal(listen(fd, 4), 0);
        assert_true(sd_event_add_io(f->event, &f->listener, fd, EPOLLIN, on_connection, f) >= 0);
        assert_true(sd_event_source_set_io_fd_own(f->listener, true) >= 0);
}

static void on_lost(void *userdata) {
        ((Fixture *) userdata)->losses++;
}

static int set_up(void **state) {
        Fixture *f = *state = malloc(sizeof(Fixture));

        /* Not in $TMPDIR, which may be too long for a socket's path. */
        *f = (Fixture){ .directory = "/tmp/keelet-test-XXXXXX", .address.sun_family = AF_UNIX };
        if (!mkdtemp(f->directory) || sd_event_new(&f->event) < 0)
                return -1;
        (void) TEXT_FORMAT(f->address.sun_path, "%s/socket", f->directory);
        listen_now(f);
        f->channel = grpc_channel_new(f->event, on_lost, f);
        return grpc_channel_set_path(f->channel, f->address.sun_path);
}

static int tear_down(void **state) {
        _cleanup_free_ Fixture *f = *state;

        grpc_channel_free(f->channel);
        hang_up(f);
        sd_event_source_disable_unref(f->listener);
        sd_event_unref(f->event);
        return directory_remove(f->directory);
}

static void on_reply(void *userdata, const GrpcReply *reply) {
        const Cri__ContainerId *response = reply->response;
        Call *call = userdata;

        assert_null(call->handle);
        assert_int_equal(response != NULL, reply->code == GRPC_OK);
        call->replies++;
        call->code = reply->code;
        call->id_length = response ? strlen(response->container_id) : 0;
        (void) TEXT_FORMAT(call->id, "%s", response ? response->container_id : "");
        (void) TEXT_FORMAT(call->message, "%s", reply->message);
}

static const GrpcMethod method = { "/test.Service/Method", &cri__container_id__descriptor,
                                   &cri__container_id__descriptor };

static void begin(Fixture *f, Call *call, const char *id, usec_t timeout) {
        Cri__ContainerId request = CRI__CONTAINER_ID__INIT;

        request.container_id = protobuf_string(id);
        *call = (Call){};
        f->headers[0] = '\0';
        f->request_size = 0;
        assert_int_equal(grpc_call(f->channel, &method, &request, timeout, on_reply, call, &call->handle),
                         0);
        assert_int_equal(call->replies, 0);
}

/* Returns its stream once the server has the whole request. */
static int32_t ask(Fixture *f, Call *call, const char *id, usec_t timeout) {
        int before = f->requests;

        begin(f, call, id, timeout);
        RUN_UNTIL(f, f->requests > before);
        return f->stream_id;
}

static Call finish(Fixture *f, Call *call, int32_t stream_id, Answer with) {
        answer(f, stream_id, with);
        RUN_UNTIL(f, call->replies > 0);
        return *call;
}

static Call exchange(Fixture *f, const char *id, usec_t timeout, Answer with) {
        Call call;

        return finish(f, &call, ask(f, &call, id, timeout), with);
}

static const Answer hello = { BYTES(HELLO), "0" };

static void expect_working(Fixture *f, int connections) {
        expect_text("the next call", exchange(f, "", PATIENCE, hello).id, "hello");
        assert_int_equal(f->connections, connections);
        assert_int_equal(f->losses, connections - 1);
}

static void test_requests(void **state) {
        static const struct {
                const char *id, *bytes;
                size_t size;
                usec_t timeout;
                const char *header;
        } cases[] = {
                { "hello", BYTES(HELLO), 120 * USEC_PER_SEC, "grpc-timeout=120S " },
                { "", BYTES("\0\0\0\0\0"), 120 * USEC_PER_SEC + 1, "grpc-timeout=121S " },
                { "", BYTES("\0\0\0\0\0"), 1000000000 * USEC_PER_SEC, "grpc-timeout=99999999S " },
                { "", BYTES("\0\0\0\0\0"), USEC_INFINITY, "" },
        };
        Fixture *f = *state;

        FOREACH_ITEM(c, CASES(cases)) {
                assert_int_equal(exchange(f, c->id, c->timeout, hello).code, GRPC_OK);
                expect_text(f->headers,
                            startswith(f->headers,
                                       ":method=POST :scheme=http :path=/test.Service/Method "
                                       ":authority=localhost content-type=application/grpc te=trailers "),
                            c->header);
                assert_int_equal(f->request_size, c->size);
                assert_memory_equal(f->request, c->bytes, c->size);
        }
}

static void test_answers(void **state) {
        static const struct {
                const char *label;
                Answer answer;
                int code;
                const char *text; /* the id, or the message of an error; NULL for any */
        } cases[] = {
                { "whole", { BYTES(HELLO), "0" }, GRPC_OK, "hello" },
                { "a frame a byte", { BYTES(HELLO), "0", .frame_bytes = 1 }, GRPC_OK, "hello" },
                { "empty", { BYTES("\0\0\0\0\0"), "0" }, GRPC_OK, "" },
                { "an unknown field", { BYTES("\0\0\0\0\5\x10\1\x0a\1x"), "0" }, GRPC_OK, "x" },
                { "only headers", { .status = "12" }, GRPC_UNIMPLEMENTED, "" },
                { "encoded",
                  { .status = "5", .message = "caf%C3%a9%0A%2525" },
                  GRPC_NOT_FOUND,
                  "café\n%25" },
                { "badly encoded", { .status = "2", .message = "%zz 5% %4" }, GRPC_UNKNOWN, "%zz 5% %4" },
                { "an error after a body", { BYTES(HELLO), "5" }, GRPC_NOT_FOUND, "" },
                { "a status that is no number", { .status = "fine" }, GRPC_UNKNOWN },
                { "a negative status", { .status = "-1" }, GRPC_UNKNOWN },
                { "no status", { BYTES(HELLO) }, GRPC_UNAVAILABLE },
                { "no message", { .status = "0" }, GRPC_INTERNAL },
                { "half a prefix", { BYTES("\0\0\0"), "0" }, GRPC_INTERNAL },
                { "cut short", { BYTES("\0\0\0\0\7\x0a\5hell"), "0" }, GRPC_INTERNAL },
                { "two messages", { BYTES(HELLO HELLO), "0" }, GRPC_INTERNAL },
                { "compressed", { BYTES("\1\0\0\0\0"), "0" }, GRPC_INTERNAL },
                { "not protobuf", { BYTES("\0\0\0\0\2\x0a\5"), "0" }, GRPC_INTERNAL },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                Call call = exchange(*state, "", PATIENCE, c->answer);

                expect_int(c->label, call.code, c->code);
                if (c->text)
                        expect_text(c->label, call.code == GRPC_OK ? call.id : call.message, c->text);
        }
        expect_working(*state, 1);
}

/* A message of 16 MiB is the largest. Five of its bytes are the field's key and length. */
static void test_large_messages(void **state) {
        _cleanup_free_ char *body = text_repeat("0123456789", "xxxx", 4 * MIB, "");
        Fixture *f = *state;
        Call call;

        memcpy(body, BYTES("\0\1\0\0\0\x0a\xfb\xff\xff\x07"));
        call = exchange(f, body + 15 * MIB + 10, PATIENCE, (Answer){ body, 5 + 16 * MIB, "0" });
        assert_int_equal(f->request_size, 5 + 4 + MIB);
        assert_int_equal(call.code, GRPC_OK);
        assert_int_equal(call.id_length, 16 * MIB - 5);

        memcpy(body, BYTES("\0\1\0\0\1\x0a\xfc\xff\xff\x07"));
        call = exchange(f, "", PATIENCE, (Answer){ body, 6 + 16 * MIB, "0" });
        assert_int_equal(call.code, GRPC_RESOURCE_EXHAUSTED);
        expect_working(f, 1);
}

static void test_deadline(void **state) {
        Fixture *f = *state;
        usec_t before = clock_monotonic();
        Call slow, patient;
        int32_t stream_id = ask(f, &patient, "", PATIENCE);

        begin(f, &slow, "", 20 * USEC_PER_MSEC);
        RUN_UNTIL(f, slow.replies > 0);
        assert_int_equal(slow.code, GRPC_DEADLINE_EXCEEDED);
        assert_true(clock_monotonic() - before >= 20 * USEC_PER_MSEC);
        assert_int_equal(finish(f, &patient, stream_id, hello).code, GRPC_OK);
}

static void test_cancel(void **state) {
        Call unsent, unanswered, answered;
        Fixture *f = *state;

        begin(f, &unsent, "", PATIENCE);
        grpc_call_cancel(unsent.handle);

        (void) ask(f, &unanswered, "", PATIENCE);
        grpc_call_cancel(unanswered.handle);
        RUN_UNTIL(f, f->resets == 1);

        answer(f, ask(f, &answered, "", PATIENCE), hello);
        grpc_call_cancel(answered.handle);

        expect_working(f, 1);
        assert_int_equal(f->requests, 3);
        assert_int_equal(unsent.replies + unanswered.replies + answered.replies, 0);
}

static void test_lost_connection(void **state) {
        Fixture *f = *state;
        Call sent, unsent;

        (void) ask(f, &sent, "", PATIENCE);
        begin(f, &unsent, "", PATIENCE);
        hang_up(f);
        RUN_UNTIL(f, sent.replies > 0 && unsent.replies > 0);
        assert_true(sent.code == GRPC_UNAVAILABLE && unsent.code == GRPC_UNAVAILABLE);
        expect_working(f, 2);

        /* An idle one that the server ends politely. */
        assert_int_equal(nghttp2_session_terminate_session(f->session, NGHTTP2_NO_ERROR), 0);
        flush(f);
        RUN_UNTIL(f, f->losses == 2);
        expect_working(f, 3);
}

static void test_no_socket(void **state) {
        Fixture *f = *state;
        Call call;

        f->listener = sd_event_source_disable_unref(f->listener);
        assert_int_equal(unlink(f->address.sun_path), 0);
        begin(f, &call, "", PATIENCE);
        RUN_UNTIL(f, call.replies > 0);
        assert_int_equal(call.code, GRPC_UNAVAILABLE);
        assert_non_null(strstr(call.message, f->address.sun_path));

        listen_now(f);
        expect_working(f, 1);
}

/* Starts a call with the last stream id of the client's connection. The server's end of that connection
 * moves to "old", so that the fixture can accept another. */
static void use_last_stream(Fixture *f, Fixture *old, Call *call) {
        assert_int_equal(nghttp2_session_set_next_stream_id(client_session, INT32_MAX), 0);
        assert_int_equal(ask(f, call, "", PATIENCE), INT32_MAX);

        *old = (Fixture){ .event = f->event,
                          .connection = TAKE_PTR(f->connection),
                          .session = TAKE_PTR(f->session) };
        (void) sd_event_source_set_userdata(old->connection, old);
        nghttp2_session_set_user_data(old->session, old);
}

static void test_stream_ids_run_out(void **state) {
        enum {
                ANSWERED_BEFORE,
                ANSWERED_AFTER,
                CANCELLED,
                CUT_OFF
        };
        Fixture *f = *state, old;
        Call last;

        expect_working(f, 1);
        for (int fate = ANSWERED_BEFORE; fate <= CUT_OFF; fate++) {
                int connections = f->connections;

                use_last_stream(f, &old, &last);
                if (fate == ANSWERED_BEFORE)
                        expect_text("the last call", finish(&old, &last, INT32_MAX, hello).id, "hello");

                expect_text("the next call", exchange(f, "", PATIENCE, hello).id, "hello");
                assert_int_equal(f->stream_id, 1);

                if (fate == ANSWERED_AFTER)
                        expect_text("the last call", finish(&old, &last, INT32_MAX, hello).id, "hello");
                else if (fate == CANCELLED)
                        grpc_call_cancel(last.handle);
                else if (fate == CUT_OFF) {
                        hang_up(&old);
                        RUN_UNTIL(f, last.replies > 0);
                        assert_int_equal(last.code, GRPC_UNAVAILABLE);
                }

                /* The client closes the old connection, and keeps the new one. */
                RUN_UNTIL(f, !old.connection);
                expect_text("a later call", exchange(f, "", PATIENCE, hello).id, "hello");
                assert_int_equal(f->connections, connections + 1);
                assert_int_equal(f->losses, 0);
        }

        hang_up(f);
        RUN_UNTIL(f, f->losses == 1);
}

/* Until a new connection is made, it is the old one that shows whether the server is there. */
static void test_stream_ids_run_out_as_the_server_goes(void **state) {
        Fixture *f = *state, old;
        Call last, next;

        expect_working(f, 1);
        use_last_stream(f, &old, &last);
        f->listener = sd_event_source_disable_unref(f->listener);
        begin(f, &next, "", PATIENCE);
        RUN_UNTIL(f, next.replies > 0);
        assert_int_equal(next.code, GRPC_UNAVAILABLE);
        assert_int_equal(finish(&old, &last, INT32_MAX, hello).code, GRPC_OK);

        hang_up(&old);
        RUN_UNTIL(f, f->losses == 1);
}

static void test_channel_is_freed_with_two_connections(void **state) {
        Fixture *f = *state, old;
        Call last, next;

        expect_working(f, 1);
        use_last_stream(f, &old, &last);
        (void) ask(f, &next, "", PATIENCE);
        f->channel = grpc_channel_free(f->channel);
        RUN_UNTIL(f, last.replies > 0 && next.replies > 0 && !old.connection && !f->connection);
        assert_true(last.code == GRPC_UNAVAILABLE && next.code == GRPC_UNAVAILABLE);
}

static void test_calls_are_counted_once(void **state) {
        const GrpcMethodStats *stats;
        Fixture *f = *state;
        Call call;

        (void) ask(f, &call, "", PATIENCE);
        grpc_call_cancel(call.handle);
        assert_null(grpc_channel_stats(f->channel, &method));

        (void) exchange(f, "", PATIENCE, hello);
        (void) exchange(f, "", PATIENCE, (Answer){ .status = "5" });
        (void) exchange(f, "", PATIENCE, (Answer){ BYTES(HELLO) });
        begin(f, &call, "", 30 * USEC_PER_MSEC);
        RUN_UNTIL(f, call.replies > 0);

        stats = grpc_channel_stats(f->channel, &method);
        assert_int_equal(stats->durations.count, 4);
        assert_int_equal(stats->n_errors, 3);
        assert_true(stats->durations.sum >= 30 * USEC_PER_MSEC);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test_setup_teardown(test_requests, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_answers, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_large_messages, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_deadline, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_cancel, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_lost_connection, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_no_socket, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_stream_ids_run_out, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_stream_ids_run_out_as_the_server_goes, set_up,
                                                tear_down),
                cmocka_unit_test_setup_teardown(test_channel_is_freed_with_two_connections, set_up,
                                                tear_down),
                cmocka_unit_test_setup_teardown(test_calls_are_counted_once, set_up, tear_down),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
