/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kube-client/kubeconfig.h"

#include "api/schema.h"
#include "base/base64.h"
#include "base/file.h"
#include "base/text.h"
#include "document/document.h"
#include "document/yaml-write.h"

#define PEM_BYTES_MAX MIB
#define TOKEN_BYTES_MAX (32 * KIB)
#define EXEC_GROUP "client.authentication.k8s.io"
#define WHITESPACE " \t\r\n"

/* FIELD and FIELD-data, of which the second wins. */
typedef struct PemSource {
        const char *file, *data;
} PemSource;

typedef struct ExecEntry {
        const char *api_version, *command, *interactive_mode, *install_hint;
        StringList arguments;
        StringMap environment;
        bool is_set, provide_cluster_info;
} ExecEntry;

/* An item of clusters, users or contexts. */
typedef struct Entry {
        const char *name;
        const Field *unsupported; /* an error only if the entry is in use */

        const char *server, *tls_server_name, *proxy_url;
        PemSource authority;
        bool insecure, disable_compression;
        const json_t *extensions;

        PemSource certificate, key;
        const char *token, *token_file;
        ExecEntry exec;

        const char *cluster, *user;
} Entry;
typedef ARRAY(Entry) Entries;

typedef struct KubeconfigFile {
        const char *current_context;
        Entries clusters, users, contexts;
} KubeconfigFile;

typedef struct Loader {
        const char *path;
        Kubeconfig *config;
        Problems *problems;
        FieldPath entry; /* the path of the entry being loaded: "users[0].user" */
} Loader;

#define entry_error(loader, field, ...) \
        problem_error((loader)->problems, AT("%s.%s", (loader)->entry.text, field), __VA_ARGS__)

static void note_unsupported(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!streq(json_string_value(value), "") && !(json_is_array(value) && json_array_size(value) == 0))
                *(const Field **) target = field;
}
#define UNSUPPORTED(name, what) FIELD(name, note_unsupported, Entry, unsupported, .detail = (what))

static void parse_json(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        *(const json_t **) target = value;
}

static void parse_exec(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        ((ExecEntry *) target)->is_set = true;
        parse_object(decoder, field, value, target);
}

static const Field variable_fields[] = {
        FIELD("name", parse_string, StringPair, key),
        FIELD("value", parse_string, StringPair, value),
        {},
};

static const Field exec_fields[] = {
        FIELD("apiVersion", parse_string, ExecEntry, api_version),
        FIELD("command", parse_string, ExecEntry, command),
        FIELD_ARRAY("args", ExecEntry, arguments, parse_text),
        FIELD_ARRAY("env", ExecEntry, environment, parse_object, .detail = variable_fields),
        FIELD("interactiveMode", parse_string, ExecEntry, interactive_mode),
        FIELD("installHint", parse_string, ExecEntry, install_hint),
        FIELD("provideClusterInfo", parse_bool, ExecEntry, provide_cluster_info),
        {},
};

static const Field cluster_fields[] = {
        FIELD("server", parse_string, Entry, server),
        FIELD("tls-server-name", parse_string, Entry, tls_server_name),
        FIELD("proxy-url", parse_string, Entry, proxy_url),
        FIELD("certificate-authority", parse_string, Entry, authority.file),
        FIELD("certificate-authority-data", parse_string, Entry, authority.data),
        FIELD("insecure-skip-tls-verify", parse_bool, Entry, insecure),
        FIELD("disable-compression", parse_bool, Entry, disable_compression),
        FIELD("extensions", parse_json, Entry, extensions),
        {},
};

