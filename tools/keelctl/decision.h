/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A decision record, for people. */
#pragma once

#include "base/json.h"

void decision_print(const json_t *record);

/* The names of the victims, or "nobody". The caller frees it. */
char *decision_victims(const json_t *record);
