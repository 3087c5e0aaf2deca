/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/environment.h"

#include "base/text.h"

#define ARGUMENT_BYTES_MAX ((size_t) (128 * KIB)) /* MAX_ARG_STRLEN */

static const char *lookup(const StringMap *map, const char *key, size_t length) {
        FOREACH_ITEM(pair, *map)
                if (strncmp(pair->key, key, length) == 0 && pair->key[length] == '\0')
                        return pair->value;
        return NULL;
}

/* For "PREFIX['KEY']", the key's value or "". NULL for any other path. */
static const char *subscript(const char *field_path, const char *prefix, const StringMap *map) {
        const char *key = startswith(field_path, prefix);

        if (!key || !(key = startswith(key, "['")) || !endswith(key, "']"))
                return NULL;
        return strempty(lookup(map, key, strlen(key) - 2));
}

/* NULL for an unknown path. */
static const char *field_value(const char *field_path, const PodSpec *spec, const PodAddresses *addresses) {
        const StringPair fields[] = {
                { "metadata.name", spec->metadata.name }, { "metadata.namespace", spec->metadata.namespace },
                { "metadata.uid", spec->metadata.uid },   { "spec.nodeName", spec->node_name },
                { "spec.serviceAccountName", NULL },      { "status.hostIP", addresses->host_ip },
                { "status.hostIPs", addresses->host_ip }, { "status.podIP", addresses->pod_ip },
                { "status.podIPs", addresses->pod_ip },
        };

        for (size_t i = 0; i < ELEMENTSOF(fields); i++)
                if (streq(fields[i].key, field_path))
                        return strempty(fields[i].value);
        return subscript(field_path, "metadata.labels", &spec->metadata.labels)
                       ?: subscript(field_path, "metadata.annotations", &spec->metadata.annotations);
}

bool environment_field_is_known(const char *field_path) {
        return field_value(field_path, &(PodSpec){}, &(PodAddresses){});
}

/* Returns the length, and writes the text unless out is NULL. */
static size_t expand(const StringMap *environment, const char *text, char *out) {
        const char *last_close = strrchr(text, ')') ?: text; /* so that no search runs to the end in vain */
        size_t length = 0;

        while (*text && length < ARGUMENT_BYTES_MAX) {
                const char *close = text < last_close && startswith(text, "$(") ? strchr(text, ')') : NULL;
                const char *value =
                        close ? lookup(environment, text + 2, (size_t) (close - text - 2)) : NULL;
                size_t consumed = close ? (size_t) (close + 1 - text) : startswith(text, "$$") ? 2 : 1;
                size_t produced = value ? strlen(value) : close ? consumed : 1;

                if (out)
                        out = mempcpy(out, value ?: text, produced);
                length += produced;
                text += consumed;
        }
        return length;
}

char *environment_expand(Arena *arena, const StringMap *environment, const char *text) {
        size_t length = expand(environment, text, NULL);
        char *expanded = length < ARGUMENT_BYTES_MAX ? arena_alloc(arena, length + 1, 1) : NULL;

        if (expanded)
                (void) expand(environment, text, expanded);
        return expanded;
}

int environment_build(Arena *arena, const PodSpec *spec, const ContainerSpec *container,
                      const PodAddresses *addresses, StringMap *ret) {
        StringMap environment = { .items = arena_new(arena, StringPair, container->env.count) };

        if (!environment.items)
                return -ENOMEM;

        FOREACH_ITEM(variable, container->env) {
                const char *value =
                        variable->downward.field_path
                                ? field_value(variable->downward.field_path, spec, addresses)
                                : environment_expand(arena, &environment, strempty(variable->value));
                size_t i = 0;

                if (!value)
                        return arena->exhausted ? -ENOMEM : -E2BIG;
                while (i < environment.count && strcmp(environment.items[i].key, variable->name) != 0)
                        i++;
                environment.items[i] = (StringPair){ variable->name, value };
                environment.count = MAX(environment.count, i + 1);
        }

        *ret = environment;
        return 0;
}
