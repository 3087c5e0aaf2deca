/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pulling images, and collecting unused ones. */
#include "fake-node.h"

#define WITH_IMAGE(image, fields) "containers: [{name: app, image: '" image "', " fields "}], "

static void test_pull_policies(void) {
        fake_image_load("app:1", FAKE_IMAGE_BYTES);
        start_agent("");
        apply_pod("present", APP());
        apply_pod("never", WITH_IMAGE("other:1", "imagePullPolicy: Never"));
        expect_calls("PullImage", "");
        expect_pod("present", "Running: app=Ready");
        expect_pod("never", "Pending: app=ErrImageNeverPull");

        apply_pod("always", APP("imagePullPolicy: Always"));
        expect_calls("PullImage", "app:1");
}

static void test_failed_pull_backs_off_and_recovers(void) {
        fake_registry_set("app:1", false);
        start_agent("");
        apply_pod("web", APP());
        expect_pod("web", "Pending: app=ErrImagePull");
        expect_contains(event_message("web", "Failed"), "not found in the registry");

        run_for(75);
        expect_pod("web", "Pending: app=ImagePullBackOff");
        expect_text("pulls", fake_call_times("PullImage"), "0 10 30 70");

        fake_registry_set("app:1", true);
        run_for(80);
        expect_pod("web", "Running: app=Ready");
}

static void test_invalid_name_is_not_pulled(void) {
        start_agent("");
        apply_pod("web", WITH_IMAGE("App:1", ""));
        expect_pod("web", "Pending: app=InvalidImageName");
        expect_calls("PullImage", "");
}

static void test_stalled_pull_is_given_up_and_tried_again(void) {
        start_agent("keelet: {imagePullProgressTimeout: 1m}");
        fake_runtime_inject("PullImage", FAULT_HANG, 1);
        apply_pod("web", APP());
        run_for(55);
        expect_pod("web", "Pending: app=ContainerCreating");
        run_for(80);
        expect_contains(event_message("web", "Failed"), "nothing has arrived for 1m0s");
        expect_pod("web", "Running: app=Ready");
}

static void test_deletion_does_not_wait_for_a_pull(void) {
        start_agent("");
        fake_runtime_inject("PullImage", FAULT_HANG, 1);
        apply_pod("web", APP());
        expect_calls("PullImage", "app:1");
        remove_file("web");
        expect_nothing_left();
}

#define PULL_SECRET(name, password)                                                                 \
        POLICY("v1", "Secret", name,                                                                \
               "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "             \
               "'{\"auths\": {\"private.example\": {\"username\": \"u\", \"password\": \"" password \
               "\"}}}'}")

static void test_pull_secrets_are_tried_in_turn(void) {
        start_agent("");
        apply_file("secrets", PULL_SECRET("old", "wrong") PULL_SECRET("new", "correct"));
        apply_pod("web", "imagePullSecrets: [{name: absent}, {name: old}, {name: new}], " WITH_IMAGE(
                                 "private.example/app:1", ""));

        expect_calls("PullImage", "private.example/app:1 private.example/app:1");
        expect_pod("web", "Running: app=Ready");
        expect_contains(event_message("web", "FailedToRetrieveImagePullSecret"), "absent");
}

static void test_only_unused_images_that_were_pulled_are_collected(void) {
        fake_image_load("loaded:1", FAKE_IMAGE_BYTES);
        start_agent("imageMaximumGCAge: 10m");
        apply_pod("web", APP());
        apply_pod("gone", WITH_IMAGE("unused:1", ""));
        remove_file("gone");
        run_for(400);
        expect_calls("RemoveImage", "");

        run_for(900);
        expect_text("images", fake_image_names(), "loaded:1 app:1");
}

#define PRIVATE(policy) WITH_IMAGE("private.example/app:1", "imagePullPolicy: " policy)

static void test_a_private_image_on_the_node_is_only_for_pods_that_could_pull_it(void) {
        start_agent("");
        apply_file("secrets",
                   PULL_SECRET("old", "wrong") PULL_SECRET("new", "correct") PULL_SECRET("copy", "correct"));
        apply_pod("owner", "imagePullSecrets: [{name: new}], " PRIVATE("IfNotPresent"));
        restart_agent();
        fake_calls_clear();

        apply_pod("colleague", "imagePullSecrets: [{name: copy}], " PRIVATE("IfNotPresent"));
        expect_pod("colleague", "Running: app=Ready");
        apply_pod("offline", PRIVATE("Never"));
        expect_pod("offline", "Pending: app=ErrImageNeverPull");
        expect_calls("PullImage", "");
        apply_pod("stranger", "imagePullSecrets: [{name: old}], " PRIVATE("IfNotPresent"));
        expect_pod("stranger", "Pending: app=ErrImagePull");

        remove_file("stranger");
        remove_file("secrets");
        container_exit("owner/app", 1);
        run_for(5);
        expect_pod("owner", "Running: app=Ready(1)");

        reload_agent("imagePullCredentialsVerificationPolicy: NeverVerify");
        run_for(300);
        expect_pod("offline", "Running: app=Ready");
}

static void test_an_image_from_a_cancelled_pull_stays_private(void) {
        start_agent("");
        apply_file("secrets", PULL_SECRET("new", "correct"));
        fake_runtime_inject("PullImage", FAULT_LOST_ANSWER, 1);
        apply_pod("owner", "imagePullSecrets: [{name: new}], " PRIVATE("IfNotPresent"));
        remove_file("owner");
        apply_pod("stranger", PRIVATE("Never"));
        run_for(600);
        expect_contains(fake_image_names(), "private.example/app:1");
        expect_pod("stranger", "Pending: app=ErrImageNeverPull");
}

static void test_a_pull_that_hangs_leaves_a_preloaded_image_open(void) {
        fake_image_load("private.example/app:1", FAKE_IMAGE_BYTES);
        start_agent("");
        apply_file("secrets", PULL_SECRET("new", "correct"));
        fake_runtime_inject("PullImage", FAULT_HANG, 1);
        apply_pod("puller", "imagePullSecrets: [{name: new}], " PRIVATE("Always"));
        remove_file("puller");
        run_for(60);
        apply_pod("other", PRIVATE("Never"));
        expect_pod("other", "Running: app=Ready");
}

int main(void) {
        const struct CMUnitTest tests[] = {
                AGENT_TEST(test_pull_policies),
                AGENT_TEST(test_failed_pull_backs_off_and_recovers),
                AGENT_TEST(test_invalid_name_is_not_pulled),
                AGENT_TEST(test_stalled_pull_is_given_up_and_tried_again),
                AGENT_TEST(test_deletion_does_not_wait_for_a_pull),
                AGENT_TEST(test_pull_secrets_are_tried_in_turn),
                AGENT_TEST(test_only_unused_images_that_were_pulled_are_collected),
                AGENT_TEST(test_a_private_image_on_the_node_is_only_for_pods_that_could_pull_it),
                AGENT_TEST(test_an_image_from_a_cancelled_pull_stays_private),
                AGENT_TEST(test_a_pull_that_hangs_leaves_a_preloaded_image_open),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
