/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes the files in which sysfs describes a machine's CPUs and NUMA nodes. */
#pragma once

#include "base/macro.h"

/* As on x86, the first threads of all cores are numbered before the second ones. */
typedef struct FakeTopology {
        int n_sockets, n_nodes, n_caches, n_cores, n_threads; /* all but the last are of the whole machine */
        int64_t node_bytes, node_hugepages;                   /* the pages are of 2 MiB */
} FakeTopology;

/* Neighbouring pairs of nodes are closer than others: 0 and 3, 1 and 2, 4 and 7, and so on. */
void fake_topology_write(const char *directory, const FakeTopology *shape);
