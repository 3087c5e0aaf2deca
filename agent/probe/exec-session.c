/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "probe/exec-session.h"

#include <signal.h>
#include <sys/pidfd.h>

#include "base/file.h"

typedef struct Process {
        pid_t pid, parent, session;
        usec_t started;
} Process;
typedef ARRAY(Process) Processes;

static void processes_done(Processes *processes) {
        free(processes->items);
}

/* Returns false if the process has exited. */
static bool read_process(pid_t pid, Process *ret) {
        enum {
                FIELD_STATE = 3,
                FIELD_PARENT = 4,
                FIELD_SESSION = 6,
                FIELD_STARTED = 22
        }; /* see proc(5) */
        const char *fields[FIELD_STARTED + 1] = {};
        _cleanup_free_ char *text = NULL;
        char *rest;

        if (file_read(AT("/proc/%i/stat", pid), 4 * KIB, &text, NULL) < 0 || !(rest = strrchr(text, ')')))
                return false;
        for (size_t i = FIELD_STATE - 1; i <= FIELD_STARTED; i++)
                fields[i] = strempty(strsep(&rest, " "));

        *ret = (Process){
                .pid = pid,
                .parent = (pid_t) strtol(fields[FIELD_PARENT], NULL, 10),
                .session = (pid_t) strtol(fields[FIELD_SESSION], NULL, 10),
                .started = strtoll(fields[FIELD_STARTED], NULL, 10) * (USEC_PER_SEC / sysconf(_SC_CLK_TCK)),
        };
        return !streq(fields[FIELD_STATE], "Z");
}

/* A runtime puts a command into the cgroup of the container's first process. */
static Processes list_processes(pid_t container_pid) {
        _cleanup_free_ char *cgroup = NULL, *path = NULL, *pids = NULL;
        Processes processes = {};
        Process process;

        if (file_read(AT("/proc/%i/cgroup", container_pid), 64 * KIB, &cgroup, NULL) < 0 ||
            !startswith(cgroup, "0::/"))
                return processes;
        *strchrnul(cgroup, '\n') = '\0';
        path = text_printf("/sys/fs/cgroup%s/cgroup.procs", cgroup + strlen("0::"));
        if (!path || file_read(path, MIB, &pids, NULL) < 0)
                return processes;

        for (char *rest = pids, *line; (line = strsep(&rest, "\n"));)
                if (read_process((pid_t) strtol(line, NULL, 10), &process))
                        (void) ARRAY_PUSH(processes, process);
        return processes;
}

static const Process *find_process(const Processes *processes, pid_t pid) {
        FOREACH_ITEM(process, *processes)
                if (process->pid == pid)
                        return process;
        return NULL;
}

/* Matches the end of the command line, because a script's starts with its interpreter and its directory. */
static bool runs_command(pid_t pid, const StringList *command) {
        _cleanup_free_ char *line = NULL;
        size_t size;

        if (file_read(AT("/proc/%i/cmdline", pid), MIB, &line, &size) < 0)
                return false;

        for (size_t i = command->count; i-- > 0;) {
                size_t length = strlen(command->items[i]) + 1;

                if (length > size || memcmp(line + size - length, command->items[i], length) != 0)
                        return false;
                size -= length;
                if (size > 0 && line[size - 1] != '\0' && !(i == 0 && line[size - 1] == '/'))
                        return false;
        }
        return true;
}

static void record_if_leader(ExecSessions *sessions, const Processes *processes, const Process *process) {
        usec_t tick = USEC_PER_SEC / sysconf(_SC_CLK_TCK);

        for (size_t i = 0; i < sessions->n_found; i++)
                if (sessions->found[i].id == process->pid)
                        return;

        if (sessions->n_found < ELEMENTSOF(sessions->found) && process->pid == process->session &&
            process->pid != sessions->container_pid && process->started + tick >= sessions->not_before &&
            !find_process(processes, process->parent) && runs_command(process->pid, &sessions->command))
                sessions->found[sessions->n_found++] = (ExecSession){ process->pid, process->started };
}

/* The process is read again once the pidfd is open, so that a recycled process id is never killed. */
static bool kill_process(const Process *process) {
        _cleanup_close_ int fd = pidfd_open(process->pid, 0);
        Process now;

        return fd >= 0 && read_process(process->pid, &now) && now.session == process->session &&
               now.started == process->started && pidfd_send_signal(fd, SIGKILL, NULL, 0) >= 0;
}

bool exec_sessions_scan(ExecSessions *sessions) {
        _cleanup_(processes_done) Processes processes = list_processes(sessions->container_pid);
        bool has_killed = false;

        FOREACH_ITEM(process, processes)
                record_if_leader(sessions, &processes, process);

        for (const ExecSession *session = sessions->found; session < sessions->found + sessions->n_found;
             session++) {
                if (find_process(&processes, session->id) ||
                    clock_boottime() < session->started + sessions->timeout)
                        continue;
                FOREACH_ITEM(process, processes)
                        if (process->session == session->id && kill_process(process))
                                has_killed = true;
        }
        return has_killed;
}
