/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine that the agent finds in a test: an empty root directory, with plain files in place of /proc
 * and the cgroup tree. The process has user, mount and network namespaces of its own, so the agent reaches
 * none of the real machine's files, sockets or addresses. Mounts, inotify and free disk space are the real
 * kernel's. */
#pragma once

#include "base/arena.h"
#include "base/clock.h"

#define FAKE_MEMORY_BYTES (16 * GIB)
#define FAKE_DISK_BYTES (10 * MIB) /* of /var, a tmpfs */
#define FAKE_DISK_INODES 2000
#define FAKE_PID_MAX 10000

/* What a cgroup's own processes use. Its files show the sum with the cgroups below it. */
typedef struct FakeUsage {
        int64_t tasks;
        int64_t anon_bytes, cache_bytes, slab_bytes, tmpfs_bytes;
        int64_t writeback_bytes, active_bytes; /* parts of the cache */
        int64_t refaulted_pages, stall_usec, limit_hits, oom_kills;
} FakeUsage;

/* Freed when the test ends. */
extern Arena test_arena;
#define TEXT(...) arena_printf(&test_arena, __VA_ARGS__)

/* Ends the program if the process cannot be isolated. */
void fake_kernel_start(void);
void fake_kernel_stop(void);
/* Empties /run and the cgroup tree, and unmounts all volumes. */
void fake_kernel_reboot(void);

/* Brings the files in line with the usage. No other thread may be running. */
void fake_kernel_update(void);

/* Paths start at the top of the cgroup tree. Creates the cgroup if it is missing. A test changes
 * the result. */
FakeUsage *fake_cgroup(const char *path);
/* The counters of its events stay with its parent. */
void fake_cgroup_remove(const char *path);
/* Whether something was written to its cgroup.kill since the last call. */
bool fake_cgroup_was_killed(const char *path);

/* Writes in place, and makes the parents. The file's time is the fake clock's. */
void write_file(const char *path, const char *text);
/* NULL if it cannot be read. */
const char *read_file(const char *path);
/* Makes a file that takes up this much space. */
void fill_file(const char *path, int64_t bytes);
bool file_exists(const char *path);
