/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The gzip content coding of HTTP. */
#pragma once

#include "base/macro.h"

/* Takes the value of an Accept-Encoding header, which may be NULL. */
bool gzip_is_accepted(const char *accept_encoding);

/* Returns the compressed text, for the caller to free. NULL when out of memory. */
void *gzip_compress(const char *text, size_t *ret_size);
