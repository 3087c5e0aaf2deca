/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pressure/eviction.h"

#include "base/file.h"
#include "base/text.h"

#define NOTE_VERSION 1

typedef struct NotePath {
        char text[sizeof(EVICTION_NOTES_DIR) + 80];
} NotePath;

static NotePath note_path(const char *uid) {
        NotePath path;

        (void) TEXT_FORMAT(path.text, EVICTION_NOTES_DIR "/%s.json", uid);
        return path;
}

void eviction_describe(const EvictionFacts *facts, usec_t now_realtime, Eviction *ret) {
        const Headroom *headroom = facts->headroom;
        const Candidate *victim = facts->victim;
        char projection[96] = "", grower[400] = "";

        if (headroom->available_bytes >= headroom->threshold_bytes)
                (void) TEXT_FORMAT(projection, "At %s a second, that would not have lasted. ",
                                   bytes_format(headroom->fall_rate).text);
        if (facts->grower_name)
                (void) TEXT_FORMAT(grower, " The pod growing most was %s.", facts->grower_name);

        /* Up to the first figures, this is the kubelet's wording, which people's alerts match. */
        *ret = (Eviction){ .time = now_realtime, .scope = facts->scope, .woken_by = facts->woken_by };
        (void) TEXT_FORMAT(ret->message,
                           "The node was low on resource: memory. Threshold quantity: %s, available: %s. %s"
                           "Pod %s was using %s, request is %s. It was chosen because %s.%s",
                           quantity_format(quantity_from_bytes(headroom->threshold_bytes)).text,
                           quantity_format(quantity_from_bytes(headroom->available_bytes / KIB * KIB)).text,
                           projection, facts->name, bytes_format(victim->usage_bytes).text,
                           quantity_format(quantity_from_bytes(victim->request_bytes)).text,
                           facts->next ? rank_key_reason(ranking_deciding_key(victim, facts->next))
                                       : "no other pod was left",
                           grower);
}

int eviction_note_save(const char *uid, const Eviction *eviction) {
        char note[sizeof(eviction->message) + 128];

        /* The message holds nothing that JSON would escape. */
        (void) TEXT_FORMAT(
                note,
                "{\"version\":%i,\"timeUsec\":%jd,\"scope\":\"%s\",\"wokenBy\":\"%s\",\"message\":\"%s\"}\n",
                NOTE_VERSION, (intmax_t) eviction->time, scope_names[eviction->scope],
                wake_cause_names[eviction->woken_by], eviction->message);
        return file_replace(note_path(uid).text, note);
}

int eviction_note_load(const char *uid, Eviction *ret) {
        _cleanup_json_ json_t *note = NULL;
        _cleanup_free_ char *text = NULL;
        int scope, woken_by, r;

        r = file_read(note_path(uid).text, 64 * KIB, &text, NULL);
        if (r < 0)
                return r;

        note = json_loads(text, 0, NULL);
        scope = text_index(scope_names, json_get_string(note, "scope"));
        woken_by = text_index(wake_cause_names, json_get_string(note, "wokenBy"));
        if (json_get_integer(note, "version") != NOTE_VERSION || json_get_integer(note, "timeUsec") <= 0 ||
            scope < 0 || woken_by < 0)
                return -EBADMSG;

        *ret = (Eviction){ .time = json_get_integer(note, "timeUsec"),
                           .scope = scope,
                           .woken_by = woken_by };
        (void) TEXT_FORMAT(ret->message, "%s", strempty(json_get_string(note, "message")));
        return 0;
}

void eviction_note_remove(const char *uid) {
        (void) unlink(note_path(uid).text);
}
