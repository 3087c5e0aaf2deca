/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri-config/dns.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "node/dns.h"
#include "node/resolv-conf.h"

#define HOSTS_PATH "/etc/hosts"
#define NODE_FILE_BYTES_MAX (10 * MIB)

char *hosts_file_path(Arena *arena, const PodRecord *record) {
        return arena_printf(arena, "%s/etc-hosts", record->directory);
}

bool container_has_managed_hosts(const PodState *pod, const ContainerSpec *container) {
        FOREACH_ITEM(mount, container->mounts)
                if (streq(mount->path, HOSTS_PATH))
                        return false;
        return pod->spec->host_network || pod->ips[0];
}

char *hosts_file_text(const Node *node, const PodState *pod) {
        _cleanup_free_ char *of_node = NULL;

        if (pod->spec->host_network)
                (void) file_read(HOSTS_PATH, NODE_FILE_BYTES_MAX, &of_node, NULL);
        return pod_hosts_text(pod->spec, node->config->cluster_domain, pod_ips(pod, node),
                              strempty(of_node));
}

int hosts_file_write(const PodRecord *record, const char *text, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        const char *path = hosts_file_path(&arena, record);
        size_t size = strlen(text);
        _cleanup_close_ int fd = -EBADF;
        ssize_t written;

        if (!path)
                return error_set(error, -ENOMEM, "%m");

        /* Cut afterwards, so that no reader finds it empty. */
        fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
        written = fd < 0 ? -1 : write(fd, text, size);
        if (written >= 0 && (size_t) written < size)
                return error_set(error, -ENOSPC, "cannot write %s: %m", path);
        if (written < 0 || ftruncate(fd, (off_t) size) < 0 || fchmod(fd, 0644) < 0)
                return error_set(error, negative_errno(), "cannot write %s: %m", path);
        return 0;
}

static void warn(const Node *node, const PodSpec *spec, const char *reason, const char *message) {
        node_event(node,
                   &(Event){ &spec->metadata, .type = EVENT_WARNING, .reason = reason, .message = message });
}

static int add_resolver(Arena *arena, const Node *node, const PodSpec *spec, Cri__PodSandboxConfig *config,
                        Error *error) {
        const Config *settings = node->config;

        const ClusterDns cluster_dns = { settings->cluster_dns, settings->cluster_domain };
        Cri__DNSConfig dns = CRI__DNSCONFIG__INIT;
        _cleanup_free_ char *of_node = NULL;
        const char *warning;
        DnsConfig resolver;
        int r;

        r = settings->resolv_conf
                    ? resolv_conf_read(settings->resolv_conf, spec->host_network, &of_node, error)
                    : 0;
        if (r < 0)
                return r;

        r = pod_dns_config(arena, spec, &cluster_dns,
                           settings->resolv_conf ? arena_strdup(arena, strempty(of_node)) : NULL, &resolver,
                           &warning);
        if (r < 0)
                return error_set(error, r, "%m");
        if (warning)
                warn(node, spec, "DNSConfigForming", warning);
        if (!spec->host_network && of_node && resolv_conf_is_local(of_node) && resolver.servers.count > 0 &&
            strstr(of_node, resolver.servers.items[0]))
                warn(node, spec, "DNSConfigForming",
                     AT("The name server %s is on the node's loopback, which the pod cannot reach; set resolvConf to a file that names another",
                        resolver.servers.items[0]));
        if (pod_lacks_cluster_dns(spec, &cluster_dns))
                warn(node, spec, "MissingClusterDNS",
                     "The node has no clusterDNS setting, so the pod gets the node's resolver");

        dns.servers = (char **) resolver.servers.items;
        dns.n_servers = resolver.servers.count;
        dns.searches = (char **) resolver.searches.items;
        dns.n_searches = resolver.searches.count;
        dns.options = (char **) resolver.options.items;
        dns.n_options = resolver.options.count;
        config->dns_config = cri_keep(arena, &dns);
        return arena->exhausted ? error_set(error, -ENOMEM, "%m") : 0;
}

int cri_add_names(Arena *arena, const Node *node, const PodSpec *spec, Cri__PodSandboxConfig *config,
                  Error *error) {
        const char *hostname;

        /* cri_sandbox_config() leaves out a name that cannot be had, and this says why. */
        if (!spec->host_network &&
            pod_kernel_hostname(arena, spec, node->config->cluster_domain, &hostname, error) < 0)
                return -EINVAL;
        return add_resolver(arena, node, spec, config, error);
}
