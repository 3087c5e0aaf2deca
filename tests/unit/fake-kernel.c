/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-kernel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libcgroup.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/libcurl.h"
#include "base/text.h"
#include "fake-clock.h"
#include "helpers.h"

#define CGROUPS "/sys/fs/cgroup"
/* The new root is mounted here, which only this process sees. */
#define ROOT "/tmp"

Arena test_arena;

typedef struct FakeCgroup {
        LIST_ENTRY(FakeCgroup) cgroups;
        const char *path;
        FakeUsage usage, written;
} FakeCgroup;

static LIST_HEAD(, FakeCgroup) cgroups;
static bool has_stale_files;
static int real_root_fd = -EBADF;

/* Files */

static int open_for_writing(const char *path) {
        int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

        if (fd < 0 && directory_make(TEXT("%.*s", (int) (strrchr(path, '/') - path), path), 0755) >= 0)
                fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (fd < 0)
                fail_msg("cannot create %s: %s", path, strerror(errno));
        return fd;
}

void write_file(const char *path, const char *text) {
        _cleanup_close_ int fd = open_for_writing(path);
        const struct timespec now = { clock_realtime() / USEC_PER_SEC };

        expect_int(path, write(fd, text, strlen(text)), (int64_t) strlen(text));
        expect_int(path, futimens(fd, (struct timespec[]){ now, now }), 0);
}

const char *read_file(const char *path) {
        _cleanup_free_ char *text = NULL;

        return file_read(path, MIB, &text, NULL) < 0 ? NULL : TEXT("%s", text);
}

void fill_file(const char *path, int64_t bytes) {
        _cleanup_close_ int fd = open_for_writing(path);

        expect_int(path, posix_fallocate(fd, 0, bytes), 0);
}

bool file_exists(const char *path) {
        return access(path, F_OK) == 0;
}

/* Cgroups and /proc */

static bool is_within(const char *path, const char *ancestor) {
        const char *rest = startswith(path, ancestor);

        return rest && (*rest == '\0' || *rest == '/');
}

static FakeUsage total_usage(const char *path) {
        const FakeCgroup *cgroup;
        FakeUsage total = {};

        LIST_FOREACH(cgroup, &cgroups, cgroups)
                if (is_within(cgroup->path, path)) {
                        total.tasks += cgroup->usage.tasks;
                        total.anon_bytes += cgroup->usage.anon_bytes;
                        total.cache_bytes += cgroup->usage.cache_bytes;
                        total.slab_bytes += cgroup->usage.slab_bytes;
                        total.tmpfs_bytes += cgroup->usage.tmpfs_bytes;
                        total.writeback_bytes += cgroup->usage.writeback_bytes;
                        total.active_bytes += cgroup->usage.active_bytes;
                        total.refaulted_pages += cgroup->usage.refaulted_pages;
                        total.stall_usec += cgroup->usage.stall_usec;
                        total.limit_hits += cgroup->usage.limit_hits;
                        total.oom_kills += cgroup->usage.oom_kills;
                }
        return total;
}

static int64_t charged_bytes(const FakeUsage *usage) {
        return usage->anon_bytes + usage->cache_bytes + usage->slab_bytes + usage->tmpfs_bytes;
}

static void write_cgroup_file(const char *path, const char *file, const char *text) {
        write_file(TEXT(CGROUPS "%s/%s", path, file), text);
}

static const char *memory_events(const FakeUsage *usage) {
        return TEXT("high 0\nmax %" PRIi64 "\noom %" PRIi64 "\noom_kill %" PRIi64 "\n", usage->limit_hits,
                    usage->oom_kills, usage->oom_kills);
}

static void write_cgroup_files(const FakeCgroup *cgroup) {
        const FakeUsage total = total_usage(cgroup->path);
        const char *path = cgroup->path;

        write_cgroup_file(path, "cgroup.events", TEXT("populated %i\n", total.tasks > 0));
        write_cgroup_file(path, "pids.current", TEXT("%" PRIi64 "\n", total.tasks));
        write_cgroup_file(path, "memory.current", TEXT("%" PRIi64 "\n", charged_bytes(&total)));
        write_cgroup_file(path, "memory.events", memory_events(&total));
        write_cgroup_file(path, "memory.events.local", memory_events(&cgroup->usage));
        write_cgroup_file(path, "memory.stat",
                          TEXT("anon %" PRIi64 "\nshmem %" PRIi64 "\nactive_file %" PRIi64
                               "\ninactive_file %" PRIi64 "\nfile_dirty 0\nfile_writeback %" PRIi64
                               "\nslab_reclaimable %" PRIi64
                               "\nworkingset_refault_anon 0\nworkingset_refault_file %" PRIi64 "\n",
                               total.anon_bytes, total.tmpfs_bytes, total.active_bytes,
                               total.cache_bytes - total.active_bytes, total.writeback_bytes,
                               total.slab_bytes, total.refaulted_pages));
        write_cgroup_file(path, "memory.pressure", TEXT("some total=%" PRIi64 "\n", total.stall_usec));
}

