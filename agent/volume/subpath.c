/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/subpath.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "api/pod/environment.h"
#include "base/file.h"
#include "base/text.h"
#include "base/work.h"
#include "volume/mount.h"

#define OPEN_TRIES 3
#define LOOKUP_TIMEOUT_USEC (20 * USEC_PER_SEC)
#define CANCEL_POLL_USEC (100 * USEC_PER_MSEC)

/* Fails if a variable in the expression has no value. Parses the expression as environment_expand() does. */
static int check_variables(Arena *arena, const char *text, const StringMap *environment, Error *error) {
        StringList missing = { .items = arena_new(arena, const char *, strlen(text)) };
        const char *list;

        for (const char *p = text; (p = strchr(p, '$')) && p[1] != '\0';) {
                const char *end = p[1] == '(' ? strchr(p, ')') : NULL;
                const char *name = end ? arena_printf(arena, "%.*s", (int) (end - p - 2), p + 2) : NULL;

                if (name && missing.items && isempty(string_map_get(environment, name)))
                        missing.items[missing.count++] = name;
                p = end ? end + 1 : p + 2;
        }
        if (arena->exhausted)
                return error_set(error, -ENOMEM, "%m");
        if (missing.count == 0)
                return 0;

        qsort(missing.items, missing.count, sizeof(char *), text_compare_items);
        list = missing.items[0];
        for (size_t i = 1; i < missing.count && list && strlen(list) < sizeof(error->message); i++)
                if (!streq(missing.items[i], missing.items[i - 1]))
                        list = arena_printf(arena, "%s, %s", list, missing.items[i]);
        return error_set(error, -EINVAL, "missing value for %s", strempty(list));
}

int subpath_of_mount(Arena *arena, const VolumeMount *mount, const StringMap *environment, const char **ret,
                     Error *error) {
        const char *expression = mount->sub_path_expression, *path = mount->sub_path;
        /* A variable may come from a Secret, so no message has what the expression expands to. */
        const char *written = isempty(expression) ? path : expression;

        if (!isempty(expression)) {
                int r = strlen(expression) < PATH_MAX
                                ? check_variables(arena, expression, environment, error)
                                : error_set(error, -ENAMETOOLONG, "subPathExpr: %m");

                if (r < 0)
                        return r;
                path = environment_expand(arena, environment, expression);
                if (!path)
                        return error_set(error, arena->exhausted ? -ENOMEM : -ENAMETOOLONG,
                                         "subPathExpr: %m");
        }

        if (path && path[0] == '/')
                return error_set(error, -EINVAL, "error SubPath `%s` must not be an absolute path", written);
        if (path && path_goes_up(path))
                return error_set(error, -EINVAL, "unable to provision SubPath `%s`: must not contain '..'",
                                 written);

        *ret = isempty(path) ? NULL : path;
        return 0;
}

static int open_beneath(int directory_fd, const char *path, unsigned flags) {
        struct open_how how = { .flags = flags | O_CLOEXEC,
                                .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };
        int fd = (int) syscall(SYS_openat2, directory_fd, path, &how, sizeof(how));

        return fd >= 0 ? fd : errno == ELOOP ? -EXDEV : negative_errno();
}

static int open_or_make(int directory_fd, const char *name, mode_t mode) {
        _cleanup_close_ int fd = -EBADF;

        if (mkdirat(directory_fd, name, mode) < 0)
                return errno == EEXIST ? open_beneath(directory_fd, name, O_PATH) : negative_errno();

        fd = open_beneath(directory_fd, name, O_RDONLY | O_DIRECTORY);
        if (fd >= 0 && fchmod(fd, mode) < 0)
                return negative_errno();
        return TAKE_FD(fd);
}

/* Both paths are canonical. Returns NULL if path is not inside root. */
static const char *relative_to(const char *root, const char *path) {
        const char *rest = streq(root, "/") ? path : startswith(path, root);

        if (streq(root, path))
                return ".";
        return rest && rest[0] == '/' ? rest + 1 : NULL;
}

/* Resolves symbolic links against the host's root, as the kubelet does, so an absolute link that ends inside
 * the volume works. The resolved path is not trusted: it is then opened from the volume's root, following no
 * link. */
static int open_once(const char *root, int root_fd, mode_t mode, const char *subpath) {
        char whole[PATH_MAX], existing[PATH_MAX], resolved[PATH_MAX], *rest;
        _cleanup_close_ int fd = -EBADF;
        const char *inside;

        if (TEXT_FORMAT(whole, "%s/%s", root, subpath) < 0)
                return -ENAMETOOLONG;
        memcpy(existing, whole, strlen(whole) + 1);
        while (!realpath(existing, resolved)) {
                if (strlen(existing) <= strlen(root))
                        return negative_errno();
                *strrchr(existing, '/') = '\0';
        }

        inside = relative_to(root, resolved);
        fd = inside ? open_beneath(root_fd, inside, O_PATH) : -EXDEV;

        rest = whole + strlen(existing);
        for (const char *name; fd >= 0 && (name = strsep(&rest, "/"));)
                if (!isempty(name)) {
                        _cleanup_close_ int parent_fd = TAKE_FD(fd);

                        fd = open_or_make(parent_fd, name, mode);
                }
        return TAKE_FD(fd);
}

