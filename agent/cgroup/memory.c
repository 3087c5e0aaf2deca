/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/memory.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

#define KERNEL_FILE_BYTES (8 * KIB)

/* Upper bounds: a dentry with the longest name, and the largest inode of the common file systems. */
#define DENTRY_MAX_BYTES 512
#define INODE_MAX_BYTES 1280

/* 0 if any key is missing. */
static int64_t sum_keys(const char *text, const char *const *keys) {
        int64_t sum = 0, value;

        for (; *keys; keys++) {
                if (keyed_int64(text, *keys, &value) < 0)
                        return 0;
                sum += value;
        }
        return sum;
}

#define SUM_KEYS(text, ...) sum_keys(text, (const char *const[]){ __VA_ARGS__, NULL })

/* The slab that can really be reclaimed. A file in tmpfs pins its dentry (a third the size of its
 * unreclaimable inode) and its page index (a 400th of its data), yet the kernel lists both
 * as reclaimable. */
static int64_t unpinned_slab(int64_t reclaimable, int64_t unreclaimable, int64_t tmpfs) {
        return MAX(reclaimable - unreclaimable / 3 - tmpfs / 400, 0);
}

MemoryUse memory_stat_use(const char *stat, int64_t charged_bytes, int64_t page_bytes) {
        /* "file" includes tmpfs, so the page cache is taken from the two file LRU lists, which do not. */
        int64_t inactive = SUM_KEYS(stat, "inactive_file");
        int64_t tmpfs = SUM_KEYS(stat, "shmem");
        int64_t cache = inactive + SUM_KEYS(stat, "active_file"),
                writeback = SUM_KEYS(stat, "file_writeback");
        int64_t slab = unpinned_slab(SUM_KEYS(stat, "slab_reclaimable"),
                                     SUM_KEYS(stat, "slab_unreclaimable"), tmpfs);

        return (MemoryUse){
                .charged_bytes = charged_bytes,
                .unreclaimable_bytes = MAX(charged_bytes - cache - slab, 0),
                .tmpfs_bytes = tmpfs,
                .anonymous_bytes = MAX(SUM_KEYS(stat, "anon") - SUM_KEYS(stat, "unevictable"), 0),
                .swap_cache_bytes = SUM_KEYS(stat, "swapcached"),
                .unmapped_tmpfs_bytes = MAX(tmpfs - SUM_KEYS(stat, "file_mapped"), 0),
                .cache_bytes = cache,
                .active_cache_bytes = cache - inactive,
                .mapped_cache_bytes = CLAMP(SUM_KEYS(stat, "file_mapped") - tmpfs, 0, cache),
                .reclaimed_bytes = SUM_KEYS(stat, "pgsteal") * page_bytes,
                .activated_bytes = SUM_KEYS(stat, "workingset_activate_file") * page_bytes,
                .slab_bytes = slab,
                .dirty_bytes = MIN(SUM_KEYS(stat, "file_dirty") + writeback, cache),
                .writeback_bytes = writeback,
                .working_set_bytes = MAX(charged_bytes - inactive, 0),
                .refaulted_bytes =
                        SUM_KEYS(stat, "workingset_refault_file", "workingset_refault_anon") * page_bytes,
                .restored_bytes =
                        SUM_KEYS(stat, "workingset_restore_file", "workingset_restore_anon") * page_bytes,
        };
}

int meminfo_parse(const char *meminfo, NodeMemory *ret) {
        int64_t slab = unpinned_slab(SUM_KEYS(meminfo, "SReclaimable:"), SUM_KEYS(meminfo, "SUnreclaim:"),
                                     SUM_KEYS(meminfo, "Shmem:"));
        int64_t unused, active, inactive;

        /* Not MemAvailable, which subtracts a safety margin: the eviction threshold is that margin here. */
        if (keyed_int64(meminfo, "MemFree:", &unused) < 0 ||
            keyed_int64(meminfo, "Active(file):", &active) < 0 ||
            keyed_int64(meminfo, "Inactive(file):", &inactive) < 0)
                return -ENODATA;
        *ret = (NodeMemory){
                .available_bytes = (unused + active + inactive + slab) * KIB,
                .cache_bytes = (active + inactive) * KIB,
                .slab_bytes = slab * KIB,
                .free_swap_bytes = SUM_KEYS(meminfo, "SwapFree:") * KIB,
                .dirty_bytes = SUM_KEYS(meminfo, "Dirty:", "Writeback:") * KIB,
                .writeback_bytes = SUM_KEYS(meminfo, "Writeback:") * KIB,
        };
        return 0;
}

