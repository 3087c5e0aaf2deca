/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "housekeeping/image-keeper.h"

#include <inttypes.h>

#include "base/log.h"

void image_keeper_init(ImageKeeper *keeper, PodManager *manager,
                       void (*on_collected)(void *userdata, size_t n_removed), void *userdata) {
        usec_t now = clock_monotonic();

        *keeper =
                (ImageKeeper){ manager, on_collected, userdata, .started_at = now, .schedule.aged_at = now };
}

void image_keeper_done(ImageKeeper *keeper) {
        image_collector_free(keeper->routine);
        image_collector_free(keeper->purge);
        image_uses_done(&keeper->uses);
}

static void warn_about_node(const ImageKeeper *keeper, const char *reason, const char *message) {
        pod_context_event(&keeper->manager->context,
                          &(PodEvent){ .type = EVENT_WARNING, .reason = reason, .message = message });
}

/* The events and their words are the kubelet's. */
static void announce_failure(const ImageKeeper *keeper, const ImageHarvest *harvest) {
        char message[160];

        (void) TEXT_FORMAT(message,
                           "Failed to garbage collect required amount of images. Attempted to free %" PRIi64
                           " bytes, but only found %" PRIi64 " bytes eligible to free.",
                           harvest->wanted_bytes, harvest->freed_bytes);
        if (!harvest->failure)
                warn_about_node(keeper, "FreeDiskSpaceFailed", message);
        if (keeper->schedule.failures > 1)
                warn_about_node(keeper, "ImageGCFailed", harvest->failure ?: message);

        if (!harvest->failure && keeper->schedule.failures == 1)
                log_warning(
                        "The images' file system was %" PRIi64
                        "%% full, and unused images freed only %s of the %s that imageGCLowThresholdPercent asks for.",
                        keeper->usage_percent, bytes_format(harvest->freed_bytes).text,
                        bytes_format(harvest->wanted_bytes).text);
}

static void on_routine_done(void *userdata, const ImageHarvest *harvest) {
        ImageKeeper *keeper = userdata;

        image_schedule_note_end(&keeper->schedule, harvest->failure || harvest->fell_short,
                                clock_monotonic());
        if (keeper->schedule.failures > 0)
                announce_failure(keeper, harvest);
        if (harvest->n_removed > 0)
                keeper->on_collected(keeper->userdata, harvest->n_removed);
}

static void on_purged(void *userdata, const ImageHarvest *harvest) {
        ImageKeeper *keeper = userdata;

        keeper->on_collected(keeper->userdata, harvest->n_removed);
}

static int start(ImageKeeper *keeper, ImageGoal goal, usec_t now, ImageCollectorHandler handler,
                 ImageCollector **handle) {
        return image_collector_start(&(ImageCollection){ keeper->manager, goal, &keeper->uses,
                                                         now - keeper->started_at, handler, keeper },
                                     handle);
}

/* Until then, an image may be one that a pod is about to use. */
static bool all_pods_are_known(const PodContext *context) {
        return context->runtime_surveyed && (!context->cluster || context->cluster->complete);
}

void image_keeper_check(ImageKeeper *keeper, Stock bytes, usec_t now) {
        const PodContext *context = &keeper->manager->context;
        const Pod *pod;
        ImageGoal goal;

        TAILQ_FOREACH(pod, &keeper->manager->pods, pods)
                FOREACH_ITEM(container, pod->state.containers)
                        if (pod->state.shedding != SHEDDING_DONE)
                                image_uses_note(&keeper->uses, container->current.image_id, now);

        if (keeper->routine || keeper->purge || !context->runtime->ready || context->leaving ||
            !all_pods_are_known(context) ||
            !image_schedule_next(&keeper->schedule, context->config, bytes.capacity, bytes.available, now,
                                 &goal))
                return;

        keeper->usage_percent =
                bytes.capacity > 0 ? image_usage_percent(bytes.capacity, bytes.available) : 0;
        if (start(keeper, goal, now, on_routine_done, &keeper->routine) < 0)
                image_schedule_note_end(&keeper->schedule, true, now);
}

void image_keeper_retry_soon(ImageKeeper *keeper) {
        keeper->schedule.retry = (Backoff){};
}

void image_keeper_purge(ImageKeeper *keeper, usec_t now) {
        if (keeper->routine)
                image_schedule_note_end(&keeper->schedule, false, now);
        keeper->routine = image_collector_free(keeper->routine);
        if (!keeper->purge)
                (void) start(keeper, (ImageGoal){ .bytes = INT64_MAX }, now, on_purged, &keeper->purge);
}
