/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/gc.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/work.h"
#include "image/pull-record-files.h"
#include "image/pulled-images.h"
#include "image/reference.h"

/* One collection. It lists the containers and the images, and then removes unused images one at a time. */
struct ImageGcRun {
        ImageGc *gc;
        ImageGcGoal goal; /* what remains to be done */
        bool is_purge;
        usec_t uptime;
        size_t n_removed;
        int64_t wanted_bytes, freed_bytes; /* by the sizes that the runtime reports */

        GrpcCall *call;
        Arena arena;
        json_t *used; /* maps the names by which containers refer to images to the time of the listing */
        UnusedImages unused;
        UnusedImage *removing;
        /* The names that pods need, and whose images were taken out of unused. The last may be pending. */
        json_t *resolved;

        Work *work;
        const char *directory; /* of the images; NULL if the goal does not depend on free space */
        FileSystem file_system;
};

static ImageGcRun *run_free(ImageGcRun *run) {
        if (!run)
                return NULL;

        grpc_call_cancel(run->call);
        work_free(run->work);
        arena_done(&run->arena);
        free(run->unused.items);
        json_decref(run->used);
        json_decref(run->resolved);
        return mfree(run);
}

static void warn(const ImageGc *gc, const char *reason, const char *message) {
        node_event(gc->view->node, &(Event){ .type = EVENT_WARNING, .reason = reason, .message = message });
}

/* The events and their texts are the kubelet's. failure is NULL if the run only freed too little. */
static void report_failure(const ImageGcRun *run, const char *failure) {
        const ImageGc *gc = run->gc;
        char message[160];

        (void) TEXT_FORMAT(message,
                           "Failed to garbage collect required amount of images. Attempted to free %" PRIi64
                           " bytes, but only found %" PRIi64 " bytes eligible to free.",
                           run->wanted_bytes, run->freed_bytes);
        if (!failure)
                warn(gc, "FreeDiskSpaceFailed", message);
        if (gc->schedule.failures > 1)
                warn(gc, "ImageGCFailed", failure ?: message);
        if (!failure && gc->schedule.failures == 1)
                log_warning(
                        "The images' file system was %" PRIi64
                        "%% full, and unused images freed only %s of the %s that imageGCLowThresholdPercent asks for.",
                        gc->usage_percent, bytes_format(run->freed_bytes).text,
                        bytes_format(run->wanted_bytes).text);
}

/* failure is NULL on success. */
static void finish(ImageGcRun *run, const char *failure) {
        ImageGc *gc = run->gc;
        bool fell_short = run->goal.bytes > 0 && !gc->view->node->exiting;

        gc->run = NULL;
        if (failure)
                log_warning("Cannot tell which images are unused, so they stay: %s", failure);
        if (!run->is_purge) {
                image_schedule_record_result(&gc->schedule, failure || fell_short, clock_monotonic());
                if (gc->schedule.failures > 0)
                        report_failure(run, failure);
        }
        if (run->is_purge || run->n_removed > 0)
                gc->on_collected(gc->userdata, run->n_removed);
        run_free(run);
}

static void call_runtime(ImageGcRun *run, const GrpcMethod *method, const void *request,
                         GrpcHandler handler) {
        if (run->arena.exhausted || grpc_call(run->gc->view->runtime->channel, method, request, CRI_TIMEOUT,
                                              handler, run, &run->call) < 0)
                finish(run, "out of memory");
}

/* A static pod that the node stopped or rejected is started again later. */
static bool may_start_containers(const PodView *pod) {
        return !pod->state->deleted &&
               (!pod_is_terminal(pod->state) ||
                (!pod->record->spec->assigned && pod->state->stop_reason != POD_STOP_NONE));
}

static const char *first_unresolved(const ImageGcRun *run, const PodSpec *spec) {
        FOREACH_ITEM(container, spec->all_containers)
                if (!isempty(container->image) && !json_has_string(run->resolved, container->image))
                        return container->image;
        FOREACH_ITEM(volume, spec->volumes)
                if (volume->image && !json_has_string(run->resolved, volume->image))
                        return volume->image;
        return NULL;
}

static const char *next_needed_name(const ImageGcRun *run) {
        const char *sandbox = run->gc->view->runtime->sandbox_image;

        if (!isempty(sandbox) && !json_has_string(run->resolved, sandbox))
                return sandbox;
        FOREACH_POD_VIEW(pod, run->gc->view->pods) {
                const char *name =
                        may_start_containers(pod) ? first_unresolved(run, pod->record->spec) : NULL;

                if (!name && pod->replacement)
                        name = first_unresolved(run, pod->replacement);
                if (name)
                        return name;
        }
        return NULL;
}

static void next_step(ImageGcRun *run);

/* Whether ImageStatus failed because of the name itself. No container can be created from such a name. */
static bool names_no_image(const char *name, const GrpcReply *reply) {
        return reply->code == GRPC_NOT_FOUND || strstr(reply->message, "invalid reference") ||
               cri_error_is_unresolved_short_name(reply->message) ||
               (reply->code == GRPC_UNKNOWN && !image_reference_is_valid(name));
}

