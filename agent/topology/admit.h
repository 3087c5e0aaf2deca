/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives a pod's containers their CPUs and NUMA nodes, as the kubelet's CPU, memory and topology managers do
 * at admission. No I/O. */
#pragma once

#include "base/error.h"
#include "topology/assignments.h"
#include "topology/hints.h"

/* The devices of an extended resource that the pod asks for, if its plugin says where they are. */
typedef struct DeviceStock {
        const char *resource;
        NumaStockList stock;
        bool is_held; /* the pod has these devices already, and only they count as free */
} DeviceStock;
typedef ARRAY(DeviceStock) DeviceStockList;

typedef struct Rejection {
        const char *reason; /* the kubelet's, for the pod's status */
        Error error;
} Rejection;

/* Adds what the pod lacks. It keeps what it holds already, as far as that matches its spec. Returns 1 if
 * its CPUs or memory have changed. If the rest does not fit, returns -ENOSPC and changes nothing. Uses up
 * the devices' stock. */
int assignments_admit(Assignments *assignments, PodSpec *spec, DeviceStockList devices,
                      Rejection *rejection);

/* Frees the memory of the init containers before this container, which is about to be created. Returns
 * whether they had any. */
bool assignments_release_init_memory(Assignments *assignments, const PodSpec *spec,
                                     const ContainerSpec *container);
