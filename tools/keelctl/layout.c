/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/layout.h"

#include "keelctl/client.h"
#include "keelctl/output.h"
#include "keelet/control.h"
#include "source/config-file.h"

void layout_done(Layout *layout) {
        config_free(layout->config);
        json_decref(layout->status);
}

int layout_from_options(const Arguments *arguments, Layout *ret) {
        _cleanup_(problems_done) Problems problems = {};

        ret->config = config_load(arguments->config, &problems);
        if (!ret->config) {
                _cleanup_json_ json_t *list = json_array();

                problems_append_json(&problems, arguments->config, &list);
                print_problems(stderr, "", list);
                return EXIT_FAILURE;
        }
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
