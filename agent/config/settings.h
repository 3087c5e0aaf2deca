/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of all the kubelet's flags and settings, and keelet's own, each with what keelet does about it.
 * The command line, the configuration files, --help and keelctl doctor all follow this table, and a test
 * holds docs/reference/configuration.md to it. */
#pragma once

#include "config/config.h"

/* How a flag's text becomes its setting's value. */
typedef enum FlagType {
        FLAG_TEXT,
        FLAG_BOOL, /* needs no value, and takes one only after "=" */
        FLAG_INTEGER,
        FLAG_TAINTS,

        /* A flag of these types adds to its earlier uses. */
        FLAG_LIST,
        FLAG_MAP,
        FLAG_BOOL_MAP,
        FLAG_THRESHOLDS,
        FLAG_HEADERS,
        FLAG_NUMA_RESERVATIONS,
} FlagType;
/* How each type is written, for messages and --help. */
extern const char *const flag_type_forms[];

typedef enum SettingSupport {
        SUPPORT_HONOURED,
        SUPPORT_IGNORED, /* pods lose nothing by that */
        SUPPORT_REFUSED, /* unless its value asks for nothing */
} SettingSupport;

typedef struct Setting {
        const char *flag; /* without the dashes; NULL if there is none */
        FlagType type;
        /* Decodes into a WrittenConfig. The name is the setting's path, such as "authorization.mode", and
         * NULL for a flag that has no setting. */
        Field field;
} Setting;

/* A Config, and the settings that are converted or compared before they go into it. */
typedef struct WrittenConfig {
        Config config;
        EvictionMaps eviction;
        FeatureGates gates;
        TopologyOptions topology;
        StringList enforced;
        const char *image_endpoint, *pod_cidr;
        bool serial_pulls;
        usec_t shutdown_period, critical_shutdown_period;
} WrittenConfig;

typedef ARRAY(const Setting) SettingList;
extern const SettingList all_settings;

SettingSupport setting_support(const Setting *setting);

/* NULL if there is no such flag. */
const Setting *setting_for_flag(const char *flag);

/* The decoder's table for a KubeletConfiguration. NULL when out of memory. */
const Field *settings_to_fields(Arena *arena);
