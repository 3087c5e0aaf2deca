/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file of YAML or JSON documents. */
#pragma once

#include "document/problems.h"

#define DOCUMENT_FILE_BYTES_MAX (10 * MIB)

typedef struct Text {
        char *data;
        size_t size;
} Text;

static inline void text_done(Text *text) {
        free(text->data);
}

/* Reads the whole file. A failure is also added to problems, as an error. */
int document_file_read(const char *path, Text *ret, Problems *problems);

/* Adds the error for a code that file_read() or file_read_finished() returned. */
void document_report_unreadable(int code, Problems *problems);

/* Adds what is wrong with the object to problems. The object may share parts with others. */
typedef void (*ObjectHandler)(const json_t *object, Problems *problems, void *userdata);

/* Calls handler for each non-empty document, and for each item of a Kubernetes List. Afterwards, the
 * problems have their lines. Returns how many objects there were. */
size_t document_for_each(const char *text, size_t size, Problems *problems, ObjectHandler handler,
                         void *userdata);

/* Returns why a file with this name in a manifest or policy directory is skipped, such as "documentation",
 * or NULL if it is to be read. */
const char *document_name_skip_reason(const char *name);
