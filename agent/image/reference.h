/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of images: [REGISTRY/]PATH[:TAG][@DIGEST]. */
#pragma once

#include "base/macro.h"

/* By the grammar of github.com/distribution/reference, as the kubelet applies it. An API server accepts any
 * text, so a container with an invalid name waits as InvalidImageName. */
bool image_reference_is_valid(const char *image);
