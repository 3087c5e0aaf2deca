/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "manager/shutdown.h"

#include <inttypes.h>

#include "base/log.h"
#include "manager/internal.h"
#include "manager/shutdown-stages.h"
#include "node/inhibitor.h"

/* The wait after the last stage, for the final kills to take effect and the statuses to be reported. */
#define SETTLE_TIMEOUT_USEC (3 * USEC_PER_SEC)
#define SETTLE_POLL_USEC (50 * USEC_PER_MSEC)

typedef enum ShutdownState {
        SHUTDOWN_NONE,
        SHUTDOWN_STOPPING,
        SHUTDOWN_SETTLING,
        SHUTDOWN_RELEASED,  /* the inhibitor lock is released */
        SHUTDOWN_CANCELLED, /* a reload that came meanwhile is yet to be applied */
} ShutdownState;

struct NodeShutdown {
        PodManager *manager;
        ARRAY(ShutdownStage) stages;
        Inhibitor *inhibitor; /* NULL without stages */

        ShutdownState state;
        size_t stage;
        usec_t stage_began;
        usec_t deadline; /* of the stage, or of settling */
        Timer timer;
};

static bool is_in_stage(const NodeShutdown *shutdown, const Pod *pod) {
        return shutdown_stage_of(shutdown->stages.items, shutdown->stages.count, pod->record.spec) ==
               shutdown->stage;
}

/* A pod's volumes must be unmounted before a later stage stops their driver. */
static size_t count_unstopped(const NodeShutdown *shutdown) {
        size_t count = 0;

        FOREACH_POD(pod, &shutdown->manager->pods)
                count += is_in_stage(shutdown, pod) && !pod->state.removed &&
                         (!pod_has_stopped(&pod->state) || pod->state.volumes.csi != CSI_VOLUMES_NONE);
        return count;
}

static bool has_settled(const NodeShutdown *shutdown) {
        FOREACH_POD(pod, &shutdown->manager->pods) {
                const ApiPodStatus *api = pod_source_status(pod).api;

                if (!pod->state.removed && (!pod_has_stopped(&pod->state) || (api && !api->is_terminal)))
                        return false;
        }
        return true;
}

static void enter_stage(NodeShutdown *shutdown, size_t index) {
        const ShutdownStage *stage;
        size_t count;

        if (index >= shutdown->stages.count) {
                shutdown->state = SHUTDOWN_SETTLING;
                shutdown->deadline = clock_monotonic() + SETTLE_TIMEOUT_USEC;
                return;
        }

        stage = &shutdown->stages.items[index];
        shutdown->state = SHUTDOWN_STOPPING;
        shutdown->stage_began = clock_monotonic();
        shutdown->stage = index;
        shutdown->deadline = clock_monotonic() + shutdown_duration(stage, 1);

        count = count_unstopped(shutdown);
        if (count > 0)
                log_info("Stopping %zu pod%s in the shutdown stage for priority %" PRIi64 ", within %" PRIi64
                         " s.",
                         count, count == 1 ? "" : "s", stage->priority, stage->seconds);

        /* This includes pods with nothing running, which could be about to start. */
        FOREACH_POD(pod, &shutdown->manager->pods)
                if (is_in_stage(shutdown, pod) && !pod->state.removed &&
                    !(pod_is_terminal(&pod->state) && pod_has_stopped(&pod->state)))
                        pod_shut_down(pod, shutdown_grace_seconds(stage, pod->record.spec));
}

static void advance(void *userdata) {
        NodeShutdown *shutdown = userdata;

        switch (shutdown->state) {
        case SHUTDOWN_STOPPING:
                if ((count_unstopped(shutdown) > 0 ||
                     csi_manager_is_unstaging(shutdown->manager->context.csi, shutdown->stage_began)) &&
                    clock_monotonic() < shutdown->deadline)
                        timer_set(&shutdown->timer, shutdown->deadline);
                else {
                        enter_stage(shutdown, shutdown->stage + 1);
                        timer_set(&shutdown->timer, 0);
                }
                break;
        case SHUTDOWN_SETTLING:
                if (!has_settled(shutdown) && clock_monotonic() < shutdown->deadline)
                        timer_set_after(&shutdown->timer, SETTLE_POLL_USEC);
                else {
                        log_info("Letting the shutdown go ahead.");
                        shutdown->state = SHUTDOWN_RELEASED;
                        inhibitor_release(shutdown->inhibitor);
                }
                break;
        case SHUTDOWN_CANCELLED:
                shutdown->state = SHUTDOWN_NONE;
                (void) node_shutdown_configure(shutdown);
                break;
        case SHUTDOWN_NONE:
        case SHUTDOWN_RELEASED:
                break;
        }
}

static void on_pod_change(void *userdata) {
        NodeShutdown *shutdown = userdata;

        if (shutdown->state == SHUTDOWN_STOPPING)
                timer_set(&shutdown->timer, 0);
}

static void on_shutting_down(void *userdata, bool shutting_down) {
        NodeShutdown *shutdown = userdata;
        const Event event = {
                .type = EVENT_NORMAL,
                .reason = "Shutdown",
                .message = shutting_down ? "Shutdown manager detected shutdown event"
                                         : "Shutdown manager detected shutdown cancellation",
        };

        log_info("%s", shutting_down ? "The node is shutting down." : "The shutdown was cancelled.");
        node_event(shutdown->manager->node, &event);
        shutdown->manager->node->shutting_down = shutting_down;
        node_changed(shutdown->manager->node);
        pod_manager_reconcile_soon(shutdown->manager);

        if (shutting_down)
                enter_stage(shutdown, 0);
        else
                shutdown->state = SHUTDOWN_CANCELLED;
        timer_set(&shutdown->timer, 0);
}

int node_shutdown_configure(NodeShutdown *shutdown) {
        const Node *node = shutdown->manager->node;
        size_t count = node->config->shutdown_stages.count;
        _cleanup_free_ ShutdownStage *stages = NULL;

        if (shutdown->state != SHUTDOWN_NONE)
                return 0;
        if (count == 0) {
                shutdown->inhibitor = inhibitor_free(shutdown->inhibitor);
                return 0;
        }

        stages = calloc(count, sizeof(ShutdownStage));
        if (stages && !shutdown->inhibitor)
                shutdown->inhibitor =
                        inhibitor_new(node->event, LOGIND_DROP_IN_DIRECTORY, on_shutting_down, shutdown);
        if (!stages || !shutdown->inhibitor)
                return log_oom();

        memcpy(stages, node->config->shutdown_stages.items, count * sizeof(ShutdownStage));
        free(shutdown->stages.items);
        shutdown->stages.items = TAKE_PTR(stages);
        shutdown->stages.count = count;
        inhibitor_require(shutdown->inhibitor, shutdown_duration(shutdown->stages.items, count));
        return 0;
}

NodeShutdown *node_shutdown_free(NodeShutdown *shutdown) {
        if (!shutdown)
                return NULL;

        shutdown->manager->on_pod_change = NULL;
        inhibitor_free(shutdown->inhibitor);
        timer_done(&shutdown->timer);
        free(shutdown->stages.items);
        return mfree(shutdown);
}

NodeShutdown *node_shutdown_new(PodManager *manager) {
        NodeShutdown *shutdown = NEW(NodeShutdown, .manager = manager);

        if (!shutdown)
                return NULL;
        if (timer_init(&shutdown->timer, manager->node->event, advance, shutdown) < 0)
                return node_shutdown_free(shutdown);

        manager->on_pod_change = on_pod_change;
        manager->shutdown = shutdown;
        return shutdown;
}
