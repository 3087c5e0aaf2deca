/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rebuilds the table of CSI volumes from the files that keelet or a kubelet has left; see files.h. */
#pragma once

#include "csi/table.h"

/* Adds each volume as uncertain. A damaged file gets a warning. Blocks on the disk. */
int csi_table_reconstruct(CsiTable *table, const char *root_dir);
