/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libcurl, which is loaded when it is first needed. It brings some twenty libraries with it, and a node with
 * no cluster, no httpGet action and no staticPodURL calls none of them. */
#pragma once

#include <curl/curl.h>

#include "base/library.h"

#define LIBCURL_FUNCTIONS(X)        \
        X(curl_easy_cleanup)        \
        X(curl_easy_escape)         \
        X(curl_easy_getinfo)        \
        X(curl_easy_header)         \
        X(curl_easy_init)           \
        X(curl_easy_setopt)         \
        X(curl_easy_strerror)       \
        X(curl_free)                \
        X(curl_global_init)         \
        X(curl_multi_add_handle)    \
        X(curl_multi_cleanup)       \
        X(curl_multi_info_read)     \
        X(curl_multi_init)          \
        X(curl_multi_remove_handle) \
        X(curl_multi_setopt)        \
        X(curl_multi_socket_action) \
        X(curl_slist_append)        \
        X(curl_slist_free_all)      \
        X(curl_url)                 \
        X(curl_url_cleanup)         \
        X(curl_url_get)             \
        X(curl_url_set)

/* Each function is called as sym_NAME(), once libcurl_load() has succeeded. */
#define LIBCURL_DECLARE(name) extern LIBRARY_POINTER(name)
LIBCURL_FUNCTIONS(LIBCURL_DECLARE)

DEFINE_CLEANUP(CURLU *, sym_curl_url_cleanup)
DEFINE_CLEANUP(char *, sym_curl_free)

/* Loads and initializes the library, unless that is done. Call it on the main thread. */
int libcurl_load(Error *error);
