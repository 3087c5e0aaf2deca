/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/gc-policy.h"

#include "base/text.h"

#define PERIOD_USEC (5 * USEC_PER_MINUTE) /* the kubelet's */
#define RETRY_USEC (30 * USEC_PER_SEC)

int64_t image_usage_percent(int64_t capacity, int64_t available) {
        return 100 - (int64_t) ((__int128) CLAMP(available, 0, capacity) * 100 / capacity);
}

bool image_schedule_next(ImageSchedule *schedule, const Config *config, int64_t capacity, int64_t available,
                         usec_t now, ImageGcGoal *ret) {
        ImageGcGoal goal = { .maximum_age = config->image_maximum_age };
        bool ages_are_due =
                goal.maximum_age > 0 && now - schedule->aged_at >= MIN(goal.maximum_age, PERIOD_USEC);

        if (capacity > 0 && config->image_high_percent < 100 &&
            image_usage_percent(capacity, available) >= config->image_high_percent) {
                goal.available = (int64_t) ((__int128) capacity * (100 - config->image_low_percent) / 100);
                goal.bytes = MAX(goal.available - available, 0);
        }

        /* The back-off continues when usage dips below the threshold, so that a disk which hovers there
         * causes no storm of calls. */
        if (goal.bytes == 0 && now >= schedule->retry.until)
                *schedule = (ImageSchedule){ .aged_at = schedule->aged_at };
        if (!ages_are_due && (goal.bytes == 0 || now < schedule->retry.until))
                return false;

        schedule->aged_at = now;
        *ret = goal;
        return true;
}

void image_schedule_record_result(ImageSchedule *schedule, bool failed, usec_t now) {
        schedule->failures = failed ? schedule->failures + 1 : 0;
        backoff_extend(&schedule->retry, now, RETRY_USEC, failed ? PERIOD_USEC : RETRY_USEC);
}

static bool goes_before(const UnusedImage *a, const UnusedImage *b) {
        return a->last_used != b->last_used ? a->last_used < b->last_used : a->age > b->age;
}

UnusedImage *image_choose(const UnusedImages *images, const ImageGcGoal *goal, usec_t uptime, usec_t now) {
        UnusedImage *first = NULL;

        FOREACH_ITEM(image, *images) {
                usec_t idle = image->last_used > 0 ? now - image->last_used : MIN(image->age, uptime);

                if (goal->maximum_age > 0 && idle > goal->maximum_age)
                        return image;
                if (goal->bytes > 0 && (!first || goes_before(image, first)))
                        first = image;
        }
        return first;
}

void image_uses_record(json_t *uses, const char *name, usec_t now) {
        if (isempty(name))
                return;
        (void) json_object_del(uses, name); /* so that it moves to the end */
        if (json_object_size(uses) == IMAGE_USES_MAX)
                (void) json_object_del(uses, json_object_iter_key(json_object_iter(uses)));
        (void) json_object_set_new_nocheck(uses, name, json_integer(now));
}
