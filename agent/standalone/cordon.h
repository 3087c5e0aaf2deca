/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stores the node's cordon across restarts and reboots. The format is in docs/internals/architecture.md. */
#pragma once

#include "standalone/schedule.h"

extern const char *const cordon_names[];

/* A file that cannot be understood counts as a cordon, with a warning. */
Cordon cordon_load(void);
int cordon_save(Cordon cordon);
