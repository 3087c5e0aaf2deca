/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet's files for the certificates that a cluster has issued. Each holds a certificate and its key,
 * and a link leads to the current one. */
#pragma once

#include "base/error.h"
#include "kube-client/kubeconfig.h"
#include "kube-client/pki.h"

#define CERTIFICATE_FILE_BYTES_MAX MIB

const char *certificate_current_path(Arena *arena, const char *directory, Purpose purpose);

/* -EBADMSG if the file holds no certificate. */
int certificate_file_validity(const char *path, Validity *ret);

/* Makes it the current one, and removes all others but the one before. */
int certificate_save(const char *directory, Purpose purpose, const char *pem, Error *error);
