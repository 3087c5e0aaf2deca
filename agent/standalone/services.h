/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Services of a node without a cluster: stores their addresses, and keeps the kernel's rules and the
 * pods' /etc/hosts in step with the pods. A node that has never had a Service loads and touches nothing. */
#pragma once

#include "proxy/endpoints.h"
#include "proxy/table.h"
#include "standalone/internal.h"

typedef struct Services Services;

/* Loads the stored addresses. NULL when out of memory. */
Services *services_new(const Standalone *owner);
Services *services_free(Services *services);

const ServiceTable *services_table(const Services *services);
/* For the containers' variables. */
const ServiceList *services_list(const Services *services);

/* All that the Services know of a static pod. The address is empty if the pod has none of IPv4. */
AddressedPod services_describe_pod(const Pod *pod);

/* Call it when the policy or the configuration has changed. */
int services_apply_policy(Services *services);
/* Call it when a pod may have changed. -EAGAIN while adopted pods have no status yet. */
int services_sync(Services *services);

/* Since when the kernel has had the rules of the last sync. Monotonic, and USEC_INFINITY while it
 * has not. */
usec_t services_synced_since(const Services *services);

/* The lines for the pod's /etc/hosts. NULL when out of memory. */
char *services_hosts_for(const Services *services, const Pod *pod);

/* An array of v1 Services, each with its endpoints in status.endpoints. NULL when out of memory. */
json_t *services_to_json(const Services *services);
void services_find_problems(const Services *services, Problems *problems);
