/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's own registry credentials, from the files in which the kubelet looks for them. */
#pragma once

#include "image/registry-auth.h"

/* Appends the credentials that match the image, in the arena. They come from the first usable file, which is
 * read again each time. The problem's message is empty, or says why a file was skipped, without quoting it.
 * Fails only for lack of memory. */
int node_credentials_append(Arena *arena, const char *root_dir, const char *image,
                            RegistryCredentials *credentials, Error *problem);
