/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The certificates that a cluster has issued, stored as the kubelet stores them. Each file holds a
 * certificate and its key, and the link kubelet-client-current.pem or kubelet-server-current.pem leads to
 * the one in use. */
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "kube-client/kubeconfig.h"
#include "kube-client/pki.h"

#define CERTIFICATE_FILE_BYTES_MAX MIB

FilePath certificate_current_path(const char *directory, CertificateType type);

/* -EBADMSG if the file holds no certificate. */
int certificate_file_validity(const char *path, Validity *ret);

/* Stores a certificate with its key as the current one. Removes the older files, except the previous one. */
int certificate_save(const char *directory, CertificateType type, const char *pem, Error *error);