static const Field user_fields[] = {
        FIELD("client-certificate", parse_string, Entry, certificate.file),
        FIELD("client-certificate-data", parse_string, Entry, certificate.data),
        FIELD("client-key", parse_string, Entry, key.file),
        FIELD("client-key-data", parse_string, Entry, key.data),
        FIELD("token", parse_string, Entry, token),
        FIELD("tokenFile", parse_string, Entry, token_file),
        FIELD("exec", parse_exec, Entry, exec, .detail = exec_fields),
        UNSUPPORTED("auth-provider", "credential plugins other than exec"),
        UNSUPPORTED("username", "basic authentication"),
        UNSUPPORTED("password", "basic authentication"),
        UNSUPPORTED("as", "impersonation"),
        UNSUPPORTED("as-uid", "impersonation"),
        UNSUPPORTED("as-groups", "impersonation"),
        UNSUPPORTED("as-user-extra", "impersonation"),
        {},
};

static const Field context_fields[] = {
        FIELD("cluster", parse_string, Entry, cluster),
        FIELD("user", parse_string, Entry, user),
        {},
};

static const Field entry_fields[] = {
        FIELD("name", parse_string, Entry, name),
        FIELD_INLINE("cluster", cluster_fields),
        FIELD_INLINE("user", user_fields),
        FIELD_INLINE("context", context_fields),
        {},
};

static const Field file_fields[] = {
        FIELD("current-context", parse_string, KubeconfigFile, current_context),
        FIELD_ARRAY("clusters", KubeconfigFile, clusters, parse_object, .detail = entry_fields),
        FIELD_ARRAY("users", KubeconfigFile, users, parse_object, .detail = entry_fields),
        FIELD_ARRAY("contexts", KubeconfigFile, contexts, parse_object, .detail = entry_fields),
        {},
};

/* A token goes into a header, which a line break in it would end. */
static int token_set(Kubeconfig *config, const char *text) {
        const char *start = text + strspn(text, WHITESPACE), *end = start;
        char *token;

        while (*end > ' ' && *end <= '~')
                end++;
        if (end == start || end - start > TOKEN_BYTES_MAX || end[strspn(end, WHITESPACE)] != '\0')
                return -EBADMSG;

        token = strndup(start, end - start);
        if (!token)
                return -ENOMEM;
        free(config->token);
        config->token = token;
        return 0;
}

int kubeconfig_refresh_token(Kubeconfig *config) {
        _cleanup_free_ char *text = NULL;
        int r;

        if (!config->token_file)
                return 0;
        r = file_read(config->token_file, TOKEN_BYTES_MAX, &text, NULL);
        return r < 0 ? r : token_set(config, text);
}

int kubeconfig_set_credential(Kubeconfig *config, json_t *status, Error *error) {
        const char *token = json_get_string(status, "token"),
                   *certificate = json_get_string(status, "clientCertificateData"),
                   *key = json_get_string(status, "clientKeyData");
        Validity validity = {};

        if (isempty(certificate) != isempty(key))
                return error_set(error, -EBADMSG, "only one of clientCertificateData and clientKeyData");
        if (isempty(certificate))
                certificate = key = NULL;
        if (!certificate && isempty(token))
                return error_set(error, -EBADMSG, "neither a token nor a client certificate");
        if (certificate && pem_check_certificates(certificate, &validity) < 0)
                return error_set(error, -EBADMSG,
                                 "a clientCertificateData that is not a certificate in PEM form");
        if (certificate && pem_check_key(key, certificate) < 0)
                return error_set(error, -EBADMSG,
                                 "a clientKeyData that is not the certificate's key in PEM form");

        if (isempty(token))
                free(TAKE_PTR(config->token));
        else if (token_set(config, token) < 0)
                return error_set(error, -EBADMSG, "a token that is not one word of ASCII within 32 KiB");
        config->certificate = certificate;
        config->key = key;
        config->validity = validity;
        json_replace(&config->credential, json_incref(status));
        return 0;
}

static const char *resolve_path(const Loader *loader, const char *file) {
        const char *slash = strrchr(loader->path, '/');

        return arena_printf(&loader->config->arena, "%.*s%s",
                            slash && file[0] != '/' ? (int) (slash + 1 - loader->path) : 0, loader->path,
                            file);
}

/* The path is not quoted, since it may be the secret itself in the wrong field. */
static void report_unreadable(Loader *loader, const char *field, int error) {
        entry_error(loader, field, "the file that it names cannot be read: %s; correct the path",
                    error == -EBADFD ? "not a regular file" : strerror(-error));
}

