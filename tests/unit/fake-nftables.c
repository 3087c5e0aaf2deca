/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-nftables.h"

#include <sys/eventfd.h>

#include "base/text.h"
#include "fake-clock.h"
#include "proxy/nftables.h"

DECLARE_FAKE(nftables_monitor_open);
DECLARE_FAKE(nftables_monitor_read);
DECLARE_FAKE(nftables_run);

FakeNftables fake_nftables;
static int monitor_fd = -EBADF;

int FAKE(nftables_run)(const char *commands, Error *error) {
        if (fake_nftables.fails || (startswith(commands, "create table") && fake_nftables.has_table))
                return error_set(error, -EIO, "injected fault");

        fake_nftables.n_transactions++;
        fake_nftables.has_table = !strstr(commands, "delete table");
        return TEXT_FORMAT(fake_nftables.commands, "%s", commands);
}

int FAKE(nftables_monitor_open)(void) {
        return monitor_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

bool FAKE(nftables_monitor_read)(int fd) {
        return eventfd_read(fd, &(eventfd_t){ 0 }) == 0;
}

void fake_nftables_flush(void) {
        fake_nftables.has_table = false;
        fake_nftables.commands[0] = '\0';
        (void) eventfd_write(monitor_fd, 1);
}
