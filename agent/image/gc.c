/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/gc.h"

#include <inttypes.h>

#include "base/log.h"

void image_gc_init(ImageGc *keeper, const NodeView *view,
                   void (*on_collected)(void *userdata, size_t n_removed), void *userdata) {
        usec_t now = clock_monotonic();

        *keeper = (ImageGc){ view, on_collected, userdata, .started_at = now, .schedule.aged_at = now };
}

void image_gc_done(ImageGc *keeper) {
        image_collector_free(keeper->routine);
        image_collector_free(keeper->purge);
        image_uses_done(&keeper->uses);
}

static void warn_about_node(const ImageGc *keeper, const char *reason, const char *message) {
        node_event(keeper->view->node,
                   &(Event){ .type = EVENT_WARNING, .reason = reason, .message = message });
}

/* The events and their words are the kubelet's. */
static void announce_failure(const ImageGc *keeper, const ImageGcResult *outcome) {
        char message[160];

        (void) TEXT_FORMAT(message,
                           "Failed to garbage collect required amount of images. Attempted to free %" PRIi64
                           " bytes, but only found %" PRIi64 " bytes eligible to free.",
                           outcome->wanted_bytes, outcome->freed_bytes);
        if (!outcome->failure)
                warn_about_node(keeper, "FreeDiskSpaceFailed", message);
        if (keeper->schedule.failures > 1)
                warn_about_node(keeper, "ImageGCFailed", outcome->failure ?: message);

        if (!outcome->failure && keeper->schedule.failures == 1)
                log_warning(
                        "The images' file system was %" PRIi64
                        "%% full, and unused images freed only %s of the %s that imageGCLowThresholdPercent asks for.",
                        keeper->usage_percent, bytes_format(outcome->freed_bytes).text,
                        bytes_format(outcome->wanted_bytes).text);
}

static void on_routine_done(void *userdata, const ImageGcResult *outcome) {
        ImageGc *keeper = userdata;

        image_schedule_note_end(&keeper->schedule, outcome->failure || outcome->fell_short,
                                clock_monotonic());
        if (keeper->schedule.failures > 0)
                announce_failure(keeper, outcome);
        if (outcome->n_removed > 0)
                keeper->on_collected(keeper->userdata, outcome->n_removed);
}

static void on_purged(void *userdata, const ImageGcResult *outcome) {
        ImageGc *keeper = userdata;

        keeper->on_collected(keeper->userdata, outcome->n_removed);
}

static int start(ImageGc *keeper, ImageGcGoal goal, usec_t now, ImageCollectorHandler handler,
                 ImageCollector **handle) {
        return image_collector_start(&(ImageCollection){ keeper->view, goal, &keeper->uses,
                                                         now - keeper->started_at, handler, keeper },
                                     handle);
}

/* Until then, an image may be one that a pod is about to use. */
static bool all_pods_are_known(const NodeView *view) {
        return view->node->pods_listed && (!view->node->cluster || view->node->cluster->is_synced);
}

void image_gc_check(ImageGc *keeper, Availability bytes, usec_t now) {
        const NodeView *view = keeper->view;
        ImageGcGoal goal;

        FOREACH_POD_VIEW(pod, keeper->view->pods)
                FOREACH_ITEM(container, pod->state->containers)
                        if (pod->state->container_gc != CONTAINER_GC_DONE)
                                image_uses_note(&keeper->uses, container->current.image_id, now);

        if (keeper->routine || keeper->purge || !view->runtime->ready || view->node->exiting ||
            !all_pods_are_known(view) ||
            !image_schedule_next(&keeper->schedule, view->node->config, bytes.capacity, bytes.available, now,
                                 &goal))
                return;

        keeper->usage_percent =
                bytes.capacity > 0 ? image_usage_percent(bytes.capacity, bytes.available) : 0;
        if (start(keeper, goal, now, on_routine_done, &keeper->routine) < 0)
                image_schedule_note_end(&keeper->schedule, true, now);
}

void image_gc_retry_soon(ImageGc *keeper) {
        keeper->schedule.retry = (Backoff){};
}

void image_gc_purge(ImageGc *keeper, usec_t now) {
        if (keeper->routine)
                image_schedule_note_end(&keeper->schedule, false, now);
        keeper->routine = image_collector_free(keeper->routine);
        if (!keeper->purge)
                (void) start(keeper, (ImageGcGoal){ .bytes = INT64_MAX }, now, on_purged, &keeper->purge);
}
