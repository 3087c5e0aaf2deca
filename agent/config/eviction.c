/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/eviction.h"

const char *const signal_names[] = {
        "memory.available",   "nodefs.available", "nodefs.inodesFree",       "imagefs.available",
        "imagefs.inodesFree", "pid.available",    "ephemeral-storage.limit", NULL,
};
const char *const ranking_kind_names[] = { "keelet", "kubelet", NULL };
const char *const squeeze_mode_names[] = { "evict", "report", "off", NULL };
const char *const sensor_kind_names[] = { "bpf", "fallback", NULL };
const char *const attach_point_names[] = {
        "charge", "mlock",   "stall",   "limitReclaim", "directReclaim", "compaction",
        "kswapd", "pageOut", "refault", "oomKill",      "cgroupRemoval", NULL,
};

Pressure signal_pressure(Signal signal) {
        if (signal == SIGNAL_MEMORY)
                return PRESSURE_MEMORY;
        return signal == SIGNAL_PIDS ? PRESSURE_PIDS : PRESSURE_DISK;
}

const char *signal_resource(Signal signal) {
        switch (signal) {
        case SIGNAL_MEMORY:
                return RESOURCE_MEMORY;
        case SIGNAL_NODEFS_INODES:
        case SIGNAL_IMAGEFS_INODES:
                return "inodes";
        case SIGNAL_PIDS:
                return "pids";
        default:
                return RESOURCE_EPHEMERAL_STORAGE;
        }
}

int64_t threshold_amount(const Threshold *threshold, int64_t capacity) {
        if (threshold->fraction > 0)
                return (int64_t) ((double) capacity * threshold->fraction);
        return MIN(quantity_to_units(threshold->quantity), capacity);
}

EvictionConfig eviction_config_defaults(void) {
        return (EvictionConfig){
                .signals = {
                        [SIGNAL_MEMORY].hard.quantity = quantity_from_bytes(100 * MIB),
                        [SIGNAL_NODEFS].hard.fraction = 0.1F,
                        [SIGNAL_NODEFS_INODES].hard.fraction = 0.05F,
                        [SIGNAL_IMAGEFS].hard.fraction = 0.15F,
                        [SIGNAL_IMAGEFS_INODES].hard.fraction = 0.05F,
                },
                .pressure_transition = 5 * USEC_PER_MINUTE,
                .image_minimum_age = 2 * USEC_PER_MINUTE,
                .storage_limits = true,
        };
}

static bool threshold_is_set(const Threshold *threshold) {
        return threshold->fraction > 0 || threshold->quantity.nanos > 0;
}

static int threshold_parse(const char *text, bool may_be_zero, Threshold *ret) {
        Threshold threshold = {};

        if (endswith(text, "%")) {
                char *end;
                float percent = strtof(text, &end);

                if (end == text || !streq(end, "%") || !(percent >= 0 && percent <= 100))
                        return -EINVAL;
                threshold.fraction = percent < 100 ? percent / 100 : 0;
        } else if (quantity_parse(text, &threshold.quantity) < 0 || threshold.quantity.nanos < !may_be_zero)
                return -EINVAL;

        *ret = threshold;
        return 0;
}

/* Returns the Signal. For any other name, reports a problem and returns -ENOENT. */
static int find_signal(const char *setting, const char *name, Problems *problems) {
        int signal = text_index(signal_names, name);

        if (signal >= 0 && signal < SIGNAL_COUNT)
                return signal;

        if (TEXT_IN(name, "allocatableMemory.available", "containerfs.available", "containerfs.inodesFree"))
                problem_warning(problems, AT("%s.%s", setting, name),
                                "has no effect: it follows from the other signals; remove it");
        else
                problem_error(problems, AT("%s.%s", setting, name),
                              "is not a signal; use memory.available, nodefs.available, nodefs.inodesFree, "
                              "imagefs.available, imagefs.inodesFree or pid.available");
        return -ENOENT;
}

static void apply_amounts(EvictionConfig *config, const char *setting, const StringMap *map, size_t offset,
                          Problems *problems) {
        FOREACH_ITEM(pair, *map) {
                int signal = find_signal(setting, pair->key, problems);

                if (signal >= 0 &&
                    threshold_parse(pair->value, offset != offsetof(SignalConfig, soft),
                                    (Threshold *) ((char *) &config->signals[signal] + offset)) < 0)
                        problem_error(
                                problems, AT("%s.%s", setting, pair->key),
                                "\"%s\" is not a threshold; write an amount such as 100Mi, or a share such as 5%%",
                                pair->value);
        }
}

static void apply_soft_grace(EvictionConfig *config, const EvictionMaps *maps, Problems *problems) {
        FOREACH_ITEM(pair, maps->soft_grace) {
                int signal = find_signal("evictionSoftGracePeriod", pair->key, problems);

                if (signal >= 0 && (duration_parse(pair->value, &config->signals[signal].soft_grace) < 0 ||
                                    config->signals[signal].soft_grace < 0))
                        problem_error(problems, AT("evictionSoftGracePeriod.%s", pair->key),
                                      "\"%s\" is not a duration; write one such as 1m30s", pair->value);
        }

        for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                if (threshold_is_set(&config->signals[signal].soft) &&
                    !string_map_get(&maps->soft_grace, signal_names[signal]))
                        problem_error(problems, AT("evictionSoft.%s", signal_names[signal]),
                                      "has no grace period; add %s to evictionSoftGracePeriod",
                                      signal_names[signal]);
}

void eviction_config_apply(EvictionConfig *config, const EvictionMaps *maps, Problems *problems) {
        if (maps->hard.items && !maps->merge_defaults) {
                for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
                        if (signal != SIGNAL_MEMORY)
                                config->signals[signal].hard = (Threshold){};
                config->memory_threshold_is_implied =
                        !string_map_get(&maps->hard, signal_names[SIGNAL_MEMORY]);
        }

        apply_amounts(config, "evictionHard", &maps->hard, offsetof(SignalConfig, hard), problems);
        apply_amounts(config, "evictionSoft", &maps->soft, offsetof(SignalConfig, soft), problems);
        apply_amounts(config, "evictionMinimumReclaim", &maps->minimum_reclaim,
                      offsetof(SignalConfig, minimum_reclaim), problems);
        apply_soft_grace(config, maps, problems);
}

/* To parse_enum(), "" means the default, which here would be the first hook. */
static void parse_hook(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (streq(json_string_value(value), ""))
                decoder_error(decoder, "is empty; name a hook, or remove it");
        else
                parse_enum(decoder, field, value, target);
}

void parse_attach_points(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const Field list = {
                .item_size = sizeof(AttachPoint),
                .detail = &(const Field){ .parse = parse_hook, .detail = attach_point_names },
        };
        ARRAY(AttachPoint) hooks = {};
        AttachPointSet *set = target;

        parse_array(decoder, &list, value, &hooks);
        FOREACH_ITEM(hook, hooks)
                *set |= ATTACH_BIT(*hook);
}
