/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/collector.h"

#include "base/log.h"
#include "base/work.h"
#include "image/pulled-images.h"
#include "node/file-system.h"

struct ImageCollector {
        ImageCollection collection; /* its goal is what remains to be done */
        ImageCollector **handle;
        ImageGcResult outcome;

        GrpcCall *call;
        Arena arena;
        ARRAY(const char *) used; /* the names by which containers refer to images */
        UnusedImages unused;
        UnusedImage *removing;
        /* The names whose images are out of "unused". The last may be under way. */
        ARRAY(const char *) resolved;

        Work *work;
        const char *directory; /* NULL if the file system is not to be looked at */
        FileSystem file_system;
};

ImageCollector *image_collector_free(ImageCollector *collector) {
        if (!collector)
                return NULL;

        grpc_call_cancel(collector->call);
        work_free(collector->work);
        arena_done(&collector->arena);
        free(collector->unused.items);
        free(collector->resolved.items);
        free(collector);
        return NULL;
}

/* failure is NULL on success. */
static void finish(ImageCollector *collector, const char *failure) {
        const ImageCollection collection = collector->collection;
        ImageGcResult outcome = collector->outcome;

        if (failure)
                log_warning("Cannot tell which images are unused, so they stay: %s", failure);
        outcome.failure = failure;
        outcome.fell_short = collection.goal.bytes > 0 && !collection.view->node->exiting;
        *collector->handle = image_collector_free(collector);
        collection.handler(collection.userdata, &outcome);
}

static void ask(ImageCollector *collector, const GrpcMethod *method, const void *request,
                GrpcHandler handler) {
        if (collector->arena.exhausted ||
            grpc_call(collector->collection.view->runtime->channel, method, request, CRI_TIMEOUT, handler,
                      collector, &collector->call) < 0)
                finish(collector, "out of memory");
}

static bool is_resolved(const ImageCollector *collector, const char *name) {
        FOREACH_ITEM(resolved, collector->resolved)
                if (streq(*resolved, name))
                        return true;
        return false;
}

/* A static pod that the node stopped or turned away comes back. */
static bool may_start_containers(const PodView *pod) {
        return !pod->state->deleted &&
               (!pod_is_terminal(pod->state) ||
                (!pod->record->spec->assigned && pod->state->stop_reason != POD_STOP_NONE));
}

static const char *first_unresolved(const ImageCollector *collector, const PodSpec *spec) {
        FOREACH_ITEM(container, spec->all_containers)
                if (!isempty(container->image) && !is_resolved(collector, container->image))
                        return container->image;
        return NULL;
}

static const char *next_needed_name(const ImageCollector *collector) {
        const char *sandbox = collector->collection.view->runtime->sandbox_image;

        if (!isempty(sandbox) && !is_resolved(collector, sandbox))
                return sandbox;
        FOREACH_POD_VIEW(pod, collector->collection.view->pods) {
                const char *name =
                        may_start_containers(pod) ? first_unresolved(collector, pod->record->spec) : NULL;

                if (!name && pod->replacement)
                        name = first_unresolved(collector, pod->replacement);
                if (name)
                        return name;
        }
        return NULL;
}

static void go_on(ImageCollector *collector);

static void on_resolved(void *userdata, const GrpcReply *reply) {
        const Cri__ImageStatusResponse *response = reply->response;
        ImageCollector *collector = userdata;
        const char *name = collector->resolved.items[collector->resolved.count - 1];
        size_t kept = 0;

        /* A pod's image name that the runtime rejects is no image's, and must not keep all the others. After
         * any other failure, an image that is needed could go. */
        if (!response && (!(reply->code == GRPC_NOT_FOUND || strstr(reply->message, "invalid reference")) ||
                          streq(name, collector->collection.view->runtime->sandbox_image))) {
                finish(collector, reply->message);
                return;
        }

        if (response && response->image)
                image_uses_note(collector->collection.uses, response->image->id, clock_monotonic());
        FOREACH_ITEM(image, collector->unused)
                if (!response || !response->image || !streq(image->id, response->image->id))
                        collector->unused.items[kept++] = *image;
        collector->unused.count = kept;
        go_on(collector);
}

static int probe(void *userdata, Error *error) {
        ImageCollector *collector = userdata;

        collector->file_system = file_system_read(collector->directory);
        return 0;
}

static void on_probed(void *userdata, int result, const Error *error) {
        ImageCollector *collector = userdata;
        ImageGcGoal *goal = &collector->collection.goal;

        if (collector->file_system.bytes.available >= goal->available)
                goal->bytes = 0;
        go_on(collector);
}

static void on_removed(void *userdata, const GrpcReply *reply) {
        ImageCollector *collector = userdata;
        ImageGcGoal *goal = &collector->collection.goal;
        const UnusedImage image = *collector->removing;

        *collector->removing = collector->unused.items[--collector->unused.count];
        if (cri_reply_is_done(reply)) {
                log_info("Removed the unused image %s (%s), %s.", image.name, bytes_format(image.bytes).text,
                         goal->bytes > 0 ? "to free the disk" : "which was idle for over imageMaximumGCAge");
                collector->outcome.n_removed++;
                collector->outcome.freed_bytes += MIN(image.bytes, goal->bytes);
                goal->bytes -= MIN(image.bytes, goal->bytes);
        } else
                log_warning("Cannot remove the unused image %s: %s", image.name, reply->message);

        /* containerd gives compressed sizes, so going by them alone would remove more than is needed. */
        if (goal->bytes == 0 || !collector->directory ||
            work_start(collector->collection.view->node->event, probe, on_probed, collector,
                       &collector->work) < 0)
                go_on(collector);
}

