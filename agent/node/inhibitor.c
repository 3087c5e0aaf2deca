/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/inhibitor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <systemd/sd-bus.h>

#include "base/backoff.h"
#include "base/file.h"
#include "base/log.h"
#include "base/systemd-bus.h"
#include "base/text.h"

#define LOGIND_NAME "org.freedesktop.login1"
#define LOGIND_PATH "/org/freedesktop/login1"
#define LOGIND_MANAGER LOGIND_NAME ".Manager"
#define BUS_LOCAL "org.freedesktop.DBus.Local"
#define LOGIND_OWNER_MATCH                                                                                                          \
        "type='signal',sender='org.freedesktop.DBus',interface='org.freedesktop.DBus',member='NameOwnerChanged',arg0='" LOGIND_NAME \
        "'"

#define RETRY_FIRST (250 * USEC_PER_MSEC)
#define RETRY_LIMIT USEC_PER_MINUTE

/* logind does not say when it has reloaded, so it is asked again after 0.1, 0.2, ... 1.6 s. */
#define RECHECK_FIRST (100 * USEC_PER_MSEC)
#define RECHECKS_MAX 5

typedef enum Step {
        STEP_ASK_STATE, /* a signal may have been missed */
        STEP_LOCK,
        STEP_ASK_LIMIT,
        STEP_RELOAD,
} Step;

struct Inhibitor {
        sd_event *event;
        const char *drop_in_directory;
        InhibitorHandler handler;
        void *userdata;
        usec_t delay;

        sd_bus *bus;
        int lock_fd;
        bool shutting_down;

        Step step;
        Timer timer; /* makes the step's call */
        sd_bus_slot *call;
        Backoff retry;
        unsigned n_rechecks;
};

static void schedule(Inhibitor *inhibitor, Step step, usec_t delay) {
        inhibitor->call = sd_bus_slot_unref(inhibitor->call);
        inhibitor->step = step;
        if (step == STEP_ASK_STATE)
                inhibitor->n_rechecks = 0;
        timer_set_after(&inhibitor->timer, delay);
}

static void retry(Inhibitor *inhibitor, const char *reason) {
        /* No warning during a shutdown, when the bus and logind are expected to go away. */
        if (inhibitor->retry.delay == 0 && !inhibitor->shutting_down)
                log_warning(
                        "Cannot have logind delay a shutdown, so pods might get no time to stop; trying again: %s",
                        reason);
        backoff_extend(&inhibitor->retry, clock_monotonic(), RETRY_FIRST, RETRY_LIMIT);
        schedule(inhibitor, STEP_ASK_STATE, inhibitor->retry.delay);
}

static void set_shutting_down(Inhibitor *inhibitor, bool shutting_down) {
        /* logind gives out no lock during a shutdown. */
        schedule(inhibitor, STEP_LOCK, shutting_down ? USEC_INFINITY : 0);

        if (inhibitor->shutting_down == shutting_down)
                return;
        inhibitor->shutting_down = shutting_down;
        inhibitor->handler(inhibitor->userdata, shutting_down);
}

/* The bus checks a match's sender only for broadcasts, and sd-bus cannot check a well-known name. So a
 * signal that is addressed to us could be any user's. */
static bool is_broadcast(sd_bus_message *signal) {
        return !sd_bus_message_get_destination(signal);
}

static int on_prepare(sd_bus_message *signal, void *userdata, sd_bus_error *ret_error) {
        int shutting_down;

        if (is_broadcast(signal) && sd_bus_message_read(signal, "b", &shutting_down) > 0)
                set_shutting_down(userdata, shutting_down);
        return 0;
}

static int on_owner_changed(sd_bus_message *signal, void *userdata, sd_bus_error *ret_error) {
        const char *owner;

        if (is_broadcast(signal) && sd_bus_message_read(signal, "sss", NULL, NULL, &owner) > 0 &&
            !isempty(owner))
                schedule(userdata, STEP_ASK_STATE, 0);
        return 0;
}

