/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"

int library_load(const char *soname, const LibrarySymbol *symbols, Error *error) {
        void *library = dlopen(soname, RTLD_NOW | RTLD_NODELETE);
        int r = 0;

        if (!library)
                return error_set(error, -ELIBACC, "%s; install %s, or restart keelet if it was upgraded",
                                 dlerror(), soname);

        for (const LibrarySymbol *symbol = symbols; symbol->name && r >= 0; symbol++) {
                void *address = dlsym(library, symbol->name);

                if (address)
                        memcpy(symbol->pointer, &address, sizeof(address));
                else
                        r = error_set(error, -ELIBBAD, "%s lacks %s(); upgrade it", soname, symbol->name);
        }
        (void) dlclose(library);
        return r;
}

static int count_library(struct dl_phdr_info *library, size_t size, void *userdata) {
        ++*(size_t *) userdata;
        return 0;
}

size_t libraries_count(void) {
        size_t count = 0;

        (void) dl_iterate_phdr(count_library, &count);
        return count;
}

/* The eviction path needs libc. The program and the vDSO have no absolute name. */
static bool is_kept(const struct dl_phdr_info *library) {
        return library->dlpi_name[0] != '/' || strstr(library->dlpi_name, "/libc.so");
}

static char *segment_start(const struct dl_phdr_info *library, const ElfW(Phdr) * segment) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        return (char *) (library->dlpi_addr + segment->p_vaddr);
}

static void unmap_read_only_pages(const struct dl_phdr_info *library) {
        for (size_t i = 0; i < library->dlpi_phnum && !is_kept(library); i++) {
                const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
                char *start = segment_start(library, segment);
                uintptr_t skipped = (uintptr_t) start % (uintptr_t) getpagesize();

                if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
                        (void) madvise(start - skipped, segment->p_memsz + skipped, MADV_DONTNEED_LOCKED);
        }
}

static int unmap_unless_among_first(struct dl_phdr_info *library, size_t size, void *userdata) {
        size_t *n_kept = userdata;

        if (*n_kept > 0)
                --*n_kept;
        else
                unmap_read_only_pages(library);
        return 0;
}

void libraries_unmap_read_only_pages(size_t n_kept) {
        (void) dl_iterate_phdr(unmap_unless_among_first, &n_kept);
}

static int unmap_if_named(struct dl_phdr_info *library, size_t size, void *userdata) {
        if (startswith(basename(library->dlpi_name), userdata))
                unmap_read_only_pages(library);
        return 0;
}

void library_unmap_read_only_pages(const char *name) {
        (void) dl_iterate_phdr(unmap_if_named, (void *) name);
}

static int unmap_zero_pages(struct dl_phdr_info *library, size_t size, void *userdata) {
        size_t page_bytes = (size_t) getpagesize();

        for (size_t i = 0; i < library->dlpi_phnum && !is_kept(library); i++) {
                const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
                char *start = segment_start(library, segment), *bss = start + segment->p_filesz;

                if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
                        continue;
                for (char *page = bss + (page_bytes - (uintptr_t) bss % page_bytes) % page_bytes;
                     page + page_bytes <= start + segment->p_memsz; page += page_bytes)
                        if (page[0] == 0 && memcmp(page, page + 1, page_bytes - 1) == 0)
                                (void) madvise(page, page_bytes, MADV_DONTNEED_LOCKED);
        }
        return 0;
}

void libraries_unmap_zero_pages(void) {
        (void) dl_iterate_phdr(unmap_zero_pages, NULL);
}
