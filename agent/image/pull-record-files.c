/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/pull-record-files.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text-map.h"

#define INTENTS "%s/image_manager/pulling"
#define RECORDS "%s/image_manager/pulled"

/* A younger record may be of an image that was pulled after the runtime made its list. */
#define PRUNE_AGE_SEC 600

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

int pull_intent_save(const char *root, const char *owner, const char *image, Error *error) {
        _cleanup_json_ json_t *intent = json_pack("{s:s, s:s, s:s}", "apiVersion", PULL_RECORD_API_VERSION,
                                                  "kind", "ImagePullIntent", "image", image);

        return save(FILE_PATH(INTENTS, root), owner, intent, error);
}

void pull_intent_remove(const char *root, const char *owner) {
        (void) unlink(FILE_PATH(INTENTS "/%s", root, file_name(owner).text));
}

bool pull_intent_exists(const char *root, const json_t *names) {
        _cleanup_(names_done) Names files = {};

        if (directory_list(FILE_PATH(INTENTS, root), &files) < 0)
                return true;
        FOREACH_ITEM(file, files) {
                _cleanup_json_ json_t *intent =
                        json_load_file(FILE_PATH(INTENTS "/%s", root, *file), 0, NULL);
                const char *image = json_get_string(intent, "image");

                FOREACH_JSON(name, names)
                        if (image && image_names_equal(image, json_string_value(name)))
                                return true;
        }
        return false;
}

bool pull_record_load(const char *root, const char *id, json_t **ret) {
        _cleanup_free_ char *text = NULL;
        int r = file_read(FILE_PATH(RECORDS "/%s", root, file_name(id).text), 16 * MIB, &text, NULL);

        *ret = r < 0 ? NULL : json_loads(text, 0, NULL);
        return r != -ENOENT;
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
                struct stat status;

                if (!text_map_get(&kept, *file) && stat(path.text, &status) >= 0 &&
                    status.st_mtime < clock_realtime() / USEC_PER_SEC - PRUNE_AGE_SEC)
                        (void) unlink(path.text);
        }
}
