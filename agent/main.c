/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <sysexits.h>

#include "api/workload/cron.h"
#include "base/json.h"
#include "base/log.h"
#include "cgroup/cgroupfs.h"
#include "config/flags.h"
#include "daemon/daemon.h"
#include "daemon/help.h"
#include "daemon/observer.h"
#include "daemon/startup.h"
#include "keelet/control.h"

#define EXIT_MISUSE 2

/* Positive to go on; 0 after --help or --version; negative after logging what was wrong. */
static int read_command_line(int argc, char **argv, json_t *flags) {
        _cleanup_(problems_done) Problems problems = {};

        flags_parse(flags, argv + 1, (size_t) MAX(argc - 1, 0), &problems);
        problems_log(&problems, /* file= */ NULL);
        if (problems_have_errors(&problems))
                return -EINVAL;

        if (flag_is_on(flags, "help"))
                help_print();
        else if (flag_is_on(flags, "version"))
                puts(streq(program_invocation_short_name, "kubelet") ? "Kubernetes " KUBELET_VERSION
                                                                     : "keelet " PACKAGE_VERSION);
        else
                return 1;
        return 0;
}

int main(int argc, char **argv) {
        _cleanup_close_ int lock_fd = -EBADF;
        _cleanup_json_ json_t *flags = NULL;
        bool observes;
        Error error;
        int r;

        log_open(LOG_INFO);
        json_set_up();
        time_zone_prepare();
        flags = json_object();
        r = read_command_line(argc, argv, flags);
        if (r <= 0)
                return r < 0 ? EXIT_MISUSE : EXIT_SUCCESS;
        observes = flag_is_on(flags, "observe");

        /* Checked before the host is changed. systemd does not restart keelet after this exit status. */
        if (cgroupfs_init(&error) < 0) {
                log_full(LOG_ERR, 0, NULL, "%s.", error.message);
                return EX_UNAVAILABLE;
        }
        if (geteuid() != 0) {
                log_full(LOG_ERR, 0, NULL, "keelet must run as root. Start it with: systemctl start keelet");
                return EXIT_FAILURE;
        }

        lock_fd = process_lock_directory(observes ? OBSERVER_RUNTIME_DIR : KEELET_RUNTIME_DIR);
        if (lock_fd < 0)
                return EXIT_FAILURE;
        process_protect();

        r = observes ? observer_run(flags) : daemon_run(flags);
        return r >= 0 ? EXIT_SUCCESS : r == -ENOEXEC ? EX_CONFIG : EXIT_FAILURE;
}
