/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/dns.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>

#include "api/metadata.h"

const char *const dns_policy_names[] = { "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None",
                                         NULL };

const Field host_alias_fields[] = {
        FIELD("ip", parse_string, HostAlias, ip),
        FIELD_ARRAY("hostnames", HostAlias, hostnames, parse_text),
        {},
};

static const Field option_fields[] = {
        FIELD("name", parse_string, StringPair, key),
        FIELD("value", parse_string, StringPair, value),
        {},
};

const Field dns_config_fields[] = {
        FIELD_ARRAY("nameservers", PodDns, servers, parse_text),
        FIELD_ARRAY("searches", PodDns, searches, parse_text),
        FIELD_ARRAY("options", PodDns, options, parse_object, .detail = option_fields),
        {},
};

/* The API server allows leading zeros in these fields, and inet_pton() does not. */
static bool is_ip_address(const char *text) {
        char plain[INET6_ADDRSTRLEN] = "";
        size_t n = 0;

        for (const char *p = text; *p; p++) {
                bool starts_number = n == 0 || !isxdigit((unsigned char) plain[n - 1]);

                if (starts_number && *p == '0' && isxdigit((unsigned char) p[1]))
                        continue;
                if (n == sizeof(plain) - 1)
                        return false;
                plain[n++] = *p;
        }
        return text_is_ip_address(plain);
}

static void validate_ip_address(const char *text, const char *path, Problems *problems) {
        if (!is_ip_address(strempty(text)))
                problem_error(problems, path,
                              "\"%s\" is not an IP address; write one such as 192.0.2.1 or 2001:db8::1",
                              strempty(text));
}

/* Looser than a subdomain: it may be the root or end in a dot, and a label may have '_' before its end. */
static bool is_search_domain(const char *domain) {
        if (streq(domain, "."))
                return true;
        if (isempty(domain) || strlen(domain) - endswith(domain, ".") > DNS_NAME_MAX)
                return false;

        while (*domain) {
                const char *label = startswith(domain, "_") ?: domain;
                size_t length = strspn(label, LOWER_CASE DIGITS "-_");

                if (length == 0 || strchr("-_", label[0]) || strchr("-_", label[length - 1]) ||
                    (label[length] != '.' && label[length] != '\0'))
                        return false;
                domain = label + length + (label[length] == '.');
        }
        return true;
}

static void validate_alias(const HostAlias *alias, const char *path, Problems *problems) {
        validate_ip_address(alias->ip, AT("%s.ip", path), problems);
        for (size_t i = 0; i < alias->hostnames.count; i++)
                validate_dns_subdomain(alias->hostnames.items[i], AT("%s.hostnames[%zu]", path, i),
                                       problems);
}

static void validate_servers(const PodDns *dns, Problems *problems) {
        const char *path = "spec.dnsConfig.nameservers";

        if (dns->policy == DNS_NONE && dns->servers.count == 0)
                problem_error(problems, path, "\"dnsPolicy: None\" needs a name server; add one");
        if (dns->servers.count > DNS_SERVERS_MAX)
                problem_error(problems, path, "too many; keep up to %d", DNS_SERVERS_MAX);
        for (size_t i = 0; i < dns->servers.count; i++)
                validate_ip_address(dns->servers.items[i], AT("%s[%zu]", path, i), problems);
}

static void validate_searches(const StringList *searches, Problems *problems) {
        const char *path = "spec.dnsConfig.searches";
        size_t length = 0;

        for (size_t i = 0; i < searches->count; i++) {
                const char *domain = strempty(searches->items[i]);

                length += (i > 0) + strlen(domain);
                if (!is_search_domain(domain))
                        problem_error(
                                problems, AT("%s[%zu]", path, i),
                                "\"%s\" is not a valid domain; use up to %d lower-case letters, digits, '-', '_' and '.'",
                                domain, DNS_NAME_MAX);
        }

        if (searches->count > DNS_SEARCHES_MAX)
                problem_error(problems, path, "too many; keep up to %d", DNS_SEARCHES_MAX);
        if (length > DNS_SEARCH_LINE_MAX)
                problem_error(problems, path,
                              "too long; keep up to %d characters, counting a space between domains",
                              DNS_SEARCH_LINE_MAX);
}

static void validate_one_line(const char *text, const char *path, Problems *problems) {
        if (strpbrk(strempty(text), "\r\n"))
                problem_error(problems, path, "contains a line break; remove it");
}

static void validate_option(const StringPair *option, const char *path, Problems *problems) {
        if (!option->key)
                problem_error(problems, AT("%s.name", path), "required");
        validate_one_line(option->key, AT("%s.name", path), problems);
        validate_one_line(option->value, AT("%s.value", path), problems);
}

static void validate_override(const PodDns *dns, Problems *problems) {
        const char *path = "spec.hostnameOverride";

        if (dns->hostname_as_fqdn)
                problem_error(problems, path, "contradicts setHostnameAsFQDN; keep one");
        else if (strlen(dns->hostname_override) > HOST_NAME_MAX)
                problem_error(problems, path, "too long; use up to %d characters", HOST_NAME_MAX);
        else
                validate_dns_subdomain(dns->hostname_override, path, problems);
}

void pod_dns_validate(const PodDns *dns, Problems *problems) {
        if (dns->hostname)
                validate_dns_label(dns->hostname, "spec.hostname", problems);
        if (dns->hostname_override)
                validate_override(dns, problems);
        if (dns->subdomain)
                validate_dns_label(dns->subdomain, "spec.subdomain", problems);
        for (size_t i = 0; i < dns->host_aliases.count; i++)
                validate_alias(&dns->host_aliases.items[i], AT("spec.hostAliases[%zu]", i), problems);

        validate_servers(dns, problems);
        validate_searches(&dns->searches, problems);
        for (size_t i = 0; i < dns->options.count; i++)
                validate_option(&dns->options.items[i], AT("spec.dnsConfig.options[%zu]", i), problems);
}
