/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/listing.h"

struct RuntimeListCall {
        GrpcChannel *channel;
        RuntimeListHandler handler;
        void *userdata;
        RuntimeListCall **handle;

        Cri__KeyValue uid_label, *selector;
        GrpcCall *call;
        Arena arena;
        RuntimeContainers containers;
};

RuntimeListCall *runtime_list_cancel(RuntimeListCall *list_call) {
        if (!list_call)
                return NULL;

        grpc_call_cancel(list_call->call);
        arena_done(&list_call->arena);
        return mfree(list_call);
}

RunState run_state_from_cri(Cri__ContainerState state) {
        return state == CRI__CONTAINER_STATE__CONTAINER_CREATED   ? RUN_CREATED
               : state == CRI__CONTAINER_STATE__CONTAINER_RUNNING ? RUN_RUNNING
               : state == CRI__CONTAINER_STATE__CONTAINER_EXITED  ? RUN_EXITED
                                                                  : RUN_UNKNOWN;
}

static void finish(RuntimeListCall *list_call, const RuntimeListing *result) {
        *list_call->handle = NULL;
        list_call->handler(list_call->userdata, result);
        runtime_list_cancel(list_call);
}

static void on_sandboxes(void *userdata, const GrpcReply *reply) {
        RuntimeListing result = { .sandboxes = reply->response };
        RuntimeContainers *all = &result.all;
        RuntimeListCall *list_call = userdata;

        if (result.sandboxes)
                all->items = arena_new(&list_call->arena, RuntimeContainer,
                                       result.sandboxes->n_items + list_call->containers.count);
        if (!all->items) {
                finish(list_call,
                       &(RuntimeListing){ .failure = result.sandboxes ? "out of memory" : reply->message });
                return;
        }

        for (size_t i = 0; i < result.sandboxes->n_items; i++) {
                const Cri__PodSandbox *sandbox = result.sandboxes->items[i];

                all->items[all->count++] = (RuntimeContainer){
                        .id = sandbox->id,
                        .attempt = sandbox->metadata ? sandbox->metadata->attempt : 0,
                        .state = sandbox->state == CRI__POD_SANDBOX_STATE__SANDBOX_READY ? RUN_RUNNING
                                                                                         : RUN_EXITED,
                };
        }
        FOREACH_ITEM(container, list_call->containers)
                all->items[all->count++] = *container;
        finish(list_call, &result);
}

static int copy_containers(RuntimeListCall *list_call, const Cri__ListContainersResponse *response) {
        RuntimeContainers *copies = &list_call->containers;
        Arena *arena = &list_call->arena;

        copies->items = arena_new(arena, RuntimeContainer, response->n_containers);
        for (size_t i = 0; copies->items && i < response->n_containers; i++) {
                const Cri__Container *container = response->containers[i];

                if (container->metadata)
                        copies->items[copies->count++] = (RuntimeContainer){
                                .id = arena_strdup(arena, container->id),
                                .name = arena_strdup(arena, container->metadata->name),
                                .sandbox_id = arena_strdup(arena, container->pod_sandbox_id),
                                .attempt = container->metadata->attempt,
                                .state = run_state_from_cri(container->state),
                        };
        }
        return arena->exhausted ? -ENOMEM : 0;
}

static void on_containers(void *userdata, const GrpcReply *reply) {
        Cri__ListPodSandboxRequest request = CRI__LIST_POD_SANDBOX_REQUEST__INIT;
        Cri__PodSandboxFilter filter = CRI__POD_SANDBOX_FILTER__INIT;
        RuntimeListCall *list_call = userdata;

        filter.label_selector = &list_call->selector;
        filter.n_label_selector = list_call->selector != NULL;
        request.filter = &filter;

        if (!reply->response)
                finish(list_call, &(RuntimeListing){ .failure = reply->message });
        else if (copy_containers(list_call, reply->response) < 0 ||
                 grpc_call(list_call->channel, &cri_list_sandboxes, &request, CRI_TIMEOUT, on_sandboxes,
                           list_call, &list_call->call) < 0)
                finish(list_call, &(RuntimeListing){ .failure = "out of memory" });
}

int runtime_list_start(GrpcChannel *channel, const char *uid, RuntimeListHandler handler, void *userdata,
                       RuntimeListCall **handle) {
        Cri__ListContainersRequest request = CRI__LIST_CONTAINERS_REQUEST__INIT;
        Cri__ContainerFilter filter = CRI__CONTAINER_FILTER__INIT;
        RuntimeListCall *list_call = malloc(sizeof(RuntimeListCall));

        if (!list_call)
                return -ENOMEM;
        *list_call = (RuntimeListCall){
                .channel = channel,
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
                .uid_label = CRI__KEY_VALUE__INIT,
                .selector = uid ? &list_call->uid_label : NULL,
        };
        list_call->uid_label.key = protobuf_string(LABEL_POD_UID);
        list_call->uid_label.value = protobuf_string(uid);

        filter.label_selector = &list_call->selector;
        filter.n_label_selector = list_call->selector != NULL;
        request.filter = &filter;
        if (grpc_call(channel, &cri_list_containers, &request, CRI_TIMEOUT, on_containers, list_call,
                      &list_call->call) < 0) {
                runtime_list_cancel(list_call);
                return -ENOMEM;
        }

        *handle = list_call;
        return 0;
}