static int on_disconnected(sd_bus_message *signal, void *userdata, sd_bus_error *ret_error) {
        retry(userdata, "the connection to the system bus was lost");
        return 0;
}

static int bus_connect(Inhibitor *inhibitor) {
        int r;

        if (inhibitor->bus && sd_bus_is_open(inhibitor->bus) > 0)
                return 0;
        inhibitor->bus = sd_bus_close_unref(inhibitor->bus);

        r = bus_open_attached(inhibitor->event, &inhibitor->bus);
        if (r >= 0)
                r = sd_bus_match_signal_async(inhibitor->bus, NULL, BUS_LOCAL, NULL, BUS_LOCAL,
                                              "Disconnected", on_disconnected, NULL, inhibitor);
        if (r >= 0)
                r = sd_bus_add_match_async(inhibitor->bus, NULL, LOGIND_OWNER_MATCH, on_owner_changed, NULL,
                                           inhibitor);
        if (r >= 0)
                r = sd_bus_match_signal_async(inhibitor->bus, NULL, LOGIND_NAME, LOGIND_PATH, LOGIND_MANAGER,
                                              "PrepareForShutdown", on_prepare, NULL, inhibitor);
        if (r < 0)
                inhibitor->bus = sd_bus_close_unref(inhibitor->bus);
        return r;
}

/* The descriptor belongs to logind's reply. */
static int keep_lock(Inhibitor *inhibitor, int fd) {
        fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        if (fd < 0)
                return negative_errno();

        /* The old lock is closed only now, since it may have survived a restart of logind. */
        safe_close(inhibitor->lock_fd);
        inhibitor->lock_fd = fd;
        if (inhibitor->retry.delay > 0)
                log_info("logind will delay a shutdown again.");
        inhibitor->retry = (Backoff){};
        schedule(inhibitor, STEP_ASK_LIMIT, 0);
        return 0;
}

static int64_t delay_seconds(const Inhibitor *inhibitor) {
        return DIV_ROUND_UP(inhibitor->delay, USEC_PER_SEC);
}

/* Runs on the event loop, since /run is in memory. */
static int write_drop_in(const Inhibitor *inhibitor) {
        const FilePath path = file_path("%s/" LOGIND_DROP_IN_NAME, inhibitor->drop_in_directory);
        char text[128];
        int r;

        (void) TEXT_FORMAT(
                text,
                "# Written by keelet, so that pods have time to stop.\n[Login]\nInhibitDelayMaxSec=%" PRIi64
                "\n",
                delay_seconds(inhibitor));
        r = directory_make(inhibitor->drop_in_directory, 0755) ?: file_replace(path.text, text);
        return r >= 0 && chmod(path.text, 0644) < 0 ? negative_errno() : r;
}

static void check_limit(Inhibitor *inhibitor, uint64_t limit) {
        if (limit >= (uint64_t) inhibitor->delay)
                return;

        if (inhibitor->n_rechecks == 0) {
                int r = write_drop_in(inhibitor);

                if (r >= 0) {
                        schedule(inhibitor, STEP_RELOAD, 0);
                        return;
                }
                log_warning_errno(r, "Cannot write %s/" LOGIND_DROP_IN_NAME ": %m",
                                  inhibitor->drop_in_directory);
        } else if (inhibitor->n_rechecks < RECHECKS_MAX) {
                schedule(inhibitor, STEP_ASK_LIMIT, RECHECK_FIRST << inhibitor->n_rechecks++);
                return;
        }

        log_warning(
                "logind delays a shutdown by %s at most, but pods may need %s. Set InhibitDelayMaxSec=%" PRIi64
                " in the last file that \"systemd-analyze cat-config systemd/logind.conf\" shows with that setting, and restart systemd-logind.",
                duration_format((usec_t) limit).text, duration_format(inhibitor->delay).text,
                delay_seconds(inhibitor));
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
        const sd_bus_error *bus_error = sd_bus_message_get_error(reply);
        Inhibitor *inhibitor = userdata;
        int shutting_down, fd, r = 0;
        uint64_t limit;

        inhibitor->call = sd_bus_slot_unref(inhibitor->call);
        if (bus_error && inhibitor->step != STEP_RELOAD) {
                retry(inhibitor, bus_error->message ?: bus_error->name);
                return 0;
        }

        switch (inhibitor->step) {
        case STEP_ASK_STATE:
                if ((r = sd_bus_message_read(reply, "v", "b", &shutting_down)) >= 0)
                        set_shutting_down(inhibitor, shutting_down);
                break;
        case STEP_LOCK:
                if ((r = sd_bus_message_read(reply, "h", &fd)) >= 0)
                        r = keep_lock(inhibitor, fd);
                break;
        case STEP_ASK_LIMIT:
                if ((r = sd_bus_message_read(reply, "v", "t", &limit)) >= 0)
                        check_limit(inhibitor, limit);
                break;
        case STEP_RELOAD:
                if (bus_error)
                        log_warning("Cannot have logind reload its settings: %s",
                                    bus_error->message ?: bus_error->name);
                inhibitor->n_rechecks = 1;
                schedule(inhibitor, STEP_ASK_LIMIT, RECHECK_FIRST);
                break;
        }
        if (r < 0)
                retry(inhibitor, strerror(-r));
        return 0;
}

