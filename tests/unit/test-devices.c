/* SPDX-License-Identifier: GPL-2.0-or-later */

#include "cri/runtime.h"
#include "resource/cdi.h"
#include "resource/device-selection.h"
#include "resource/resource-claim.h"
#include "scratch.h"

#define CDI_FILE(common, own)                                                                     \
        "{kind: a.com/b, containerEdits: {" common "}, devices: [{name: x, containerEdits: {" own \
        "}}, {name: z}]}"
#define MOUNT(fields) "mounts: [{hostPath: /dev, containerPath: /m, " fields "}]"

static const char *const directories[] = { "static", "dynamic", NULL };

static void write_cdi(const char *path, const char *text) {
        make_directory("static", 0700);
        make_directory("dynamic", 0700);
        assert_int_equal(file_replace(path, text), 0);
}

static void expect_expansion(const char *wanted, const char *expected) {
        _cleanup_json_ json_t *edits = json_from_text(wanted);
        Error error;

        if (cdi_expand(edits, directories, &error) < 0)
                fail_msg("%s", error.message);
        expect_json(wanted, edits, expected);
}

static void expect_cdi_error(const char *words) {
        _cleanup_json_ json_t *edits = json_from_text("cdi: [a.com/b=x]");
        Error error = {};

        if (cdi_expand(edits, directories, &error) >= 0 || !strstr(error.message, words))
                fail_msg("expected \"%s\", got \"%s\"", words, error.message);
}

static void test_cdi_devices_become_edits(void **state) {
        write_cdi(
                "static/a.yaml",
                CDI_FILE(
                        "env: [A=common, B=1=2], hooks: []",
                        "env: [A=own], additionalGids: [0, 7], deviceNodes: [{path: /dev/x, hostPath: /dev/null}], " MOUNT(
                                "options: [ro, rbind]")));
        expect_expansion("cdi: [a.com/b=z]",
                         "{'env': {'A': 'common', 'B': '1=2'}, 'overrides': ['A', 'B']}");
        expect_expansion(
                "annotations: {cdi.k8s.io/p: 'a.com/b=x,a.com/b=z', other: kept}",
                "{'annotations': {'other': 'kept'}, 'env': {'A': 'own', 'B': '1=2'}, 'groups': [7], 'overrides': ['A', 'B', '/m'],"
                "'nodes': [{'containerPath': '/dev/x', 'hostPath': '/dev/null', 'permissions': 'rwm'}],"
                "'mounts': [{'containerPath': '/m', 'hostPath': '/dev', 'readOnly': true, 'propagation': 0}]}");

        write_cdi("dynamic/a.json", CDI_FILE("", "env: [A=later]"));
        write_cdi("dynamic/broken.json", "{");
        expect_expansion("cdi: [a.com/b=x]", "{'env': {'A': 'later'}, 'overrides': ['A']}");

        write_cdi("dynamic/b.json", CDI_FILE("", ""));
        expect_cdi_error("both dynamic/a.json and dynamic/b.json");
}

