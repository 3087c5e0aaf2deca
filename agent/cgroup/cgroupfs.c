/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cgroup/cgroupfs.h"

#include <libcgroup.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"
#include "base/work.h"

static const CgroupPath root = { "" };

static void cgroup_freep(struct cgroup **cgroup) {
        cgroup_free(cgroup);
}

static int read_line(const CgroupPath *path, const char *file, char *line, size_t size) {
        char name[NAME_MAX];
        void *handle = NULL;
        int code;

        /* On cgroup v2 every controller names the same mount. */
        (void) TEXT_FORMAT(name, "%s", file);
        code = cgroup_read_value_begin("memory", path->text, name, &handle, line, (int) size);
        if (handle) /* libcgroup would fclose(NULL) */
                (void) cgroup_read_value_end(&handle);

        line[code == 0 ? strcspn(line, "\n") : 0] = '\0';
        return code == 0 ? 0 : -ENODATA;
}

int cgroupfs_read(const CgroupPath *path, const char *file, LimitText *ret) {
        return read_line(path, file, ret->text, sizeof(ret->text));
}

static bool has_controller(const char *controller) {
        char line[256], *rest = line;

        (void) read_line(&root, "cgroup.controllers", line, sizeof(line));
        for (const char *word; (word = strsep(&rest, " "));)
                if (streq(word, controller))
                        return true;
        return false;
}

int cgroupfs_init(Error *error) {
        static const char *const required[] = { "memory", "cpu", "pids" };
        struct statfs fs;
        int code;

        if (statfs(CGROUP_MOUNT, &fs) < 0 || fs.f_type != CGROUP2_SUPER_MAGIC)
                return error_set(error, -EOPNOTSUPP,
                                 "keelet needs cgroup v2, but " CGROUP_MOUNT
                                 " is not a cgroup v2 mount. To switch from cgroup v1, add "
                                 "systemd.unified_cgroup_hierarchy=1 to the kernel command line and reboot");

        code = cgroup_init();
        if (code != 0)
                return error_set(error, -EIO, "cannot read the cgroup hierarchy: %s", cgroup_strerror(code));

        for (size_t i = 0; i < ELEMENTSOF(required); i++)
                if (!has_controller(required[i]))
                        return error_set(
                                error, -EOPNOTSUPP,
                                "keelet needs the %s cgroup controller; add cgroup_enable=%s to the kernel command line and reboot",
                                required[i], required[i]);
        return 0;
}

/* Sets one value at a time, because libcgroup 2 writes back everything that a struct cgroup holds.
 * cgroup_create_cgroup() also enables the controller in each ancestor, which makes the kernel visit every
 * cgroup below it, so that is called only if the file is missing. */
static int set_value(const CgroupPath *path, const char *controller_name, const char *file, LimitText value,
                     Error *error) {
        _cleanup_(cgroup_freep) struct cgroup *cgroup = cgroup_new_cgroup(path->text + 1);
        struct cgroup_controller *controller =
                cgroup ? cgroup_add_controller(cgroup, controller_name) : NULL;
        int code;

        if (!controller)
                return error_set(error, -ENOMEM, "cannot set up cgroup %s: %m", path->text);

        code = cgroup_add_value_string(controller, file, value.text);
        if (code == 0)
                code = cgroup_has_file(path, file) ? cgroup_modify_cgroup(cgroup)
                                                   : cgroup_create_cgroup(cgroup, /* ignore_ownership= */ 1);
        if (code != 0)
                return error_set(error, -EIO, "cannot set %s of cgroup %s to %s: %s", file, path->text,
                                 value.text, cgroup_strerror(code));
        return 0;
}

int cgroupfs_apply_hugetlb(const CgroupPath *path, const CgroupLimits *limits, Error *error) {
        bool available = has_controller("hugetlb");
        int r = 0;

        for (const HugetlbLimit *huge = limits->hugetlb;
             huge < limits->hugetlb + limits->n_hugetlb && r >= 0; huge++)
                if (available)
                        r = set_value(path, "hugetlb", hugetlb_file_name(huge->page_bytes).text,
                                      limit_format(huge->max_bytes), error);
                else if (huge->max_bytes > 0 && huge->max_bytes != UNLIMITED)
                        r = error_set(
                                error, -EOPNOTSUPP,
                                "cannot limit huge pages: the kernel has no hugetlb cgroup controller");
        return r;
}

int cgroupfs_apply(const CgroupPath *path, const CgroupLimits *limits, Error *error) {
        LimitText weight = limit_format(cpu_weight_from_shares(limits->cpu_shares));
        int r;

        /* If this fails, set_value() tries again and says why. */
        (void) mkdir(AT(CGROUP_MOUNT "%s", path->text), 0755);
        r = set_value(path, "cpu", "cpu.weight", weight, error);
        r = r ?: set_value(path, "cpu", "cpu.max", cpu_max_format(limits->cpu_quota_usec), error);
        r = r ?: set_value(path, "memory", "memory.max", limit_format(limits->memory_bytes), error);
        r = r ?: set_value(path, "memory", "memory.min", limit_format(limits->protection.min_bytes), error);
        r = r ?: set_value(path, "memory", "memory.low", limit_format(limits->protection.low_bytes), error);
        r = r ?: set_value(path, "pids", "pids.max", limit_format(limits->pids), error);
        return r ?: cgroupfs_apply_hugetlb(path, limits, error);
}

