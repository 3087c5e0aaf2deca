/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/table.h"

#include "base/text.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"

#define COLUMNS_MAX 12
#define COLUMN_GAP 2
#define ELASTIC_WIDTH_MIN 12

void table_add(Table *table, const char *format, ...) {
        char **cell = ARRAY_APPEND(table->cells);
        va_list arguments;

        if (!cell)
                exit(complain(EXIT_FAILURE, "out of memory"));
        va_start(arguments, format);
        *cell = printable(format, arguments);
        va_end(arguments);
}

void table_add_pod(Table *table, const json_t *pod) {
        const char *namespace = text_at(pod, "namespace");

        if (streq(namespace, "default"))
                table_add(table, "%s", text_at(pod, "name"));
        else
                table_add(table, "%s/%s", namespace, text_at(pod, "name"));
}

/* The middle goes, since the names of one workload's pods differ at the end. */
static void shorten(char *text, size_t width) {
        size_t length = strlen(text), head = (width - 1) / 2, tail = width - 1 - head;

        if (length <= width)
                return;
        text[head] = '~';
        memmove(text + head + 1, text + length - tail, tail + 1);
}

static void fit_to_terminal(Table *table, int *widths) {
        int excess = (int) strlen(strempty(table->indent)) - COLUMN_GAP - terminal_width();
        int *elastic = &widths[table->elastic_column];

        for (size_t column = 0; column < table->n_columns; column++)
                excess += widths[column] + COLUMN_GAP;
        if (table->elastic_column == 0 || terminal_width() == 0 || excess <= 0 ||
            *elastic <= ELASTIC_WIDTH_MIN)
                return;

        *elastic = MAX(*elastic - excess, ELASTIC_WIDTH_MIN);
        for (size_t i = table->elastic_column; i < table->cells.count; i += table->n_columns)
                shorten(table->cells.items[i], (size_t) *elastic);
}

void table_flush(Table *table) {
        int widths[COLUMNS_MAX] = {};

        assert(table->n_columns > 0 && table->n_columns <= COLUMNS_MAX);
        for (size_t i = 0; i < table->cells.count; i++)
                widths[i % table->n_columns] =
                        MAX(widths[i % table->n_columns], (int) strlen(table->cells.items[i]));
        fit_to_terminal(table, widths);

        for (size_t i = 0; i < table->cells.count; i++) {
                size_t column = i % table->n_columns;
                bool is_last = column + 1 == table->n_columns;

                printf("%s%-*s%s", column == 0 ? strempty(table->indent) : "",
                       is_last ? 0 : widths[column] + COLUMN_GAP, table->cells.items[i],
                       is_last ? "\n" : "");
                free(table->cells.items[i]);
        }
        free(TAKE_PTR(table->cells.items));
        table->cells.count = 0;
}
