/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cluster/status-patch.h"

static const char *const condition_types[REPORTED_CONDITIONS + 1] = {
        "DisruptionTarget", "PodReadyToStartContainers", "Initialized",         "Ready", "ContainersReady",
        "PodScheduled",     "PodResizePending",          "PodResizeInProgress", NULL,
};

ReportedStatus reported_status_read(const json_t *pod) {
        const json_t *status = json_object_get(pod, "status"), *condition;
        int phase = text_index(phase_names, json_get_string(status, "phase"));
        ReportedStatus reported = {
                .phase = phase < 0 ? PHASE_PENDING : (Phase) phase,
                .has_start_time = json_get_string(status, "startTime"),
        };
        size_t index;

        json_array_foreach(json_object_get(status, "conditions"), index, condition) {
                int type = text_index(condition_types, json_get_string(condition, "type"));

                if (type < 0)
                        continue;
                reported.conditions[type].present = true;
                reported.conditions[type].holds = streq(json_get_string(condition, "status"), "True");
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
                if (reported->conditions[type].holds == streq(json_get_string(condition, "status"), "True"))
                        since = reported->conditions[type].since ?: since;
                else if (since < reported->conditions[type].since)
                        since = now_realtime; /* the control plane overruled it while the node was away */
        }

        return json_object_set_new(condition, "lastTransitionTime", json_timestamp(since ?: now_realtime)) |
               clear_if_missing(condition, "reason") | clear_if_missing(condition, "message");
}

/* These lists merge by address, so without the directive an old one would stay. */
static int patch_addresses(json_t *status, const char *single, const char *list, bool clear) {
        if (json_object_get(status, list))
                return json_array_append_new(json_object_get(status, list),
                                             json_pack("{s:s}", "$patch", "replace"));
        return clear ? clear_if_missing(status, single) | clear_if_missing(status, list) : 0;
}

/* The conditions of a resize go when it is over. */
static int delete_passed(json_t *conditions, const ReportedStatus *reported) {
        bool is_stated[REPORTED_CONDITIONS] = {};
        const json_t *condition;
        size_t index;
        int r = 0;

        json_array_foreach(conditions, index, condition) {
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
        json_t *condition;
        size_t index;
        int r = 0;

        json_array_foreach(json_object_get(status, "conditions"), index, condition)
                r |= patch_condition(condition, reported, now_realtime);
        r |= delete_passed(json_object_get(status, "conditions"), reported);
        r |= clear_if_missing(status, "reason") | clear_if_missing(status, "message");

        /* A pod that is over goes on showing the address that it had. */
        r |= patch_addresses(status, "podIP", "podIPs", /* clear= */ !is_over);
        r |= patch_addresses(status, "hostIP", "hostIPs", /* clear= */ false);

        (void) json_object_del(status, "qosClass"); /* the server's, and it refuses any other */
        if (reported->has_start_time)
                (void) json_object_del(status, "startTime");
        return r < 0 ? NULL : json_pack("{s:{s:s}, s:O}", "metadata", "uid", uid, "status", status);
}

void status_set_generation(json_t *status, int64_t generation) {
        json_t *condition;
        size_t index;

        if (generation <= 0)
                return;
        (void) json_object_set_new(status, "observedGeneration", json_integer(generation));
        json_array_foreach(json_object_get(status, "conditions"), index, condition)
                (void) json_object_set_new(condition, "observedGeneration", json_integer(generation));
}
