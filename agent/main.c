/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <sysexits.h>

#include "base/json.h"
#include "base/log.h"
#include "cgroup/cgroupfs.h"
#include "daemon/daemon.h"
#include "daemon/observer.h"
#include "daemon/startup.h"
#include "keelet/control.h"

#define EXIT_MISUSE 2

int main(int argc, char **argv) {
        _cleanup_close_ int lock_fd = -EBADF;
        Options options;
        Error error;
        int r;

        log_open(LOG_INFO);
        json_set_up();
        r = options_parse(argc, argv, &options);
        if (r <= 0)
                return r < 0 ? EXIT_MISUSE : EXIT_SUCCESS;
        log_open(options.log_level);

        /* Checked before the host is changed. systemd does not restart keelet after this exit status. */
        if (cgroupfs_init(&error) < 0) {
                log_full(LOG_ERR, 0, NULL, "%s.", error.message);
                return EX_UNAVAILABLE;
        }
        if (geteuid() != 0) {
                log_full(LOG_ERR, 0, NULL, "keelet must run as root. Start it with: systemctl start keelet");
                return EXIT_FAILURE;
        }

        lock_fd = process_lock_directory(options.observe ? OBSERVER_RUNTIME_DIR : KEELET_RUNTIME_DIR);
        if (lock_fd < 0)
                return EXIT_FAILURE;
        process_protect();

        r = options.observe ? observer_run(&options) : daemon_run(&options);
        return r >= 0 ? EXIT_SUCCESS : r == -ENOEXEC ? EX_CONFIG : EXIT_FAILURE;
}
