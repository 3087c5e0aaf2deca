/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The provider of CPUs and NUMA nodes: the kubelet's CPU, memory and topology managers in one.
 * agent/topology makes the choices, and this keeps them on the disk.
 *
 * Each change of the assignments has a higher generation than the one before. A container that was given its
 * cpuset in some generation is on none of the CPUs that other containers had for themselves by then. */
#pragma once

#include "resource/provider.h"
#include "topology/assignments.h"

extern const ResourceProvider topology_provider;

/* Adds an error for each setting of the three managers that does not fit this machine. */
void topology_check_config(const Config *config, const Machine *machine, Problems *problems);

/* NULL while all three policies are none. */
const Assignments *topology_manager_assignments(const TopologyManager *manager);

/* What a container's cpuset.cpus and cpuset.mems should be. Either is NULL if keelet leaves it alone. */
typedef struct ContainerCpuset {
        const char *cpus, *mems;
} ContainerCpuset;
ContainerCpuset topology_manager_cpuset(const TopologyManager *manager, Arena *arena, const PodSpec *spec,
                                        const ContainerSpec *container);
/* The generation in which that cpuset last changed, or 0 if keelet leaves it alone. */
uint32_t topology_manager_cpuset_generation(const TopologyManager *manager, const PodSpec *spec,
                                            const ContainerSpec *container);
/* The latest generation; 0 if keelet leaves all cpusets alone. */
uint32_t topology_manager_generation(const TopologyManager *manager);

/* The ids of the NUMA nodes near which the container's devices should be. Empty for anywhere. */
CpuSet topology_manager_affinity(const TopologyManager *manager, const PodSpec *spec,
                                 const ContainerSpec *container);

/* Fails if an edited static pod would not get its CPUs and memory in place of the old one. */
int topology_manager_check_replacement(const TopologyManager *manager, const char *old_uid,
                                       const PodSpec *spec, Error *error);

/* A pod that does not fit waits for one that is stopping, and is not rejected. */
void topology_manager_note_stopping(TopologyManager *manager, const PodSpec *spec);
/* Frees the memory of the init containers before this one. */
void topology_manager_note_created(TopologyManager *manager, const PodSpec *spec,
                                   const ContainerSpec *container);

/* The body of the control socket's /v1/topology. NULL if the machine's topology cannot be read. */
json_t *topology_manager_report(const TopologyManager *manager, Error *error);
