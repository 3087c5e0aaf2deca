/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes and inspects files, for tests that run IN_SCRATCH_DIRECTORY(). */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "helpers.h"

static inline void make_directory(const char *path, mode_t mode) {
        expect_int(path, directory_make(path, mode), 0);
}

static inline void make_empty_file(const char *path, mode_t mode) {
        _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

        expect_int(path, fchmod(fd, mode), 0);
}

static inline void make_link(const char *path, const char *target) {
        expect_int(path, symlink(target, path), 0);
}

/* All zero if there is no such file. */
static inline struct stat status_of(const char *path) {
        struct stat st;

        return lstat(path, &st) < 0 ? (struct stat){} : st;
}

#define expect_mode(path, mode) expect_int(path, status_of(path).st_mode, mode)
