/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/capacity.h"

#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/text.h"
#include "node/file-system.h"

#define HUGEPAGES_DIR "/sys/kernel/mm/hugepages"

static void read_hugepages(Machine *machine) {
        _cleanup_(names_done) Names sizes = {};

        (void) directory_list(HUGEPAGES_DIR, &sizes);
        FOREACH_ITEM(name, sizes) {
                int64_t page_bytes = strtoll(strempty(startswith(*name, "hugepages-")), NULL, 10) * KIB,
                        count;

                if (page_bytes > 0 && machine->n_hugepages < HUGEPAGE_SIZES_MAX &&
                    file_read_int64(FILE_PATH(HUGEPAGES_DIR "/%s/nr_hugepages", *name), &count) >= 0)
                        machine->hugepages[machine->n_hugepages++] =
                                (HugepagePool){ page_bytes, count * page_bytes };
        }
}

static bool has_apparmor(void) {
        _cleanup_free_ char *text = NULL;

        return file_read("/sys/module/apparmor/parameters/enabled", 64 * KIB, &text, NULL) >= 0 &&
               text[0] == 'Y';
}

Swap swap_read(void) {
        _cleanup_free_ char *devices = NULL;
        struct sysinfo info = {};
        int64_t swappiness = 0;

        (void) sysinfo(&info);
        (void) file_read("/proc/swaps", MIB, &devices, NULL);
        (void) file_read_int64("/proc/sys/vm/swappiness", &swappiness);
        return (Swap){
                .bytes = (int64_t) info.totalswap * info.mem_unit,
                .is_in_memory = strstr(strempty(devices), "/zram"),
                .is_avoided = swappiness == 0,
        };
}

int machine_read(Machine *ret) {
        struct sysinfo info;

        if (sysinfo(&info) < 0)
                return negative_errno();
        *ret = (Machine){
                .cpu_millis = sysconf(_SC_NPROCESSORS_ONLN) * 1000,
                .memory_bytes = (int64_t) info.totalram * info.mem_unit,
                .has_apparmor = has_apparmor(),
                .swap = swap_read(),
        };
        read_hugepages(ret);
        return pids_read_capacity(&ret->pids);
}

int64_t storage_capacity(const char *directory) {
        return file_system_read(directory).bytes.capacity;
}
