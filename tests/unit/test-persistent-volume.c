/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/match.h"
#include "helpers.h"
#include "volume/nfs.h"
#include "volume/persistent-volume.h"

#define NAMED "metadata: {name: pv}, "
#define NFS "nfs: {server: s, path: /e}"
#define BOUND "spec: {volumeName: pv}, status: {phase: Bound}"

static json_t *object_from(const char *fields) {
        _cleanup_free_ char *text = text_printf("{%s}", fields);

        return json_from_text(text);
}

/* Through the form that a pod's record keeps. */
static Storage decode(Arena *arena, const char *fields) {
        _cleanup_json_ json_t *object = object_from(fields), *trimmed = persistent_volume_trim(object);
        Storage storage = {};
        Error error;

        if (persistent_volume_decode(arena, trimmed, &storage, &error) < 0)
                fail_msg("%s: %s", fields, error.message);
        return storage;
}

static void test_each_kind_is_decoded(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        Storage storage;

        storage = decode(&arena, NAMED "spec: {capacity: {storage: 1Gi}, hostPath: {path: /h, type: File}}");
        assert_int_equal(storage.type, STORAGE_HOST_PATH);
        assert_int_equal(storage.host_path_type, HOST_PATH_FILE);
        expect_text("name", storage.name, "pv");

        storage = decode(&arena, NAMED "spec: {local: {path: /l, fsType: ext4, ofALaterRelease: 1}}");
        assert_int_equal(storage.type, STORAGE_LOCAL);
        expect_text("path", storage.path, "/l");

        storage = decode(&arena, NAMED "spec: {nfs: {server: s, path: /e, readOnly: true}}");
        assert_int_equal(storage.type, STORAGE_NFS);
        assert_true(storage.read_only);
        expect_text("server", storage.server, "s");
}

static void test_what_cannot_be_mounted_is_refused(void **state) {
        static const struct {
                const char *fields;
                int result;
                const char *words;
        } cases[] = {
                { NAMED "spec: {csi: {driver: d}}", -EBADMSG, "volumeHandle" },
                { NAMED "spec: {capacity: {}, awsElasticBlockStore: {}}", -EOPNOTSUPP,
                  "awsElasticBlockStore" },
                { NAMED "spec: {hostPath: {path: /dev/sdb}, volumeMode: Block}", -EOPNOTSUPP, "Block" },
                { NAMED "spec: {local: {path: relative}}", -EBADMSG, "absolute" },
                { NAMED "spec: {local: {path: 1}}", -EBADMSG, "spec.local.path" },
                { NAMED "spec: {nfs: {path: /e}}", -EBADMSG, "server" },
                { "metadata: {name: ../x}, spec: {" NFS "}", -EBADMSG, "name" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                _cleanup_json_ json_t *object = object_from(c->fields);
                Error error;

                expect_int(c->fields, persistent_volume_decode(&arena, object, &(Storage){}, &error),
                           c->result);
                if (!strstr(error.message, c->words))
                        fail_msg("%s: %s", c->fields, error.message);
        }
}

static void test_node_affinity(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        Storage anywhere = decode(&arena, NAMED "spec: {" NFS "}");
        Storage pinned = decode(&arena, NAMED
                                "spec: {local: {path: /l}, nodeAffinity: {required: {nodeSelectorTerms: "
                                "[{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}}");
        const StringMap here = { &(StringPair){ "zone", "a" }, 1 },
                        there = { &(StringPair){ "zone", "b" }, 1 };

        assert_true(placement_selects(&anywhere.placement, "n", &there));
        assert_true(placement_selects(&pinned.placement, "n", &here));
        assert_false(placement_selects(&pinned.placement, "n", &there));
}

static void test_the_group_annotation(void **state) {
        static const struct {
                const char *value;
                int64_t group;
        } cases[] = { { "5000", 5000 }, { "0", 0 }, { "-2", -1 }, { "staff", -1 }, { "4294967296", -1 } };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                Storage storage = decode(&arena, AT("metadata: {name: pv, annotations: "
                                                    "{pv.beta.kubernetes.io/gid: '%s'}}, spec: {" NFS "}",
                                                    c->value));

                expect_int(c->value, storage.group.set ? storage.group.value : -1, c->group);
        }
}

static void test_the_nfs_command(void **state) {
        static const struct {
                const char *fields;
                bool read_only;
                const char *options, *source;
        } cases[] = {
                { NAMED "spec: {" NFS "}", false, "retry=0", "s:/e" },
                { NAMED "spec: {nfs: {server: 'fd00::1', path: /e}}", false, "retry=0", "[fd00::1]:/e" },
                { NAMED "spec: {" NFS ", mountOptions: ['a,,b', '', rw]}", true, "retry=0,a,b,rw,ro",
                  "s:/e" },
                { "metadata: {name: pv, annotations: {volume.beta.kubernetes.io/mount-options: 'x,y'}}, "
                  "spec: {" NFS ", mountOptions: [a]}",
                  false, "retry=0,x,y", "s:/e" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(arena_done) Arena arena = {};
                Storage storage = decode(&arena, c->fields);
                char **arguments = nfs_mount_arguments(&arena, &storage, "/t", c->read_only);
                const char *expected[] = { "/bin/mount", "-t",      "nfs", "-o", c->options,
                                           "--",         c->source, "/t",  NULL };

                for (size_t i = 0; i < ELEMENTSOF(expected); i++)
                        expect_text(c->fields, arguments[i], expected[i]);
        }
}

static void test_a_binding_goes_by_uid(void **state) {
        static const struct {
                const char *fields;
                int result;
        } cases[] = {
                { "spec: {claimRef: {name: c, uid: u}}", 0 },
                { "spec: {claimRef: {name: c, uid: earlier}}", -EPERM },
                { "spec: {claimRef: {name: c}}", -EPERM },
                { "spec: {}", -EPERM },
        };
        _cleanup_json_ json_t *claim = object_from("metadata: {name: c, uid: u}");

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *object = object_from(c->fields);

                expect_int(c->fields, persistent_volume_check_binding(object, claim, &(Error){}), c->result);
        }
}

static void test_which_claims_a_pod_may_use(void **state) {
        static const struct {
                const char *fields;
                int result;
                bool is_ephemeral, is_in_use;
        } cases[] = {
                { BOUND, 0 },
                { "spec: {volumeName: pv}, status: {phase: Pending}", -ENOENT },
                { "spec: {volumeName: ../secrets}, status: {phase: Bound}", -ENOENT },
                { "metadata: {deletionTimestamp: t}, " BOUND, -ENOENT },
                { "metadata: {deletionTimestamp: t}, " BOUND, 0, .is_in_use = true },
                { "metadata: {ownerReferences: [{uid: p, controller: true}]}, " BOUND, 0, true },
                { "metadata: {ownerReferences: [{uid: q, controller: true}, {uid: p}]}, " BOUND, -EPERM,
                  true },
                { BOUND, -EPERM, true },
        };
        const PodSpec spec = { .metadata.uid = "p" };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *claim = object_from(c->fields);
                const Volume volume = { .is_ephemeral = c->is_ephemeral };

                expect_int(c->fields, claim_check(claim, &spec, &volume, c->is_in_use, &(Error){}),
                           c->result);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_each_kind_is_decoded),
                cmocka_unit_test(test_what_cannot_be_mounted_is_refused),
                cmocka_unit_test(test_node_affinity),
                cmocka_unit_test(test_the_group_annotation),
                cmocka_unit_test(test_the_nfs_command),
                cmocka_unit_test(test_a_binding_goes_by_uid),
                cmocka_unit_test(test_which_claims_a_pod_may_use),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
