/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The httpGet action. libcurl gets one connected socket for each request, and follows no redirect itself. So
 * whatever a URL or a response says, only the handler's own host is ever looked up or connected to. */
#include <linux/tcp.h>

#include "probe/action.h"
#include "probe/http-request.h"

#define REQUESTS_MAX 10
#define HEADER_BYTES_MAX ((size_t) (256 * KIB))
/* Bounds the bytes that no callback sees, such as endless chunk extensions. Exceeds any socket's buffer. */
#define WIRE_BYTES_MAX ((uint64_t) (64 * MIB))

/* One request and its answer. */
typedef struct Exchange {
        int fd;
        CURL *easy;
        struct curl_slist *headers, *route;
        bool is_socket_taken; /* by libcurl, which then closes it */

        long status; /* 0 until the headers have come */
        size_t header_bytes;
        ActionOutput body;
        CURLcode code;
        char error[CURL_ERROR_SIZE];
} Exchange;

typedef struct HttpState {
        const char *url, *target, *referer;
        StringMap headers;
        HttpHeaderOptions options;
        unsigned n_requests;

        Timer ended; /* defers on_ended() until libcurl's callback has returned */
        Exchange exchange;
} HttpState;

static void on_dialed(void *userdata, int fd, const char *message);

/* Returns the URL for use in logs and events: without the user, the query and the fragment, which may hold
 * tokens. A path that is not a valid URL was escaped whole, so its query starts at "%3F". */
static const char *redact(HandlerCall *call, const char *url) {
        const char *escaped = strcasestr(url, "%3F"), *slashes = strstr(url, "//");
        const char *end = url + strcspn(url, "?#"), *authority = url, *at = NULL, *rest;

        if (slashes && slashes == url + strcspn(url, "/?#")) {
                authority = slashes + 2;
                at = memrchr(authority, '@', strcspn(authority, "/?#"));
        }
        rest = at ? at + 1 : authority;
        if (escaped && escaped < end)
                end = MAX(escaped, rest);
        return strempty(arena_printf(&call->arena, "%.*s%.*s", (int) (authority - url), url,
                                     (int) (end - rest), rest));
}

static void fail(HandlerCall *call, HandlerResult result, const char *reason) {
        const HttpState *state = call->state;

        action_finish(call, result, "Get \"%s\": %s", redact(call, state->url), reason);
}

static void exchange_clear(HandlerCall *call) {
        Exchange *exchange = &((HttpState *) call->state)->exchange;

        if (exchange->easy) {
                (void) sym_curl_multi_remove_handle(call->runner->curl.multi, exchange->easy);
                sym_curl_easy_cleanup(exchange->easy);
                sym_curl_slist_free_all(exchange->headers);
                sym_curl_slist_free_all(exchange->route);
        }
        if (!exchange->is_socket_taken)
                safe_close(exchange->fd);
        *exchange = (Exchange){ .fd = -EBADF };
}

static void request_again(HandlerCall *call, const char *url) {
        HttpState *state = call->state;

        exchange_clear(call);
        if (url) {
                state->url = url;
                dial_start(&call->dial, call->host, call->port, on_dialed);
        } else
                fail(call, HANDLER_ERROR, "out of memory");
}

