/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs an nghttp2 session on a socket, for both the gRPC client and the server. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "base/text.h"
#include "base/timer.h"

/* Neither text is copied. */
static inline nghttp2_nv http2_header(const char *name, const char *value) {
        return (nghttp2_nv){ (uint8_t *) name, (uint8_t *) value, strlen(name), strlen(value),
                             NGHTTP2_NV_FLAG_NONE };
}

/* For a session's send callback. */
ssize_t http2_send(int fd, const uint8_t *data, size_t size);

/* Reads and writes as much as the socket allows, and subtracts the bytes received from *bytes_left. Returns
 * false when the connection has ended or *bytes_left is negative. */
bool http2_exchange(nghttp2_session *session, sd_event_source *io, int64_t *bytes_left);
