/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes keys, requests and certificates, all in PEM form, and reads whom a certificate names. */
#pragma once

#include "api/ip-pair.h"
#include "base/json.h"

typedef enum Purpose {
        PURPOSE_CLIENT,
        PURPOSE_SERVING,
        PURPOSE_COUNT,
} Purpose;

/* A node, as a certificate is to name it. Only one for serving has the addresses. */
typedef struct Subject {
        Purpose purpose;
        const char *node_name;
        IpPair addresses;
} Subject;

/* ECDSA on P-256. */
int pki_new_key(char **ret);

int pki_request(const char *key, const Subject *subject, char **ret);

/* For serving, and valid for a year. */
int pki_self_sign(const char *key, const char *node_name, usec_t now_realtime, char **ret);

/* Whether the first certificate is valid for the node's name and each of its addresses. */
bool pki_covers(const char *certificate, const Subject *subject);

/* From a certificate in DER: its common name as "username", and its organisations as "groups". NULL if it
 * has no name. */
json_t *pki_user_of(const void *der, size_t size, usec_t *ret_until);