int subpath_open(const char *volume, const char *subpath) {
        _cleanup_free_ char *root = realpath(volume, NULL);
        _cleanup_close_ int root_fd = root ? open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) : -EBADF;
        struct stat st;
        int fd = -ENOENT;

        if (!root || root_fd < 0 || fstat(root_fd, &st) < 0)
                return negative_errno();

        /* An update of a ConfigMap deletes the directory that its links led to a moment ago. */
        for (int i = 0; i < OPEN_TRIES && (fd == -ENOENT || fd == -EXDEV); i++)
                fd = open_once(root, root_fd, st.st_mode & ALLPERMS, subpath);
        return fd;
}

/* A look-up in a volume whose server is dead blocks, so it runs on a thread of its own that can be
 * abandoned. The thread holds a lock until it ends, or every retry would add one more blocked thread. */
typedef struct Lookup {
        atomic_uint n_ref;
        char *volume, *subpath;
        int lock_fd;

        int fd; /* or a negative errno */
        bool is_directory;
} Lookup;

static Lookup *lookup_unref(Lookup *lookup) {
        if (--lookup->n_ref > 0)
                return NULL;

        safe_close(lookup->fd);
        safe_close(lookup->lock_fd);
        free(lookup->volume);
        free(lookup->subpath);
        return mfree(lookup);
}
DEFINE_CLEANUP(Lookup *, lookup_unref)

static void *look_up(void *userdata) {
        Lookup *lookup = userdata;
        struct stat st;

        lookup->fd = subpath_open(lookup->volume, lookup->subpath);
        lookup->is_directory = lookup->fd >= 0 && fstat(lookup->fd, &st) == 0 && S_ISDIR(st.st_mode);
        return lookup_unref(lookup);
}

static int lookup_lock(Lookup *lookup, const char *target) {
        const FilePath directory = file_path("%.*s", (int) (strrchr(target, '/') - target), target);
        int r = directory_make(directory.text, 0750);

        if (r < 0)
                return r;
        lookup->lock_fd = open(directory.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (lookup->lock_fd < 0 || flock(lookup->lock_fd, LOCK_EX | LOCK_NB) < 0)
                return errno == EWOULDBLOCK ? -ETIMEDOUT : negative_errno();
        return 0;
}

static int lookup_run(Lookup *lookup) {
        usec_t deadline = clock_monotonic() + LOOKUP_TIMEOUT_USEC;
        pthread_t thread;
        int r;

        lookup->n_ref++;
        r = pthread_create(&thread, NULL, look_up, lookup);
        if (r != 0) {
                lookup->n_ref--;
                return -r;
        }

        while (clock_monotonic() < deadline && !work_is_cancelled()) {
                usec_t until = clock_monotonic() + CANCEL_POLL_USEC;
                const struct timespec time = { until / USEC_PER_SEC, until % USEC_PER_SEC * 1000 };

                if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &time) == 0)
                        return MIN(lookup->fd, 0);
        }
        (void) pthread_detach(thread);
        return -ETIMEDOUT;
}

/* Makes the mount point anew, since the subpath may have been a file last time and a directory now, or the
 * reverse. */
static int make_target(const char *target, bool is_directory) {
        _cleanup_close_ int fd = -EBADF;

        if (remove(target) < 0 && errno != ENOENT)
                return negative_errno();
        if (is_directory)
                return directory_make(target, 0750);

        fd = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
        return fd < 0 ? negative_errno() : 0;
}

int subpath_bind(const char *volume, const char *subpath, const char *target, Error *error) {
        _cleanup_(lookup_unrefp) Lookup *lookup = NEW(Lookup, .n_ref = 1, .lock_fd = -EBADF, .fd = -EBADF);
        int r;

        if (!lookup)
                return error_set(error, -ENOMEM, "%m");

        r = text_replace(&lookup->volume, volume)
                    ?: text_replace(&lookup->subpath, subpath)
                    ?: lookup_lock(lookup, target) ?: lookup_run(lookup);
        if (r == -EXDEV)
                return error_set(error, r, "a symbolic link in it leads outside the volume, or nowhere");
        if (r == -ETIMEDOUT)
                return error_set(error, r, "the volume does not answer; check its server");
        if (r < 0)
                return error_set(error, r, "%m");

        r = mount_detach(target, error) ?: make_target(target, lookup->is_directory) ?: mount_bind(lookup->fd, target);
        return r < 0 ? error_set(error, r, "cannot bind it: %m") : 0;
}
