/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/image-route.h"

#include "image/pulled-images.h"

typedef struct ImageListing {
        HttpRequest *request;
        GrpcCall *call;
        const GrpcReply *reply; /* set only during send_reply() */
} ImageListing;

static void listing_free(void *userdata) {
        ImageListing *listing = userdata;

        grpc_call_cancel(listing->call);
        free(listing);
}

static json_t *texts_to_json(char *const *texts, size_t count) {
        json_t *array = json_array();

        for (size_t i = 0; i < count; i++)
                json_append(&array, json_text(texts[i]));
        return array;
}

static int send_reply(HttpRequest *request, const char *method, const char *path, void *userdata) {
        const GrpcReply *reply = ((ImageListing *) userdata)->reply;
        const Cri__ListImagesResponse *response = reply->response;
        json_t *items;

        listing_free(userdata);
        if (!response)
                return http_reply_error(request, MHD_HTTP_BAD_GATEWAY,
                                        "the runtime did not list its images: %s", reply->message);

        items = json_array();
        for (size_t i = 0; i < response->n_images; i++) {
                const Cri__Image *image = response->images[i];

                json_append(
                        &items,
                        json_build((JsonMembers){
                                { "id", json_text(image->id) },
                                { "repoTags", texts_to_json(image->repo_tags, image->n_repo_tags) },
                                { "repoDigests", texts_to_json(image->repo_digests, image->n_repo_digests) },
                                { "sizeBytes", json_integer((json_int_t) image->size) },
                                { "pulled", json_boolean(pulled_images_contains(image->id)) },
                        }));
        }
        return http_reply_json(request, json_pack("{s:o}", "items", items));
}

static void on_listed(void *userdata, const GrpcReply *reply) {
        ImageListing *listing = userdata;

        listing->reply = reply;
        http_continue(listing->request, send_reply, listing);
}

int reply_images(HttpRequest *request, const NodeView *view) {
        ImageListing *listing = NEW(ImageListing, request);

        if (!listing || grpc_call(view->runtime->channel, &cri_list_images, &(Cri__Empty) CRI__EMPTY__INIT,
                                  CRI_TIMEOUT, on_listed, listing, &listing->call) < 0) {
                free(listing);
                return -ENOMEM;
        }
        http_defer(request, listing_free, listing);
        return 0;
}
