/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the runtime keeps its images, and when keelet first saw each. CRI does not report an image's age. */
#pragma once

#include "base/json.h"
#include "cri/cri.h"

/* Start with a zeroed ImageStore. */
typedef struct ImageStore {
        char *directory; /* NULL until the runtime has reported it */
        bool is_located; /* ImageFsInfo was answered on this connection */

        /* Private. */
        json_t *seen; /* maps each id to when it was first listed, or to 0 if it was in the first list */
        GrpcCall *locate_call, *list_call;
} ImageStore;

void image_store_done(ImageStore *store);

/* Lists the images, and asks for the directory unless is_located. The store must not move in memory. */
void image_store_refresh(ImageStore *store, GrpcChannel *channel);

/* Updates the store from a ListImages response that the caller got. */
void image_store_update(ImageStore *store, const Cri__ListImagesResponse *images, usec_t now);

/* How long ago the image was first listed: USEC_INFINITY if it was in the first list, 0 if in none. */
usec_t image_store_age(const ImageStore *store, const char *id, usec_t now);
