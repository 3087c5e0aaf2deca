/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which images keelet has pulled, and so could pull again. Any other may have been loaded from a file. Each
 * is an empty file under /var/lib/keelet/pulled-images. */
#pragma once

#include "cri/cri.h"

/* A failure is ignored: the image is then never collected. */
void pulled_images_add(const char *id);
bool pulled_images_contains(const char *id);

/* Forgets the images that the runtime no longer has. */
void pulled_images_prune(const Cri__ListImagesResponse *present);
