/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/pki.h"
#include "api/ip-pair.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

#define YEAR_SECONDS (INT64_C(365) * 24 * 3600)
#define SKEW_SECONDS 3600

DEFINE_CLEANUP(gnutls_x509_privkey_t, gnutls_x509_privkey_deinit)
DEFINE_CLEANUP(gnutls_x509_crq_t, gnutls_x509_crq_deinit)
DEFINE_CLEANUP(gnutls_x509_crt_t, gnutls_x509_crt_deinit)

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

/* Frees the text that GnuTLS exported and returns a copy, unless the result is an error. */
static int take_text(int result, gnutls_datum_t *exported, char **ret) {
        if (result < 0)
                return -EINVAL;
        *ret = strndup(strempty((const char *) exported->data), exported->size);
        gnutls_free(exported->data);
        return *ret ? 0 : -ENOMEM;
}

int pki_new_key(char **ret) {
        _cleanup_(gnutls_x509_privkey_deinitp) gnutls_x509_privkey_t key = NULL;
        gnutls_datum_t pem = {};
        int r = gnutls_x509_privkey_init(&key) ?: gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA, GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0)
                ?: gnutls_x509_privkey_export2_pkcs8(key, GNUTLS_X509_FMT_PEM, NULL, GNUTLS_PKCS_PLAIN, &pem);

        return take_text(r, &pem, ret);
}

static int import_key(const char *text, gnutls_x509_privkey_t *ret) {
        gnutls_datum_t pem = datum(text);

        return gnutls_x509_privkey_init(ret)
                       ?: gnutls_x509_privkey_import2(*ret, &pem, GNUTLS_X509_FMT_PEM, NULL, 0);
}

static int add_name(gnutls_x509_crq_t request, const char *name) {
        unsigned char address[sizeof(struct in6_addr)];

        if (inet_pton(ip_is_v6(name) ? AF_INET6 : AF_INET, name, address) != 1)
                return gnutls_x509_crq_set_subject_alt_name(request, GNUTLS_SAN_DNSNAME, name,
                                                            (unsigned) strlen(name), GNUTLS_FSAN_APPEND);
        return gnutls_x509_crq_set_subject_alt_name(
                request, GNUTLS_SAN_IPADDRESS, address,
                ip_is_v6(name) ? sizeof(struct in6_addr) : sizeof(struct in_addr), GNUTLS_FSAN_APPEND);
}

static int add_to_subject(gnutls_x509_crq_t request, const char *oid, const char *value) {
        return gnutls_x509_crq_set_dn_by_oid(request, oid, 0, value, (unsigned) strlen(value));
}

static int build_request(gnutls_x509_privkey_t key, const CertificateSubject *subject,
                         gnutls_x509_crq_t *ret) {
        _cleanup_free_ char *user = text_printf("system:node:%s", subject->node_name);
        int r = user ? gnutls_x509_crq_init(ret) : GNUTLS_E_MEMORY_ERROR;

        r = r ?: gnutls_x509_crq_set_version(*ret, 1) ?: gnutls_x509_crq_set_key(*ret, key);
        r = r ?: add_to_subject(*ret, GNUTLS_OID_X520_ORGANIZATION_NAME, "system:nodes") ?: add_to_subject(*ret, GNUTLS_OID_X520_COMMON_NAME, user);
        FOREACH_JSON(name, subject->names)
                r = r ?: add_name(*ret, json_string_value(name));
        return r ?: gnutls_x509_crq_sign2(*ret, key, GNUTLS_DIG_SHA256, 0);
}

int pki_request(const char *key_text, const CertificateSubject *subject, char **ret) {
        _cleanup_(gnutls_x509_privkey_deinitp) gnutls_x509_privkey_t key = NULL;
        _cleanup_(gnutls_x509_crq_deinitp) gnutls_x509_crq_t request = NULL;
        gnutls_datum_t der = {}, pem = {};
        int r = import_key(key_text, &key) ?: build_request(key, subject, &request) ?: gnutls_x509_crq_export2(request, GNUTLS_X509_FMT_DER, &der);

        /* GnuTLS's own heading has a "NEW" in it, which Kubernetes does not take. */
        r = r ?: gnutls_pem_base64_encode2("CERTIFICATE REQUEST", &der, &pem);
        gnutls_free(der.data);
        return take_text(r, &pem, ret);
}

