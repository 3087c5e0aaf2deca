/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sets up the agent's own process. */
#pragma once

/* Returns a descriptor that keeps any second keelet from using the runtime directory while it is open. */
int process_claim(const char *directory);

/* Keeps the agent alive and resident under the memory pressure that it manages. Failures are warnings. */
void process_protect(void);
