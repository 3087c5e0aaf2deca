/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/network.h"

#include <fcntl.h>
#include <linux/if.h>
#include <netlink/route/link.h>
#include <sched.h>

#include "base/file.h"
#include "base/text.h"

/* A pod with CAP_NET_ADMIN can make as many as it likes. */
#define INTERFACES_MAX 32U

DEFINE_CLEANUP(struct nl_sock *, nl_socket_free)
DEFINE_CLEANUP(struct nl_cache *, nl_cache_free)

Interfaces interfaces_read_node(Arena *arena) {
        static const rtnl_link_stat_id_t counters[TRAFFIC_COUNT] = {
                RTNL_LINK_RX_BYTES, RTNL_LINK_RX_PACKETS, RTNL_LINK_RX_ERRORS, RTNL_LINK_RX_DROPPED,
                RTNL_LINK_TX_BYTES, RTNL_LINK_TX_PACKETS, RTNL_LINK_TX_ERRORS, RTNL_LINK_TX_DROPPED,
        };
        _cleanup_(nl_socket_freep) struct nl_sock *socket = nl_socket_alloc();
        _cleanup_(nl_cache_freep) struct nl_cache *links = NULL;
        Interfaces found = {};

        if (!socket || nl_connect(socket, NETLINK_ROUTE) < 0 ||
            rtnl_link_alloc_cache(socket, AF_UNSPEC, &links) < 0)
                return found;

        found.items = arena_new(arena, Interface, MIN((unsigned) nl_cache_nitems(links), INTERFACES_MAX));
        for (struct nl_object *object = nl_cache_get_first(links);
             object && found.items && found.count < INTERFACES_MAX; object = nl_cache_get_next(object)) {
                struct rtnl_link *link = (struct rtnl_link *) object;
                Interface *interface;

                if ((rtnl_link_get_flags(link) & (IFF_LOOPBACK | IFF_UP)) != IFF_UP ||
                    streq(rtnl_link_get_type(link), "veth"))
                        continue;
                interface = &found.items[found.count++];
                interface->name = strempty(arena_strdup(arena, strempty(rtnl_link_get_name(link))));
                for (Traffic traffic = 0; traffic < TRAFFIC_COUNT; traffic++)
                        interface->of[traffic] = rtnl_link_get_stat(link, counters[traffic]);
        }
        return found;
}

/* After two lines of headings, each line is "NAME:" and eight columns for each direction. */
Interfaces interfaces_parse(Arena *arena, const char *text) {
        enum {
                COLUMNS = 8,
                COUNTERS = TRAFFIC_SENT_BYTES
        };
        Interfaces found = {};
        size_t capacity = 0;

        for (const char *c = text; *c && capacity < INTERFACES_MAX; c++)
                capacity += *c == ':';
        found.items = arena_new(arena, Interface, capacity);

        for (char *colon; found.items && found.count < capacity && (colon = strchr(text, ':'));) {
                const char *name = colon;
                char *end = colon + 1;
                Interface interface = {};

                while (name > text && name[-1] != ' ' && name[-1] != '\n')
                        name--;
                for (size_t column = 0; column < 2 * (size_t) COLUMNS; column++) {
                        uint64_t value = strtoull(end, &end, 10);

                        if (column % COLUMNS < COUNTERS)
                                interface.of[column / COLUMNS * COUNTERS + column % COLUMNS] = value;
                }
                text = end;

                if (startswith(name, "lo:") ||
                    (!startswith(name, "eth0:") && interface.of[TRAFFIC_RECEIVED_PACKETS] == 0 &&
                     interface.of[TRAFFIC_SENT_PACKETS] == 0))
                        continue;
                interface.name = strempty(arena_printf(arena, "%.*s", (int) (colon - name), name));
                found.items[found.count++] = interface;
        }
        return found;
}

/* A netlink socket in each pod's namespace would cost several times as much as this file. */
Interfaces interfaces_read_pod(Arena *arena, const char *namespace_path) {
        _cleanup_close_ int namespace = open(namespace_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), fd = -EBADF;
        char text[8 * KIB];

        if (namespace < 0 || setns(namespace, CLONE_NEWNET) < 0)
                return (Interfaces){};
        fd = open("/proc/thread-self/net/dev", O_RDONLY | O_CLOEXEC);
        return fd < 0 || file_reread(fd, text, sizeof(text)) < 0 ? (Interfaces){}
                                                                 : interfaces_parse(arena, text);
}
