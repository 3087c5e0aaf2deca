/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runtimes keep what CNI gave each sandbox in files that they do not sync. While a power cut has left one of
 * them empty, containerd 1.6 can neither stop nor remove that sandbox. It manages without the file. */
#pragma once

#define CNI_CACHE "/var/lib/cni/results"

/* Removes the sandbox's files that are not JSON. The runtime must not be setting the sandbox up. */
void cni_cache_drop_damaged(const char *directory, const char *sandbox_id);
