/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/provider-config.h"

#include <sys/stat.h>

#include "base/file.h"
#include "document/document.h"
#include "image/registry-auth.h"

#define CONFIG_GROUP "kubelet.config.k8s.io"
#define PROVIDER_GROUP "credentialprovider.kubelet.k8s.io"

typedef struct ProviderFile {
        const char *api_version, *kind;
        ARRAY(CredentialProvider) providers;
} ProviderFile;

typedef struct Loader {
        ProviderConfig *config;
        const char *bin_dir;
} Loader;

#define field_error(decoder, field, ...) \
        problem_error((decoder)->problems, AT("%s.%s", (decoder)->path.text, field), __VA_ARGS__)

static void parse_pattern(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *pattern = json_string_value(value);

        parse_text(decoder, field, value, target);
        if (pattern && !registry_pattern_is_valid(pattern))
                decoder_error(decoder, "not a pattern; write HOST[:PORT][/PATH], with '*' only in the host");
        else if (pattern && strstr(pattern, "://"))
                problem_warning(decoder->problems, decoder->path.text,
                                "matches no image; remove the scheme");
}

static void parse_variable(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const StringPair *variable = target;
        Decoder strict = *decoder;

        /* A stray comma can turn part of a secret value into a key, which only an error hides. */
        strict.unknown_field = SEVERITY_ERROR;
        strict.is_secret = true;
        parse_object(&strict, field, value, target);
        if (json_is_object(value) && (!variable->key || strchr(variable->key, '=')))
                field_error(decoder, "name", "not a variable's name; write one without '='");
}

static void parse_token_attributes(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const TokenAttributes *token = target;

        parse_object(decoder, field, value, target);
        schema_require(decoder, value, "serviceAccountTokenAudience",
                       "write the audience that the provider expects");
        schema_require(decoder, value, "requireServiceAccount", "write true or false");
        schema_require(decoder, value, "cacheType", "write Token or ServiceAccount");
        if (token->required_annotations.count > 0 && token->require_service_account.set &&
            !token->require_service_account.value)
                field_error(decoder, "requiredServiceAccountAnnotationKeys",
                            "needs a service account; set requireServiceAccount to true");
        FOREACH_ITEM(key, token->optional_annotations)
                if (string_list_has(&token->required_annotations, *key))
                        field_error(decoder, "optionalServiceAccountAnnotationKeys",
                                    "\"%s\" is also required; list it only once", *key);
}

static void parse_provider(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        CredentialProvider *provider = target;

        parse_object(decoder, field, value, target);
        if (!json_is_object(value))
                return;
        provider->digest = json_digest(value);

        schema_require(decoder, value, "name", "write the name of the provider's program");
        schema_require(decoder, value, "defaultCacheDuration", "write a duration such as 10m, or 0s");
        if (provider->name && (strpbrk(provider->name, "/ ") || TEXT_IN(provider->name, ".", "..")))
                field_error(decoder, "name",
                            "not a file's name; write the program's, without a slash or a space");
        if (!TEXT_IN(strempty(provider->api_version), PROVIDER_GROUP "/v1", PROVIDER_GROUP "/v1beta1",
                     PROVIDER_GROUP "/v1alpha1"))
                field_error(decoder, "apiVersion", "%s; write " PROVIDER_GROUP "/v1",
                            provider->api_version ? "not supported" : "required");
        else if (provider->token.audience && !endswith(provider->api_version, "/v1"))
                field_error(decoder, "tokenAttributes", "needs apiVersion " PROVIDER_GROUP "/v1");
        if (provider->match_images.count == 0)
                field_error(decoder, "matchImages",
                            "required; list a pattern such as \"*.registry.example\"");
        if (provider->default_cache_duration < 0)
                field_error(decoder, "defaultCacheDuration", "negative; write 0s to cache nothing");
}

static const Field variable_fields[] = {
        FIELD("name", parse_string, StringPair, key),
        FIELD("value", parse_string, StringPair, value),
        {},
};

static const char *const cache_type_names[] = { "", "Token", "ServiceAccount", NULL };

static const Field token_fields[] = {
        FIELD("serviceAccountTokenAudience", parse_string, TokenAttributes, audience),
        FIELD("cacheType", parse_enum, TokenAttributes, cache_type, .detail = cache_type_names),
        FIELD("requireServiceAccount", parse_optional_bool, TokenAttributes, require_service_account),
        FIELD_ARRAY("requiredServiceAccountAnnotationKeys", TokenAttributes, required_annotations,
                    parse_text),
        FIELD_ARRAY("optionalServiceAccountAnnotationKeys", TokenAttributes, optional_annotations,
                    parse_text),
        {},
};

static const Field provider_fields[] = {
        FIELD("name", parse_string, CredentialProvider, name),
        FIELD("apiVersion", parse_string, CredentialProvider, api_version),
        FIELD_ARRAY("matchImages", CredentialProvider, match_images, parse_pattern),
        FIELD("defaultCacheDuration", parse_duration, CredentialProvider, default_cache_duration),
        FIELD_ARRAY("args", CredentialProvider, arguments, parse_text),
        FIELD_ARRAY("env", CredentialProvider, environment, parse_variable, .detail = variable_fields),
        FIELD("tokenAttributes", parse_token_attributes, CredentialProvider, token, .detail = token_fields),
        {},
};

