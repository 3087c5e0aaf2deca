/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tasks of each CsiAction; see operation.h. */
#pragma once

#include "csi/operation.h"

/* staging.c */
extern CsiTask *const csi_stage_tasks[], *const csi_unstage_tasks[];
/* Fails unless the volume's VolumeAttachment is in force, and sets operation->publish_context. */
CsiTask csi_task_get_attachment;

/* publishing.c */
extern CsiTask *const csi_publish_tasks[], *const csi_unpublish_tasks[];

/* expansion.c */
extern CsiTask *const csi_expand_tasks[];

/* stats.c */
extern CsiTask *const csi_stats_tasks[];
