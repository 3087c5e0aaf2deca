/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/layout.h"

#include "config/file.h"
#include "keelctl/client.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelet/control.h"

void layout_done(Layout *layout) {
        config_free(layout->config);
        json_decref(layout->status);
}

Config *config_load_aloud(const char *path) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *listed = json_array();
        Config *config = config_load(path, &problems);

        if (!config) {
                problems_append_json(&problems, path, &listed);
                print_problems(stderr, "", listed);
        }
        return config;
}

int layout_from_options(const Arguments *arguments, Layout *ret) {
        ret->config = config_load_aloud(arguments->config);
        if (!ret->config)
                return EXIT_FAILURE;
        if (arguments->policy_dir && access(arguments->policy_dir, F_OK) < 0)
                return complain(EXIT_FAILURE, "--policy %s: %m", arguments->policy_dir);

        ret->manifest_path = ret->config->static_pod_path;
        ret->policy_path = arguments->policy_dir ?: ret->config->policy_dir;
        return EXIT_SUCCESS;
}

int layout_from_daemon(const Arguments *arguments, Layout *ret) {
        if (layout_from_options(arguments, ret) != EXIT_SUCCESS)
                return EXIT_FAILURE;
        if (arguments->config || (streq(arguments->socket, CONTROL_SOCKET_PATH) &&
                                  access(arguments->socket, F_OK) < 0 && errno == ENOENT))
                return EXIT_SUCCESS;

        ret->status = client_get(arguments, ROUTE_STATUS);
        if (!ret->status)
                return EXIT_FAILURE;
        if (at(ret->status, "observing"))
                return complain(EXIT_FAILURE,
                                "keelet only observes this node; name the directories with --config");

        ret->manifest_path = json_string_value(at(ret->status, "node.manifestPath"));
        ret->policy_path =
                arguments->policy_dir ?: json_string_value(at(ret->status, "node.policyDirectory"));
        return EXIT_SUCCESS;
}
