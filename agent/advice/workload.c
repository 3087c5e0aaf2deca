/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "advice/workload.h"

#include "api/pod/resources.h"

/* A CronJob names each Job after itself and the minutes since 1970. */
#define CRON_JOB_DIGITS 8

/* The name without "-SUFFIX", or NULL if it does not end so. */
static const char *without_suffix(Arena *arena, const char *name, const char *suffix) {
        const char *dash = strrchr(name, '-');

        return dash && streq(dash + 1, suffix) ? arena_printf(arena, "%.*s", (int) (dash - name), name)
                                               : NULL;
}

/* A pod names only its own controller, but the names show when that has one in turn. */
static void set_owner(Arena *arena, const PodSpec *pod, const char *kind, const char *name, Target *target) {
        const char *suffix = strrchr(name, '-') ? strrchr(name, '-') + 1 : "";
        const char *deployment =
                without_suffix(arena, name, string_map_get(&pod->metadata.labels, "pod-template-hash"));

        if (streq(kind, "ReplicaSet") && deployment) {
                target->kind = "Deployment";
                target->name = deployment;
        } else if (streq(kind, "Job") && strlen(suffix) == CRON_JOB_DIGITS &&
                   strspn(suffix, DIGITS) == CRON_JOB_DIGITS) {
                target->kind = "CronJob";
                target->name = strempty(without_suffix(arena, name, suffix));
        } else {
                target->kind = strempty(arena_strdup(arena, kind));
                target->name = strempty(arena_strdup(arena, name));
        }
}

Target container_target(Arena *arena, const PodSpec *pod, const ContainerSpec *container) {
        _cleanup_json_ json_t *object =
                pod->assigned || pod->origin.workload ? json_loads(pod->json, JSON_ALLOW_NUL, NULL) : NULL;
        const ResourceList *own = pod->resources.bounds;
        Target target = {
                .kind = "Pod",
                .namespace = pod->metadata.namespace,
                .name = pod->metadata.name,
                .container = container->name,
                .file = strempty(pod->origin.file),
                .is_init_container = container->kind != CONTAINER_REGULAR,
                .has_pod_resources = resource_find(&own[BOUND_REQUEST], RESOURCE_MEMORY) ||
                                     resource_find(&own[BOUND_LIMIT], RESOURCE_MEMORY),
        };

        /* An API server does not validate the names in an owner reference. */
        FOREACH_JSON(owner, json_object_get(json_object_get(object, "metadata"), "ownerReferences")) {
                const char *kind = strempty(json_get_string(owner, "kind")),
                           *name = strempty(json_get_string(owner, "name"));

                if (json_is_true(json_object_get(owner, "controller")) && !isempty(kind) &&
                    label_value_is_valid(kind) && !TEXT_IN(kind, "Node", "RuntimeClass") &&
                    name_is_dns_subdomain(name))
                        set_owner(arena, pod, kind, name, &target);
        }
        return target;
}

bool targets_equal(const Target *a, const Target *b) {
        return streq(a->name, b->name) && streq(a->container, b->container) &&
               streq(a->namespace, b->namespace) && streq(a->kind, b->kind);
}

static json_t *memory_of(int64_t bytes) {
        return bytes > 0 ? json_pack("{s:s}", RESOURCE_MEMORY,
                                     quantity_format(quantity_from_bytes(bytes)).text)
                         : NULL;
}

json_t *target_patch(const Target *target, const Advice *advice) {
        _cleanup_json_ json_t *pod = NULL;

        if (streq(target->kind, "RuntimeClass"))
                return json_pack("{s:{s:o}}", "overhead", "podFixed", memory_of(advice->request_bytes));
        if (target->has_pod_resources)
                return NULL;

        pod = json_pack("{s:{s:[{s:s, s:{s:o*, s:o*}}]}}", "spec",
                        target->is_init_container ? "initContainers" : "containers", "name",
                        target->container, "resources", "requests", memory_of(advice->request_bytes),
                        "limits", memory_of(advice->limit_bytes));
        if (streq(target->kind, "Pod"))
                return TAKE_PTR(pod);
        if (streq(target->kind, "CronJob"))
                return json_pack("{s:{s:{s:{s:O}}}}", "spec", "jobTemplate", "spec", "template", pod);
        if (TEXT_IN(target->kind, "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet",
                    "ReplicationController"))
                return json_pack("{s:{s:O}}", "spec", "template", pod);
        return NULL;
}
