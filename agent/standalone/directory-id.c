/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/directory-id.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/file.h"

void directory_id_done(DirectoryId *id) {
        free(id->mount_point);
        *id = (DirectoryId){};
}

int directory_id_read(const char *path, DirectoryId *ret) {
        _cleanup_free_ char *real = path ? realpath(path, NULL) : NULL;
        struct statx stx;
        char *mount_point = real;

        *ret = (DirectoryId){};
        if (!real || statx(AT_FDCWD, real, 0, STATX_INO | STATX_BTIME, &stx) < 0)
                return !path || errno == ENOENT || errno == ENOTDIR ? 0 : negative_errno();

        while (!streq(mount_point, "/") && !mount_exists(mount_point))
                mount_point = dirname(mount_point);
        return directory_id_copy(
                &(DirectoryId){
                        .inode = (int64_t) stx.stx_ino,
                        .birth_nsec = stx.stx_mask & STATX_BTIME
                                              ? stx.stx_btime.tv_sec * 1000000000 + stx.stx_btime.tv_nsec
                                              : 0,
                        .mount_point = mount_point,
                },
                ret);
}

int directory_id_copy(const DirectoryId *id, DirectoryId *copy) {
        copy->inode = id->inode;
        copy->birth_nsec = id->birth_nsec;
        return text_replace(&copy->mount_point, id->mount_point);
}

bool directory_ids_equal(const DirectoryId *a, const DirectoryId *b) {
        return a->mount_point && a->inode == b->inode && a->birth_nsec == b->birth_nsec &&
               streq(a->mount_point, b->mount_point);
}

json_t *directory_id_to_json(const DirectoryId *id) {
        return json_build((JsonMembers){
                { "inode", json_integer(id->inode) },
                { "birthNsec", json_integer(id->birth_nsec) },
                { "mountPoint", json_string(id->mount_point) },
        });
}

int directory_id_from_json(const json_t *json, DirectoryId *ret) {
        *ret = (DirectoryId){ json_get_integer(json, "inode"), json_get_integer(json, "birthNsec") };
        return text_replace(&ret->mount_point, json_get_string(json, "mountPoint"));
}
