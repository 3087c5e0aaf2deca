/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/libcurl.h"

LIBCURL_FUNCTIONS(LIBRARY_POINTER)

int libcurl_load(Error *error) {
        static const LibrarySymbol symbols[] = { LIBCURL_FUNCTIONS(LIBRARY_SYMBOL){} };
        static bool is_loaded;
        size_t n_before;
        int r;

        if (is_loaded)
                return 0;

        n_before = libraries_count();
        r = library_load(LIBCURL_SONAME, symbols, error);
        if (r < 0)
                return r;
        if (sym_curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
                return error_set(error, -ENOMEM, "libcurl cannot be initialized");

        /* libcurl has set up libssh2 and its OpenSSL, whose 2 MiB keelet never calls again. */
        libraries_unmap_read_only_pages(n_before);
        is_loaded = true;
        return 0;
}
