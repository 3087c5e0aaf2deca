/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "grpc/http2.h"

#include <sys/socket.h>

ssize_t http2_send(int fd, const uint8_t *data, size_t size) {
        ssize_t n = send(fd, data, size, MSG_NOSIGNAL);

        return n >= 0 ? n : errno == EAGAIN ? NGHTTP2_ERR_WOULDBLOCK : NGHTTP2_ERR_CALLBACK_FAILURE;
}

bool http2_exchange(nghttp2_session *session, sd_event_source *io, int64_t *bytes_left) {
        uint8_t buffer[16 * KIB];
        ssize_t n = recv(sd_event_source_get_io_fd(io), buffer, sizeof(buffer), 0);

        if (n == 0 || (n < 0 && errno != EAGAIN))
                return false;
        *bytes_left -= MAX(n, 0);
        if (*bytes_left < 0 || (n > 0 && nghttp2_session_mem_recv(session, buffer, n) < 0))
                return false;

        if (nghttp2_session_send(session) < 0 ||
            (!nghttp2_session_want_read(session) && !nghttp2_session_want_write(session)))
                return false;
        return sd_event_source_set_io_events(io, nghttp2_session_want_write(session) ? EPOLLIN | EPOLLOUT
                                                                                     : EPOLLIN) >= 0;
}
