/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's nftables for a fake node. It keeps the commands of the last transaction that succeeded. */
#pragma once

#include "base/clock.h"

typedef struct FakeNftables {
        char commands[32 * KIB];
        unsigned n_transactions;
        bool has_table, fails;
} FakeNftables;
extern FakeNftables fake_nftables;

/* As "nft flush ruleset". */
void fake_nftables_flush(void);
