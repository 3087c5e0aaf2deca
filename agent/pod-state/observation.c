/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/observation.h"

#include "base/text.h"

/* The newest run of this name with an attempt below the given one. A NULL name stands for the sandbox. */
static const RuntimeContainer *newest_below(const RuntimeContainers *listing, const char *name,
                                            int64_t attempt) {
        const RuntimeContainer *newest = NULL;

        FOREACH_ITEM(listed, *listing)
                if (streq(listed->name, name) && listed->attempt < attempt &&
                    (!newest || listed->attempt > newest->attempt))
                        newest = listed;
        return newest;
}

static const RuntimeContainer *find(const RuntimeContainers *listing, const char *id) {
        FOREACH_ITEM(listed, *listing)
                if (streq(listed->id, id))
                        return listed;
        return NULL;
}

static int run_from_listing(Run *run, const RuntimeContainer *listed) {
        run_done(run);
        if (text_replace(&run->id, listed->id) < 0)
                return -ENOMEM;
        run->attempt = listed->attempt;
        run->state = listed->state;
        return 0;
}

static void update_run(Run *run, const RuntimeContainer *listed) {
        if (run->state != listed->state && !run->exit_was_lost) {
                run->state = listed->state;
                run->has_status = false;
                run->refresh = (Backoff){};
        }
}

static int observe_sandbox(PodState *pod, const RuntimeContainers *listing) {
        const RuntimeContainer *newest = newest_below(listing, NULL, INT64_MAX);

        if (!newest)
                run_done(&pod->sandbox);
        else if (streq(pod->sandbox.id, newest->id))
                update_run(&pod->sandbox, newest);
        else {
                /* An earlier agent made this sandbox, or a call whose answer was lost. */
                pod_leave_sandbox(pod);
                return run_from_listing(&pod->sandbox, newest);
        }
        return 0;
}

/* A run that the runtime no longer lists stays in the state, or a run-once container would run again. */
static void observe_run(const PodState *pod, Run *run, const RuntimeContainers *listing,
                        usec_t now_realtime) {
        const RuntimeContainer *listed = find(listing, run->id);

        if (listed) {
                update_run(run, listed);
                run->in_old_sandbox = !streq(listed->sandbox_id, pod->sandbox.id);
        } else if (run->state != RUN_NONE)
                run_mark_missing(run, now_realtime);
}

static int observe_container(const PodState *pod, ContainerState *container,
                             const RuntimeContainers *listing, usec_t now_realtime) {
        const RuntimeContainer *newest = newest_below(listing, container->spec->name, INT64_MAX), *before;
        int r = 0;

        if (newest &&
            (container->current.state == RUN_NONE || newest->attempt > container->current.attempt)) {
                if (container->current.state != RUN_NONE) {
                        run_done(&container->previous);
                        container->previous = container->current;
                }
                container->current = (Run){};
                r = run_from_listing(&container->current, newest);
        }

        before = newest_below(listing, container->spec->name, container->current.attempt);
        if (r >= 0 && before &&
            (container->previous.state == RUN_NONE || before->attempt > container->previous.attempt))
                r = run_from_listing(&container->previous, before);

        observe_run(pod, &container->current, listing, now_realtime);
        observe_run(pod, &container->previous, listing, now_realtime);
        return r;
}

static bool is_kept_run(const PodState *pod, const RuntimeContainer *listed) {
        FOREACH_ITEM(container, pod->containers)
                if (streq(container->current.id, listed->id) ||
                    (streq(container->previous.id, listed->id) &&
                     (listed->state != RUN_RUNNING || container->previous.exit_was_lost)))
                        return true;
        return false;
}

static bool is_kept(const PodState *pod, const RuntimeContainers *listing, const RuntimeContainer *listed) {
        if (listed->name)
                return is_kept_run(pod, listed);
        if (streq(listed->id, pod->sandbox.id))
                return true;

        FOREACH_ITEM(inside, *listing)
                if (listed->state != RUN_RUNNING && streq(inside->sandbox_id, listed->id) &&
                    is_kept_run(pod, inside))
                        return true;
        return false;
}

int pod_state_observe(PodState *pod, const RuntimeContainers *listing, usec_t now_realtime) {
        int r = pod->discarding ? 0 : observe_sandbox(pod, listing);

        FOREACH_ITEM(container, pod->containers)
                if (r >= 0 && !pod->discarding)
                        r = observe_container(pod, container, listing, now_realtime);
        if (r < 0)
                return r;

        pod_state_clear_garbage(pod);
        FOREACH_ITEM(listed, *listing) {
                Run unwanted = {};

                /* Removing a sandbox removes its containers. */
                if (pod->discarding ? listed->name != NULL : is_kept(pod, listing, listed))
                        continue;
                if (run_from_listing(&unwanted, listed) < 0)
                        return -ENOMEM;
                pod_state_discard(pod, &unwanted, /* is_sandbox= */ !listed->name);
        }

        pod->has_node_state = pod->has_node_state || listing->count > 0;

        return 0;
}
