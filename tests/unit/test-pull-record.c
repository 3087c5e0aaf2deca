/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "helpers.h"
#include "image/pull-record-files.h"

#define IMAGE "registry.example:5000/team/app"

static json_t *secret(const char *namespace, const char *name, const char *uid, const char *password) {
        return pull_record_secret(
                &(RegistryCredential){ "", "me", password, &(DataObject){ .name = name, .uid = uid } },
                namespace);
}

/* Takes over the Secret, which may be NULL. */
static bool allows(const char *image, json_t *offered) {
        _cleanup_json_ json_t *secrets = json_pack("[o*]", offered), *record = NULL;

        assert_true(pull_record_load(".", "id", &record));
        return pull_record_allows(record, image, secrets);
}

static void save(const char *image, PullAccess access) {
        assert_int_equal(pull_record_save(".", "id", image, &access, &(Error){}), 0);
        json_decref(access.secret);
}

static void test_a_private_image_needs_the_same_secret_or_the_same_credential(void **state) {
        save(IMAGE ":1", (PullAccess){ .secret = secret("shop", "pull", "1", "right") });

        assert_false(allows(IMAGE ":1", NULL));
        assert_true(allows(IMAGE ":2@sha256:00", secret("shop", "pull", "1", "rotated")));
        assert_true(allows(IMAGE, secret("other", "copy", "2", "right")));
        assert_false(allows(IMAGE, secret("other", "pull", "1", "wrong")));
        assert_false(allows(IMAGE, secret("shop", "pull", "made anew", "wrong")));
        assert_false(allows("other.example/app", secret("shop", "pull", "1", "right")));
}

static void test_a_pull_with_a_token_opens_the_image_to_nobody(void **state) {
        save(IMAGE, (PullAccess){});
        assert_false(allows(IMAGE, secret("shop", NULL, NULL, "")));
}

static void test_a_pull_that_every_pod_can_repeat_opens_the_image_for_good(void **state) {
        save(IMAGE, (PullAccess){ .secret = secret("shop", "pull", "1", "right") });
        save(IMAGE, (PullAccess){ .is_for_all_pods = true });
        save(IMAGE, (PullAccess){ .secret = secret("shop", "pull", "1", "right") });
        assert_true(allows(IMAGE, NULL));
        assert_true(allows("another-name", NULL));
}

static void test_the_oldest_secret_is_forgotten(void **state) {
        for (unsigned i = 0; i <= PULL_RECORD_SECRETS_MAX; i++)
                save(IMAGE, (PullAccess){ .secret = secret("shop", AT("s%u", i), "1", AT("%u", i)) });
        assert_false(allows(IMAGE, secret("shop", "s0", "1", "0")));
        assert_true(allows(IMAGE, secret("shop", "s1", "1", "1")));
}

static void test_a_damaged_record_is_not_taken_for_a_preloaded_image(void **state) {
        _cleanup_(names_done) Names files = {};

        save(IMAGE, (PullAccess){ .is_for_all_pods = true });
        assert_int_equal(directory_list("image_manager/pulled", &files), 0);
        assert_string_equal(files.items[0],
                            "sha256-a56145270ce6b3bebd1dd012b73948677dd618d496488bc608a3cb43ce3547dd");
        assert_int_equal(file_replace(FILE_PATH("image_manager/pulled/%s", files.items[0]), "{"), 0);
        assert_false(allows(IMAGE, NULL));
}

static void test_an_intent_covers_each_spelling_of_its_name(void **state) {
        _cleanup_json_ json_t *same = json_from_text("[x, 'docker.io/library/app:latest']"),
                              *other = json_from_text("['app:1']");
        PullIntent first, second;

        assert_false(pull_intent_exists(".", "id", same));
        assert_int_equal(pull_intent_save(".", "app", "old", &first, &(Error){}) |
                                 pull_intent_save(".", "app", "old", &second, &(Error){}),
                         0);
        pull_intent_done(&first, true);
        assert_true(pull_intent_exists(".", "id", same));
        assert_false(pull_intent_exists(".", "id", other));
        assert_false(pull_intent_exists(".", "old", same));
        pull_intent_done(&second, true);
        assert_false(pull_intent_exists(".", "id", same));
}

