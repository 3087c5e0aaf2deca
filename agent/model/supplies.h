/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that a pod's variables and files are made from. */
#pragma once

#include "base/error.h"
#include "model/ip-pair.h"
#include "model/pod.h"
#include "model/service.h"

/* The finders answer at once, from what the agent already has. They give -ENOENT for an object that does not
 * exist and -EAGAIN for what has not arrived yet, and with any failure they fill *error. */
typedef int (*ObjectFinder)(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error);
typedef int (*TokenFinder)(void *userdata, const TokenWish *wish, const char **ret, Error *error);

typedef struct Supplies {
        const PodSpec *spec;
        const Metadata *metadata; /* the latest, since labels and annotations can change */
        IpPair host_ips, pod_ips;
        ResourceList allocatable;    /* stands in for a limit that is not set */
        const ServiceList *services; /* NULL without a cluster */

        /* NULL for a pod that refers to nothing. */
        ObjectFinder find_object;
        TokenFinder find_token;
        void *userdata;
} Supplies;

/* Asks the finder, unless no object can have that name. *ret is NULL for an optional one that is missing. */
int supplies_find_object(const Supplies *supplies, const ObjectRef *ref, const DataObject **ret,
                         Error *error);
int supplies_find_token(const Supplies *supplies, const TokenWish *wish, const char **ret, Error *error);

/* For a key that the object lacks: 0 if the reference is optional, else -ENOENT. */
int supplies_miss_key(const ObjectRef *ref, const char *key, Error *error);