static void test_no_cdi_edit_is_dropped(void **state) {
        static const struct {
                const char *file, *words;
        } cases[] = {
                { CDI_FILE("hooks: [{path: /h}]", ""),
                  "needs hooks, which only a runtime with CDI can apply; use containerd 2" },
                { CDI_FILE("", "intelRdt: {closID: a}"), "needs intelRdt" },
                { CDI_FILE("", MOUNT("type: tmpfs")), "needs a mount of type tmpfs" },
                { CDI_FILE("", MOUNT("options: [noexec]")), "needs the mount option noexec" },
                { CDI_FILE("", "mounts: [{hostPath: /nonexistent, containerPath: /m}]"),
                  "cannot mount /nonexistent" },
                { CDI_FILE("", "deviceNodes: [{path: /dev/null, minor: 99}]"), "differs from the host's" },
                { CDI_FILE("", "deviceNodes: [{path: /nonexistent, major: 1}]"), "that the host lacks" },
                { CDI_FILE("", "deviceNodes: [{path: /dev}]"), "/dev is not a device node" },
                { CDI_FILE("", "env: [A]"), "NAME=VALUE" },
                { CDI_FILE("", "env: A=1"), "env is not a list" },
                { "{kind: a.com/c, devices: [{name: x}]}",
                  "has the device a.com/b=x, which its driver must write" },
                { "{kind: [", "static/a.yaml is not a valid one" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                write_cdi("static/a.yaml", c->file);
                expect_cdi_error(c->words);
        }
}

static void test_which_runtimes_take_cdi(void **state) {
        static const struct {
                const char *name, *version, *config;
                bool expected;
        } cases[] = {
                { "containerd", "1.6.20~ds1", "{}", false },
                { "containerd", "v1.7.24", "{enableCDI: false}", false },
                { "containerd", "v1.7.1", "{enableCDI: true}", false },
                { "containerd", "1.7.10", "{enableCDI: true}", true },
                { "containerd", "v2.1.0", "{}", true },
                { "containerd", "v2.1.0", "{enableCDI: false}", false },
                { "cri-o", "1.34.0", "{}", true },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *config = json_from_text(c->config);

                expect_int(c->version, runtime_supports_cdi(c->name, c->version, config), c->expected);
        }
}

static void parse_checkpoint(DeviceCheckpoint *checkpoint, const char *yaml) {
        _cleanup_json_ json_t *json = json_from_text(yaml);
        _cleanup_free_ char *text = json_dumps(json, 0);

        assert_int_equal(device_checkpoint_parse(checkpoint, text, "boot"), 0);
}

static void test_only_healthy_devices_that_nobody_holds_are_selected(void **state) {
        const StringList preferred = { (const char *[]){ "b", "d", "made-up", "e", "e" }, 5 };
        _cleanup_json_ json_t *health = json_from_text("{a: true, b: true, c: true, d: false, e: true}");
        _cleanup_json_ json_t *reusable = json_from_text("r: true"), *free_ids = NULL, *three = NULL,
                              *too_many = NULL;
        _cleanup_(device_checkpoint_done) DeviceCheckpoint checkpoint = {};

        parse_checkpoint(
                &checkpoint,
                "{version: 1, pods: {u: {allocations: [{resource: r, ids: [b]}, {resource: other, ids: [c]}]}}}");
        free_ids = device_selection_free_ids(&checkpoint, NULL, "r", health);
        three = device_selection_pick(3, reusable, preferred, free_ids);
        too_many = device_selection_pick(9, NULL, preferred, free_ids);

        expect_json("free", free_ids, "{'a': true, 'c': true, 'e': true}");
        expect_json("three", three, "['r', 'e', 'a']");
        expect_json("too many", too_many, "['e', 'a', 'c']");
}

static void test_only_a_finished_init_containers_devices_are_used_again(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(INIT_CONTAINERS(
                CONTAINER("i", "") SIDECAR("s", "")) CONTAINERS(CONTAINER("a", "") CONTAINER("b", "")));
        _cleanup_json_ json_t *health = json_from_text("{p: true, q: true, t: true, sick: false}"),
                              *reusable = NULL;
        _cleanup_(device_checkpoint_done) DeviceCheckpoint checkpoint = {};

        parse_checkpoint(
                &checkpoint,
                "{version: 1, pods: {u: {allocations: [{container: i, resource: r, ids: [p, q, t, sick]},"
                "{container: s, resource: r, ids: [p]}, {container: a, resource: r, ids: [q]}]}}}");
        reusable = device_selection_reusable_ids(pod_device_info_find(&checkpoint, "u"), spec,
                                                 &spec->containers.items[3], "r", health);

        expect_json("b", reusable, "{'t': true}");
}

static void test_a_claim_must_be_allocated_and_reserved(void **state) {
        static const struct {
                const char *owner, *status, *template_name;
                int expected;
        } cases[] = {
                { "other", "allocation: {}, reservedFor: [{uid: other}, {uid: u}]", NULL, 0 },
                { "u", "allocation: {}, reservedFor: [{uid: u}]", "t", 0 },
                { "other", "allocation: {}, reservedFor: [{uid: u}]", "t", -EPERM },
                { "u", "allocation: {}, reservedFor: [{uid: other}]", NULL, -EPERM },
                { "u", "reservedFor: [{uid: u}]", NULL, -EAGAIN },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_free_ char *text = text_printf(
                        "{metadata: {name: c, uid: x, ownerReferences: [{uid: %s, controller: true}]}, status: {%s}}",
                        c->owner, c->status);
                _cleanup_json_ json_t *claim = json_from_text(text);

                expect_int(text,
                           resource_claim_check(
                                   claim, &(Metadata){ .uid = "u" },
                                   &(PodResourceClaim){ .name = "it", .template_name = c->template_name },
                                   &(Error){}),
                           c->expected);
        }
}

#define CLAIMS(list) ONE_CONTAINER("") "resourceClaims: [" list "]"

static void test_mistakes_in_asking_for_devices(void **state) {
        static const PodFinding cases[] = {
                { CLAIMS("{name: a, source: {resourceClaimName: c}}"), "spec.resourceClaims[0].source",
                  "directly beside name" },
                { CLAIMS("{name: a}"), "spec.resourceClaims[0]", "give either" },
                { CLAIMS("{name: a, resourceClaimName: c}, {name: a, resourceClaimName: d}"),
                  "spec.resourceClaims[1].name", "rename one" },
                { ONE_CONTAINER("claims: [{name: a}]"), "spec.containers[0].resources.claims[0].name",
                  "spec.resourceClaims" },
        };
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(local_policy_done) LocalPolicy policy =
                policy_decode_text(POLICY("resource.k8s.io/v1alpha2", "ResourceClass", "c", ""), &problems);

        expect_problem(&problems, SEVERITY_ERROR, "kind", 0, "today it is a DeviceClass");
        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_cdi_devices_become_edits),
                IN_SCRATCH_DIRECTORY(test_no_cdi_edit_is_dropped),
                cmocka_unit_test(test_which_runtimes_take_cdi),
                cmocka_unit_test(test_only_healthy_devices_that_nobody_holds_are_selected),
                cmocka_unit_test(test_only_a_finished_init_containers_devices_are_used_again),
                cmocka_unit_test(test_a_claim_must_be_allocated_and_reserved),
                cmocka_unit_test(test_mistakes_in_asking_for_devices),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
