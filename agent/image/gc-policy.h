/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When unused images are collected, and which go first. Times are monotonic. */
#pragma once

#include "base/backoff.h"
#include "config/config.h"

/* What a collection is to achieve. Zeroed, nothing. */
typedef struct ImageGcGoal {
        int64_t bytes;      /* to free; INT64_MAX for all that can be */
        int64_t available;  /* with this much free it is met, whatever the images' sizes say; 0 for never */
        usec_t maximum_age; /* images that were idle for longer go regardless; 0 for none */
} ImageGcGoal;

/* Zeroed but for aged_at, no collection has been made. */
typedef struct ImageSchedule {
        usec_t aged_at; /* when ages were last looked at; at first, the agent's start */
        Backoff retry;
        unsigned failures; /* in a row */
} ImageSchedule;

/* Rounded up, as by the kubelet. The capacity must not be 0. */
int64_t image_usage_percent(int64_t capacity, int64_t available);

/* Call it with each reading of the images' file system, whose capacity is 0 if unknown. True if a collection
 * is to begin, which image_schedule_note_end() must follow. */
bool image_schedule_next(ImageSchedule *schedule, const Config *config, int64_t capacity, int64_t available,
                         usec_t now, ImageGcGoal *ret);
void image_schedule_note_end(ImageSchedule *schedule, bool failed, usec_t now);

typedef struct UnusedImage {
        const char *id, *name;
        int64_t bytes;
        usec_t last_used; /* 0 for never, as far as is known */
        usec_t age;       /* since it was first listed */
} UnusedImage;
typedef ARRAY(UnusedImage) UnusedImages;

/* The image to remove next, or NULL. The agent vouches for no idleness longer than its uptime. */
UnusedImage *image_choose(const UnusedImages *images, const ImageGcGoal *goal, usec_t uptime, usec_t now);

/* When containers last referred to each name of an image. CRI keeps no such record. */
typedef struct ImageUse {
        char *name;
        usec_t at;
} ImageUse;
typedef ARRAY(ImageUse) ImageUses;

/* Beyond this many names, the one that was used longest ago is forgotten. */
#define IMAGE_USES_MAX 1024

/* Ignores an empty name. */
void image_uses_note(ImageUses *uses, const char *name, usec_t now);
void image_uses_done(ImageUses *uses);
