/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "daemon/options.h"

#include <getopt.h>

#include "api/ip-pair.h"
#include "base/log.h"

static const struct {
        const char *name, *argument, *help;
} flags[FLAG_COUNT] = {
        [FLAG_CONFIG] = { "config", "FILE", "A KubeletConfiguration" },
        [FLAG_POD_MANIFEST_PATH] = { "pod-manifest-path", "PATH", "Static pods (" DEFAULT_MANIFEST_DIR ")" },
        [FLAG_RUNTIME_ENDPOINT] = { "container-runtime-endpoint", "URL",
                                    "unix:///PATH (containerd's or CRI-O's)" },
        [FLAG_HOSTNAME_OVERRIDE] = { "hostname-override", "NAME", "The node's name (the host name)" },
        [FLAG_NODE_IP] = { "node-ip", "ADDRESS[,ADDRESS]", "The node's addresses (the default route's)" },
        [FLAG_ROOT_DIR] = { "root-dir", "DIR", "For pods' volumes (/var/lib/kubelet)" },
        [FLAG_VERBOSITY] = { "v", "LEVEL", "4 or more adds debug messages" },
        [FLAG_KUBECONFIG] = { "kubeconfig", "FILE", "Join the cluster that it names" },
        [FLAG_BOOTSTRAP_KUBECONFIG] = { "bootstrap-kubeconfig", "FILE",
                                        "For obtaining a first certificate" },
        [FLAG_CERT_DIR] = { "cert-dir", "DIR", "For certificates (/var/lib/kubelet/pki)" },
        [FLAG_NODE_LABELS] = { "node-labels", "KEY=VALUE,...", "Labels for the Node" },
        [FLAG_REGISTER_WITH_TAINTS] = { "register-with-taints", "TAINTS",
                                        "KEY=VALUE:EFFECT,... for a new Node" },
};

static void print_help(void) {
        printf("usage: keelet [OPTION...]\n\nA Kubernetes node agent. It is meant to run as keelet.service.\n\n");
        for (Flag flag = 0; flag < FLAG_COUNT; flag++)
                printf("  --%s=%-*s %s\n", flags[flag].name, 30 - (int) strlen(flags[flag].name),
                       flags[flag].argument, flags[flag].help);
        printf("  --%-31s %s\n", "observe", "Beside a kubelet, only record whom to evict");
        printf("  --help, --version\n");
}

/* On failure, the error starts with the flag. */
static int apply_node_ips(const char *text, Config *config, Error *error) {
        char *second = arena_strdup(&config->arena, text), *first = strsep(&second, ",");

        if (!first)
                return error_set(error, -ENOMEM, "%m");
        if (!text_is_ip_address(first) ||
            (second && (!text_is_ip_address(second) || ip_is_v6(first) == ip_is_v6(second))))
                return error_set(
                        error, -EINVAL,
                        "--node-ip: \"%s\" is not valid; give one IP address, or one of each family", text);
        config->node_ip = first;
        config->second_node_ip = second;
        return 0;
}

static int apply_lists(const Options *options, Config *config, Error *error) {
        const char *labels = options->values[FLAG_NODE_LABELS],
                   *taints = options->values[FLAG_REGISTER_WITH_TAINTS];
        Error cause;

        if (!isempty(labels) && node_labels_parse(&config->arena, labels, &config->node_labels, &cause) < 0)
                return error_set(error, -EINVAL, "--node-labels: %s", cause.message);
        if (!isempty(taints) && taints_parse(&config->arena, taints, &config->taints, &cause) < 0)
                return error_set(error, -EINVAL, "--register-with-taints: %s", cause.message);
        return isempty(options->values[FLAG_NODE_IP])
                       ? 0
                       : apply_node_ips(options->values[FLAG_NODE_IP], config, error);
}

