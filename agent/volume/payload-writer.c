/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Nothing is synced: a file that a power cut damaged differs from the payload, and so is written again. Each
 * path component below the volume's directory is opened separately, with O_NOFOLLOW. */
#include "volume/payload-writer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define DATA_LINK "..data"
#define NEW_DATA_LINK "..data_tmp"

typedef struct Name {
        char text[NAME_MAX + 1];
} Name;

typedef struct LinkTarget {
        char text[sizeof(DATA_LINK "/") + NAME_MAX];
} LinkTarget;

typedef struct Writer {
        const char *path;
        int fd;
        Payload payload;
        gid_t group;
        mode_t directory_mode;
        Error *error;

        Name current; /* the version that ..data names; empty if none */
        bool changed, replaced;
} Writer;

static int fail(const Writer *writer, int code, const char *verb, const char *name) {
        return error_set(writer->error, code, "cannot %s %s in %s: %m", verb, name, writer->path);
}

static int open_directory(int parent_fd, const char *name) {
        int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        return fd < 0 ? negative_errno() : fd;
}

static int open_listing(int directory_fd, DIR **ret) {
        _cleanup_close_ int fd = open_directory(directory_fd, ".");

        if (fd < 0)
                return fd;
        *ret = fdopendir(fd);
        if (!*ret)
                return negative_errno();
        (void) TAKE_FD(fd);
        return 0;
}

static const char *next_name(DIR *listing) {
        for (const struct dirent *entry; (entry = readdir(listing));)
                if (!TEXT_IN(entry->d_name, ".", ".."))
                        return entry->d_name;
        return NULL;
}

/* The first component of a path. */
static int first_name(const char *path, Name *ret) {
        return TEXT_FORMAT(ret->text, "%.*s", (int) strcspn(path, "/"), path);
}

/* -EINVAL if the name is not a symbolic link. A target that is too long to be keelet's reads as empty. */
static int read_link(int directory_fd, const char *name, LinkTarget *ret) {
        ssize_t length = readlinkat(directory_fd, name, ret->text, sizeof(ret->text));

        if (length < 0)
                return negative_errno();
        ret->text[(size_t) length < sizeof(ret->text) ? length : 0] = '\0';
        return 0;
}

static uid_t owner_of(const PayloadFile *file) {
        return file->owner >= 0 ? (uid_t) file->owner : geteuid();
}

static int set_access(const Writer *writer, int fd, uid_t owner, mode_t mode) {
        return fchown(fd, owner, writer->group) < 0 || fchmod(fd, mode) < 0 ? negative_errno() : 0;
}

static bool has_access(const Writer *writer, const struct stat *st, uid_t owner, mode_t mode) {
        return st->st_uid == owner && st->st_gid == writer->group && (st->st_mode & 07777) == mode;
}

/* Opens a directory of a version, the first time that a walk meets it. */
typedef int Enter(const Writer *writer, int parent_fd, const char *name, void *userdata);

/* Opens the directory that holds a file. Calls enter for each directory that is not on the previous file's
 * path. */
static int open_parent(const Writer *writer, int version_fd, const PayloadFile *file, Enter *enter,
                       void *userdata) {
        _cleanup_close_ int fd = open_directory(version_fd, ".");
        const char *before = file > writer->payload.items ? file[-1].path : "";

        for (const char *rest = file->path, *slash; fd >= 0 && (slash = strchr(rest, '/'));
             rest = slash + 1) {
                _cleanup_close_ int parent_fd = TAKE_FD(fd);
                bool is_new = strncmp(before, file->path, (size_t) (slash + 1 - file->path)) != 0;
                Name name;

                if (first_name(rest, &name) < 0)
                        return -ENAMETOOLONG;
                fd = is_new ? enter(writer, parent_fd, name.text, userdata)
                            : open_directory(parent_fd, name.text);
        }
        return TAKE_FD(fd);
}

/* userdata counts the directory entries that have not been matched with the payload yet. */
static int enter_to_compare(const Writer *writer, int parent_fd, const char *name, void *userdata) {
        _cleanup_close_ int fd = open_directory(parent_fd, name);
        _cleanup_(closedirp) DIR *listing = NULL;
        size_t *n_unmatched = userdata;
        struct stat st;

        if (fd < 0 || fstat(fd, &st) < 0 || !has_access(writer, &st, geteuid(), writer->directory_mode) ||
            open_listing(fd, &listing) < 0)
                return -ESTALE;

        --*n_unmatched;
        while (next_name(listing))
                ++*n_unmatched;
        return TAKE_FD(fd);
}

