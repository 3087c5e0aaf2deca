/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "daemon/startup.h"

#include <ctype.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "api/metadata.h"
#include "api/pod/qos.h"
#include "base/file.h"
#include "base/library.h"
#include "base/log.h"
#include "cgroup/sizing.h"
#include "node/kernel-tunables.h"
#include "resource/topology-manager.h"

/* From the linker: the bounds of our own code. */
extern const char __executable_start[], etext[];

int process_lock_directory(const char *directory) {
        _cleanup_close_ int fd = -EBADF;
        char path[PATH_MAX];
        int r = directory_make(directory, 0755);

        if (r < 0)
                return log_error_errno(r, "Cannot create %s: %m", directory);

        (void) TEXT_FORMAT(path, "%s/lock", directory);
        fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
                return TAKE_FD(fd);
        if (errno == EWOULDBLOCK)
                return log_error_errno(-EBUSY, "Another keelet is running on this node.");
        return log_error_errno(negative_errno(), "Cannot lock %s: %m", path);
}

void process_protect(void) {
        struct rlimit files;
        char score[16];
        int r;

        /* The systemd unit sets this too. Containers do not inherit it: the runtime starts them, each with a
         * score of its own. */
        (void) TEXT_FORMAT(score, "%i", OOM_SCORE_ADJ_AGENT);
        r = file_write("/proc/self/oom_score_adj", score);
        if (r < 0)
                log_warning_errno(r, "Cannot set oom_score_adj, so the kernel may kill keelet first: %m");

        /* A kubelet's unit, under which keelet may run, often leaves the soft limit at 1024. */
        if (getrlimit(RLIMIT_NOFILE, &files) == 0)
                (void) setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

        /* Locked memory cannot be given back from the middle of a heap. So use one heap, and keep large
         * temporary buffers out of it with a fixed mmap threshold, which glibc would otherwise raise. */
        (void) mallopt(M_ARENA_MAX, 1);
        (void) mallopt(M_MMAP_THRESHOLD, 64 * KIB);

        /* Otherwise the symbol tables and constructors of some twenty libraries would stay locked. */
        libraries_unmap_zero_pages();
        libraries_unmap_read_only_pages(/* n_kept= */ 0);

        /* Our own code is locked whole, since the eviction path first runs when the disk is slowest. */
        if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) < 0 ||
            mlock(__executable_start, (uintptr_t) etext - (uintptr_t) __executable_start) < 0)
                log_warning_errno(errno,
                                  "Cannot lock keelet into memory, so it may be slow under pressure: %m");
}

void config_check_machine(const Config *config, const Machine *machine, Problems *problems) {
        if (node_allocatable(config, machine).memory_bytes == 0 || tree_limits(config, machine).pids == 0)
                problem_error(
                        problems, "",
                        "systemReserved, kubeReserved and evictionHard leave nothing of this node (%s of memory) for pods; lower them",
                        bytes_format(machine->memory_bytes).text);
        if (config->memory.fails_on_swap && machine->swap.bytes > 0)
                problem_error(problems, "failSwapOn",
                              "%s of swap is on; run swapoff -a, or set this to false",
                              bytes_format(machine->swap.bytes).text);
        topology_check_config(config, machine, problems);
        if (config->protect_kernel_defaults)
                kernel_tunables_check(SYSCTL_DIRECTORY, problems);
}

int config_log_level(const Config *config) {
        return config->verbosity >= 4 ? LOG_DEBUG : LOG_INFO;
}

int node_name_find(const Config *config, NodeName *ret) {
        struct utsname host = {};

        (void) uname(&host);
        (void) TEXT_FORMAT(ret->text, "%s", config->node_name ?: host.nodename);
        for (char *p = ret->text; *p; p++)
                *p = (char) tolower((unsigned char) *p);

        if (!name_is_dns_subdomain(ret->text))
                return log_error_errno(
                        -ENOEXEC,
                        "\"%s\" cannot be a node's name. Give --hostname-override one of letters, digits, '-' and '.'.",
                        ret->text);
        return 0;
}

int event_loop_new(sd_event_signal_handler_t on_reload, sd_event_signal_handler_t on_terminate,
                   void *userdata, sd_event **ret) {
        sigset_t signals;
        int r;

        /* Threads inherit the mask, so only the event loop gets these signals. */
        (void) sigemptyset(&signals);
        (void) sigaddset(&signals, SIGHUP);
        (void) sigaddset(&signals, SIGINT);
        (void) sigaddset(&signals, SIGTERM);
        (void) sigprocmask(SIG_BLOCK, &signals, NULL);
        (void) signal(SIGPIPE, SIG_IGN);

        r = sd_event_new(ret);
        if (r >= 0)
                r = sd_event_add_signal(*ret, NULL, SIGHUP, on_reload, userdata);
        if (r >= 0)
                r = sd_event_add_signal(*ret, NULL, SIGINT, on_terminate, userdata);
        if (r >= 0)
                r = sd_event_add_signal(*ret, NULL, SIGTERM, on_terminate, userdata);
        if (r >= 0)
                r = sd_event_set_watchdog(*ret, true);
        return r < 0 ? log_error_errno(r, "Cannot set up the event loop: %m") : 0;
}
