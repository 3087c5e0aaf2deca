/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/holders.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/work.h"
#include "eviction/holders.h"
#include "node/disk-usage.h"
#include "node/file-system.h"

#define SCAN_USEC USEC_PER_MINUTE
#define DEPTH_MAX 8 /* a deeper path is reported as its ancestor at this depth */
#define SHARE_MIN_DIVISOR 20

struct DiskHolderScan {
        History *history;
        int64_t id;
        DiskHolderScan **handle;
        Work *work;

        /* Owned by the helper thread while it runs. */
        char path[PATH_MAX];
        bool counts_inodes;
        dev_t device;
        usec_t deadline;
        int64_t least; /* the smallest amount that is reported */
        int64_t total;
        Holders holders;
};

DiskHolderScan *disk_holder_scan_free(DiskHolderScan *scan) {
        if (scan)
                work_free(scan->work);
        return mfree(scan);
}

static bool is_over(const DiskHolderScan *scan) {
        return work_is_cancelled() || clock_monotonic() >= scan->deadline;
}

/* False for a path on another file system. That file system is not queried, since it may hang. */
static bool examine(const DiskHolderScan *scan, struct statx *ret) {
        return statx(AT_FDCWD, scan->path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
                     STATX_TYPE | STATX_NLINK | STATX_BLOCKS, ret) == 0 &&
               makedev(ret->stx_dev_major, ret->stx_dev_minor) == scan->device;
}

static int64_t visit(DiskHolderScan *scan, unsigned depth);

static int64_t visit_entries(DiskHolderScan *scan, unsigned depth) {
        _cleanup_(closedirp) DIR *directory = opendir(scan->path);
        size_t length = strlen(scan->path);
        const struct dirent *entry;
        int64_t unnamed = 0;

        while (directory && !is_over(scan) && (entry = readdir(directory))) {
                if (!TEXT_IN(entry->d_name, ".", "..") &&
                    text_format(scan->path + length, sizeof(scan->path) - length, "%s%s",
                                length > 1 ? "/" : "", entry->d_name) >= 0)
                        unnamed += visit(scan, depth + 1);
                scan->path[length] = '\0';
        }
        return unnamed;
}

static void name_path(DiskHolderScan *scan, int64_t amount, bool is_whole) {
        char name[sizeof(scan->holders.items[0].name)];

        (void) TEXT_FORMAT(name, "%s%s", is_whole ? "" : "the rest of ", scan->path);
        holders_add(&scan->holders, is_whole ? "path" : "other", name, amount);
}

/* Reports the deepest paths that hold enough. Returns how much of the current path has not been reported. */
static int64_t visit(DiskHolderScan *scan, unsigned depth) {
        struct statx file;
        int64_t amount, total_before = scan->total;
        DiskUsage use;

        if (!examine(scan, &file) || (depth > 0 && file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
                return 0;

        use = (DiskUsage){ (int64_t) file.stx_blocks * S_BLKSIZE, 1 };
        if (!S_ISDIR(file.stx_mode))
                use.bytes /= MAX(file.stx_nlink, 1);
        else if (depth == DEPTH_MAX)
                use = disk_usage_measure(scan->path, scan->deadline);
        amount = scan->counts_inodes ? use.inodes : use.bytes;
        scan->total += amount;

        if (S_ISDIR(file.stx_mode) && depth < DEPTH_MAX)
                amount += visit_entries(scan, depth);
        if (amount < scan->least || depth == 0)
                return amount;
        name_path(scan, amount, /* is_whole= */ amount == scan->total - total_before);
        return 0;
}

/* Shortens the path to the mount point of its file system. */
static void find_mount_point(DiskHolderScan *scan) {
        struct statx file;

        for (char *slash; (slash = strrchr(scan->path, '/')) && scan->path[1];) {
                bool exists = examine(scan, &file);
                char *end = slash + (slash == scan->path), cut = *end;

                *end = '\0';
                if (exists && !examine(scan, &file)) {
                        *end = cut;
                        return;
                }
        }
}

static int find_holders(void *userdata, Error *error) {
        DiskHolderScan *scan = userdata;
        FileSystem fs = file_system_read(scan->path);
        int64_t used = scan->counts_inodes ? fs.inodes.capacity - fs.inodes.available : fs.used_bytes;
        char resolved[PATH_MAX];

        if (realpath(scan->path, resolved))
                (void) TEXT_FORMAT(scan->path, "%s", resolved);
        scan->device = fs.device;
        scan->deadline = clock_monotonic() + SCAN_USEC;
        scan->least = used / SHARE_MIN_DIVISOR;
        find_mount_point(scan);

        (void) visit(scan, 0);
        if (used - scan->total >= scan->least)
                holders_add(&scan->holders, "other",
                            is_over(scan) ? "files that a minute's search did not reach"
                                          : "files that are deleted but open, or otherwise out of sight",
                            used - scan->total);
        return 0;
}

static void on_found(void *userdata, int result, const Error *error) {
        DiskHolderScan *scan = userdata;

        history_add_holders(scan->history, scan->id, holders_to_json(&scan->holders));
        *scan->handle = NULL;
        disk_holder_scan_free(scan);
}

int disk_holder_scan_start(sd_event *event, History *history, int64_t id, const char *path,
                           bool counts_inodes, DiskHolderScan **handle) {
        _cleanup_free_ DiskHolderScan *scan = NEW(DiskHolderScan, .history = history, .id = id,
                                                  .handle = handle, .counts_inodes = counts_inodes);
        int r;

        if (!scan)
                return -ENOMEM;

        r = TEXT_FORMAT(scan->path, "%s", path)
                    ?: work_start(event, find_holders, on_found, scan, &scan->work);
        if (r < 0)
                return r;
        *handle = TAKE_PTR(scan);
        return 0;
}
