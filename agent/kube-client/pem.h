/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks certificates and keys as they are read, since libcurl would blame a handshake for them. */
#pragma once

#include "base/clock.h"

typedef struct Validity {
        usec_t from, until; /* real time */
} Validity;

/* Gives the validity of the first certificate. -EBADMSG if there is none, or any is damaged. */
int pem_check_certificates(const char *pem, Validity *ret);

/* -EBADMSG if there is no key that can be read without a password, -EKEYREJECTED if it is another's. */
int pem_check_key(const char *key, const char *certificate);
