/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/pull-record-files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text-map.h"

#define INTENTS "%s/image_manager/pulling"
#define RECORDS "%s/image_manager/pulled"

/* A younger record may be of an image that was pulled after the runtime made its list. */
#define PRUNE_AGE_SEC 600

/* A runtime may store an image just after its pull was cancelled. */
#define LEFT_OVER_AGE_SEC 5

static FilePath file_name(const char *key) {
        return file_path("sha256-%s", text_sha256(key).hex);
}

static int save(const char *directory, const char *key, const json_t *json, Error *error) {
        _cleanup_free_ char *text = json ? json_dumps(json, JSON_COMPACT) : NULL;
        int r = text ? directory_make(directory, 0700) : -ENOMEM;

        if (r >= 0)
                r = file_replace(FILE_PATH("%s/%s", directory, file_name(key).text), text);
        return r < 0 ? error_set(error, r, "cannot write to %s: %m", directory) : 0;
}

/* Fails only if the file cannot be read. *ret is also NULL if its text is not JSON. */
static int load(const char *path, json_t **ret) {
        _cleanup_free_ char *text = NULL;
        int r = file_read(path, 16 * MIB, &text, NULL);

        *ret = r < 0 ? NULL : json_loads(text, 0, NULL);
        return r;
}

static bool is_older(const char *path, int64_t seconds) {
        struct stat status;

        return stat(path, &status) >= 0 &&
               llabs(clock_realtime() / USEC_PER_SEC - status.st_mtime) > seconds;
}

int pull_intent_save(const char *root, const char *image, const char *present_id, PullIntent *ret,
                     Error *error) {
        _cleanup_json_ json_t *intent =
                json_pack("{s:s, s:s, s:s, s:s*}", "apiVersion", PULL_RECORD_API_VERSION, "kind",
                          "ImagePullIntent", "image", image, "presentImageRef", present_id);
        FieldPath key = field_path("%" PRIi64 " %" PRIu32, clock_realtime(),
                                   arc4random()); /* pulls of one image may overlap */
        int r = save(FILE_PATH(INTENTS, root), key.text, intent, error);

        if (r < 0)
                return r;
        ret->path = text_printf(INTENTS "/%s", root, file_name(key.text).text);
        ret->fd = open(strempty(ret->path), O_RDONLY | O_CLOEXEC);
        return ret->fd < 0 || flock(ret->fd, LOCK_SH) < 0
                       ? error_set(error, negative_errno(), "cannot lock the intent to pull: %m")
                       : 0;
}

void pull_intent_done(PullIntent *intent, bool is_settled) {
        if (!intent->path)
                return;
        (void) (is_settled ? unlink(intent->path) : futimens(intent->fd, NULL));
        intent->fd = safe_close(intent->fd);
        free(TAKE_PTR(intent->path));
}

json_t *image_names(const Cri__Image *image) {
        json_t *names = json_array();

        for (size_t i = 0; i < image->n_repo_tags; i++)
                json_append(&names, json_text(image->repo_tags[i]));
        for (size_t i = 0; i < image->n_repo_digests; i++)
                json_append(&names, json_text(image->repo_digests[i]));
        return names;
}

static bool intent_covers(const json_t *intent, const char *id, const json_t *names) {
        const char *image = json_get_string(intent, "image");

        FOREACH_JSON(name, names)
                if (image && image_names_equal(image, json_string_value(name)))
                        return !streq(json_get_string(intent, "presentImageRef"), id);
        return false;
}

bool pull_intent_exists(const char *root, const char *id, const json_t *names) {
        _cleanup_(names_done) Names files = {};

        if (directory_list(FILE_PATH(INTENTS, root), &files) < 0)
                return true;
        FOREACH_ITEM(file, files) {
                _cleanup_json_ json_t *intent = NULL;
                int r = load(FILE_PATH(INTENTS "/%s", root, *file), &intent);

                if ((r < 0 && r != -ENOENT) || intent_covers(intent, id, names))
                        return true;
        }
        return false;
}

json_t *pull_intents_left_over(const char *root) {
        _cleanup_(names_done) Names files = {};
        _cleanup_json_ json_t *paths = json_array();

        (void) directory_list(FILE_PATH(INTENTS, root), &files);
        FOREACH_ITEM(file, files) {
                FilePath path = file_path(INTENTS "/%s", root, *file);
                _cleanup_close_ int fd = open(path.text, O_RDONLY | O_CLOEXEC);

                if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) >= 0 && is_older(path.text, LEFT_OVER_AGE_SEC))
                        json_append(&paths, json_string(path.text));
        }
        return json_array_size(paths) > 0 ? TAKE_PTR(paths) : NULL;
}

void pull_intents_resolve(const char *root, const json_t *paths, const Cri__ListImagesResponse *present) {
        FOREACH_JSON(path, paths) {
                _cleanup_json_ json_t *intent = NULL;
                int r = load(json_string_value(path), &intent);

                for (size_t i = 0; i < present->n_images && r >= 0; i++) {
                        const Cri__Image *image = present->images[i];
                        _cleanup_json_ json_t *names = image_names(image);

                        if (intent_covers(intent, image->id, names))
                                r = pull_record_save(root, image->id, json_get_string(intent, "image"),
                                                     &(PullAccess){}, &(Error){});
                }
                if (r >= 0)
                        (void) unlink(json_string_value(path));
        }
}

bool pull_record_load(const char *root, const char *id, json_t **ret) {
        return load(FILE_PATH(RECORDS "/%s", root, file_name(id).text), ret) != -ENOENT;
}

int pull_record_save(const char *root, const char *id, const char *image, const PullAccess *access,
                     Error *error) {
        static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        _cleanup_json_ json_t *before = NULL, *after = NULL;
        int r = 0;

        pthread_mutex_lock(&mutex);
        (void) pull_record_load(root, id, &before);
        after = pull_record_add(before, id, image, access);
        if (!json_equal(before, after)) {
                (void) json_object_set_new(after, "lastUpdatedTime", json_timestamp(clock_realtime()));
                r = save(FILE_PATH(RECORDS, root), id, after, error);
        }
        pthread_mutex_unlock(&mutex);
        return r;
}

void pull_records_prune(const char *root, const Cri__ListImagesResponse *present) {
        _cleanup_(text_map_done) TextMap kept = {};
        _cleanup_(names_done) Names files = {};

        for (size_t i = 0; i < present->n_images; i++)
                if (text_map_add(&kept, file_name(present->images[i]->id).text, present) < 0)
                        return;

        (void) directory_list(FILE_PATH(RECORDS, root), &files);
        FOREACH_ITEM(file, files) {
                FilePath path = file_path(RECORDS "/%s", root, *file);

                if (!text_map_get(&kept, *file) && is_older(path.text, PRUNE_AGE_SEC))
                        (void) unlink(path.text);
        }
}
