/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which credentials in a pod's pull secrets, in a file of Docker's or from a provider are meant for an
 * image. */
#pragma once

#include "api/data-object.h"
#include "base/error.h"

/* No text is NULL. */
typedef struct RegistryCredential {
        const char *server; /* the pattern that matched, "*.example.com/team": for people, not an address */
        const char *username, *password;
        const DataObject *secret; /* that it is from; NULL for one of the node's or a provider's */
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

/* The same for an array that has the "auth" of each credential provider's response. Fails only for lack of
 * memory. */
int registry_provided_credentials(Arena *arena, const json_t *auths, const char *image,
                                  RegistryCredentials *list);

/* "HOST/PATH" without tag and digest, completed as the runtime completes it. NULL when out of memory. */
const char *image_repository(Arena *arena, const char *image);

/* A pattern is HOST[:PORT][/PATH]. It matches a repository with as many labels in its host, each of which
 * may be globbed with '*', with the same port, and with a path that starts with the pattern's. */
bool registry_pattern_is_valid(const char *pattern);
bool registry_pattern_matches(const char *pattern, const char *repository);
