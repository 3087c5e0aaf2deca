/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads and writes the records of pulls (image/pull-record.h) for one container, on a helper thread. */
#pragma once
#include "base/work.h"
#include "image/pull-record-files.h"

typedef struct PullVerifier PullVerifier;

/* The handler gets a negative result if a file could not be written. It may free the verifier. "owner" is a
 * text that no other container has. NULL when out of memory. */
PullVerifier *pull_verifier_new(sd_event *event, const Config *config, const char *owner, const char *image,
                                void *userdata);

/* All of these take NULL. Freeing removes the intent, unless the pull has succeeded and has no record. */
PullVerifier *pull_verifier_free(PullVerifier *verifier);
bool pull_verifier_is_running(const PullVerifier *verifier);
bool pull_verifier_has_intent(const PullVerifier *verifier);

/* Finds out whether a pod with these Secrets may use the image. If not, the handler gets -EACCES. Takes over
 * the array, whose items are from pull_record_secret(). */
int pull_verifier_check(PullVerifier *verifier, const Cri__Image *image, json_t *secrets,
                        WorkHandler handler);

/* A pull calls the following in this order. Only one that not all pods can repeat needs an intent. */

int pull_verifier_save_intent(PullVerifier *verifier, WorkHandler handler);
/* Takes over the Secret. */
void pull_verifier_set_access(PullVerifier *verifier, PullAccess access);
void pull_verifier_note_success(PullVerifier *verifier);
int pull_verifier_save_record(PullVerifier *verifier, const char *id, WorkHandler handler);
