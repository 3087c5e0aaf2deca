/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/image-store.h"

#include "base/log.h"
#include "base/text.h"

void image_store_done(ImageStore *store) {
        grpc_call_cancel(store->locate_call);
        grpc_call_cancel(store->list_call);
        json_decref(store->seen);
        free(store->directory);
}

void image_store_update(ImageStore *store, const Cri__ListImagesResponse *images, usec_t now) {
        json_t *seen = json_object();

        for (size_t i = 0; i < images->n_images; i++)
                (void) json_object_set_new_nocheck(seen, images->images[i]->id,
                                                   json_integer(store->seen ? now : 0));
        (void) json_object_update_existing(seen, store->seen);
        json_replace(&store->seen, seen);
}

usec_t image_store_age(const ImageStore *store, const char *id, usec_t now) {
        const json_t *since = json_object_get(store->seen, id);

        if (!since)
                return 0;
        return json_integer_value(since) == 0 ? USEC_INFINITY : now - json_integer_value(since);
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
