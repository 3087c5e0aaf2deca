/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which credentials in a pod's pull secrets, or in a file of Docker's, are meant for an image. */
#pragma once

#include "api/data-object.h"
#include "base/error.h"

/* No member is NULL. */
typedef struct RegistryCredential {
        const char *server; /* the pattern that matched, "*.example.com/team": for people, not an address */
        const char *username, *password;
} RegistryCredential;
typedef ARRAY(RegistryCredential) RegistryCredentials;

/* The credentials that match the image, most specific first and otherwise in the order of their Secrets,
 * all in the arena. A Secret that is NULL or malformed is skipped. The problem's message is empty, or says
 * what is wrong with the first malformed one without quoting it. Fails only for lack of memory. */
int registry_credentials(Arena *arena, const DataObject *const *secrets, size_t count, const char *image,
                         RegistryCredentials *ret, Error *problem);

/* The same for one file, but appends to the list. The key is the file's name: .dockercfg has the old format,
 * any other that of config.json. -EINVAL if it is malformed, with a message that does not quote it. */
int registry_file_credentials(Arena *arena, const DataItem *file, const char *image,
                              RegistryCredentials *list, Error *error);
