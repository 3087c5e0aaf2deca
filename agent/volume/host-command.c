/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/host-command.h"

#include <signal.h>
#include <sys/mman.h>
#include <systemd/sd-bus.h>

#include "base/file.h"
#include "base/systemd-bus.h"
#include "base/text.h"
#include "base/work.h"

#define POLL_USEC (100 * USEC_PER_MSEC)
#define KILL_USEC (2 * USEC_PER_SEC)
#define OUTPUT_BYTES_MAX ((size_t) MIB)

typedef struct Execution {
        const HostCommand *command;
        sd_bus *bus;
        bool captures; /* see host_command_capture() */
        int output_fd;
        usec_t deadline;
        char *job; /* the D-Bus path of systemd's job */

        bool finished;
        int result;
        Error *error;
} Execution;

static void execution_done(Execution *execution) {
        sd_bus_close_unref(execution->bus);
        safe_close(execution->output_fd);
        free(execution->job);
}

static void finish(Execution *execution, int result) {
        execution->finished = true;
        execution->result = result;
}

static int explain_failure(const Execution *execution) {
        char output[512] = "";
        size_t length;

        (void) file_reread(execution->output_fd, output, sizeof(output));
        for (char *newline; (newline = strchr(output, '\n'));)
                *newline = ' ';
        for (length = strlen(output); length > 0 && output[length - 1] == ' ';)
                output[--length] = '\0';

        return length > 0 ? error_set(execution->error, -EIO, "%s", output)
                          : error_set(execution->error, -EIO, "%s failed; see journalctl -u %s",
                                      execution->command->arguments[0], execution->command->unit);
}

static int on_job_removed(sd_bus_message *signal, void *userdata, sd_bus_error *ret_error) {
        Execution *execution = userdata;
        const char *path, *result;

        if (sd_bus_message_read(signal, "uoss", NULL, &path, NULL, &result) >= 0 &&
            streq(path, execution->job))
                finish(execution, streq(result, "done") ? 0 : explain_failure(execution));
        return 0;
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
        const sd_bus_error *bus_error = sd_bus_message_get_error(reply);
        Execution *execution = userdata;
        const char *unit = execution->command->unit, *path;

        if (sd_bus_error_has_name(bus_error, SYSTEMD_NAME ".UnitExists"))
                finish(execution,
                       error_set(execution->error, -EBUSY, "the last try, %s, has not ended yet", unit));
        else if (bus_error)
                finish(execution, error_set(execution->error, -EIO, "systemd could not start %s: %s", unit,
                                            bus_error->message ?: bus_error->name));
        else if (sd_bus_message_read(reply, "o", &path) < 0 || text_replace(&execution->job, path) < 0)
                finish(execution, error_set(execution->error, -ENOMEM, "%m"));
        return 0;
}

/* With plain ExecStart, systemd would expand variables in the arguments. */
static int append_arguments(sd_bus_message *call, char **arguments, bool may_fail) {
        int r = sd_bus_message_open_container(call, SD_BUS_TYPE_STRUCT, "sv");

        if (r >= 0)
                r = sd_bus_message_append(call, "s", "ExecStartEx");
        if (r >= 0)
                r = sd_bus_message_open_container(call, SD_BUS_TYPE_VARIANT, "a(sasas)");
        if (r >= 0)
                r = sd_bus_message_open_container(call, SD_BUS_TYPE_ARRAY, "(sasas)");
        if (r >= 0)
                r = sd_bus_message_open_container(call, SD_BUS_TYPE_STRUCT, "sasas");
        if (r >= 0)
                r = sd_bus_message_append(call, "s", arguments[0]);
        if (r >= 0)
                r = sd_bus_message_append_strv(call, arguments);
        if (r >= 0)
                r = sd_bus_message_append(call, "as", may_fail ? 2 : 1, "no-env-expand", "ignore-failure");
        for (int level = 0; level < 4 && r >= 0; level++)
                r = sd_bus_message_close_container(call);
        return r;
}

static int append_properties(sd_bus_message *call, const Execution *execution) {
        const HostCommand *command = execution->command;
        int r = sd_bus_message_open_container(call, SD_BUS_TYPE_ARRAY, "(sv)");

        if (r >= 0)
                r = sd_bus_message_append(call, "(sv)(sv)(sv)", "Description", "s", command->description,
                                          "Type", "s", "oneshot", "CollectMode", "s", "inactive-or-failed");
        /* Volumes are also unmounted while the node shuts down. */
        if (r >= 0)
                r = sd_bus_message_append(call, "(sv)(sv)", "DefaultDependencies", "b", false,
                                          "StandardErrorFileDescriptor", "h", execution->output_fd);
        if (r >= 0)
                r = sd_bus_message_append(call, "(sv)(sv)", "TimeoutStartUSec", "t",
                                          (uint64_t) (command->timeout + KILL_USEC), "TimeoutStopUSec", "t",
                                          (uint64_t) KILL_USEC);
        /* Without AddRef, systemd would forget the unit before its exit status can be read. */
        if (r >= 0 && execution->captures)
                r = sd_bus_message_append(call, "(sv)(sv)", "AddRef", "b", true,
                                          "StandardOutputFileDescriptor", "h", execution->output_fd);
        if (r >= 0)
                r = append_arguments(call, command->arguments, execution->captures);
        return r < 0 ? r : sd_bus_message_close_container(call);
}

