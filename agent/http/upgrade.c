/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "http/upgrade.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/libcurl.h"
#include "base/socket-address.h"

#define HEAD_END "\r\n\r\n"
#define HEADERS_MAX 16

struct Upgrade {
        UpgradeHandler handler;
        void *userdata;
        int fd;
        sd_event_source *source;

        char *request; /* until it is sent */
        size_t size;
        char response[4 * KIB];
};

Upgrade *upgrade_free(Upgrade *upgrade) {
        if (upgrade) {
                sd_event_source_disable_unref(upgrade->source);
                safe_close(upgrade->fd);
                free(upgrade->request);
        }
        return mfree(upgrade);
}
DEFINE_CLEANUP(Upgrade *, upgrade_free)

/* Only these headers are passed on, and never the client's credential. */
static bool belongs_to_protocol(const char *name) {
        return strcasecmp(name, "Upgrade") == 0 || strcasecmp(name, "X-Stream-Protocol-Version") == 0 ||
               strncasecmp(name, "Sec-WebSocket-", strlen("Sec-WebSocket-")) == 0;
}

static void finish(Upgrade *upgrade, UpgradeResult *result) {
        upgrade->source = sd_event_source_disable_unref(upgrade->source);
        result->fd = TAKE_FD(upgrade->fd);
        upgrade->handler(upgrade->userdata, result);
        safe_close(result->fd);
}

static void parse_response(Upgrade *upgrade) {
        char text[sizeof(upgrade->response)], body[512] = "", *rest = text, *line;
        HttpHeader headers[HEADERS_MAX];
        UpgradeResult result = { .message = body, .headers.items = headers };

        memcpy(text, upgrade->response, sizeof(text));
        result.status = (int) strtol(strchrnul(strsep(&rest, "\n"), ' '), NULL, 10);
        while ((line = strsep(&rest, "\n")) && result.headers.count < HEADERS_MAX) {
                const char *name = strsep(&line, ":");

                if (line && belongs_to_protocol(name)) {
                        line += strspn(line, " ");
                        headers[result.headers.count++] = (HttpHeader){ name, strsep(&line, "\r") };
                }
        }

        if (result.status != 101 && recv(upgrade->fd, body, sizeof(body) - 1, MSG_DONTWAIT) > 0)
                *strchrnul(body, '\n') = '\0';
        finish(upgrade, &result);
}

/* Reads the response's head byte by byte, since what follows belongs to the client. Returns 1 when done. */
static int read_head(Upgrade *upgrade) {
        while (!endswith(upgrade->response, HEAD_END)) {
                ssize_t n = upgrade->size + 1 < sizeof(upgrade->response)
                                    ? recv(upgrade->fd, upgrade->response + upgrade->size, 1, MSG_DONTWAIT)
                                    : 0;

                if (n <= 0)
                        return n == 0 ? -EPROTO : errno == EAGAIN ? 0 : negative_errno();
                upgrade->size++;
        }
        return 1;
}

/* One send() is enough: the request is far smaller than a new socket's buffer. */
static int send_request(Upgrade *upgrade) {
        _cleanup_free_ char *request = TAKE_PTR(upgrade->request);
        ssize_t n = send(upgrade->fd, request, strlen(request), MSG_NOSIGNAL);

        if (n < 0)
                return negative_errno();
        return (size_t) n < strlen(request)
                       ? -EMSGSIZE
                       : MIN(sd_event_source_set_io_events(upgrade->source, EPOLLIN), 0);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Upgrade *upgrade = userdata;
        int r = upgrade->request ? send_request(upgrade) : read_head(upgrade);

        if (r < 0)
                finish(upgrade, &(UpgradeResult){ .message = strerror(-r) });
        else if (r > 0)
                parse_response(upgrade);
        return 0;
}

static void copy_header(void *userdata, const char *name, const char *value) {
        if (belongs_to_protocol(name) && !strpbrk(name, "\r\n") && !strpbrk(value, "\r\n"))
                (void) fprintf(userdata, "%s: %s\r\n", name, value);
}

static int prepare(Upgrade *upgrade, const char *text, HttpRequest *request, const char *method,
                   SocketAddress *ret) {
        _cleanup_(sym_curl_freep) char *host = NULL, *port = NULL, *path = NULL;
        _cleanup_(sym_curl_url_cleanupp) CURLU *url = sym_curl_url();
        _cleanup_free_ char *buffer = NULL;
        const char *address;
        int64_t number;
        size_t size;
        FILE *out;

        if (!url || !startswith(text, "http://") || sym_curl_url_set(url, CURLUPART_URL, text, 0) ||
            sym_curl_url_get(url, CURLUPART_HOST, &host, 0) ||
            sym_curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) ||
            sym_curl_url_get(url, CURLUPART_PATH, &path, 0) || text_to_int64(port, &number) < 0)
                return -EPROTONOSUPPORT;

        FieldPath bare = field_path("%.*s", (int) strcspn(host + 1, "]"), host + 1);
        address = host[0] == '[' ? bare.text : streq(host, "localhost") ? "127.0.0.1" : host;
        if (socket_address_parse(address, (int) number, ret) < 0)
                return -EPROTONOSUPPORT;

        out = open_memstream(&buffer, &size);
        if (!out)
                return -ENOMEM;
        (void) fprintf(out, "%s %s HTTP/1.1\r\nHost: %s:%s\r\nConnection: Upgrade\r\nContent-Length: 0\r\n",
                       method, path, host, port);
        http_visit(request, MHD_HEADER_KIND, copy_header, out);
        (void) fputs("\r\n", out);
        upgrade->request = text_stream_finish(out, &buffer);
        return upgrade->request ? 0 : -ENOMEM;
}

int upgrade_start(const char *url, HttpRequest *request, const char *method, UpgradeHandler handler,
                  void *userdata, Upgrade **ret) {
        _cleanup_(upgrade_freep) Upgrade *upgrade = NEW(Upgrade, handler, userdata, -EBADF);
        SocketAddress address;
        int r;

        if (!upgrade)
                return -ENOMEM;
        if (libcurl_load(&(Error){}) < 0)
                return -ELIBACC;
        r = prepare(upgrade, url, request, method, &address);
        if (r < 0)
                return r;

        upgrade->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (upgrade->fd < 0 ||
            setsockopt(upgrade->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
            (connect(upgrade->fd, &address.any, sizeof(address)) < 0 && errno != EINPROGRESS))
                return negative_errno();
        r = sd_event_add_io(http_event(request), &upgrade->source, upgrade->fd, EPOLLOUT, on_io, upgrade);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(upgrade);
        return 0;
}
