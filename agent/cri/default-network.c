/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/default-network.h"

#include "base/log.h"

#define FILE_NAME "99-keelet.conflist"

/* The second is for a node whose own address is in the first. */
#define SUBNET "10.244.0.0/22"
#define OTHER_SUBNET "172.29.0.0/22"

#define CONFIGURATION                                                                        \
        "{\n"                                                                                \
        "  \"cniVersion\": \"1.0.0\",\n"                                                     \
        "  \"name\": \"keelet\",\n"                                                          \
        "  \"plugins\": [\n"                                                                 \
        "    {\n"                                                                            \
        "      \"type\": \"bridge\", \"bridge\": \"keelet0\",\n"                             \
        "      \"isDefaultGateway\": true, \"ipMasq\": true, \"hairpinMode\": true,\n"       \
        "      \"ipam\": {\"type\": \"host-local\", \"ranges\": [[{\"subnet\": \"%s\"}]]}\n" \
        "    },\n"                                                                           \
        "    {\"type\": \"portmap\", \"capabilities\": {\"portMappings\": true}}\n"          \
        "  ]\n"                                                                              \
        "}\n"

static const char *configuration_directory(const Runtime *runtime) {
        const char *directory = json_get_string(runtime->cni, "confDir");

        return isempty(directory) ? "/etc/cni/net.d" : directory;
}

/* Returns whether the directory has a file that a runtime would read. */
static int has_configuration(const char *directory) {
        _cleanup_(names_done) Names names = {};
        int r = directory_list(directory, &names);

        FOREACH_ITEM(name, names)
                if (endswith(*name, ".conf") || endswith(*name, ".conflist") || endswith(*name, ".json"))
                        return true;
        return r;
}

/* The plugins are those of one package, so one stands for all. containerd 2 may have several directories. */
static int check_plugins(const Runtime *runtime, Error *error) {
        const char *directory = json_get_string(runtime->cni, "binDir");

        FOREACH_JSON(other, json_object_get(runtime->cni, "binDirs"))
                if (isempty(directory) || access(FILE_PATH("%s/bridge", directory), X_OK) < 0)
                        directory = json_string_value(other);
        if (isempty(directory) || access(FILE_PATH("%s/bridge", directory), X_OK) == 0)
                return 0;
        return error_set(
                error, -ENOENT,
                "the CNI plugins are not in %s; install containernetworking-plugins, and name their directory as bin_dir in containerd's configuration",
                directory);
}

int default_network_is_needed(const Runtime *runtime, Error *error) {
        const char *directory = configuration_directory(runtime);
        int r = isempty(json_get_string(runtime->cni, "confTemplate")) ? has_configuration(directory) : true;

        if (r != 0)
                return r < 0 ? error_set(error, r, "cannot read %s: %m", directory) : 0;
        return check_plugins(runtime, error) ?: 1;
}

int default_network_install(const Runtime *runtime, const char *node_ip, Error *error) {
        const char *directory = configuration_directory(runtime), *subnet = SUBNET;
        const FilePath path = file_path("%s/" FILE_NAME, directory);
        Cidr range;
        int r = default_network_is_needed(runtime, error);

        if (r <= 0)
                return r;
        if (cidr_parse(SUBNET, &range) >= 0 && cidr_contains(&range, node_ip))
                subnet = OTHER_SUBNET;
        r = directory_make(directory, 0755) ?: file_replace(path.text, FILE_PATH(CONFIGURATION, subnet));
        if (r < 0)
                return error_set(error, r, "cannot write %s: %m", path.text);
        log_info("The node had no pod network, so keelet wrote %s. Pods get addresses in %s.", path.text,
                 subnet);
        return 1;
}

void default_network_remove(const Runtime *runtime) {
        const FilePath path = file_path("%s/" FILE_NAME, configuration_directory(runtime));

        /* The user may have edited the file. */
        if (rename(path.text, FILE_PATH("%s.disabled", path.text)) == 0)
                log_info(
                        "Renamed %s to " FILE_NAME
                        ".disabled, because the cluster brings its own pod network. The bridge keelet0 stays until the next boot.",
                        path.text);
}
