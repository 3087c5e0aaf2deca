/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "volume/payload.h"

#include "api/pod/downward.h"
#include "base/text.h"

/* A spec can name one large key under any number of paths, and each is a copy. */
#define PAYLOAD_BYTES_MAX ((size_t) (64 * MIB))

/* A file whose data has not been copied yet. A later file with the same path replaces it. */
typedef struct PendingFile {
        PayloadFile file;
        size_t position;
} PendingFile;

typedef struct Builder {
        Arena *arena;
        const ReferencedObjects *objects;
        const Volume *volume;
        Error *error;

        ARRAY(PendingFile) files;
        size_t bytes;
} Builder;

static void builder_done(Builder *builder) {
        free(builder->files.items);
}

int payload_path_compare(const char *a, const char *b) {
        while (*a && *a == *b)
                a++, b++;
        if (*a && *b && (*a == '/' || *b == '/'))
                return *a == '/' ? -1 : 1;
        return (unsigned char) *a - (unsigned char) *b;
}

static bool path_is_plain(const char *path) {
        if (startswith(path, ".."))
                return false;
        for (;; path++) {
                size_t length = strcspn(path, "/");

                if (length <= 2 && strspn(path, ".") == length) /* "", "." or ".." */
                        return false;
                path += length;
                if (*path == '\0')
                        return true;
        }
}

int payload_check(const Payload *payload, Error *error) {
        FOREACH_ITEM(file, *payload) {
                const char *rest = file > payload->items ? startswith(file->path, file[-1].path) : NULL;

                if (!path_is_plain(file->path))
                        return error_set(
                                error, -EINVAL,
                                "\"%s\" cannot be a file's path; write a relative path without \"..\"",
                                file->path);
                if (rest && (*rest == '/' || *rest == '\0'))
                        return error_set(error, -EINVAL,
                                         "the file \"%s\" is in the way of \"%s\"; change one path",
                                         file[-1].path, file->path);
        }
        return 0;
}

/* Drops the empty and "." components, so that each file has one spelling. */
static char *simplify_path(Arena *arena, const char *path) {
        char *simple = arena_alloc(arena, strlen(path) + 2, 1), *end = simple;

        if (!simple)
                return NULL;

        for (size_t length; *path; path += length + (path[length] == '/')) {
                length = strcspn(path, "/");
                if (length == 0 || (length == 1 && *path == '.'))
                        continue;
                if (end > simple)
                        *end++ = '/';
                end = mempcpy(end, path, length);
        }
        if (end == simple)
                *end = '.';
        return simple;
}

static int add_file(Builder *builder, PayloadFile file) {
        PendingFile pending = { .file = file, .position = builder->files.count };

        builder->bytes += sizeof(PendingFile) + strlen(file.path) + file.size;
        if (builder->bytes > PAYLOAD_BYTES_MAX)
                return error_set(builder->error, -EFBIG, "its files come to more than %s; split it",
                                 bytes_format(PAYLOAD_BYTES_MAX).text);

        /* These volumes are read-only, so the group gains no right to write. */
        if (builder->objects->spec->fs_group.set)
                pending.file.mode |= 0440;
        pending.file.path = simplify_path(builder->arena, file.path);
        if (!pending.file.path || !ARRAY_PUSH(builder->files, pending))
                return error_set(builder->error, -ENOMEM, "%m");
        return 0;
}

static int add_item(Builder *builder, const ProjectedItem *item, const char *data, size_t size) {
        const OptionalInt *mode = item->mode.set ? &item->mode : &builder->volume->default_mode;

        return add_file(builder, (PayloadFile){ item->path, data, size, (mode_t) mode->value, -1 });
}

