/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/network.h"

#include <fcntl.h>
#include <linux/if.h>
#include <netlink/route/link.h>
#include <sched.h>

#include "base/text.h"

/* A pod with CAP_NET_ADMIN can make as many as it likes. */
#define INTERFACES_MAX 32U

DEFINE_CLEANUP(struct nl_sock *, nl_socket_free)
DEFINE_CLEANUP(struct nl_cache *, nl_cache_free)

static bool enter(const char *namespace_path) {
        _cleanup_close_ int fd = open(namespace_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

        return fd >= 0 && setns(fd, CLONE_NEWNET) == 0;
}

Interfaces interfaces_read(Arena *arena, const char *namespace_path) {
        static const rtnl_link_stat_id_t counters[TRAFFIC_COUNT] = {
                RTNL_LINK_RX_BYTES, RTNL_LINK_RX_PACKETS, RTNL_LINK_RX_ERRORS, RTNL_LINK_RX_DROPPED,
                RTNL_LINK_TX_BYTES, RTNL_LINK_TX_PACKETS, RTNL_LINK_TX_ERRORS, RTNL_LINK_TX_DROPPED,
        };
        _cleanup_(nl_socket_freep) struct nl_sock *socket = nl_socket_alloc();
        _cleanup_(nl_cache_freep) struct nl_cache *links = NULL;
        Interfaces found = {};

        if (!socket || (namespace_path && !enter(namespace_path)) || nl_connect(socket, NETLINK_ROUTE) < 0 ||
            rtnl_link_alloc_cache(socket, AF_UNSPEC, &links) < 0)
                return found;

        found.items = arena_new(arena, Interface, MIN((unsigned) nl_cache_nitems(links), INTERFACES_MAX));
        for (struct nl_object *object = nl_cache_get_first(links);
             object && found.items && found.count < INTERFACES_MAX; object = nl_cache_get_next(object)) {
                struct rtnl_link *link = (struct rtnl_link *) object;
                Interface *interface;

                if ((rtnl_link_get_flags(link) & (IFF_LOOPBACK | IFF_UP)) != IFF_UP ||
                    (!namespace_path && streq(rtnl_link_get_type(link), "veth")))
                        continue;
                interface = &found.items[found.count++];
                interface->name = strempty(arena_strdup(arena, strempty(rtnl_link_get_name(link))));
                for (Traffic traffic = 0; traffic < TRAFFIC_COUNT; traffic++)
                        interface->of[traffic] = rtnl_link_get_stat(link, counters[traffic]);
        }
        return found;
}
