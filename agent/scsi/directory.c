/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/directory.h"

#include "base/text.h"
#include "scsi/names.h"
#include "volume/mount.h"

int scsi_directory_make(const ScsiVolume *volume, Error *error) {
        int r = directory_make(volume->directory, 0750);

        return r < 0 ? error_set(error, r, "cannot create %s: %m", volume->directory) : 0;
}

int scsi_directory_remove(const ScsiVolume *volume, Error *error) {
        /* file_replace() leaves the first file if it is interrupted. */
        int r = entry_remove(FILE_PATH("%s/" ISCSI_DATA_FILE ".new", volume->directory), error)
                        ?: entry_remove(FILE_PATH("%s/" ISCSI_DATA_FILE, volume->directory), error)
                        ?: entry_remove(volume->directory, error);

        if (r >= 0 && volume->kind == SCSI_ISCSI)
                (void) rmdir(FILE_PATH("%.*s", (int) (scsi_base_name(volume->directory) - volume->directory),
                                       volume->directory));
        return r;
}

int scsi_directory_replace(const ScsiVolume *volume, Error *error) {
        const FilePath data = file_path("%s/" ISCSI_DATA_FILE, volume->directory);
        _cleanup_free_ char *text = NULL;
        int r = file_read(data.text, MIB, &text, NULL), k;

        if (r < 0 && r != -ENOENT)
                return error_set(error, r, "cannot read %s: %m", data.text);

        r = scsi_directory_remove(volume, error);
        r = scsi_directory_make(volume, error) ?: r;
        k = text ? file_replace(data.text, text) : 0;
        return r >= 0 && k < 0 ? error_set(error, k, "cannot write %s: %m", data.text) : r;
}

/* Adds the entries that are this many levels below the prefix, which is empty or ends with a slash. */
static int add_handles(Arena *arena, const char *top, const char *prefix, unsigned depth,
                       StringList *handles) {
        _cleanup_(names_done) Names names = {};
        int r = directory_list(FILE_PATH("%s/%s", top, prefix), &names);

        FOREACH_ITEM(name, names) {
                const FilePath path = file_path("%s%s/", prefix, *name);

                if (streq(path.text, SCSI_BLOCK_PREFIX))
                        r = add_handles(arena, top, path.text, depth, handles) ?: r;
                else if (depth > 1)
                        r = add_handles(arena, top, path.text, depth - 1, handles) ?: r;
                else
                        string_list_append(arena, handles, FILE_PATH("%s%s", prefix, *name));
        }
        return r == -ENOTDIR ? 0 : r;
}

int scsi_list_handles(Arena *arena, ScsiKind kind, const char *plugin_directory, StringList *ret) {
        *ret = (StringList){};
        return add_handles(arena, plugin_directory, "", kind == SCSI_ISCSI ? 2 : 1, ret)
                       ?: arena->exhausted ? -ENOMEM
                                           : 0;
}
