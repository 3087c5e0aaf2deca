/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What this machine has. */
#pragma once

#include "node/machine.h"

/* Needs no privilege. */
int machine_read(Machine *ret);

/* The size of the file system that holds the directory, or will once it is made. 0 if it cannot be read. */
int64_t storage_capacity(const char *directory);
