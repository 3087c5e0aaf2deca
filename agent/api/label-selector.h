/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Label selectors as kubectl takes them: "app=web,tier!=db,zone in (a,b),!legacy". */
#pragma once

#include "api/placement.h"

/* The requirements go into ret->labels, and are valid. Empty text has none. */
int label_selector_parse(Arena *arena, const char *text, SelectorTerm *ret, Error *error);
