/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives a pod's containers their CPUs and NUMA nodes, as the kubelet's CPU, memory and topology managers do
 * at admission. No I/O. */
#pragma once

#include "base/error.h"
#include "topology/assignments.h"
#include "topology/hints.h"

/* The devices of an extended resource that the pod asks for, if its plugin says where they are. */
typedef struct DeviceCapacity {
        const char *resource;
        NumaCapacityList capacity;
        bool is_held; /* the pod has these devices already, and only they count as free */
} DeviceCapacity;
typedef ARRAY(DeviceCapacity) DeviceCapacityList;

typedef struct AdmissionError {
        const char *reason; /* the kubelet's, for the pod's status */
        Error error;
} AdmissionError;

/* Adds what the pod lacks. It keeps what it holds already, as far as that matches its spec. Returns 1 if
 * its CPUs or memory have changed. If the rest does not fit, returns -ENOSPC and changes nothing. Lowers
 * the devices' free counts. */
int assignments_admit(Assignments *assignments, PodSpec *spec, DeviceCapacityList devices,
                      AdmissionError *rejection);

/* Frees the memory of the init containers before this container, which is about to be created. Returns
 * whether they had any. */
bool assignments_release_init_memory(Assignments *assignments, const PodSpec *spec,
                                     const ContainerSpec *container);
