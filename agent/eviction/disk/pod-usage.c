/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/pod-usage.h"

#include "api/pod/resources.h"

bool volume_is_ephemeral_storage(const Volume *volume) {
        return volume->type == VOLUME_CONFIG_MAP || (volume->type == VOLUME_EMPTY_DIR && !volume->medium);
}

bool volume_has_limit(const Volume *volume) {
        return volume_is_ephemeral_storage(volume) && volume->size_limit.nanos > 0;
}

bool pod_has_ephemeral_storage_limit(const PodSpec *spec) {
        return pod_aggregate(spec, BOUND_LIMIT, RESOURCE_EPHEMERAL_STORAGE).total.nanos > 0;
}

bool pod_has_storage_limit(const PodSpec *spec) {
        FOREACH_ITEM(volume, spec->volumes)
                if (volume_has_limit(volume))
                        return true;
        return pod_has_ephemeral_storage_limit(spec);
}

static DiskUsage add_up(const PodDiskUsage *usage, bool with_files, bool with_layers) {
        DiskUsage total = {};

        for (size_t i = 0; i < usage->spec->containers.count; i++) {
                if (with_files)
                        total = disk_usage_add(total, usage->containers[i].logs);
                if (with_layers)
                        total = disk_usage_add(total, usage->containers[i].layer);
        }
        for (size_t i = 0; i < usage->spec->volumes.count && with_files; i++)
                total = disk_usage_add(total, usage->volumes[i]);
        return total;
}

Candidate pod_disk_usage_candidate(const PodDiskUsage *usage, Signal signal, bool separate_imagefs) {
        bool is_imagefs = signal_is_imagefs(signal);
        DiskUsage use;

        if (signal == SIGNAL_PIDS)
                return (Candidate){ .usage = usage->tasks };

        /* Like the kubelet, this compares even a count of inodes with the request in bytes. */
        use = add_up(usage, !separate_imagefs || !is_imagefs, !separate_imagefs || is_imagefs);
        return (Candidate){
                .usage = signal_counts_bytes(signal) ? use.bytes : use.inodes,
                .request = pod_kubelet_request(usage->spec, RESOURCE_EPHEMERAL_STORAGE),
        };
}

int64_t pod_disk_usage_in_layers(const PodDiskUsage *usage, Signal signal, bool separate_imagefs) {
        DiskUsage use = add_up(usage, false, !separate_imagefs || signal_is_imagefs(signal));

        return signal_counts_bytes(signal) ? use.bytes : use.inodes;
}

static bool exceeds(int64_t usage, Quantity limit, ExceededLimit *exceeded) {
        exceeded->usage = usage;
        exceeded->limit = quantity_to_units(limit);
        return exceeded->limit > 0 && usage > exceeded->limit;
}

bool pod_disk_usage_exceeds_limit(const PodDiskUsage *usage, bool separate_imagefs, ExceededLimit *ret) {
        const PodSpec *spec = usage->spec;
        Quantity total = quantity_add(pod_aggregate(spec, BOUND_LIMIT, RESOURCE_EPHEMERAL_STORAGE).total,
                                      resource_get(&spec->overhead, RESOURCE_EPHEMERAL_STORAGE));

        for (size_t i = 0; i < spec->volumes.count; i++) {
                const Volume *volume = &spec->volumes.items[i];

                if (volume_has_limit(volume) && exceeds(usage->volumes[i].bytes, volume->size_limit, ret)) {
                        (void) TEXT_FORMAT(ret->message,
                                           "Usage of EmptyDir volume \"%s\" exceeds the limit \"%s\". ",
                                           volume->name, quantity_format(volume->size_limit).text);
                        return true;
                }
        }

        if (pod_has_ephemeral_storage_limit(spec) && exceeds(add_up(usage, true, true).bytes, total, ret)) {
                (void) TEXT_FORMAT(
                        ret->message,
                        "Pod ephemeral local storage usage exceeds the total limit of containers %s. ",
                        quantity_format(total).text);
                return true;
        }

        for (size_t i = 0; i < spec->containers.count; i++) {
                const ContainerSpec *container = &spec->containers.items[i];
                const ContainerDiskUsage *use = &usage->containers[i];
                Quantity limit =
                        resource_get(&container->resources.bounds[BOUND_LIMIT], RESOURCE_EPHEMERAL_STORAGE);

                if (container->kind == CONTAINER_REGULAR &&
                    exceeds(use->logs.bytes + (separate_imagefs ? 0 : use->layer.bytes), limit, ret)) {
                        (void) TEXT_FORMAT(
                                ret->message,
                                "Container %s exceeded its local ephemeral storage limit \"%s\". ",
                                container->name, quantity_format(limit).text);
                        return true;
                }
        }
        return false;
}

/* The threshold as the configuration wrote it, unless that was in percent. */
static Quantity threshold_quantity(const SignalConfig *config, int64_t amount) {
        if (quantity_to_units(config->hard.quantity) == amount)
                return config->hard.quantity;
        return quantity_to_units(config->soft.quantity) == amount ? config->soft.quantity
                                                                  : quantity_from_bytes(amount);
}

static const char *join(Arena *arena, const char *list, const char *item) {
        return arena_printf(arena, "%s%s%s", strempty(list), isempty(list) ? "" : ",", item);
}

json_t *pod_disk_usage_describe(const PodDiskUsage *usage, const Decision *decision,
                                const EvictionConfig *config, char *message, size_t size) {
        Signal signal = decision->observation.signal;
        Quantity available = quantity_from_bytes(decision->observation.by_scope[SCOPE_NODE].available);
        const char *resource = signal_resource(signal), *names = "", *usages = "";
        _cleanup_(arena_done) Arena arena = {};

        if (!signal_counts_bytes(signal))
                available.family = QUANTITY_DECIMAL;
        (void) text_format(
                message, size, "The node was low on resource: %s. Threshold quantity: %s, available: %s. ",
                resource,
                quantity_format(threshold_quantity(&config->signals[signal], decision->shortage.threshold))
                        .text,
                quantity_format(available).text);

        for (size_t i = 0; i < usage->spec->containers.count && signal_counts_bytes(signal); i++) {
                const ContainerSpec *container = &usage->spec->containers.items[i];
                const ContainerDiskUsage *use = &usage->containers[i];
                Quantity request = resource_get(&container->resources.bounds[BOUND_REQUEST], resource);
                Quantity total = quantity_from_bytes(use->layer.bytes + use->logs.bytes);
                size_t used = strlen(message);

                if (!use->is_running || total.nanos <= request.nanos)
                        continue;
                if (text_format(message + used, size - used,
                                "Container %s was using %s, request is %s, has larger consumption of %s. ",
                                container->name, quantity_format(total).text, quantity_format(request).text,
                                resource) < 0)
                        message[used] = '\0';
                names = join(&arena, names, container->name);
                usages = join(&arena, usages, quantity_format(total).text);
        }
        return json_pack("{s:s, s:s, s:s}", "offending_containers", names, "offending_containers_usage",
                         usages, "starved_resource", resource);
}