/* Returns NULL if the URL lacks that part. */
static char *url_part(CURLU *url, CURLUPart which) {
        char *part = NULL;

        (void) sym_curl_url_get(url, which, &part, which == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
        return part;
}

static void follow(HandlerCall *call, CURLU *url) {
        _cleanup_(sym_curl_freep) char *scheme = url_part(url, CURLUPART_SCHEME),
                                       *port = url_part(url, CURLUPART_PORT),
                                       *text = url_part(url, CURLUPART_URL);
        HttpState *state = call->state;
        int64_t number;

        if (state->n_requests >= REQUESTS_MAX)
                fail(call, HANDLER_FAILURE, "stopped after 10 redirects");
        else if (!TEXT_IN(scheme, "http", "https"))
                action_finish(call, HANDLER_FAILURE, "Get \"%s\": unsupported protocol scheme \"%s\"",
                              redact(call, strempty(text)), strempty(scheme));
        else if (!text || !port || text_to_int64(port, &number) < 0)
                fail(call, HANDLER_ERROR, "out of memory");
        else {
                call->port = (uint16_t) number;
                state->referer =
                        startswith(state->url, "https:") && streq(scheme, "http") ? NULL : state->url;
                request_again(call, arena_strdup(&call->arena, text));
        }
}

/* Follows a redirect to the same host, or fails the call. Returns false if the response is final. */
static bool redirect(HandlerCall *call) {
        _cleanup_(sym_curl_freep) char *from = NULL, *to = NULL;
        _cleanup_(sym_curl_url_cleanupp) CURLU *url = NULL;
        HttpState *state = call->state;
        long status = state->exchange.status;
        struct curl_header *location;

        if (!((status >= 301 && status <= 303) || status == 307 || status == 308) ||
            sym_curl_easy_header(state->exchange.easy, "Location", 0, CURLH_HEADER, -1, &location) !=
                    CURLHE_OK ||
            isempty(location->value))
                return false;

        url = sym_curl_url();
        if (!url || sym_curl_url_set(url, CURLUPART_URL, state->url, 0) != CURLUE_OK ||
            !(from = url_part(url, CURLUPART_HOST))) {
                fail(call, HANDLER_ERROR, "out of memory");
                return true;
        }
        if (sym_curl_url_set(url, CURLUPART_URL, location->value,
                             CURLU_NON_SUPPORT_SCHEME | CURLU_URLENCODE | CURLU_ALLOW_SPACE) != CURLUE_OK) {
                action_finish(call, HANDLER_FAILURE, "Get \"%s\": failed to parse Location header \"%s\"",
                              redact(call, state->url), redact(call, location->value));
                return true;
        }
        to = url_part(url, CURLUPART_HOST);
        if (!streq(from, to))
                return false;

        /* Go keeps a Host header only across relative redirects. */
        if (location->value[strcspn(location->value, ":/?#")] == ':')
                state->options.without_host = true;
        follow(call, url);
        return true;
}

/* libcurl has no error code for this, so match the messages of GnuTLS and OpenSSL. */
static bool answered_without_tls(const Exchange *exchange) {
        return exchange->code == CURLE_SSL_CONNECT_ERROR &&
               (strstr(exchange->error, "unexpected TLS packet") ||
                strstr(exchange->error, "wrong version number"));
}

static void finish_without_response(HandlerCall *call) {
        HttpState *state = call->state;
        const Exchange *exchange = &state->exchange;

        if (answered_without_tls(exchange) && call->is_hook && state->n_requests == 1) {
                state->options.without_authorization = true;
                request_again(call,
                              arena_printf(&call->arena, "http://%s%s",
                                           authority_format(call->host, call->port).text, state->target));
        } else if (answered_without_tls(exchange))
                fail(call, HANDLER_FAILURE, "http: server gave HTTP response to HTTPS client");
        else if (exchange->header_bytes > HEADER_BYTES_MAX)
                fail(call, HANDLER_FAILURE, "net/http: server response headers are too large");
        else if (exchange->code == CURLE_GOT_NOTHING || exchange->code == CURLE_OK)
                fail(call, HANDLER_FAILURE, exchange->header_bytes > 0 ? "unexpected EOF" : "EOF");
        else
                fail(call, exchange->code == CURLE_OUT_OF_MEMORY ? HANDLER_ERROR : HANDLER_FAILURE,
                     isempty(exchange->error) ? sym_curl_easy_strerror(exchange->code) : exchange->error);
}

static void on_ended(void *userdata) {
        HandlerCall *call = userdata;
        const Exchange *exchange = &((HttpState *) call->state)->exchange;

        if (exchange->status == 0)
                finish_without_response(call);
        else if (redirect(call))
                return;
        else if (call->is_hook)
                action_finish(call, HANDLER_SUCCESS, "%s", "");
        else if (exchange->code != CURLE_OK && exchange->body.size < ACTION_TEXT_MAX)
                /* The kubelet does not count a probe whose body it could not read. */
                action_finish(call, HANDLER_ERROR, "%s",
                              exchange->code == CURLE_PARTIAL_FILE ? "unexpected EOF"
                                                                   : sym_curl_easy_strerror(exchange->code));
        else if (exchange->status >= 400)
                action_finish(call, HANDLER_FAILURE, "HTTP probe failed with statuscode: %li",
                              exchange->status);
        else if (exchange->status >= 300)
                action_finish(call, HANDLER_WARNING, "Probe terminated redirects, Response body: %s",
                              exchange->body.text);
        else
                action_finish(call, HANDLER_SUCCESS, "%s", exchange->body.text);
}

static void on_done(void *private, CURLcode code) {
        HttpState *state = private;

        state->exchange.code = code;
        timer_set(&state->ended, 0);
}

static size_t on_header(char *line, size_t one, size_t size, void *userdata) {
        Exchange *exchange = userdata;
        long status = 0;

        exchange->header_bytes += size;
        if (exchange->header_bytes > HEADER_BYTES_MAX)
                return 0;

        /* An empty line ends the headers. */
        (void) sym_curl_easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, &status);
        if ((line[0] == '\r' || line[0] == '\n') && status >= 200)
                exchange->status = status;
        return size;
}

