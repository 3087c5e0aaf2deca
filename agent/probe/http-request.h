/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns an httpGet action into the parts of an HTTP request, as Go's net/http would. Does no I/O. */
#pragma once

#include "api/schema.h"
#include "base/error.h"
#include "base/libcurl.h"

/* Returns the path and query, starting with a slash, and escaped so that nothing can end the request line. A
 * scheme, a host and a fragment are dropped. The path may be NULL. Returns NULL when out of memory. */
char *http_target_format(Arena *arena, const char *path);

/* -EINVAL for a header that cannot be sent. */
int http_headers_validate(const StringMap *headers, Error *error);

typedef struct HttpHeaderOptions {
        const char *user_agent; /* unless the headers have one */
        bool is_hook, without_host, without_authorization;
} HttpHeaderOptions;

/* Formats validated headers for CURLOPT_HTTPHEADER. Returns NULL when out of memory. */
struct curl_slist *http_headers_format(const StringMap *headers, const HttpHeaderOptions *options);