static void on_resolved(void *userdata, const GrpcReply *reply) {
        const Cri__ImageStatusResponse *response = reply->response;
        ImageGcRun *run = userdata;
        const char *name =
                json_string_value(json_array_get(run->resolved, json_array_size(run->resolved) - 1));
        size_t kept = 0;

        /* One pod's bad name must not stop the collection. Any other failure ends the run, since an image
         * that a pod needs could otherwise be removed. */
        if (!response &&
            (!names_no_image(name, reply) || streq(name, run->gc->view->runtime->sandbox_image))) {
                finish(run, reply->message);
                return;
        }

        if (response && response->image)
                image_uses_record(run->gc->uses, response->image->id, clock_monotonic());
        FOREACH_ITEM(image, run->unused)
                if (!response || !response->image || !streq(image->id, response->image->id))
                        run->unused.items[kept++] = *image;
        run->unused.count = kept;
        next_step(run);
}

static int read_free_space(void *userdata, Error *error) {
        ImageGcRun *run = userdata;

        run->file_system = file_system_read(run->directory);
        return 0;
}

static void on_free_space_read(void *userdata, int result, const Error *error) {
        ImageGcRun *run = userdata;
        ImageGcGoal *goal = &run->goal;

        if (run->file_system.bytes.available >= goal->available)
                goal->bytes = 0;
        next_step(run);
}

static void on_removed(void *userdata, const GrpcReply *reply) {
        ImageGcRun *run = userdata;
        ImageGcGoal *goal = &run->goal;
        const UnusedImage image = *run->removing;

        *run->removing = run->unused.items[--run->unused.count];
        if (cri_reply_is_done(reply)) {
                log_info("Removed the unused image %s (%s), %s.", image.name, bytes_format(image.bytes).text,
                         goal->bytes > 0 ? "to free the disk" : "which was idle for over imageMaximumGCAge");
                run->n_removed++;
                run->freed_bytes += MIN(image.bytes, goal->bytes);
                goal->bytes -= MIN(image.bytes, goal->bytes);
        } else
                log_warning("Cannot remove the unused image %s: %s", image.name, reply->message);

        /* containerd gives compressed sizes, so going by them alone would remove more than is needed. */
        if (goal->bytes == 0 || !run->directory ||
            work_start(run->gc->view->node->event, read_free_space, on_free_space_read, run, &run->work) < 0)
                next_step(run);
}

/* Resolves the next image name that a pod needs, or else removes the next image. The pods are checked before
 * each removal, since new ones may have been admitted. Only the runtime knows which image a name
 * stands for. */
static void next_step(ImageGcRun *run) {
        Cri__ImageStatusRequest status = CRI__IMAGE_STATUS_REQUEST__INIT;
        Cri__RemoveImageRequest removal = CRI__REMOVE_IMAGE_REQUEST__INIT;
        Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;
        const char *needed = next_needed_name(run);

        status.image = removal.image = &image;
        run->removing = image_choose(&run->unused, &run->goal, run->uptime, clock_monotonic());
        if (!run->removing || run->gc->view->node->exiting)
                finish(run, NULL);
        else if (!needed) {
                image.image = protobuf_string(run->removing->id);
                call_runtime(run, &cri_remove_image, &removal, on_removed);
        } else {
                (void) json_array_append_new(run->resolved, json_string_nocheck(needed));
                image.image = protobuf_string(needed);
                call_runtime(run, &cri_image_status, &status, on_resolved);
        }
}

/* The latest time that "uses" has for the image's id, tags and digests, or 0 if it has none of them. */
static usec_t last_use(const json_t *uses, const Cri__Image *image) {
        usec_t last = json_get_integer(uses, image->id);

        for (size_t i = 0; i < image->n_repo_tags; i++)
                last = MAX(last, json_get_integer(uses, image->repo_tags[i]));
        for (size_t i = 0; i < image->n_repo_digests; i++)
                last = MAX(last, json_get_integer(uses, image->repo_digests[i]));
        return last;
}

/* An image that was loaded from a file has a tag and no digest, and must stay. In a cluster, an image with a
 * digest or without a tag is taken for one that a kubelet pulled. On a standalone node, a digest does not
 * show that a registry can be reached. */
static bool can_be_pulled_again(const NodeView *view, const Cri__Image *image) {
        return pulled_images_contains(image->id) ||
               (view->node->cluster && (image->n_repo_digests > 0 || image->n_repo_tags == 0));
}

