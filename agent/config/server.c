/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/server.h"

#include "config/parsers.h"

#define DEFAULT_PORT 10250
#define DEFAULT_HEALTHZ_PORT 10248

const char *const authorization_mode_names[] = { "Webhook", "AlwaysAllow", NULL };
const char *const tls_version_names[] = { "VersionTLS12", "VersionTLS13", NULL };

ServerConfig server_config_defaults(void) {
        return (ServerConfig){
                .healthz_address = "127.0.0.1",
                .debugging_handlers = true,
                .webhook_authentication = true,
                .token_ttl = 2 * USEC_PER_MINUTE,
                .allowed_ttl = 5 * USEC_PER_MINUTE,
                .denied_ttl = 30 * USEC_PER_SEC,
        };
}

static const Field x509_fields[] = {
        FIELD("clientCAFile", parse_path, ServerConfig, client_ca_file),
        {},
};

static const Field token_fields[] = {
        FIELD("enabled", parse_bool, ServerConfig, webhook_authentication),
        FIELD("cacheTTL", parse_period, ServerConfig, token_ttl),
        {},
};

static const Field anonymous_fields[] = {
        FIELD("enabled", parse_bool, ServerConfig, anonymous_enabled),
        {},
};

const Field authentication_fields[] = {
        FIELD_INLINE("anonymous", anonymous_fields),
        FIELD_INLINE("webhook", token_fields),
        FIELD_INLINE("x509", x509_fields),
        {},
};

static const Field review_fields[] = {
        FIELD("cacheAuthorizedTTL", parse_period, ServerConfig, allowed_ttl),
        FIELD("cacheUnauthorizedTTL", parse_period, ServerConfig, denied_ttl),
        {},
};

const Field authorization_fields[] = {
        FIELD("mode", parse_choice, ServerConfig, always_allow, .detail = authorization_mode_names),
        FIELD_INLINE("webhook", review_fields),
        {},
};

void parse_tls_version(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (TEXT_IN(json_string_value(value), "VersionTLS10", "VersionTLS11"))
                problem_warning(decoder->problems, decoder->path.text,
                                "keelet never speaks less than TLS 1.2");
        else if (!streq(json_string_value(value), ""))
                parse_choice(decoder, &(Field){ .detail = tls_version_names }, value, target);
}

void parse_read_only_port(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (json_number_value(value) != 0)
                problem_warning(
                        decoder->problems, decoder->path.text,
                        "keelet serves nothing without authentication; point its users at the kubelet API's port");
}

void server_config_validate(const ServerConfig *config, Problems *problems) {
        if (!config->certificate_file != !config->key_file)
                problem_error(problems, config->key_file ? "tlsPrivateKeyFile" : "tlsCertFile",
                              "needs %s beside it; add that",
                              config->key_file ? "tlsCertFile" : "tlsPrivateKeyFile");
        else if (config->certificate_file && config->server_tls_bootstrap)
                problem_warning(problems, "serverTLSBootstrap",
                                "has no effect beside tlsCertFile; keep one");

        if (config->anonymous_enabled && config->always_allow)
                problem_warning(
                        problems, "authentication.anonymous.enabled",
                        "with AlwaysAllow, whoever reaches the port can run commands in every container; turn one of them off");
}

int server_port(const ServerConfig *config, bool in_cluster) {
        if (config->enabled.set ? !config->enabled.value : !in_cluster)
                return 0;
        return (int) config->port.value ?: DEFAULT_PORT;
}

int server_healthz_port(const ServerConfig *config, bool in_cluster) {
        return config->healthz_port.set ? (int) config->healthz_port.value
               : in_cluster             ? DEFAULT_HEALTHZ_PORT
                                        : 0;
}
