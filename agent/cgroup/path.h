/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet's names for cgroups. A path starts with a slash and is relative to CGROUP_MOUNT. */
#pragma once

#include "api/pod/qos.h"
#include "base/file.h"
#include "config/config.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

typedef struct CgroupPath {
        char text[512];
} CgroupPath;

/* Puts the pod tree below this root, as Config.cgroup_root has it. Call it before any thread exists. */
void cgroup_root_set(const char *root);

CgroupPath cgroup_tree_path(CgroupDriver driver);

/* The parent of the pods of a QoS class. Guaranteed pods are directly under the top of the tree. */
CgroupPath cgroup_qos_path(CgroupDriver driver, QosClass qos);

CgroupPath cgroup_pod_path(CgroupDriver driver, QosClass qos, const char *uid);

/* Which driver a path belongs to. */
CgroupDriver cgroup_path_driver(const CgroupPath *path);

/* Whether a path is below the pod tree of this driver and the present root. */
bool cgroup_is_in_tree(const CgroupPath *path, CgroupDriver driver);

/* Whether cgroup_pod_path() gives this path for the pod, with any driver, QoS class and root. */
bool cgroup_is_of_pod(const CgroupPath *path, const char *uid);

/* Whether a name, directly under that QoS level, is a pod's. */
bool cgroup_name_is_pod(CgroupDriver driver, QosClass qos, const char *name);

/* Whether a name, directly under a pod's cgroup, is that of the container with this id. */
bool cgroup_name_is_container(const char *name, const char *id);

/* The cgroup's inode number, which tells it from a later cgroup of the same name. 0 if it does not exist. */
uint64_t cgroup_id(const CgroupPath *path);

/* Whether the cgroup in this directory has no children. Asking costs much less than listing its files. */
bool cgroup_is_leaf(const char *directory);

/* The names of the cgroups directly below this one. A missing cgroup has none. */
int cgroup_list_children(const CgroupPath *path, Names *ret);

/* Finds the cgroup of the container with this id among the children of a pod's. -ENOENT if it has none. */
int cgroup_find_container(const CgroupPath *pod, const char *id, CgroupPath *ret);

/* These act on one of a cgroup's files. cgroup_read_int64() fails for "max", and then leaves *ret alone. */
int cgroup_open(const CgroupPath *path, const char *file, int flags);
int cgroup_read_int64(const CgroupPath *path, const char *file, int64_t *ret);
bool cgroup_has_file(const CgroupPath *path, const char *file);
