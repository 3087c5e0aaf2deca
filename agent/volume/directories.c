/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/directories.h"

#include "base/file.h"

static int visit(const char *top, bool is_device, VolumeDirectoryHandler handler, void *userdata) {
        _cleanup_(names_done) Names plugins = {};
        int r = directory_list(top, &plugins);

        if (r < 0)
                return r == -ENOTDIR ? 0 : r;
        FOREACH_ITEM(plugin, plugins) {
                _cleanup_(names_done) Names names = {};
                int k = directory_list(FILE_PATH("%s/%s", top, *plugin), &names);

                r = r ?: k;
                FOREACH_ITEM(name, names)
                        handler(userdata,
                                &(VolumeDirectory){ *plugin, *name,
                                                    FILE_PATH("%s/%s/%s", top, *plugin, *name), is_device });
        }
        return r;
}

int volume_directories_visit(const char *root_dir, const char *uid, VolumeDirectoryHandler handler,
                             void *userdata) {
        int r = visit(FILE_PATH("%s/pods/%s/volumes", root_dir, uid), /* is_device= */ false, handler,
                      userdata),
            k = visit(FILE_PATH("%s/pods/%s/volumeDevices", root_dir, uid), /* is_device= */ true, handler,
                      userdata);

        return r ?: k;
}
