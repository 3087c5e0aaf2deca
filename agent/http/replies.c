/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers with a body: whole, or as a stream. */
#include <poll.h>

#include "http/internal.h"

#define STREAM_BLOCK_BYTES ((size_t) (16 * KIB))
#define STREAM_PAUSE_SECONDS (4U * 3600U) /* the reader may be a pager */
#define STREAM_POLL_USEC (200 * USEC_PER_MSEC)

/* Takes over the response. */
static int http_queue(HttpRequest *request, unsigned code, const char *content_type,
                      struct MHD_Response *response) {
        bool queued = (!content_type || MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                                                content_type) == MHD_YES) &&
                      MHD_queue_response(request->connection, code, response) == MHD_YES;

        MHD_destroy_response(response);
        return queued ? 0 : -ENOMEM;
}

/* Takes over the text, which may be NULL. */
static int reply(HttpRequest *request, unsigned code, const char *content_type, char *text) {
        struct MHD_Response *response =
                text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE) : NULL;

        if (!response) {
                free(text);
                return -ENOMEM;
        }
        http_note_work(request->server, strlen(text));
        return http_queue(request, code, content_type, response);
}

static char *dump(json_t *body) {
        char *text = json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15));

        json_decref(body);
        return text;
}

int http_reply_text(HttpRequest *request, const char *content_type, char *body) {
        return body ? reply(request, MHD_HTTP_OK, content_type, body)
                    : http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
}

int http_reply_json(HttpRequest *request, json_t *body) {
        return http_reply_text(request, "application/json", dump(body));
}

int http_reply_error(HttpRequest *request, unsigned code, const char *format, ...) {
        _cleanup_free_ char *message = NULL;
        va_list arguments;

        va_start(arguments, format);
        message = text_vprintf(format, arguments);
        va_end(arguments);

        if (request->server->settings.is_on_network)
                return reply(request, code, "text/plain; charset=utf-8", text_printable(strempty(message)));

        json_t *status = json_build((JsonMembers){
                { "apiVersion", json_string("v1") },
                { "kind", json_string("Status") },
                { "status", json_string("Failure") },
                { "code", json_integer(code) },
                { "message", json_text(message) },
        });
        return reply(request, code, "application/json", dump(status));
}

/* libmicrohttpd notices that only when it next writes, and a quiet stream may never give it cause to. */
static bool client_has_left(const HttpRequest *request) {
        return poll(&(struct pollfd){ http_peer_of(request)->fd, POLLRDHUP }, 1, 0) > 0;
}

static ssize_t on_stream_read(void *userdata, uint64_t position, char *buffer, size_t size) {
        HttpRequest *request = userdata;
        ssize_t n = request->stream.read(request->stream.userdata, buffer, size);

        http_note_work(request->server, size);
        if (n >= 0)
                return n > 0 ? n : MHD_CONTENT_READER_END_OF_STREAM;
        if (n != -EAGAIN || client_has_left(request))
                return MHD_CONTENT_READER_END_WITH_ERROR;

        http_suspend(request);
        timer_set_no_later(&request->server->poll, clock_monotonic() + STREAM_POLL_USEC);
        return 0;
}

int http_reply_stream(HttpRequest *request, const HttpStream *source) {
        struct MHD_Response *response = MHD_create_response_from_callback(
                MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, on_stream_read, request, NULL);

        request->stream = *source;
        (void) MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                         STREAM_PAUSE_SECONDS);
        return response ? http_queue(request, MHD_HTTP_OK, "text/plain", response) : -ENOMEM;
}
