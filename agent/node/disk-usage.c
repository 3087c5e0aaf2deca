/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/disk-usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/work.h"

/* A container decides how deep its tree is, and must not be able to use up keelet's descriptors. So below
 * this depth a directory is closed while its children are walked. */
#define OPEN_LEVELS 16
#define LINK_SLOTS_MAX (1U << 19)

typedef struct Level {
        DIR *directory; /* NULL while closed */
        uint64_t inode;
        long position;
} Level;

/* The hard-linked inodes that have been counted: a hash table, in which 0 is a free slot. */
typedef struct LinkSet {
        uint64_t *slots;
        size_t size, count;
} LinkSet;

typedef struct Walk {
        Level *levels;
        size_t depth, capacity;
        struct statx top;
        LinkSet links;
        DiskUsage use;
} Walk;

static uint64_t *link_slot(const LinkSet *set, uint64_t inode) {
        size_t index = (inode * UINT64_C(0x9e3779b97f4a7c15)) >> 32;

        while (set->slots[index % set->size] != 0 && set->slots[index % set->size] != inode)
                index++;
        return &set->slots[index % set->size];
}

static bool link_set_grow(LinkSet *set) {
        LinkSet larger = { .size = MAX(2 * set->size, 64), .count = set->count };

        if (larger.size > LINK_SLOTS_MAX || !(larger.slots = calloc(larger.size, sizeof(uint64_t))))
                return false;
        for (size_t i = 0; i < set->size; i++)
                if (set->slots[i] != 0)
                        *link_slot(&larger, set->slots[i]) = set->slots[i];
        free(set->slots);
        *set = larger;
        return true;
}

static void count(Walk *walk, const struct statx *file) {
        DiskUsage use = { (int64_t) file->stx_blocks * S_BLKSIZE, 1 };
        LinkSet *links = &walk->links;

        if (!S_ISDIR(file->stx_mode) && file->stx_nlink > 1) {
                if (links->size > 0 && *link_slot(links, file->stx_ino) != 0)
                        return;
                if (2 * links->count < links->size || link_set_grow(links)) {
                        *link_slot(links, file->stx_ino) = file->stx_ino;
                        links->count++;
                } else
                        use.bytes /= file->stx_nlink; /* the table is full, so each link counts a share */
        }
        walk->use = disk_usage_add(walk->use, use);
}

static bool stat_entry(int directory_fd, const char *name, struct statx *ret) {
        return statx(directory_fd, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
                     STATX_TYPE | STATX_INO | STATX_NLINK | STATX_BLOCKS, ret) == 0;
}

static bool is_on_top_device(const Walk *walk, const struct statx *file) {
        return file->stx_dev_major == walk->top.stx_dev_major &&
               file->stx_dev_minor == walk->top.stx_dev_minor;
}

/* NULL unless the name still leads to that inode. */
static DIR *open_directory(const Walk *walk, int directory_fd, const char *name, uint64_t inode) {
        _cleanup_close_ int fd = openat(directory_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct statx opened;
        DIR *directory;

        if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO, &opened) < 0 || opened.stx_ino != inode ||
            !is_on_top_device(walk, &opened))
                return NULL;
        directory = fdopendir(fd);
        if (directory)
                (void) TAKE_FD(fd);
        return directory;
}

static void descend(Walk *walk, int directory_fd, const char *name, uint64_t inode) {
        DIR *directory;

        if (walk->depth == walk->capacity) {
                Level *levels = reallocarray(walk->levels, 2 * walk->capacity + OPEN_LEVELS, sizeof(Level));

                if (!levels)
                        return;
                walk->levels = levels;
                walk->capacity = 2 * walk->capacity + OPEN_LEVELS;
        }

        directory = open_directory(walk, directory_fd, name, inode);
        if (!directory)
                return;
        if (walk->depth > OPEN_LEVELS) {
                Level *parent = &walk->levels[walk->depth - 1];

                parent->position = telldir(parent->directory);
                (void) closedir(TAKE_PTR(parent->directory));
        }
        walk->levels[walk->depth++] = (Level){ .directory = directory, .inode = inode };
}

/* If the tree was moved so that ".." leads elsewhere, the walk goes on from the deepest open level. */
static void ascend(Walk *walk) {
        DIR *finished = walk->levels[--walk->depth].directory;

        if (walk->depth > OPEN_LEVELS) {
                Level *parent = &walk->levels[walk->depth - 1];

                parent->directory = open_directory(walk, dirfd(finished), "..", parent->inode);
                if (parent->directory)
                        seekdir(parent->directory, parent->position);
                else
                        walk->depth = OPEN_LEVELS;
        }
        (void) closedir(finished);
}

static void visit(Walk *walk, int directory_fd, const char *name) {
        struct statx file;

        if (TEXT_IN(name, ".", "..") || !stat_entry(directory_fd, name, &file) ||
            !is_on_top_device(walk, &file) || (file.stx_attributes & STATX_ATTR_MOUNT_ROOT))
                return;
        count(walk, &file);
        if (S_ISDIR(file.stx_mode))
                descend(walk, directory_fd, name, file.stx_ino);
}

DiskUsage disk_usage_measure(const char *path, usec_t deadline) {
        Walk walk = {};

        if (!stat_entry(AT_FDCWD, path, &walk.top))
                return walk.use;
        count(&walk, &walk.top);
        descend(&walk, AT_FDCWD, path, walk.top.stx_ino);

        while (walk.depth > 0 && !work_is_cancelled() && clock_monotonic() < deadline) {
                DIR *directory = walk.levels[walk.depth - 1].directory;
                const struct dirent *entry = readdir(directory);

                if (entry)
                        visit(&walk, dirfd(directory), entry->d_name);
                else
                        ascend(&walk);
        }

        for (size_t i = 0; i < walk.depth; i++)
                if (walk.levels[i].directory)
                        (void) closedir(walk.levels[i].directory);
        free(walk.levels);
        free(walk.links.slots);
        return walk.use;
}
