/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/lookup.h"
#include "pod/describe.h"

void path_split(const char *path, PathParts *ret) {
        char *rest = ret->text;

        *ret = (PathParts){};
        if (TEXT_FORMAT(ret->text, "%s", path) < 0)
                return;
        while (rest && ret->count < ELEMENTSOF(ret->part))
                ret->part[ret->count++] = strsep(&rest, "/");
        if (rest)
                *ret = (PathParts){};
}

const PodView *pod_lookup(const NodeView *view, const char *namespace, const char *name) {
        const PodView *by_written_name = NULL;

        FOREACH_POD_VIEW(pod, view->pods) {
                if (!pod_is_visible(pod->state) || !streq(pod->record->spec->metadata.namespace, namespace))
                        continue;
                if (streq(pod->record->spec->metadata.name, name))
                        return pod;
                if (streq(pod->record->spec->origin.written_name, name))
                        by_written_name = pod;
        }
        return by_written_name;
}

const ContainerState *pod_find_container(const PodView *pod, const char *name) {
        FOREACH_ITEM(container, pod->state->containers)
                if (name ? streq(container->spec->name, name) : container->spec->kind == CONTAINER_REGULAR)
                        return container;
        return NULL;
}

json_t *list_pods(const NodeView *view) {
        json_t *items = json_array();

        FOREACH_POD_VIEW(pod, view->pods)
                if (pod_is_visible(pod->state))
                        json_append(&items, pod_to_json(pod));
        return items;
}
