/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared libraries: loading one when it is first needed, and giving back the pages that loading touched.
 * keelet locks each page that it touches, so those would stay in memory for good. */
#pragma once

#include "base/error.h"

typedef struct LibrarySymbol {
        const char *name;
        void *pointer; /* the address of a pointer to a function */
} LibrarySymbol;

/* Pairs a function's name with the variable sym_NAME. */
#define LIBRARY_SYMBOL(name) { #name, &sym_##name },
#define LIBRARY_POINTER(name) typeof(name) *sym_##name;

/* Loads a library for good, and sets each symbol's pointer. The list ends with a zeroed entry. */
int library_load(const char *soname, const LibrarySymbol *symbols, Error *error);

/* How many libraries are loaded, with the program itself. */
size_t libraries_count(void);

/* Unmaps the read-only pages of all libraries but the first n_kept and libc. A page that is needed again
 * comes back from the page cache. */
void libraries_unmap_read_only_pages(size_t n_kept);

/* Likewise for the libraries whose file names start like this. */
void library_unmap_read_only_pages(const char *name);

/* Frees the libraries' pages of .bss that hold only zeroes. libcgroup clears 800 KiB there. No other thread
 * may be running. */
void libraries_unmap_zero_pages(void);
