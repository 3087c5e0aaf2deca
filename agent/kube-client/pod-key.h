/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The key of a pod's certificate, and what a PodCertificateRequest shows of it. */
#pragma once
#include "api/pod/content.h"

/* It holds no pointer, so that it needs no freeing. The arrays fit an RSA key of 4096 bits. */
typedef struct PodKey {
        char private_pem[4096]; /* PKCS #8 */
        char public_base64[1024], proof_base64[1024];
} PodKey;

/* The proof of possession is a signature of the pod's UID. An RSA key takes seconds, so run this on a helper
 * thread. */
int pod_key_generate(KeyType type, const char *pod_uid, PodKey *ret);
