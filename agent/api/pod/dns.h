/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's host name, host aliases and DNS settings. */
#pragma once

#include "api/schema.h"

/* The limits of a resolv.conf. */
#define DNS_SERVERS_MAX 3
#define DNS_SEARCHES_MAX 32
#define DNS_SEARCH_LINE_MAX 2048 /* the domains and the spaces between them */
#define DNS_NAME_MAX 253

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
        const char *hostname_override; /* replaces both: the pod then has no domain */
        bool hostname_as_fqdn;
        ARRAY(HostAlias) host_aliases;

        DnsPolicy policy;
        StringList servers, searches;
        StringMap options; /* a value may be NULL */
} PodDns;

/* These decode into a PodDns and a HostAlias. */
extern const Field dns_config_fields[], host_alias_fields[];

/* Applies the API server's rules, and also forbids line breaks in options, so that a valid pod cannot add
 * lines to /etc/hosts or resolv.conf. Problems' paths start with "spec.". */
void pod_dns_validate(const PodDns *dns, Problems *problems);
