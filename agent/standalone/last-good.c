/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/last-good.h"

#include "base/file.h"

#define HEADER_START "keelet last-good 1 "
#define HEADER_BYTES (sizeof(HEADER_START) - 1 + sizeof(Digest))

static int copy_path(const char *directory, const char *path, FilePath *ret) {
        Digest name;

        return text_digest(path, strlen(path), &name)
                       ?: TEXT_FORMAT(ret->text, "%s/%s", directory, name.hex);
}

/* The header's digest exposes a copy that a crash cut short. That saves an fsync for each of perhaps a
 * thousand files. */
static int format_header(const char *data, size_t size, char ret[static HEADER_BYTES + 1]) {
        Digest digest;

        return text_digest(data, size, &digest)
                       ?: text_format(ret, HEADER_BYTES + 1, HEADER_START "%s\n", digest.hex);
}

static int load_from(const char *directory, const char *path, Text *ret) {
        _cleanup_(text_done) Text copy = {};
        char header[HEADER_BYTES + 1];
        FilePath name;

        if (!directory || copy_path(directory, path, &name) < 0 ||
            file_read(name.text, DOCUMENT_FILE_BYTES_MAX + HEADER_BYTES, &copy.data, &copy.size) < 0 ||
            copy.size < HEADER_BYTES ||
            format_header(copy.data + HEADER_BYTES, copy.size - HEADER_BYTES, header) < 0 ||
            memcmp(copy.data, header, HEADER_BYTES) != 0)
                return -ENOENT;

        memmove(copy.data, copy.data + HEADER_BYTES, copy.size - HEADER_BYTES + 1);
        *ret = (Text){ TAKE_PTR(copy.data), copy.size - HEADER_BYTES };
        return 0;
}

int last_good_load(const LastGoodStore *store, const char *path, Text *ret) {
        return load_from(store->volatile_directory, path, ret) == 0 ? 0
                                                                    : load_from(store->directory, path, ret);
}

static int save_to(const char *directory, const char *path, const Text *text) {
        _cleanup_(text_done) Text before = {};
        _cleanup_free_ char *copy = NULL;
        FilePath name, temporary;
        int r;

        if (load_from(directory, path, &before) == 0 && before.size == text->size &&
            memcmp(before.data, text->data, text->size) == 0)
                return 0;

        copy = malloc(HEADER_BYTES + text->size + 1);
        r = copy ? format_header(text->data, text->size, copy) : -ENOMEM;
        r = r ?: copy_path(directory, path, &name);
        r = r ?: TEXT_FORMAT(temporary.text, "%s.new", name.text) ?: directory_make(directory, 0700);
        if (r < 0)
                return r;

        memcpy(copy + HEADER_BYTES, text->data, text->size);
        (void) unlink(temporary.text);
        r = file_create(temporary.text, copy, HEADER_BYTES + text->size, 0600, /* durable= */ false);
        return r >= 0 && rename(temporary.text, name.text) < 0 ? negative_errno() : r;
}

static void remove_from(const char *directory, const char *path) {
        FilePath name;

        if (copy_path(directory, path, &name) >= 0)
                (void) unlink(name.text);
}

int last_good_save(const LastGoodStore *store, const char *path, const Text *text, bool has_secret) {
        const char *directory = has_secret ? store->volatile_directory : store->directory;
        int r;

        if (!directory)
                return 0;

        /* An outdated copy is worse than none. */
        remove_from(has_secret ? store->directory : store->volatile_directory, path);
        r = save_to(directory, path, text);
        if (r < 0)
                remove_from(directory, path);
        return r;
}

int last_good_save_json(const LastGoodStore *store, const char *name, const json_t *value) {
        _cleanup_free_ char *text = json_dumps(value, JSON_COMPACT);

        return text ? last_good_save(store, name, &(Text){ text, strlen(text) }, /* has_secret= */ false)
                    : -ENOMEM;
}

json_t *last_good_load_json(const LastGoodStore *store, const char *name) {
        _cleanup_(text_done) Text text = {};

        return last_good_load(store, name, &text) < 0 ? NULL : json_loadb(text.data, text.size, 0, NULL);
}

int last_good_mark(TextMap *marks, const char *path) {
        Digest name;

        return text_digest(path, strlen(path), &name) ?: text_map_add(marks, name.hex, marks);
}

static void prune(const char *directory, const TextMap *marks) {
        _cleanup_(names_done) Names names = {};

        if (!directory || directory_list(directory, &names) < 0)
                return;
        FOREACH_ITEM(name, names)
                if (!text_map_get(marks, *name))
                        (void) unlink(FILE_PATH("%s/%s", directory, *name));
}

void last_good_prune(const LastGoodStore *store, const TextMap *marks) {
        prune(store->directory, marks);
        prune(store->volatile_directory, marks);
}
