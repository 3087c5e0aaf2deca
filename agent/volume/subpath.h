/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parts of volumes. A workload writes the symbolic links in its volume, and can change them at any moment.
 */
#pragma once

#include "base/error.h"

/* Returns a descriptor of something inside the volume. What is missing of the path is created, as
 * directories of the volume's mode. -EXDEV for a link that leads outside or nowhere. */
int subpath_open(const char *volume, const char *subpath);

/* Binds it on target, in place of whatever is bound there. Run it as Work. It gives up on a volume that does
 * not answer. The message names no path, since it is for the pod's owner. */
int subpath_bind(const char *volume, const char *subpath, const char *target, Error *error);
