/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/data-object.h"

#include "api/metadata.h"
#include "base/base64.h"

#define KEY_CHARACTERS ALPHANUMERICS "-_."
#define KEY_LENGTH_MAX 253U

const char *object_kind_name(ObjectKind kind) {
        return kind == OBJECT_SECRET ? "Secret" : "ConfigMap";
}

bool data_key_is_valid(const char *key) {
        return !isempty(key) && strlen(key) <= KEY_LENGTH_MAX && key[strspn(key, KEY_CHARACTERS)] == '\0' &&
               !streq(key, ".") && !startswith(key, "..");
}

static int store_value(Arena *arena, const json_t *value, bool base64, DataItem *item) {
        const char *text = strempty(json_string_value(value));
        char *data = NULL;
        int r = 0;

        item->size = json_string_length(value);
        if (base64)
                r = strlen(text) != item->size ? -EBADMSG : base64_decode(arena, text, &data, &item->size);
        else if ((data = arena_alloc(arena, item->size + 1, 1)))
                memcpy(data, text, item->size);
        item->data = data;
        return r < 0 || data ? r : -ENOMEM;
}

static int add_items(DataObject *object, const json_t *map, const json_t *overrides, bool base64,
                     bool binary) {
        if (map && !json_is_null(map) && !json_is_object(map))
                return -EBADMSG;

        FOREACH_JSON_MEMBER(key, value, map) {
                DataItem item = { .binary = binary };
                int r;

                if (!data_key_is_valid(key) || json_object_get(overrides, key))
                        continue;
                if (!json_is_string(value) && !json_is_null(value)) /* Go writes empty bytes as null */
                        return -EBADMSG;

                item.key = arena_strdup(&object->arena, key);
                r = item.key ? store_value(&object->arena, value, base64, &item) : -ENOMEM;
                if (r < 0)
                        return r;
                object->items.items[object->items.count++] = item;
        }
        return 0;
}

DataObject *data_object_decode(ObjectKind kind, const json_t *json) {
        _cleanup_(data_object_freep) DataObject *object = calloc(1, sizeof(DataObject));
        bool secret = kind == OBJECT_SECRET;
        const json_t *data = json_object_get(json, "data"),
                     *binary_data = secret ? NULL : json_object_get(json, "binaryData"),
                     *string_data = secret ? json_object_get(json, "stringData") : NULL;

        if (!object || !json_is_object(json))
                return NULL;

        if (secret) {
                const json_t *metadata = json_object_get(json, "metadata");

                object->name = arena_strdup(&object->arena, json_get_string(metadata, "name"));
                object->uid = arena_strdup(&object->arena, json_get_string(metadata, "uid"));
                object->type = arena_strdup(&object->arena, json_get_string(json, "type"));
        }
        object->items.items = arena_new(&object->arena, DataItem,
                                        json_object_size(data) + json_object_size(binary_data) +
                                                json_object_size(string_data));
        if (!object->items.items || object->arena.exhausted)
                return NULL;
        if (add_items(object, data, string_data, /* base64= */ secret, /* binary= */ false) < 0 ||
            add_items(object, string_data, NULL, /* base64= */ false, /* binary= */ false) < 0 ||
            add_items(object, binary_data, NULL, /* base64= */ true, /* binary= */ true) < 0)
                return NULL;

        qsort(object->items.items, object->items.count, sizeof(DataItem), text_compare_items);
        for (size_t i = 1; i < object->items.count; i++)
                if (streq(object->items.items[i - 1].key, object->items.items[i].key))
                        return NULL;
        return TAKE_PTR(object);
}

json_t *data_object_to_json(ObjectKind kind, const DataObject *object) {
        _cleanup_json_ json_t *json = json_pack(
                "{s:s*, s:o*}", "type", object->type, "metadata",
                object->name ? json_pack("{s:s, s:s*}", "name", object->name, "uid", object->uid) : NULL);

        FOREACH_ITEM(item, object->items) {
                bool base64 = kind == OBJECT_SECRET || item->binary;
                _cleanup_free_ char *encoded = base64 ? base64_encode(item->data, item->size) : NULL;
                json_t *map = json_ensure_object(json, item->binary ? "binaryData" : "data");
                json_t *value = base64 ? json_string(encoded) : json_stringn(item->data, item->size);

                if (json_object_set_new(map, item->key, value) < 0)
                        return NULL;
        }
        return TAKE_PTR(json);
}

DataObject *data_object_free(DataObject *object) {
        if (!object)
                return NULL;

        FOREACH_ITEM(item, object->items)
                explicit_bzero((char *) item->data, item->size);
        arena_done(&object->arena);
        return mfree(object);
}

const DataItem *data_object_find(const DataObject *object, const char *key) {
        if (object->items.count == 0)
                return NULL;
        return bsearch(&key, object->items.items, object->items.count, sizeof(DataItem), text_compare_items);
}

bool data_objects_equal(const DataObject *a, const DataObject *b) {
        if (!a || !b)
                return a == b;
        if (!streq(a->type, b->type) || a->items.count != b->items.count)
                return false;

        for (size_t i = 0; i < a->items.count; i++) {
                const DataItem *x = &a->items.items[i], *y = &b->items.items[i];

                if (!streq(x->key, y->key) || x->binary != y->binary || x->size != y->size ||
                    memcmp(x->data, y->data, x->size) != 0)
                        return false;
        }
        return true;
}
