/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/shedding.h"

#define PATIENCE_USEC (30 * USEC_PER_SEC)

static bool has_spare_run(const ContainerState *container) {
        const Run *previous = &container->previous;

        return container->current.state == RUN_EXITED && previous->state == RUN_EXITED &&
               previous->detailed && previous->id;
}

void pod_state_trim(PodState *pod) {
        FOREACH_ITEM(container, pod->containers)
                if (has_spare_run(container) &&
                    ARRAY_PUSH(pod->leftovers, ((Leftover){ .id = container->previous.id })))
                        container->previous.id = NULL;
}

bool pod_state_shed(PodState *pod, usec_t now) {
        bool has_work = false;

        if (!pod->engaged || pod->deleted || pod->shedding != SHEDDING_NONE)
                return false;

        if (pod_is_over(pod)) {
                pod->shedding = SHEDDING_WANTED;
                has_work = true;
        } else if (!pod->trimming) {
                FOREACH_ITEM(container, pod->containers)
                        has_work = has_work || has_spare_run(container);
                pod->trimming = has_work;
        }

        if (has_work)
                pod->shed_at = now;
        return has_work;
}

static bool is_fresh_victim(const PodState *pod, usec_t now) {
        return pod->verdict == VERDICT_EVICTED && now < pod->stop_deadline + PATIENCE_USEC;
}

bool pod_is_releasing_pids(const PodState *pod, usec_t now) {
        return is_fresh_victim(pod, now) && pod->has_cgroup;
}

bool pod_is_releasing_disk(const PodState *pod, usec_t now) {
        bool is_shedding = pod->shedding == SHEDDING_WANTED || pod->shedding == SHEDDING_SAFE;

        if (!pod->engaged)
                return false;
        if (is_fresh_victim(pod, now) && (pod->has_volumes || is_shedding))
                return true;
        /* One that is being deleted is ranked until it has stopped, and then waited for. */
        if ((pod->deleted || (pod->terminating && pod->has_volumes)) && pod_has_stopped(pod) &&
            now < pod->stop_deadline + PATIENCE_USEC)
                return true;
        return (is_shedding || pod->trimming || pod->leftovers.count > 0) && pod->shed_at > 0 &&
               now < pod->shed_at + PATIENCE_USEC;
}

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
                .detailed = true,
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