static size_t on_data(char *data, size_t one, size_t size, void *userdata) {
        Exchange *exchange = userdata;

        action_output_add(&exchange->body, data, size);
        return exchange->body.size < ACTION_TEXT_MAX ? size : 0;
}

static int on_progress(void *userdata, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
        const Exchange *exchange = userdata;
        struct tcp_info info = {};

        (void) getsockopt(exchange->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
        return info.tcpi_bytes_received > WIRE_BYTES_MAX;
}

static curl_socket_t on_socket_wanted(void *userdata, curlsocktype purpose, struct curl_sockaddr *address) {
        Exchange *exchange = userdata;

        if (exchange->is_socket_taken)
                return CURL_SOCKET_BAD;
        exchange->is_socket_taken = true;
        return exchange->fd;
}

static int on_socket_made(void *userdata, curl_socket_t fd, curlsocktype purpose) {
        return CURL_SOCKOPT_ALREADY_CONNECTED;
}

#define SET(option, value) (sym_curl_easy_setopt(exchange->easy, CURLOPT_##option, value) == CURLE_OK)

/* The CONNECT_TO address is never used, but keeps libcurl from looking up the URL's host. The empty proxy
 * makes libcurl ignore the proxy variables in the environment. */
static bool set_route(Exchange *exchange) {
        exchange->route = sym_curl_slist_append(NULL, "::127.0.0.1:");

        return exchange->route && SET(CONNECT_TO, exchange->route) && SET(PROXY, "") && SET(NOSIGNAL, 1L) &&
               SET(OPENSOCKETFUNCTION, on_socket_wanted) && SET(OPENSOCKETDATA, exchange) &&
               SET(SOCKOPTFUNCTION, on_socket_made) && SET(FRESH_CONNECT, 1L) && SET(FORBID_REUSE, 1L) &&
               SET(SSL_VERIFYPEER, 0L) && SET(SSL_VERIFYHOST, 0L) && SET(CAINFO, NULL) &&
               SET(CAPATH, NULL) && SET(SSL_SESSIONID_CACHE, 0L);
}

static bool set_request(HttpState *state) {
        Exchange *exchange = &state->exchange;

        exchange->headers = http_headers_format(&state->headers, &state->options);

        return exchange->headers && SET(HTTPHEADER, exchange->headers) && SET(URL, state->url) &&
               SET(REFERER, state->referer) && SET(PATH_AS_IS, 1L) && SET(PROTOCOLS_STR, "http,https") &&
               SET(HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1) && SET(HTTP_CONTENT_DECODING, 0L) &&
               SET(PRIVATE, state) && SET(ERRORBUFFER, exchange->error) && SET(HEADERFUNCTION, on_header) &&
               SET(HEADERDATA, exchange) && SET(WRITEFUNCTION, on_data) && SET(WRITEDATA, exchange) &&
               SET(XFERINFOFUNCTION, on_progress) && SET(XFERINFODATA, exchange) && SET(NOPROGRESS, 0L) &&
               SET(UPLOAD_BUFFERSIZE, (long) (16 * KIB));
}

static void on_dialed(void *userdata, int fd, const char *message) {
        HandlerCall *call = userdata;
        HttpState *state = call->state;
        Exchange *exchange = &state->exchange;

        if (fd < 0) {
                fail(call, dial_error_is_local(fd) ? HANDLER_ERROR : HANDLER_FAILURE, message);
                return;
        }

        state->n_requests++;
        exchange->fd = fd;
        if (!(exchange->easy = sym_curl_easy_init()) || !set_route(exchange) || !set_request(state) ||
            sym_curl_multi_add_handle(call->runner->curl.multi, exchange->easy) != CURLM_OK)
                fail(call, HANDLER_ERROR, "out of memory");
}

static StringMap copy_headers(Arena *arena, const StringMap *headers) {
        StringMap copy = { .items = arena_new(arena, StringPair, headers->count) };

        if (copy.items)
                FOREACH_ITEM(header, *headers)
                        copy.items[copy.count++] =
                                (StringPair){ arena_strdup(arena, strempty(header->key)),
                                              arena_strdup(arena, strempty(header->value)) };
        return copy;
}

static int set_up_libcurl(HandlerCall *call, Error *error) {
        HandlerRunner *runner = call->runner;
        int r = libcurl_load(error);

        if (r < 0)
                return r;
        if (curl_loop_init(&runner->curl, runner->event, on_done) < 0) {
                curl_loop_done(&runner->curl);
                return error_set(error, -ENOMEM, "out of memory");
        }

        /* Restart the timeout, so that the time for loading does not count against the action. */
        timer_set_after(&call->timer, call->timeout);
        return 0;
}

static int start(HandlerCall *call, const HandlerRequest *request) {
        const Handler *handler = request->handler;
        HandlerRunner *runner = call->runner;
        HttpState *state = call->state;
        Error error;

        state->exchange.fd = -EBADF;
        state->options.is_hook = call->is_hook;
        state->options.user_agent = call->is_hook ? HOOK_USER_AGENT : PROBE_USER_AGENT;
        state->headers = copy_headers(&call->arena, &handler->headers);
        state->target = http_target_format(&call->arena, handler->path);
        state->url = arena_printf(&call->arena, "%s://%s%s", handler->is_https ? "https" : "http",
                                  authority_format(call->host, call->port).text, strempty(state->target));

        if (call->arena.exhausted || timer_init(&state->ended, runner->event, on_ended, call) < 0)
                return -ENOMEM;

        if (!runner->curl.multi && set_up_libcurl(call, &error) < 0)
                fail(call, HANDLER_ERROR, error.message);
        else if (http_headers_validate(&state->headers, &error) < 0)
                fail(call, HANDLER_FAILURE, error.message);
        else
                dial_start(&call->dial, call->host, call->port, on_dialed);
        return 0;
}

static void expire(HandlerCall *call) {
        const HttpState *state = call->state;

        if (state->exchange.status == 0)
                fail(call, HANDLER_FAILURE,
                     "context deadline exceeded (Client.Timeout exceeded while awaiting headers)");
        else if (call->is_hook)
                action_finish(call, HANDLER_SUCCESS, "%s", "");
        else
                action_finish(
                        call, HANDLER_ERROR,
                        "context deadline exceeded (Client.Timeout or context cancellation while reading body)");
}

static void release(HandlerCall *call) {
        HttpState *state = call->state;

        exchange_clear(call);
        timer_done(&state->ended);
}

const HandlerOps action_http = {
        .state_size = sizeof(HttpState),
        .needs_address = true,
        .start = start,
        .expire = expire,
        .release = release,
};
