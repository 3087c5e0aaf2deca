/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/oom-message.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "volume/volumes.h"

/* Shared memory is mentioned only if it holds more than a quarter of the limit. */
#define SHARE_DIVISOR 4

/* Reads a file of the pod's cgroup, or gives 0. A NULL key stands for a file with one number. */
static int64_t read_value(const Pod *pod, const char *file, const char *key) {
        _cleanup_close_ int fd = cgroup_open(&pod->record.cgroup, file, O_RDONLY);
        char text[4 * KIB];
        int64_t value = 0;

        if (fd < 0 || file_reread(fd, text, sizeof(text)) < 0)
                return 0;
        if (!key)
                return strtoll(text, NULL, 10);
        (void) keyed_int64(text, key, &value);
        return value;
}

OomCounts oom_counts_read(const Pod *pod) {
        return (OomCounts){ read_value(pod, "memory.events", "oom"),
                            read_value(pod, "memory.events.local", "oom") };
}

/* Files in a tmpfs outlive the container that wrote them, and so can kill each of its successors. */
static const char *describe_tmpfs_usage(Arena *arena, const Pod *pod, int64_t limit_bytes) {
        int64_t most = limit_bytes / SHARE_DIVISOR, shared = read_value(pod, "memory.stat", "shmem");
        const Volume *fullest = NULL;

        if (limit_bytes <= 0 || shared <= most)
                return "";

        FOREACH_ITEM(volume, pod->record.spec->volumes) {
                const char *path =
                        volume_is_in_memory(volume) ? volume_host_path(arena, &pod->record, volume) : NULL;
                struct statvfs st;

                if (path && mount_exists(path) && statvfs(path, &st) == 0 &&
                    (int64_t) ((st.f_blocks - st.f_bfree) * st.f_frsize) > most) {
                        most = (int64_t) ((st.f_blocks - st.f_bfree) * st.f_frsize);
                        fullest = volume;
                }
        }
        if (fullest)
                return arena_printf(
                        arena,
                        " The files in volume \"%s\", a tmpfs, hold %s of that, and outlast restarts.",
                        fullest->name, bytes_format(most).text);
        return arena_printf(arena, " Shared memory or files in a tmpfs such as /dev/shm hold %s of that.",
                            bytes_format(shared).text);
}

static char *describe(const Pod *pod, ReclaimCause cause, int64_t limit_bytes) {
        static const char *const limits[CAUSE_MACHINE] = {
                [CAUSE_CONTAINER] = "the container's memory limit",
                [CAUSE_POD] = "the pod's memory limit",
                [CAUSE_TREE] = "the memory limit for all pods",
        };
        _cleanup_(arena_done) Arena arena = {};

        if (cause == CAUSE_MACHINE)
                return strdup("The kernel killed it because the machine ran out of memory.");
        return text_printf("The kernel killed it at %s%s%s.%s", limits[cause], limit_bytes > 0 ? " of " : "",
                           limit_bytes > 0 ? bytes_format(limit_bytes).text : "",
                           strempty(describe_tmpfs_usage(&arena, pod, limit_bytes)));
}

char *oom_message_since(const Pod *pod, const ContainerState *container, const OomCounts *before) {
        OomCounts now = oom_counts_read(pod);

        if (now.at_pod_limit > before->at_pod_limit)
                return describe(pod, CAUSE_POD, read_value(pod, "memory.max", NULL));
        if (now.all > before->all && container && container->resources.memory_bytes != UNLIMITED)
                return describe(pod, CAUSE_CONTAINER, container->resources.memory_bytes);
        return NULL;
}

char *oom_message_of_last_kill(const Pod *pod) {
        OomKill kill;

        if (!pod->watched || !evictor_last_oom_kill(pod->context->evictor, pod->watched, &kill))
                return NULL;
        return describe(pod, kill.cause, kill.limit_bytes);
}