int64_t cgroupfs_memory_max(const CgroupPath *path) {
        LimitText line;

        if (cgroupfs_read(path, "memory.max", &line) < 0)
                return 0;
        return streq(line.text, "max") ? UNLIMITED : strtoll(line.text, NULL, 10);
}

static int write_amount(const CgroupPath *path, const char *file, int64_t amount) {
        return file_write(FILE_PATH(CGROUP_MOUNT "%s/%s", path->text, file), limit_format(amount).text);
}

/* Small steps, because cancelling the work waits for the current one. */
#define RECLAIM_STEP_BYTES (8 * MIB)

int cgroupfs_lower_memory(const CgroupPath *path, int64_t bytes) {
        int64_t current = 0;
        int r = cgroup_read_int64(path, "memory.current", &current);

        /* If memory cannot be reclaimed, memory.reclaim fails, whereas lowering memory.max would kill. Linux
         * has had memory.reclaim since 5.19. */
        for (int64_t excess = current - bytes; excess > 0 && r >= 0; excess -= RECLAIM_STEP_BYTES)
                r = work_is_cancelled()
                            ? -ECANCELED
                            : write_amount(path, "memory.reclaim", MIN(excess, RECLAIM_STEP_BYTES));
        return r < 0 && r != -ENOENT ? r : write_amount(path, "memory.max", bytes);
}

DEFINE_CLEANUP(FILE *, endmntent)

int cgroupfs_restore_recursive_protection(void) {
        /* A remount drops the options that it does not name. */
        static const char *const kept[] = { "nsdelegate", "favordynmods", "memory_localevents",
                                            "memory_hugetlb_accounting", "pids_localevents" };
        _cleanup_(endmntentp) FILE *table = setmntent("/proc/self/mounts", "re");
        char options[128] = "memory_recursiveprot", line[4 * KIB];
        struct mntent entry;

        while (table && getmntent_r(table, &entry, line, sizeof(line))) {
                if (!streq(entry.mnt_dir, CGROUP_MOUNT) || !streq(entry.mnt_type, "cgroup2"))
                        continue;
                if (hasmntopt(&entry, options))
                        return 0;
                for (size_t i = 0; i < ELEMENTSOF(kept); i++)
                        if (hasmntopt(&entry, kept[i]))
                                TEXT_APPEND(options, ",%s", kept[i]);
                return mount(NULL, CGROUP_MOUNT, NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV | MS_NOEXEC,
                             options) < 0
                               ? negative_errno()
                               : 0;
        }
        return 0;
}

void cgroupfs_kill(const CgroupPath *path) {
        /* A failure shows when the cgroup cannot be removed. */
        (void) write_amount(path, "cgroup.kill", 1);
}

bool cgroupfs_is_populated(const CgroupPath *path) {
        LimitText line;

        return cgroupfs_read(path, "cgroup.events", &line) >= 0 && streq(line.text, "populated 1");
}

int cgroupfs_remove(const CgroupPath *path, Error *error) {
        _cleanup_(cgroup_freep) struct cgroup *cgroup = NULL;
        int code;

        if (!cgroup_has_file(path, "."))
                return 0;
        if (cgroupfs_is_populated(path))
                return error_set(error, -EBUSY, "cannot remove cgroup %s: it still has processes",
                                 path->text);

        /* With a second controller, libcgroup 2 would remove the directory twice and report that. */
        cgroup = cgroup_new_cgroup(path->text + 1);
        if (!cgroup || !cgroup_add_controller(cgroup, "memory"))
                return error_set(error, -ENOMEM, "cannot remove cgroup %s: %m", path->text);
        code = cgroup_delete_cgroup_ext(cgroup, CGFLAG_DELETE_RECURSIVE | CGFLAG_DELETE_IGNORE_MIGRATION);
        return code == 0 ? 0
                         : error_set(error, -EIO, "cannot remove cgroup %s: %s", path->text,
                                     cgroup_strerror(code));
}

/* Avoids libcgroup's tree walk, which calls stat() on each file of each cgroup whatever its depth limit. */
void cgroupfs_for_each_pod(CgroupDriver driver, void (*visit)(const CgroupPath *path, void *userdata),
                           void *userdata) {
        for (QosClass qos = 0; qos < QOS_COUNT; qos++) {
                CgroupPath level = cgroup_qos_path(driver, qos), path;
                _cleanup_(names_done) Names names = {};

                (void) cgroup_list_children(&level, &names);
                FOREACH_ITEM(name, names)
                        if (cgroup_name_is_pod(driver, qos, *name) &&
                            TEXT_FORMAT(path.text, "%s/%s", level.text, *name) >= 0)
                                visit(&path, userdata);
        }
}
