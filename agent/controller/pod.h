/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pods that a workload's controller makes, with the names, labels and owners that they would have in a
 * cluster. */
#pragma once

#include "controller/sync.h"

/* The name's random part follows from the UID. NULL if the result is no valid pod. */
PodSpec *controlled_pod_new(const Workload *workload, const NewPod *request, const char *uid,
                            const char *node_name, usec_t now, Problems *problems);

/* The PersistentVolumeClaim for one of a StatefulSet's claim templates and one of its pods. */
json_t *stateful_set_make_claim(const Workload *workload, const ClaimTemplate *template,
                                const char *pod_name);
