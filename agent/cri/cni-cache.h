/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runtimes cache each sandbox's CNI result in files that they do not sync. If a power cut leaves such a file
 * empty, containerd 1.6 can neither stop nor remove the sandbox. Without the file, it can. */
#pragma once

#define CNI_CACHE "/var/lib/cni/results"

/* Removes the sandbox's files that are not JSON. The runtime must not be setting the sandbox up. */
void cni_cache_drop_damaged(const char *directory, const char *sandbox_id);
