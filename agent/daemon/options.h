/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line. Flags have the kubelet's names, and win over the configuration file. */
#pragma once

#include "config/config.h"

typedef enum Flag {
        FLAG_CONFIG,
        FLAG_POD_MANIFEST_PATH,
        FLAG_RUNTIME_ENDPOINT,
        FLAG_HOSTNAME_OVERRIDE,
        FLAG_NODE_IP,
        FLAG_ROOT_DIR,
        FLAG_VERBOSITY,
        FLAG_KUBECONFIG,
        FLAG_BOOTSTRAP_KUBECONFIG,
        FLAG_CERT_DIR,
        FLAG_NODE_LABELS,
        FLAG_REGISTER_WITH_TAINTS,

        FLAG_COUNT,
} Flag;

typedef struct Options {
        const char *values[FLAG_COUNT]; /* NULL where not given */
        int log_level;
        bool observe;
} Options;

/* Positive to go on; 0 after --help or --version; negative after printing what was wrong. */
int options_parse(int argc, char **argv, Options *ret);

/* Overrides the configuration with the flags. The configuration then points into the options. */
void options_apply(const Options *options, Config *config, Problems *problems);

/* NULL if --config is missing or empty. */
static inline const char *options_config_path(const Options *options) {
        return isempty(options->values[FLAG_CONFIG]) ? NULL : options->values[FLAG_CONFIG];
}
