/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/pull-record.h"

/* The length of an image's name without its tag and digest. */
static size_t untagged_length(const char *image) {
        size_t length = strcspn(image, "@");
        const char *last = memrchr(image, '/', length) ?: image;

        return (size_t) (last - image) + strcspn(last, ":@");
}

/* "@DIGEST", or else ":TAG". */
static const char *version_of(const char *image) {
        const char *tag = image + untagged_length(image);

        return strchr(image, '@') ?: isempty(tag) ? ":latest" : tag;
}

bool image_names_equal(const char *a, const char *b) {
        _cleanup_(arena_done) Arena arena = {};

        return streq(version_of(a), version_of(b)) &&
               streq(image_repository(&arena, a), image_repository(&arena, b));
}

static bool is_allowlisted(const StringList *allowlist, const char *image) {
        FOREACH_ITEM(pattern, *allowlist) {
                size_t length = strlen(*pattern);

                if (endswith(*pattern, "/*")
                            ? strncmp(image, *pattern, length - 1) == 0
                            : length == untagged_length(image) && startswith(image, *pattern))
                        return true;
        }
        return false;
}

bool pull_verification_exempts(PullVerification policy, const StringList *allowlist, const char *image,
                               bool was_pulled) {
        return policy == VERIFY_NEVER || (policy == VERIFY_UNLESS_PRELOADED && !was_pulled) ||
               (policy == VERIFY_UNLESS_ALLOWLISTED && is_allowlisted(allowlist, image));
}

json_t *pull_record_secret(const RegistryCredential *credential, const char *namespace) {
        _cleanup_json_ json_t *pair =
                json_pack("{s:o, s:o}", "username", json_string_nocheck(credential->username), "password",
                          json_string_nocheck(credential->password));
        char *text = json_dumps(pair, JSON_COMPACT);

        /* A credential that is not UTF-8 gets no hash, and matches only by its Secret. */
        Sha256 hash = text ? text_sha256(text) : (Sha256){};

        text_erase_and_free(text);
        return json_pack("{s:s, s:s, s:s, s:s}", "uid", strempty(credential->secret->uid), "namespace",
                         namespace, "name", strempty(credential->secret->name), "credentialHash", hash.hex);
}

static bool have_same(const json_t *a, const json_t *b, const char *key) {
        return streq(strempty(json_get_string(a, key)), strempty(json_get_string(b, key)));
}

static bool are_same_secret(const json_t *a, const json_t *b) {
        return !isempty(json_get_string(a, "name")) && have_same(a, b, "name") &&
               have_same(a, b, "namespace") && have_same(a, b, "uid");
}

static bool are_same_credential(const json_t *a, const json_t *b) {
        return !isempty(json_get_string(a, "credentialHash")) && have_same(a, b, "credentialHash");
}

bool pull_record_allows(const json_t *record, const char *image, const json_t *secrets) {
        const json_t *mapping = json_object_get(record, "credentialMapping");

        /* What every pod can pull by one name is no secret by another. */
        FOREACH_JSON_MEMBER(name, entry, mapping)
                if (json_is_true(json_object_get(entry, "nodePodsAccessible")))
                        return true;

        FOREACH_JSON(known, json_object_get(json_object_getn(mapping, image, untagged_length(image)),
                                            "kubernetesSecrets"))
                FOREACH_JSON(offered, secrets)
                        if (are_same_secret(known, offered) || are_same_credential(known, offered))
                                return true;
        return false;
}

static int add_secret(json_t *entry, json_t *secret) {
        json_t *secrets = json_array();

        FOREACH_JSON(known, json_object_get(entry, "kubernetesSecrets"))
                if (!are_same_secret(known, secret) && !json_equal(known, secret))
                        json_append(&secrets, json_deep_copy(known));
        json_append(&secrets, json_incref(secret));
        if (json_array_size(secrets) > PULL_RECORD_SECRETS_MAX)
                (void) json_array_remove(secrets, 0);
        return json_object_set_new(entry, "kubernetesSecrets", secrets);
}

json_t *pull_record_add(const json_t *record, const char *id, const char *image, const PullAccess *access) {
        _cleanup_json_ json_t *copy =
                json_is_object(record) ? json_deep_copy(record)
                                       : json_pack("{s:s, s:s, s:s}", "apiVersion", PULL_RECORD_API_VERSION,
                                                   "kind", "ImagePulledRecord", "imageRef", id);
        _cleanup_free_ char *name = strndup(image, untagged_length(image));
        json_t *mapping = name ? json_ensure_object(copy, "credentialMapping") : NULL;
        int r = mapping ? 0 : -1;

        if (r == 0 && access->is_for_all_pods)
                r = json_object_set_new(mapping, name, json_pack("{s:b}", "nodePodsAccessible", true));
        else if (r == 0 && access->secret &&
                 !json_is_true(json_object_get(json_object_get(mapping, name), "nodePodsAccessible")))
                r = add_secret(json_ensure_object(mapping, name), access->secret);
        return r < 0 ? NULL : TAKE_PTR(copy);
}
