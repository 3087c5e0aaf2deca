/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubeconfig of a node that has obtained a certificate. */
#pragma once

#include "base/error.h"

/* Writes "to" as the kubeconfig "from", with the user's credential replaced by the certificate file. If the
 * two differ, no other user is carried over. Nothing is written if "to" says this already. */
int kubeconfig_write_for(const char *from, const char *to, const char *certificate_path, Error *error);