static bool file_matches(const Writer *writer, int parent_fd, const PayloadFile *file) {
        _cleanup_close_ int fd = -EBADF;
        const char *name = basename(file->path);
        bool same = true;
        char buffer[4096];
        struct stat st;

        /* Checked before opening, which has effects of its own on devices and pipes. */
        if (fstatat(parent_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(st.st_mode) ||
            !has_access(writer, &st, owner_of(file), file->mode) || (size_t) st.st_size != file->size)
                return false;

        fd = openat(parent_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
                return false;
        for (size_t done = 0; same && done < file->size;) {
                ssize_t n = read(fd, buffer, MIN(sizeof(buffer), file->size - done));

                same = n > 0 && memcmp(buffer, file->data + done, (size_t) n) == 0;
                done += (size_t) n;
        }
        explicit_bzero(buffer, sizeof(buffer));
        return same;
}

/* Whether the current version equals the payload. A file that cannot be read counts as different. */
static bool current_matches(const Writer *writer) {
        size_t n_unmatched = 1; /* the version itself */
        _cleanup_close_ int version_fd =
                enter_to_compare(writer, writer->fd, writer->current.text, &n_unmatched);

        if (version_fd < 0)
                return false;
        FOREACH_ITEM(file, writer->payload) {
                _cleanup_close_ int fd =
                        open_parent(writer, version_fd, file, enter_to_compare, &n_unmatched);

                if (fd < 0 || !file_matches(writer, fd, file))
                        return false;
                n_unmatched--;
        }
        return n_unmatched == 0;
}

static int enter_to_create(const Writer *writer, int parent_fd, const char *name, void *userdata) {
        _cleanup_close_ int fd =
                mkdirat(parent_fd, name, 0700) < 0 ? negative_errno() : open_directory(parent_fd, name);
        int r = fd < 0 ? fd : set_access(writer, fd, geteuid(), writer->directory_mode);

        return r < 0 ? r : TAKE_FD(fd);
}

static int create_file(const Writer *writer, int parent_fd, const PayloadFile *file) {
        _cleanup_close_ int fd = openat(parent_fd, basename(file->path),
                                        O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);

        if (fd < 0)
                return negative_errno();
        return stream_write(fd, file->data, file->size)
                       ?: set_access(writer, fd, owner_of(file), file->mode);
}

static int create_version(const Writer *writer, Name *ret) {
        _cleanup_close_ int version_fd = -EEXIST;
        usec_t now = clock_realtime();
        time_t seconds = (time_t) (now / USEC_PER_SEC);
        char date[32];
        struct tm tm;

        if (!gmtime_r(&seconds, &tm) || strftime(date, sizeof(date), "%Y_%m_%d_%H_%M_%S", &tm) == 0)
                return fail(writer, -EOVERFLOW, "name", "a version");
        for (unsigned serial = (unsigned) (now % USEC_PER_SEC) * 1000; version_fd == -EEXIST; serial++) {
                (void) TEXT_FORMAT(ret->text, "..%s.%09u", date, serial);
                version_fd = enter_to_create(writer, writer->fd, ret->text, NULL);
        }
        if (version_fd < 0)
                return fail(writer, version_fd, "create", ret->text);

        FOREACH_ITEM(file, writer->payload) {
                _cleanup_close_ int fd = open_parent(writer, version_fd, file, enter_to_create, NULL);
                int r = fd < 0 ? fd : create_file(writer, fd, file);

                if (r < 0)
                        return fail(writer, r, "write", file->path);
        }
        return 0;
}

static int remove_entry(Writer *writer, const char *name) {
        int r = directory_remove(FILE_PATH("%s/%s", writer->path, name));

        writer->changed = true;
        return r < 0 ? fail(writer, r, "remove", name) : 0;
}

static int link_name(Writer *writer, const char *name) {
        LinkTarget wanted, found;
        int r;

        (void) TEXT_FORMAT(wanted.text, DATA_LINK "/%s", name);
        r = read_link(writer->fd, name, &found);
        if (r == -EINVAL || (r >= 0 && streq(found.text, wanted.text)))
                return 0;

        writer->changed = true;
        if ((r >= 0 && unlinkat(writer->fd, name, 0) < 0) || symlinkat(wanted.text, writer->fd, name) < 0)
                return fail(writer, negative_errno(), "link", name);
        return 0;
}

static int link_names(Writer *writer) {
        FOREACH_ITEM(file, writer->payload) {
                Name name;
                int r;

                r = first_name(file->path, &name);
                r = r < 0 ? fail(writer, r, "link", file->path) : link_name(writer, name.text);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int compare_with_first_name(const void *name, const void *file) {
        const char *path = ((const PayloadFile *) file)->path, *rest = startswith(path, name);

        return rest && *rest == '/' ? 0 : payload_path_compare(name, path);
}

static bool is_stale_link(const Writer *writer, const char *name) {
        LinkTarget target;

        return !startswith(name, "..") && read_link(writer->fd, name, &target) >= 0 &&
               (writer->payload.count == 0 || !bsearch(name, writer->payload.items, writer->payload.count,
                                                       sizeof(PayloadFile), compare_with_first_name));
}

/* An old or unfinished version, ..data_tmp, or a ..data that leads to no version. */
static bool is_garbage(const Writer *writer, const char *name) {
        if (streq(name, DATA_LINK))
                return isempty(writer->current.text);
        return startswith(name, "..") && !streq(name, writer->current.text);
}

static int remove_each(Writer *writer, bool (*unwanted)(const Writer *writer, const char *name)) {
        _cleanup_(closedirp) DIR *listing = NULL;
        int r = open_listing(writer->fd, &listing);

        if (r < 0)
                return fail(writer, r, "list", "the files");
        for (const char *name; r >= 0 && (name = next_name(listing));)
                if (unwanted(writer, name))
                        r = remove_entry(writer, name);
        return r;
}

static int find_current(Writer *writer) {
        LinkTarget target;
        int r = read_link(writer->fd, DATA_LINK, &target);

        if (r < 0)
                return r == -ENOENT || r == -EINVAL ? 0 : fail(writer, r, "read", DATA_LINK);
        if (startswith(target.text, "..") && !strchr(target.text, '/') &&
            !TEXT_IN(target.text, "..", DATA_LINK, NEW_DATA_LINK))
                (void) first_name(target.text, &writer->current);
        return 0;
}

/* New names are linked before ..data is swapped, and stale ones are removed afterwards. Such links dangle
 * meanwhile, so for open() every name appears, changes or disappears at the same instant. */
static int publish(Writer *writer) {
        Name version;
        int r = create_version(writer, &version) ?: link_names(writer);

        if (r < 0)
                return r;

        if (symlinkat(version.text, writer->fd, NEW_DATA_LINK) < 0 ||
            renameat(writer->fd, NEW_DATA_LINK, writer->fd, DATA_LINK) < 0)
                return fail(writer, negative_errno(), "replace", DATA_LINK);
        writer->replaced = !isempty(writer->current.text);
        writer->current = version;
        writer->changed = true;
        return 0;
}

/* Only adds bits to the mode that the volume's directory was created with. */
static int share_with_group(Writer *writer) {
        const mode_t wanted = S_ISGID | 0550;
        struct stat st;
        int r = fstat(writer->fd, &st) < 0 ? negative_errno() : 0;

        if (r >= 0 && (st.st_gid != writer->group || (st.st_mode & wanted) != wanted)) {
                writer->changed = true;
                r = set_access(writer, writer->fd, st.st_uid, (st.st_mode & 07777) | wanted);
        }
        return r < 0 ? error_set(writer->error, r, "cannot give %s to fsGroup: %m", writer->path) : 0;
}

static int update(Writer *writer) {
        /* Leftovers are removed first, since they may take up the space that the new version needs. */
        int r = find_current(writer) ?: remove_each(writer, is_garbage);

        if (r < 0)
                return r;

        r = current_matches(writer) ? link_names(writer) : publish(writer);
        if (r < 0) {
                Error first = *writer->error;

                (void) remove_each(writer, is_garbage);
                *writer->error = first;
                return r;
        }

        r = remove_each(writer, is_stale_link);
        if (r < 0)
                return r;
        if (writer->replaced)
                (void) usleep(PAYLOAD_GRACE_USEC);
        return remove_each(writer, is_garbage);
}

int payload_write(const char *directory, const Payload *payload, OptionalInt fs_group, Error *error) {
        _cleanup_close_ int fd = open_directory(AT_FDCWD, directory);
        Writer writer = {
                .path = directory,
                .fd = fd,
                .payload = *payload,
                .group = fs_group.set ? (gid_t) fs_group.value : getegid(),
                .directory_mode = fs_group.set ? S_ISGID | 0755 : 0755,
                .error = error,
        };
        int r;

        if (fd < 0)
                return error_set(error, fd, "cannot open %s: %m", directory);

        r = payload_check(payload, error);
        if (r >= 0 && fs_group.set)
                r = share_with_group(&writer);
        if (r >= 0)
                r = update(&writer);
        return r < 0 ? r : writer.changed;
}