static FieldPath pem_field(const PemSource *source, const char *field) {
        return field_path("%s%s", field, source->data ? "-data" : "");
}

/* NULL if the field is absent, or after an error. */
static const char *load_pem(Loader *loader, const PemSource *source, const char *field) {
        Arena *arena = &loader->config->arena;
        _cleanup_free_ char *text = NULL;
        const char *path;
        int r;

        if (source->data) {
                char *pem = NULL;

                if (base64_decode(arena, source->data, &pem, NULL) < 0)
                        entry_error(loader, pem_field(source, field).text,
                                    "not base64; write what \"base64 -w0\" makes of the PEM file");
                return pem;
        }
        if (!source->file)
                return NULL;

        path = resolve_path(loader, source->file);
        r = path ? file_read(path, PEM_BYTES_MAX, &text, NULL) : -ENOMEM;
        if (r < 0) {
                report_unreadable(loader, field, r);
                return NULL;
        }
        return arena_strdup(arena, text);
}

static const char *load_certificates(Loader *loader, const PemSource *source, const char *field,
                                     Validity *ret_validity) {
        const char *pem = load_pem(loader, source, field);

        if (pem && pem_check_certificates(pem, ret_validity) < 0) {
                entry_error(loader, pem_field(source, field).text,
                            "holds no certificate, or a damaged one; give one in PEM form");
                return NULL;
        }
        return pem;
}

static void load_proxy(Loader *loader, const char *url) {
        Kubeconfig *config = loader->config;
        const char *variable = isempty(getenv("HTTPS_PROXY")) ? "https_proxy" : "HTTPS_PROXY",
                   *exceptions = getenv(isempty(getenv("NO_PROXY")) ? "no_proxy" : "NO_PROXY");
        Error error;

        if (url && !config->endpoint.tls)
                entry_error(loader, "proxy-url",
                            "the proxy could read all; remove it, or use an https:// server");
        else if (url && proxy_parse(&config->arena, url, &config->proxy, &error) < 0)
                entry_error(loader, "proxy-url", "%s", error.message);
        else if (!url && !isempty(getenv(variable)) && !proxy_is_bypassed(&config->endpoint, exceptions) &&
                 proxy_parse(&config->arena, getenv(variable), &config->proxy, &error) < 0)
                entry_error(loader, "proxy-url", "not set, and $%s is %s", variable, error.message);
}

static void load_cluster(Loader *loader, const Entry *cluster) {
        Kubeconfig *config = loader->config;
        Error error;

        if (cluster->insecure)
                entry_error(loader, "insecure-skip-tls-verify",
                            "keelet always verifies the server; remove this, and set certificate-authority");
        config->authority =
                load_certificates(loader, &cluster->authority, "certificate-authority", &(Validity){});

        if (endpoint_parse(&config->arena, strempty(cluster->server), &config->endpoint, &error) < 0) {
                entry_error(loader, "server", "%s", error.message);
                return;
        }
        if (cluster->tls_server_name && config->endpoint.tls &&
            endpoint_set_tls_name(&config->arena, &config->endpoint, cluster->tls_server_name, &error) < 0)
                entry_error(loader, "tls-server-name", "%s", error.message);
        load_proxy(loader, cluster->proxy_url);
}

static void load_key_pair(Loader *loader, const Entry *user) {
        bool key_is_apart = user->key.file || user->key.data;
        Kubeconfig *config = loader->config;
        int r;

        if (key_is_apart && !user->certificate.file && !user->certificate.data)
                entry_error(loader, "client-certificate", "missing; give the certificate of client-key");

        config->certificate =
                load_certificates(loader, &user->certificate, "client-certificate", &config->validity);
        config->key = key_is_apart ? load_pem(loader, &user->key, "client-key") : config->certificate;
        if (!config->certificate || !config->key)
                return;

        r = pem_check_key(config->key, config->certificate);
        if (r < 0)
                entry_error(loader, pem_field(&user->key, "client-key").text,
                            "%s; give the key of client-certificate, in PEM form and without a password",
                            r == -EKEYREJECTED ? "the key of another certificate"
                            : key_is_apart     ? "holds no usable key"
                                               : "missing");
}

