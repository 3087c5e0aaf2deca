/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of kernel parameters. */
#pragma once

#include "api/schema.h"

typedef enum SysctlNamespace {
        SYSCTL_GLOBAL, /* as far as Kubernetes knows */
        SYSCTL_IPC,
        SYSCTL_NETWORK,
} SysctlNamespace;

/* Both store a const char *, in which dots separate the parts: "net/ipv4/conf/eth0.1/rp_filter" becomes
 * "net.ipv4.conf.eth0/1.rp_filter". A pattern may end in "*", and must lie within a namespace. */
FieldParser parse_sysctl_name;
FieldParser parse_sysctl_pattern;

/* The name or pattern must be in the dotted form that the parsers above store. */
SysctlNamespace sysctl_namespace(const char *name);
