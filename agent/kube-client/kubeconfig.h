/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a kubeconfig's current context with the files that it names, and writes the node's kubeconfig once
 * the node has a certificate. */
#pragma once

#include "kube-client/endpoint.h"
#include "kube-client/pki.h"

typedef struct Kubeconfig {
        Arena arena;
        Endpoint endpoint;
        Proxy proxy;                   /* from proxy-url, or else from the environment */
        const char *authority;         /* PEM; NULL to trust what the system trusts */
        const char *certificate, *key; /* PEM; both or neither */
        Validity validity;             /* of the certificate */
        const char *token_file;
        char *token; /* on the heap; may be NULL */

        /* The program of the user's exec plugin. NULL if there is none, or if the user also has a token or a
         * certificate, which wins as in client-go. Loading runs nothing, so the members above then hold no
         * credential until kubeconfig_set_credential(). */
        const char *exec_command;
        json_t *exec;       /* its "arguments", "environment", "apiVersion", "installHint" and "server" */
        json_t *credential; /* the status of its last ExecCredential; may be NULL */
} Kubeconfig;

/* The error names the file, the field and the fix, and quotes nothing that could be a secret. */
int kubeconfig_load(const char *path, Kubeconfig **ret, Error *error);
Kubeconfig *kubeconfig_free(Kubeconfig *config);
DEFINE_CLEANUP(Kubeconfig *, kubeconfig_free)

/* Reads tokenFile again, if there is one. On failure the token stays as it was. */
int kubeconfig_refresh_token(Kubeconfig *config);

/* Uses the token and the certificate in an ExecCredential's status. Changes nothing on failure. The error
 * says what the plugin gave, as in "no token", without quoting it. */
int kubeconfig_set_credential(Kubeconfig *config, json_t *status, Error *error);

/* Whether a connection made for one kubeconfig serves the other. Tokens do not count, since each request
 * carries its own. */
bool kubeconfig_same_connection(const Kubeconfig *a, const Kubeconfig *b);

/* Writes the kubeconfig at "from" to the path "to", with the user's credential replaced by the certificate
 * file. If the paths differ, only the current context is carried over. A file that is already right is left
 * alone. */
int kubeconfig_write_for(const char *from, const char *to, const char *certificate_path, Error *error);
