/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/holders.h"

#include <sys/statvfs.h>

#include "base/file.h"
#include "cgroup/memory.h"
#include "eviction/pinned.h"
#include "volume/mount.h"

void holders_add(Holders *holders, const char *kind, const char *name, int64_t amount) {
        size_t place = holders->count;

        while (place > 0 && holders->items[place - 1].amount < amount)
                place--;
        if (amount <= 0 || place == HOLDERS_MAX)
                return;

        holders->count = MIN(holders->count + 1, HOLDERS_MAX);
        memmove(&holders->items[place + 1], &holders->items[place],
                (holders->count - place - 1) * sizeof(Holder));
        holders->items[place] = (Holder){ .kind = kind, .amount = amount };
        (void) TEXT_FORMAT(holders->items[place].name, "%s", name);
}

json_t *holders_to_json(const Holders *holders) {
        json_t *array = json_array();

        FOREACH_ITEM(holder, *holders)
                if (holder->amount >= holders->items[0].amount / 10)
                        json_append(&array, json_build((JsonMembers){
                                                    { "kind", json_string(holder->kind) },
                                                    { "name", json_text(holder->name) },
                                                    { "amount", json_integer(holder->amount) },
                                            }));
        return array;
}

static int64_t unit_usage(const CgroupPath *unit, bool of_memory) {
        int64_t tasks = 0;

        if (of_memory) {
                MemoryUse use = cgroup_memory_use(unit);

                return use.unreclaimable_bytes + slab_maybe_pinned(use.slab_bytes, use.cache_bytes);
        }
        (void) cgroup_read_int64(unit, "pids.current", &tasks);
        return tasks;
}

/* Adds each cgroup outside the pod tree that is directly in a slice or the root, and is itself no slice. */
static void add_units(Holders *holders, const CgroupPath *slice, const CgroupPath *tree, bool of_memory) {
        _cleanup_(closedirp) DIR *directory = opendir(FILE_PATH(CGROUP_MOUNT "%s", slice->text));
        const struct dirent *entry;
        CgroupPath child;

        while (directory && (entry = readdir(directory))) {
                if (entry->d_type != DT_DIR || entry->d_name[0] == '.' ||
                    TEXT_FORMAT(child.text, "%s/%s", slice->text, entry->d_name) < 0 ||
                    streq(child.text, tree->text))
                        continue;
                if (endswith(child.text, ".slice"))
                        add_units(holders, &child, tree, of_memory);
                else
                        holders_add(holders, "unit", entry->d_name, unit_usage(&child, of_memory));
        }
}

/* Whether looking the path up could wait for a server or a FUSE daemon. */
static bool is_below_remote_mount(const char *path) {
        _cleanup_(mount_table_done) MountTable table = {};

        while (mount_table_next(&table) > 0) {
                const char *rest = startswith(path, table.entry.mnt_dir);

                if (rest && (*rest == '\0' || *rest == '/') &&
                    (startswith(table.entry.mnt_type, "fuse") || startswith(table.entry.mnt_type, "nfs") ||
                     TEXT_IN(table.entry.mnt_type, "cifs", "smb3", "ceph", "9p", "virtiofs")))
                        return true;
        }
        return false;
}

/* Files in the host's tmpfs stay charged to the pod tree after the pod that wrote them is gone. */
static void add_tmpfs(Holders *holders) {
        _cleanup_(mount_table_done) MountTable table = {};
        struct statvfs vfs;

        while (mount_table_next(&table) > 0)
                if (streq(table.entry.mnt_type, "tmpfs") && !strstr(table.entry.mnt_dir, "/pods/") &&
                    !is_below_remote_mount(table.entry.mnt_dir) && statvfs(table.entry.mnt_dir, &vfs) == 0)
                        holders_add(holders, "tmpfs", table.entry.mnt_dir,
                                    (int64_t) ((vfs.f_blocks - vfs.f_bfree) * vfs.f_frsize));
}

static void add_huge_pages(Holders *holders) {
        _cleanup_free_ char *meminfo = NULL;
        int64_t kibibytes;

        if (file_read("/proc/meminfo", MIB, &meminfo, NULL) >= 0 &&
            keyed_int64(meminfo, "Hugetlb:", &kibibytes) >= 0)
                holders_add(holders, "other", "the huge page pool", kibibytes * KIB);
}

json_t *holders_find(const json_t *record, const CgroupPath *tree) {
        bool of_memory = streq(json_get_string(record, "signal"), signal_names[SIGNAL_MEMORY]);
        bool of_node = streq(json_get_string(json_object_get(record, "shortage"), "scope"),
                             scope_names[SCOPE_NODE]);
        Holders holders = {};
        char name[sizeof(holders.items[0].name)];

        FOREACH_JSON(pod, json_object_get(record, "pods")) {
                if (json_object_get(pod, "victim"))
                        continue;
                (void) TEXT_FORMAT(name, "%s/%s", strempty(json_get_string(pod, "namespace")),
                                   strempty(json_get_string(pod, "name")));
                holders_add(&holders, "pod", name, json_get_integer(pod, "usage"));
        }
        if (of_node)
                add_units(&holders, &(CgroupPath){ "" }, tree, of_memory);
        if (of_memory)
                add_tmpfs(&holders);
        if (of_memory && of_node)
                add_huge_pages(&holders);
        return holders_to_json(&holders);
}