/* Pods are looked at before each removal, since they are admitted meanwhile. Only the runtime knows which
 * image a name stands for. */
static void go_on(ImageCollector *collector) {
        Cri__ImageStatusRequest status = CRI__IMAGE_STATUS_REQUEST__INIT;
        Cri__RemoveImageRequest removal = CRI__REMOVE_IMAGE_REQUEST__INIT;
        Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;
        const ImageCollection *collection = &collector->collection;
        const char *needed = next_needed_name(collector);

        status.image = removal.image = &image;
        collector->removing =
                image_choose(&collector->unused, &collection->goal, collection->uptime, clock_monotonic());
        if (!collector->removing || collection->view->node->exiting)
                finish(collector, NULL);
        else if (!needed) {
                image.image = cri_string(collector->removing->id);
                ask(collector, &cri_remove_image, &removal, on_removed);
        } else if (ARRAY_PUSH(collector->resolved, arena_strdup(&collector->arena, needed))) {
                image.image = cri_string(needed);
                ask(collector, &cri_image_status, &status, on_resolved);
        } else
                finish(collector, "out of memory");
}

static bool is_in_use(const ImageCollector *collector, const Cri__Image *image) {
        FOREACH_ITEM(name, collector->used)
                if (image_has_name(image, *name))
                        return true;
        return false;
}

static usec_t last_use(const ImageCollector *collector, const Cri__Image *image) {
        usec_t last = 0;

        FOREACH_ITEM(use, *collector->collection.uses)
                if (use->at > last && image_has_name(image, use->name))
                        last = use->at;
        return last;
}

/* An image that was loaded from a file has a tag and no digest. A cluster's node also has the images that a
 * kubelet pulled; without one, nothing shows that the registry of a digest can be reached. */
static bool can_be_pulled_again(const NodeView *view, const Cri__Image *image) {
        return pulled_images_have(image->id) ||
               (view->node->cluster && (image->n_repo_digests > 0 || image->n_repo_tags == 0));
}

static void on_images(void *userdata, const GrpcReply *reply) {
        const Cri__ListImagesResponse *response = reply->response;
        ImageCollector *collector = userdata;
        const NodeView *view = collector->collection.view;
        usec_t now = clock_monotonic();

        if (!response) {
                finish(collector, reply->message);
                return;
        }

        image_store_note(&view->runtime->images, response, now);
        pulled_images_prune(response);
        for (size_t i = 0; i < response->n_images; i++) {
                const Cri__Image *image = response->images[i];
                usec_t age = image_store_age(&view->runtime->images, image->id, now);
                bool is_used = is_in_use(collector, image);

                if (is_used)
                        image_uses_note(collector->collection.uses, image->id, now);
                if (is_used || image->pinned || !can_be_pulled_again(view, image) ||
                    age < view->node->config->eviction.image_minimum_age)
                        continue;
                (void) ARRAY_PUSH(collector->unused,
                                  ((UnusedImage){
                                          .id = arena_strdup(&collector->arena, image->id),
                                          .name = arena_strdup(&collector->arena,
                                                               image->n_repo_tags > 0 ? image->repo_tags[0]
                                                                                      : image->id),
                                          .bytes = (int64_t) MIN(image->size, INT64_MAX),
                                          .last_used = last_use(collector, image),
                                          .age = age,
                                  }));
        }
        go_on(collector);
}

static void on_containers(void *userdata, const GrpcReply *reply) {
        const Cri__ListContainersResponse *response = reply->response;
        ImageCollector *collector = userdata;

        if (!response) {
                finish(collector, reply->message);
                return;
        }

        /* Runtimes differ in which of the three holds an id. */
        collector->used.items = arena_new(&collector->arena, const char *, 3 * response->n_containers + 1);
        for (size_t i = 0; collector->used.items && i < response->n_containers; i++) {
                const Cri__Container *container = response->containers[i];
                const char *names[] = { container->image_id, container->image_ref,
                                        container->image ? container->image->image : "" };

                for (size_t j = 0; j < ELEMENTSOF(names); j++)
                        collector->used.items[collector->used.count++] =
                                arena_strdup(&collector->arena, names[j]);
        }
        ask(collector, &cri_list_images, &(Cri__Empty) CRI__EMPTY__INIT, on_images);
}

int image_collector_start(const ImageCollection *collection, ImageCollector **handle) {
        const Runtime *runtime = collection->view->runtime;
        ImageCollector *collector = malloc(sizeof(ImageCollector));

        if (!collector)
                return -ENOMEM;
        *collector = (ImageCollector){ .collection = *collection,
                                       .handle = handle,
                                       .outcome.wanted_bytes = collection->goal.bytes };
        if (collection->goal.available > 0 && runtime->images.directory)
                collector->directory = arena_strdup(&collector->arena, runtime->images.directory);
        if (grpc_call(runtime->channel, &cri_list_containers,
                      &(Cri__ListContainersRequest) CRI__LIST_CONTAINERS_REQUEST__INIT, CRI_TIMEOUT,
                      on_containers, collector, &collector->call) < 0) {
                image_collector_free(collector);
                return -ENOMEM;
        }

        *handle = collector;
        return 0;
}
