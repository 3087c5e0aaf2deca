/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server's side of TLS: its certificate, and those of its clients. */
#pragma once

#include <gnutls/gnutls.h>

#include "base/json.h"
#include "config/config.h"

/* The serving certificate and the client CA. Their files are read again when a client connects after they
 * have changed. */
typedef struct TlsSource {
        const char *node_name; /* set by the owner, which zeroes the rest */
        const Config *config;

        struct TlsCredentials *credentials; /* the last good ones */
        FieldPath stamp, authority_stamp;   /* inodes and ctimes of the files as last read */
        usec_t next_try; /* at self-signing, which is slow, and which any client can trigger */
        char *problem;
} TlsSource;

void tls_source_done(TlsSource *source);

/* The configuration must last until the next call. */
void tls_source_configure(TlsSource *source, const Config *config);

/* What is wrong with the files now, or NULL. An earlier certificate may still be in use. */
const char *tls_source_problem(TlsSource *source);

/* When the certificate in use expires; 0 if there is none. */
usec_t tls_source_expiry(TlsSource *source);

/* The GnuTLS priority string for tlsMinVersion and tlsCipherSuites, with a certificate that has this kind of
 * key. */
FieldPath tls_priorities(const ServerConfig *config, bool is_rsa);

/* A zeroed TlsPeer has no TLS. */
typedef struct TlsPeer {
        gnutls_session_t session;
        struct TlsCredentials *credentials;
        json_t *user;
        usec_t valid_until;
} TlsPeer;

/* Gives a new session its credentials. Call it before the handshake. */
int tls_peer_init(TlsPeer *peer, TlsSource *source, gnutls_session_t session);
void tls_peer_done(TlsPeer *peer);

/* The "username" and "groups" in the client's certificate. NULL unless the client CA has signed the
 * certificate and it has not expired. */
const json_t *tls_peer_user(TlsPeer *peer);
