/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/intent-resolver.h"

#include "image/pull-record-files.h"

static void on_images(void *userdata, const GrpcReply *reply) {
        IntentResolver *resolver = userdata;

        if (reply->response)
                pull_intents_resolve(resolver->view->node->config->root_dir, resolver->paths,
                                     reply->response);
}

void intent_resolver_check(IntentResolver *resolver) {
        const NodeView *view = resolver->view;

        if (resolver->call || !view->runtime->ready)
                return;
        json_replace(&resolver->paths, pull_intents_left_over(view->node->config->root_dir));
        if (resolver->paths)
                (void) grpc_call(view->runtime->channel, &cri_list_images, &(Cri__Empty) CRI__EMPTY__INIT,
                                 view->node->config->runtime_request_timeout, on_images, resolver,
                                 &resolver->call);
}

void intent_resolver_done(IntentResolver *resolver) {
        grpc_call_cancel(resolver->call);
        json_decref(resolver->paths);
}