static void load_token(Loader *loader, const Entry *user) {
        Kubeconfig *config = loader->config;
        int r;

        if (user->token && token_set(config, user->token) < 0)
                entry_error(loader, "token", "not a token; write it on one line, without spaces");
        if (!user->token_file)
                return;

        /* As in client-go, the file wins, and a token beside it is the fallback. */
        config->token_file = resolve_path(loader, user->token_file);
        r = kubeconfig_refresh_token(config);
        if (r >= 0 || config->token)
                return;
        if (r == -EBADMSG)
                entry_error(loader, "tokenFile",
                            "the file that it names must hold one token and nothing else");
        else
                report_unreadable(loader, "tokenFile", r);
}

/* An ExecCredential's spec.cluster. */
static json_t *cluster_info(const Kubeconfig *config, const Entry *cluster) {
        _cleanup_free_ char *authority =
                config->authority ? base64_encode(config->authority, strlen(config->authority)) : NULL;
        const json_t *extension = NULL;

        FOREACH_JSON(item, cluster->extensions)
                if (streq(json_get_string(item, "name"), EXEC_GROUP "/exec"))
                        extension = json_object_get(item, "extension");
        return json_build((JsonMembers){
                { "server", json_text(cluster->server) },
                { "tls-server-name", json_text(cluster->tls_server_name) },
                { "certificate-authority-data", json_text(authority) },
                { "proxy-url", json_text(cluster->proxy_url) },
                { "disable-compression", cluster->disable_compression ? json_true() : NULL },
                { "config", json_deep_copy(extension) },
        });
}

static void check_exec(Loader *loader, const ExecEntry *exec) {
        if (!exec->command)
                entry_error(loader, "exec.command", "missing; name the plugin's program");
        if (!TEXT_IN(strempty(exec->api_version), EXEC_GROUP "/v1", EXEC_GROUP "/v1beta1"))
                entry_error(loader, "exec.apiVersion",
                            "%s; write " EXEC_GROUP "/v1 or " EXEC_GROUP "/v1beta1",
                            exec->api_version ? "not supported" : "missing");
        if (exec->interactive_mode && !TEXT_IN(exec->interactive_mode, "Never", "IfAvailable"))
                entry_error(loader, "exec.interactiveMode",
                            "keelet has no terminal for the plugin; write Never or IfAvailable");
        FOREACH_ITEM(variable, exec->environment)
                if (!variable->key || strchr(variable->key, '='))
                        entry_error(loader, AT("exec.env[%ti].name", variable - exec->environment.items),
                                    "not a variable's name; write one without '='");
}

static void load_exec(Loader *loader, const ExecEntry *exec, const Entry *cluster) {
        _cleanup_json_ json_t *arguments = json_array(), *environment = json_object(), *info = NULL;
        Kubeconfig *config = loader->config;
        _cleanup_free_ char *info_text = NULL;

        check_exec(loader, exec);
        if (!exec->command || !cluster || problems_have_errors(loader->problems) || config->token ||
            config->certificate)
                return;

        config->exec_command =
                strchr(exec->command, '/') ? resolve_path(loader, exec->command) : exec->command;
        json_append(&arguments, json_text(config->exec_command));
        FOREACH_ITEM(argument, exec->arguments)
                json_append(&arguments, json_text(strempty(*argument)));
        FOREACH_ITEM(variable, exec->environment)
                (void) json_object_set_new(environment, variable->key, json_text(strempty(variable->value)));

        info = json_pack("{s:s, s:s, s:{s:o*, s:b}}", "kind", "ExecCredential", "apiVersion",
                         exec->api_version, "spec", "cluster",
                         exec->provide_cluster_info ? cluster_info(config, cluster) : NULL, "interactive",
                         false);
        info_text = json_dumps(info, JSON_COMPACT);
        (void) json_object_set_new(environment, "KUBERNETES_EXEC_INFO", json_text(info_text));

        config->exec = json_pack("{s:O, s:O, s:s, s:s*, s:s}", "arguments", arguments, "environment",
                                 environment, "apiVersion", exec->api_version, "installHint",
                                 exec->install_hint, "server", config->endpoint.server);
        if (!config->exec)
                entry_error(loader, "exec", "out of memory");
}

