/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "workload-scene.h"

#include "server/lookup.h"

const char *object_text(Kind kind, const char *name, const char *spec) {
        return TEXT("--- {apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n",
                    kind_names[kind].api_version, kind_names[kind].kind, name, spec);
}

const char *workload_text(Kind kind, const char *name, const char *fields, const char *pod_spec) {
        const char *template =
                TEXT("template: {metadata: {labels: {app: %s}}, spec: {%s}}, ", name, pod_spec);

        if (kind == KIND_CRON_JOB)
                return object_text(kind, name, TEXT("jobTemplate: {spec: {%s}}, %s", template, fields));
        return object_text(kind, name,
                           TEXT("%s%s%s",
                                kind == KIND_JOB ? "" : TEXT("selector: {matchLabels: {app: %s}}, ", name),
                                template, fields));
}

void apply_workload(Kind kind, const char *name, const char *fields, const char *pod_spec) {
        apply_file(name, workload_text(kind, name, fields, pod_spec));
        run_for(4);
}

void set_ready(int version, bool is_ready) {
        if (is_ready)
                write_file(TEXT("/ready-%i", version), "");
        else
                assert_int_equal(unlink(TEXT("/ready-%i", version)), 0);
}

const json_t *get_object(Kind kind, const char *name) {
        FOREACH_JSON(object, keep_json(standalone_list_objects(agent.standalone, kind)))
                if (streq(json_at(object, "metadata.name"), name))
                        return object;
        return NULL;
}

const json_t *get_pods(const char *prefix) {
        json_t *pods = json_array();

        FOREACH_JSON(pod, keep_json(list_pods(pod_manager_view(agent.manager))))
                if (startswith(json_at(pod, "metadata.name"), prefix))
                        json_append(&pods, json_incref(pod));
        return keep_json(pods);
}

const char *pod_name_at(const char *prefix, size_t index) {
        const char *name = json_at(json_array_get(get_pods(prefix), index), "metadata.name");

        assert_non_null(name);
        return name;
}

const char *pod_versions(const char *prefix) {
        const char *text = "";

        FOREACH_JSON(pod, get_pods(prefix))
                text = TEXT("%s%s%s%s", text, isempty(text) ? "" : " ",
                            strchr(json_at(pod, "spec.containers.0.image"), ':') + 1,
                            streq(json_at(pod, "status.conditions.Ready.status"), "True")
                                    ? ""
                                    : TEXT("=%s", json_at(pod, "status.phase")));
        return text;
}

const char *node_problems(void) {
        _cleanup_(problems_done) Problems problems = {};
        const char *text = "";

        standalone_find_problems(agent.standalone, &problems);
        FOREACH_ITEM(problem, problems)
                text = TEXT("%s%s\n", text, problem->message);
        return text;
}
