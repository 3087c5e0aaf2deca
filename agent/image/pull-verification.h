/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads and writes the records of pulls (image/pull-record.h) for one container, on a helper thread. */
#pragma once
#include "base/work.h"
#include "image/pull-record-files.h"

typedef struct PullVerifier PullVerifier;

/* The handler gets a negative result if a file could not be written. It may free the verifier. NULL when out
 * of memory. */
PullVerifier *pull_verifier_new(sd_event *event, const Config *config, const char *image, void *userdata);

/* All of these take NULL. Freeing removes the intent, unless the pull may have left an image without a
 * record. */
PullVerifier *pull_verifier_free(PullVerifier *verifier);
bool pull_verifier_is_running(const PullVerifier *verifier);
bool pull_verifier_has_intent(const PullVerifier *verifier);

/* Finds out whether a pod with these Secrets may use the image. If not, the handler gets -EACCES. Takes over
 * the array, whose items are from pull_record_secret(). */
int pull_verifier_check(PullVerifier *verifier, const Cri__Image *image, json_t *secrets,
                        WorkHandler handler);

/* A pull calls the following in this order. Only one that not all pods can repeat needs an intent. */

/* Names the image that is on the node before the pull, if there is one. */
void pull_verifier_note_present(PullVerifier *verifier, const char *id);
int pull_verifier_save_intent(PullVerifier *verifier, WorkHandler handler);
/* Takes over the Secret. */
void pull_verifier_note_request(PullVerifier *verifier, PullAccess access);
void pull_verifier_note_reply(PullVerifier *verifier, const GrpcReply *reply);
int pull_verifier_save_record(PullVerifier *verifier, const char *id, WorkHandler handler);
