/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tracks what staticPodURL serves, as a SourceDirectory whose files are URLs without their secrets. It has
 * the configured URL, and any earlier one until the configured URL has served a good body. */
#pragma once

#include "standalone/directory.h"

/* Takes the result of a fetch: the body, or else why there is none. Returns whether a scan is needed. */
bool source_url_update(SourceDirectory *urls, const char *url, const Text *body, const char *failure,
                       Scan *scan);

/* Like source_directory_scan(), but fetches nothing. The configured URL may be NULL. */
int source_url_scan(SourceDirectory *urls, const char *url, Scan *scan, FileReports *ret_before);

/* Whether the last fetch gave a body that is in force, so that a pod which it lacks may be deleted. A stored
 * copy does not count, since a kubelet may have started pods from a later body. */
bool source_url_is_complete(const SourceDirectory *urls);
