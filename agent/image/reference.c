/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "image/reference.h"

#include "base/text.h"

#define PATH_LENGTH_MAX 255
#define TAG_LENGTH_MAX 128
#define REFERENCE_SIZE 1024 /* room for a path, a tag, a host name and a digest */
#define LOWER_HEX DIGITS "abcdef"

static bool consists_of(const char *text, const char *characters) {
        return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

static bool is_hex(const char *text, size_t length) {
        return text && strlen(text) == length && consists_of(text, LOWER_HEX);
}

static bool is_digest(const char *text) {
        return is_hex(startswith(text, "sha256:"), 64) || is_hex(startswith(text, "sha384:"), 96) ||
               is_hex(startswith(text, "sha512:"), 128);
}

static bool is_tag(const char *text) {
        return strlen(text) <= TAG_LENGTH_MAX && consists_of(text, ALPHANUMERICS "_.-") &&
               !strchr(".-", text[0]);
}

/* Runs of lower-case letters and digits, joined by "/", ".", "_", "__" or any number of "-". */
static bool is_path(const char *text, size_t max_length) {
        if (strlen(text) > max_length)
                return false;

        for (;;) {
                size_t run = strspn(text, LOWER_CASE DIGITS);

                if (run == 0 || text[run] == '\0')
                        return run > 0;
                text += run;
                if (*text == '-')
                        text += strspn(text, "-");
                else if (strchr("/._", *text))
                        text = startswith(text, "__") ?: text + 1;
                else
                        return false;
        }
}

/* What follows a host's name or its IPv6 address in brackets, or NULL. */
static const char *skip_host(const char *text) {
        if (*text == '[') {
                size_t length = strspn(text + 1, LOWER_HEX "ABCDEF:");

                return length > 0 ? startswith(text + 1 + length, "]") : NULL;
        }

        for (;; text++) {
                size_t length = strspn(text, ALPHANUMERICS "-");

                if (length == 0 || text[0] == '-' || text[length - 1] == '-')
                        return NULL;
                text += length;
                if (*text != '.')
                        return text;
        }
}

/* What follows "HOST/" or "HOST:PORT/", or NULL. */
static const char *skip_registry(const char *name) {
        const char *rest = skip_host(name);

        if (rest && *rest == ':' && strspn(rest + 1, DIGITS) > 0)
                rest += 1 + strspn(rest + 1, DIGITS);
        return rest ? startswith(rest, "/") : NULL;
}

static bool is_name(const char *name) {
        size_t first = strcspn(name, "/");
        const char *path = skip_registry(name);

        /* A name without a slash gets the prefix "library/", which counts towards the length. */
        if (name[first] == '\0')
                return is_path(name, PATH_LENGTH_MAX - strlen("library/"));

        /* A first component that does not look like a host name is a user of Docker Hub. */
        if (!path || (strcspn(name, ".:" UPPER_CASE) > first && !startswith(name, "localhost/")))
                path = name;
        return is_path(path, PATH_LENGTH_MAX);
}

bool image_reference_is_valid(const char *image) {
        char name[REFERENCE_SIZE], *digest, *tag;

        /* 64 hexadecimal digits are an image's ID. */
        if (TEXT_FORMAT(name, "%s", strempty(image)) < 0 || is_hex(name, 64))
                return false;

        digest = strchr(name, '@');
        if (digest)
                *digest++ = '\0';
        tag = strchr(strrchr(name, '/') ?: name, ':');
        if (tag)
                *tag++ = '\0';
        return is_name(name) && (!tag || is_tag(tag)) && (!digest || is_digest(digest));
}
