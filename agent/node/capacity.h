/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads this machine's CPUs, memory, huge pages, process ids and disk size. */
#pragma once

#include "node/machine.h"

/* Needs no privilege. Leaves storage_bytes at 0. */
int machine_read(Machine *ret);
/* A Machine's swap, which may change while keelet runs. */
Swap swap_read(void);

/* The size of the file system that holds the directory, or will once it is made. 0 if it cannot be read. */
int64_t storage_capacity(const char *directory);