static void on_images(void *userdata, const GrpcReply *reply) {
        const Cri__ListImagesResponse *response = reply->response;
        ImageGcRun *run = userdata;
        const NodeView *view = run->gc->view;
        usec_t now = clock_monotonic();

        if (!response) {
                finish(run, reply->message);
                return;
        }

        image_store_update(&view->runtime->images, response, now);
        pulled_images_prune(response);
        pull_records_prune(view->node->config->root_dir, response);
        for (size_t i = 0; i < response->n_images; i++) {
                const Cri__Image *image = response->images[i];
                const char *name = image->n_repo_tags > 0 ? image->repo_tags[0] : image->id;
                usec_t age = image_store_age(&view->runtime->images, image->id, now);
                bool is_used = last_use(run->used, image) > 0;

                if (is_used)
                        image_uses_record(run->gc->uses, image->id, now);
                if (is_used || image->pinned || !can_be_pulled_again(view, image) ||
                    age < view->node->config->eviction.image_minimum_age)
                        continue;
                (void) ARRAY_PUSH(run->unused, ((UnusedImage){
                                                       .id = arena_strdup(&run->arena, image->id),
                                                       .name = arena_strdup(&run->arena, name),
                                                       .bytes = (int64_t) MIN(image->size, INT64_MAX),
                                                       .last_used = last_use(run->gc->uses, image),
                                                       .age = age,
                                               }));
        }
        next_step(run);
}

static void on_containers(void *userdata, const GrpcReply *reply) {
        const Cri__ListContainersResponse *response = reply->response;
        ImageGcRun *run = userdata;

        if (!response) {
                finish(run, reply->message);
                return;
        }

        /* Runtimes differ in which of the three holds an id. */
        for (size_t i = 0; i < response->n_containers; i++) {
                const Cri__Container *container = response->containers[i];
                const char *names[] = { container->image_id, container->image_ref,
                                        container->image ? container->image->image : "" };

                for (size_t j = 0; j < ELEMENTSOF(names); j++)
                        (void) json_object_set_new_nocheck(run->used, names[j],
                                                           json_integer(clock_monotonic()));
        }
        FOREACH_POD_VIEW(pod, run->gc->view->pods)
                FOREACH_ITEM(container, pod->state->containers)
                        FOREACH_JSON_MEMBER(volume, id, container->volume_images)
                                (void) json_object_set_new(run->used, json_string_value(id),
                                                           json_integer(clock_monotonic()));
        call_runtime(run, &cri_list_images, &(Cri__Empty) CRI__EMPTY__INIT, on_images);
}

static int start_run(ImageGc *gc, ImageGcGoal goal, bool is_purge, usec_t now) {
        const Runtime *runtime = gc->view->runtime;
        ImageGcRun *run = NEW(ImageGcRun, gc, goal, is_purge, .uptime = now - gc->started_at,
                              .wanted_bytes = goal.bytes);

        if (!run)
                return -ENOMEM;
        run->used = json_object();
        run->resolved = json_array();
        if (goal.available > 0 && runtime->images.directory)
                run->directory = arena_strdup(&run->arena, runtime->images.directory);

        if (grpc_call(runtime->channel, &cri_list_containers,
                      &(Cri__ListContainersRequest) CRI__LIST_CONTAINERS_REQUEST__INIT, CRI_TIMEOUT,
                      on_containers, run, &run->call) < 0) {
                run_free(run);
                return -ENOMEM;
        }
        gc->run = run;
        return 0;
}

/* While a pod is still unknown, an image that looks unused may be one that the pod needs. */
static bool all_pods_are_known(const NodeView *view) {
        return view->node->pods_listed && (!view->node->cluster || view->node->cluster->is_synced);
}

void image_gc_check(ImageGc *gc, Availability bytes, usec_t now) {
        const NodeView *view = gc->view;
        ImageGcGoal goal;

        FOREACH_POD_VIEW(pod, view->pods)
                FOREACH_ITEM(container, pod->state->containers)
                        if (pod->state->container_gc != CONTAINER_GC_DONE)
                                image_uses_record(gc->uses, container->current.image_id, now);

        if (gc->run || !view->runtime->ready || view->node->exiting || !all_pods_are_known(view) ||
            !image_schedule_next(&gc->schedule, view->node->config, bytes.capacity, bytes.available, now,
                                 &goal))
                return;

        gc->usage_percent = bytes.capacity > 0 ? image_usage_percent(bytes.capacity, bytes.available) : 0;
        if (start_run(gc, goal, /* is_purge= */ false, now) < 0)
                image_schedule_record_result(&gc->schedule, /* failed= */ true, now);
}

void image_gc_retry_soon(ImageGc *gc) {
        gc->schedule.retry = (Backoff){};
}

bool image_gc_is_purging(const ImageGc *gc) {
        return gc->run && gc->run->is_purge;
}

void image_gc_purge(ImageGc *gc, usec_t now) {
        if (image_gc_is_purging(gc))
                return;

        if (gc->run)
                image_schedule_record_result(&gc->schedule, /* failed= */ false, now);
        gc->run = run_free(gc->run);
        (void) start_run(gc, (ImageGcGoal){ .bytes = INT64_MAX }, /* is_purge= */ true, now);
}

void image_gc_init(ImageGc *gc, const NodeView *view, void (*on_collected)(void *userdata, size_t n_removed),
                   void *userdata) {
        usec_t now = clock_monotonic();

        *gc = (ImageGc){ view, on_collected, userdata, .started_at = now, .schedule.aged_at = now };
        gc->uses = json_object();
}

void image_gc_done(ImageGc *gc) {
        run_free(gc->run);
        json_decref(gc->uses);
}
