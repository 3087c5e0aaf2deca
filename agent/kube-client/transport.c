/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/transport.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>

#include "base/curl-loop.h"
#include "base/file.h"
#include "base/text.h"
#include "kube-client/request-stats.h"

/* libcurl's default is 100. Beyond the server's own limit, it opens another connection. */
#define STREAMS_MAX 1000L
/* The size of the receive buffer that each watch holds for as long as it lives. */
#define LINE_READ_BYTES 2048L

#define KEEPALIVE_IDLE_SEC 30L
#define KEEPALIVE_INTERVAL_SEC 5L
#define UNACKNOWLEDGED_MSEC 45000

/* libcurl 7.88 with GnuTLS reads certificates and keys only from paths. */
typedef struct MemoryFile {
        int fd;
        char path[32]; /* empty if there is no file */
} MemoryFile;

struct Transport {
        CurlLoop loop;
        bool multiplexed; /* going by the last answer, and assumed of TLS before the first */

        Timer drain, start;
        TAILQ_HEAD(, Transfer) queue; /* not yet given to libcurl */
        Transfer *connecting;         /* the last one given, until it has a connection */

        struct curl_slist *connect_to; /* set for tls-server-name */
        MemoryFile authority, certificate, key;
};

struct Transfer {
        Transport *transport;
        CURL *easy;
        struct curl_slist *headers;
        Timer *wake;
        bool by_line, queued;
        TAILQ_ENTRY(Transfer) queue;
        TransferState state;
        RequestStats *stats;
        usec_t began; /* when libcurl got it; 0 until then */
        size_t capacity;
        char error[CURL_ERROR_SIZE];
};

/* Over HTTP/2, libcurl 7.88 can leave input in a connection's buffer and wait for the socket all the same,
 * which would hold back a watch's event until the next one. So it is asked again until nothing comes. */
static void drain_soon(Transport *transport) {
        if (transport->multiplexed)
                timer_set(&transport->drain, 0);
}

static void release_connecting(Transfer *transfer) {
        Transport *transport = transfer->transport;

        if (transport->connecting != transfer)
                return;
        transport->connecting = NULL;
        timer_set(&transport->start, 0);
}

static void finish(Transfer *transfer, TransferResult result, const char *failure) {
        if (transfer->state.result != TRANSFER_RUNNING)
                return;

        transfer->state.result = result;
        transfer->state.failure = failure;
        timer_set(transfer->wake, 0);
        release_connecting(transfer);
}

/* When its connections are full or closing, libcurl 7.88 opens a new one for each transfer that starts
 * before the first of those is made, CURLOPT_PIPEWAIT or not. So over HTTP/2 they start one by one. */
static void start_queued(void *userdata) {
        Transport *transport = userdata;
        Transfer *transfer;

        while ((transfer = TAILQ_FIRST(&transport->queue)) &&
               !(transport->multiplexed && transport->connecting)) {
                TAILQ_REMOVE(&transport->queue, transfer, queue);
                transfer->queued = false;
                transfer->began = clock_monotonic();
                transport->connecting = transfer;
                if (sym_curl_multi_add_handle(transport->loop.multi, transfer->easy) != CURLM_OK)
                        finish(transfer, TRANSFER_BROKEN, "out of memory");
        }
}

static TransferResult result_from_code(CURLcode code) {
        switch (code) {
        case CURLE_OK:
                return TRANSFER_COMPLETE;
        case CURLE_PEER_FAILED_VERIFICATION:
        case CURLE_SSL_CACERT_BADFILE: /* the system has no certificates to trust */
                return TRANSFER_UNTRUSTED;
        case CURLE_COULDNT_RESOLVE_PROXY:
        case CURLE_COULDNT_RESOLVE_HOST:
        case CURLE_COULDNT_CONNECT:
        case CURLE_SSL_CONNECT_ERROR:
        case CURLE_PROXY:
                return TRANSFER_UNREACHABLE;
        default:
                return TRANSFER_BROKEN;
        }
}

static void on_done(void *private, CURLcode code) {
        Transfer *transfer = private;

        finish(transfer, result_from_code(code),
               isempty(transfer->error) ? sym_curl_easy_strerror(code) : transfer->error);
}

static void on_drain(void *userdata) {
        curl_loop_drain(userdata);
}

static int on_socket_made(void *userdata, curl_socket_t fd, curlsocktype purpose) {
        (void) fcntl(fd, F_SETFD, FD_CLOEXEC);
        (void) setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ UNACKNOWLEDGED_MSEC }, sizeof(int));
        return CURL_SOCKOPT_OK;
}

static int on_connected(void *userdata, char *peer, char *local, int peer_port, int local_port) {
        Transfer *transfer = userdata;

        transfer->state.port = local_port;
        release_connecting(transfer);
        return CURL_PREREQFUNC_OK;
}

