/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "http/tls.h"

#include <gnutls/x509.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "kube-client/certificate-store.h"

#define PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:-RSA:-SHA1:-AES-128-CCM:-AES-256-CCM:%SERVER_PRECEDENCE"
#define RETRY_USEC (10 * USEC_PER_SEC)

/* Reference-counted, since a connection keeps the credentials that it began with. */
typedef struct TlsCredentials {
        unsigned n_ref;
        gnutls_certificate_credentials_t gnutls;
        Validity validity;
        bool has_rsa_key;
} TlsCredentials;

typedef struct TlsFiles {
        const char *certificate, *key, *authority;
        bool is_self_signed;
} TlsFiles;

static TlsCredentials *credentials_unref(TlsCredentials *credentials) {
        if (credentials && --credentials->n_ref == 0) {
                gnutls_certificate_free_credentials(credentials->gnutls);
                free(credentials);
        }
        return NULL;
}
DEFINE_CLEANUP(TlsCredentials *, credentials_unref)

static TlsFiles files_of(Arena *arena, const Config *config) {
        const ServerConfig *server = &config->server;
        TlsFiles files = { server->certificate_file, server->key_file, server->client_ca_file };

        if (files.certificate)
                return files;

        files.is_self_signed = !server->server_tls_bootstrap || !config->kubeconfig;
        if (files.is_self_signed) {
                files.certificate = arena_printf(arena, "%s/kubelet.crt", config->certificate_dir);
                files.key = arena_printf(arena, "%s/kubelet.key", config->certificate_dir);
        } else
                files.certificate = files.key = arena_strdup(
                        arena, certificate_current_path(config->certificate_dir, CERTIFICATE_SERVING).text);
        return files;
}

static FieldPath stamp_of(const TlsFiles *files) {
        const char *const paths[] = { files->certificate, files->key, files->authority };
        FieldPath stamp = {};

        for (size_t i = 0; i < ELEMENTSOF(paths); i++) {
                struct stat st = {};

                (void) stat(strempty(paths[i]), &st);
                stamp = field_path("%s %jx %jx.%lx", stamp.text, (uintmax_t) st.st_ino,
                                   (uintmax_t) st.st_ctim.tv_sec, (unsigned long) st.st_ctim.tv_nsec);
        }
        return stamp;
}

static bool is_due(const Validity *validity) {
        return renewal_time(validity->from, validity->until, 0, 0) <= clock_realtime();
}

static bool is_usable(const TlsFiles *files) {
        _cleanup_free_ char *key = NULL, *certificate = NULL;
        Validity validity;

        return file_read(files->certificate, CERTIFICATE_FILE_BYTES_MAX, &certificate, NULL) >= 0 &&
               file_read(files->key, CERTIFICATE_FILE_BYTES_MAX, &key, NULL) >= 0 &&
               pem_check_certificates(certificate, &validity) >= 0 && !is_due(&validity) &&
               pem_check_key(key, certificate) >= 0;
}

/* Writes a new self-signed certificate, unless the present one is not yet due for renewal. */
static int ensure_self_signed(const TlsSource *source, const TlsFiles *files, Error *error) {
        _cleanup_free_ char *key = NULL, *certificate = NULL;
        int r;

        if (is_usable(files))
                return 0;

        r = pki_new_key(&key) ?: pki_self_sign(key, source->node_name, clock_realtime(), &certificate) ?: directory_make(source->config->certificate_dir, 0755);
        r = r ?: file_replace(files->key, key) ?: file_replace(files->certificate, certificate);
        return r < 0 ? error_set(error, r, "cannot write a self-signed %s: %m", files->certificate) : 0;
}

static bool has_rsa_key(gnutls_certificate_credentials_t credentials) {
        gnutls_x509_privkey_t key;
        bool is_rsa;

        if (gnutls_certificate_get_x509_key(credentials, 0, &key) < 0)
                return false;
        is_rsa = gnutls_x509_privkey_get_pk_algorithm(key) == GNUTLS_PK_RSA;
        gnutls_x509_privkey_deinit(key);
        return is_rsa;
}

static int load(TlsSource *source, const TlsFiles *files, Error *error) {
        _cleanup_(credentials_unrefp) TlsCredentials *credentials = calloc(1, sizeof(TlsCredentials));
        int r;

        if (!credentials || gnutls_certificate_allocate_credentials(&credentials->gnutls) < 0) {
                free(TAKE_PTR(credentials));
                return error_set(error, -ENOMEM, "%m");
        }
        credentials->n_ref = 1;

        r = certificate_file_validity(files->certificate, &credentials->validity);
        if (r == -ENOENT && files->certificate == files->key && !source->config->server.certificate_file)
                return error_set(
                        error, r,
                        "it has no certificate yet; approve the node's request, which \"kubectl get csr\" lists");
        if (r < 0)
                return error_set(error, r, "%s: %s; give a certificate in PEM form", files->certificate,
                                 r == -EBADMSG ? "no certificate" : strerror(-r));
        r = gnutls_certificate_set_x509_key_file(credentials->gnutls, files->certificate, files->key,
                                                 GNUTLS_X509_FMT_PEM);
        if (r < 0)
                return error_set(error, -EBADMSG,
                                 "%s: give the key of %s, in PEM form and without a password: %s",
                                 files->key, files->certificate, gnutls_strerror(r));

        credentials->has_rsa_key = has_rsa_key(credentials->gnutls);

        /* A CA that was removed from the file must no longer be trusted, so the new credentials are used
         * even if the file has no CA left. */
        r = files->authority ? gnutls_certificate_set_x509_trust_file(credentials->gnutls, files->authority,
                                                                      GNUTLS_X509_FMT_PEM)
                             : 1;
        credentials_unref(source->credentials);
        source->credentials = TAKE_PTR(credentials);
        return r > 0 ? 0
                     : error_set(
                               error, -EBADMSG,
                               "%s holds no certificate, so no client's is accepted; correct authentication.x509.clientCAFile",
                               files->authority);
}

