/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/node-credentials.h"

#include "base/file.h"
#include "base/text.h"

/* As much as a Secret may hold. The file is read on the event loop. */
#define FILE_BYTES_MAX ((size_t) MIB)

static int read_credentials(Arena *arena, const char *path, const char *image, RegistryCredentials *list,
                            Error *error) {
        _cleanup_free_ char *text = NULL;
        size_t size;
        int r = file_read(path, FILE_BYTES_MAX, &text, &size);

        if (r < 0)
                return error_set(error, r, "it cannot be read: %m");

        r = registry_file_credentials(arena, &(DataItem){ strrchr(path, '/') + 1, text, size }, image, list,
                                      error);
        explicit_bzero(text, size);
        return r;
}

int node_credentials_append(Arena *arena, const char *root_dir, const char *image,
                            RegistryCredentials *credentials, Error *problem) {
        /* systemd gives a system service no $HOME. */
        const char *own = getenv("HOME") ?: "/root";
        const char *const places[][2] = {
                { root_dir, "config.json" }, { own, ".docker/config.json" }, { "", ".docker/config.json" },
                { root_dir, ".dockercfg" },  { own, ".dockercfg" },          { "", ".dockercfg" },
        };

        problem->message[0] = '\0';
        for (size_t i = 0; i < ELEMENTSOF(places); i++) {
                const FilePath path = file_path("%s/%s", places[i][0], places[i][1]);
                Error error;
                int r = read_credentials(arena, path.text, image, credentials, &error);

                if (r >= 0 || r == -ENOMEM)
                        return r;
                if (r != -ENOENT && r != -ENOTDIR && isempty(problem->message))
                        error_format(problem, r, "The registry credentials in %s are not used, because %s.",
                                     path.text, error.message);
        }
        return 0;
}
