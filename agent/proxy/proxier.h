/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps keelet's nftables table equal to the wanted rules. The table stays when keelet exits, so that
 * connections do. */
#pragma once

#include "base/timer.h"

typedef struct Proxier Proxier;

/* on_synced is called each time that the kernel has caught up, or an attempt has failed. NULL when out of
 * memory. */
Proxier *proxier_new(sd_event *event, Callback on_synced, void *userdata);
Proxier *proxier_free(Proxier *proxier);

/* Takes over a text from service_rules_text(). An empty one removes the table. */
void proxier_set_rules(Proxier *proxier, char *rules);

/* Since when the kernel has had the wanted rules. Monotonic, and USEC_INFINITY while it has not. */
usec_t proxier_synced_since(const Proxier *proxier);

/* Whether the kernel has exactly these rules. */
bool proxier_has_applied(const Proxier *proxier, const char *rules);

/* Why the last attempt failed, or NULL. */
const char *proxier_problem(const Proxier *proxier);
