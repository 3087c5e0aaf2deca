/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The assignments as people and programs are shown them. docs/reference/control.md describes the JSON. */
#pragma once

#include "base/error.h"
#include "topology/assignments.h"

/* The body of the control socket's /v1/topology. NULL when out of memory. */
json_t *topology_report(const Assignments *assignments);

/* A container's CPUs and NUMA nodes, or NULL if it holds neither. */
json_t *container_assignment_to_json(const Assignments *assignments, const ContainerAssignment *container);

/* Adds a sentence to the error's message, with what each NUMA node has free. */
void topology_describe_free(const Assignments *assignments, Error *error);
