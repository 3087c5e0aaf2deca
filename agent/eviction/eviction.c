/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/eviction.h"

#include <fcntl.h>

#include "base/checkpoint.h"
#include "base/file.h"
#include "base/text.h"
#include "eviction/decision-text.h"

const char *const wake_cause_names[] = { "bpf", "psi", "timer", "agent", NULL };

static void describe_squeeze(const Decision *decision, PodNamer namer, void *userdata, Eviction *eviction) {
        const Candidate *squeezed = &decision->observation.system;
        const char *name = NULL;

        for (size_t i = 0; i < decision->n_pods && !squeezed->squeezed; i++) {
                squeezed = &decision->pods[i];
                name = namer(squeezed->id, userdata).name;
        }
        TEXT_APPEND(eviction->message, "%s%s kept losing %s working set, and had read back %s in %s. ",
                    name ? "Pod " : "", name ?: "The system's services", name ? "its" : "their",
                    bytes_format(squeezed->thrashing.refaulted_bytes).text,
                    duration_format(squeezed->thrashing.duration).text);
}

static void describe_threshold(const Decision *decision, Eviction *eviction) {
        const ScopeObservation *observed = &decision->observation.by_scope[decision->shortage.scope];
        int64_t threshold = decision->shortage.threshold;

        TEXT_APPEND(eviction->message, "Threshold quantity: %s, available: %s. ",
                    quantity_format(quantity_from_bytes(threshold)).text,
                    quantity_format(quantity_from_bytes(observed->available / KIB * KIB)).text);
        if (observed->available >= threshold && !observed->before.hard && !observed->before.soft_due)
                TEXT_APPEND(eviction->message, "At %s a second, that would not have lasted. ",
                            bytes_format(observed->fall_rate).text);
}

void eviction_describe(const Decision *decision, const Candidate *victim, PodNamer namer, void *userdata,
                       Eviction *eviction) {
        const Candidate *fastest_growing = decision_fastest_growing(decision);
        bool is_squeeze = decision->shortage.kind == SHORTAGE_SQUEEZE;
        int64_t request = decision->order == ORDER_KUBELET ? victim->kubelet_request_bytes : victim->request;

        eviction->signal = SIGNAL_MEMORY;
        eviction->kind = decision->shortage.kind;
        eviction->scope = decision->shortage.scope;
        eviction->usage = is_squeeze ? victim->charged_bytes : victim->usage;
        if (decision->order == ORDER_KUBELET)
                eviction->usage = victim->working_set_bytes;

        /* The start of the message is the kubelet's wording, which people's alerts match. */
        (void) TEXT_FORMAT(eviction->message, "The node was low on resource: memory. ");
        if (is_squeeze)
                describe_squeeze(decision, namer, userdata, eviction);
        else
                describe_threshold(decision, eviction);
        TEXT_APPEND(eviction->message, "Pod %s was using %s, request is %s. It was chosen because %s.",
                    namer(victim->id, userdata).name, bytes_format(eviction->usage).text,
                    quantity_format(quantity_from_bytes(request)).text, decision_reason(decision, victim));
        if (fastest_growing == &decision->observation.system)
                TEXT_APPEND(eviction->message, " The system's services were growing more than any pod.");
        else if (fastest_growing)
                TEXT_APPEND(eviction->message, " The pod growing most was %s%s.",
                            namer(fastest_growing->id, userdata).name,
                            candidate_is_exempt(fastest_growing) ? ", which is exempt from eviction" : "");
}

static const CheckpointType eviction_checkpoint = { EVICTION_CHECKPOINT_DIR, .version = 1 };

typedef struct CheckpointText {
        char text[2 * sizeof((Eviction){}.message) + 256];
} CheckpointText;

static CheckpointText format_checkpoint(const Eviction *eviction) {
        char message[2 * sizeof(eviction->message)], *end = message;
        CheckpointText json;

        /* A message is made of Kubernetes names and quantities, so it is printable ASCII. */
        for (const char *p = eviction->message; *p; p++) {
                if (*p == '"' || *p == '\\')
                        *end++ = '\\';
                *end++ = *p;
        }
        *end = '\0';

        (void) TEXT_FORMAT(
                json.text,
                "{\"version\":%i,\"timeUsec\":%jd,\"graceUsec\":%jd,\"signal\":\"%s\",\"kind\":\"%s\","
                "\"scope\":\"%s\",\"wokenBy\":\"%s\",\"separateImageFs\":%s,\"message\":\"%s\"}\n",
                eviction_checkpoint.version, (intmax_t) eviction->time, (intmax_t) eviction->grace,
                signal_names[eviction->signal], shortage_kind_names[eviction->kind],
                scope_names[eviction->scope], wake_cause_names[eviction->woken_by],
                eviction->on_separate_image_fs ? "true" : "false", message);
        return json;
}

int eviction_checkpoint_save(const char *uid, const Eviction *eviction) {
        return file_replace(checkpoint_path(&eviction_checkpoint, uid).text,
                            format_checkpoint(eviction).text);
}

int eviction_checkpoint_save_before_kill(const char *uid, const Eviction *eviction) {
        CheckpointText json = format_checkpoint(eviction);
        _cleanup_close_ int fd = open(checkpoint_path(&eviction_checkpoint, uid).text,
                                      O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

        return fd < 0 ? negative_errno() : stream_write(fd, json.text, strlen(json.text));
}

int eviction_checkpoint_load(const char *uid, Eviction *ret) {
        _cleanup_json_ json_t *json = NULL;
        int signal, kind, scope, woken_by, r = checkpoint_load(&eviction_checkpoint, uid, &json);

        if (r < 0)
                return r;
        signal = text_index(signal_names, json_get_string(json, "signal"));
        kind = text_index(shortage_kind_names, json_get_string(json, "kind"));
        scope = text_index(scope_names, json_get_string(json, "scope"));
        woken_by = text_index(wake_cause_names, json_get_string(json, "wokenBy"));
        if (json_get_integer(json, "timeUsec") <= 0 || signal < 0 || kind < 0 || scope < 0 || woken_by < 0)
                return -EBADMSG;

        *ret = (Eviction){
                .time = json_get_integer(json, "timeUsec"),
                .grace = MAX(json_get_integer(json, "graceUsec"), 0),
                .signal = signal,
                .kind = kind,
                .scope = scope,
                .woken_by = woken_by,
                .on_separate_image_fs = json_is_true(json_object_get(json, "separateImageFs")),
        };
        (void) TEXT_FORMAT(ret->message, "%s", strempty(json_get_string(json, "message")));
        return 0;
}

void eviction_checkpoint_remove(const char *uid) {
        (void) checkpoint_remove(&eviction_checkpoint, uid);
}
