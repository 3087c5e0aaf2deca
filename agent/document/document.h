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

/* On failure it also adds an error to problems. */
int document_file_read(const char *path, Text *ret, Problems *problems);

/* Adds that error, for a failure of file_read() or its kin. */
void document_report_unreadable(int code, Problems *problems);

/* Adds what is wrong with the object to problems. The object may share parts with others. */
typedef void (*ObjectHandler)(const json_t *object, Problems *problems, void *userdata);

/* Calls handler for each non-empty document, and for each item of a Kubernetes List. Afterwards, the
 * problems have their lines. Returns how many objects there were. */
size_t document_for_each(const char *text, size_t size, Problems *problems, ObjectHandler handler,
                         void *userdata);

/* Why a file in a configuration directory is not read (it is a backup, say), or NULL. */
const char *document_name_skip_reason(const char *name);
