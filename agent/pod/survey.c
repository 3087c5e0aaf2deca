/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/survey.h"

struct Survey {
        GrpcChannel *channel;
        SurveyHandler handler;
        void *userdata;
        Survey **handle;

        Cri__Pair uid_label, *selector;
        GrpcCall *call;
        Arena arena;
        Sightings containers;
};

Survey *survey_free(Survey *survey) {
        if (!survey)
                return NULL;

        grpc_call_cancel(survey->call);
        arena_done(&survey->arena);
        free(survey);
        return NULL;
}

RunState run_state_from_cri(Cri__ContainerState state) {
        return state == CRI__CONTAINER_STATE__CREATED   ? RUN_CREATED
               : state == CRI__CONTAINER_STATE__RUNNING ? RUN_RUNNING
               : state == CRI__CONTAINER_STATE__EXITED  ? RUN_EXITED
                                                        : RUN_UNKNOWN;
}

static void finish(Survey *survey, const SurveyResult *result) {
        *survey->handle = NULL;
        survey->handler(survey->userdata, result);
        survey_free(survey);
}

static void on_sandboxes(void *userdata, const GrpcReply *reply) {
        SurveyResult result = { .sandboxes = reply->response };
        Sightings *all = &result.sightings;
        Survey *survey = userdata;

        if (result.sandboxes)
                all->items = arena_new(&survey->arena, Sighting,
                                       result.sandboxes->n_items + survey->containers.count);
        if (!all->items) {
                finish(survey,
                       &(SurveyResult){ .failure = result.sandboxes ? "out of memory" : reply->message });
                return;
        }

        for (size_t i = 0; i < result.sandboxes->n_items; i++) {
                const Cri__Sandbox *sandbox = result.sandboxes->items[i];

                all->items[all->count++] = (Sighting){
                        .id = sandbox->id,
                        .attempt = sandbox->metadata ? sandbox->metadata->attempt : 0,
                        .state = sandbox->state == CRI__SANDBOX_STATE__READY ? RUN_RUNNING : RUN_EXITED,
                };
        }
        FOREACH_ITEM(container, survey->containers)
                all->items[all->count++] = *container;
        finish(survey, &result);
}

static int copy_containers(Survey *survey, const Cri__ListContainersResponse *response) {
        Sightings *copies = &survey->containers;
        Arena *arena = &survey->arena;

        copies->items = arena_new(arena, Sighting, response->n_items);
        for (size_t i = 0; copies->items && i < response->n_items; i++) {
                const Cri__Container *container = response->items[i];

                if (container->metadata)
                        copies->items[copies->count++] = (Sighting){
                                .id = arena_strdup(arena, container->id),
                                .name = arena_strdup(arena, container->metadata->name),
                                .sandbox_id = arena_strdup(arena, container->sandbox_id),
                                .attempt = container->metadata->attempt,
                                .state = run_state_from_cri(container->state),
                        };
        }
        return arena->exhausted ? -ENOMEM : 0;
}

static void on_containers(void *userdata, const GrpcReply *reply) {
        Cri__ListSandboxesRequest request = CRI__LIST_SANDBOXES_REQUEST__INIT;
        Cri__SandboxFilter filter = CRI__SANDBOX_FILTER__INIT;
        Survey *survey = userdata;

        filter.label_selector = &survey->selector;
        filter.n_label_selector = survey->selector != NULL;
        request.filter = &filter;

        if (!reply->response)
                finish(survey, &(SurveyResult){ .failure = reply->message });
        else if (copy_containers(survey, reply->response) < 0 ||
                 grpc_call(survey->channel, &cri_list_sandboxes, &request, CRI_TIMEOUT, on_sandboxes, survey,
                           &survey->call) < 0)
                finish(survey, &(SurveyResult){ .failure = "out of memory" });
}

int survey_start(GrpcChannel *channel, const char *uid, SurveyHandler handler, void *userdata,
                 Survey **handle) {
        Cri__ListContainersRequest request = CRI__LIST_CONTAINERS_REQUEST__INIT;
        Cri__ContainerFilter filter = CRI__CONTAINER_FILTER__INIT;
        Survey *survey = malloc(sizeof(Survey));

        if (!survey)
                return -ENOMEM;
        *survey = (Survey){
                .channel = channel,
                .handler = handler,
                .userdata = userdata,
                .handle = handle,
                .uid_label = CRI__PAIR__INIT,
                .selector = uid ? &survey->uid_label : NULL,
        };
        survey->uid_label.key = cri_string(LABEL_POD_UID);
        survey->uid_label.value = cri_string(uid);

        filter.label_selector = &survey->selector;
        filter.n_label_selector = survey->selector != NULL;
        request.filter = &filter;
        if (grpc_call(channel, &cri_list_containers, &request, CRI_TIMEOUT, on_containers, survey,
                      &survey->call) < 0) {
                survey_free(survey);
                return -ENOMEM;
        }

        *handle = survey;
        return 0;
}
