/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Loads the image archives in a directory into containerd, for a node that has no cluster and no registry.
 * CRI has no call for that, so this runs ctr. Each archive is loaded once after each boot, and again when it
 * changes. */
#pragma once

#include "standalone/internal.h"

#define IMAGE_ARCHIVES_DIR KEELET_STATE_DIR "/images"

typedef struct ImageArchives ImageArchives;

/* NULL when out of memory. */
ImageArchives *image_archives_new(const Standalone *owner);
ImageArchives *image_archives_free(ImageArchives *archives);

/* Call it when the runtime may have become ready. */
void image_archives_resume(ImageArchives *archives);

void image_archives_find_problems(const ImageArchives *archives, Problems *problems);
