/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake-objects.h"

#define SERVICE(spec) "{'metadata': {'namespace': 'n', 'name': 's'}, 'spec': {" spec "}}"

static void test_outlives_its_json(void **state) {
        json_t *json = json_from_quoted(SERVICE(
                "'clusterIP': '192.0.2.9', 'ports': [{'port': 80}, {'name': 'dns', 'port': 53, 'protocol': 'UDP'}]"));
        _cleanup_(service_freep) Service *service = NULL;

        assert_int_equal(service_decode(json, &service), 0);
        json_decref(json);

        assert_string_equal(service->namespace, "n");
        assert_string_equal(service->name, "s");
        assert_string_equal(service->cluster_ip, "192.0.2.9");
        assert_int_equal(service->ports.count, 2);
        assert_string_equal(service->ports.items[0].protocol, "TCP");
        assert_string_equal(service->ports.items[1].name, "dns");
        assert_int_equal(service->ports.items[1].number, 53);
}

static void test_no_service(void **state) {
        static const struct {
                const char *json;
                int result;
        } cases[] = {
                { SERVICE("'type': 'ExternalName'"), 0 },
                { SERVICE("'clusterIP': ''"), 0 },
                { SERVICE("'clusterIP': 'None', 'ports': [{'port': 80}]"), 0 },
                { SERVICE("'clusterIP': '192.0.2.9', 'ports': [{'port': 65536}]"), -EBADMSG },
                { SERVICE("'clusterIP': '192.0.2.9', 'ports': [null]"), -EBADMSG },
                { "{'spec': {'clusterIP': '192.0.2.9'}}", -EBADMSG },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *json = json_from_quoted(c->json);
                Service untouched, *service = &untouched;

                expect_int(c->json, service_decode(json, &service), c->result);
                assert_ptr_equal(service, c->result == 0 ? NULL : &untouched);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_outlives_its_json),
                cmocka_unit_test(test_no_service),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