static void write_proc_files(void) {
        const FakeUsage total = total_usage("");

        write_file("/proc/meminfo",
                   TEXT("MemFree: %" PRIi64 " kB\nActive(file): 0 kB\nInactive(file): %" PRIi64
                        " kB\nSReclaimable: %" PRIi64 " kB\n",
                        (FAKE_MEMORY_BYTES - charged_bytes(&total)) / KIB, total.cache_bytes / KIB,
                        total.slab_bytes / KIB));
        write_file("/proc/loadavg", TEXT("0.00 0.00 0.00 1/%" PRIi64 " 1\n", total.tasks));
}

static bool has_changed(const FakeCgroup *cgroup) {
        return memcmp(&cgroup->usage, &cgroup->written, sizeof(FakeUsage)) != 0;
}

static void write_ancestors(const char *path) {
        const FakeCgroup *cgroup;

        LIST_FOREACH(cgroup, &cgroups, cgroups)
                if (is_within(path, cgroup->path))
                        write_cgroup_files(cgroup);
}

void fake_kernel_update(void) {
        FakeCgroup *cgroup;

        LIST_FOREACH(cgroup, &cgroups, cgroups)
                if (has_changed(cgroup)) {
                        write_ancestors(cgroup->path);
                        cgroup->written = cgroup->usage;
                        has_stale_files = true;
                }
        if (has_stale_files)
                write_proc_files();
        has_stale_files = false;
}

static FakeCgroup *find_cgroup(const char *path) {
        FakeCgroup *cgroup;

        LIST_FOREACH(cgroup, &cgroups, cgroups)
                if (streq(cgroup->path, path))
                        return cgroup;
        return NULL;
}

FakeUsage *fake_cgroup(const char *path) {
        FakeCgroup *cgroup = find_cgroup(path);

        if (cgroup)
                return &cgroup->usage;

        cgroup = arena_new(&test_arena, FakeCgroup, 1);
        cgroup->path = TEXT("%s", path);
        LIST_INSERT_HEAD(&cgroups, cgroup, cgroups);

        write_cgroup_files(cgroup);
        write_cgroup_file(path, "cgroup.kill", "");
        write_cgroup_file(path, "memory.reclaim", "");
        write_cgroup_file(path, "memory.max", "max\n");
        return &cgroup->usage;
}

void fake_cgroup_remove(const char *path) {
        FakeCgroup *cgroup, *parent = find_cgroup(TEXT("%.*s", (int) (strrchr(path, '/') - path), path));

        /* The agent may keep the files open, and must not read old figures from them. */
        fake_threads_wait();
        LIST_FOREACH(cgroup, &cgroups, cgroups)
                if (is_within(cgroup->path, path)) {
                        if (parent)
                                parent->usage.oom_kills += cgroup->usage.oom_kills;
                        cgroup->usage = (FakeUsage){};
                }
        fake_kernel_update();

        LIST_FOREACH(cgroup, &cgroups, cgroups)
                if (is_within(cgroup->path, path))
                        LIST_REMOVE(cgroup, cgroups);
        expect_int(path, directory_remove(TEXT(CGROUPS "%s", path)), 0);
}

bool fake_cgroup_was_killed(const char *path) {
        char file[PATH_MAX];
        struct stat st;

        (void) TEXT_FORMAT(file, CGROUPS "%s/cgroup.kill", path);
        return stat(file, &st) == 0 && st.st_size > 0 && truncate(file, 0) == 0;
}

/* libcgroup, as far as the agent uses it. The real one wants a cgroup mount. */

struct cgroup_controller {
        const char *file, *value;
};

struct cgroup {
        const char *path;
        struct cgroup_controller controller;
};

struct cgroup *cgroup_new_cgroup(const char *name) {
        struct cgroup *cgroup = arena_new(&test_arena, struct cgroup, 1);

        cgroup->path = TEXT("/%s", name);
        return cgroup;
}

void cgroup_free(struct cgroup **cgroup) {
        *cgroup = NULL;
}

struct cgroup_controller *cgroup_add_controller(struct cgroup *cgroup, const char *name) {
        return &cgroup->controller;
}

int cgroup_add_value_string(struct cgroup_controller *controller, const char *name, const char *value) {
        *controller = (struct cgroup_controller){ TEXT("%s", name), TEXT("%s\n", value) };
        return 0;
}

int cgroup_modify_cgroup(struct cgroup *cgroup) {
        write_cgroup_file(cgroup->path, cgroup->controller.file, cgroup->controller.value);
        return 0;
}

