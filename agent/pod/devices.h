/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's dealings with the node's devices. They take no step's turn, because a driver may take long. */
#pragma once

#include "pod/pod.h"

/* Takes a pod that awaits or releases devices as far as it can go. Returns when to call it again, if
 * nothing happens before. */
usec_t pod_tend_devices(Pod *pod);

void pod_cancel_device_fetch(Pod *pod);
