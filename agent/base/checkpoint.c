/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/checkpoint.h"

#define CHECKPOINT_BYTES_MAX (256 * MIB)

FilePath checkpoint_path(const CheckpointType *type, const char *name) {
        return file_path("%s/%s.json", type->directory, name);
}

char *checkpoint_format(const CheckpointType *type, json_t *members) {
        _cleanup_json_ json_t *json = json_pack("{s:i}", "version", type->version);

        if (json_object_update_new(json, members) < 0)
                return NULL;
        return json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15));
}

int checkpoint_parse(const CheckpointType *type, const char *text, json_t **ret) {
        _cleanup_json_ json_t *json = json_loads(text, JSON_ALLOW_NUL, NULL);
        int64_t version = json_get_integer(json, "version");

        if (version != type->version)
                return version > type->version ? -EPROTONOSUPPORT : -EBADMSG;
        *ret = TAKE_PTR(json);
        return 0;
}

int checkpoint_write(const CheckpointType *type, const char *name, const char *text) {
        return directory_make(type->directory, 0700) ?: file_replace(checkpoint_path(type, name).text, text);
}

int checkpoint_save(const CheckpointType *type, const char *name, json_t *members) {
        char *text = checkpoint_format(type, members);
        int r;

        if (!text)
                return -ENOMEM;
        r = checkpoint_write(type, name, text);
        text_erase_and_free(text);
        return r;
}

int checkpoint_load(const CheckpointType *type, const char *name, json_t **ret) {
        _cleanup_free_ char *text = NULL;
        int r = file_read(checkpoint_path(type, name).text, CHECKPOINT_BYTES_MAX, &text, NULL);

        return r < 0 ? r : checkpoint_parse(type, text, ret);
}

int checkpoint_remove(const CheckpointType *type, const char *name) {
        return unlink(checkpoint_path(type, name).text) < 0 && errno != ENOENT ? negative_errno() : 0;
}
