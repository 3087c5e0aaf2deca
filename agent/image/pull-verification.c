/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/pull-verification.h"

/* It has copies of the settings, which a reload may replace while the helper thread runs. */
struct PullVerifier {
        sd_event *event;
        Arena arena;
        const char *root, *image, *id;
        bool exempts_preloaded;

        json_t *names, *secrets; /* for the check */
        PullAccess access;
        PullIntent intent;
        bool has_intent, is_pulling;
        bool lacks_record; /* a pull has or may have stored the image */

        Work *work;
        WorkHandler handler;
        void *userdata;
};

PullVerifier *pull_verifier_new(sd_event *event, const Config *config, const char *image, void *userdata) {
        PullVerifier *verifier = malloc(sizeof(PullVerifier));

        if (!verifier)
                return NULL;
        *verifier = (PullVerifier){
                .event = event,
                .exempts_preloaded =
                        pull_verification_exempts(config->pull_verification, &config->unverified_images,
                                                  image, /* was_pulled= */ false),
                .userdata = userdata,
        };
        verifier->root = arena_strdup(&verifier->arena, config->root_dir);
        verifier->image = arena_strdup(&verifier->arena, image);
        return verifier->arena.exhausted ? pull_verifier_free(verifier) : verifier;
}

PullVerifier *pull_verifier_free(PullVerifier *verifier) {
        if (!verifier)
                return NULL;

        work_free(verifier->work);
        pull_intent_done(&verifier->intent,
                         /* is_settled= */ !verifier->is_pulling && !verifier->lacks_record);
        json_decref(verifier->names);
        json_decref(verifier->secrets);
        json_decref(verifier->access.secret);
        arena_done(&verifier->arena);
        return mfree(verifier);
}

bool pull_verifier_is_running(const PullVerifier *verifier) {
        return verifier && verifier->work;
}

bool pull_verifier_has_intent(const PullVerifier *verifier) {
        return verifier && verifier->has_intent;
}

static void on_done(void *userdata, int result, const Error *error) {
        const PullVerifier *verifier = userdata;

        verifier->handler(verifier->userdata, result, error);
}

static int start(PullVerifier *verifier, WorkFunction function, WorkHandler handler) {
        verifier->handler = handler;
        return verifier->arena.exhausted
                       ? -ENOMEM
                       : work_start(verifier->event, function, on_done, verifier, &verifier->work);
}

static int check(void *userdata, Error *error) {
        const PullVerifier *verifier = userdata;
        _cleanup_json_ json_t *record = NULL;

        /* A pull saves its record before it removes its intent, so this order misses neither. */
        bool has_intent = pull_intent_exists(verifier->root, verifier->id, verifier->names);
        bool has_record = pull_record_load(verifier->root, verifier->id, &record);

        if ((!has_intent && !has_record && verifier->exempts_preloaded) ||
            pull_record_allows(record, verifier->image, verifier->secrets))
                return 0;
        return error_set(error, -EACCES, "the pod lacks the image's credentials");
}

int pull_verifier_check(PullVerifier *verifier, const Cri__Image *image, json_t *secrets,
                        WorkHandler handler) {
        json_replace(&verifier->secrets, secrets);
        json_replace(&verifier->names, image_names(image));
        json_append(&verifier->names, json_text(verifier->image));
        pull_verifier_note_present(verifier, image->id);
        return verifier->names ? start(verifier, check, handler) : -ENOMEM;
}

void pull_verifier_note_present(PullVerifier *verifier, const char *id) {
        verifier->id = arena_strdup(&verifier->arena, id);
}

static int save_intent(void *userdata, Error *error) {
        PullVerifier *verifier = userdata;

        return pull_intent_save(verifier->root, verifier->image, verifier->id, &verifier->intent, error);
}

int pull_verifier_save_intent(PullVerifier *verifier, WorkHandler handler) {
        verifier->has_intent = true;
        return start(verifier, save_intent, handler);
}

void pull_verifier_note_request(PullVerifier *verifier, PullAccess access) {
        json_decref(verifier->access.secret);
        verifier->access = access;
        verifier->is_pulling = true;
}

void pull_verifier_note_reply(PullVerifier *verifier, const GrpcReply *reply) {
        verifier->is_pulling = false;
        if (reply->response || reply->code == GRPC_UNAVAILABLE)
                verifier->lacks_record = true;
}

static int save_record(void *userdata, Error *error) {
        PullVerifier *verifier = userdata;
        int r = pull_record_save(verifier->root, verifier->id, verifier->image, &verifier->access, error);

        verifier->lacks_record = r < 0;
        return r;
}

int pull_verifier_save_record(PullVerifier *verifier, const char *id, WorkHandler handler) {
        verifier->id = arena_strdup(&verifier->arena, id);
        return start(verifier, save_record, handler);
}
