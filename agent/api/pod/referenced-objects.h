/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that a pod's variables and files are made from. */
#pragma once

#include "api/ip-pair.h"
#include "api/pod/spec.h"
#include "api/service.h"
#include "base/error.h"

/* The finders answer at once, from what the agent already has. They give -ENOENT for an object that does not
 * exist and -EAGAIN for what has not arrived yet, and with any failure they fill *error. */
typedef int (*ObjectFinder)(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error);
typedef int (*TokenFinder)(void *userdata, const TokenRequest *request, const char **ret, Error *error);

typedef struct ReferencedObjects {
        const PodSpec *spec;
        const Metadata *metadata; /* the latest, since labels and annotations can change */
        IpPair host_ips, pod_ips;
        ResourceList allocatable;    /* stands in for a limit that is not set */
        const ServiceList *services; /* NULL without a cluster */

        /* NULL for a pod that refers to nothing. */
        ObjectFinder find_object;
        TokenFinder find_token;
        void *userdata;
        /* The finders answer from what an earlier agent saved, which is enough for variables but not for
         * volumes. */
        bool is_checkpoint;
} ReferencedObjects;

/* Asks the finder, unless no object can have that name. *ret is NULL for an optional one that is missing. */
int referenced_object_find(const ReferencedObjects *objects, const ObjectRef *ref, const DataObject **ret,
                           Error *error);
int referenced_token_find(const ReferencedObjects *objects, const TokenRequest *request, const char **ret,
                          Error *error);

/* For a key that the object lacks: 0 if the reference is optional, else -ENOENT. */
int referenced_key_missing(const ObjectRef *ref, const char *key, Error *error);
