/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of Services, as lines for a pod's /etc/hosts. No I/O. */
#pragma once

#include "proxy/endpoints.h"

/* The lines for a pod in this namespace, which also knows that namespace's Services by their short names.
 * The namespace may be NULL. The text is empty without Services, and NULL when out of memory. */
char *service_hosts_text(const ServiceTable *table, const AddressedPods *pods, const char *namespace,
                         const char *domain);
