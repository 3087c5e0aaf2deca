/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/dns.h"

#include <limits.h>

#include "base/text.h"

/* These functions carry on when memory runs out, and pod_dns_config() checks the arena at its end. */

#define LABEL_LENGTH_MAX 63
#define BLANKS " \t\r\v\f"

/* text is in the arena, or is NULL because the arena is exhausted. */
static void list_append(Arena *arena, StringList *list, const char *text) {
        if (!text)
                return;

        /* The capacity is the next power of two. */
        if (powerof2(list->count)) {
                const char **items = arena_new(arena, const char *, MAX(2 * list->count, 1));

                if (!items)
                        return;
                for (size_t i = 0; i < list->count; i++)
                        items[i] = list->items[i];
                list->items = items;
        }
        list->items[list->count++] = text;
}

static void list_add(Arena *arena, StringList *list, const char *text) {
        FOREACH_ITEM(item, *list)
                if (streq(*item, text))
                        return;
        list_append(arena, list, text);
}

static void list_add_copies(Arena *arena, StringList *list, const StringList *more) {
        FOREACH_ITEM(item, *more)
                list_add(arena, list, arena_strdup(arena, *item));
}

/* An option is NAME or NAME:VALUE, and replaces an earlier one of its name. */
static void options_set(Arena *arena, StringList *options, const char *option) {
        size_t length;

        if (!option)
                return;
        length = strcspn(option, ":");
        FOREACH_ITEM(item, *options)
                if (strcspn(*item, ":") == length && strncmp(*item, option, length) == 0) {
                        *item = option;
                        return;
                }
        list_append(arena, options, option);
}

static void parse_resolv_conf_line(Arena *arena, char *line, DnsConfig *resolver) {
        char *rest, *keyword = strtok_r(line, BLANKS, &rest), *word;

        if (streq(keyword, "nameserver"))
                list_add(arena, &resolver->servers, strtok_r(NULL, BLANKS, &rest));
        else if (streq(keyword, "options"))
                while ((word = strtok_r(NULL, BLANKS, &rest)))
                        options_set(arena, &resolver->options, word);
        else if (streq(keyword, "search")) {
                resolver->searches = (StringList){};
                while ((word = strtok_r(NULL, BLANKS, &rest))) {
                        /* The trailing dot is dropped, so that duplicates match and "." becomes empty. */
                        if (endswith(word, "."))
                                word[strlen(word) - 1] = '\0';
                        if (!isempty(word))
                                list_add(arena, &resolver->searches, word);
                }
        }
}

static DnsConfig parse_resolv_conf(Arena *arena, const char *text) {
        DnsConfig resolver = {};

        for (char *rest = arena_strdup(arena, text); rest;)
                parse_resolv_conf_line(arena, strsep(&rest, "\n"), &resolver);
        return resolver;
}

bool resolv_conf_is_local(const char *text) {
        _cleanup_(arena_done) Arena arena = {};
        DnsConfig resolver = parse_resolv_conf(&arena, text);

        FOREACH_ITEM(server, resolver.servers)
                if (!startswith(*server, "127.") && !streq(*server, "::1"))
                        return false;
        return resolver.servers.count > 0;
}

static DnsConfig host_resolver(Arena *arena, const char *resolv_conf) {
        DnsConfig resolver = {};

        if (resolv_conf)
                return parse_resolv_conf(arena, resolv_conf);

        /* Given nothing at all, the runtime would copy the node's /etc/resolv.conf. */
        list_add(arena, &resolver.servers, "127.0.0.1");
        list_add(arena, &resolver.searches, ".");
        return resolver;
}

static DnsConfig cluster_resolver(Arena *arena, const PodSpec *spec, const ClusterDns *cluster,
                                  const char *resolv_conf) {
        DnsConfig resolver = {}, host = parse_resolv_conf(arena, strempty(resolv_conf));

        list_add_copies(arena, &resolver.servers, &cluster->servers);
        if (!isempty(cluster->domain)) {
                list_add(arena, &resolver.searches,
                         arena_printf(arena, "%s.svc.%s", spec->metadata.namespace, cluster->domain));
                list_add(arena, &resolver.searches, arena_printf(arena, "svc.%s", cluster->domain));
                list_add(arena, &resolver.searches, arena_strdup(arena, cluster->domain));
        }
        list_add_copies(arena, &resolver.searches, &host.searches);
        list_add(arena, &resolver.options, "ndots:5");
        return resolver;
}

/* Returns whether any search domain was dropped. */
static bool limit_searches(StringList *searches) {
        size_t before = searches->count, length = 0;

        searches->count = 0;
        for (size_t i = 0; i < MIN(before, DNS_SEARCHES_MAX); i++) {
                const char *domain = searches->items[i];

                /* Some versions of glibc abort on such a domain. */
                if (strlen(domain) > DNS_NAME_MAX)
                        continue;
                length += (searches->count > 0) + strlen(domain);
                if (length > DNS_SEARCH_LINE_MAX)
                        break;
                searches->items[searches->count++] = domain;
        }
        return searches->count < before;
}

static const char *join(Arena *arena, const char *separator, const StringList *list) {
        size_t size = 1;
        char *text, *end;

        FOREACH_ITEM(item, *list)
                size += strlen(*item) + strlen(separator);
        text = end = arena_alloc(arena, size, 1);
        for (size_t i = 0; text && i < list->count; i++)
                end = stpcpy(stpcpy(end, i > 0 ? separator : ""), list->items[i]);
        return strempty(text);
}