static size_t on_header(char *line, size_t one, size_t size, void *userdata) {
        Transfer *transfer = userdata;
        TransferState *state = &transfer->state;
        long status = 0, version = 0;
        curl_off_t seconds = 0;

        state->progress_at = clock_monotonic();
        drain_soon(transfer->transport);

        /* An empty line ends the headers. */
        (void) sym_curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
        if (size > strlen("\r\n") || status < 200)
                return size;

        (void) sym_curl_easy_getinfo(transfer->easy, CURLINFO_HTTP_VERSION, &version);
        (void) sym_curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
        if (state->status == 0)
                request_stats_add_status(transfer->stats, (int) status);
        state->status = (int) status;
        state->multiplexed = transfer->transport->multiplexed = version >= CURL_HTTP_VERSION_2_0;
        state->retry_after = CLAMP(seconds, 0, INT32_MAX) * USEC_PER_SEC;
        state->answered_at = state->progress_at;
        timer_set(transfer->wake, 0);
        return size;
}

/* Never returns an error, since libcurl might then close a connection that other transfers share. */
static size_t on_data(char *data, size_t one, size_t size, void *userdata) {
        Transfer *transfer = userdata;
        Text *received = &transfer->state.received;
        size_t needed = received->size + size;

        drain_soon(transfer->transport);
        if (transfer->state.result != TRANSFER_RUNNING || size == 0)
                return size;

        if (needed > transfer->capacity) {
                size_t capacity = MIN(MAX(needed, 2 * transfer->capacity), TRANSFER_BYTES_MAX);
                char *grown = needed <= capacity ? realloc(received->data, capacity) : NULL;

                if (!grown) {
                        finish(transfer, TRANSFER_TOO_LARGE, "the answer is too large");
                        return size;
                }
                received->data = grown;
                transfer->capacity = capacity;
        }

        memcpy(received->data + received->size, data, size);
        received->size = needed;
        transfer->state.progress_at = clock_monotonic();
        if (transfer->by_line && memchr(data, '\n', size))
                timer_set(transfer->wake, 0);
        return size;
}

Text transfer_take_lines(Transfer *transfer) {
        Text *received = &transfer->state.received, lines, rest = {};
        const char *last = received->size > 0 ? memrchr(received->data, '\n', received->size) : NULL;

        if (!last)
                return (Text){};

        lines = (Text){ received->data, last + 1 - received->data };
        if (lines.size < received->size) {
                rest.data = malloc(received->size - lines.size);
                if (rest.data) {
                        rest.size = received->size - lines.size;
                        memcpy(rest.data, last + 1, rest.size);
                } else
                        finish(transfer, TRANSFER_BROKEN, "out of memory");
        }
        *received = rest;
        transfer->capacity = rest.size;
        return lines;
}

const TransferState *transfer_state(const Transfer *transfer) {
        return &transfer->state;
}

static bool add_header(Transfer *transfer, const char *prefix, const char *value) {
        _cleanup_free_ char *line = text_printf("%s%s", prefix, value);
        struct curl_slist *list = line ? sym_curl_slist_append(transfer->headers, line) : NULL;

        if (list)
                transfer->headers = list;
        return list;
}

#define SET(option, value) (sym_curl_easy_setopt(transfer->easy, CURLOPT_##option, value) == CURLE_OK)

static bool set_request(Transfer *transfer, const TransferRequest *request) {
        const Kubeconfig *config = request->config;
        _cleanup_free_ char *url = text_printf("%s%s", config->endpoint.base, request->path);

        if (config->token && !add_header(transfer, "Authorization: Bearer ", config->token))
                return false;
        if (transfer->transport->connect_to && !add_header(transfer, "Host: ", config->endpoint.authority))
                return false;
        if (request->body && !(add_header(transfer, "Content-Type: ", request->content_type) &&
                               add_header(transfer, "Expect:", "") && SET(POSTFIELDS, request->body)))
                return false;

        return url && add_header(transfer, "Accept: ", "application/json") &&
               SET(HTTPHEADER, transfer->headers) && SET(URL, url) && SET(PATH_AS_IS, 1L) &&
               SET(CUSTOMREQUEST, request->method) && SET(USERAGENT, "keelet/" PACKAGE_VERSION);
}

static bool set_route(Transfer *transfer, const Proxy *proxy) {
        /* The empty strings keep libcurl from the environment. QUICK_EXIT abandons a name lookup rather
         * than waiting for its thread. */
        return SET(CONNECT_TO, transfer->transport->connect_to) && SET(PROXY, strempty(proxy->url)) &&
               SET(NOPROXY, "") && SET(PROXYUSERNAME, proxy->user) && SET(PROXYPASSWORD, proxy->password) &&
               SET(SUPPRESS_CONNECT_HEADERS, 1L) && SET(QUICK_EXIT, 1L) && SET(NOSIGNAL, 1L) &&
               SET(TCP_KEEPALIVE, 1L) && SET(TCP_KEEPIDLE, KEEPALIVE_IDLE_SEC) &&
               SET(TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SEC) && SET(SOCKOPTFUNCTION, on_socket_made);
}

