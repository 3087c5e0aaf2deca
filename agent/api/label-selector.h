/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Label selectors as kubectl takes them: "app=web,tier!=db,zone in (a,b),!legacy". */
#pragma once

#include "api/placement.h"

/* Stores validated requirements in ret->labels. Empty text has no requirement, and so matches everything. */
int label_selector_parse(Arena *arena, const char *text, SelectorTerm *ret, Error *error);
