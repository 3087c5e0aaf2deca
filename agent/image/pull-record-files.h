/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet's files of pulls, under ROOT/image_manager: an ImagePulledRecord for each image in pulled/,
 * and an ImagePullIntent in pulling/ while a pod's own credentials are pulling one. The intent keeps an
 * image from passing for a preloaded one before it has its record. All of these block, and may run on any
 * thread. */
#pragma once
#include "cri/cri.h"
#include "image/pull-record.h"

/* "owner" tells pulls of the same image apart. */
int pull_intent_save(const char *root, const char *owner, const char *image, Error *error);
void pull_intent_remove(const char *root, const char *owner);

/* Whether there is an intent for any of the names in the array, or that cannot be told. */
bool pull_intent_exists(const char *root, const json_t *names);

/* Returns whether the image has a record. *ret is NULL if the record cannot be read. */
bool pull_record_load(const char *root, const char *id, json_t **ret);
int pull_record_save(const char *root, const char *id, const char *image, const PullAccess *access,
                     Error *error);

/* Removes the records of images that are gone. */
void pull_records_prune(const char *root, const Cri__ListImagesResponse *present);