static void refresh(TlsSource *source) {
        _cleanup_(arena_done) Arena arena = {};
        TlsFiles files = files_of(&arena, source->config);
        bool is_old = source->credentials && is_due(&source->credentials->validity);
        FieldPath authority_stamp = stamp_of(&(TlsFiles){ .authority = files.authority });
        Error error;
        int r;

        if (arena.exhausted || (streq(stamp_of(&files).text, source->stamp.text) &&
                                !(files.is_self_signed && (is_old || !source->credentials) &&
                                  clock_monotonic() >= source->next_try)))
                return;

        /* While the new files are broken, the old certificate may stay in use, but not the old client CA. */
        if (!streq(authority_stamp.text, source->authority_stamp.text))
                source->credentials = credentials_unref(source->credentials);
        source->authority_stamp = authority_stamp;

        r = files.is_self_signed ? ensure_self_signed(source, &files, &error) : 0;
        source->next_try = r < 0 ? clock_monotonic() + RETRY_USEC : 0;
        source->stamp = stamp_of(&files);
        r = r ?: load(source, &files, &error);
        if (r < 0 && !streq(source->problem, error.message))
                log_warning("The kubelet API is impaired: %s.", error.message);
        (void) text_replace(&source->problem, r < 0 ? error.message : NULL);
}

void tls_source_done(TlsSource *source) {
        credentials_unref(source->credentials);
        free(source->problem);
}

void tls_source_configure(TlsSource *source, const Config *config) {
        source->config = config;
        source->stamp = (FieldPath){};
}

const char *tls_source_problem(TlsSource *source) {
        refresh(source);
        return source->problem;
}

usec_t tls_source_expiry(TlsSource *source) {
        refresh(source);
        return source->credentials ? source->credentials->validity.until : 0;
}

/* GnuTLS selects ciphers and not whole suites, so only the suites for the certificate's key count. It also
 * applies the selection to TLS 1.3, which keeps all its ciphers only when no suite is left for TLS 1.2. */
FieldPath tls_priorities(const ServerConfig *config, bool is_rsa) {
        static const char *const ciphers[][2] = {
                { "AES_128_GCM", "AES-128-GCM" },
                { "AES_256_GCM", "AES-256-GCM" },
                { "CHACHA20_POLY1305", "CHACHA20-POLY1305" },
        };
        char chosen[64] = "";

        for (size_t i = 0; i < ELEMENTSOF(ciphers); i++)
                FOREACH_ITEM(suite, config->cipher_suites)
                        if (startswith(*suite, AT("TLS_ECDHE_%s_WITH_%s", is_rsa ? "RSA" : "ECDSA",
                                                  ciphers[i][0]))) {
                                TEXT_APPEND(chosen, ":+%s", ciphers[i][1]);
                                break;
                        }

        if (config->needs_tls13 || (config->cipher_suites.count > 0 && isempty(chosen)))
                return field_path("%s", PRIORITIES);
        return field_path("%s:+VERS-TLS1.2%s%s", PRIORITIES, isempty(chosen) ? "" : ":-DHE-RSA:-CIPHER-ALL",
                          chosen);
}

int tls_peer_init(TlsPeer *peer, TlsSource *source, gnutls_session_t session) {
        refresh(source);
        if (!source->credentials)
                return -ENOKEY;

        *peer = (TlsPeer){ session, source->credentials };
        peer->credentials->n_ref++;
        if (source->config->server.client_ca_file)
                gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
        if (gnutls_priority_set_direct(
                    session, tls_priorities(&source->config->server, peer->credentials->has_rsa_key).text,
                    NULL) < 0 ||
            gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, peer->credentials->gnutls) < 0)
                return -ENOMEM;
        return 0;
}

void tls_peer_done(TlsPeer *peer) {
        credentials_unref(peer->credentials);
        json_decref(peer->user);
}

const json_t *tls_peer_user(TlsPeer *peer) {
        gnutls_typed_vdata_st purpose = { GNUTLS_DT_KEY_PURPOSE_OID,
                                          (unsigned char *) GNUTLS_KP_TLS_WWW_CLIENT };
        const gnutls_datum_t *chain;
        unsigned length = 0, status;

        if (!peer->session)
                return NULL;
        chain = gnutls_certificate_get_peers(peer->session, &length);
        if (!peer->user && chain && length > 0 &&
            gnutls_certificate_verify_peers(peer->session, &purpose, 1, &status) >= 0 && status == 0)
                peer->user = pki_user_of(chain->data, chain->size, &peer->valid_until);
        return clock_realtime() < peer->valid_until ? peer->user : NULL;
}
