/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/health-checkpoint.h"

#include "pod-state/record.h"

static const char *const stop_reason_names[] = { "none",    "startup", "liveness",   "postStart",
                                                 "changed", "resized", "restartAll", NULL };

void health_checkpoint_save(const PodState *pod) {
        json_t *containers = json_object();
        const char *uid = pod->spec->metadata.uid;

        FOREACH_ITEM(container, pod->containers) {
                const Run *run = &container->current;
                const char *stopped_for = run->stop_began || run->stop_reason == STOP_RESTART_ALL
                                                  ? stop_reason_names[run->stop_reason]
                                                  : NULL;

                if (run->id)
                        (void) json_object_set_new(
                                containers, run->id,
                                json_build((JsonMembers){
                                        { "started", json_boolean(run->passed_startup) },
                                        { "ready", json_boolean(run->passes_readiness) },
                                        { "postStartDue", json_boolean(hook_is_pending(run->post_start)) },
                                        { "backOffUsec", json_integer(container->restart.delay) },
                                        { "secrets",
                                          isempty(run->secrets.hex) ? NULL : json_string(run->secrets.hex) },
                                        { "stoppedFor", json_string(stopped_for) },
                                }));
        }

        /* An outdated checkpoint is worse than none. */
        if (checkpoint_save(&health_checkpoint, uid, json_pack("{s:o}", "containers", containers)) < 0)
                (void) checkpoint_remove(&health_checkpoint, uid);
}

void health_checkpoint_load(PodState *pod) {
        _cleanup_json_ json_t *json = NULL;

        if (checkpoint_load(&health_checkpoint, pod->spec->metadata.uid, &json) < 0)
                return;

        FOREACH_ITEM(container, pod->containers) {
                Run *run = &container->current;
                const json_t *entry = json_object_get(json_object_get(json, "containers"), run->id);
                int stop_reason = text_index(stop_reason_names, json_get_string(entry, "stoppedFor"));

                if (!entry)
                        continue;
                run->stop_began = stop_reason >= 0;
                run->stop_reason = stop_reason >= 0 ? (StopReason) stop_reason : STOP_NONE;
                run->health_known = true;
                (void) TEXT_FORMAT(run->secrets.hex, "%s", strempty(json_get_string(entry, "secrets")));
                container->restart.delay =
                        CLAMP(json_get_integer(entry, "backOffUsec"), 0, BACKOFF_LIMIT_USEC);
                run->passed_startup = json_is_true(json_object_get(entry, "started"));
                run->passes_readiness = json_is_true(json_object_get(entry, "ready"));
                if (json_is_true(json_object_get(entry, "postStartDue")) &&
                    container->spec->post_start.type != HANDLER_NONE)
                        run->post_start = HOOK_DUE;
        }
}
