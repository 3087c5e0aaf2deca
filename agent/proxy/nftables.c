/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proxy/nftables.h"

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>
#include <nftables/libnftables.h>
#include <sys/socket.h>

#include "base/library.h"
#include "base/text.h"

#define FUNCTIONS(X)                \
        X(nft_ctx_buffer_error)     \
        X(nft_ctx_free)             \
        X(nft_ctx_get_error_buffer) \
        X(nft_ctx_new)              \
        X(nft_run_cmd_from_buffer)

/* The library and those that it needs are large, so only a node with Services loads them. */
int nftables_run(const char *commands, Error *error) {
        FUNCTIONS(LIBRARY_POINTER)
        const LibrarySymbol symbols[] = { FUNCTIONS(LIBRARY_SYMBOL){} };
        int r = library_load("libnftables.so.1", symbols, error);
        struct nft_ctx *context;

        if (r < 0)
                return r;

        context = sym_nft_ctx_new(NFT_CTX_DEFAULT);
        if (!context)
                return error_set(error, -ENOMEM, "%m");
        if (sym_nft_ctx_buffer_error(context) != 0)
                r = error_set(error, -ENOMEM, "%m");
        else if (sym_nft_run_cmd_from_buffer(context, commands) != 0) {
                /* The first line is the error, and the second the command. */
                const char *text = strempty(sym_nft_ctx_get_error_buffer(context)),
                           *end = strchrnul(text, '\n');

                r = error_set(error, -EIO, "%.*s, in: %.*s", (int) (end - text), text,
                              (int) strcspn(end + !!*end, "\n"), end + !!*end);
        }
        sym_nft_ctx_free(context);
        return r;
}

int nftables_monitor_open(void) {
        const struct sockaddr_nl address = { .nl_family = AF_NETLINK,
                                             .nl_groups = 1U << (NFNLGRP_NFTABLES - 1) };
        _cleanup_close_ int fd =
                socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_NETFILTER);

        if (fd < 0 || bind(fd, (const struct sockaddr *) &address, sizeof(address)) < 0)
                return negative_errno();
        return TAKE_FD(fd);
}

bool nftables_monitor_read(int fd) {
        union {
                struct nlmsghdr first;
                char bytes[16 * KIB];
        } buffer;
        bool may_be_deleted = false;

        for (;;) {
                ssize_t size = recv(fd, &buffer, sizeof(buffer), 0);

                if (size < 0 && errno == ENOBUFS)
                        may_be_deleted = true;
                else if (size <= 0)
                        return may_be_deleted;
                for (const struct nlmsghdr *message = &buffer.first; size > 0 && NLMSG_OK(message, size);
                     message = NLMSG_NEXT(message, size))
                        may_be_deleted =
                                may_be_deleted || NFNL_MSG_TYPE(message->nlmsg_type) == NFT_MSG_DELTABLE;
        }
}
