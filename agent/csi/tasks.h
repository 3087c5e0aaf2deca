/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tasks of each CsiAction; see operation.h. */
#pragma once

#include "csi/operation.h"

/* staging.c */
extern CsiTask *const csi_stage_tasks[], *const csi_unstage_tasks[];
/* Fails unless the volume's VolumeAttachment is in force, and sets operation->publish_context. */
CsiTask csi_task_get_attachment;
CsiTask csi_task_mark_staged, csi_task_mark_unstaged;

/* publishing.c */
extern CsiTask *const csi_publish_tasks[], *const csi_unpublish_tasks[];
/* Runs csi_target_release(). */
CsiTask csi_task_release_target;
CsiTask csi_task_mark_published, csi_task_mark_unpublished;

/* expansion.c */
extern CsiTask *const csi_expand_tasks[];

/* stats.c */
extern CsiTask *const csi_stats_tasks[];

/* in-tree.c */
extern CsiTask *const in_tree_stage_tasks[],
        *const in_tree_unstage_tasks[], *const in_tree_publish_tasks[], *const in_tree_unpublish_tasks[];
