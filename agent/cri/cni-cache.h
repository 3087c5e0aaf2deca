/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runtimes cache each sandbox's CNI result in files that they do not sync. If a power cut leaves such a file
 * empty, containerd 1.6 can neither stop nor remove the sandbox. Without the file, it can. */
#pragma once

#define CNI_CACHE "/var/lib/cni/results"

/* Removes the sandbox's cached results that are not valid JSON from the directory, normally CNI_CACHE. Call
 * it after StopPodSandbox or RemovePodSandbox has failed, so that the next try can succeed, and never during
 * that sandbox's RunPodSandbox. */
void cni_cache_drop_damaged(const char *directory, const char *sandbox_id);
