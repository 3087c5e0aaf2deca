/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pods with "hostUsers: false", on the fake node. */
#include "base/file.h"
#include "fake-node.h"

#define CONFINED "hostUsers: false, runtimeClassName: runc, " APP_WITH_DATA
#define FIRST_ID 0x70000000

static void start(const char *settings) {
        fake_runtime_set_kind(RUNTIME_CONTAINERD_2);
        assert_int_equal(directory_make("/etc/keelet/policy.d", 0755), 0);
        assert_int_equal(
                file_replace("/etc/keelet/policy.d/runc.yaml", RUNTIME_CLASS("runc", "handler: runc")), 0);
        start_agent(settings);
}

static void expect_range(const char *name, int64_t first, int64_t count) {
        const Cri__ContainerConfig *config = fake_container(AT("%s/app", name))->config;
        const Cri__UserNamespace *own = config->linux->security_context->namespace_options->userns_options,
                                 *of_sandbox = fake_sandbox(name)
                                                       ->config->linux->security_context->namespace_options
                                                       ->userns_options;

        expect_field(name, "status.containerStatuses.0.ready", "true");
        expect_int(name, own->uids[0]->host_id, first);
        expect_int(name, own->gids[0]->length, count);
        expect_int(name, of_sandbox->uids[0]->host_id, first);
        assert_int_equal(config->n_mounts, 3);
        for (size_t i = 0; i < config->n_mounts; i++)
                expect_int(config->mounts[i]->container_path, config->mounts[i]->uid_mappings[0]->host_id,
                           first);
}

static void test_a_range_lasts_as_long_as_its_pod(void) {
        start("");
        apply_pod("first", CONFINED);
        apply_pod("second", CONFINED);
        expect_range("first", FIRST_ID, 65536);
        expect_file(AT("%s/userns", pod_directory("first")),
                    "{\"uidMappings\":[{\"hostId\":1879048192,\"containerId\":0,\"length\":65536}],"
                    "\"gidMappings\":[{\"hostId\":1879048192,\"containerId\":0,\"length\":65536}]}");

        remove_file("first");
        reboot_node();
        start_agent_again();
        run_for(5);
        expect_range("second", FIRST_ID + 65536, 65536);
        apply_pod("third", CONFINED);
        expect_range("third", FIRST_ID, 65536);

        remove_file("second");
        remove_file("third");
        expect_nothing_left();
}

static void test_a_pod_waits_for_a_range_from_subuid(void) {
        assert_int_equal(file_replace("/etc/subuid", "kubelet:131072:131072\n"), 0);
        start("userNamespaces: {idsPerPod: 131072}");
        apply_pod("first", CONFINED);
        apply_pod("second", CONFINED);
        expect_range("first", 131072, 131072);
        expect_contains(json_at(get_pod("second"), "status.message"), "no range of 131072 ids is free");

        remove_file("first");
        expect_range("second", 131072, 131072);
}

static void test_a_runtime_without_user_namespaces_is_not_asked(void) {
        start_agent("");
        apply_pod("web", "hostUsers: false, " APP());
        expect_field("web", "status.reason", "PodFeatureUnsupported");
        expect_calls("RunPodSandbox", "");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_a_range_lasts_as_long_as_its_pod),
                AGENT_TEST(test_a_pod_waits_for_a_range_from_subuid),
                AGENT_TEST(test_a_runtime_without_user_namespaces_is_not_asked),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
