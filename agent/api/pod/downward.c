/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/downward.h"

#include <inttypes.h>

#include "api/pod/label-file.h"

#define LABELS "metadata.labels"
#define ANNOTATIONS "metadata.annotations"

/* For "PREFIX['KEY']", the key's value or "". NULL for any other path. */
static const char *subscript(const char *field_path, const char *prefix, const StringMap *map) {
        const char *key = startswith(field_path, prefix);
        size_t length;

        if (!key || !(key = startswith(key, "['")) || !endswith(key, "']"))
                return NULL;

        length = strlen(key) - 2;
        FOREACH_ITEM(pair, *map)
                if (strncmp(pair->key, key, length) == 0 && pair->key[length] == '\0')
                        return pair->value;
        return "";
}

static const Metadata *latest_metadata(const ReferencedObjects *objects) {
        return objects->metadata ?: &objects->spec->metadata;
}

/* NULL for a path that is unknown, or names a whole map. */
static const char *single_field(const ReferencedObjects *objects, const char *field_path) {
        const PodSpec *spec = objects->spec;
        const StringPair fields[] = {
                { "metadata.name", spec->metadata.name },
                { "metadata.namespace", spec->metadata.namespace },
                { "metadata.uid", spec->metadata.uid },
                { "spec.nodeName", spec->node_name },
                { "spec.host", spec->node_name }, /* its old name, which API servers still accept */
                { "spec.serviceAccountName", spec->service_account },
                { "status.hostIP", objects->host_ips.primary },
                { "status.hostIPs", objects->host_ips.primary },
                { "status.podIP", objects->pod_ips.primary },
                { "status.podIPs", objects->pod_ips.primary },
        };

        for (size_t i = 0; i < ELEMENTSOF(fields); i++)
                if (streq(fields[i].key, field_path))
                        return strempty(fields[i].value);
        return subscript(field_path, LABELS, &latest_metadata(objects)->labels)
                       ?: subscript(field_path, ANNOTATIONS, &latest_metadata(objects)->annotations);
}

bool downward_field_is_known(const char *field_path, DownwardUse use) {
        if (TEXT_IN(field_path, LABELS, ANNOTATIONS))
                return use == DOWNWARD_FILE;
        if (use == DOWNWARD_FILE && !startswith(field_path, "metadata."))
                return false;
        return single_field(&(ReferencedObjects){ .spec = &(PodSpec){} }, field_path);
}

static int field_value(Arena *arena, const ReferencedObjects *objects, const char *field_path,
                       const char **ret, Error *error) {
        const Metadata *metadata = latest_metadata(objects);

        if (TEXT_IN(field_path, LABELS, ANNOTATIONS)) {
                *ret = label_file_format(arena, streq(field_path, LABELS) ? &metadata->labels
                                                                          : &metadata->annotations);
                return *ret ? 0 : error_set(error, -ENOMEM, "%m");
        }

        const IpPair *ips = streq(field_path, "status.podIPs")    ? &objects->pod_ips
                            : streq(field_path, "status.hostIPs") ? &objects->host_ips
                                                                  : NULL;

        if (ips && ips->secondary) {
                *ret = arena_printf(arena, "%s,%s", ips->primary, ips->secondary);
                return *ret ? 0 : error_set(error, -ENOMEM, "%m");
        }

        *ret = single_field(objects, field_path);
        return *ret ? 0 : error_set(error, -EINVAL, "fieldRef cannot name \"%s\"", field_path);
}

const char *downward_resource_name(const char *resource, Bound *ret_bound) {
        const char *limit = startswith(resource, "limits."),
                   *name = limit ?: startswith(resource, "requests.");

        if (!name || (!TEXT_IN(name, RESOURCE_CPU, RESOURCE_MEMORY, RESOURCE_EPHEMERAL_STORAGE) &&
                      !startswith(name, RESOURCE_HUGEPAGES_PREFIX)))
                return NULL;
        if (ret_bound)
                *ret_bound = limit ? BOUND_LIMIT : BOUND_REQUEST;
        return name;
}

/* A container without a limit may use all of the pod's limit or the node's allocatable amount. Huge pages
 * are the exception: it gets none. */
static Quantity resource_amount(const ReferencedObjects *objects, const ContainerSpec *container,
                                Bound bound, const char *name) {
        Quantity amount = resource_get(&container->resources.bounds[bound], name);

        if (amount.nanos > 0 || bound == BOUND_REQUEST || startswith(name, RESOURCE_HUGEPAGES_PREFIX))
                return amount;
        amount = resource_get(&objects->spec->resources.bounds[BOUND_LIMIT], name);
        return amount.nanos > 0 ? amount : resource_get(&objects->allocatable, name);
}

static int resource_value(Arena *arena, const ReferencedObjects *objects, const ContainerSpec *container,
                          const DownwardSelector *downward, const char **ret, Error *error) {
        Quantity amount, divisor = downward->divisor.nanos > 0 ? downward->divisor : quantity_from_bytes(1);
        const char *name;
        Bound bound;

        name = downward_resource_name(strempty(downward->resource), &bound);
        if (!name)
                return error_set(error, -EINVAL, "resourceFieldRef cannot name \"%s\"",
                                 strempty(downward->resource));
        if (downward->container_name)
                container = pod_spec_find_container(objects->spec, downward->container_name);
        if (!container || (downward->container_name && container->kind == CONTAINER_EPHEMERAL))
                return error_set(error, -EINVAL,
                                 "no container is named \"%s\"; correct resourceFieldRef.containerName",
                                 strempty(downward->container_name));

        amount = resource_amount(objects, container, bound, name);
        *ret = arena_printf(arena, "%" PRIi64,
                            (int64_t) MIN(DIV_ROUND_UP(amount.nanos, divisor.nanos), INT64_MAX));
        return *ret ? 0 : error_set(error, -ENOMEM, "%m");
}

int downward_value(Arena *arena, const ReferencedObjects *objects, const ContainerSpec *container,
                   const DownwardSelector *downward, const char **ret, Error *error) {
        if (downward->field_path)
                return field_value(arena, objects, downward->field_path, ret, error);
        return resource_value(arena, objects, container, downward, ret, error);
}