int cgroup_create_cgroup(struct cgroup *cgroup, int ignore_ownership) {
        (void) fake_cgroup(cgroup->path);
        return cgroup_modify_cgroup(cgroup);
}

int cgroup_delete_cgroup_ext(struct cgroup *cgroup, int flags) {
        fake_cgroup_remove(cgroup->path);
        return 0;
}

/* Under another name in C, since the versions of libcgroup declare it with different types. */
int read_value_begin(const char *controller, const char *path, const char *name, void **handle, char *buffer,
                     int max) __asm__("cgroup_read_value_begin");

int read_value_begin(const char *controller, const char *path, const char *name, void **handle, char *buffer,
                     int max) {
        const char *text = read_file(TEXT(CGROUPS "%s/%s", path, name));

        (void) snprintf(buffer, (size_t) max, "%s", strempty(text));
        return text ? 0 : ECGOTHER;
}

/* Isolation */

static void require(bool succeeded, const char *action) {
        if (succeeded)
                return;
        (void) fprintf(
                stderr,
                "Cannot %s: %m. These tests need user namespaces, or else root, to keep away from this machine's files.\n",
                action);
        _exit(EXIT_FAILURE);
}

static void enter_namespaces(void) {
        const char *users = TEXT("0 %u 1", geteuid()), *groups = TEXT("0 %u 1", getegid());

        /* In a user namespace, even root has no power over the machine. The kernel allows none in
         * a chroot. */
        if (unshare(CLONE_NEWUSER) == 0)
                require(file_write("/proc/self/setgroups", "deny") >= 0 &&
                                file_write("/proc/self/uid_map", users) >= 0 &&
                                file_write("/proc/self/gid_map", groups) >= 0,
                        "map the user");
        require(unshare(CLONE_NEWNS | CLONE_NEWNET) == 0, "create namespaces");
        require(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "make the mounts private");

        real_root_fd = open("/", O_PATH | O_CLOEXEC);
        require(real_root_fd >= 0, "open the root directory");
}

static void mount_tmpfs(const char *path, const char *options) {
        require(directory_make(path, 0755) >= 0 && mount("tmpfs", path, "tmpfs", 0, options) == 0,
                "mount a tmpfs");
}

static void boot(void) {
        LIST_INIT(&cgroups);
        mount_tmpfs("/run", NULL);
        mount_tmpfs(CGROUPS, NULL);
        write_file(CGROUPS "/cgroup.controllers", "cpu memory pids\n");
        (void) fake_cgroup("/system.slice");
        write_proc_files();
}

void fake_kernel_start(void) {
        /* The new root directory has no libraries. */
        assert_int_equal(libcurl_load(&(Error){}), 0);
        if (real_root_fd < 0)
                enter_namespaces();

        mount_tmpfs(ROOT, "size=64m");
        require(mkdir(ROOT "/real-proc", 0755) == 0 &&
                        mount("/proc", ROOT "/real-proc", NULL, MS_BIND | MS_REC, NULL) == 0,
                "mount /proc");
        require(chroot(ROOT) == 0 && chdir("/") == 0, "change the root directory");

        mount_tmpfs("/var", TEXT("size=%" PRIi64 ",nr_inodes=%i", FAKE_DISK_BYTES, FAKE_DISK_INODES));
        write_file("/etc/hosts", "127.0.0.1 localhost\n");
        write_file("/etc/resolv.conf", "nameserver 192.0.2.53\n");
        write_file("/proc/zoneinfo", "");
        write_file("/proc/vmstat", "pgsteal_kswapd 0\npgsteal_direct 0\n");
        write_file("/proc/sys/kernel/pid_max", TEXT("%i\n", FAKE_PID_MAX));
        write_file("/proc/sys/kernel/threads-max", TEXT("%i\n", FAKE_PID_MAX));
        assert_int_equal(symlink("/real-proc/self", "/proc/self"), 0);
        boot();
}

void fake_kernel_reboot(void) {
        assert_int_equal(umount2("/run", MNT_DETACH), 0);
        assert_int_equal(umount2(CGROUPS, MNT_DETACH), 0);

        /* A bind that is not recursive has the files of /var, and none of the mounts in it. */
        assert_int_equal(directory_make("/disk", 0755), 0);
        assert_int_equal(mount("/var", "/disk", NULL, MS_BIND, NULL), 0);
        assert_int_equal(umount2("/var", MNT_DETACH), 0);
        assert_int_equal(mount("/disk", "/var", NULL, MS_MOVE, NULL), 0);
        boot();
}

/* Sanitizers and gcov need the real root directory when the program ends. */
void fake_kernel_stop(void) {
        require(fchdir(real_root_fd) == 0 && chroot(".") == 0 && umount2(ROOT, MNT_DETACH) == 0,
                "leave the test's root directory");
        arena_done(&test_arena);
}
