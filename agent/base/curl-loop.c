/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/curl-loop.h"

static void drive(CurlLoop *loop, curl_socket_t fd, int events) {
        const CURLMsg *message;
        int count;

        (void) sym_curl_multi_socket_action(loop->multi, fd, events, &count);

        while ((message = sym_curl_multi_info_read(loop->multi, &count))) {
                char *private;

                if (message->msg == CURLMSG_DONE &&
                    sym_curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private) == CURLE_OK)
                        loop->on_done(private, message->data.result);
        }
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        /* A socket error is passed on as "readable", so libcurl first gets what the peer had sent. */
        drive(userdata, fd,
              (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                      (events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
        return 0;
}

static void on_timer(void *userdata) {
        drive(userdata, CURL_SOCKET_TIMEOUT, 0);
}

void curl_loop_drain(CurlLoop *loop) {
        /* Backwards, because a socket that closes is replaced by the last one in the array. */
        for (size_t i = loop->sockets.count; i-- > 0;)
                if (i < loop->sockets.count)
                        drive(loop, sd_event_source_get_io_fd(loop->sockets.items[i]), CURL_CSELECT_IN);
}

static int on_timer_wanted(CURLM *multi, long msec, void *userdata) {
        CurlLoop *loop = userdata;

        timer_set_after(&loop->timer, msec < 0 ? USEC_INFINITY : msec * USEC_PER_MSEC);
        return 0;
}

/* Returning an error would abort every transfer. So a transfer whose socket cannot be polled just runs into
 * its deadline. */
static int on_socket_wanted(CURL *easy, curl_socket_t fd, int what, void *userdata, void *socket_data) {
        uint32_t events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
        CurlLoop *loop = userdata;
        sd_event_source *added;

        FOREACH_ITEM(source, loop->sockets) {
                if (sd_event_source_get_io_fd(*source) != fd)
                        continue;

                if (events != 0)
                        (void) sd_event_source_set_io_events(*source, events);
                else {
                        sd_event_source_disable_unref(*source);
                        *source = loop->sockets.items[--loop->sockets.count];
                }
                return 0;
        }

        if (events != 0 &&
            sd_event_add_io(sd_event_source_get_event(loop->timer.source), &added, fd, events, on_io,
                            loop) >= 0 &&
            !ARRAY_PUSH(loop->sockets, added))
                sd_event_source_disable_unref(added);
        return 0;
}

int curl_loop_init(CurlLoop *loop, sd_event *event, CurlDoneHandler on_done) {
        *loop = (CurlLoop){ .on_done = on_done };
        if (timer_init(&loop->timer, event, on_timer, loop) < 0)
                return -ENOMEM;

        loop->multi = sym_curl_multi_init();
        if (!loop->multi)
                return -ENOMEM;

        (void) sym_curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, on_socket_wanted);
        (void) sym_curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
        (void) sym_curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, on_timer_wanted);
        (void) sym_curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
        return 0;
}

void curl_loop_done(CurlLoop *loop) {
        if (loop->multi)
                (void) sym_curl_multi_cleanup(loop->multi);
        FOREACH_ITEM(source, loop->sockets)
                sd_event_source_disable_unref(*source);
        free(loop->sockets.items);
        timer_done(&loop->timer);
        *loop = (CurlLoop){};
}