static int get_property(Inhibitor *inhibitor, const char *name) {
        return sd_bus_call_method_async(inhibitor->bus, &inhibitor->call, LOGIND_NAME, LOGIND_PATH,
                                        "org.freedesktop.DBus.Properties", "Get", on_reply, inhibitor, "ss",
                                        LOGIND_MANAGER, name);
}

static int make_call(Inhibitor *inhibitor) {
        switch (inhibitor->step) {
        case STEP_ASK_STATE:
                return get_property(inhibitor, "PreparingForShutdown");
        case STEP_LOCK:
                return sd_bus_call_method_async(inhibitor->bus, &inhibitor->call, LOGIND_NAME, LOGIND_PATH,
                                                LOGIND_MANAGER, "Inhibit", on_reply, inhibitor, "ssss",
                                                "shutdown", "keelet", "Pods need time to stop", "delay");
        case STEP_ASK_LIMIT:
                return get_property(inhibitor, "InhibitDelayMaxUSec");
        case STEP_RELOAD:
                return sd_bus_call_method_async(inhibitor->bus, &inhibitor->call, SYSTEMD_NAME, SYSTEMD_PATH,
                                                SYSTEMD_MANAGER, "KillUnit", on_reply, inhibitor, "ssi",
                                                "systemd-logind.service", "main", SIGHUP);
        }
        return -EINVAL;
}

static void on_timer(void *userdata) {
        Inhibitor *inhibitor = userdata;
        int r = bus_connect(inhibitor);

        if (r >= 0)
                r = make_call(inhibitor);
        if (r < 0)
                retry(inhibitor, strerror(-r));
}

void inhibitor_require(Inhibitor *inhibitor, usec_t delay) {
        inhibitor->delay = delay;
        schedule(inhibitor, STEP_ASK_STATE, 0);
}

void inhibitor_release(Inhibitor *inhibitor) {
        inhibitor->lock_fd = safe_close(inhibitor->lock_fd);
}

Inhibitor *inhibitor_free(Inhibitor *inhibitor) {
        if (!inhibitor)
                return NULL;

        timer_done(&inhibitor->timer);
        sd_bus_slot_unref(inhibitor->call);
        sd_bus_close_unref(inhibitor->bus);
        safe_close(inhibitor->lock_fd);
        return mfree(inhibitor);
}

Inhibitor *inhibitor_new(sd_event *event, const char *drop_in_directory, InhibitorHandler handler,
                         void *userdata) {
        Inhibitor *inhibitor = NEW(Inhibitor, .event = event, .drop_in_directory = drop_in_directory,
                                   .handler = handler, .userdata = userdata, .lock_fd = -EBADF);

        if (!inhibitor)
                return NULL;
        return timer_init(&inhibitor->timer, event, on_timer, inhibitor) < 0 ? inhibitor_free(inhibitor)
                                                                             : inhibitor;
}
