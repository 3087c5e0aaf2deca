/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints the records of decisions and the advisor's findings, for keelctl why and keelctl replay. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

/* All but what to change, which print_advice() prints. */
void print_decision(const json_t *record);
void print_advice(const char *advice);

void print_finding(const json_t *finding, bool with_chart);

/* The names of the victims, or "nobody". */
const char *decision_victims(Arena *arena, const json_t *record);
