/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri-config/dns.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "node/dns.h"
#include "node/resolv-conf.h"

#define HOSTS_PATH "/etc/hosts"
#define HOSTS_FILE_FORMAT "%s/etc-hosts"
#define NODE_FILE_BYTES_MAX (10 * MIB)

char *hosts_file_path(Arena *arena, const PodRecord *record) {
        return arena_printf(arena, HOSTS_FILE_FORMAT, record->directory);
}

bool container_has_managed_hosts(const PodState *pod, const ContainerSpec *container) {
        FOREACH_ITEM(mount, container->mounts)
                if (streq(mount->path, HOSTS_PATH))
                        return false;
        return pod->spec->host_network || pod->ips[0];
}

const char *pod_cluster_domain(const Config *config, const PodSpec *spec) {
        return config->cluster_domain ?: spec->origin.workload ? DEFAULT_CLUSTER_DOMAIN : NULL;
}

char *hosts_file_text(const Node *node, const PodState *pod) {
        _cleanup_free_ char *host_text = NULL;

        if (pod->spec->host_network)
                (void) file_read(HOSTS_PATH, NODE_FILE_BYTES_MAX, &host_text, NULL);
        return pod_hosts_text(pod->spec, pod_cluster_domain(node->config, pod->spec), pod_ips(pod, node),
                              strempty(host_text));
}

int hosts_file_write(const PodRecord *record, const char *text, Error *error) {
        const FilePath path = file_path(HOSTS_FILE_FORMAT, record->directory);
        _cleanup_close_ int fd = open(path.text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
        int r = fd < 0 ? negative_errno() : stream_write(fd, text, strlen(text));

        /* Truncated only now, so that no reader finds the file empty. */
        if (r >= 0 && (ftruncate(fd, (off_t) strlen(text)) < 0 || fchmod(fd, 0644) < 0))
                r = negative_errno();
        return r < 0 ? error_set(error, r, "cannot write %s: %m", path.text) : 0;
}

static void warn(const Node *node, const PodSpec *spec, const char *reason, const char *message) {
        node_event(node,
                   &(Event){ &spec->metadata, .type = EVENT_WARNING, .reason = reason, .message = message });
}

int cri_add_dns_config(Arena *arena, const Node *node, const PodSpec *spec, Cri__PodSandboxConfig *config,
                       Error *error) {
        const Config *settings = node->config;
        const ClusterDns cluster_dns = { settings->cluster_dns, settings->cluster_domain };
        Cri__DNSConfig dns = CRI__DNSCONFIG__INIT;
        _cleanup_free_ char *host_text = NULL;
        const char *hostname, *warning;
        DnsConfig resolver;
        int r;

        /* cri_sandbox_config() silently leaves out a host name that is too long. Here that is an error. */
        if (!spec->host_network &&
            pod_kernel_hostname(arena, spec, pod_cluster_domain(settings, spec), &hostname, error) < 0)
                return -EINVAL;

        r = settings->resolv_conf
                    ? resolv_conf_read(settings->resolv_conf, spec->host_network, &host_text, error)
                    : 0;
        if (r < 0)
                return r;

        r = pod_dns_config(arena, spec, &cluster_dns,
                           settings->resolv_conf ? arena_strdup(arena, strempty(host_text)) : NULL,
                           &resolver, &warning);
        if (r < 0)
                return error_set(error, r, "%m");
        if (warning)
                warn(node, spec, "DNSConfigForming", warning);
        if (!spec->host_network && host_text && resolv_conf_is_local(host_text) &&
            resolver.servers.count > 0 && strstr(host_text, resolver.servers.items[0]))
                warn(node, spec, "DNSConfigForming",
                     AT("The name server %s is on the node's loopback, which the pod cannot reach; set resolvConf to a file that names another",
                        resolver.servers.items[0]));
        if (pod_lacks_cluster_dns(spec, &cluster_dns) && !spec->origin.workload)
                warn(node, spec, "MissingClusterDNS",
                     "The node has no clusterDNS setting, so the pod gets the node's resolver");

        dns.servers = (char **) resolver.servers.items;
        dns.n_servers = resolver.servers.count;
        dns.searches = (char **) resolver.searches.items;
        dns.n_searches = resolver.searches.count;
        dns.options = (char **) resolver.options.items;
        dns.n_options = resolver.options.count;
        config->dns_config = protobuf_copy(arena, &dns);
        return arena->exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}
