/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/command.h"

#include "base/text.h"
#include "base/work.h"

/* systemd takes a moment to forget a unit that has ended, and some seconds to end one that has timed out. */
#define UNIT_WAIT_USEC (10 * USEC_PER_SEC)
#define UNIT_POLL_USEC (100 * USEC_PER_MSEC)
#define QUOTED_BYTES_MAX 400U

static const char *package_of(const char *program) {
        static const StringPair packages[] = {
                { "iscsiadm", "open-iscsi" },    { "multipath", "multipath-tools" },
                { "mkfs.ext", "e2fsprogs" },     { "mkfs.xfs", "xfsprogs" },
                { "mkfs.btrfs", "btrfs-progs" },
        };

        for (size_t i = 0; i < ELEMENTSOF(packages); i++)
                if (startswith(program, packages[i].key))
                        return packages[i].value;
        return "it";
}

int program_find(const char *name, FilePath *ret, Error *error) {
        static const char *const directories[] = { "/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                                   "/usr/bin",        "/sbin",          "/bin" };

        for (size_t i = 0; i < ELEMENTSOF(directories); i++) {
                const FilePath path = file_path("%s/%s", directories[i], name);

                if (access(path.text, X_OK) == 0) {
                        *ret = path;
                        return 0;
                }
        }
        return error_set(error, -ENOENT, "the node lacks %s; install %s", name, package_of(name));
}

int scsi_command_capture(const ScsiCommand *command, CommandOutput *ret, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        HostCommand host = { .timeout = command->timeout ?: SCSI_COMMAND_USEC };
        usec_t deadline = clock_monotonic() + UNIT_WAIT_USEC;
        Digest digest = {};
        size_t count = 0;
        FilePath program;
        int r = program_find(command->arguments[0], &program, error);

        if (r < 0)
                return r;

        while (command->arguments[count])
                count++;
        r = text_digest(command->subject, strlen(command->subject), &digest);
        host.unit = arena_printf(&arena, "keelet-scsi-%s.service", digest.hex);
        host.description = arena_printf(&arena, "Run %s for a pod's volume", command->arguments[0]);
        host.arguments = arena_new(&arena, char *, count + 1);
        if (r < 0 || arena.exhausted)
                return error_set(error, -ENOMEM, "%m");
        memcpy(host.arguments, command->arguments, count * sizeof(char *));
        host.arguments[0] = program.text;

        while ((r = host_command_capture(&host, ret, error)) == -EBUSY && clock_monotonic() < deadline)
                (void) usleep(UNIT_POLL_USEC);
        return r;
}

int scsi_command_failed(const ScsiCommand *command, const CommandOutput *output, Error *error) {
        size_t length = strlen(output->text);
        char quoted[QUOTED_BYTES_MAX + 1];

        (void) TEXT_FORMAT(quoted, "%s", output->text + length - MIN(length, QUOTED_BYTES_MAX));
        for (char *c = quoted; *c; c++)
                if (*c < ' ' || *c > '~')
                        *c = ' ';
        return error_set(error, -EIO, "%s exited with %i: %s", command->arguments[0], output->status,
                         text_trim(quoted));
}

int scsi_command_run(const ScsiCommand *command, Error *error) {
        _cleanup_(command_output_done) CommandOutput output = {};
        int r = scsi_command_capture(command, &output, error);

        return r < 0 || output.status == 0 ? r : scsi_command_failed(command, &output, error);
}

int sysfs_write(const char *subject, const char *path, const char *line, Error *error) {
        return scsi_command_run(
                &(ScsiCommand){ subject, ARGUMENTS("sh", "-c", "echo \"$1\" >\"$2\"", "sh", line, path) },
                error);
}