static int add_object(Builder *builder, const Projection *projection) {
        const DataObject *object;
        int r = referenced_object_find(builder->objects, &projection->object, &object, builder->error);

        if (r < 0 || !object)
                return r;

        if (projection->items.count == 0)
                FOREACH_ITEM(found, object->items) {
                        r = add_item(builder, &(ProjectedItem){ .path = found->key }, found->data,
                                     found->size);
                        if (r < 0)
                                return r;
                }
        FOREACH_ITEM(item, projection->items) {
                const DataItem *found = data_object_find(object, item->key);

                r = found ? add_item(builder, item, found->data, found->size)
                          : referenced_key_missing(&projection->object, item->key, builder->error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int add_downward(Builder *builder, const Projection *projection) {
        FOREACH_ITEM(item, projection->items) {
                const char *value;
                int r;

                r = downward_value(builder->arena, builder->objects, NULL, &item->downward, &value,
                                   builder->error);
                if (r >= 0)
                        r = add_item(builder, item, value, strlen(value));
                if (r < 0)
                        return r;
        }
        return 0;
}

/* The runAsUser that all containers share, or -1 if they share none. */
static int64_t common_user(const PodSpec *spec) {
        int64_t common = -1;

        FOREACH_ITEM(container, spec->containers) {
                const OptionalInt *own = &container->security.run_as_user,
                                  *user = own->set ? own : &spec->security.run_as_user;

                if (!user->set || (common >= 0 && user->value != common))
                        return -1;
                common = user->value;
        }
        return common;
}

/* A credential gets mode 0600 if the spec says who reads it, by a shared runAsUser or by an fsGroup. A NULL
 * path adds nothing. */
static int add_credential(Builder *builder, const char *path, const char *text) {
        const PodSpec *spec = builder->objects->spec;
        PayloadFile file = { path, text, strlen(strempty(text)), .owner = common_user(spec) };

        if (!text)
                return error_set(builder->error, -ENOMEM, "%m");
        file.mode =
                file.owner >= 0 || spec->fs_group.set ? 0600 : (mode_t) builder->volume->default_mode.value;
        return path ? add_file(builder, file) : 0;
}

static int add_token(Builder *builder, const Projection *projection) {
        const char *token;
        int r = referenced_token_find(builder->objects, &projection->token, &token, builder->error);

        return r < 0 ? r : add_credential(builder, projection->path, token);
}

static int add_certificates(Builder *builder, const Projection *projection, PemFinder find) {
        const PodCertificateSpec *paths = projection->certificate;
        ProjectedPem pem;
        int r;

        if (!find)
                return error_set(builder->error, -ENOENT, "only an API server can provide certificates");
        r = find(builder->objects->userdata, builder->arena, builder->volume, projection, &pem,
                 builder->error);
        if (r < 0)
                return r;
        if (!pem.key)
                return add_credential(builder, projection->path, pem.certificates);
        return add_credential(builder, paths->key_path, pem.key) ?: add_credential(builder, paths->chain_path, pem.certificates) ?:
               add_credential(builder, paths->bundle_path, arena_printf(builder->arena, "%s%s", pem.key, pem.certificates));
}

static int compare_pending_files(const void *a, const void *b) {
        const PendingFile *x = a, *y = b;

        return payload_path_compare(x->file.path, y->file.path)
                       ?: (x->position > y->position) - (x->position < y->position);
}

/* Sorts and copies the files. Of several with one path, the last wins. */
static int finish(Builder *builder, Payload *ret) {
        Payload payload = { .items = arena_new(builder->arena, PayloadFile, builder->files.count) };
        PendingFile *files = builder->files.items;
        size_t count = builder->files.count;
        int r;

        if (!payload.items)
                return error_set(builder->error, -ENOMEM, "%m");
        if (count > 1)
                qsort(files, count, sizeof(PendingFile), compare_pending_files);

        for (size_t i = 0; i < count; i++) {
                PayloadFile file = files[i].file;
                char *copy;

                if (i + 1 < count && streq(file.path, files[i + 1].file.path))
                        continue;
                copy = arena_alloc(builder->arena, file.size + 1, 1);
                if (!copy)
                        return error_set(builder->error, -ENOMEM, "%m");
                file.data = memcpy(copy, file.data, file.size);
                payload.items[payload.count++] = file;
        }

        r = payload_check(&payload, builder->error);
        if (r >= 0)
                *ret = payload;
        return r;
}

int payload_build(Arena *arena, const ReferencedObjects *objects, const Volume *volume, Payload *ret,
                  Error *error) {
        _cleanup_(builder_done) Builder builder = { arena, objects, volume, error };
        int r = 0;

        for (size_t i = 0; i < volume->projections.count && r >= 0; i++) {
                const Projection *projection = &volume->projections.items[i];

                switch (projection->type) {
                case PROJECTION_OBJECT:
                        r = add_object(&builder, projection);
                        break;
                case PROJECTION_DOWNWARD:
                        r = add_downward(&builder, projection);
                        break;
                case PROJECTION_TOKEN:
                        r = add_token(&builder, projection);
                        break;
                case PROJECTION_TRUST_BUNDLE:
                        r = add_certificates(&builder, projection, objects->find_trust_bundles);
                        break;
                case PROJECTION_CERTIFICATE:
                        r = add_certificates(&builder, projection, objects->find_certificate);
                        break;
                }
        }
        if (r >= 0)
                r = finish(&builder, ret);
        return r < 0 ? error_set(error, r, "volume \"%s\": %s", volume->name, error->message) : 0;
}
