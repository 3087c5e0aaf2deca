/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-scsi.h"

#include <sys/mount.h>

#include "base/text.h"
#include "fake-clock.h"
#include "scsi/volume.h"

DECLARE_FAKE(scsi_volume_stage);
DECLARE_FAKE(scsi_volume_unstage);

FakeScsi fake_scsi;

int FAKE(scsi_volume_stage)(const ScsiVolume *volume, const Storage *storage, const char *name,
                            bool read_only, const DataObject *secret, Error *error) {
        const DataItem *password = secret ? data_object_find(secret, "node.session.auth.password") : NULL;

        if (mount_exists(volume->directory))
                return 0;
        if (directory_make(volume->directory, 0750) < 0 ||
            mount("disk", volume->directory, "tmpfs", 0, NULL) < 0)
                return error_set(error, negative_errno(), "%m");

        if (password)
                (void) TEXT_FORMAT(fake_scsi.password, "%s", password->data);
        fake_scsi.n_mounted++;
        return 0;
}

int FAKE(scsi_volume_unstage)(const ScsiVolume *volume, Error *error) {
        fake_scsi.n_unmounted += umount(volume->directory) == 0;
        return fake_scsi.is_busy ? error_set(error, -EBUSY, "%m") : scsi_directory_remove(volume, error);
}
