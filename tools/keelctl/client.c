/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/client.h"

#include <curl/curl.h>
#include <sys/socket.h>
#include <sys/un.h>

#define TIMEOUT_SECONDS 60L
#define HTTP_OK 200
#define POLL_USEC 250000

Arena route_arena;

typedef struct Transfer {
        CURL *curl;
        FILE *body;
        bool (*consume)(const char *data, size_t size);
} Transfer;

DEFINE_CLEANUP(CURL *, curl_easy_cleanup)

static bool is_success(CURL *curl) {
        long code = 0;

        return curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code) == CURLE_OK && code == HTTP_OK;
}

static size_t on_data(char *data, size_t one, size_t size, void *userdata) {
        const Transfer *transfer = userdata;

        if (transfer->consume && is_success(transfer->curl))
                return transfer->consume(data, size) ? size : 0;
        return fwrite(data, 1, size, transfer->body);
}

static int explain_failure(const char *socket, CURLcode code) {
        if (code != CURLE_COULDNT_CONNECT)
                return complain(EXIT_FAILURE, "no full answer from keelet: %s", curl_easy_strerror(code));
        if (access(socket, W_OK) < 0 && errno == EACCES)
                return complain(
                        EXIT_FAILURE,
                        "permission denied on %s; run this as root, or join the socket's group (keelet, unless configured otherwise)",
                        socket);
        return complain(EXIT_FAILURE, "keelet is not listening on %s; see: systemctl status keelet", socket);
}

/* Returns the answer, or NULL on failure. An answer that went to consume is a JSON null. */
static json_t *request(const Arguments *arguments, const char *method, const char *route,
                       bool (*consume)(const char *, size_t)) {
        _cleanup_free_ char *url = exit_if_null(text_printf("http://localhost%s", route)), *buffer = NULL,
                            *body = NULL;
        _cleanup_(curl_easy_cleanupp) CURL *curl = exit_if_null(curl_easy_init());
        _cleanup_json_ json_t *answer = NULL;
        size_t size;
        Transfer transfer = { curl, exit_if_null(open_memstream(&buffer, &size)), consume };
        CURLcode code;

        code = curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, arguments->socket);
        code = code ?: curl_easy_setopt(curl, CURLOPT_URL, url);
        code = code ?: curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
        code = code ?: curl_easy_setopt(curl, CURLOPT_PROXY, "");
        code = code ?: curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
        code = code ?: curl_easy_setopt(curl, CURLOPT_TIMEOUT, consume ? 0L : TIMEOUT_SECONDS);
        code = code ?: curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
        code = code ?: curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
        code = code ?: curl_easy_perform(curl);
        body = text_stream_finish(transfer.body, &buffer);
        answer = json_loads(strempty(body), JSON_ALLOW_NUL, NULL);

        if (code != CURLE_OK)
                (void) explain_failure(arguments->socket, code);
        else if (!is_success(curl) || (!consume && !answer))
                (void) complain(EXIT_FAILURE, "%s",
                                json_get_string(answer, "message") ?: "keelet's answer makes no sense");
        else
                return consume ? json_null() : TAKE_PTR(answer);
        return NULL;
}

json_t *client_get(const Arguments *arguments, const char *route) {
        return request(arguments, "GET", route, NULL);
}

json_t *client_post(const Arguments *arguments, const char *route) {
        return request(arguments, "POST", route, NULL);
}

json_t *client_delete(const Arguments *arguments, const char *route) {
        return request(arguments, "DELETE", route, NULL);
}

json_t *client_list(const Arguments *arguments, Kind kind, const char *selector) {
        FieldPath route =
                field_path(ROUTE_PREFIX "%s", kind == KIND_EVENT ? "events" : kind_names[kind].plural);

        return client_get(arguments,
                          selector ? ROUTE_PRINTF("%s?labelSelector=%s", route.text, client_escape(selector))
                                   : route.text);
}

int client_show(const Arguments *arguments, const char *route, void (*print)(const json_t *answer)) {
        _cleanup_json_ json_t *answer = client_get(arguments, route);

        if (!answer)
                return EXIT_FAILURE;
        if (arguments->json)
                return print_json(answer);
        print(answer);
        return EXIT_SUCCESS;
}

bool client_keep_waiting(const Arguments *arguments, usec_t since) {
        if (arguments->timeout > 0 && clock_monotonic() - since >= arguments->timeout)
                return false;
        (void) usleep(POLL_USEC);
        return true;
}

int client_stream(const Arguments *arguments, const char *route,
                  bool (*consume)(const char *data, size_t size)) {
        return request(arguments, "GET", route, consume) ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* libcurl has no way to hand over a connection after an answer. */
int client_upgrade(const Arguments *arguments, const char *route, const char *headers) {
        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        _cleanup_json_ json_t *refusal = NULL;
        char head[4 * KIB] = "";

        if (fd < 0 || TEXT_FORMAT(address.sun_path, "%s", arguments->socket) < 0 ||
            connect(fd, (const struct sockaddr *) &address, sizeof(address)) < 0)
                return -explain_failure(arguments->socket, CURLE_COULDNT_CONNECT);

        (void) dprintf(fd, "POST %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", route, headers);
        for (size_t size = 0; !endswith(head, "\r\n\r\n"); size++)
                if (size + 1 == sizeof(head) || read(fd, head + size, 1) != 1)
                        return -explain_failure(arguments->socket, CURLE_GOT_NOTHING);
        if (startswith(head, "HTTP/1.1 101 "))
                return TAKE_FD(fd);

        refusal = json_loadfd(fd, JSON_DISABLE_EOF_CHECK, NULL);
        *strchrnul(head, '\r') = '\0';
        return -complain(EXIT_FAILURE, "%s", json_get_string(refusal, "message") ?: head);
}

const char *client_escape(const char *text) {
        char *escaped = exit_if_null(curl_easy_escape(NULL, text, 0));
        const char *copy = ROUTE_PRINTF("%s", escaped);

        curl_free(escaped);
        return copy;
}

const char *client_object_route(Kind kind, const char *namespace, const char *name, const char *suffix) {
        return ROUTE_PRINTF(ROUTE_PREFIX "%s/%s/%s%s", kind_names[kind].plural, client_escape(namespace),
                            client_escape(name), suffix);
}

const char *client_pod_route(const Arguments *arguments, const char *suffix) {
        const char *operand = arguments->operands.items[0];

        return client_object_route(KIND_POD, arguments->namespace ?: "default",
                                   startswith(operand, "pod/") ?: operand, suffix);
}
