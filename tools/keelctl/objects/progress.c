/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/objects/progress.h"

#include "base/file.h"
#include "keelctl/objects/pod-summary.h"

typedef enum ProgressState {
        PROGRESS_WAITING,
        PROGRESS_DONE,
        PROGRESS_FAILED,
} ProgressState;

typedef struct RolloutStatus {
        ProgressState state;
        FieldPath text; /* continues a sentence that starts with the object */
} RolloutStatus;

#define WAITING(...) ((RolloutStatus){ PROGRESS_WAITING, field_path(__VA_ARGS__) })
#define DONE(...) ((RolloutStatus){ PROGRESS_DONE, field_path(__VA_ARGS__) })
#define FAILED(...) ((RolloutStatus){ PROGRESS_FAILED, field_path(__VA_ARGS__) })

static RolloutStatus of_replicas(const json_t *object, Kind kind) {
        long long wanted = number_at(object, "spec.replicas"),
                  updated = number_at(object, "status.updatedReplicas"),
                  all = number_at(object, "status.replicas"),
                  available = number_at(object, "status.availableReplicas"),
                  terminating = number_at(object, "status.terminatingReplicas");
        long long to_update =
                kind == KIND_REPLICA_SET || streq(text_at(object, "spec.updateStrategy.type"), "OnDelete")
                        ? 0
                        : wanted - number_at(object, "spec.updateStrategy.rollingUpdate.partition");

        if (streq(text_at(object_condition(object, "Progressing"), "reason"), "ProgressDeadlineExceeded"))
                return FAILED("exceeded its progress deadline");
        if (json_is_true(at(object, "spec.paused")))
                return DONE("is paused");
        if (updated < to_update)
                return WAITING("has updated %lli of %lli pods", updated, to_update);
        if (all > wanted || terminating > 0)
                return WAITING("waits for %lli of its pods to stop", MAX(all - wanted, 0) + terminating);
        if (available < wanted)
                return WAITING("has %lli of %lli pods available", available, wanted);
        return DONE("successfully rolled out");
}

static RolloutStatus of_daemon_set(const json_t *object) {
        long long wanted = number_at(object, "status.desiredNumberScheduled");

        if (number_at(object, "status.updatedNumberScheduled") < wanted &&
            !streq(text_at(object, "spec.updateStrategy.type"), "OnDelete"))
                return WAITING("has not updated its pod yet");
        if (number_at(object, "status.numberAvailable") < wanted)
                return WAITING("has no available pod yet");
        return wanted > 0 ? DONE("successfully rolled out") : DONE("has no pod on this node");
}

static RolloutStatus of_job(const json_t *job) {
        if (object_condition_holds(job, "Failed"))
                return FAILED("has failed: %s", text_at(object_condition(job, "Failed"), "reason"));
        if (object_condition_holds(job, "Suspended"))
                return DONE("is suspended");
        return object_condition_holds(job, "Complete") ? DONE("is complete") : WAITING("has not finished");
}

/* An edit that cannot start leaves the old pod ready, with a message. */
static RolloutStatus of_pod(const json_t *pod) {
        const PodSummary summary = pod_summarize(pod);
        const char *phase = text_at(pod, "status.phase");

        if (streq(phase, "Succeeded") && !at(pod, "metadata.deletionTimestamp"))
                return DONE("has succeeded");
        if (streq(phase, "Failed") && !at(pod, "metadata.deletionTimestamp"))
                return FAILED("has failed: %s", summary.message ?: summary.status);
        if (object_condition(pod, "PodResizeInProgress"))
                return WAITING("is being resized");
        if (object_condition_holds(pod, "Ready") && !summary.message &&
            !at(pod, "metadata.deletionTimestamp"))
                return DONE("is ready");
        return WAITING("is not ready: %s", summary.message ?: summary.status);
}

static RolloutStatus status_of(const json_t *object, Kind kind) {
        switch (kind) {
        case KIND_POD:
                return of_pod(object);
        case KIND_JOB:
                return of_job(object);
        case KIND_DAEMON_SET:
                return of_daemon_set(object);
        case KIND_SERVICE:
                if (at(object, "status.message"))
                        return FAILED("does not work: %s", text_at(object, "status.message"));
                return json_is_true(at(object, "status.synced")) ? DONE("is ready")
                                                                 : WAITING("waits for its rules");
        default:
                return of_replicas(object, kind);
        }
}

/* What is wrong with one of the workload's pods, or "". */
static FieldPath find_cause(const Arguments *arguments, const json_t *workload) {
        _cleanup_json_ json_t *pods = object_fetch_pods(arguments, workload);

        FOREACH_JSON(pod, pods) {
                const PodSummary summary = pod_summarize(pod);

                if (summary.message && !startswith(summary.message, "waiting for its turn"))
                        return field_path("; pod %s: %s", text_at(pod, "metadata.name"), summary.message);
        }
        return (FieldPath){};
}

/* The old pod stays ready while the images of its edit are fetched. */
static bool has_pending_edit(const Arguments *arguments, const ObjectName *name) {
        _cleanup_json_ json_t *details = client_get(
                arguments, client_object_route(KIND_POD, name->namespace, name->name, ROUTE_POD_DETAILS));

        return json_is_true(at(details, "hasPendingEdit"));
}

int progress_wait(const Arguments *arguments, const ObjectName *name, usec_t since, FILE *out) {
        const FieldPath label = object_label(name->kind, name->name);
        FilePath last = {};

        for (;;) {
                _cleanup_json_ json_t *list = client_list(arguments, name->kind, NULL);
                const json_t *object = list_find(list, name);
                RolloutStatus status = object ? status_of(object, name->kind)
                                              : WAITING("is not in force; see: keelctl status");
                FilePath line;

                if (!list)
                        return EXIT_FAILURE;
                if (name->kind == KIND_POD && status.state == PROGRESS_DONE &&
                    has_pending_edit(arguments, name))
                        status = WAITING("is about to be replaced");

                line = file_path("%s %s%s", label.text, status.text.text,
                                 object && status.state != PROGRESS_DONE && kind_is_workload(name->kind)
                                         ? find_cause(arguments, object).text
                                         : "");
                if (status.state == PROGRESS_FAILED)
                        return complain(EXIT_FAILURE, "%s", line.text);
                if (!streq(line.text, last.text))
                        say_to(out, "%s", line.text);
                (void) fflush(out);
                last = line;

                if (status.state == PROGRESS_DONE)
                        return EXIT_SUCCESS;
                if (!client_keep_waiting(arguments, since))
                        return complain(EXIT_FAILURE, "timed out: %s", line.text);
        }
}
