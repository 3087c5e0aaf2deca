/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread plays both the bus and systemd, on a socket of the test's own. It runs no command. */
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-bus.h>

#include "helpers.h"
#include "volume/host-command.h"

#define MANAGER "org.freedesktop.systemd1.Manager"
#define JOB "/org/freedesktop/systemd1/job/7"

typedef struct Systemd {
        const char *refusal, *output;
        const char *result;   /* NULL for a job that never ends */
        int32_t code, status; /* as waitid() gives them; with a code, the test captures the command */

        int listen_fd;
        char *argument; /* the command's second */
        bool expands;
        CommandOutput captured;
} Systemd;

static void read_command(Systemd *systemd, sd_bus_message *call) {
        const char *argument, *flag;

        if (sd_bus_message_read(call, "v", "a(sasas)", 1, NULL, 2, NULL, &argument, systemd->code ? 2 : 1,
                                &flag, NULL) > 0) {
                (void) text_replace(&systemd->argument, argument);
                systemd->expands = !streq(flag, "no-env-expand");
        }
}

static void read_properties(Systemd *systemd, sd_bus_message *call) {
        const char *name;
        int fd;

        (void) sd_bus_message_skip(call, "ss");
        (void) sd_bus_message_enter_container(call, SD_BUS_TYPE_ARRAY, "(sv)");
        while (sd_bus_message_enter_container(call, SD_BUS_TYPE_STRUCT, "sv") > 0 &&
               sd_bus_message_read(call, "s", &name) > 0) {
                if (streq(name, "ExecStartEx"))
                        read_command(systemd, call);
                else if (!streq(name, "StandardErrorFileDescriptor"))
                        (void) sd_bus_message_skip(call, "v");
                else if (sd_bus_message_read(call, "v", "h", &fd) > 0)
                        (void) dprintf(fd, "%s", strempty(systemd->output));
                (void) sd_bus_message_exit_container(call);
        }
}

static void end_job(sd_bus *bus, const char *job, const char *result) {
        (void) sd_bus_emit_signal(bus, "/org/freedesktop/systemd1", MANAGER, "JobRemoved", "uoss", 7, job,
                                  "u", result);
}

static int on_call(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
        sd_bus *bus = sd_bus_message_get_bus(call);
        Systemd *systemd = userdata;
        const char *property;

        if (sd_bus_message_is_method_call(call, NULL, "Get") &&
            sd_bus_message_read(call, "ss", NULL, &property) > 0)
                return sd_bus_reply_method_return(
                        call, "v", "i", streq(property, "ExecMainCode") ? systemd->code : systemd->status);
        if (sd_bus_message_is_method_call(call, NULL, "Hello"))
                return sd_bus_reply_method_return(call, "s", ":1.2");
        if (!sd_bus_message_is_method_call(call, MANAGER, "StartTransientUnit"))
                return sd_bus_message_is_method_call(call, NULL, NULL) ? sd_bus_reply_method_return(call, "")
                                                                       : 0;
        if (systemd->refusal || !sd_bus_message_has_signature(call, "ssa(sv)a(sa(sv))"))
                return sd_bus_reply_method_errorf(call, systemd->refusal ?: SD_BUS_ERROR_INVALID_ARGS, "no");

        read_properties(systemd, call);
        end_job(bus, JOB "0", "failed");
        (void) sd_bus_reply_method_return(call, "o", JOB);
        end_job(bus, JOB "1", "failed");
        if (systemd->result)
                end_job(bus, JOB, systemd->result);
        return 1;
}

static void *serve(void *userdata) {
        _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
        Systemd *systemd = userdata;
        int fd = accept4(systemd->listen_fd, NULL, NULL, SOCK_CLOEXEC), r;

        if (sd_bus_new(&bus) < 0 || sd_bus_set_fd(bus, fd, fd) < 0 ||
            sd_bus_set_server(bus, true, (sd_id128_t){ .bytes = { 1 } }) < 0 ||
            sd_bus_set_sender(bus, ":1.1") < 0 || sd_bus_add_filter(bus, NULL, on_call, systemd) < 0 ||
            sd_bus_start(bus) < 0)
                return NULL;
        while ((r = sd_bus_process(bus, NULL)) > 0 || (r == 0 && sd_bus_wait(bus, UINT64_MAX) >= 0))
                ;
        return NULL;
}