static int64_t nth_number(const char *text, unsigned index) {
        char *end;
        int64_t number = strtoll(text, &end, 10);

        while (index-- > 0)
                number = strtoll(end, &end, 10);
        return number;
}

int64_t freeable_slab_max(const char *dentry_state, const char *inode_nr, int64_t cache_bytes) {
        int64_t unused = nth_number(dentry_state, 1), negative = MIN(nth_number(dentry_state, 4), unused);

        /* In overlayfs, a directory entry with an inode holds on to those of the layer below. */
        return negative * DENTRY_MAX_BYTES + (unused - negative) * 2 * (DENTRY_MAX_BYTES + INODE_MAX_BYTES) +
               nth_number(inode_nr, 1) * INODE_MAX_BYTES + cache_bytes / 16;
}

int cgroup_meter_open(CgroupMeter *meter, const CgroupPath *path) {
        static const char *const names[METER_FILE_COUNT] = {
                "memory.current",      "memory.stat",     "cgroup.events", "memory.events",
                "memory.events.local", "memory.pressure", "io.pressure",   "memory.swap.current",
        };
        char text[8];

        *meter = CGROUP_METER_CLOSED;
        for (MeterFile file = 0; file < METER_FILE_COUNT; file++) {
                int fd = meter->fds[file] = cgroup_open(path, names[file], O_RDONLY);

                if (fd < 0 && file < METER_PRESSURE) {
                        cgroup_meter_close(meter);
                        return fd;
                }
                /* The kernel allocates a file's buffer at the first read, which must not happen during a
                 * shortage. */
                (void) file_reread(fd, text, sizeof(text));
        }
        return 0;
}

void cgroup_meter_close(CgroupMeter *meter) {
        for (MeterFile file = 0; file < METER_FILE_COUNT; file++)
                meter->fds[file] = safe_close(meter->fds[file]);
}

static int64_t read_amount(const CgroupMeter *meter, MeterFile file) {
        char text[32];

        return file_reread(meter->fds[file], text, sizeof(text)) < 0 ? 0 : strtoll(text, NULL, 10);
}

MemoryUse cgroup_meter_use(const CgroupMeter *meter) {
        int64_t before = read_amount(meter, METER_CURRENT), after;
        char stat[KERNEL_FILE_BYTES];

        /* The two files cannot be read at one instant. With the lower of two readings, page cache that came
         * or went in between is never taken for unreclaimable memory. */
        if (file_reread(meter->fds[METER_STAT], stat, sizeof(stat)) < 0)
                return (MemoryUse){};
        after = read_amount(meter, METER_CURRENT);
        return memory_stat_use(stat, MIN(before, after), sysconf(_SC_PAGESIZE));
}

int64_t cgroup_meter_swap(const CgroupMeter *meter) {
        return read_amount(meter, METER_SWAP);
}

LimitHits cgroup_meter_limit_hits(const CgroupMeter *meter, MeterFile file) {
        char text[512];

        if (file_reread(meter->fds[file], text, sizeof(text)) < 0)
                return (LimitHits){};
        return (LimitHits){ SUM_KEYS(text, "high", "max"), SUM_KEYS(text, "oom"),
                            SUM_KEYS(text, "oom_kill") };
}

usec_t cgroup_meter_stall(const CgroupMeter *meter, MeterFile file) {
        char text[256];

        return file_reread(meter->fds[file], text, sizeof(text)) < 0 ? 0 : text_number_after(text, "total=");
}

bool cgroup_meter_has_processes(const CgroupMeter *meter) {
        char text[64];

        return file_reread(meter->fds[METER_CGROUP_EVENTS], text, sizeof(text)) >= 0 &&
               strstr(text, "populated 1");
}

bool cgroup_meter_is_removed(const CgroupMeter *meter) {
        char text[64];

        return file_reread(meter->fds[METER_CGROUP_EVENTS], text, sizeof(text)) == -ENODEV;
}

int node_meter_open(NodeMeter *meter) {
        *meter = (NodeMeter){
                .zoneinfo_fd = open("/proc/zoneinfo", O_RDONLY | O_CLOEXEC),
                .meminfo_fd = open("/proc/meminfo", O_RDONLY | O_CLOEXEC),
                .vmstat_fd = open("/proc/vmstat", O_RDONLY | O_CLOEXEC),
                .dentries_fd = open("/proc/sys/fs/dentry-state", O_RDONLY | O_CLOEXEC),
                .inodes_fd = open("/proc/sys/fs/inode-nr", O_RDONLY | O_CLOEXEC),
        };
        return meter->meminfo_fd < 0 || meter->vmstat_fd < 0 || meter->zoneinfo_fd < 0 ? negative_errno()
                                                                                       : 0;
}

