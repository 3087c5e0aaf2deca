/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

static const struct {
        const char *level, *pod_prefix;
} names[][QOS_COUNT] = {
        [CGROUP_DRIVER_SYSTEMD] = {
                [QOS_GUARANTEED] = { "/kubepods.slice", "kubepods-pod" },
                [QOS_BURSTABLE] = { "/kubepods.slice/kubepods-burstable.slice", "kubepods-burstable-pod" },
                [QOS_BEST_EFFORT] = { "/kubepods.slice/kubepods-besteffort.slice", "kubepods-besteffort-pod" },
        },
        [CGROUP_DRIVER_CGROUPFS] = {
                [QOS_GUARANTEED] = { "/kubepods", "pod" },
                [QOS_BURSTABLE] = { "/kubepods/burstable", "pod" },
                [QOS_BEST_EFFORT] = { "/kubepods/besteffort", "pod" },
        },
};

CgroupPath cgroup_qos_path(CgroupDriver driver, QosClass qos) {
        CgroupPath path;

        assert(driver != CGROUP_DRIVER_UNKNOWN);
        (void) TEXT_FORMAT(path.text, "%s", names[driver][qos].level);
        return path;
}

CgroupPath cgroup_tree_path(CgroupDriver driver) {
        return cgroup_qos_path(driver, QOS_GUARANTEED);
}

CgroupPath cgroup_pod_path(CgroupDriver driver, QosClass qos, const char *uid) {
        CgroupPath path;
        bool is_slice = driver == CGROUP_DRIVER_SYSTEMD;

        assert(driver != CGROUP_DRIVER_UNKNOWN);
        assert(name_is_uid(uid));
        (void) TEXT_FORMAT(path.text, "%s/%s%s%s", names[driver][qos].level, names[driver][qos].pod_prefix,
                           uid, is_slice ? ".slice" : "");

        /* In a slice's name, a dash means a level of nesting. */
        for (char *p = strrchr(path.text, '/') + 1 + strlen(names[driver][qos].pod_prefix); is_slice && *p;
             p++)
                if (*p == '-')
                        *p = '_';
        return path;
}

CgroupDriver cgroup_path_driver(const CgroupPath *path) {
        return endswith(path->text, ".slice") ? CGROUP_DRIVER_SYSTEMD : CGROUP_DRIVER_CGROUPFS;
}

bool cgroup_name_is_pod(CgroupDriver driver, QosClass qos, const char *name) {
        return startswith(name, names[driver][qos].pod_prefix);
}

int cgroup_open(const CgroupPath *path, const char *file, int flags) {
        int fd = open(FILE_PATH(CGROUP_MOUNT "%s/%s", path->text, file), flags | O_CLOEXEC);

        return fd < 0 ? negative_errno() : fd;
}

int cgroup_read_int64(const CgroupPath *path, const char *file, int64_t *ret) {
        return file_read_int64(FILE_PATH(CGROUP_MOUNT "%s/%s", path->text, file), ret);
}

bool cgroup_has_file(const CgroupPath *path, const char *file) {
        return access(FILE_PATH(CGROUP_MOUNT "%s/%s", path->text, file), F_OK) == 0;
}

/* Runtimes name a container's cgroup after its id. CRI-O also puts that id in the name of
 * conmon's cgroup. */
bool cgroup_name_is_container(const char *name, const char *id) {
        return id && strstr(name, id) && !strstr(name, "conmon");
}

uint64_t cgroup_id(const CgroupPath *path) {
        struct stat st;

        return stat(FILE_PATH(CGROUP_MOUNT "%s", path->text), &st) == 0 ? st.st_ino : 0;
}