static void load_user(Loader *loader, const Entry *user, const Entry *cluster) {
        if (user->unsupported)
                entry_error(
                        loader, user->unsupported->name,
                        "keelet does not support %s; remove this, and give the node's own client-certificate, token or exec",
                        (const char *) user->unsupported->detail);
        load_key_pair(loader, user);
        load_token(loader, user);
        if (user->exec.is_set)
                load_exec(loader, &user->exec, cluster);
}

/* Finds an entry by name, and sets loader->entry to its path. The referrer is the path of the field that
 * names the entry. */
static const Entry *select_entry(Loader *loader, const Entries *entries, const char *kind, const char *name,
                                 const char *referrer) {
        FOREACH_ITEM(entry, *entries)
                if (name && streq(entry->name, name)) {
                        loader->entry = field_path("%ss[%ti].%s", kind, entry - entries->items, kind);
                        return entry;
                }

        problem_error(loader->problems, referrer, "%s; write the name of an item of \"%ss\"",
                      name ? "nothing has this name" : "missing", kind);
        return NULL;
}

static void on_document(const json_t *object, Problems *problems, void *userdata) {
        Loader *loader = userdata;
        Decoder decoder = { &loader->config->arena, problems, SEVERITY_WARNING };
        const Entry *context, *cluster, *user;
        KubeconfigFile written = {};
        FieldPath at;

        schema_decode(&decoder, file_fields, object, &written);
        if (problems_have_errors(problems))
                return;
        context = select_entry(loader, &written.contexts, "context", written.current_context,
                               "current-context");
        if (!context)
                return;
        at = loader->entry;

        cluster = select_entry(loader, &written.clusters, "cluster", context->cluster,
                               AT("%s.cluster", at.text));
        if (cluster)
                load_cluster(loader, cluster);
        user = context->user
                       ? select_entry(loader, &written.users, "user", context->user, AT("%s.user", at.text))
                       : NULL;
        if (user)
                load_user(loader, user, cluster);
}

/* Only an error about a known field keeps its text. Warnings are about unknown keys, and a typo can turn a
 * secret into a key. An error without a field is the parser's, which may quote the file. */
static int first_error(const Problems *problems, const char *path, Error *error) {
        FOREACH_ITEM(problem, *problems) {
                if (problem->severity != SEVERITY_ERROR)
                        continue;

                _cleanup_free_ char *text = problem_format_without_quotes(problem, path);
                return error_set(error, -EINVAL, "%s", text ?: path);
        }
        return error_set(error, -EINVAL, "%s: not a kubeconfig; write the node's kubeconfig there", path);
}

int kubeconfig_load(const char *path, Kubeconfig **ret, Error *error) {
        _cleanup_(kubeconfig_freep) Kubeconfig *config = calloc(1, sizeof(Kubeconfig));
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(text_done) Text text = {};
        size_t count;
        int r;

        if (!config)
                return error_set(error, -ENOMEM, "%s: out of memory", path);

        r = document_file_read(path, &text, &problems);
        if (r < 0)
                return error_set(error, r, "%s: %s; put the node's kubeconfig there", path,
                                 problems.count > 0 ? problems.items[0].message : "cannot be read");

        count = document_for_each(text.data, text.size, &problems, on_document,
                                  &(Loader){ path, config, &problems });
        if (config->arena.exhausted)
                return error_set(error, -ENOMEM, "%s: out of memory", path);
        if (count > 1)
                return error_set(error, -EINVAL, "%s: a second document; keep only one", path);
        if (count == 0 || problems_have_errors(&problems))
                return first_error(&problems, path, error);

        *ret = TAKE_PTR(config);
        return 0;
}

