/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shows objects as "kubectl get" does. */
#pragma once

#include "base/json.h"
#include "keelctl/keelctl.h"
#include "keelctl/output.h"

typedef struct ListingOptions {
        bool show_labels, is_wide;
        bool shows_kind; /* names are written KIND/NAME */
} ListingOptions;

void listing_print(Kind kind, const json_t *objects, ListingOptions options);

/* For a table that goes on: starts it, and adds a row. */
void listing_add_headings(Table *table, Kind kind, ListingOptions options);
void listing_add_row(Table *table, Kind kind, const json_t *object, ListingOptions options);
/* The cells of the object's row that do not change by time alone, to tell whether the row has changed. */
const char *listing_row_text(Arena *arena, Kind kind, const json_t *object, ListingOptions options);

/* Prints each column of the wide table on a line of its own. */
void listing_print_fields(Kind kind, const json_t *object);

/* The file that one of the daemon's objects came from, or NULL. */
const char *object_file(const json_t *object);
