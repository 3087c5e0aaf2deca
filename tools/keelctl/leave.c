/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl leave */
#include "keelctl/client.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelet/control.h"

static size_t count_listed(const json_t *list, const json_t *names) {
        size_t count = 0;

        FOREACH_JSON(pod, at(list, "items"))
                count += json_has_string(names, AT("%s/%s", text_at(pod, "metadata.namespace"),
                                                   text_at(pod, "metadata.name")));
        return count;
}

int command_leave(const Arguments *arguments) {
        _cleanup_json_ json_t *answer = client_post(
                arguments, arguments->deletes_data ? ROUTE_LEAVE "?deleteEmptyDirData=true" : ROUTE_LEAVE);
        usec_t since = clock_monotonic();

        if (!answer)
                return EXIT_FAILURE;
        FOREACH_JSON(name, arguments->json ? NULL : at(answer, "pods"))
                say("stopping pod %s", strempty(json_string_value(name)));
        (void) fflush(stdout);

        for (size_t left = json_array_size(at(answer, "pods")); left > 0;) {
                _cleanup_json_ json_t *list = NULL;

                if (!client_keep_waiting(arguments, since))
                        return complain(EXIT_FAILURE, "%zu pods are still stopping; see: keelctl get pods",
                                        left);
                list = client_get(arguments, ROUTE_PODS);
                if (!list)
                        return EXIT_FAILURE;
                left = count_listed(list, at(answer, "pods"));
        }

        if (arguments->json)
                return print_json(answer);
        say("No pod of another cluster is left on this node.");
        return EXIT_SUCCESS;
}