int pki_self_sign(const char *key_text, const char *node_name, usec_t now_realtime, char **ret) {
        _cleanup_(gnutls_x509_privkey_deinitp) gnutls_x509_privkey_t key = NULL;
        _cleanup_(gnutls_x509_crq_deinitp) gnutls_x509_crq_t request = NULL;
        _cleanup_(gnutls_x509_crt_deinitp) gnutls_x509_crt_t certificate = NULL;
        _cleanup_json_ json_t *names = json_pack("[s]", node_name);
        time_t now = now_realtime / USEC_PER_SEC;
        unsigned char serial[16];
        gnutls_datum_t pem = {};
        int r = import_key(key_text, &key)
                        ?: build_request(key, &(CertificateSubject){ CERTIFICATE_SERVING, node_name, names },
                                         &request);

        arc4random_buf(serial, sizeof(serial));
        serial[0] = 1;
        r = r ?: gnutls_x509_crt_init(&certificate) ?: gnutls_x509_crt_set_crq(certificate, request);
        r = r ?: gnutls_x509_crt_set_version(certificate, 3) ?: gnutls_x509_crt_set_crq_extensions(certificate, request);
        r = r ?: gnutls_x509_crt_set_serial(certificate, serial, sizeof(serial));
        r = r ?: gnutls_x509_crt_set_activation_time(certificate, now - SKEW_SECONDS) ?: gnutls_x509_crt_set_expiration_time(certificate, now + YEAR_SECONDS);
        r = r ?: gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0);
        r = r ?: gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0);
        return take_text(r ?: gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_PEM, &pem), &pem, ret);
}

bool pki_matches_subject(const char *text, const CertificateSubject *subject) {
        _cleanup_(gnutls_x509_crt_deinitp) gnutls_x509_crt_t certificate = NULL;
        gnutls_datum_t pem = datum(text);

        if (gnutls_x509_crt_init(&certificate) < 0 ||
            gnutls_x509_crt_import(certificate, &pem, GNUTLS_X509_FMT_PEM) < 0)
                return false;
        FOREACH_JSON(name, subject->names)
                if (!gnutls_x509_crt_check_hostname(certificate, json_string_value(name)))
                        return false;
        return true;
}

/* The subject's values for one OID, unescaped. GnuTLS's own accessors escape them as for LDAP. */
static json_t *subject_values(gnutls_x509_crt_t certificate, const char *oid) {
        json_t *values = json_array();
        gnutls_x509_ava_st value;
        gnutls_x509_dn_t name;

        if (gnutls_x509_crt_get_subject(certificate, &name) < 0)
                return values;
        for (int part = 0; gnutls_x509_dn_get_rdn_ava(name, part, 0, &value) >= 0; part++)
                for (int i = 0; gnutls_x509_dn_get_rdn_ava(name, part, i, &value) >= 0; i++) {
                        if (!streq((const char *) value.oid.data, oid))
                                continue;
                        json_append(&values, memchr(value.value.data, '\0', value.value.size)
                                                     ? NULL
                                                     : json_stringn((const char *) value.value.data,
                                                                    value.value.size));
                }
        return values;
}

json_t *pki_user_of(const void *der, size_t size, usec_t *ret_until) {
        _cleanup_(gnutls_x509_crt_deinitp) gnutls_x509_crt_t certificate = NULL;
        gnutls_datum_t data = { (unsigned char *) der, (unsigned) size };
        _cleanup_json_ json_t *names = NULL, *groups = NULL;
        json_t *name;

        if (gnutls_x509_crt_init(&certificate) < 0 ||
            gnutls_x509_crt_import(certificate, &data, GNUTLS_X509_FMT_DER) < 0)
                return NULL;

        /* As in Go, the last common name counts. */
        names = subject_values(certificate, GNUTLS_OID_X520_COMMON_NAME);
        name = json_array_get(names, json_array_size(names) - 1);
        if (json_string_length(name) == 0)
                return NULL;

        groups = subject_values(certificate, GNUTLS_OID_X520_ORGANIZATION_NAME);
        json_append(&groups, json_string("system:authenticated"));
        *ret_until = gnutls_x509_crt_get_expiration_time(certificate) * USEC_PER_SEC;
        return json_pack("{s:O, s:O}", "username", name, "groups", groups);
}
