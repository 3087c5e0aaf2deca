/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

static const char *const qos_levels[QOS_COUNT] = {
        [QOS_BURSTABLE] = "/burstable", [QOS_BEST_EFFORT] = "/besteffort"
};

static char cgroup_root[64];

void cgroup_root_set(const char *root) {
        (void) TEXT_FORMAT(cgroup_root, "%s", strempty(root));
}

/* Turns "/a/b-c" into "/a.slice/a-b_c.slice" for systemd, where a dash means a level of nesting. */
static CgroupPath path_for_driver(CgroupDriver driver, CgroupPath plain) {
        CgroupPath path = {}, unit = {};

        assert(driver != CGROUP_DRIVER_UNKNOWN);
        if (driver == CGROUP_DRIVER_CGROUPFS)
                return plain;

        for (char *dash = plain.text; (dash = strchr(dash, '-'));)
                *dash = '_';
        for (char *rest = plain.text + 1; rest;) {
                TEXT_APPEND(unit.text, "%s%s", isempty(unit.text) ? "" : "-", strsep(&rest, "/"));
                TEXT_APPEND(path.text, "/%s.slice", unit.text);
        }
        return path;
}

static CgroupPath plain_qos_path(QosClass qos) {
        CgroupPath path;

        (void) TEXT_FORMAT(path.text, "%s/kubepods%s", cgroup_root, strempty(qos_levels[qos]));
        return path;
}

CgroupPath cgroup_qos_path(CgroupDriver driver, QosClass qos) {
        return path_for_driver(driver, plain_qos_path(qos));
}

CgroupPath cgroup_tree_path(CgroupDriver driver) {
        return cgroup_qos_path(driver, QOS_GUARANTEED);
}

CgroupPath cgroup_pod_path(CgroupDriver driver, QosClass qos, const char *uid) {
        CgroupPath path = plain_qos_path(qos);

        assert(name_is_uid(uid));
        TEXT_APPEND(path.text, "/pod%s", uid);
        return path_for_driver(driver, path);
}

bool cgroup_is_in_tree(const CgroupPath *path, CgroupDriver driver) {
        const char *rest = driver == CGROUP_DRIVER_UNKNOWN
                                   ? NULL
                                   : startswith(path->text, cgroup_tree_path(driver).text);

        return rest && rest[0] == '/';
}

bool cgroup_is_of_pod(const CgroupPath *path, const char *uid) {
        bool is_slice = cgroup_path_driver(path) == CGROUP_DRIVER_SYSTEMD;

        if (path->text[0] != '/' || path_goes_up(path->text))
                return false;

        /* The end of the path is the same under any root: the slice's name, or the levels from
         * kubepods on. */
        for (QosClass qos = 0; qos < QOS_COUNT; qos++) {
                CgroupPath end;

                (void) TEXT_FORMAT(end.text, "/kubepods%s/pod%s", strempty(qos_levels[qos]), uid);
                end = path_for_driver(cgroup_path_driver(path), end);
                if (endswith(path->text, is_slice ? strrchr(end.text, '/') + 1 : end.text))
                        return true;
        }
        return false;
}

CgroupDriver cgroup_path_driver(const CgroupPath *path) {
        return endswith(path->text, ".slice") ? CGROUP_DRIVER_SYSTEMD : CGROUP_DRIVER_CGROUPFS;
}

bool cgroup_name_is_pod(CgroupDriver driver, QosClass qos, const char *name) {
        CgroupPath example = cgroup_pod_path(driver, qos, "0");
        const char *own = strrchr(example.text, '/') + 1;

        /* All that comes before the UID. */
        return strncmp(name, own, (size_t) (strrchr(own, '0') - own)) == 0;
}

/* A directory has a link for each subdirectory, and two more. */
bool cgroup_is_leaf(const char *directory) {
        struct stat st;

        return stat(directory, &st) == 0 && st.st_nlink == 2;
}

int cgroup_list_children(const CgroupPath *path, Names *ret) {
        const FilePath directory = file_path(CGROUP_MOUNT "%s", path->text);

        if (cgroup_is_leaf(directory.text)) {
                *ret = (Names){};
                return 0;
        }
        return directory_list_subdirectories(directory.text, ret);
}

int cgroup_find_container(const CgroupPath *pod, const char *id, CgroupPath *ret) {
        _cleanup_(names_done) Names names = {};
        int r = cgroup_list_children(pod, &names);

        if (r < 0)
                return r;
        FOREACH_ITEM(name, names)
                if (cgroup_name_is_container(*name, id))
                        return TEXT_FORMAT(ret->text, "%s/%s", pod->text, *name);
        return -ENOENT;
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
