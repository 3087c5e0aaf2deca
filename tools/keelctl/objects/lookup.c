/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/objects/lookup.h"

#include <ctype.h>

#include "api/pod/spec.h"

bool object_name_parse(const Arguments *arguments, const char *text, Kind kind, ObjectName *ret) {
        const char *slash = strchr(text, '/');

        if (slash)
                kind = kind_from_word(AT("%.*s", (int) (slash - text), text));
        if (kind > KIND_POD)
                return !complain(EXIT_MISUSE, "\"%s\" does not start with a kind", text);
        *ret = (ObjectName){ kind, kind_names[kind].is_namespaced ? arguments->namespace ?: "default" : "",
                             slash ? slash + 1 : text };
        return true;
}

ObjectName object_name_of(const json_t *object) {
        return (ObjectName){ kind_from_word(text_at(object, "kind")), text_at(object, "metadata.namespace"),
                             text_at(object, "metadata.name") };
}

FieldPath object_label(Kind kind, const char *name) {
        FieldPath label = field_path("%s/%s", kind_names[kind].kind, name);

        for (char *c = label.text; *c != '/'; c++)
                *c = (char) tolower((unsigned char) *c);
        return label;
}

const char *pod_workload(const json_t *pod) {
        return json_get_string(at(pod, "metadata.annotations"), ANNOTATION_WORKLOAD);
}

json_t *list_find(const json_t *list, const ObjectName *name) {
        json_t *by_written_name = NULL;

        FOREACH_JSON(item, at(list, "items")) {
                const char *own = text_at(item, "metadata.name");

                if (!streq(text_at(item, "metadata.namespace"), name->namespace))
                        continue;
                if (streq(own, name->name))
                        return item;
                if (name->kind == KIND_POD &&
                    json_get_string(at(item, "metadata.annotations"), ANNOTATION_FILE) &&
                    !pod_workload(item) &&
                    streq(own, AT("%s-%s", name->name, text_at(item, "spec.nodeName"))))
                        by_written_name = item;
        }
        return by_written_name;
}

json_t *object_fetch(const Arguments *arguments, const ObjectName *name) {
        _cleanup_json_ json_t *list = NULL;

        if (name->kind == KIND_POD)
                return client_get(arguments, client_object_route(KIND_POD, name->namespace, name->name, ""));

        list = client_list(arguments, name->kind, NULL);
        if (list && !list_find(list, name))
                (void) complain(EXIT_FAILURE, "no %s \"%s\"; see: keelctl get %s",
                                kind_names[name->kind].kind, name->name, kind_names[name->kind].plural);
        return json_incref(list_find(list, name));
}

static bool is_owned_by(const json_t *object, const ObjectName *owner) {
        const json_t *reference = json_array_get(at(object, "metadata.ownerReferences"), 0);

        return streq(text_at(reference, "kind"), kind_names[owner->kind].kind) &&
               streq(text_at(reference, "name"), owner->name);
}

static bool is_selected(const json_t *pod, const json_t *selector) {
        FOREACH_JSON_MEMBER(key, value, selector)
                if (!streq(json_get_string(at(pod, "metadata.labels"), key),
                           strempty(json_string_value(value))))
                        return false;
        return json_object_size(selector) > 0;
}

/* jobs is the list of all Jobs if the object is a CronJob. */
static bool belongs_to(const json_t *pod, const json_t *object, const json_t *jobs) {
        const ObjectName name = object_name_of(object);
        const char *workload = strempty(pod_workload(pod));

        if (!streq(text_at(pod, "metadata.namespace"), name.namespace))
                return false;
        if (name.kind == KIND_SERVICE)
                return is_selected(pod, at(object, "spec.selector"));
        if (name.kind == KIND_CRON_JOB)
                return is_owned_by(list_find(jobs, &(ObjectName){ KIND_JOB, name.namespace,
                                                                  strempty(startswith(workload, "Job/")) }),
                                   &name);

        FOREACH_JSON(volume, name.kind == KIND_CLAIM ? at(pod, "spec.volumes") : NULL)
                if (streq(text_at(volume, "persistentVolumeClaim.claimName"), name.name))
                        return true;
        return !isempty(workload) && (is_owned_by(pod, &name) ||
                                      streq(workload, AT("%s/%s", kind_names[name.kind].kind, name.name)));
}

json_t *object_fetch_pods(const Arguments *arguments, const json_t *object) {
        bool is_cron_job = object_name_of(object).kind == KIND_CRON_JOB;
        _cleanup_json_ json_t *list = client_list(arguments, KIND_POD, NULL),
                              *jobs = list && is_cron_job ? client_list(arguments, KIND_JOB, NULL) : NULL;
        json_t *pods = list && (jobs || !is_cron_job) ? json_array() : NULL;

        FOREACH_JSON(pod, at(list, "items"))
                if (belongs_to(pod, object, jobs))
                        json_append(&pods, json_incref(pod));
        return pods;
}

const json_t *object_condition(const json_t *object, const char *type) {
        FOREACH_JSON(condition, at(object, "status.conditions"))
                if (strcasecmp(text_at(condition, "type"), type) == 0)
                        return condition;
        return NULL;
}

bool object_condition_holds(const json_t *object, const char *type) {
        return streq(text_at(object_condition(object, type), "status"), "True");
}

static int usefulness(const json_t *pod) {
        return at(pod, "metadata.deletionTimestamp")             ? 0
               : streq(text_at(pod, "status.phase"), "Pending")  ? 1
               : !streq(text_at(pod, "status.phase"), "Running") ? 2
                                                                 : 3 + object_condition_holds(pod, "Ready");
}

const char *pod_name_resolve(const Arguments *arguments, const char *text) {
        _cleanup_json_ json_t *object = NULL, *pods = NULL;
        const json_t *best = NULL;
        ObjectName name = {};

        if (!object_name_parse(arguments, text, KIND_POD, &name))
                return NULL;
        if (name.kind == KIND_POD)
                return name.name;

        object = object_fetch(arguments, &name);
        pods = object ? object_fetch_pods(arguments, object) : NULL;
        FOREACH_JSON(pod, pods)
                if (!best || usefulness(pod) > usefulness(best) ||
                    (usefulness(pod) == usefulness(best) &&
                     strcmp(text_at(pod, "metadata.creationTimestamp"),
                            text_at(best, "metadata.creationTimestamp")) > 0))
                        best = pod;
        if (pods && !best)
                (void) complain(EXIT_FAILURE, "%s has no pods", object_label(name.kind, name.name).text);
        return best ? ROUTE_PRINTF("%s", text_at(best, "metadata.name")) : NULL;
}