void node_meter_close(NodeMeter *meter) {
        meter->meminfo_fd = safe_close(meter->meminfo_fd);
        meter->vmstat_fd = safe_close(meter->vmstat_fd);
        meter->zoneinfo_fd = safe_close(meter->zoneinfo_fd);
        meter->dentries_fd = safe_close(meter->dentries_fd);
        meter->inodes_fd = safe_close(meter->inodes_fd);
}

int node_meter_read(const NodeMeter *meter, NodeMemory *ret) {
        char meminfo[KERNEL_FILE_BYTES], dentries[128], inodes[64];
        int r = file_reread(meter->meminfo_fd, meminfo, sizeof(meminfo)) ?: meminfo_parse(meminfo, ret);

        if (r < 0)
                return r;

        if (file_reread(meter->dentries_fd, dentries, sizeof(dentries)) >= 0 &&
            file_reread(meter->inodes_fd, inodes, sizeof(inodes)) >= 0)
                ret->pinned_slab_bytes =
                        MAX(ret->slab_bytes - freeable_slab_max(dentries, inodes, ret->cache_bytes), 0);
        return 0;
}

/* In pages. */
typedef struct Zone {
        int64_t min, boost, managed;
} Zone;

/* Adds a line of /proc/zoneinfo, in which "protection" is the last of a zone's figures that matter. The
 * allocator kills rather than go below the "min" watermark, which includes the boost, plus the zone's
 * protection against allocations that could have gone to a higher one. */
static void add_zoneinfo_line(const char *line, Zone *zone, KernelReserve *reserve) {
        const char *protections = strstr(line, "protection: (");
        int64_t protection = 0, pages, boosted_pages;
        char *end;

        if (!protections) {
                zone->min += text_number_after(line, " min ");
                zone->boost += text_number_after(line, " boost ");
                zone->managed += text_number_after(line, " managed ");
                return;
        }

        for (const char *p = strchr(protections, '('); *p == '(' || *p == ','; p = end)
                protection = MAX(protection, strtoll(p + 1, &end, 10));
        pages = MIN(zone->managed, zone->min - zone->boost + protection);
        boosted_pages = MIN(zone->managed, zone->min + protection);
        reserve->bytes += pages * sysconf(_SC_PAGESIZE);
        reserve->boost_bytes += (boosted_pages - pages) * sysconf(_SC_PAGESIZE);
        *zone = (Zone){};
}

/* The file has lines for each CPU in each zone, so it is read in pieces. An id of -1 stands for
 * all nodes. */
KernelReserve node_meter_numa_reserve(const NodeMeter *meter, int id) {
        char piece[KERNEL_FILE_BYTES], line[256];
        KernelReserve reserve = {};
        size_t length = 0;
        bool is_wanted = true;
        Zone zone = {};
        ssize_t size;

        for (off_t offset = 0; (size = pread(meter->zoneinfo_fd, piece, sizeof(piece), offset)) > 0;
             offset += size)
                for (const char *p = piece; p < piece + size; p++)
                        if (*p == '\n') {
                                line[length] = '\0';
                                length = 0;
                                if (id >= 0 && startswith(line, "Node "))
                                        is_wanted = text_number_after(line, "Node ") == id;
                                if (is_wanted)
                                        add_zoneinfo_line(line, &zone, &reserve);
                        } else if (length < sizeof(line) - 1)
                                line[length++] = *p;
        return reserve;
}

KernelReserve node_meter_reserve(const NodeMeter *meter) {
        return node_meter_numa_reserve(meter, -1);
}

int64_t node_meter_reclaimed(const NodeMeter *meter) {
        char vmstat[KERNEL_FILE_BYTES];

        /* One read gives a page of the file, and these are well within the first. */
        return file_reread(meter->vmstat_fd, vmstat, sizeof(vmstat)) < 0
                       ? 0
                       : SUM_KEYS(vmstat, "pgsteal_kswapd", "pgsteal_direct");
}

MemoryUse cgroup_memory_use(const CgroupPath *path) {
        _cleanup_(cgroup_meter_close) CgroupMeter meter = CGROUP_METER_CLOSED;

        meter.fds[METER_CURRENT] = cgroup_open(path, "memory.current", O_RDONLY);
        meter.fds[METER_STAT] = cgroup_open(path, "memory.stat", O_RDONLY);
        return meter.fds[METER_CURRENT] < 0 ? (MemoryUse){} : cgroup_meter_use(&meter);
}

int64_t cgroup_unreclaimable_bytes(const CgroupPath *path) {
        return cgroup_memory_use(path).unreclaimable_bytes;
}
