/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/projected.h"

#include "base/file.h"
#include "volume/empty-dir.h"

static void locate(VolumeLocation *location) {
        location->read_only = location->selinux_relabel = true;
}

/* As with the kubelet, only a configMap volume is on the disk. */
static int set_up(const PodRecord *record, const VolumeSetup *setup, Error *error) {
        return empty_dir_create(record, setup,
                                FILE_PATH("%s/plugins/" PLUGIN_EMPTY_DIR "/wrapped_%s", record->directory,
                                          setup->volume->name),
                                /* use_tmpfs= */ setup->volume->type != VOLUME_CONFIG_MAP, error);
}

const VolumeOps projected_ops = { .locate = locate, .set_up = set_up, .tear_down = empty_dir_tear_down };
