/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/reported-status.h"

static int add_run(ReportedRuns *runs, const json_t *status) {
        const json_t *state = json_object_get(status, "state"), *running = json_object_get(state, "running");
        const json_t *ended = running ? NULL : json_object_get(state, "terminated") ?: json_object_get(json_object_get(status, "lastState"), "terminated");
        ReportedRun run = {
                .attempt = (uint32_t) json_get_integer(status, "restartCount"),
                .exit_code = { ended, json_get_integer(ended, "exitCode") },
                .started = json_get_timestamp(running ?: ended, "startedAt"),
                .finished = json_get_timestamp(ended, "finishedAt"),
                .has_started = running && json_is_true(json_object_get(status, "started")),
                .is_ready = running && json_is_true(json_object_get(status, "ready")),
        };

        (void) TEXT_FORMAT(run.name, "%s", strempty(json_get_string(status, "name")));
        return (running || ended) && !ARRAY_PUSH(*runs, run) ? -ENOMEM : 0;
}

int reported_runs_read(const json_t *pod, ReportedRuns *runs) {
        const json_t *status = json_object_get(pod, "status"), *container;
        size_t index;
        int r = 0;

        runs->count = 0;
        json_array_foreach(json_object_get(status, "initContainerStatuses"), index, container)
                r = r ?: add_run(runs, container);
        json_array_foreach(json_object_get(status, "containerStatuses"), index, container)
                r = r ?: add_run(runs, container);
        json_array_foreach(json_object_get(status, "ephemeralContainerStatuses"), index, container)
                r = r ?: add_run(runs, container);
        return r ?: json_array_size(json_object_get(status, "containerStatuses")) > 0;
}

static void take_reported_resources(json_t *containers, const json_t *statuses) {
        json_t *container, *status;
        size_t i, j;

        json_array_foreach(containers, i, container)
                json_array_foreach(statuses, j, status)
                        if (json_equal(json_object_get(container, "name"),
                                       json_object_get(status, "name")) &&
                            json_object_get(json_object_get(status, "state"), "running") &&
                            json_object_get(status, "resources"))
                                (void) json_object_set(container, "resources",
                                                       json_object_get(status, "resources"));
}

PodSpec *reported_spec_read(const json_t *pod, const PodSpec *spec) {
        _cleanup_json_ json_t *copy = json_deep_copy(pod);
        const json_t *status = json_object_get(copy, "status"), *body = json_object_get(copy, "spec");
        PodSpec *reported;

        take_reported_resources(json_object_get(body, "initContainers"),
                                json_object_get(status, "initContainerStatuses"));
        take_reported_resources(json_object_get(body, "containers"),
                                json_object_get(status, "containerStatuses"));
        if (!copy || json_equal(body, json_object_get(pod, "spec")))
                return NULL;

        reported = pod_spec_decode_assigned(copy);
        return !reported || reported->refusal || pod_specs_same_resources(reported, spec)
                       ? pod_spec_unref(reported)
                       : reported;
}

json_t *reported_gates_read(const json_t *pod, const PodSpec *spec) {
        json_t *gates = spec->readiness_gates.count > 0 ? json_object() : NULL, *condition;
        size_t index;

        FOREACH_ITEM(gate, spec->readiness_gates)
                json_array_foreach(json_object_get(json_object_get(pod, "status"), "conditions"), index,
                                   condition)
                        if (streq(json_get_string(condition, "type"), *gate))
                                (void) json_object_set(gates, *gate, json_object_get(condition, "status"));
        return gates;
}
