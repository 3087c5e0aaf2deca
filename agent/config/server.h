/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of the configuration that says whom the kubelet API serves, and with which certificates. */
#pragma once

#include "api/schema.h"

typedef struct ServerConfig {
        OptionalBool enabled;
        OptionalInt port, healthz_port;
        int64_t read_only_port;                /* 0 for none */
        const char *address, *healthz_address; /* address is NULL for all interfaces */
        bool debugging_handlers;               /* logs, exec, attach and port forwarding */

        const char *certificate_file, *key_file; /* both or neither */
        bool needs_tls13;
        StringList cipher_suites; /* for TLS 1.2, by their IANA names; empty for all that keelet has */
        bool rotate_certificates, server_tls_bootstrap;

        const char *client_ca_file; /* may be NULL */
        bool webhook_authentication, anonymous_enabled;
        bool always_allow; /* authorization.mode is AlwaysAllow */
        usec_t token_ttl, allowed_ttl, denied_ttl;
} ServerConfig;

ServerConfig server_config_defaults(void);

extern const char *const authorization_mode_names[], *const tls_version_names[];
FieldParser parse_tls_version, parse_cipher_suite;

void server_config_validate(const ServerConfig *config, Problems *problems);

/* The port to listen on, or 0 for none. A standalone node listens only if the configuration says so. */
int server_port(const ServerConfig *config, bool in_cluster);
int server_healthz_port(const ServerConfig *config, bool in_cluster);