Kubeconfig *kubeconfig_free(Kubeconfig *config) {
        if (!config)
                return NULL;

        arena_done(&config->arena);
        free(config->token);
        json_decref(config->exec);
        json_decref(config->credential);
        return mfree(config);
}

bool kubeconfig_same_connection(const Kubeconfig *a, const Kubeconfig *b) {
        return streq(a->endpoint.server, b->endpoint.server) && streq(a->endpoint.base, b->endpoint.base) &&
               streq(a->proxy.url, b->proxy.url) && streq(a->proxy.user, b->proxy.user) &&
               streq(a->proxy.password, b->proxy.password) && streq(a->authority, b->authority) &&
               streq(a->certificate, b->certificate) && streq(a->key, b->key);
}

static void keep_document(const json_t *object, Problems *problems, void *userdata) {
        json_t **kept = userdata;

        *kept = *kept ?: json_deep_copy(object);
}

static json_t *find_named(const json_t *document, const char *list, const char *name) {
        FOREACH_JSON(entry, json_object_get(document, list))
                if (streq(json_get_string(entry, "name"), name))
                        return entry;
        return NULL;
}

static json_t *context_of(const json_t *document) {
        return json_object_get(
                find_named(document, "contexts", json_get_string(document, "current-context")), "context");
}

/* The CA certificate is copied in, since its path may be relative to the bootstrap kubeconfig. */
static json_t *new_kubeconfig(const json_t *bootstrap, const char *authority, json_t *user) {
        json_t *cluster = json_object_get(
                find_named(bootstrap, "clusters", json_get_string(context_of(bootstrap), "cluster")),
                "cluster");
        _cleanup_free_ char *encoded = base64_encode(strempty(authority), strlen(strempty(authority)));

        (void) json_object_del(cluster, "certificate-authority");
        if (authority &&
            json_object_set_new(cluster, "certificate-authority-data", json_string(encoded)) < 0)
                return NULL;
        return json_pack("{s:s, s:s, s:[{s:s, s:O}], s:[{s:s, s:O}], s:[{s:s, s:{s:s, s:s}}], s:s}",
                         "apiVersion", "v1", "kind", "Config", "clusters", "name", "default-cluster",
                         "cluster", cluster, "users", "name", "default-auth", "user", user, "contexts",
                         "name", "default-context", "context", "cluster", "default-cluster", "user",
                         "default-auth", "current-context", "default-context");
}

int kubeconfig_write_for(const char *from, const char *to, const char *certificate_path, Error *error) {
        _cleanup_json_ json_t *document = NULL, *written = NULL,
                              *user = json_pack("{s:s, s:s}", "client-certificate", certificate_path,
                                                "client-key", certificate_path);
        _cleanup_(kubeconfig_freep) Kubeconfig *loaded = NULL;
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(text_done) Text text = {};
        _cleanup_free_ char *yaml = NULL, *target = realpath(to, NULL);
        json_t *entry;
        int r;

        r = kubeconfig_load(from, &loaded, error);
        if (!loaded)
                return r;
        if (document_file_read(from, &text, &problems) >= 0)
                (void) document_for_each(text.data, text.size, &problems, keep_document, &document);

        entry = find_named(document, "users", json_get_string(context_of(document), "user"));
        if (!streq(from, to))
                written = new_kubeconfig(document, loaded->authority, user);
        else if (json_equal(json_object_get(entry, "user"), user))
                return 0;
        else if (json_object_set(entry, "user", user) >= 0)
                written = json_incref(document);

        yaml = written ? yaml_write(written) : NULL;
        r = yaml ? directory_make(FILE_PATH("%.*s/", (int) (strrchr(to, '/') - to), to), 0755)
                            ?: file_replace(target ?: to, yaml)
                 : -ENOMEM;
        return r < 0 ? error_set(error, r, "cannot write %s: %m", to) : 0;
}
