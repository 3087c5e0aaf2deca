/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The API server's answers, separated by NULs, to a list of pods and the watches that follow it. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "api/pod/spec.h"
#include "fuzz.h"
#include "kube-client/client.h"
#include "kube-client/watch.h"

static sd_event *event;
static ApiClient *api;
static const char *answer, *answers_end;
static bool is_asked_for_more;

/* A request comes in one piece, on loopback. */
static int on_request(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        _cleanup_free_ char *reply = NULL;
        char request[64 * KIB] = "";
        const char *body = "{}";

        if (read(fd, request, sizeof(request) - 1) <= 0) {
                sd_event_source_unref(source);
                return 0;
        }
        if (startswith(request, "GET /pods")) {
                is_asked_for_more = answer >= answers_end;
                if (is_asked_for_more)
                        return 0;
                body = answer;
                answer += strlen(answer) + 1;
        }
        reply = text_printf("HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s", strlen(body), body);
        (void) send(fd, reply, strlen(reply), MSG_NOSIGNAL);
        return 0;
}

static int on_connection(sd_event_source *listener, int fd, uint32_t events, void *userdata) {
        int peer = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
        sd_event_source *source;

        /* A reset leaves no port in TIME_WAIT. */
        (void) setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
        require(sd_event_add_io(event, &source, peer, EPOLLIN, on_request, NULL) >= 0);
        return sd_event_source_set_io_fd_own(source, true);
}

static void ignore(void *userdata) {
}

static void set_up(void) {
        struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
        FieldPath path = field_path("%s/kubeconfig", fuzz_directory());
        int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        ApiTiming *timing;

        require(bind(fd, &address, sizeof(address)) == 0 && listen(fd, SOMAXCONN) == 0);
        require(getsockname(fd, &address, &(socklen_t){ sizeof(address) }) == 0);
        require(file_replace(
                        path.text,
                        AT("{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], "
                           "users: [{name: u, user: {}}], clusters: [{name: c, cluster: {server: 'http://127.0.0.1:%i'}}]}",
                           ntohs(address.sin_port))) >= 0);
        require(sd_event_new(&event) >= 0 &&
                sd_event_add_io(event, NULL, fd, EPOLLIN, on_connection, NULL) >= 0);
        require(api_new(event, path.text, ignore, NULL, &api) >= 0);
        timing = api_timing(api);
        timing->pause = timing->retry_first = timing->retry_unreachable = timing->retry_max = 1;
}

static void on_object(void *userdata, const json_t *object) {
        require(json_get_string(object, "kind"));
        pod_spec_unref(pod_spec_decode_assigned(object));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        static const WatchHandlers handlers = { ignore, on_object, ignore, on_object };
        _cleanup_free_ char *text = fuzz_text(data, size);
        size_t n_answers = 0;
        Watch *watch;

        for (size_t i = 0; i < size; i++)
                n_answers += data[i] == '\0';
        if (n_answers > 4)
                return 0;
        if (!event)
                set_up();

        answer = text;
        answers_end = text + size;
        /* Only a list that ends its line can be read as a large page. */
        require(watch_new(event, api,
                          &(WatchTarget){ "/pods", "a=b", 8, .is_indexed = endswith(text, "\n") }, &handlers,
                          NULL, &watch) >= 0);
        for (is_asked_for_more = false; !is_asked_for_more;)
                require(sd_event_run(event, 10 * USEC_PER_SEC) > 0);
        watch_free(watch);
        fuzz_drain(event);
        return 0;
}
