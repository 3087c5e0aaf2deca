/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Talks to the kernel's nftables. */
#pragma once

#include "base/error.h"

/* Runs nft(8)'s commands as one transaction. Blocks, so use a helper thread, and only one at a time. */
int nftables_run(const char *commands, Error *error);

/* Returns a non-blocking socket that hears of every change to the ruleset. */
int nftables_monitor_open(void);

/* Reads all that the socket has heard. Returns whether a table may have been deleted. */
bool nftables_monitor_read(int fd);
