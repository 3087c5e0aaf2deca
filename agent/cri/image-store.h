/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the runtime keeps its images, and since when it has had each. CRI tells no ages. */
#pragma once

#include "cri/cri.h"

typedef struct SeenImage {
        char *id;
        usec_t since; /* monotonic; 0 for one that was there before the agent */
} SeenImage;
typedef ARRAY(SeenImage) SeenImages;

/* A zeroed ImageStore knows nothing. */
typedef struct ImageStore {
        char *directory; /* NULL until the runtime has told */
        bool is_located; /* it has, on this connection */

        /* Private. */
        SeenImages seen;
        bool was_listed;
        GrpcCall *locate_call, *list_call;
} ImageStore;

void image_store_done(ImageStore *store);

/* Lists the images, and asks for the directory unless it is located. The store must stay where it is. */
void image_store_refresh(ImageStore *store, GrpcChannel *channel);

/* Takes in a list that someone else asked for. */
void image_store_note(ImageStore *store, const Cri__ListImagesResponse *images, usec_t now);

/* How long ago it was first listed: USEC_INFINITY if it was in the first list, 0 if in none. */
usec_t image_store_age(const ImageStore *store, const char *id, usec_t now);

/* Its id, or one of its tags or digests, exactly as the runtime writes them. */
bool image_has_name(const Cri__Image *image, const char *name);
