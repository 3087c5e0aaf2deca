/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/references.h"
#include "helpers.h"

static void on_object(void *userdata, const ObjectRef *ref, const char *path) {
        (void) fprintf(userdata, "%s: %s %s%s\n", path, object_kind_name(ref->kind), ref->name,
                       ref->optional ? "?" : "");
}

static void on_token(void *userdata, const TokenRequest *request, const char *path) {
        (void) fprintf(userdata, "%s: %s %jd\n", path, request->audience ?: "-",
                       (intmax_t) request->seconds);
}

static void test_visit(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(
                "serviceAccountName: s, imagePullSecrets: [{name: ''}, {name: pull}, {}, {name: ../x}],"
                "initContainers: [{name: i, image: i, envFrom: [{secretRef: {name: a}}, {configMapRef: {name: a}}]}],"
                "containers: [{name: a, image: i, env: [{name: A},"
                "  {name: B, valueFrom: {secretKeyRef: {name: a, key: k, optional: true}}},"
                "  {name: C, valueFrom: {configMapKeyRef: {name: b, key: k}}}]}],"
                "volumes: [{name: a}, {name: b, secret: {secretName: c}}, {name: c, configMap: {name: d}},"
                "  {name: d, configMap: {name: ../x, optional: true}}, {name: e, downwardAPI: {}},"
                "  {name: f, projected: {sources: [{}, {secret: {name: e}}, {serviceAccountToken: {path: t}},"
                "    {serviceAccountToken: {path: u, audience: vault, expirationSeconds: 600}}]}}]");
        _cleanup_free_ char *text = NULL;
        size_t size;
        FILE *stream = open_memstream(&text, &size);

        assert_null(spec->refusal);
        assert_int_equal(spec->pull_secrets.count, 1);

        pod_visit_references(spec, &(ReferenceVisitor){});
        pod_visit_references(spec, &(ReferenceVisitor){ on_object, on_token, stream });
        assert_int_equal(fclose(stream), 0);
        assert_string_equal(text, "spec.imagePullSecrets: Secret pull?\n"
                                  "spec.initContainers[0].envFrom[0].secretRef: Secret a\n"
                                  "spec.initContainers[0].envFrom[1].configMapRef: ConfigMap a\n"
                                  "spec.containers[0].env[1].valueFrom.secretKeyRef: Secret a?\n"
                                  "spec.containers[0].env[2].valueFrom.configMapKeyRef: ConfigMap b\n"
                                  "spec.volumes[1].secret: Secret c\n"
                                  "spec.volumes[2].configMap: ConfigMap d\n"
                                  "spec.volumes[5].projected.sources[1].secret: Secret e\n"
                                  "spec.volumes[5].projected.sources[2].serviceAccountToken: - 3600\n"
                                  "spec.volumes[5].projected.sources[3].serviceAccountToken: vault 600\n");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_visit),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
