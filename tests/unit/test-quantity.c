/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/quantity.h"
#include "helpers.h"

static Quantity parse(const char *text) {
        Quantity quantity = {};

        expect_int(text, quantity_parse(text, &quantity), 0);
        return quantity;
}

static void test_values(void **state) {
        static const struct {
                const char *text;
                int64_t units, millis;
                const char *canonical;
        } cases[] = {
                { "0", 0, 0, "0" },
                { "0Gi", 0, 0, "0" },
                { "0e999", 0, 0, "0" },
                { "M", 0, 0, "0" },
                { "+1", 1, 1000, "1" },
                { "1.", 1, 1000, "1" },
                { ".5", 1, 500, "500m" },
                { "1.5", 2, 1500, "1500m" },
                { "-1.5", -2, -1500, "-1500m" },
                { "100m", 1, 100, "100m" },
                { "0.1m", 1, 1, "100u" },
                { "0.0000000001", 1, 1, "1n" },
                { "1e-2000", 1, 1, "1e-9" },
                { "1.0000000001", 2, 1001, "1000000001n" },
                { "1.1", 2, 1100, "1100m" },
                { "2k", 2000, 2000000, "2k" },
                { "1.G", 1000000000, 1000000000000, "1G" },
                { "1000M", 1000000000, 1000000000000, "1G" },
                { "1E3", 1000, 1000000, "1e3" },
                { "1e+2", 100, 100000, "100" },
                { "15e-1", 2, 1500, "1500e-3" },
                { ".001e12", 1000000000, 1000000000000, "1e9" },
                { "1024Mi", GIB, 1000 * GIB, "1Gi" },
                { "1.5Gi", 1536 * MIB, 1536000 * MIB, "1536Mi" },
                { "-2Ki", -2048, -2048000, "-2Ki" },
                { "0.5Ki", 512, 512000, "512" },
                { "1.1Ki", 1127, 1126400, "1126400m" },
                { "1.0009765625Ki", 1025, 1025000, "1025" },
                { "1E", 1000000000000000000, INT64_MAX, "1E" },
                { "12E", INT64_MAX, INT64_MAX, "12E" },
                { "7Ei", INT64_C(7) << 60, INT64_MAX, "7Ei" },
                { "8Ei", INT64_MAX, INT64_MAX, "9223372036854775807" },
                { "99999999Ei", INT64_MAX, INT64_MAX, "9223372036854775807" },
                { "9007199254740993", 9007199254740993, 9007199254740993000, "9007199254740993" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                Quantity quantity = parse(c->text);

                expect_int(c->text, quantity_to_units(quantity), c->units);
                expect_int(c->text, quantity_to_millis(quantity), c->millis);
                expect_text(c->text, quantity_format(quantity).text, c->canonical);
                expect_int(c->text, parse(c->canonical).nanos == quantity.nanos, true);
        }
}

static void test_errors(void **state) {
        static const char *const invalid[] = { "",      " ",     " 1",  "1 Gi", "1K",    "1mi",
                                               "1i",    "1MB",   "1e",  "1e+",  "1e+-1", "1e1.5",
                                               "1e3Ki", "1.2.3", "--1", "0x10", "1,5" };
        static const char *const too_large[] = { "1001E", "2e21", "-1e22", "1e2000",
                                                 "1000000000000000000000.0000000001" };
        _cleanup_free_ char *endless = text_repeat("", "9", 300, "Ei");
        Quantity quantity;

        FOREACH_ITEM(text, CASES(invalid))
                expect_int(*text, quantity_parse(*text, &quantity), -EINVAL);
        FOREACH_ITEM(text, CASES(too_large))
                expect_int(*text, quantity_parse(*text, &quantity), -ERANGE);
        assert_true(parse("999999999999999999999.9999999999").nanos == parse("1000E").nanos);
        assert_int_equal(quantity_parse(endless, &quantity), -EINVAL);
}

static void test_sums(void **state) {
        static const struct {
                const char *a, *b, *sum;
        } cases[] = {
                { "0.1", "0.2", "300m" }, { "512Mi", "512Mi", "1Gi" }, { "0", "1Mi", "1Mi" },
                { "1Ki", "1024", "2Ki" }, { "1024", "1Ki", "2048" },   { "900E", "900E", "1800E" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_text(c->a, quantity_format(quantity_add(parse(c->a), parse(c->b))).text, c->sum);
        assert_int_equal(quantity_to_units(quantity_add(parse("500m"), parse("500m"))), 1);
}

static void test_conversions(void **state) {
        assert_string_equal(quantity_format(quantity_round_to_millis(parse("0.1m"))).text, "1m");
        assert_string_equal(quantity_format(quantity_round_to_millis(parse("1Gi"))).text, "1Gi");
        assert_string_equal(quantity_format(quantity_from_millis(2000)).text, "2");
        assert_string_equal(quantity_format(quantity_from_bytes(320 * MIB)).text, "320Mi");
        assert_string_equal(quantity_format(quantity_from_bytes(1000)).text, "1k");
}

static void test_bytes_for_people(void **state) {
        static const struct {
                int64_t bytes;
                const char *text;
        } cases[] = {
                { 0, "0" },
                { 1023, "1023" },
                { KIB, "1Ki" },
                { 1536 * KIB, "1.5Mi" },
                { 320 * MIB + 5, "320Mi" },
                { -320 * MIB, "-320Mi" },
                { 9999 * MIB, "9999Mi" },
                { 10000 * MIB, "9.8Gi" },
                { 16 * GIB, "16Gi" },
        };

        FOREACH_ITEM(c, CASES(cases))
                assert_string_equal(bytes_format(c->bytes).text, c->text);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_values),
                cmocka_unit_test(test_errors),
                cmocka_unit_test(test_sums),
                cmocka_unit_test(test_conversions),
                cmocka_unit_test(test_bytes_for_people),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
