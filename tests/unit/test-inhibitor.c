/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One peer on the test's own socket plays the system bus, logind and systemd. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-bus.h>

#include "base/file.h"
#include "helpers.h"
#include "node/inhibitor.h"

#define PATIENCE (60 * USEC_PER_SEC)
#define LOGIND_PATH "/org/freedesktop/login1"
#define LOGIND_MANAGER "org.freedesktop.login1.Manager"

typedef struct Fixture {
        char directory[64], drop_ins[96], drop_in[128];
        sd_event *event;
        Inhibitor *inhibitor;
        bool shutting_down;
        int changes;

        sd_event_source *listener;
        sd_bus *peer;
        int lock_fd; /* the other end of the last lock */
        int locks, refusals_left, reloads, limits_told;
        uint64_t limit, limit_after_reload;
        bool preparing;
} Fixture;

#define RUN_UNTIL(f, condition) \
        while (!(condition))    \
        assert_true(sd_event_run((f)->event, PATIENCE) > 0)

static int give_lock(Fixture *f, sd_bus_message *call) {
        const char *what, *mode;
        int ends[2];

        assert_true(sd_bus_message_read(call, "ssss", &what, NULL, NULL, &mode) > 0);
        assert_string_equal(what, "shutdown");
        assert_string_equal(mode, "delay");
        if (f->refusals_left-- > 0)
                return sd_bus_reply_method_errorf(call, SD_BUS_ERROR_ACCESS_DENIED, "Not now");

        assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
        safe_close(f->lock_fd);
        f->lock_fd = ends[0];
        f->locks++;
        assert_true(sd_bus_reply_method_return(call, "h", ends[1]) >= 0);
        return close(ends[1]);
}

static int answer(Fixture *f, sd_bus_message *call) {
        const char *member = sd_bus_message_get_member(call), *name;
        int number;

        if (streq(member, "Hello"))
                return sd_bus_reply_method_return(call, "s", ":1.7");
        if (streq(member, "Inhibit"))
                return give_lock(f, call);
        if (streq(member, "Get")) {
                assert_true(sd_bus_message_read(call, "ss", NULL, &name) > 0);
                if (streq(name, "PreparingForShutdown"))
                        return sd_bus_reply_method_return(call, "v", "b", f->preparing);
                f->limits_told++;
                return sd_bus_reply_method_return(call, "v", "t", f->limit);
        }
        if (streq(member, "KillUnit")) {
                assert_true(sd_bus_message_read(call, "ssi", &name, NULL, &number) > 0);
                assert_string_equal(name, "systemd-logind.service");
                assert_int_equal(number, SIGHUP);
                f->reloads++;
                f->limit = f->limit_after_reload;
        }
        return sd_bus_reply_method_return(call, "");
}

static int on_message(sd_bus_message *message, void *userdata, sd_bus_error *ret_error) {
        if (sd_bus_message_is_method_call(message, NULL, NULL) > 0)
                assert_true(answer(userdata, message) >= 0);
        return 1;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *userdata) {
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        Fixture *f = userdata;

        sd_bus_close_unref(f->peer);
        assert_true(sd_bus_new(&f->peer) >= 0 && sd_bus_set_fd(f->peer, fd, fd) >= 0 &&
                    sd_bus_set_server(f->peer, true, (sd_id128_t){ .bytes = { 1 } }) >= 0 &&
                    sd_bus_add_filter(f->peer, NULL, on_message, f) >= 0 && sd_bus_start(f->peer) >= 0 &&
                    sd_bus_attach_event(f->peer, f->event, 0) >= 0);
        return 0;
}

static void prepare(Fixture *f, bool preparing, const char *destination) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *signal = NULL;

        assert_true(sd_bus_message_new_signal(f->peer, &signal, LOGIND_PATH, LOGIND_MANAGER,
                                              "PrepareForShutdown") >= 0 &&
                    sd_bus_message_set_sender(signal, ":1.2") >= 0 &&
                    sd_bus_message_append(signal, "b", preparing) >= 0 &&
                    sd_bus_send_to(f->peer, signal, destination, NULL) >= 0);
}

static void restart_logind(Fixture *f) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *signal = NULL;

        assert_true(sd_bus_message_new_signal(f->peer, &signal, "/org/freedesktop/DBus",
                                              "org.freedesktop.DBus", "NameOwnerChanged") >= 0 &&
                    sd_bus_message_set_sender(signal, "org.freedesktop.DBus") >= 0 &&
                    sd_bus_message_append(signal, "sss", "org.freedesktop.login1", "", ":1.3") >= 0 &&
                    sd_bus_send(f->peer, signal, NULL) >= 0);
}

static void on_change(void *userdata, bool shutting_down) {
        Fixture *f = userdata;

        f->shutting_down = shutting_down;
        f->changes++;
}

static bool is_locked(const Fixture *f) {
        return f->lock_fd >= 0 && poll(&(struct pollfd){ .fd = f->lock_fd }, 1, 0) == 0;
}

