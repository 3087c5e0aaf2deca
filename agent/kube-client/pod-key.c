/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/pod-key.h"

#include <gnutls/abstract.h>

#include "base/base64.h"
#include "base/text.h"

DEFINE_CLEANUP(gnutls_privkey_t, gnutls_privkey_deinit)
DEFINE_CLEANUP(gnutls_pubkey_t, gnutls_pubkey_deinit)
DEFINE_CLEANUP(gnutls_x509_privkey_t, gnutls_x509_privkey_deinit)

static void datum_done(gnutls_datum_t *datum) {
        gnutls_free(datum->data);
}

static int store_base64(const gnutls_datum_t *datum, char *buffer, size_t size) {
        _cleanup_free_ char *text = base64_encode(datum->data, datum->size);

        return text ? text_format(buffer, size, "%s", text) : -ENOMEM;
}

int pod_key_generate(KeyType type, const char *pod_uid, PodKey *ret) {
        static const struct {
                gnutls_pk_algorithm_t algorithm;
                unsigned bits;
                gnutls_sign_algorithm_t signature;
        } types[] = {
                [KEY_RSA_3072] = { GNUTLS_PK_RSA, 3072, GNUTLS_SIGN_RSA_PSS_RSAE_SHA256 },
                [KEY_RSA_4096] = { GNUTLS_PK_RSA, 4096, GNUTLS_SIGN_RSA_PSS_RSAE_SHA256 },
                [KEY_ECDSA_P256] = { GNUTLS_PK_ECDSA, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1),
                                     GNUTLS_SIGN_ECDSA_SHA256 },
                [KEY_ECDSA_P384] = { GNUTLS_PK_ECDSA, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP384R1),
                                     GNUTLS_SIGN_ECDSA_SHA256 },
                [KEY_ECDSA_P521] = { GNUTLS_PK_ECDSA, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP521R1),
                                     GNUTLS_SIGN_ECDSA_SHA256 },
                [KEY_ED25519] = { GNUTLS_PK_EDDSA_ED25519, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_ED25519),
                                  GNUTLS_SIGN_EDDSA_ED25519 },
        };
        const gnutls_datum_t uid = { (unsigned char *) pod_uid, (unsigned) strlen(pod_uid) };
        _cleanup_(gnutls_x509_privkey_deinitp) gnutls_x509_privkey_t key = NULL;
        _cleanup_(gnutls_privkey_deinitp) gnutls_privkey_t signer = NULL;
        _cleanup_(gnutls_pubkey_deinitp) gnutls_pubkey_t public = NULL;
        _cleanup_(datum_done) gnutls_datum_t der = {}, proof = {};
        size_t size = sizeof(ret->private_pem) - 1;
        int r;

        *ret = (PodKey){};
        r = gnutls_x509_privkey_init(&key) ?: gnutls_privkey_init(&signer) ?: gnutls_pubkey_init(&public);
        r = r ?: gnutls_x509_privkey_generate(key, types[type].algorithm, types[type].bits, 0);
        r = r
                    ?: gnutls_x509_privkey_export_pkcs8(key, GNUTLS_X509_FMT_PEM, NULL, GNUTLS_PKCS_PLAIN,
                                                        ret->private_pem, &size);
        r = r ?: gnutls_privkey_import_x509(signer, key, GNUTLS_PRIVKEY_IMPORT_COPY);
        r = r ?: gnutls_privkey_sign_data2(signer, types[type].signature, 0, &uid, &proof);
        r = r ?: gnutls_pubkey_import_privkey(public, signer, 0, 0);
        r = r ?: gnutls_pubkey_export2(public, GNUTLS_X509_FMT_DER, &der);
        if (r < 0)
                return -EINVAL;
        return store_base64(&der, ret->public_base64, sizeof(ret->public_base64))
                       ?: store_base64(&proof, ret->proof_base64, sizeof(ret->proof_base64));
}
