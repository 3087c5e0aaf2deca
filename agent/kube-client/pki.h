/* SPDX-License-Identifier: GPL-2.0-or-later */
/* X.509 with GnuTLS: checks and makes keys, certificate requests and certificates, in PEM form. Files are
 * checked as they are read, since libcurl would report a bad one as a failed handshake. */
#pragma once

#include "base/json.h"

typedef struct Validity {
        usec_t from, until; /* real time */
} Validity;

/* Gives the validity of the first certificate. -EBADMSG if there is none, or any is damaged. */
int pem_check_certificates(const char *pem, Validity *ret);

/* -EBADMSG if no key can be read without a password, -EKEYREJECTED if the key is another certificate's. */
int pem_check_key(const char *key, const char *certificate);

typedef enum CertificateType {
        CERTIFICATE_CLIENT,
        CERTIFICATE_SERVING,
        CERTIFICATE_TYPE_COUNT,
} CertificateType;

/* The node that a certificate is for. */
typedef struct CertificateSubject {
        CertificateType type;
        const char *node_name;
        const json_t *names; /* of a serving certificate: an array of DNS names and IP addresses */
} CertificateSubject;

/* ECDSA on P-256. */
int pki_new_key(char **ret);

int pki_request(const char *key, const CertificateSubject *subject, char **ret);

/* Makes a serving certificate that is valid for a year. */
int pki_self_sign(const char *key, const char *node_name, usec_t now_realtime, char **ret);

/* Whether the first certificate is valid for each of the subject's names. */
bool pki_matches_subject(const char *certificate, const CertificateSubject *subject);

/* The user that a client certificate in DER authenticates: its common name as "username", and its
 * organisations as "groups". NULL if it has no common name. *ret_until is its expiry. */
json_t *pki_user_of(const void *der, size_t size, usec_t *ret_until);

/* When to renew a certificate: between 70% and 90% of its lifetime, by a jitter from 0 to 999, so that nodes
 * do not all ask at once. Signers backdate certificates, which can make a short-lived one due at once. So if
 * obtained_at is not 0, the certificate is kept for at least half of the time that it had left then. All
 * times are realtime. */
static inline usec_t renewal_time(usec_t from, usec_t until, usec_t obtained_at, unsigned jitter) {
        usec_t share = from + (until - from) / 10000 * (7000 + 2 * (usec_t) jitter);

        return obtained_at > 0 ? MAX(share, obtained_at + (until - obtained_at) / 2) : share;
}
