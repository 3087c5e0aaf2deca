/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The inputs of a pod's environment variables and volume files: ConfigMaps, Secrets, tokens, Services and
 * the values of the downward API. */
#pragma once

#include "api/ip-pair.h"
#include "api/pod/spec.h"
#include "api/service.h"
#include "base/error.h"

/* The finders never block: they answer from a cache. They return -ENOENT for an object that does not exist
 * and -EAGAIN for one that has not arrived yet, and fill *error on any failure. */
typedef int (*ObjectFinder)(void *userdata, const ObjectRef *ref, const DataObject **ret, Error *error);
typedef int (*TokenFinder)(void *userdata, const TokenRequest *request, const char **ret, Error *error);

/* The PEM text for a clusterTrustBundle or a podCertificate source of one of the pod's volumes. Only the
 * latter has a key. */
typedef struct ProjectedPem {
        const char *certificates, *key;
} ProjectedPem;
typedef int (*PemFinder)(void *userdata, Arena *arena, const Volume *volume, const Projection *projection,
                         ProjectedPem *ret, Error *error);

typedef struct ReferencedObjects {
        const PodSpec *spec;
        const Metadata *metadata; /* the latest, since labels and annotations can change */
        IpPair host_ips, pod_ips;
        ResourceList allocatable;    /* stands in for a limit that is not set */
        const ServiceList *services; /* NULL without a cluster */
        /* The values of one container's fileKeyRef variables, parallel to its env. A variable without a
         * value here is left unset. */
        StringList file_values;

        /* NULL for a pod that refers to nothing. */
        ObjectFinder find_object;
        TokenFinder find_token;
        PemFinder find_trust_bundles, find_certificate;
        void *userdata;
        /* The finders answer from a checkpoint that keelet saved before its restart. That is enough for
         * variables, but not for volumes. */
        bool is_checkpoint;
} ReferencedObjects;

/* Calls the finder. An invalid name counts as a missing object. *ret is NULL for an optional object that is
 * missing. */
int referenced_object_find(const ReferencedObjects *objects, const ObjectRef *ref, const DataObject **ret,
                           Error *error);
int referenced_token_find(const ReferencedObjects *objects, const TokenRequest *request, const char **ret,
                          Error *error);

/* For a key that the object lacks: 0 if the reference is optional, else -ENOENT. */
int referenced_key_missing(const ObjectRef *ref, const char *key, Error *error);

/* The body of a request for a token that is bound to a pod. The audience may be NULL. */
json_t *token_request_new(const char *pod_name, const char *pod_uid, const char *audience, int64_t seconds);
