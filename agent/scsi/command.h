/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the node's storage programs, such as iscsiadm and mkfs. These block. */
#pragma once

#include "api/schema.h"
#include "base/file.h"
#include "volume/host-command.h"

#define SCSI_COMMAND_USEC (60 * USEC_PER_SEC)

typedef struct ScsiCommand {
        /* What the command works on. Two commands with the same subject never run at once, even if keelet
         * has given up on the first, or has restarted. */
        const char *subject;
        const char *const *arguments; /* the first is the program's name; ends with NULL */
        usec_t timeout;               /* 0 stands for SCSI_COMMAND_USEC */
} ScsiCommand;

#define ARGUMENTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Looks in systemd's directories for programs. The error names the Debian package that has it. */
int program_find(const char *name, FilePath *ret, Error *error);

/* Succeeds whatever status the program exits with. */
int scsi_command_capture(const ScsiCommand *command, CommandOutput *ret, Error *error);
/* Fails with -EIO unless the program exits with 0. */
int scsi_command_run(const ScsiCommand *command, Error *error);

/* Writes a line to a file in sysfs. The kernel may then wait for a target, and no signal ends that wait. So
 * another process does it, or keelet could not exit meanwhile. */
int sysfs_write(const char *subject, const char *path, const char *line, Error *error);

/* Makes an error of the program's status and the end of its output. Returns -EIO. */
int scsi_command_failed(const ScsiCommand *command, const CommandOutput *output, Error *error);
