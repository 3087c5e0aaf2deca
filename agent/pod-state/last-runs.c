/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/last-runs.h"

static json_t *run_json(const Run *run) {
        if (run->state != RUN_EXITED)
                return NULL;
        return json_build((JsonMembers){
                { "id", json_text(run->id) },
                { "attempt", json_integer(run->attempt) },
                { "exitCode", json_integer(run->exit_code) },
                { "startedAt", json_timestamp(run->started) },
                { "finishedAt", json_timestamp(run->finished) },
                { "reason", json_text(run->reason) },
                { "message", json_text(run->message) },
                { "image", json_text(run->image) },
                { "imageID", json_text(run->image_id) },
        });
}

json_t *last_runs_format(const PodState *pod) {
        _cleanup_json_ json_t *runs = json_object();

        FOREACH_ITEM(container, pod->containers)
                if (container->current.state == RUN_EXITED &&
                    json_object_set_new(runs, container->spec->name,
                                        json_pack("{s:o, s:o*}", "current", run_json(&container->current),
                                                  "previous", run_json(&container->previous))) < 0)
                        return NULL;
        return TAKE_PTR(runs);
}

static void restore_run(Run *run, const json_t *json) {
        if (!json_is_object(json))
                return;

        *run = (Run){
                .state = RUN_EXITED,
                .attempt = (uint32_t) json_get_integer(json, "attempt"),
                .has_status = true,
                .refresh.until = USEC_INFINITY,
                .started = json_get_timestamp(json, "startedAt"),
                .finished = json_get_timestamp(json, "finishedAt"),
                .exit_code = (int) json_get_integer(json, "exitCode"),
        };
        (void) text_replace(&run->id, json_get_string(json, "id"));
        (void) text_replace(&run->reason, json_get_string(json, "reason"));
        (void) text_replace(&run->message, json_get_string(json, "message"));
        (void) text_replace(&run->image, json_get_string(json, "image"));
        (void) text_replace(&run->image_id, json_get_string(json, "imageID"));
}

void last_runs_restore(PodState *pod, const json_t *runs) {
        FOREACH_ITEM(container, pod->containers) {
                const json_t *both = json_object_get(runs, container->spec->name);

                restore_run(&container->current, json_object_get(both, "current"));
                restore_run(&container->previous, json_object_get(both, "previous"));
        }
}
