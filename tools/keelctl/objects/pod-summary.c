/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/objects/pod-summary.h"

#include "keelctl/json-path.h"

/* The reason that a container is not running, unless it is just waiting for its turn. */
static const char *failure_reason(const json_t *status) {
        const char *reason =
                json_get_string(at(status, "state.waiting") ?: at(status, "state.terminated"), "reason");

        return TEXT_IN(reason, "PodInitializing", "ContainerCreating", "Completed") ? NULL : reason;
}

static void count(PodSummary *summary, const json_t *status, bool serves) {
        summary->containers += serves;
        summary->ready += serves && json_is_true(at(status, "ready"));
        summary->restarts += number_at(status, "restartCount");
        summary->message = summary->message ?: json_string_value(at(status, "state.waiting.message"));
}

static bool is_initialized(const json_t *pod) {
        FOREACH_JSON(condition, at(pod, "status.conditions"))
                if (streq(text_at(condition, "type"), "Initialized"))
                        return streq(text_at(condition, "status"), "True");
        return true;
}

PodSummary pod_summarize(const json_t *pod) {
        const json_t *init_specs = at(pod, "spec.initContainers"), *status;
        const char *phase = text_at(pod, "status.phase"), *init_failure = NULL, *word = NULL;
        PodSummary summary = { .message = json_string_value(at(pod, "status.message")) };
        size_t index, init_done = 0;

        json_array_foreach(at(pod, "status.initContainerStatuses"), index, status) {
                count(&summary, status, at(json_array_get(init_specs, index), "restartPolicy"));
                init_done += json_is_true(at(status, "ready"));
                init_failure = init_failure ?: failure_reason(status);
        }
        json_array_foreach(at(pod, "status.containerStatuses"), index, status) {
                count(&summary, status, true);
                word = word ?: failure_reason(status);
        }
        summary.containers = summary.containers ?: (unsigned) json_array_size(at(pod, "spec.containers"));

        if (at(pod, "metadata.deletionTimestamp"))
                word = "Terminating";
        else if (at(pod, "status.reason"))
                word = text_at(pod, "status.reason");
        else if (!streq(phase, "Unknown") && !is_initialized(pod)) {
                if (init_failure)
                        (void) TEXT_FORMAT(summary.status, "Init:%s", init_failure);
                else
                        (void) TEXT_FORMAT(summary.status, "Init:%zu/%zu", init_done,
                                           json_array_size(init_specs));
                return summary;
        } else if (!word)
                word = streq(phase, "Succeeded") ? "Completed"
                       : streq(phase, "Pending") ? "ContainerCreating"
                                                 : phase;

        (void) TEXT_FORMAT(summary.status, "%s", word);
        return summary;
}
