/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether an object has become what its spec asks for, for "rollout status" and "apply --wait". */
#pragma once

#include "keelctl/objects/lookup.h"

/* Polls the daemon until the object is ready, has finished or has failed, and prints each change to out.
 * --timeout counts from "since", which is monotonic. Returns the exit status. */
int progress_wait(const Arguments *arguments, const ObjectName *name, usec_t since, FILE *out);