static int run(Systemd *systemd, HostCommand command, Error *error) {
        const struct sockaddr_un address = { AF_UNIX, "bus" };
        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        pthread_t thread;
        int r;

        command.unit = "test.service";
        command.description = "Test";
        command.arguments = (char **) (const char *[]){ "/command", "$HOME", NULL };
        command.timeout = command.timeout ?: 30 * USEC_PER_SEC;

        (void) unlink("bus");
        assert_int_equal(bind(fd, (const struct sockaddr *) &address, sizeof(address)) ?: listen(fd, 1), 0);
        systemd->listen_fd = fd;
        assert_int_equal(pthread_create(&thread, NULL, serve, systemd), 0);
        r = systemd->code ? host_command_capture(&command, &systemd->captured, error)
                          : host_command_run(&command, error);
        assert_int_equal(pthread_join(thread, NULL), 0);
        return r;
}

static void test_arguments_arrive_as_they_are(void **state) {
        Systemd systemd = { .result = "done" };

        assert_int_equal(run(&systemd, (HostCommand){}, &(Error){}), 0);
        expect_text("argument", systemd.argument, "$HOME");
        assert_false(systemd.expands);
        free(systemd.argument);
}

static void test_failures_are_explained(void **state) {
        static const struct {
                Systemd systemd;
                const char *message;
        } cases[] = {
                { { .result = "failed", .output = "access\ndenied\n" }, "access denied" },
                { { .result = "failed" }, "/command failed; see journalctl -u test.service" },
                { { "org.freedesktop.systemd1.UnitExists" },
                  "the last try, test.service, has not ended yet" },
                { { SD_BUS_ERROR_ACCESS_DENIED }, "systemd could not start test.service: no" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                Systemd systemd = c->systemd;
                Error error;

                assert_true(run(&systemd, (HostCommand){}, &error) < 0);
                expect_text("message", error.message, c->message);
                free(systemd.argument);
        }
}

static void test_a_command_that_hangs_is_left(void **state) {
        Systemd systemd = {};

        assert_int_equal(run(&systemd, (HostCommand){ .timeout = 300 * USEC_PER_MSEC }, &(Error){}),
                         -ETIMEDOUT);
        free(systemd.argument);
}

static void test_without_a_bus(void **state) {
        Error error;

        assert_true(host_command_run(&(HostCommand){ .timeout = USEC_PER_SEC }, &error) < 0);
        assert_non_null(startswith(error.message, "cannot reach systemd"));
}

static void test_status_and_output_are_captured(void **state) {
        Systemd exited = { .output = "a\nb\n", .result = "done", .code = CLD_EXITED, .status = 21 },
                killed = { .result = "done", .code = CLD_KILLED, .status = SIGINT };
        Error error;

        assert_int_equal(run(&exited, (HostCommand){}, &error), 0);
        assert_int_equal(exited.captured.status, 21);
        expect_text("output", exited.captured.text, "a\nb\n");

        /* The number of this signal is also blkid's status for a blank device. */
        assert_int_equal(run(&killed, (HostCommand){}, &error), -EIO);
        expect_text("message", error.message, "/command was killed; see journalctl -u test.service");

        command_output_done(&exited.captured);
        free(exited.argument);
        free(killed.argument);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_arguments_arrive_as_they_are),
                IN_SCRATCH_DIRECTORY(test_failures_are_explained),
                IN_SCRATCH_DIRECTORY(test_a_command_that_hangs_is_left),
                IN_SCRATCH_DIRECTORY(test_without_a_bus),
                IN_SCRATCH_DIRECTORY(test_status_and_output_are_captured),
        };

        /* sd-bus would fall back to the machine's own. */
        if (setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=bus", true) < 0 ||
            !secure_getenv("DBUS_SYSTEM_BUS_ADDRESS"))
                return EXIT_FAILURE;
        return cmocka_run_group_tests(tests, NULL, NULL);
}
