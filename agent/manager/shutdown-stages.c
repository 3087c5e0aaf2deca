/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/shutdown-stages.h"

#include "api/pod/qos.h"

size_t shutdown_stage_of(const ShutdownStage *stages, size_t count, const PodSpec *spec) {
        int64_t priority = spec->priority.set ? spec->priority.value : pod_is_critical(spec) ? INT64_MAX : 0;
        size_t index = 0;

        assert(count > 0);

        while (index + 1 < count && stages[index + 1].priority <= priority)
                index++;
        return index;
}

int64_t shutdown_grace_seconds(const ShutdownStage *stage, const PodSpec *spec) {
        return MIN(stage->seconds, spec->grace_seconds);
}

usec_t shutdown_duration(const ShutdownStage *stages, size_t count) {
        int64_t seconds = 0;

        /* Capped at 68 years, so that a deadline can be made of it. */
        for (size_t i = 0; i < count; i++)
                seconds = MIN(seconds + CLAMP(stages[i].seconds, 0, INT32_MAX), INT32_MAX);
        return seconds * USEC_PER_SEC;
}
