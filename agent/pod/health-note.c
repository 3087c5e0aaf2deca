/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/health-note.h"

#include "base/file.h"

#define NOTES_DIR "/run/keelet/health"
#define NOTE_VERSION 1

#define NOTE_PATH(uid) AT(NOTES_DIR "/%s.json", uid)

void health_note_save(const PodState *pod) {
        _cleanup_json_ json_t *note = json_pack("{s:i, s:{}}", "version", NOTE_VERSION, "containers");
        const char *uid = pod->spec->metadata.uid;
        _cleanup_free_ char *text = NULL;

        FOREACH_ITEM(container, pod->containers) {
                const Run *run = &container->current;

                if (run->id && run->state != RUN_EXITED)
                        (void) json_object_set_new(json_object_get(note, "containers"), run->id,
                                                   json_pack("{s:b, s:b, s:b}", "started",
                                                             run->passed_startup, "ready",
                                                             run->passes_readiness, "postStartDue",
                                                             hook_is_pending(run->post_start)));
        }

        text = json_dumps(note, JSON_COMPACT);
        if (!text || directory_make(NOTES_DIR, 0700) < 0 || file_replace(NOTE_PATH(uid), text) < 0)
                health_note_remove(uid);
}

void health_note_load(PodState *pod) {
        _cleanup_json_ json_t *note = json_load_file(NOTE_PATH(pod->spec->metadata.uid), 0, NULL);

        if (json_get_integer(note, "version") != NOTE_VERSION)
                return;

        FOREACH_ITEM(container, pod->containers) {
                Run *run = &container->current;
                const json_t *entry = json_object_get(json_object_get(note, "containers"), run->id);

                if (!entry)
                        continue;
                run->health_known = true;
                run->passed_startup = json_is_true(json_object_get(entry, "started"));
                run->passes_readiness = json_is_true(json_object_get(entry, "ready"));
                if (json_is_true(json_object_get(entry, "postStartDue")) &&
                    container->spec->post_start.type != HANDLER_NONE)
                        run->post_start = HOOK_DUE;
        }
}

void health_note_remove(const char *uid) {
        (void) unlink(NOTE_PATH(uid));
}
