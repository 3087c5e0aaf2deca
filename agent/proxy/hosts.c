/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proxy/hosts.h"

typedef struct HostsWriter {
        FILE *stream;
        const char *namespace, *domain;
} HostsWriter;

/* A resolver applies no search domains to /etc/hosts, so each way to write the name is an alias. */
static void add_line(const HostsWriter *writer, const char *address, const char *name,
                     const char *namespace) {
        (void) fprintf(writer->stream, "%s\t%s.%s.svc.%s", address, name, namespace, writer->domain);
        if (streq(namespace, writer->namespace))
                (void) fprintf(writer->stream, " %s", name);
        (void) fprintf(writer->stream, " %1$s.%2$s %1$s.%2$s.svc %1$s.%2$s.svc.%3$s.\n", name, namespace,
                       writer->domain);
}

static void add_headless(const HostsWriter *writer, const PolicyObject *service, const AddressedPods *pods) {
        const Metadata *metadata = &service->metadata;

        FOREACH_ITEM(pod, *pods) {
                const PodDns *dns = &pod->spec->dns;

                if (!service_has_endpoint(service, pod))
                        continue;
                if (dns->hostname && streq(dns->subdomain, metadata->name))
                        add_line(writer, pod->address.text, AT("%s.%s", dns->hostname, metadata->name),
                                 metadata->namespace);
                add_line(writer, pod->address.text, metadata->name, metadata->namespace);
        }
}

/* The file is rewritten while containers read it. So the lines that seldom change come first, oldest first,
 * and keep their places. */
char *service_hosts_text(const ServiceTable *table, const AddressedPods *pods, const char *namespace,
                         const char *domain) {
        char *buffer = NULL;
        size_t size;
        const HostsWriter writer = { open_memstream(&buffer, &size), namespace, domain };

        if (!writer.stream)
                return NULL;

        if (table->count > 0)
                (void) fputs("\n# Services.\n", writer.stream);
        FOREACH_ITEM(entry, *table)
                if (!isempty(entry->cluster_ip.text))
                        add_line(&writer, entry->cluster_ip.text, entry->object->metadata.name,
                                 entry->object->metadata.namespace);
        FOREACH_ITEM(entry, *table)
                if (service_is_headless(&entry->object->service))
                        add_headless(&writer, entry->object, pods);
        return text_stream_finish(writer.stream, &buffer);
}
