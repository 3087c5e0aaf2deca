/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pressure/meter.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

#define KERNEL_FILE_BYTES (8 * KIB)

static int sum_keys(const char *text, const char *const *keys, int64_t *ret) {
        int64_t sum = 0, value;

        for (; *keys; keys++) {
                int r = keyed_int64(text, *keys, &value);

                if (r < 0)
                        return r;
                sum += value;
        }
        *ret = sum;
        return 0;
}

int64_t memory_stat_reclaimable(const char *stat) {
        /* tmpfs is within "file" but on the anonymous lists, which is why this adds up the lists. */
        static const char *const keys[] = { "active_file", "inactive_file", "slab_reclaimable", NULL };
        int64_t bytes;

        return sum_keys(stat, keys, &bytes) < 0 ? 0 : bytes;
}

int meminfo_reclaimable_or_free(const char *meminfo, int64_t *ret_bytes) {
        /* MemAvailable holds back a further margin of its own, which is the threshold's job here. */
        static const char *const keys[] = { "MemFree:", "Active(file):", "Inactive(file):", "SReclaimable:",
                                            NULL };
        int64_t kibibytes;
        int r = sum_keys(meminfo, keys, &kibibytes);

        if (r >= 0)
                *ret_bytes = kibibytes * KIB;
        return r;
}

static int64_t number_after(const char *text, const char *word) {
        const char *found = strstr(text, word);

        return found ? strtoll(found + strlen(word), NULL, 10) : 0;
}

/* In each zone, the allocator kills rather than go below the "min" watermark plus the zone's protection
 * against allocations that could have gone to a higher one. */
int64_t zoneinfo_reserved_pages(const char *zoneinfo) {
        const char *protections;
        int64_t total = 0;

        for (const char *zone = zoneinfo; (protections = strstr(zone, "protection: ("));
             zone = strchrnul(protections, '\n')) {
                int64_t protection = 0;
                char *end;

                for (const char *p = strchr(protections, '('); *p == '(' || *p == ','; p = end)
                        protection = MAX(protection, strtoll(p + 1, &end, 10));
                total += MIN(number_after(zone, " managed "), number_after(zone, " min ") + protection);
        }
        return total;
}

int cgroup_meter_open(CgroupMeter *meter, const CgroupPath *path) {
        int r;

        *meter = (CgroupMeter){
                .current_fd = cgroup_open(path, "memory.current", O_RDONLY),
                .stat_fd = cgroup_open(path, "memory.stat", O_RDONLY),
                .events_fd = cgroup_open(path, "cgroup.events", O_RDONLY),
        };
        r = MIN(MIN(meter->current_fd, meter->stat_fd), MIN(meter->events_fd, 0));
        if (r < 0) {
                cgroup_meter_close(meter);
                return r;
        }

        /* The kernel allocates a file's buffer at its first read. */
        (void) cgroup_meter_usage(meter);
        (void) cgroup_meter_has_processes(meter);
        return 0;
}

void cgroup_meter_close(CgroupMeter *meter) {
        safe_close(meter->current_fd);
        safe_close(meter->stat_fd);
        safe_close(meter->events_fd);
        *meter = CGROUP_METER_CLOSED;
}

static int64_t read_current(const CgroupMeter *meter) {
        char text[32];

        return file_reread(meter->current_fd, text, sizeof(text)) < 0 ? 0 : strtoll(text, NULL, 10);
}

int64_t cgroup_meter_usage(const CgroupMeter *meter) {
        int64_t before = read_current(meter), after;
        char stat[KERNEL_FILE_BYTES];

        /* The two files cannot be read at one instant. With the lower of two readings, page cache that came
         * or went in between is never taken for unreclaimable memory. */
        if (file_reread(meter->stat_fd, stat, sizeof(stat)) < 0)
                return 0;
        after = read_current(meter);
        return MAX(MIN(before, after) - memory_stat_reclaimable(stat), 0);
}

bool cgroup_meter_has_processes(const CgroupMeter *meter) {
        char text[64];

        return file_reread(meter->events_fd, text, sizeof(text)) >= 0 && strstr(text, "populated 1");
}

bool cgroup_meter_is_orphaned(const CgroupMeter *meter) {
        char text[64];

        return file_reread(meter->events_fd, text, sizeof(text)) == -ENODEV;
}

int node_meter_open(NodeMeter *meter) {
        _cleanup_free_ char *zoneinfo = NULL;
        int r;

        r = file_read("/proc/zoneinfo", 64 * MIB, &zoneinfo, NULL);
        if (r < 0)
                return r;

        *meter = (NodeMeter){
                .reserve_bytes = zoneinfo_reserved_pages(zoneinfo) * sysconf(_SC_PAGESIZE),
                .meminfo_fd = open("/proc/meminfo", O_RDONLY | O_CLOEXEC),
        };
        return meter->meminfo_fd < 0 ? negative_errno() : 0;
}

void node_meter_close(NodeMeter *meter) {
        meter->meminfo_fd = safe_close(meter->meminfo_fd);
}

int node_meter_available(const NodeMeter *meter, int64_t *ret_bytes) {
        char meminfo[KERNEL_FILE_BYTES];
        int64_t bytes;
        int r;

        r = file_reread(meter->meminfo_fd, meminfo, sizeof(meminfo));
        if (r >= 0)
                r = meminfo_reclaimable_or_free(meminfo, &bytes);
        if (r >= 0)
                *ret_bytes = MAX(bytes - meter->reserve_bytes, 0);
        return r;
}
