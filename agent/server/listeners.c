/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/listeners.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/socket-address.h"
#include "server/access.h"

/* The port may still be a kubelet's, or the address not assigned yet. Pods do not wait for that. */
#define RETRY_USEC (10 * USEC_PER_SEC)

#define KEEPALIVE_SECONDS 60

typedef struct Listener {
        HttpSettings settings;
        HttpServer *server;
        FieldPath endpoint; /* "ADDRESS port PORT"; empty if it is not wanted */
        int failure;
} Listener;

struct Listeners {
        const Node *node;
        TlsSource tls;
        Access access;
        Listener api, healthz, read_only;
        Timer retry;
};

static bool set_option(int fd, int level, int name, int value) {
        return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

/* Connections inherit the options. The keepalive ends tunnels whose client has vanished. */
static int listen_on(const char *text, int port) {
        _cleanup_close_ int fd = -EBADF;
        SocketAddress address;

        if (socket_address_parse(text, port, &address) < 0)
                return -EINVAL;
        fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd < 0 || (ip_is_v6(text) && !set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0)) ||
            !set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) || !set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1) ||
            !set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS) ||
            bind(fd, &address.any, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
                return negative_errno();
        return TAKE_FD(fd);
}

/* As with the kubelet, 0.0.0.0 stands for both families. */
static int open_socket(const char *address, int port) {
        int fd = streq(address, "0.0.0.0") ? listen_on("::", port) : -EAFNOSUPPORT;

        return fd == -EAFNOSUPPORT ? listen_on(address, port) : fd;
}

static void sync_listener(Listeners *listeners, Listener *listener, const char *address, int port) {
        FieldPath endpoint = port > 0 ? field_path("%s port %i", address, port) : (FieldPath){};
        int r;

        if (!streq(endpoint.text, listener->endpoint.text))
                *listener = (Listener){ listener->settings, http_server_free(listener->server), endpoint };
        if (port == 0 || listener->server)
                return;

        r = open_socket(address, port);
        if (r >= 0)
                r = http_server_new(listeners->node->event, r, &listener->settings, &listener->server);
        if (r < 0 && r != listener->failure)
                log_warning_errno(r, "Cannot listen on %s, trying again: %m", endpoint.text);
        if (r < 0)
                timer_set_after(&listeners->retry, RETRY_USEC);
        listener->failure = r;
}

static void sync_listeners(void *userdata) {
        Listeners *listeners = userdata;
        const ServerConfig *config = &listeners->node->config->server;
        bool in_cluster = listeners->node->cluster;

        sync_listener(listeners, &listeners->api, config->address ?: "0.0.0.0",
                      server_port(config, in_cluster));
        sync_listener(listeners, &listeners->healthz, config->healthz_address,
                      server_healthz_port(config, in_cluster));
        sync_listener(listeners, &listeners->read_only, config->address ?: "0.0.0.0",
                      (int) config->read_only_port);
}

/* readOnlyPort has no authentication, so it serves only the routes that the kubelet serves there. */
static int on_read_only_request(HttpRequest *request, const char *method, const char *path, void *userdata) {
        const Access *access = userdata;

        if (!TEXT_IN(path, "/healthz", "/pods", "/pods/", "/stats/summary", "/metrics", "/metrics/cadvisor",
                     "/metrics/probes", "/metrics/resource", "/metrics/slis"))
                return http_reply_error(request, MHD_HTTP_NOT_FOUND,
                                        "the read-only port does not serve this route");
        return access->handler(request, method, path, access->userdata);
}

void listeners_configure(Listeners *listeners) {
        tls_source_configure(&listeners->tls, listeners->node->config);
        review_cache_done(&listeners->access.cache);
        sync_listeners(listeners);
        if (listeners->api.server)
                (void) tls_source_problem(&listeners->tls);
}

static json_t *problem_of(Listeners *listeners) {
        const Listener *const all[] = { &listeners->api, &listeners->healthz, &listeners->read_only };
        const ServerConfig *config = &listeners->node->config->server;

        for (size_t i = 0; i < ELEMENTSOF(all); i++)
                if (all[i]->failure < 0)
                        return json_sprintf("cannot listen on %s: %s", all[i]->endpoint.text,
                                            strerror(-all[i]->failure));
        if (!listeners->api.server)
                return NULL;
        if (tls_source_problem(&listeners->tls))
                return json_text(tls_source_problem(&listeners->tls));
        if (!config->client_ca_file && !config->anonymous_enabled)
                return json_string(
                        "it accepts no client certificate, such as the API server's; set authentication.x509.clientCAFile");
        return NULL;
}

json_t *listeners_status(Listeners *listeners) {
        const char *api = listeners->api.endpoint.text, *healthz = listeners->healthz.endpoint.text,
                   *read_only = listeners->read_only.endpoint.text;

        if (isempty(api) && isempty(healthz) && isempty(read_only))
                return NULL;
        return json_build((JsonMembers){
                { "api", isempty(api) ? NULL : json_string(api) },
                { "healthz", isempty(healthz) ? NULL : json_string(healthz) },
                { "readOnly", isempty(read_only) ? NULL : json_string(read_only) },
                { "certificateExpiry", json_timestamp(listeners_certificate_expiry(listeners)) },
                { "problem", problem_of(listeners) },
        });
}

usec_t listeners_certificate_expiry(Listeners *listeners) {
        return listeners->api.server ? tls_source_expiry(&listeners->tls) : 0;
}

Listeners *listeners_free(Listeners *listeners) {
        if (!listeners)
                return NULL;

        timer_done(&listeners->retry);
        http_server_free(listeners->api.server);
        http_server_free(listeners->healthz.server);
        http_server_free(listeners->read_only.server);
        review_cache_done(&listeners->access.cache);
        tls_source_done(&listeners->tls);
        return mfree(listeners);
}

Listeners *listeners_new(const Node *node, ApiClient *api, HttpHandler on_api, HttpHandler on_healthz,
                         void *userdata) {
        Listeners *listeners = calloc(1, sizeof(Listeners));

        if (!listeners)
                return NULL;
        listeners->node = node;
        listeners->tls.node_name = node->name;
        listeners->access = (Access){ node, api, on_api, userdata };
        listeners->api.settings = (HttpSettings){ access_check, &listeners->access, .is_on_network = true,
                                                  .tls = &listeners->tls };
        listeners->healthz.settings = (HttpSettings){ on_healthz, userdata, .is_on_network = true };

        listeners->read_only.settings =
                (HttpSettings){ on_read_only_request, &listeners->access, .is_on_network = true };

        if (timer_init(&listeners->retry, node->event, sync_listeners, listeners) < 0)
                return listeners_free(listeners);
        return listeners;
}
