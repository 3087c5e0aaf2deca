/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/image-store.h"

#include "base/log.h"
#include "base/text.h"

static void seen_images_done(SeenImages *images) {
        FOREACH_ITEM(image, *images)
                free(image->id);
        free(images->items);
}

void image_store_done(ImageStore *store) {
        grpc_call_cancel(store->locate_call);
        grpc_call_cancel(store->list_call);
        seen_images_done(&store->seen);
        free(store->directory);
}

static const SeenImage *find(const ImageStore *store, const char *id) {
        FOREACH_ITEM(image, store->seen)
                if (streq(image->id, id))
                        return image;
        return NULL;
}

/* An image that is lost for lack of memory only looks younger than it is. */
void image_store_update(ImageStore *store, const Cri__ListImagesResponse *images, usec_t now) {
        SeenImages seen = {};

        for (size_t i = 0; i < images->n_images; i++) {
                const SeenImage *before = find(store, images->images[i]->id);
                SeenImage *image = ARRAY_APPEND(seen);

                if (image)
                        *image = (SeenImage){ strdup(images->images[i]->id), before ? before->since
                                                                             : store->was_listed ? now
                                                                                                 : 0 };
        }
        seen_images_done(&store->seen);
        store->seen = seen;
        store->was_listed = true;
}

usec_t image_store_age(const ImageStore *store, const char *id, usec_t now) {
        const SeenImage *image = find(store, id);

        return !image ? 0 : image->since == 0 ? USEC_INFINITY : now - image->since;
}

bool image_has_name(const Cri__Image *image, const char *name) {
        for (size_t i = 0; i < image->n_repo_tags; i++)
                if (streq(image->repo_tags[i], name))
                        return true;
        for (size_t i = 0; i < image->n_repo_digests; i++)
                if (streq(image->repo_digests[i], name))
                        return true;
        return streq(image->id, name);
}

static void on_listed(void *userdata, const GrpcReply *reply) {
        if (reply->response)
                image_store_update(userdata, reply->response, clock_monotonic());
}

static void on_located(void *userdata, const GrpcReply *reply) {
        const Cri__ImageFsInfoResponse *response = reply->response;
        const Cri__FilesystemIdentifier *id =
                response && response->n_image_filesystems > 0 ? response->image_filesystems[0]->fs_id : NULL;
        ImageStore *store = userdata;

        if (id && id->mountpoint[0] == '/')
                store->is_located = text_replace(&store->directory, id->mountpoint) >= 0;
        else if (reply->code != GRPC_UNAVAILABLE) {
                store->is_located = response || reply->code == GRPC_UNIMPLEMENTED;
                log_warning(
                        "The runtime does not say where its images are, so the imagefs thresholds may not apply: %s",
                        response ? "it names no file system" : reply->message);
        }
}

void image_store_refresh(ImageStore *store, GrpcChannel *channel) {
        const Cri__Empty request = CRI__EMPTY__INIT;

        if (!store->is_located && !store->locate_call)
                (void) grpc_call(channel, &cri_image_fs_info, &request, CRI_TIMEOUT, on_located, store,
                                 &store->locate_call);
        if (!store->list_call)
                (void) grpc_call(channel, &cri_list_images, &request, CRI_TIMEOUT, on_listed, store,
                                 &store->list_call);
}
