/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scsi/chap.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"

/* open-iscsi's limit, which it does not check. */
#define VALUE_BYTES_MAX 255U

static const char *const keys[] = { "username", "password", "username_in", "password_in" };

/* A record has no quoting, and open-iscsi drops the white space around a value. */
static bool trim_value(const DataItem *item, const char **ret, size_t *ret_size) {
        const char *start = item->data + strspn(item->data, " \t\r\n"), *end = item->data + item->size;

        while (end > start && end[-1] != '\0' && strchr(" \t\r\n", end[-1]))
                end--;
        for (const char *c = start; c < end; c++)
                if ((unsigned char) *c < ' ')
                        return false;

        *ret = start;
        *ret_size = (size_t) (end - start);
        return *ret_size <= VALUE_BYTES_MAX;
}

int chap_format(const DataObject *secret, const char *prefix, char **ret, Error *error) {
        char lines[(ELEMENTSOF(keys) + 1) * (VALUE_BYTES_MAX + 64)] = "";
        int r = 0;

        TEXT_APPEND(lines, "%sauthmethod = CHAP\n", prefix);
        for (size_t i = 0; i < ELEMENTSOF(keys) && secret && r >= 0; i++) {
                const FieldPath key = field_path("%s%s", prefix, keys[i]);
                const DataItem *item = data_object_find(secret, key.text);
                const char *value = NULL;
                size_t size = 0;

                if (item && !trim_value(item, &value, &size))
                        r = error_set(error, -EINVAL,
                                      "%s in the Secret must be one line of at most %u bytes", key.text,
                                      VALUE_BYTES_MAX);
                else if (size > 0)
                        TEXT_APPEND(lines, "%s = %.*s\n", key.text, (int) size, value);
        }

        if (r >= 0 && text_replace(ret, lines) < 0)
                r = error_set(error, -ENOMEM, "%m");
        explicit_bzero(lines, sizeof(lines));
        return r;
}

/* Distributions differ in where they keep the database, and one that has moved it may have left a copy. */
off_t iscsi_record_find(const char *name, FilePath *ret) {
        static const char *const databases[] = { "/var/lib/iscsi", "/etc/iscsi" };

        for (size_t i = 0; i < ELEMENTSOF(databases); i++) {
                const FilePath path = file_path("%s/%s", databases[i], name);
                struct stat st;

                if (stat(path.text, &st) == 0 && S_ISREG(st.st_mode)) {
                        *ret = path;
                        return st.st_size;
                }
        }
        return -ENOENT;
}

int chap_add_to_record(const DataObject *secret, const char *prefix, const char *name, Error *error) {
        _cleanup_close_ int fd = -EBADF;
        char *lines = NULL;
        FilePath path;
        int r;

        if (iscsi_record_find(name, &path) < 0)
                return error_set(
                        error, -ENOENT,
                        "open-iscsi's record %s is in neither /var/lib/iscsi nor /etc/iscsi; link one of them to its database",
                        name);
        r = chap_format(secret, prefix, &lines, error);
        if (r < 0)
                return r;

        fd = open(path.text, O_WRONLY | O_APPEND | O_CLOEXEC);
        r = fd < 0 || fchmod(fd, 0600) < 0 ? negative_errno() : stream_write(fd, lines, strlen(lines));
        text_erase_and_free(lines);
        return r < 0 ? error_set(error, r, "cannot write %s: %m", path.text) : 0;
}