static void settle(Fixture *f) {
        while (sd_event_run(f->event, 20 * USEC_PER_MSEC) > 0)
                ;
}

static void expect_lock(Fixture *f, int locks) {
        RUN_UNTIL(f, f->locks == locks);
        settle(f);
        assert_int_equal(f->locks, locks);
        assert_true(is_locked(f));
}

static int set_up(void **state) {
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        Fixture *f = *state = malloc(sizeof(Fixture));
        char variable[160];

        *f = (Fixture){ .directory = "/tmp/keelet-test-XXXXXX",
                        .lock_fd = -EBADF,
                        .limit = 30 * USEC_PER_SEC };
        if (!mkdtemp(f->directory) || sd_event_new(&f->event) < 0)
                return -1;
        (void) TEXT_FORMAT(f->drop_ins, "%s/logind.conf.d", f->directory);
        (void) TEXT_FORMAT(f->drop_in, "%s/" LOGIND_DROP_IN_NAME, f->drop_ins);
        (void) TEXT_FORMAT(address.sun_path, "%s/bus", f->directory);
        (void) TEXT_FORMAT(variable, "unix:path=%s", address.sun_path);
        if (setenv("DBUS_SYSTEM_BUS_ADDRESS", variable, true) < 0 ||
            bind(fd, (struct sockaddr *) &address, sizeof(address)) < 0 || listen(fd, 4) < 0 ||
            sd_event_add_io(f->event, &f->listener, fd, EPOLLIN, on_connection, f) < 0)
                return -1;

        f->inhibitor = inhibitor_new(f->event, f->drop_ins, on_change, f);
        inhibitor_require(f->inhibitor, 30 * USEC_PER_SEC);
        return sd_event_source_set_io_fd_own(f->listener, true);
}

static int tear_down(void **state) {
        _cleanup_free_ Fixture *f = *state;

        inhibitor_free(f->inhibitor);
        assert_false(is_locked(f));
        safe_close(f->lock_fd);
        sd_bus_close_unref(f->peer);
        sd_event_source_disable_unref(f->listener);
        sd_event_unref(f->event);
        return directory_remove(f->directory);
}

static void test_shutdown_and_cancel(void **state) {
        Fixture *f = *state;

        expect_lock(f, 1);
        assert_int_equal(f->changes + f->reloads, 0);
        assert_int_equal(access(f->drop_ins, F_OK), -1);

        prepare(f, true, NULL);
        prepare(f, true, NULL);
        RUN_UNTIL(f, f->shutting_down);
        expect_lock(f, 1);
        inhibitor_release(f->inhibitor);
        assert_false(is_locked(f));

        prepare(f, false, NULL);
        expect_lock(f, 2);
        assert_false(f->shutting_down);
        assert_int_equal(f->changes, 2);
}

static void test_addressed_signal_is_ignored(void **state) {
        Fixture *f = *state;

        expect_lock(f, 1);
        prepare(f, true, ":1.7");
        settle(f);
        assert_int_equal(f->changes, 0);
}

/* The shutdown is forgotten with the logind that began it. */
static void test_start_during_shutdown(void **state) {
        Fixture *f = *state;

        f->preparing = true;
        RUN_UNTIL(f, f->shutting_down);
        settle(f);
        assert_int_equal(f->locks, 0);

        f->preparing = false;
        restart_logind(f);
        expect_lock(f, 1);
        assert_false(f->shutting_down);
}

static void test_recovery(void **state) {
        Fixture *f = *state;

        f->refusals_left = 1;
        expect_lock(f, 1);

        restart_logind(f);
        expect_lock(f, 2);

        f->peer = sd_bus_close_unref(f->peer);
        expect_lock(f, 3);
        prepare(f, true, NULL);
        RUN_UNTIL(f, f->shutting_down);
}

static void test_limit_is_raised(void **state) {
        _cleanup_free_ char *text = NULL;
        Fixture *f = *state;

        expect_lock(f, 1);
        f->limit_after_reload = 45 * USEC_PER_SEC;
        inhibitor_require(f->inhibitor, 45 * USEC_PER_SEC);
        RUN_UNTIL(f, f->limits_told == 3);
        assert_int_equal(f->reloads, 1);
        assert_int_equal(file_read(f->drop_in, KIB, &text, NULL), 0);
        assert_true(endswith(text, "\n[Login]\nInhibitDelayMaxSec=45\n"));
}

static void test_limit_stays_low(void **state) {
        Fixture *f = *state;

        f->limit = f->limit_after_reload = 5 * USEC_PER_SEC;
        RUN_UNTIL(f, f->limits_told == 6);
        expect_lock(f, 1);
        assert_int_equal(f->reloads, 1);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test_setup_teardown(test_shutdown_and_cancel, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_addressed_signal_is_ignored, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_start_during_shutdown, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_recovery, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_limit_is_raised, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_limit_stays_low, set_up, tear_down),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
