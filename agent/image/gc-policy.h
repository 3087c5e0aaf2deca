/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When unused images are collected, and which go first. Times are monotonic. */
#pragma once

#include "base/backoff.h"
#include "base/json.h"
#include "config/config.h"

/* What a collection is to achieve. A zeroed goal removes nothing. */
typedef struct ImageGcGoal {
        int64_t bytes;      /* to free; INT64_MAX for all that can be */
        int64_t available;  /* stop with this much free, whatever bytes says; 0 for never */
        usec_t maximum_age; /* also remove images unused for longer; 0 for no limit */
} ImageGcGoal;

/* Start with only aged_at set. */
typedef struct ImageSchedule {
        usec_t aged_at; /* when ages were last checked; at first, keelet's start */
        Backoff retry;
        unsigned failures; /* in a row */
} ImageSchedule;

/* Rounded up, as by the kubelet. The capacity must not be 0. */
int64_t image_usage_percent(int64_t capacity, int64_t available);

/* Call it with each reading of the images' file system, whose capacity is 0 if unknown. Returns true if a
 * collection is due; the caller must then report its end to image_schedule_record_result(). */
bool image_schedule_next(ImageSchedule *schedule, const Config *config, int64_t capacity, int64_t available,
                         usec_t now, ImageGcGoal *ret);
void image_schedule_record_result(ImageSchedule *schedule, bool failed, usec_t now);

typedef struct UnusedImage {
        const char *id, *name;
        int64_t bytes;
        usec_t last_used; /* 0 for never, as far as is known */
        usec_t age;       /* since it was first listed */
} UnusedImage;
typedef ARRAY(UnusedImage) UnusedImages;

/* The image to remove next, or NULL. An image that keelet never saw in use counts as unused for no longer
 * than keelet's uptime. */
UnusedImage *image_choose(const UnusedImages *images, const ImageGcGoal *goal, usec_t uptime, usec_t now);

/* Beyond this many names, the one that was used longest ago is forgotten. */
#define IMAGE_USES_MAX 1024

/* "uses" is an object that maps each name of an image to when a container last referred to it, oldest first.
 * CRI keeps no such record. Ignores an empty name. */
void image_uses_record(json_t *uses, const char *name, usec_t now);
