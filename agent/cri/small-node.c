/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cri/small-node.h"

#include "api/pod/qos.h"

/* containerd shows a setting that its file leaves out as Go's zero value, or not at all. */
static bool is_set(const json_t *value) {
        return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) > 0 ||
               json_array_size(value) > 0 || json_object_size(value) > 0;
}

/* The members that are set in a handler's configuration and in its options, in one object. */
static json_t *settings_of(const json_t *handler) {
        json_t *settings = json_object();

        FOREACH_JSON_MEMBER(key, value, handler)
                if (is_set(value) && !streq(key, "options"))
                        (void) json_object_set(settings, key, value);
        FOREACH_JSON_MEMBER(key, value, json_object_get(handler, "options"))
                if (is_set(value))
                        (void) json_object_set(settings, key, value);
        return settings;
}

/* The copy differs only in passing on one more annotation. */
static bool is_copy_of(const json_t *copy, const json_t *original) {
        _cleanup_json_ json_t *actual = settings_of(copy), *expected = settings_of(original);
        json_t *annotations = json_pack("[s]", ANNOTATION_SHIM_GROUP);

        (void) json_array_extend(annotations, json_object_get(expected, "PodAnnotations"));
        (void) json_object_set_new(expected, "PodAnnotations", annotations);
        return json_equal(actual, expected);
}

SmallNodeState small_node_state(const json_t *config, const json_t *features) {
        const json_t *containerd = json_object_get(config, "containerd"),
                     *handlers = json_object_get(containerd, "runtimes"),
                     *handler = json_object_get(handlers, SMALL_NODE_HANDLER);

        if (!streq(json_string_value(json_array_get(json_object_get(handler, "PodAnnotations"), 0)),
                   ANNOTATION_SHIM_GROUP))
                return SMALL_NODE_OFF;
        if (!is_copy_of(handler,
                        json_object_get(handlers, json_get_string(containerd, "defaultRuntimeName"))))
                return SMALL_NODE_MISMATCHED;

        FOREACH_JSON_MEMBER(name, value, json_object_get(features, ""))
                if (json_is_true(value) &&
                    !json_is_true(json_object_get(json_object_get(features, SMALL_NODE_HANDLER), name)))
                        return SMALL_NODE_MISMATCHED;
        return SMALL_NODE_ON;
}

const char *pod_runtime_handler(const PodSpec *spec, SmallNodeState state) {
        if (state == SMALL_NODE_ON && isempty(spec->runtime_handler) && !pod_is_critical(spec))
                return SMALL_NODE_HANDLER;
        return spec->runtime_handler;
}
