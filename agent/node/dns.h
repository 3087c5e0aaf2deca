/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pod's host name, its /etc/hosts and its resolver. The pod has passed pod_dns_validate(). */
#pragma once

#include "api/ip-pair.h"
#include "api/pod/spec.h"
#include "base/error.h"

typedef struct DnsConfig {
        StringList servers, searches, options;
} DnsConfig;

typedef struct ClusterDns {
        StringList servers; /* may be empty */
        const char *domain; /* may be NULL */
} ClusterDns;

/* host_resolv_conf is the text of the node's resolv.conf, or NULL if it has none. A pod that would inherit
 * the file then uses 127.0.0.1, as a resolver does without one. *ret_warning is NULL, or says which lists
 * were cut to Kubernetes' limits. All results are in the arena. Fails only for lack of memory. */
int pod_dns_config(Arena *arena, const PodSpec *spec, const ClusterDns *cluster,
                   const char *host_resolv_conf, DnsConfig *ret, const char **ret_warning);

/* Whether the pod's dnsPolicy asks for the names of Services. */
bool pod_wants_cluster_dns(const PodSpec *spec);

/* Whether the pod's dnsPolicy asks for the cluster's servers although none is configured. */
bool pod_lacks_cluster_dns(const PodSpec *spec, const ClusterDns *cluster);

/* The name for the pod's UTS namespace. -ENAMETOOLONG if setHostnameAsFQDN makes it longer than the
 * kernel's 64 bytes. */
int pod_kernel_hostname(Arena *arena, const PodSpec *spec, const char *cluster_domain, const char **ret,
                        Error *error);

/* host_hosts is the node's /etc/hosts, used with hostNetwork. It and the domain may be NULL.
 * The caller frees the text, which is NULL when out of memory. */
char *pod_hosts_text(const PodSpec *spec, const char *cluster_domain, IpPair ips, const char *host_hosts);

/* Whether a resolv.conf names servers, and only ones on loopback, which a pod with a network of its own
 * cannot reach. */
bool resolv_conf_is_local(const char *text);
