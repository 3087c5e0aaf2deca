/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"
#include "kube-client/pki.h"

#define DAY (USEC_PER_MINUTE * 60 * 24)

static void test_renewal_time(void **state) {
        assert_int_equal(renewal_time(DAY, 101 * DAY, 0, 0), 71 * DAY);
        assert_int_equal(renewal_time(DAY, 101 * DAY, DAY, 500), 81 * DAY);
        assert_in_range(renewal_time(DAY, 101 * DAY, DAY, 999), 90 * DAY, 91 * DAY);

        /* Dated back by most of its life. */
        assert_int_equal(renewal_time(DAY, 101 * DAY, 95 * DAY, 999), 98 * DAY);
}

static void test_self_signed(void **state) {
        _cleanup_json_ json_t *own = json_pack("[s]", "node1"),
                              *more = json_pack("[s, s]", "node1", "192.0.2.1");
        _cleanup_free_ char *key = NULL, *other_key = NULL, *certificate = NULL;
        usec_t now = clock_realtime();
        Validity validity;

        assert_int_equal(pki_new_key(&key), 0);
        assert_int_equal(pki_new_key(&other_key), 0);
        assert_int_equal(pki_self_sign(key, "node1", now, &certificate), 0);

        assert_true(pem_check_key(key, certificate) >= 0);
        assert_true(pem_check_key(other_key, certificate) < 0);
        assert_true(pem_check_certificates(certificate, &validity) >= 0);
        assert_true(validity.from < now && validity.until > now + 360 * DAY);
        assert_true(pki_matches_subject(certificate,
                                        &(CertificateSubject){ CERTIFICATE_SERVING, "node1", own }));
        assert_false(pki_matches_subject(certificate,
                                         &(CertificateSubject){ CERTIFICATE_SERVING, "node1", more }));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_renewal_time),
                cmocka_unit_test(test_self_signed),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
