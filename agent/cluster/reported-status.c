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
        const json_t *status = json_object_get(pod, "status");
        int r = 0;

        runs->count = 0;
        FOREACH_JSON(container, json_object_get(status, "initContainerStatuses"))
                r = r ?: add_run(runs, container);
        FOREACH_JSON(container, json_object_get(status, "containerStatuses"))
                r = r ?: add_run(runs, container);
        FOREACH_JSON(container, json_object_get(status, "ephemeralContainerStatuses"))
                r = r ?: add_run(runs, container);
        return r ?: json_array_size(json_object_get(status, "containerStatuses")) > 0;
}

static void copy_reported_resources(json_t *containers, const json_t *statuses) {
        FOREACH_JSON(container, containers)
                FOREACH_JSON(status, statuses)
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

        copy_reported_resources(json_object_get(body, "initContainers"),
                                json_object_get(status, "initContainerStatuses"));
        copy_reported_resources(json_object_get(body, "containers"),
                                json_object_get(status, "containerStatuses"));
        if (!copy || json_equal(body, json_object_get(pod, "spec")))
                return NULL;

        reported = pod_spec_decode_assigned(copy);
        return !reported || reported->refusal || pod_specs_same_resources(reported, spec)
                       ? pod_spec_unref(reported)
                       : reported;
}

json_t *reported_gates_read(const json_t *pod, const PodSpec *spec) {
        json_t *gates = spec->readiness_gates.count > 0 ? json_object() : NULL;

        FOREACH_ITEM(gate, spec->readiness_gates)
                FOREACH_JSON(condition, json_object_get(json_object_get(pod, "status"), "conditions"))
                        if (streq(json_get_string(condition, "type"), *gate))
                                (void) json_object_set(gates, *gate, json_object_get(condition, "status"));
        return gates;
}

static const char *const condition_types[REPORTED_CONDITIONS + 1] = {
        "DisruptionTarget",
        "PodReadyToStartContainers",
        "Initialized",
        "Ready",
        "ContainersReady",
        "PodScheduled",
        "PodResizePending",
        "PodResizeInProgress",
        "AllContainersRestarting",
        NULL,
};

ReportedStatus reported_status_read(const json_t *pod) {
        const json_t *status = json_object_get(pod, "status");
        int phase = text_index(phase_names, json_get_string(status, "phase"));
        ReportedStatus reported = {
                .phase = phase < 0 ? PHASE_PENDING : (Phase) phase,
                .has_start_time = json_get_string(status, "startTime"),
                .has_pod_ips = json_object_get(status, "podIPs"),
                .has_host_ips = json_object_get(status, "hostIPs"),
        };

        FOREACH_JSON(condition, json_object_get(status, "conditions")) {
                int type = text_index(condition_types, json_get_string(condition, "type"));

                if (type < 0)
                        continue;
                reported.conditions[type].present = true;
                reported.conditions[type].is_true = streq(json_get_string(condition, "status"), "True");
                reported.conditions[type].since = json_get_timestamp(condition, "lastTransitionTime");
        }
        return reported;
}

/* In a patch, a member that is left out stays as it was. */
static int clear_if_missing(json_t *object, const char *key) {
        return json_object_get(object, key) ? 0 : json_object_set_new(object, key, json_null());
}

static int patch_condition(json_t *condition, const ReportedStatus *reported, usec_t now_realtime) {
        int type = text_index(condition_types, json_get_string(condition, "type"));
        usec_t since = json_get_timestamp(condition, "lastTransitionTime");

        if (type >= 0 && reported->conditions[type].present) {
                if (reported->conditions[type].is_true ==
                    streq(json_get_string(condition, "status"), "True"))
                        since = reported->conditions[type].since ?: since;
                else if (since < reported->conditions[type].since)
                        since = now_realtime; /* the control plane changed it during an outage */
        }

        return json_object_set_new(condition, "lastTransitionTime", json_timestamp(since ?: now_realtime)) |
               clear_if_missing(condition, "reason") | clear_if_missing(condition, "message");
}

/* These lists merge by address, so without the directive an old one would stay. Older API servers take the
 * directive for an address if they have no such list yet. */
static int patch_addresses(json_t *status, const char *single, const char *list, bool is_reported,
                           bool clear) {
        if (json_object_get(status, list))
                return is_reported ? json_array_append_new(json_object_get(status, list),
                                                           json_pack("{s:s}", "$patch", "replace"))
                                   : 0;
        return clear ? clear_if_missing(status, single) | clear_if_missing(status, list) : 0;
}

/* Deletes the resize conditions that the new status no longer has. */
static int delete_resize_conditions(json_t *conditions, const ReportedStatus *reported) {
        bool is_stated[REPORTED_CONDITIONS] = {};

        int r = 0;

        FOREACH_JSON(condition, conditions) {
                int type = text_index(condition_types, json_get_string(condition, "type"));

                if (type >= 0)
                        is_stated[type] = true;
        }
        for (size_t type = 0; type < REPORTED_CONDITIONS; type++)
                if (startswith(condition_types[type], "PodResize") && reported->conditions[type].present &&
                    !is_stated[type])
                        r |= json_array_append_new(
                                conditions,
                                json_pack("{s:s, s:s}", "type", condition_types[type], "$patch", "delete"));
        return r;
}

json_t *status_patch(json_t *status, const ReportedStatus *reported, const char *uid, usec_t now_realtime) {
        _cleanup_json_ json_t *owned = status;
        bool is_over = text_index(phase_names, json_get_string(status, "phase")) >= PHASE_SUCCEEDED;

        int r = 0;

        FOREACH_JSON(condition, json_object_get(status, "conditions"))
                r |= patch_condition(condition, reported, now_realtime);
        r |= delete_resize_conditions(json_object_get(status, "conditions"), reported);
        r |= clear_if_missing(status, "reason") | clear_if_missing(status, "message");

        /* A finished pod keeps showing the address that it had. */
        r |= patch_addresses(status, "podIP", "podIPs", reported->has_pod_ips, /* clear= */ !is_over);
        r |= patch_addresses(status, "hostIP", "hostIPs", reported->has_host_ips, /* clear= */ false);

        (void) json_object_del(status, "qosClass"); /* the server sets it, and refuses any other */
        if (reported->has_start_time)
                (void) json_object_del(status, "startTime");
        return r < 0 ? NULL : json_pack("{s:{s:s}, s:O}", "metadata", "uid", uid, "status", status);
}

void status_set_generation(json_t *status, int64_t generation) {
        if (generation <= 0)
                return;
        (void) json_object_set_new(status, "observedGeneration", json_integer(generation));
        FOREACH_JSON(condition, json_object_get(status, "conditions"))
                (void) json_object_set_new(condition, "observedGeneration", json_integer(generation));
}