static void test_an_intent_that_is_left_over_becomes_a_record(void **state) {
        Cri__Image image = { .id = "id", .n_repo_tags = 1, .repo_tags = (char *[]){ IMAGE ":latest" } };
        const struct timespec long_ago[2] = {};
        _cleanup_json_ json_t *paths = NULL;
        PullIntent intent;
        FilePath path;

        assert_int_equal(pull_intent_save(".", IMAGE, NULL, &intent, &(Error){}), 0);
        path = file_path("%s", intent.path);
        assert_int_equal(futimens(intent.fd, long_ago), 0);
        assert_null(pull_intents_left_over("."));

        pull_intent_done(&intent, false);
        assert_null(pull_intents_left_over("."));
        assert_int_equal(utimensat(AT_FDCWD, path.text, long_ago, 0), 0);
        paths = pull_intents_left_over(".");
        pull_intents_resolve(
                ".", paths,
                &(Cri__ListImagesResponse){ .n_images = 1, .images = (Cri__Image *[]){ &image } });
        assert_false(allows(IMAGE, NULL));
        assert_int_equal(access(path.text, F_OK), -1);
}

static void test_policies(void **state) {
        static const struct {
                const char *policy, *image;
                bool was_pulled, is_exempt;
        } cases[] = {
                { "NeverVerify", "a", true, true },
                { "NeverVerifyPreloadedImages", "a", false, true },
                { "NeverVerifyPreloadedImages", "exact", true, false },
                { "AlwaysVerify", "exact", false, false },
                { "NeverVerifyAllowlistedImages", "a", false, false },
                { "NeverVerifyAllowlistedImages", "exact:1", true, true },
                { "NeverVerifyAllowlistedImages", "exactly", false, false },
                { "NeverVerifyAllowlistedImages", IMAGE ":1", false, true },
                { "NeverVerifyAllowlistedImages", "registry.example:5000/teams/app", false, false },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(config_freep) Config *config = config_from_settings(AT(
                        "imagePullCredentialsVerificationPolicy: %s\npreloadedImagesVerificationAllowlist: [exact, 'registry.example:5000/team/*']",
                        c->policy));

                expect_int(AT("%s %s", c->policy, c->image),
                           pull_verification_exempts(config->pull_verification, &config->unverified_images,
                                                     c->image, c->was_pulled),
                           c->is_exempt);
        }
}

static void test_an_intent_that_cannot_be_read_stays_and_covers_every_image(void **state) {
        const char *path = "image_manager/pulling/intent";
        _cleanup_json_ json_t *paths = json_pack("[s]", path), *names = json_pack("[s]", IMAGE);

        assert_int_equal(directory_make("image_manager/pulling", 0700), 0);
        assert_int_equal(symlink("intent", path), 0); /* a loop, which not even root can read */

        pull_intents_resolve(".", paths, &(Cri__ListImagesResponse){});
        assert_int_equal(faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW), 0);
        assert_true(pull_intent_exists(".", "id", names));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                IN_SCRATCH_DIRECTORY(test_a_private_image_needs_the_same_secret_or_the_same_credential),
                IN_SCRATCH_DIRECTORY(test_a_pull_with_a_token_opens_the_image_to_nobody),
                IN_SCRATCH_DIRECTORY(test_a_pull_that_every_pod_can_repeat_opens_the_image_for_good),
                IN_SCRATCH_DIRECTORY(test_the_oldest_secret_is_forgotten),
                IN_SCRATCH_DIRECTORY(test_a_damaged_record_is_not_taken_for_a_preloaded_image),
                IN_SCRATCH_DIRECTORY(test_an_intent_covers_each_spelling_of_its_name),
                IN_SCRATCH_DIRECTORY(test_an_intent_that_is_left_over_becomes_a_record),
                IN_SCRATCH_DIRECTORY(test_policies),
                IN_SCRATCH_DIRECTORY(test_an_intent_that_cannot_be_read_stays_and_covers_every_image),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
