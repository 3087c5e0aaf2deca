/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/capacity.h"

#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/text.h"

#define HUGEPAGES_DIR "/sys/kernel/mm/hugepages"

static void probe_hugepages(Machine *machine) {
        _cleanup_(names_done) Names sizes = {};

        (void) directory_list(HUGEPAGES_DIR, &sizes);
        FOREACH_ITEM(name, sizes) {
                int64_t page_bytes = strtoll(strempty(startswith(*name, "hugepages-")), NULL, 10) * KIB,
                        count;
                char path[PATH_MAX];

                (void) TEXT_FORMAT(path, HUGEPAGES_DIR "/%s/nr_hugepages", *name);
                if (page_bytes > 0 && machine->n_hugepages < HUGEPAGE_SIZES_MAX &&
                    file_read_int64(path, &count) >= 0)
                        machine->hugepages[machine->n_hugepages++] =
                                (HugepagePool){ page_bytes, count * page_bytes };
        }
}

static bool has_apparmor(void) {
        _cleanup_free_ char *text = NULL;

        return file_read("/sys/module/apparmor/parameters/enabled", 64 * KIB, &text, NULL) >= 0 &&
               text[0] == 'Y';
}

int machine_read(Machine *ret) {
        int64_t pid_max, threads_max;
        struct sysinfo info;
        int r;

        if (sysinfo(&info) < 0)
                return negative_errno();
        r = file_read_int64("/proc/sys/kernel/pid_max", &pid_max);
        if (r >= 0)
                r = file_read_int64("/proc/sys/kernel/threads-max", &threads_max);
        if (r < 0)
                return r;

        *ret = (Machine){
                .cpu_millis = sysconf(_SC_NPROCESSORS_ONLN) * 1000,
                .memory_bytes = (int64_t) info.totalram * info.mem_unit,
                .pids = MIN(pid_max, threads_max),
                .has_apparmor = has_apparmor(),
        };
        probe_hugepages(ret);
        return 0;
}

int64_t storage_capacity(const char *directory) {
        char path[PATH_MAX];
        struct statvfs st;

        (void) TEXT_FORMAT(path, "/.%s", directory);
        while (statvfs(path, &st) < 0) {
                if (errno != ENOENT || strrchr(path, '/') == path)
                        return 0;
                *strrchr(path, '/') = '\0';
        }
        return (int64_t) (st.f_blocks * st.f_frsize);
}
