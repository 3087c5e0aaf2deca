/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/server.h"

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

void parse_tls_version(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (TEXT_IN(json_string_value(value), "VersionTLS10", "VersionTLS11"))
                problem_warning(decoder->problems, decoder->path.text,
                                "keelet never speaks less than TLS 1.2");
        else if (!streq(json_string_value(value), ""))
                parse_choice(decoder, &(Field){ .detail = tls_version_names }, value, target);
}

/* The names that the kubelet takes. A misspelt one would otherwise drop its suite in silence. */
void parse_cipher_suite(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **name = target, *cipher;

        parse_text(decoder, field, value, name);
        if (!*name || TEXT_IN(*name, "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384",
                              "TLS_CHACHA20_POLY1305_SHA256"))
                return;

        cipher = startswith(*name, "TLS_ECDHE_ECDSA_WITH_") ?: startswith(*name, "TLS_ECDHE_RSA_WITH_");
        if (!TEXT_IN(cipher ?: startswith(*name, "TLS_RSA_WITH_"), "AES_128_GCM_SHA256",
                     "AES_256_GCM_SHA384", "CHACHA20_POLY1305", "CHACHA20_POLY1305_SHA256",
                     "AES_128_CBC_SHA", "AES_128_CBC_SHA256", "AES_256_CBC_SHA", "3DES_EDE_CBC_SHA",
                     "RC4_128_SHA"))
                decoder_error(
                        decoder,
                        "\"%s\" is not a cipher suite; write one such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
                        *name);
}

void server_config_validate(const ServerConfig *config, Problems *problems) {
        if (!config->certificate_file != !config->key_file)
                problem_error(problems, config->key_file ? "tlsPrivateKeyFile" : "tlsCertFile",
                              "needs %s beside it; add that",
                              config->key_file ? "tlsCertFile" : "tlsPrivateKeyFile");
        else if (config->certificate_file && config->server_tls_bootstrap)
                problem_warning(problems, "serverTLSBootstrap",
                                "has no effect beside tlsCertFile; keep one");

        if (config->read_only_port > 0)
                problem_warning(
                        problems, "readOnlyPort",
                        "whoever reaches this port can read every pod's spec without authentication; set it to 0");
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
