/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/cordon-routes.h"

#include <microhttpd.h>

#include "keelet/control.h"
#include "pod/queue.h"
#include "server/lists.h"
#include "server/own-node.h"

bool is_cordon_route(const char *path) {
        return TEXT_IN(path, ROUTE_CORDON, ROUTE_UNCORDON, ROUTE_DRAIN);
}

static const Pod *find_pod_with_data(const PodManager *manager) {
        const Pod *pod;

        TAILQ_FOREACH(pod, &manager->pods, pods)
                FOREACH_ITEM(volume, pod->record.spec->volumes)
                        if (volume->type == VOLUME_EMPTY_DIR && !pod->state.deleted &&
                            !pod_is_over(&pod->state) && pod_is_drainable(pod))
                                return pod;
        return NULL;
}

int reply_cordon_route(HttpRequest *request, PodManager *manager, const char *method, const char *path) {
        Cordon cordon = streq(path, ROUTE_UNCORDON) ? CORDON_NONE
                        : streq(path, ROUTE_DRAIN)  ? CORDON_DRAINED
                                                    : MAX(manager->context.cordon, CORDON_CLOSED);
        const Pod *with_data = streq(path, ROUTE_DRAIN) ? find_pod_with_data(manager) : NULL;
        int r;

        if (!streq(method, MHD_HTTP_METHOD_POST))
                return http_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only POST is allowed");
        if (!http_peer_is_root(request))
                return http_reply_error(request, MHD_HTTP_FORBIDDEN, "only root may do this; use sudo");
        if (manager->context.cluster)
                return http_reply_error(request, MHD_HTTP_CONFLICT,
                                        "this node is in a cluster; run \"kubectl %s %s\"",
                                        startswith(path, ROUTE_PREFIX), manager->context.node_name);
        if (with_data && !streq(http_parameter(request, "deleteEmptyDirData"), "true"))
                return http_reply_error(
                        request, MHD_HTTP_CONFLICT,
                        "pod %s has an emptyDir, whose data a drain deletes; add --delete-emptydir-data to go ahead",
                        metadata_key(pod_metadata(with_data)).text);

        r = pod_manager_set_cordon(manager, cordon);
        if (r < 0)
                return http_reply_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR,
                                        "nothing has changed, because " KEELET_STATE_DIR
                                        " cannot be written: %s",
                                        strerror(-r));
        return http_reply_json(request, report_node(manager));
}
