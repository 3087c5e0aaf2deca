/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table that shows objects of one kind. */
#pragma once

#include "keelctl/keelctl.h"

void listing_print(Kind kind, const json_t *objects, bool show_labels);

/* The file that an object of the daemon's is from, or NULL. */
const char *object_file(const json_t *object);