static bool set_tls(Transfer *transfer) {
        const Transport *transport = transfer->transport;

        /* The system's certificates come in by both a default file and a default directory. */
        if (transport->authority.fd >= 0 && !(SET(CAINFO, transport->authority.path) && SET(CAPATH, NULL)))
                return false;

        if (transport->certificate.fd >= 0 &&
            !(SET(SSLCERT, transport->certificate.path) && SET(SSLKEY, transport->key.path)))
                return false;
        return SET(SSLVERSION, (long) CURL_SSLVERSION_TLSv1_2) && SET(SSL_SESSIONID_CACHE, 0L);
}

static bool set_receiver(Transfer *transfer) {
        if (transfer->by_line && !SET(BUFFERSIZE, LINE_READ_BYTES))
                return false;

        return SET(UPLOAD_BUFFERSIZE, (long) (16 * KIB)) && SET(PRIVATE, transfer) &&
               SET(ERRORBUFFER, transfer->error) && SET(PREREQFUNCTION, on_connected) &&
               SET(PREREQDATA, transfer) && SET(HEADERFUNCTION, on_header) && SET(HEADERDATA, transfer) &&
               SET(WRITEFUNCTION, on_data) && SET(WRITEDATA, transfer);
}

int transfer_start(Transport *transport, const TransferRequest *request, Timer *wake, Transfer **ret) {
        _cleanup_(transfer_freep) Transfer *transfer = malloc(sizeof(Transfer));

        if (!transfer)
                return -ENOMEM;
        *transfer = (Transfer){
                .transport = transport,
                .easy = sym_curl_easy_init(),
                .wake = wake,
                .by_line = request->by_line,
                .stats = request_stats_get(request->config->endpoint.authority, request->method),
                .state.progress_at = clock_monotonic(),
        };
        if (!transfer->easy || !transfer->stats || !set_request(transfer, request) ||
            !set_route(transfer, &request->config->proxy) || !set_tls(transfer) || !set_receiver(transfer))
                return -ENOMEM;

        TAILQ_INSERT_TAIL(&transport->queue, transfer, queue);
        transfer->queued = true;
        timer_set(&transport->start, 0);

        *ret = TAKE_PTR(transfer);
        return 0;
}

Transfer *transfer_free(Transfer *transfer) {
        if (!transfer)
                return NULL;

        if (transfer->began > 0 && transfer->state.status == 0)
                request_stats_add_status(transfer->stats, 0);
        if (transfer->began > 0 && !transfer->by_line)
                histogram_add(&transfer->stats->durations, operation_bounds,
                              clock_monotonic() - transfer->began);

        release_connecting(transfer);
        drain_soon(transfer->transport);
        if (transfer->queued)
                TAILQ_REMOVE(&transfer->transport->queue, transfer, queue);
        else if (transfer->easy)
                (void) sym_curl_multi_remove_handle(transfer->transport->loop.multi, transfer->easy);
        sym_curl_easy_cleanup(transfer->easy);
        sym_curl_slist_free_all(transfer->headers);
        text_done(&transfer->state.received);
        return mfree(transfer);
}

static int memory_file_init(MemoryFile *file, const char *text) {
        if (!text)
                return 0;

        file->fd = memfd_create("pem", MFD_CLOEXEC);
        if (file->fd < 0)
                return negative_errno();
        return stream_write(file->fd, text, strlen(text))
                       ?: TEXT_FORMAT(file->path, "/proc/self/fd/%i", file->fd);
}

Transport *transport_free(Transport *transport) {
        if (!transport)
                return NULL;

        curl_loop_done(&transport->loop);
        timer_done(&transport->drain);
        timer_done(&transport->start);
        sym_curl_slist_free_all(transport->connect_to);
        safe_close(transport->authority.fd);
        safe_close(transport->certificate.fd);
        safe_close(transport->key.fd);
        return mfree(transport);
}
DEFINE_CLEANUP(Transport *, transport_free)

int transport_new(sd_event *event, const Kubeconfig *config, Transport **ret) {
        _cleanup_(transport_freep) Transport *transport = malloc(sizeof(Transport));
        int r;

        if (!transport)
                return -ENOMEM;
        *transport = (Transport){ .authority.fd = -EBADF, .certificate.fd = -EBADF, .key.fd = -EBADF };
        transport->multiplexed = config->endpoint.tls;
        TAILQ_INIT(&transport->queue);
        if (curl_loop_init(&transport->loop, event, on_done) < 0 ||
            timer_init(&transport->drain, event, on_drain, &transport->loop) < 0 ||
            timer_init(&transport->start, event, start_queued, transport) < 0)
                return -ENOMEM;

        /* libcurl verifies the name in the URL, so tls-server-name goes there, and the real host here. */
        if (!streq(config->endpoint.base, config->endpoint.server)) {
                transport->connect_to = sym_curl_slist_append(NULL, AT("::%s", config->endpoint.authority));
                if (!transport->connect_to)
                        return -ENOMEM;
        }

        r = memory_file_init(&transport->authority, config->authority);
        r = r ?: memory_file_init(&transport->certificate, config->certificate);
        r = r ?: memory_file_init(&transport->key, config->key);
        if (r < 0)
                return r;

        (void) sym_curl_multi_setopt(transport->loop.multi, CURLMOPT_MAX_CONCURRENT_STREAMS, STREAMS_MAX);

        *ret = TAKE_PTR(transport);
        return 0;
}
