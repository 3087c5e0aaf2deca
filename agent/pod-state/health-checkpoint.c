/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/health-checkpoint.h"

#include "base/file.h"
#include "base/text.h"
#include "keelet/control.h"

#define NOTES_DIR KEELET_RUNTIME_DIR "/health"
#define NOTE_VERSION 1

#define NOTE_PATH(uid) AT(NOTES_DIR "/%s.json", uid)

static const char *const stop_reason_names[] = { "none",    "startup", "liveness", "postStart",
                                                 "changed", "resized", NULL };

void health_checkpoint_save(const PodState *pod) {
        _cleanup_json_ json_t *note = json_pack("{s:i, s:{}}", "version", NOTE_VERSION, "containers");
        const char *uid = pod->spec->metadata.uid;
        _cleanup_free_ char *text = NULL;

        FOREACH_ITEM(container, pod->containers) {
                const Run *run = &container->current;

                if (run->id)
                        (void) json_object_set_new(
                                json_object_get(note, "containers"), run->id,
                                json_build((JsonMembers){
                                        { "started", json_boolean(run->passed_startup) },
                                        { "ready", json_boolean(run->passes_readiness) },
                                        { "postStartDue", json_boolean(hook_is_pending(run->post_start)) },
                                        { "backOffUsec", json_integer(container->restart.delay) },
                                        { "secrets",
                                          isempty(run->secrets.hex) ? NULL : json_string(run->secrets.hex) },
                                        { "stoppedFor",
                                          run->stop_announced
                                                  ? json_string(stop_reason_names[run->stop_reason])
                                                  : NULL },
                                }));
        }

        text = json_dumps(note, JSON_COMPACT);
        if (!text || directory_make(NOTES_DIR, 0700) < 0 || file_replace(NOTE_PATH(uid), text) < 0)
                health_checkpoint_remove(uid);
}

void health_checkpoint_load(PodState *pod) {
        _cleanup_json_ json_t *note = json_load_file(NOTE_PATH(pod->spec->metadata.uid), 0, NULL);

        if (json_get_integer(note, "version") != NOTE_VERSION)
                return;

        FOREACH_ITEM(container, pod->containers) {
                Run *run = &container->current;
                const json_t *entry = json_object_get(json_object_get(note, "containers"), run->id);
                int stop_reason = text_index(stop_reason_names, json_get_string(entry, "stoppedFor"));

                if (!entry)
                        continue;
                run->stop_announced = stop_reason >= 0;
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

void health_checkpoint_remove(const char *uid) {
        (void) unlink(NOTE_PATH(uid));
}
