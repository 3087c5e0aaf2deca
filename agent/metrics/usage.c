/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/usage.h"

#include <fcntl.h>

#include "base/file.h"

typedef struct FileText {
        char text[4 * KIB];
} FileText;

/* Empty if it cannot be read. */
static void read_file(const CgroupPath *path, const char *file, FileText *ret) {
        _cleanup_close_ int fd = cgroup_open(path, file, O_RDONLY);

        if (fd < 0 || file_reread(fd, ret->text, sizeof(ret->text)) < 0)
                ret->text[0] = '\0';
}

static int64_t keyed(const FileText *file, const char *key) {
        int64_t value;

        return keyed_int64(file->text, key, &value) < 0 ? -1 : value;
}

/* "max" reads as 0. */
static int64_t read_number(const CgroupPath *path, const char *name) {
        FileText file;

        read_file(path, name, &file);
        return isempty(file.text) ? -1 : strtoll(file.text, NULL, 10);
}

usec_t usage_read_cpu(const CgroupPath *path) {
        FileText file;

        read_file(path, "cpu.stat", &file);
        return keyed(&file, "usage_usec");
}

static void read_cpu(const CgroupPath *path, int64_t *of) {
        FileText file;

        read_file(path, "cpu.stat", &file);
        of[FIGURE_CPU] = keyed(&file, "usage_usec");
        of[FIGURE_CPU_USER] = keyed(&file, "user_usec");
        of[FIGURE_CPU_SYSTEM] = keyed(&file, "system_usec");
        of[FIGURE_THROTTLED] = keyed(&file, "throttled_usec");
        of[FIGURE_PERIODS] = keyed(&file, "nr_periods");
        of[FIGURE_THROTTLED_PERIODS] = keyed(&file, "nr_throttled");

        read_file(path, "cpu.max", &file);
        of[FIGURE_QUOTA] = strtoll(file.text, NULL, 10) ?: -1;
        of[FIGURE_PERIOD] = strtoll(strchrnul(file.text, ' '), NULL, 10) ?: -1;
        if (of[FIGURE_QUOTA] < 0)
                of[FIGURE_THROTTLED] = of[FIGURE_PERIODS] = of[FIGURE_THROTTLED_PERIODS] = -1;
}

static void read_memory(const CgroupPath *path, int64_t *of) {
        FileText file;

        of[FIGURE_MEMORY] = read_number(path, "memory.current");
        read_file(path, "memory.stat", &file);
        of[FIGURE_RSS] = keyed(&file, "anon");
        of[FIGURE_CACHE] = keyed(&file, "file");
        of[FIGURE_MAPPED] = keyed(&file, "file_mapped");
        of[FIGURE_FAULTS] = keyed(&file, "pgfault");
        of[FIGURE_MAJOR_FAULTS] = keyed(&file, "pgmajfault");

        /* The root has no memory.current. */
        if (of[FIGURE_MEMORY] < 0 && of[FIGURE_RSS] >= 0)
                of[FIGURE_MEMORY] = of[FIGURE_RSS] + of[FIGURE_CACHE];
        of[FIGURE_WORKING_SET] =
                of[FIGURE_RSS] < 0 ? -1 : MAX(of[FIGURE_MEMORY] - keyed(&file, "inactive_file"), 0);

        of[FIGURE_SWAP] = read_number(path, "memory.swap.current");
        of[FIGURE_MEMORY_LIMIT] = read_number(path, "memory.max");
        read_file(path, "memory.events", &file);
        of[FIGURE_OOM_KILLS] = keyed(&file, "oom_kill");
}

Usage usage_read(const CgroupPath *path) {
        Usage usage;

        read_cpu(path, usage.of);
        read_memory(path, usage.of);
        usage.of[FIGURE_TASKS] = read_number(path, "pids.current");
        return usage;
}

/* The scope's own use still counts, because a container might make such a cgroup itself. */
Usage usage_read_container(const CgroupPath *scope) {
        static const Figure cpu_limit[] = { FIGURE_QUOTA, FIGURE_PERIOD, FIGURE_THROTTLED, FIGURE_PERIODS,
                                            FIGURE_THROTTLED_PERIODS };
        Usage usage = usage_read(scope), inner;
        CgroupPath below;

        if (TEXT_FORMAT(below.text, "%s/container", scope->text) < 0 ||
            read_number(&below, "memory.max") < 0)
                return usage;

        read_cpu(&below, inner.of);
        for (size_t i = 0; i < ELEMENTSOF(cpu_limit) && inner.of[FIGURE_QUOTA] > 0; i++)
                usage.of[cpu_limit[i]] = inner.of[cpu_limit[i]];
        usage.of[FIGURE_MEMORY_LIMIT] = usage.of[FIGURE_MEMORY_LIMIT] ?: read_number(&below, "memory.max");
        return usage;
}
