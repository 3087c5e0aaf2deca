/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "daemon/startup.h"

#include <ctype.h>
#include <signal.h>
#include <sys/utsname.h>

#include "api/metadata.h"
#include "base/log.h"

int node_name_find(const Config *config, NodeName *ret) {
        struct utsname host = {};

        (void) uname(&host);
        (void) TEXT_FORMAT(ret->text, "%s", config->node_name ?: host.nodename);
        for (char *p = ret->text; *p; p++)
                *p = (char) tolower((unsigned char) *p);

        if (!name_is_dns_subdomain(ret->text))
                return log_error_errno(
                        -ENOEXEC,
                        "\"%s\" cannot be a node's name. Give --hostname-override one of letters, digits, '-' and '.'.",
                        ret->text);
        return 0;
}

int event_loop_new(sd_event_signal_handler_t on_reload, sd_event_signal_handler_t on_terminate,
                   void *userdata, sd_event **ret) {
        sigset_t signals;
        int r;

        /* Threads inherit this, so none of them takes these. */
        (void) sigemptyset(&signals);
        (void) sigaddset(&signals, SIGHUP);
        (void) sigaddset(&signals, SIGINT);
        (void) sigaddset(&signals, SIGTERM);
        (void) sigprocmask(SIG_BLOCK, &signals, NULL);
        (void) signal(SIGPIPE, SIG_IGN);

        r = sd_event_new(ret);
        if (r >= 0)
                r = sd_event_add_signal(*ret, NULL, SIGHUP, on_reload, userdata);
        if (r >= 0)
                r = sd_event_add_signal(*ret, NULL, SIGINT, on_terminate, userdata);
        if (r >= 0)
                r = sd_event_add_signal(*ret, NULL, SIGTERM, on_terminate, userdata);
        if (r >= 0)
                r = sd_event_set_watchdog(*ret, true);
        return r < 0 ? log_error_errno(r, "Cannot set up the event loop: %m") : 0;
}
