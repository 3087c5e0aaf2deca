/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/usage.h"

#include <fcntl.h>

#include "base/file.h"

typedef struct FileText {
        char text[4 * KIB];
} FileText;

int usage_open(const CgroupPath *path) {
        return cgroup_open(path, ".", O_PATH | O_DIRECTORY);
}

/* Empty if it cannot be read. */
static void read_file(int directory, const char *file, FileText *ret) {
        _cleanup_close_ int fd = directory < 0 ? directory : openat(directory, file, O_RDONLY | O_CLOEXEC);

        if (fd < 0 || file_reread(fd, ret->text, sizeof(ret->text)) < 0)
                ret->text[0] = '\0';
}

static int64_t keyed(const FileText *file, const char *key) {
        int64_t value;

        return keyed_int64(file->text, key, &value) < 0 ? -1 : value;
}

/* "max" reads as 0. */
static int64_t read_number(int directory, const char *name) {
        FileText file;

        read_file(directory, name, &file);
        return isempty(file.text) ? -1 : strtoll(file.text, NULL, 10);
}

usec_t usage_read_cpu(const CgroupPath *path) {
        _cleanup_close_ int directory = usage_open(path);
        FileText file;

        read_file(directory, "cpu.stat", &file);
        return keyed(&file, "usage_usec");
}

static void read_cpu(int directory, int64_t *of) {
        FileText file;

        read_file(directory, "cpu.stat", &file);
        of[METRIC_CPU] = keyed(&file, "usage_usec");
        of[METRIC_CPU_USER] = keyed(&file, "user_usec");
        of[METRIC_CPU_SYSTEM] = keyed(&file, "system_usec");
        of[METRIC_THROTTLED] = keyed(&file, "throttled_usec");
        of[METRIC_PERIODS] = keyed(&file, "nr_periods");
        of[METRIC_THROTTLED_PERIODS] = keyed(&file, "nr_throttled");
}

static void read_cpu_limit(int directory, int64_t *of) {
        FileText file;

        read_file(directory, "cpu.max", &file);
        of[METRIC_QUOTA] = strtoll(file.text, NULL, 10) ?: -1;
        of[METRIC_PERIOD] = strtoll(strchrnul(file.text, ' '), NULL, 10) ?: -1;
        if (of[METRIC_QUOTA] < 0)
                of[METRIC_THROTTLED] = of[METRIC_PERIODS] = of[METRIC_THROTTLED_PERIODS] = -1;
}

int64_t usage_read_node_swap(void) {
        _cleanup_close_ int fd = open("/proc/meminfo", O_RDONLY | O_CLOEXEC);
        FileText file;

        if (fd < 0 || file_reread(fd, file.text, sizeof(file.text)) < 0 || keyed(&file, "SwapFree:") < 0)
                return -1;
        return (keyed(&file, "SwapTotal:") - keyed(&file, "SwapFree:")) * KIB;
}

static void read_memory(int directory, int64_t *of) {
        FileText file;

        of[METRIC_MEMORY] = read_number(directory, "memory.current");
        read_file(directory, "memory.stat", &file);
        of[METRIC_RSS] = keyed(&file, "anon");
        of[METRIC_CACHE] = keyed(&file, "file");
        of[METRIC_MAPPED] = keyed(&file, "file_mapped");
        of[METRIC_FAULTS] = keyed(&file, "pgfault");
        of[METRIC_MAJOR_FAULTS] = keyed(&file, "pgmajfault");

        /* The root has no memory.current. */
        if (of[METRIC_MEMORY] < 0 && of[METRIC_RSS] >= 0)
                of[METRIC_MEMORY] = of[METRIC_RSS] + of[METRIC_CACHE];
        of[METRIC_WORKING_SET] =
                of[METRIC_RSS] < 0 ? -1 : MAX(of[METRIC_MEMORY] - keyed(&file, "inactive_file"), 0);
}

Usage usage_read(int directory, UsageFlags flags) {
        Usage usage;
        FileText file;

        for (Metric metric = 0; metric < METRIC_COUNT; metric++)
                usage.of[metric] = -1;
        read_cpu(directory, usage.of);
        read_memory(directory, usage.of);
        if (flags & USAGE_SWAP)
                usage.of[METRIC_SWAP] = read_number(directory, "memory.swap.current");
        if (!(flags & USAGE_LIMITS))
                return usage;

        read_cpu_limit(directory, usage.of);
        usage.of[METRIC_MEMORY_LIMIT] = read_number(directory, "memory.max");
        read_file(directory, "memory.events", &file);
        usage.of[METRIC_OOM_KILLS] = keyed(&file, "oom_kill");
        usage.of[METRIC_TASKS] = read_number(directory, "pids.current");
        return usage;
}

/* The scope's own use still counts, because a container might make such a cgroup itself. */
Usage usage_read_container(int directory, UsageFlags flags) {
        static const Metric cpu_limit[] = { METRIC_QUOTA, METRIC_PERIOD, METRIC_THROTTLED, METRIC_PERIODS,
                                            METRIC_THROTTLED_PERIODS };
        _cleanup_close_ int below =
                directory < 0 || !(flags & USAGE_LIMITS)
                        ? -EBADF
                        : openat(directory, "container", O_PATH | O_DIRECTORY | O_CLOEXEC);
        Usage usage = usage_read(directory, flags), inner;
        int64_t inner_limit = read_number(below, "memory.max");

        if (inner_limit < 0)
                return usage;

        read_cpu(below, inner.of);
        read_cpu_limit(below, inner.of);
        for (size_t i = 0; i < ELEMENTSOF(cpu_limit) && inner.of[METRIC_QUOTA] > 0; i++)
                usage.of[cpu_limit[i]] = inner.of[cpu_limit[i]];
        usage.of[METRIC_MEMORY_LIMIT] = usage.of[METRIC_MEMORY_LIMIT] ?: inner_limit;
        return usage;
}

const char *const psi_resource_names[] = { "cpu", "memory", "io" };

static double psi_field(const char *line, const char *key) {
        const char *found = strstr(line, key);

        return found ? strtod(found + strlen(key), NULL) : 0;
}

/* "some avg10=0.00 avg60=0.00 avg300=0.00 total=0" */
static PsiLine parse_psi_line(const char *line) {
        if (!line)
                return (PsiLine){};
        return (PsiLine){ true, text_number_after(line, "total="), psi_field(line, "avg10="),
                          psi_field(line, "avg60="), psi_field(line, "avg300=") };
}

void usage_read_psi(int directory, Psi ret[PSI_RESOURCE_COUNT]) {
        static const char *const files[PSI_RESOURCE_COUNT] = { "cpu.pressure", "memory.pressure",
                                                               "io.pressure" };
        FileText file;

        for (PsiResource resource = 0; resource < PSI_RESOURCE_COUNT; resource++) {
                read_file(directory, files[resource], &file);
                ret[resource] = (Psi){ parse_psi_line(strstr(file.text, "some ")),
                                       parse_psi_line(strstr(file.text, "full ")) };
        }
}
