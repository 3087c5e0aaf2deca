/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl port-forward. It opens its ports on the node, and then enters the pod's network namespace, where
 * it reaches even a server that listens only on loopback. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/socket-address.h"
#include "keelctl/objects/lookup.h"

#define PORTS_MAX 64

typedef struct Forwarder {
        struct pollfd listeners[PORTS_MAX];
        int remote_ports[PORTS_MAX];
        size_t count;
        const char *namespace_path; /* NULL if keelctl stays in the node's */
        const char *address;        /* of the pod, as seen from there */
} Forwarder;

static int parse_number(const char *text) {
        int64_t number;

        return text_to_int64(text, &number) >= 0 && number >= 0 && number <= UINT16_MAX ? (int) number : -1;
}

static int find_container_port(const json_t *pod, const char *name) {
        FOREACH_JSON(container, at(pod, "spec.containers"))
                FOREACH_JSON(port, at(container, "ports"))
                        if (streq(text_at(port, "name"), name))
                                return (int) number_at(port, "containerPort");
        return -1;
}

/* The text is a number or a name, of the Service if there is one. *ret_named is the number that the text
 * stands for. */
static int find_remote_port(const json_t *pod, const json_t *service, const char *text, int *ret_named) {
        if (!service)
                return *ret_named =
                               parse_number(text) >= 0 ? parse_number(text) : find_container_port(pod, text);

        FOREACH_JSON(port, at(service, "spec.ports"))
                if (number_at(port, "port") == parse_number(text) ||
                    streq(json_get_string(port, "name"), text)) {
                        *ret_named = (int) number_at(port, "port");
                        return (int) number_at(port, "targetPort")
                                       ?: find_container_port(pod, text_at(port, "targetPort"));
                }
        return -1;
}

static int add_port(Forwarder *forwarder, const Arguments *arguments, const json_t *pod,
                    const json_t *service, const char *text) {
        const char *colon = strchr(text, ':'), *host = arguments->address ?: "127.0.0.1";
        int local = -1, remote = find_remote_port(pod, service, colon ? colon + 1 : text, &local), fd;
        SocketAddress address;
        socklen_t size = sizeof(address);

        if (colon)
                local = colon == text ? 0 : parse_number(AT("%.*s", (int) (colon - text), text));
        if (local < 0 || remote <= 0)
                return complain(EXIT_MISUSE, "\"%s\" is no port of the %s; write [LOCAL:]REMOTE", text,
                                service ? "Service" : "pod");
        if (socket_address_parse(host, local, &address) < 0)
                return complain(EXIT_MISUSE, "--address takes an IP address");

        fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        forwarder->listeners[forwarder->count] = (struct pollfd){ fd, POLLIN };
        forwarder->remote_ports[forwarder->count++] = remote;
        if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
            bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
            getsockname(fd, &address.any, &size) < 0)
                return complain(EXIT_FAILURE, "cannot listen on %s, port %i: %m", host, local);

        say("Forwarding from %s:%i -> %i", host,
            ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port), remote);
        return EXIT_SUCCESS;
}

static void copy_until_closed(int from, int to) {
        char block[64 * KIB];
        ssize_t size;

        while ((size = read(from, block, sizeof(block))) > 0 && stream_write(to, block, (size_t) size) >= 0)
                continue;
        (void) shutdown(to, size == 0 ? SHUT_WR : SHUT_RDWR);
}

/* Returns 0 in a child that ends with its parent. */
static pid_t fork_attached(void) {
        pid_t pid = fork();

        if (pid == 0)
                (void) prctl(PR_SET_PDEATHSIG, SIGTERM);
        return pid;
}

/* A process for each direction, so that neither can block the other. */
static void serve(const Forwarder *forwarder, int client, int port) {
        SocketAddress address;
        int server = socket_address_parse(forwarder->address, port, &address) < 0
                             ? -1
                             : socket(address.any.sa_family, SOCK_STREAM, 0);

        if (server < 0 || connect(server, &address.any, sizeof(address)) < 0) {
                (void) complain(EXIT_FAILURE, "cannot reach port %i of the pod: %m", port);
                return;
        }
        if (fork_attached() == 0) {
                copy_until_closed(client, server);
                _exit(EXIT_SUCCESS);
        }
        copy_until_closed(server, client);
        (void) wait(NULL);
}

static int forward(Forwarder *forwarder) {
        _cleanup_close_ int fd =
                forwarder->namespace_path ? open(forwarder->namespace_path, O_RDONLY | O_CLOEXEC) : -EBADF;

        if (forwarder->namespace_path && (fd < 0 || setns(fd, CLONE_NEWNET) < 0))
                return complain(EXIT_FAILURE, "cannot enter the pod's network: %m; run this as root");
        (void) signal(SIGCHLD, SIG_IGN);
        (void) signal(SIGPIPE, SIG_IGN);
        (void) fflush(stdout);

        while (poll(forwarder->listeners, forwarder->count, -1) >= 0) {
                if (forwarder->namespace_path && access(forwarder->namespace_path, F_OK) < 0)
                        return complain(EXIT_FAILURE, "the pod is gone");
                for (size_t i = 0; i < forwarder->count; i++) {
                        _cleanup_close_ int client = forwarder->listeners[i].revents
                                                             ? accept(forwarder->listeners[i].fd, NULL, NULL)
                                                             : -EBADF;

                        if (client >= 0 && fork_attached() == 0) {
                                serve(forwarder, client, forwarder->remote_ports[i]);
                                _exit(EXIT_SUCCESS);
                        }
                }
        }
        return complain(EXIT_FAILURE, "cannot wait for connections: %m");
}

int command_port_forward(const Arguments *arguments) {
        _cleanup_json_ json_t *details = NULL, *service = NULL;
        const char *target = arguments->operands.items[0], *name;
        Forwarder forwarder = {};
        ObjectName object;
        const json_t *pod;
        int status = EXIT_SUCCESS;

        if (arguments->operands.count > PORTS_MAX + 1)
                return complain(EXIT_MISUSE, "give at most %i ports", PORTS_MAX);
        if (!object_name_parse(arguments, target, KIND_POD, &object))
                return EXIT_MISUSE;
        name = pod_name_resolve(arguments, target);
        details = name ? client_get(arguments,
                                    client_object_route(KIND_POD, object.namespace, name, ROUTE_POD_DETAILS))
                       : NULL;
        if (!details || (object.kind == KIND_SERVICE && !(service = object_fetch(arguments, &object))))
                return EXIT_FAILURE;

        pod = at(details, "pod");
        if (!object_condition_holds(pod, "PodReadyToStartContainers"))
                return complain(EXIT_FAILURE, "pod \"%s\" is not running", name);
        if (!json_is_true(at(pod, "spec.hostNetwork")))
                forwarder.namespace_path = json_get_string(details, "networkNamespace");
        forwarder.address = forwarder.namespace_path || json_is_true(at(pod, "spec.hostNetwork"))
                                    ? "127.0.0.1"
                                    : text_at(pod, "status.podIP");

        for (size_t i = 1; i < arguments->operands.count && status == EXIT_SUCCESS; i++)
                status = add_port(&forwarder, arguments, pod, service, arguments->operands.items[i]);
        return status ?: forward(&forwarder);
}
