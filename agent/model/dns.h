/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a pod says about names: its own, and how it looks up others. */
#pragma once

#include "model/schema.h"

typedef enum DnsPolicy {
        DNS_CLUSTER_FIRST,
        DNS_CLUSTER_FIRST_WITH_HOST_NET,
        DNS_DEFAULT,
        DNS_NONE,
} DnsPolicy;
extern const char *const dns_policy_names[];

typedef struct HostAlias {
        const char *ip;
        StringList hostnames;
} HostAlias;

typedef struct PodDns {
        const char *hostname, *subdomain;
        bool hostname_as_fqdn;
        ARRAY(HostAlias) host_aliases;

        DnsPolicy policy;
        StringList servers, searches;
        StringMap options; /* a value may be NULL */
} PodDns;

/* The first is for a PodDns. */
extern const Field dns_config_fields[], host_alias_fields[];
