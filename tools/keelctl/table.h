/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Output in columns. */
#pragma once

#include "base/json.h"

typedef struct Table {
        size_t n_columns;
        size_t elastic_column; /* the one to shorten in a narrow terminal; 0 for none */
        const char *indent;
        ARRAY(char *) cells;
} Table;

void table_add(Table *table, const char *format, ...) _printf_(2, 3);
/* For an object with a namespace and a name. The default namespace goes without saying. */
void table_add_pod(Table *table, const json_t *pod);
/* Prints the table and empties it. */
void table_flush(Table *table);
