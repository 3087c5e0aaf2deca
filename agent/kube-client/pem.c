/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/pem.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <string.h>

static gnutls_datum_t datum(const char *text) {
        return (gnutls_datum_t){ (unsigned char *) text, (unsigned) strlen(text) };
}

int pem_check_certificates(const char *pem, Validity *ret) {
        gnutls_datum_t data = datum(pem);
        gnutls_x509_crt_t *list;
        unsigned count;

        if (gnutls_x509_crt_list_import2(&list, &count, &data, GNUTLS_X509_FMT_PEM, 0) < 0)
                return -EBADMSG;
        if (count > 0)
                *ret = (Validity){ gnutls_x509_crt_get_activation_time(list[0]) * USEC_PER_SEC,
                                   gnutls_x509_crt_get_expiration_time(list[0]) * USEC_PER_SEC };

        for (unsigned i = 0; i < count; i++)
                gnutls_x509_crt_deinit(list[i]);
        gnutls_free(list);
        return count > 0 ? 0 : -EBADMSG;
}

int pem_check_key(const char *key, const char *certificate) {
        gnutls_datum_t key_data = datum(key), certificate_data = datum(certificate);
        gnutls_certificate_credentials_t credentials;
        int r;

        if (gnutls_certificate_allocate_credentials(&credentials) < 0)
                return -ENOMEM;
        r = gnutls_certificate_set_x509_key_mem(credentials, &certificate_data, &key_data,
                                                GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(credentials);
        return r >= 0 ? 0 : r == GNUTLS_E_CERTIFICATE_KEY_MISMATCH ? -EKEYREJECTED : -EBADMSG;
}
