/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells when a pull has stalled. CRI reports no progress, so this goes by containerd's unfinished downloads,
 * and with any other runtime by time alone. */
#pragma once

#include "base/timer.h"
#include "cri/image-store.h"

typedef struct PullDeadline PullDeadline;

/* Calls on_stalled once, when nothing has been downloaded for the timeout. The handler may free the
 * deadline. NULL when out of memory. */
PullDeadline *pull_deadline_new(sd_event *event, const ImageStore *store, usec_t timeout,
                                Callback on_stalled, void *userdata);
PullDeadline *pull_deadline_free(PullDeadline *deadline);
