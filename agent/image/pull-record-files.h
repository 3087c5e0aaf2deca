/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet's files of pulls, under ROOT/image_manager: an ImagePulledRecord for each image in pulled/,
 * and an ImagePullIntent in pulling/ while a pod's own credentials are pulling one. The intent keeps an
 * image from passing for a preloaded one before it has its record. All of these block, and may run on any
 * thread. */
#pragma once
#include "cri/cri.h"
#include "image/pull-record.h"

/* An intent that this process holds. It is locked, which tells it from one that is left over. */
typedef struct PullIntent {
        char *path; /* NULL for none */
        int fd;
} PullIntent;

/* present_id is the image that has the name now, and so is not from this pull. It may be NULL. */
int pull_intent_save(const char *root, const char *image, const char *present_id, PullIntent *ret,
                     Error *error);
/* Removes the file if the pull is known to have left no image without a record. Otherwise that is up to
 * pull_intents_resolve(). */
void pull_intent_done(PullIntent *intent, bool is_settled);

/* Whether an intent covers the image, which has the names in the array, or that cannot be told. */
bool pull_intent_exists(const char *root, const char *id, const json_t *names);

/* The paths of the intents whose pulls ended some seconds ago with an unknown result. NULL if there are
 * none. */
json_t *pull_intents_left_over(const char *root);
/* Gives each image that those intents cover a record, and removes them. The list must be newer than they.
 * An intent that cannot be read stays. */
void pull_intents_resolve(const char *root, const json_t *paths, const Cri__ListImagesResponse *present);

/* An array of an image's tags and digests. */
json_t *image_names(const Cri__Image *image);

/* Returns whether the image has a record. *ret is NULL if the record cannot be read. */
bool pull_record_load(const char *root, const char *id, json_t **ret);
int pull_record_save(const char *root, const char *id, const char *image, const PullAccess *access,
                     Error *error);

/* Removes the records of images that are gone. */
void pull_records_prune(const char *root, const Cri__ListImagesResponse *present);