static const Field file_fields[] = {
        FIELD("apiVersion", parse_string, ProviderFile, api_version),
        FIELD("kind", parse_string, ProviderFile, kind),
        FIELD_ARRAY("providers", ProviderFile, providers, parse_provider, .detail = provider_fields),
        {},
};

static void add_provider(Loader *loader, CredentialProvider *provider, const char *at, Problems *problems) {
        ProviderConfig *config = loader->config;

        FOREACH_ITEM(other, config->providers)
                if (streq(other->name, provider->name))
                        problem_error(problems, at, "another provider is named \"%s\"; keep only one",
                                      provider->name);

        provider->program = arena_printf(&config->arena, "%s/%s", strempty(loader->bin_dir), provider->name);
        if (!provider->program || !ARRAY_PUSH(config->providers, *provider))
                problem_error(problems, at, "out of memory");
        else if (loader->bin_dir && access(provider->program, X_OK) < 0)
                problem_refusal(problems, at, "%s cannot be run: %s; install the provider there",
                                provider->program, strerror(errno));
}

static void on_document(const json_t *object, Problems *problems, void *userdata) {
        Loader *loader = userdata;
        Decoder decoder = { &loader->config->arena, problems, SEVERITY_WARNING };
        ProviderFile file = {};

        schema_decode(&decoder, file_fields, object, &file);
        schema_check_memory(decoder.arena, problems);
        if (!streq(file.kind, "CredentialProviderConfig"))
                problem_error(problems, "kind", "write CredentialProviderConfig");
        if (!TEXT_IN(strempty(file.api_version), CONFIG_GROUP "/v1", CONFIG_GROUP "/v1beta1",
                     CONFIG_GROUP "/v1alpha1"))
                problem_error(problems, "apiVersion", "write " CONFIG_GROUP "/v1");

        FOREACH_ITEM(provider, file.providers)
                if (provider->name)
                        add_provider(loader, provider,
                                     AT("providers[%ti].name", provider - file.providers.items), problems);
}

static void load_file(Loader *loader, const char *path, Problems *problems) {
        _cleanup_(problems_done) Problems found = {};
        _cleanup_(text_done) Text text = {};
        bool was_read = document_file_read(path, &text, &found) >= 0;

        if (was_read && document_for_each(text.data, text.size, &found, on_document, loader) == 0 &&
            !problems_have_errors(&found))
                problem_error(&found, "kind", "the file is empty; write a CredentialProviderConfig");

        FOREACH_ITEM(problem, found) {
                /* A provider's variables can be secret. */
                _cleanup_free_ char *message = was_read ? problem_format_without_quotes(problem, path)
                                                        : problem_format(problem, path);

                (void) problems_add(problems, problem->severity, "", "%s", message ?: path);
        }
}

static void load_directory(Loader *loader, const char *directory, Problems *problems) {
        _cleanup_(names_done) Names names = {};
        int r = directory_list(directory, &names);

        if (r < 0)
                problem_error(problems, "", "%s: cannot be read: %s", directory, strerror(-r));
        FOREACH_ITEM(name, names) {
                const FilePath path = file_path("%s/%s", directory, *name);
                struct stat st;

                if (TEXT_IN(strempty(strrchr(*name, '.')), ".json", ".yaml", ".yml") &&
                    (stat(path.text, &st) < 0 || !S_ISDIR(st.st_mode)))
                        load_file(loader, path.text, problems);
        }
}

ProviderConfig *provider_config_load(const char *path, const char *bin_dir, Problems *problems) {
        _cleanup_(provider_config_freep) ProviderConfig *config = calloc(1, sizeof(ProviderConfig));
        unsigned errors_before = problems->seen[SEVERITY_ERROR];
        Loader loader = { config, isempty(bin_dir) ? NULL : bin_dir };
        struct stat st;

        if (!config) {
                problem_error(problems, "", "%s: out of memory", path);
                return NULL;
        }

        if (stat(path, &st) == 0 && S_ISDIR(st.st_mode))
                load_directory(&loader, path, problems);
        else
                load_file(&loader, path, problems);

        if (config->providers.count == 0 && problems->seen[SEVERITY_ERROR] == errors_before)
                problem_error(problems, "",
                              "%s: has no provider; add one, or remove --image-credential-provider-config",
                              path);
        if (!loader.bin_dir)
                problem_error(
                        problems, "",
                        "%s: the providers' directory is not known; set --image-credential-provider-bin-dir",
                        path);
        return problems->seen[SEVERITY_ERROR] == errors_before ? TAKE_PTR(config) : NULL;
}

ProviderConfig *provider_config_free(ProviderConfig *config) {
        if (!config)
                return NULL;

        arena_done(&config->arena);
        free(config->providers.items);
        return mfree(config);
}

bool credential_provider_matches(const CredentialProvider *provider, const char *repository) {
        FOREACH_ITEM(pattern, provider->match_images)
                if (registry_pattern_matches(*pattern, repository))
                        return true;
        return false;
}
