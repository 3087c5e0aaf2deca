/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Locks with which helper threads take turns. Each is one byte of a lock file. */
#pragma once

#include <stdint.h>

/* Waits for the lock with this number, or until the calling Work is cancelled. Returns a descriptor; closing
 * it releases the lock. */
int lock_acquire(const char *lock_file, uint64_t number);
