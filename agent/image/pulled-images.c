/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/pulled-images.h"

#include "base/checkpoint.h"
#include "base/file.h"
#include "base/text-map.h"

#define PULLED_IMAGES_DIR KEELET_STATE_DIR "/pulled-images"

static Digest file_name(const char *id) {
        Digest name = {};

        (void) text_digest(id, strlen(id), &name);
        return name;
}

void pulled_images_add(const char *id) {
        if (directory_make(PULLED_IMAGES_DIR, 0700) >= 0)
                (void) file_create(FILE_PATH(PULLED_IMAGES_DIR "/%s", file_name(id).hex), "", 0, 0600,
                                   /* durable= */ false);
}

bool pulled_images_contains(const char *id) {
        return !isempty(file_name(id).hex) &&
               access(FILE_PATH(PULLED_IMAGES_DIR "/%s", file_name(id).hex), F_OK) == 0;
}

void pulled_images_prune(const Cri__ListImagesResponse *present) {
        _cleanup_(text_map_done) TextMap kept = {};
        _cleanup_(names_done) Names names = {};

        for (size_t i = 0; i < present->n_images; i++)
                if (text_map_add(&kept, file_name(present->images[i]->id).hex, present) < 0)
                        return;

        (void) directory_list(PULLED_IMAGES_DIR, &names);
        FOREACH_ITEM(name, names)
                if (!text_map_get(&kept, *name))
                        (void) unlink(FILE_PATH(PULLED_IMAGES_DIR "/%s", *name));
}
