/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/exit-watch.h"

#include <sys/pidfd.h>

#include "base/file.h"
#include "cgroup/path.h"

#define POLL_FIRST_USEC (20 * USEC_PER_MSEC)
#define POLL_LIMIT_USEC (2 * USEC_PER_SEC)

/* Once the process has ended the delay grows slowly, since doubling would report the exit up to twice as
 * late as the runtime knows it. */
void run_refresh_soon(Run *run) {
        Backoff *refresh = &run->refresh;
        usec_t growth = run->process_ended ? refresh->delay / 8 : refresh->delay;

        refresh->delay = CLAMP(refresh->delay + growth, POLL_FIRST_USEC, POLL_LIMIT_USEC);
        refresh->until = clock_monotonic() + refresh->delay;
}

void run_mark_process_ended(Run *run) {
        if (run->process_ended == 0) {
                run->refresh.delay = 0;
                run->process_ended = clock_monotonic();
        }
        run_refresh_soon(run);
}

/* Call it after the pidfd is open, so that a recycled process id cannot pass. Runtimes name a run's cgroup
 * after the run's id. */
static bool process_belongs_to(pid_t pid, const Run *run) {
        _cleanup_free_ char *cgroup = NULL;

        return file_read(FILE_PATH("/proc/%i/cgroup", pid), 64 * KIB, &cgroup, NULL) >= 0 &&
               cgroup_name_is_container(cgroup, run->id);
}

int exit_watch_start(sd_event *event, Run *run, pid_t pid, sd_event_io_handler_t handler, void *userdata,
                     sd_event_source **source) {
        _cleanup_close_ int fd = pid > 0 ? pidfd_open(pid, 0) : -EBADF;
        bool is_gone = pid > 0 && fd < 0 && errno == ESRCH;

        *source = sd_event_source_disable_unref(*source);
        if (fd < 0 || !process_belongs_to(pid, run) ||
            sd_event_add_io(event, source, fd, EPOLLIN, handler, userdata) < 0) {
                run_refresh_soon(run);
                return is_gone ? -ESRCH : 0;
        }

        run->pid = pid;
        (void) TAKE_FD(fd);
        (void) sd_event_source_set_io_fd_own(*source, true);
        (void) sd_event_source_set_enabled(*source, SD_EVENT_ONESHOT);
        run->refresh.until = USEC_INFINITY;
        return 0;
}
