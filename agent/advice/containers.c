/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "advice/containers.h"

#include <fcntl.h>

#include "logs/directory.h"
#include "metrics/usage.h"

#define ID_MIN_LENGTH 8

void children_list(const CgroupPath *pod, Children *ret) {
        _cleanup_(closedirp) DIR *directory = opendir(FILE_PATH(CGROUP_MOUNT "%s", pod->text));
        const struct dirent *entry;

        *ret = (Children){};
        while (directory && (entry = readdir(directory))) {
                _cleanup_free_ char *name =
                        entry->d_type == DT_DIR && entry->d_name[0] != '.' ? strdup(entry->d_name) : NULL;

                if (name && ARRAY_PUSH(ret->names, name)) {
                        ret->signature += entry->d_ino;
                        TAKE_PTR(name);
                }
        }
}

void children_done(Children *children) {
        names_done(&children->names);
}

void log_links_done(LogLinks *links) {
        names_done(&links->names);
        *links = (LogLinks){};
}

static const Names *list_links(LogLinks *links) {
        if (!links->is_listed)
                (void) directory_list(CONTAINER_LOGS_DIR, &links->names);
        links->is_listed = true;
        return &links->names;
}

static FilePath link_prefix(const Metadata *pod, const char *container) {
        return file_path("%s_%s_%s-", pod->name, pod->namespace, container);
}

bool child_is_container(LogLinks *links, const char *child, const Metadata *pod, const char *container) {
        const FilePath prefix = link_prefix(pod, container);
        const Names *names = list_links(links);

        FOREACH_ITEM(link, *names) {
                const char *rest = startswith(*link, prefix.text);
                int length = rest ? (int) strcspn(rest, ".") : 0;

                /* A long name is cut short. What is left of the id must still be enough to tell it by. */
                if (length >= ID_MIN_LENGTH && cgroup_name_is_container(child, AT("%.*s", length, rest)))
                        return true;
        }
        return false;
}

uint32_t log_links_hash(LogLinks *links, const Metadata *pod, const char *container) {
        const FilePath prefix = link_prefix(pod, container);
        const Names *names = list_links(links);
        uint32_t hash = 0;

        FOREACH_ITEM(link, *names)
                if (startswith(*link, prefix.text))
                        hash ^= text_fnv1a(FNV1A_START, *link);
        return hash;
}

bool container_read(const CgroupPath *cgroup, bool with_swap, bool with_throttling, ContainerReading *ret) {
        _cleanup_close_ int fd = cgroup_open(cgroup, "memory.stat", O_RDONLY);
        int64_t before, after, swap = 0;
        char stat[8 * KIB];

        /* With the lower of two readings, page cache that came or went meanwhile is not taken for usage. */
        *ret = (ContainerReading){};
        if (fd < 0 || cgroup_read_int64(cgroup, "memory.current", &before) < 0)
                return false;
        (void) cgroup_read_int64(cgroup, "memory.peak", &ret->memory_peak_bytes);
        if (file_reread(fd, stat, sizeof(stat)) < 0 ||
            cgroup_read_int64(cgroup, "memory.current", &after) < 0)
                return false;
        if (with_swap)
                (void) cgroup_read_int64(cgroup, "memory.swap.current", &swap);

        ret->use = memory_stat_use(stat, MIN(before, after), sysconf(_SC_PAGESIZE));
        ret->usage_bytes = ret->use.unreclaimable_bytes + MAX(swap - ret->use.swap_cache_bytes, 0);
        if (with_throttling) {
                _cleanup_close_ int directory = usage_open(cgroup);
                const Usage usage = usage_read_container(directory, USAGE_LIMITS);

                ret->cpu_periods = MAX(usage.of[METRIC_PERIODS], 0);
                ret->throttled_periods = MAX(usage.of[METRIC_THROTTLED_PERIODS], 0);
        }
        return true;
}

/* A new memory.peak that the page cache cannot account for was unreclaimable memory. If reclaim took pages
 * meanwhile, the cache may have been larger than at either reading. */
int64_t peak_between(const ContainerReading *before, const ContainerReading *after) {
        int64_t reclaimable = MAX(before->use.cache_bytes + before->use.slab_bytes,
                                  after->use.cache_bytes + after->use.slab_bytes);

        if (after->memory_peak_bytes <= before->memory_peak_bytes)
                return after->usage_bytes;
        return MAX(after->usage_bytes, after->memory_peak_bytes - reclaimable -
                                               (after->use.reclaimed_bytes - before->use.reclaimed_bytes));
}