static int check_values(Options *options) {
        static const Flag paths[] = { FLAG_POD_MANIFEST_PATH, FLAG_ROOT_DIR, FLAG_KUBECONFIG,
                                      FLAG_BOOTSTRAP_KUBECONFIG, FLAG_CERT_DIR };
        const char *endpoint = options->values[FLAG_RUNTIME_ENDPOINT];
        _cleanup_(config_freep) Config *config = config_new();
        int64_t verbosity;
        Error error;

        for (size_t i = 0; i < ELEMENTSOF(paths); i++)
                if (!isempty(options->values[paths[i]]) && options->values[paths[i]][0] != '/')
                        return log_error_errno(-EINVAL, "--%s: \"%s\" is relative; give an absolute path.",
                                               flags[paths[i]].name, options->values[paths[i]]);
        if (!isempty(options->values[FLAG_BOOTSTRAP_KUBECONFIG]) &&
            isempty(options->values[FLAG_KUBECONFIG]))
                return log_error_errno(
                        -EINVAL,
                        "--bootstrap-kubeconfig: add --kubeconfig, for the file that it is to write.");
        if (!isempty(endpoint) && !endpoint_socket_path(endpoint))
                return log_error_errno(
                        -EINVAL,
                        "--container-runtime-endpoint: \"%s\" is not a local socket; give unix:///PATH.",
                        endpoint);
        if (text_to_int64(options->values[FLAG_VERBOSITY] ?: "0", &verbosity) < 0)
                return log_error_errno(-EINVAL, "--v: \"%s\" is not a number.",
                                       options->values[FLAG_VERBOSITY]);

        options->log_level = verbosity >= 4 ? LOG_DEBUG : LOG_INFO;
        if (!config)
                return log_oom();
        return apply_lists(options, config, &error) < 0 ? log_error_errno(-EINVAL, "%s.", error.message) : 1;
}

int options_parse(int argc, char **argv, Options *ret) {
        struct option table[FLAG_COUNT + 5] = {
                [FLAG_COUNT] = { "help", no_argument, NULL, 'h' },
                [FLAG_COUNT + 1] = { "version", no_argument, NULL, 'V' },
                [FLAG_COUNT + 2] = { "observe", no_argument, NULL, 'O' },
                /* kubeadm passes this, and the kubelet has no use for it either. */
                [FLAG_COUNT + 3] = { "pod-infra-container-image", required_argument, NULL, 'I' },
        };

        for (Flag flag = 0; flag < FLAG_COUNT; flag++)
                table[flag] = (struct option){ flags[flag].name, required_argument, NULL, (int) flag };

        *ret = (Options){};
        for (int c; (c = getopt_long(argc, argv, "h", table, NULL)) >= 0;) {
                switch (c) {
                case 'h':
                        print_help();
                        return 0;
                case 'V':
                        puts(streq(program_invocation_short_name, "kubelet") ? "Kubernetes " KUBELET_VERSION
                                                                             : "keelet " PACKAGE_VERSION);
                        return 0;
                case '?':
                        return log_error_errno(
                                -EINVAL,
                                "See keelet --help. The kubelet's other flags are settings in the --config file.");
                case 'O':
                        ret->observe = true;
                        break;
                case 'I':
                        break;
                default:
                        ret->values[c] = optarg;
                }
        }

        if (optind < argc)
                return log_error_errno(-EINVAL, "Unexpected argument \"%s\". See keelet --help.",
                                       argv[optind]);
        return check_values(ret);
}

void options_apply(const Options *options, Config *config, Problems *problems) {
        const char **settings[FLAG_COUNT] = {
                [FLAG_POD_MANIFEST_PATH] = &config->static_pod_path,
                [FLAG_RUNTIME_ENDPOINT] = &config->runtime_endpoint,
                [FLAG_HOSTNAME_OVERRIDE] = &config->node_name,
                [FLAG_ROOT_DIR] = &config->root_dir,
                [FLAG_KUBECONFIG] = &config->kubeconfig,
                [FLAG_BOOTSTRAP_KUBECONFIG] = &config->bootstrap_kubeconfig,
                [FLAG_CERT_DIR] = &config->certificate_dir,
        };
        Error error;

        for (Flag flag = 0; flag < FLAG_COUNT; flag++)
                if (settings[flag] && !isempty(options->values[flag]))
                        *settings[flag] = options->values[flag];

        if (apply_lists(options, config, &error) < 0)
                problem_warning(problems, "", "%s", error.message);
}
