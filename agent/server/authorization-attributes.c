/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/authorization-attributes.h"

#include "base/text.h"

static bool is_under(const char *path, const char *root) {
        const char *rest = startswith(path, root);

        return rest && (*rest == '\0' || *rest == '/');
}

Right right_for(const char *method, const char *path) {
        static const char *const methods[] = { "GET", "POST", "PUT", "PATCH", "DELETE", NULL };
        static const char *const verbs[] = { "get", "create", "update", "patch", "delete" };
        static const struct {
                const char *root;
                Right right;
        } routes[] = {
                { "/stats", { NULL, "stats" } },
                { "/metrics", { NULL, "metrics" } },
                { "/logs", { NULL, "log" } },
                { "/pods", { NULL, "pods", "proxy" } },
                { "/runningpods", { NULL, "pods", "proxy" } },
                { "/healthz", { NULL, "healthz", "proxy" } },
                { "/configz", { NULL, "configz", "proxy" } },

                /* A WebSocket begins with GET, which must not let one who may only read run commands. */
                { "/exec", { "create", "proxy" } },
                { "/attach", { "create", "proxy" } },
                { "/portForward", { "create", "proxy" } },
        };
        int index = text_index(methods, method);
        Right right = { NULL, "proxy" };

        for (size_t i = 0; i < ELEMENTSOF(routes); i++)
                if (is_under(path, routes[i].root))
                        right = routes[i].right;
        right.verb = right.verb ?: index >= 0 ? verbs[index] : "";
        return right;
}
