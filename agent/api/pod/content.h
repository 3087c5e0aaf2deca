/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sources of a container's variables and of the files that the agent writes into volumes. */
#pragma once

#include "api/data-object.h"
#include "api/placement.h"

/* What fieldRef or resourceFieldRef names. */
typedef struct DownwardSelector {
        const char *field_path;
        const char *resource, *container_name;
        Quantity divisor; /* zero means 1 */
} DownwardSelector;

/* What fileKeyRef names, apart from the key. */
typedef struct FileKeySelector {
        const char *volume_name, *path;
        bool optional;
} FileKeySelector;

typedef struct EnvVar {
        const char *name, *value;
        DownwardSelector downward;
        ObjectRef object;     /* unused if its name is NULL */
        FileKeySelector file; /* unused if its volume_name is NULL */
        const char *key;
} EnvVar;

typedef struct EnvSource {
        const char *prefix;
        ObjectRef object;
} EnvSource;

typedef struct TokenRequest {
        const char *audience; /* NULL for the API server's */
        int64_t seconds;
} TokenRequest;

/* What a clusterTrustBundle source names: one bundle, or those of a signer that have certain labels. */
typedef struct TrustBundleSelector {
        const char *name, *signer_name;
        bool has_label_selector; /* without one, no bundle of the signer is selected */
        StringMap match_labels;
        SelectorTerm match_expressions;
        bool optional;
} TrustBundleSelector;

typedef enum KeyType {
        KEY_RSA_3072,
        KEY_RSA_4096,
        KEY_ECDSA_P256,
        KEY_ECDSA_P384,
        KEY_ECDSA_P521,
        KEY_ED25519,
} KeyType;

/* A podCertificate source. Any of its paths may be NULL. */
typedef struct PodCertificateSpec {
        const char *signer_name;
        KeyType key_type;
        OptionalInt max_seconds;
        StringMap annotations;
        const char *bundle_path, *key_path, *chain_path;
} PodCertificateSpec;

typedef enum ProjectionType {
        PROJECTION_OBJECT,
        PROJECTION_DOWNWARD,
        PROJECTION_TOKEN,
        PROJECTION_TRUST_BUNDLE,
        PROJECTION_CERTIFICATE,
} ProjectionType;

typedef struct ProjectedItem {
        const char *path;
        OptionalInt mode;
        const char *key;
        DownwardSelector downward;
} ProjectedItem;

/* One source of a projected volume. A configMap, secret or downwardAPI volume has exactly one. A
 * source that names nothing is a PROJECTION_DOWNWARD without items. */
typedef struct Projection {
        ProjectionType type;
        ObjectRef object;
        ARRAY(ProjectedItem) items; /* none means all of an object's keys */
        TokenRequest token;
        const char *path; /* of a token or a trust bundle */

        /* Each is set only for its type. They are large, and nearly every pod has projections. */
        TrustBundleSelector *trust_bundle;
        PodCertificateSpec *certificate;
} Projection;
