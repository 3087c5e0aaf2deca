/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What this machine has. */
#pragma once

#include "model/machine.h"

/* Needs no privilege. */
int machine_probe(Machine *ret);
