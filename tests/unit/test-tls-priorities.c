/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "http/tls.h"

/* The suites that GnuTLS would offer for this key in TLS 1.2, by their IANA names' ciphers. */
static FieldPath offered(const char *settings, bool is_rsa) {
        _cleanup_(config_freep) Config *config = config_from_settings(settings);
        gnutls_priority_t priorities;
        const unsigned *versions;
        FieldPath found = {};
        unsigned index;
        int r;

        assert_int_equal(
                gnutls_priority_init(&priorities, tls_priorities(&config->server, is_rsa).text, NULL), 0);
        if (gnutls_priority_protocol_list(priorities, &versions) > 1)
                for (unsigned i = 0; (r = gnutls_priority_get_cipher_suite_index(priorities, i, &index)) !=
                                     GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE;
                     i++) {
                        gnutls_cipher_algorithm_t cipher;
                        gnutls_kx_algorithm_t exchange;

                        if (r == 0 &&
                            gnutls_cipher_suite_info(index, NULL, &exchange, &cipher, NULL, NULL) &&
                            exchange != GNUTLS_KX_UNKNOWN && (exchange == GNUTLS_KX_ECDHE_ECDSA) != is_rsa)
                                TEXT_APPEND(found.text, "(%s %s)", gnutls_kx_get_name(exchange),
                                            gnutls_cipher_get_name(cipher));
                }
        gnutls_priority_deinit(priorities);
        return found;
}

static void test_only_the_listed_suites_are_offered(void **state) {
        static const char settings[] =
                "tlsCipherSuites: [TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, TLS_RSA_WITH_AES_128_GCM_SHA256,"
                " TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305]";

        expect_text("RSA", offered(settings, true).text, "(ECDHE-RSA AES-256-GCM)");
        expect_text("ECDSA", offered(settings, false).text, "(ECDHE-ECDSA CHACHA20-POLY1305)");
        expect_text("none fits", offered("tlsCipherSuites: [TLS_AES_128_GCM_SHA256]", true).text, "");
        assert_non_null(strstr(offered("", false).text, "(ECDHE-ECDSA AES-128-GCM)"));
}

int main(void) {
        const struct CMUnitTest tests[] = { cmocka_unit_test(test_only_the_listed_suites_are_offered) };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