/* systemd sends JobRemoved to a job's own client even without Subscribe(). */
static int start(Execution *execution) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;
        int r;

        r = sd_bus_match_signal_async(execution->bus, NULL, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                      "JobRemoved", on_job_removed, NULL, execution);
        if (r >= 0)
                r = sd_bus_message_new_method_call(execution->bus, &call, SYSTEMD_NAME, SYSTEMD_PATH,
                                                   SYSTEMD_MANAGER, "StartTransientUnit");
        if (r >= 0)
                r = sd_bus_message_append(call, "ss", execution->command->unit, "fail");
        if (r >= 0)
                r = append_properties(call, execution);
        if (r >= 0)
                r = sd_bus_message_append(call, "a(sa(sv))", 0);
        return r < 0 ? r : sd_bus_call_async(execution->bus, NULL, call, on_reply, execution, 0);
}

static int run_once(Execution *execution) {
        const HostCommand *command = execution->command;
        int r;

        if (work_is_cancelled())
                finish(execution, error_set(execution->error, -ECANCELED, "%m"));
        else if (command->unmounts && !mount_exists(command->unmounts))
                finish(execution, 0);
        else if (clock_monotonic() > execution->deadline)
                finish(execution, error_set(execution->error, -ETIMEDOUT, "%s did not end within %i s",
                                            command->arguments[0], (int) (command->timeout / USEC_PER_SEC)));
        if (execution->finished)
                return 0;

        r = sd_bus_process(execution->bus, NULL);
        if (r == 0)
                r = sd_bus_wait(execution->bus, POLL_USEC);
        return r == -EINTR ? 0 : r;
}

static int execute(Execution *execution) {
        int r;

        execution->deadline = clock_monotonic() + execution->command->timeout;
        execution->output_fd = memfd_create("output", MFD_CLOEXEC);
        if (execution->output_fd < 0)
                return error_set(execution->error, negative_errno(), "%m");

        /* Waits for the connection first. Sending a descriptor before it is ready would block, with no way
         * to give up. */
        r = sd_bus_open_system(&execution->bus);
        while (r >= 0 && !execution->finished && sd_bus_is_ready(execution->bus) <= 0)
                r = run_once(execution);
        if (r >= 0 && !execution->finished)
                r = start(execution);
        while (r >= 0 && !execution->finished)
                r = run_once(execution);

        if (!execution->finished)
                return error_set(execution->error, r,
                                 "cannot reach systemd on the system bus: %m; check that dbus is running");
        return execution->result;
}

int host_command_run(const HostCommand *command, Error *error) {
        _cleanup_(execution_done) Execution execution = { .command = command, .error = error };

        return execute(&execution);
}

static int read_service_number(const Execution *execution, const char *property, int32_t *ret) {
        _cleanup_free_ char *path = NULL;
        int r = sd_bus_path_encode(SYSTEMD_PATH "/unit", execution->command->unit, &path);

        return r < 0 ? r
                     : sd_bus_get_property_trivial(execution->bus, SYSTEMD_NAME, path,
                                                   SYSTEMD_NAME ".Service", property, NULL,
                                                   SD_BUS_TYPE_INT32, ret);
}

int host_command_capture(const HostCommand *command, CommandOutput *ret, Error *error) {
        _cleanup_(execution_done)
                Execution execution = { .command = command, .captures = true, .error = error };
        int32_t code = 0, status = 0;
        char *text = NULL;
        int r = execute(&execution);

        if (r < 0)
                return r;

        r = read_service_number(&execution, "ExecMainCode", &code);
        if (r >= 0)
                r = read_service_number(&execution, "ExecMainStatus", &status);
        if (r >= 0 && code != CLD_EXITED)
                return error_set(error, -EIO, "%s was killed; see journalctl -u %s", command->arguments[0],
                                 command->unit);
        if (r >= 0)
                r = lseek(execution.output_fd, 0, SEEK_SET) < 0
                            ? negative_errno()
                            : stream_read(execution.output_fd, OUTPUT_BYTES_MAX, &text, NULL);
        if (r < 0)
                return error_set(error, r, "cannot learn how %s ended: %m", command->arguments[0]);

        *ret = (CommandOutput){ status, text };
        return 0;
}
