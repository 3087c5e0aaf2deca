/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stands in for agent/base/child-process.c, since the fake node has no programs. Each run takes a second. */
#pragma once

#include "base/json.h"

typedef struct FakeChild {
        const char *output; /* NULL makes each run last until its timeout */

        unsigned n_runs;
        const char *command, *input; /* of the last run; the command is [ARGUMENTS, ENVIRONMENT] in JSON */
} FakeChild;

extern FakeChild fake_child;