/* Returns the kubelet's warning if a list was cut, else NULL. */
static const char *apply_limits(Arena *arena, DnsConfig *resolver) {
        const char *warning = NULL;

        if (resolver->servers.count > DNS_SERVERS_MAX) {
                resolver->servers.count = DNS_SERVERS_MAX;
                warning = arena_printf(
                        arena,
                        "Nameserver limits were exceeded, some nameservers have been omitted, the applied nameserver line is: %s",
                        join(arena, " ", &resolver->servers));
        }
        if (limit_searches(&resolver->searches))
                warning = arena_printf(
                        arena,
                        "%s%sSearch Line limits were exceeded, some search paths have been omitted, the applied search line is: %s",
                        strempty(warning), warning ? "; " : "", join(arena, " ", &resolver->searches));
        return warning;
}

bool pod_wants_cluster_dns(const PodSpec *spec) {
        return spec->dns.policy == DNS_CLUSTER_FIRST_WITH_HOST_NET ||
               (spec->dns.policy == DNS_CLUSTER_FIRST && !spec->host_network);
}

bool pod_lacks_cluster_dns(const PodSpec *spec, const ClusterDns *cluster) {
        return pod_wants_cluster_dns(spec) && cluster->servers.count == 0;
}

int pod_dns_config(Arena *arena, const PodSpec *spec, const ClusterDns *cluster,
                   const char *host_resolv_conf, DnsConfig *ret, const char **ret_warning) {
        DnsConfig resolver = {};

        if (pod_wants_cluster_dns(spec) && cluster->servers.count > 0)
                resolver = cluster_resolver(arena, spec, cluster, host_resolv_conf);
        else if (spec->dns.policy != DNS_NONE)
                resolver = host_resolver(arena, host_resolv_conf);

        list_add_copies(arena, &resolver.servers, &spec->dns.servers);
        list_add_copies(arena, &resolver.searches, &spec->dns.searches);
        FOREACH_ITEM(option, spec->dns.options)
                options_set(arena, &resolver.options,
                            arena_printf(arena, "%s%s%s", option->key, option->value ? ":" : "",
                                         strempty(option->value)));

        *ret_warning = apply_limits(arena, &resolver);
        if (arena->exhausted)
                return -ENOMEM;
        *ret = resolver;
        return 0;
}

static char *short_hostname(Arena *arena, const PodSpec *spec) {
        char *name =
                arena_printf(arena, "%.*s", LABEL_LENGTH_MAX, spec->dns.hostname_override ?: spec->dns.hostname ?: spec->metadata.name);

        while (name && (endswith(name, "-") || endswith(name, ".")))
                name[strlen(name) - 1] = '\0';
        return name;
}

/* Only a pod with a subdomain and without hostnameOverride has a fully qualified name. */
static const char *full_hostname(Arena *arena, const PodSpec *spec, const char *cluster_domain) {
        const char *name = short_hostname(arena, spec);

        if (!name || !spec->dns.subdomain || spec->dns.hostname_override)
                return name;
        return arena_printf(arena, "%s.%s.%s.svc.%s", name, spec->dns.subdomain, spec->metadata.namespace,
                            strempty(cluster_domain));
}

int pod_kernel_hostname(Arena *arena, const PodSpec *spec, const char *cluster_domain, const char **ret,
                        Error *error) {
        const char *name = spec->dns.hostname_as_fqdn ? full_hostname(arena, spec, cluster_domain)
                                                      : short_hostname(arena, spec);

        if (!name)
                return error_set(error, -ENOMEM, "%m");
        if (strlen(name) > HOST_NAME_MAX)
                return error_set(
                        error, -ENAMETOOLONG,
                        "spec.setHostnameAsFQDN: \"%s\" has %zu characters, and the kernel takes %d; shorten spec.hostname or spec.subdomain",
                        name, strlen(name), HOST_NAME_MAX);
        *ret = name;
        return 0;
}

char *pod_hosts_text(const PodSpec *spec, const char *cluster_domain, IpPair ips, const char *host_hosts) {
        static const char preamble[] = "# Kubernetes-managed hosts file.\n"
                                       "127.0.0.1\tlocalhost\n"
                                       "::1\tlocalhost ip6-localhost ip6-loopback\n"
                                       "fe00::0\tip6-localnet\n"
                                       "fe00::0\tip6-mcastprefix\n"
                                       "fe00::1\tip6-allnodes\n"
                                       "fe00::2\tip6-allrouters\n";
        _cleanup_(arena_done) Arena arena = {};
        const char *name = short_hostname(&arena, spec), *full = full_hostname(&arena, spec, cluster_domain);
        const char *const own[] = { ips.primary, ips.secondary };
        _cleanup_free_ char *text = NULL;
        char *buffer = NULL;
        size_t size;
        FILE *stream = name && full ? open_memstream(&buffer, &size) : NULL;

        if (!stream)
                return NULL;

        if (spec->host_network)
                (void) fprintf(stream, "# Kubernetes-managed hosts file (host network).\n%s",
                               strempty(host_hosts));
        else
                (void) fputs(preamble, stream);

        for (size_t i = 0; !spec->host_network && i < ELEMENTSOF(own) && own[i]; i++)
                if (streq(full, name))
                        (void) fprintf(stream, "%s\t%s\n", own[i], name);
                else
                        (void) fprintf(stream, "%s\t%s\t%s\n", own[i], full, name);
        if (spec->dns.host_aliases.count > 0)
                (void) fputs("\n# Entries added by HostAliases.\n", stream);
        FOREACH_ITEM(alias, spec->dns.host_aliases)
                (void) fprintf(stream, "%s\t%s\n", alias->ip, join(&arena, "\t", &alias->hostnames));

        text = text_stream_finish(stream, &buffer);
        return arena.exhausted ? NULL : TAKE_PTR(text);
}
