/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proxy/proxier.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/work.h"
#include "proxy/nftables.h"
#include "proxy/rules.h"

#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LIMIT_USEC USEC_PER_MINUTE

struct Proxier {
        sd_event *event;
        Callback on_synced;
        void *userdata;

        char *rules;         /* NULL until the first are set */
        bool must_apply;     /* the rules have changed since the last attempt began, or that one failed */
        bool may_be_deleted; /* by someone else, as "nft flush ruleset" does */
        usec_t synced_since;

        Work *work;
        char *commands;       /* of that work */
        bool only_if_missing; /* those commands fail unless the table is missing */
        sd_event_source *monitor;
        Timer timer;
        Backoff retry;
        char *problem;
};

static int run_commands(void *userdata, Error *error) {
        return nftables_run(((const Proxier *) userdata)->commands, error);
}

/* Without libnftables, there can be no rules to remove. */
static void on_ran(void *userdata, int result, const Error *error) {
        Proxier *proxier = userdata;

        free(TAKE_PTR(proxier->commands));
        if (proxier->only_if_missing) {
                if (result >= 0)
                        log_info("Another program deleted the nftables table \"" NFT_TABLE
                                 "\". It is back.");
        } else if (result < 0 && !(result == -ELIBACC && isempty(proxier->rules))) {
                if (!streq(proxier->problem, error->message))
                        log_warning("Cannot update the rules of the Services; trying again: %s",
                                    error->message);
                (void) text_replace(&proxier->problem, error->message);
                backoff_extend(&proxier->retry, clock_monotonic(), RETRY_FIRST_USEC, RETRY_LIMIT_USEC);
                proxier->must_apply = true;
        } else {
                free(TAKE_PTR(proxier->problem));
                proxier->retry = (Backoff){};
                if (!proxier->must_apply)
                        proxier->synced_since = clock_monotonic();
        }

        timer_set(&proxier->timer, proxier->retry.until);
        if (!proxier->only_if_missing)
                proxier->on_synced(proxier->userdata);
}

static int on_ruleset_change(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Proxier *proxier = userdata;

        if (nftables_monitor_read(fd)) {
                proxier->may_be_deleted = true;
                timer_set(&proxier->timer, proxier->retry.until);
        }
        return 0;
}

/* This also shows that the kernel has netfilter's netlink, without which libnftables would end
 * the process. */
static int start_monitor(Proxier *proxier) {
        _cleanup_close_ int fd = proxier->monitor ? -EBADF : nftables_monitor_open();
        int r;

        if (proxier->monitor)
                return 0;
        r = fd < 0 ? fd
                   : sd_event_add_io(proxier->event, &proxier->monitor, fd, EPOLLIN, on_ruleset_change,
                                     proxier);
        if (r < 0)
                return r;
        (void) TAKE_FD(fd);
        return sd_event_source_set_io_fd_own(proxier->monitor, true);
}

static void on_timer(void *userdata) {
        Proxier *proxier = userdata;
        Error error;
        int r;

        if (proxier->work || !(proxier->must_apply || (proxier->may_be_deleted && !isempty(proxier->rules))))
                return;

        proxier->only_if_missing = !proxier->must_apply;
        proxier->must_apply = proxier->may_be_deleted = false;
        proxier->commands = text_printf("%s%s",
                                        proxier->only_if_missing ? "create table " NFT_TABLE "\n"
                                        : isempty(proxier->rules)
                                                ? "add table " NFT_TABLE "\ndelete table " NFT_TABLE "\n"
                                                : "add table " NFT_TABLE "\nflush table " NFT_TABLE "\n",
                                        proxier->rules);
        r = proxier->commands ? start_monitor(proxier) : -ENOMEM;
        if (r >= 0)
                r = work_start(proxier->event, run_commands, on_ran, proxier, &proxier->work);
        if (r < 0) {
                proxier->only_if_missing = false;
                on_ran(proxier, error_set(&error, r, "cannot use nftables: %m"), &error);
        }
}

void proxier_set_rules(Proxier *proxier, char *rules) {
        if (streq(proxier->rules, rules)) {
                free(rules);
                return;
        }
        free(proxier->rules);
        proxier->rules = rules;
        proxier->must_apply = true;
        proxier->synced_since = USEC_INFINITY;
        timer_set(&proxier->timer, 0);
}

usec_t proxier_synced_since(const Proxier *proxier) {
        return proxier->synced_since;
}

bool proxier_has_applied(const Proxier *proxier, const char *rules) {
        return proxier->synced_since != USEC_INFINITY && streq(proxier->rules, rules);
}

const char *proxier_problem(const Proxier *proxier) {
        return proxier->problem;
}

Proxier *proxier_free(Proxier *proxier) {
        if (!proxier)
                return NULL;

        work_free(proxier->work);
        sd_event_source_disable_unref(proxier->monitor);
        timer_done(&proxier->timer);
        free(proxier->commands);
        free(proxier->rules);
        free(proxier->problem);
        return mfree(proxier);
}

Proxier *proxier_new(sd_event *event, Callback on_synced, void *userdata) {
        Proxier *proxier = NEW(Proxier, event, on_synced, userdata, .synced_since = USEC_INFINITY);

        return proxier && timer_init(&proxier->timer, event, on_timer, proxier) >= 0 ? proxier
                                                                                     : proxier_free(proxier);
}
