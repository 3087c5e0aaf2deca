/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "helpers.h"

#define VOLUME(fields) ONE_CONTAINER("") "volumes: [{name: v, " fields "}]"
#define MOUNT(fields)                                                                                            \
        "volumes: [{name: v}], containers: [{name: a, image: i, volumeMounts: [{name: v, mountPath: /m, " fields \
        "}]}]"
#define V0 "spec.volumes[0]"
#define M0 "spec.containers[0].volumeMounts[0]"

static void test_sources(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(
                ONE_CONTAINER("") "volumes: [{name: 'n', nfs: {server: s, path: /x, readOnly: true}},"
                                  "  {name: c, persistentVolumeClaim: {claimName: data}},"
                                  "  {name: e, ephemeral: {volumeClaimTemplate: {spec: {}}}},"
                                  "  {name: h, emptyDir: {medium: HugePages-2Mi}}]");
        const Volume *nfs = spec->volumes.items, *claim = nfs + 1, *ephemeral = nfs + 2, *huge = nfs + 3;

        assert_true(nfs->type == VOLUME_NFS && nfs->read_only);
        assert_true(streq(nfs->nfs_server, "s") && streq(nfs->nfs_path, "/x"));
        assert_true(claim->type == VOLUME_CLAIM && !claim->is_ephemeral && !claim->read_only);
        assert_string_equal(claim->claim_name, "data");
        assert_true(ephemeral->type == VOLUME_CLAIM && ephemeral->is_ephemeral);
        assert_string_equal(ephemeral->claim_name, "p-e");
        assert_true(huge->type == VOLUME_EMPTY_DIR && !volume_is_in_memory(huge));
        assert_null(spec->refusal);
}

static void test_mounts(void **state) {
        _cleanup_(pod_spec_unrefp)
                PodSpec *plain = pod_from_spec(MOUNT("subPath: a/..b, subPathExpr: ''")),
                        *other = pod_from_spec(
                                MOUNT("subPathExpr: $(A), readOnly: true, recursiveReadOnly: IfPossible"));
        const VolumeMount *a = plain->containers.items[0].mounts.items,
                          *b = other->containers.items[0].mounts.items;

        assert_true(streq(a->sub_path, "a/..b") && !a->sub_path_expression);
        assert_true(streq(b->sub_path_expression, "$(A)") && !b->sub_path);
        assert_true(a->recursive_read_only == RECURSIVE_DISABLED &&
                    b->recursive_read_only == RECURSIVE_IF_POSSIBLE);
}

static void test_errors(void **state) {
        static const PodFinding cases[] = {
                { VOLUME("nfs: {path: /}"), V0 ".nfs.server", "required" },
                { VOLUME("nfs: {server: s, path: x}"), V0 ".nfs.path", "absolute" },
                { VOLUME("persistentVolumeClaim: {}"), V0 ".persistentVolumeClaim.claimName", "required" },
                { VOLUME("ephemeral: {}"), V0 ".ephemeral.volumeClaimTemplate", "required" },
                { VOLUME("emptyDir: {medium: HugePages-big}"), V0 ".emptyDir.medium", "HugePages-2Mi" },
                { VOLUME("emptyDir: {medium: HugePages-0}"), V0 ".emptyDir.medium", "HugePages-2Mi" },
                { MOUNT("subPath: /a"), M0 ".subPath", "relative" },
                { MOUNT("subPath: a/.."), M0 ".subPath", "relative" },
                { MOUNT("subPathExpr: ../$(A)"), M0 ".subPathExpr", "relative" },
                { MOUNT("subPath: a, subPathExpr: b"), M0 ".subPathExpr", "keep one" },
                { MOUNT("recursiveReadOnly: Enabled"), M0 ".recursiveReadOnly", "readOnly: true" },
                { MOUNT("recursiveReadOnly: Enabled, readOnly: true, mountPropagation: HostToContainer"),
                  M0 ".recursiveReadOnly", "mountPropagation" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
}

static void test_a_claim_s_name_must_suit_a_url(void **state) {
        expect_pod_finding(&(PodFinding){ VOLUME("persistentVolumeClaim: {claimName: ../c}"),
                                          V0 ".persistentVolumeClaim.claimName",
                                          "no PersistentVolumeClaim can" },
                           SEVERITY_REFUSAL);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_sources),
                cmocka_unit_test(test_mounts),
                cmocka_unit_test(test_errors),
                cmocka_unit_test(test_a_claim_s_name_must_suit_a_url),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
