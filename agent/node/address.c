/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/address.h"

#include <arpa/inet.h>
#include <netlink/netlink.h>
#include <netlink/route/addr.h>
#include <netlink/route/route.h>

#include "base/library.h"
#include "base/log.h"
#include "base/text.h"

#define SETTLE_USEC (200 * USEC_PER_MSEC)

struct NodeAddress {
        char text[INET6_ADDRSTRLEN];
        int ifindex; /* of that address */
        bool prefers_v6;
        struct nl_sock *notifications;
        sd_event_source *io;
        Timer refresh;
        Callback on_change;
        void *userdata;
};

DEFINE_CLEANUP(struct nl_sock *, nl_socket_free)
DEFINE_CLEANUP(struct nl_cache *, nl_cache_free)

/* Of the main table's default routes in this family, the interface of the one with the lowest metric. */
static int default_interface(struct nl_cache *routes, int family) {
        uint32_t best_metric = UINT32_MAX;
        int ifindex = 0;

        for (struct nl_object *object = nl_cache_get_first(routes); object;
             object = nl_cache_get_next(object)) {
                struct rtnl_route *route = (struct rtnl_route *) object;

                if (rtnl_route_get_family(route) != family || rtnl_route_get_table(route) != RT_TABLE_MAIN ||
                    rtnl_route_get_type(route) != RTN_UNICAST ||
                    nl_addr_get_prefixlen(rtnl_route_get_dst(route)) != 0 ||
                    rtnl_route_get_nnexthops(route) == 0 || rtnl_route_get_priority(route) >= best_metric)
                        continue;
                best_metric = rtnl_route_get_priority(route);
                ifindex = rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(route, 0));
        }
        return ifindex;
}

/* Like the kubelet, takes any address that reaches beyond the link. An ifindex of 0 matches none. */
static bool find_address(struct nl_cache *addresses, int family, int ifindex,
                         char text[static INET6_ADDRSTRLEN]) {
        for (struct nl_object *object = nl_cache_get_first(addresses); object;
             object = nl_cache_get_next(object)) {
                struct rtnl_addr *address = (struct rtnl_addr *) object;

                if (rtnl_addr_get_family(address) == family &&
                    rtnl_addr_get_scope(address) <= RT_SCOPE_SITE &&
                    !(rtnl_addr_get_flags(address) & (IFA_F_TENTATIVE | IFA_F_DADFAILED)) &&
                    rtnl_addr_get_ifindex(address) == ifindex && rtnl_addr_get_local(address))
                        return inet_ntop(family, nl_addr_get_binary_addr(rtnl_addr_get_local(address)), text,
                                         INET6_ADDRSTRLEN);
        }
        return false;
}

/* Nothing is cached between queries, because a router's table can be very large. */
static int query(NodeAddress *address) {
        _cleanup_(nl_socket_freep) struct nl_sock *socket = nl_socket_alloc();
        _cleanup_(nl_cache_freep) struct nl_cache *routes = NULL, *addresses = NULL;
        const int families[] = { address->prefers_v6 ? AF_INET6 : AF_INET,
                                 address->prefers_v6 ? AF_INET : AF_INET6 };
        int r;

        r = socket ? nl_connect(socket, NETLINK_ROUTE) : -NLE_NOMEM;
        if (r >= 0)
                r = rtnl_route_alloc_cache(socket, AF_UNSPEC, 0, &routes);
        if (r >= 0)
                r = rtnl_addr_alloc_cache(socket, &addresses);
        if (r < 0)
                return r;

        for (size_t i = 0; i < ELEMENTSOF(families); i++) {
                address->ifindex = default_interface(routes, families[i]);
                if (find_address(addresses, families[i], address->ifindex, address->text))
                        return 0;
        }
        address->text[0] = '\0';
        return 0;
}

static void refresh(void *userdata) {
        NodeAddress *address = userdata;
        char before[INET6_ADDRSTRLEN];
        int r;

        memcpy(before, address->text, sizeof(before));
        r = query(address);
        library_unmap_read_only_pages("libnl-route"); /* the next query may be days away */
        if (address->on_change && !streq(before, address->text))
                address->on_change(address->userdata);
        if (r < 0) {
                log_warning("Cannot read the node's address, trying again: %s", nl_geterror(r));
                timer_set_after(&address->refresh, 10 * USEC_PER_SEC);
        }
}

static void schedule_refresh(NodeAddress *address) {
        if (!timer_is_set(&address->refresh))
                timer_set_after(&address->refresh, SETTLE_USEC);
}

/* Pods add and remove links, routes and link-local addresses all the time, but never the node's address. */
static bool may_change_address(const NodeAddress *address, const struct nlmsghdr *header) {
        switch (header->nlmsg_type) {
        case RTM_NEWROUTE:
        case RTM_DELROUTE:
                return ((struct rtmsg *) nlmsg_data(header))->rtm_dst_len == 0;
        case RTM_NEWLINK:
        case RTM_DELLINK:
                /* The kernel sends no notification for the IPv4 routes that a link loses by going down. */
                return ((struct ifinfomsg *) nlmsg_data(header))->ifi_index == address->ifindex;
        default:
                return ((struct ifaddrmsg *) nlmsg_data(header))->ifa_scope <= RT_SCOPE_SITE;
        }
}

static int on_notification(struct nl_msg *message, void *userdata) {
        if (may_change_address(userdata, nlmsg_hdr(message)))
                schedule_refresh(userdata);
        return NL_OK;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        NodeAddress *address = userdata;

        /* A failure means that notifications were dropped. */
        if (nl_recvmsgs_default(address->notifications) < 0)
                schedule_refresh(address);
        return 0;
}

NodeAddress *node_address_free(NodeAddress *address) {
        if (!address)
                return NULL;

        timer_done(&address->refresh);
        sd_event_source_disable_unref(address->io);
        nl_socket_free(address->notifications);
        return mfree(address);
}
DEFINE_CLEANUP(NodeAddress *, node_address_free)

int node_address_new(sd_event *event, bool prefers_v6, Callback on_change, void *userdata,
                     NodeAddress **ret) {
        _cleanup_(node_address_freep) NodeAddress *address = calloc(1, sizeof(NodeAddress));
        struct nl_sock *socket;
        int r;

        if (!address || !(socket = address->notifications = nl_socket_alloc()))
                return -ENOMEM;

        nl_socket_disable_seq_check(socket);
        if (nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, on_notification, address) < 0 ||
            nl_connect(socket, NETLINK_ROUTE) < 0 || nl_socket_set_nonblocking(socket) < 0 ||
            nl_socket_add_memberships(socket, RTNLGRP_IPV4_IFADDR, RTNLGRP_IPV6_IFADDR, RTNLGRP_IPV4_ROUTE,
                                      RTNLGRP_IPV6_ROUTE, RTNLGRP_LINK, 0) < 0)
                return -EIO;

        r = timer_init(&address->refresh, event, refresh, address);
        if (r >= 0)
                r = sd_event_add_io(event, &address->io, nl_socket_get_fd(socket), EPOLLIN, on_readable,
                                    address);
        if (r < 0)
                return r;

        address->prefers_v6 = prefers_v6;
        refresh(address);
        address->on_change = on_change;
        address->userdata = userdata;
        *ret = TAKE_PTR(address);
        return 0;
}

const char *node_address_get(const NodeAddress *address) {
        return isempty(address->text) ? NULL : address->text;
}
