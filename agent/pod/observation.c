/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/observation.h"

#include "base/text.h"

/* Of the sandboxes if name is NULL. */
static const Sighting *newest_below(const Sightings *sightings, const char *name, int64_t attempt) {
        const Sighting *newest = NULL;

        FOREACH_ITEM(sighting, *sightings)
                if (streq(sighting->name, name) && sighting->attempt < attempt &&
                    (!newest || sighting->attempt > newest->attempt))
                        newest = sighting;
        return newest;
}

static const Sighting *find(const Sightings *sightings, const char *id) {
        FOREACH_ITEM(sighting, *sightings)
                if (streq(sighting->id, id))
                        return sighting;
        return NULL;
}

static int start_run(Run *run, const Sighting *sighting) {
        run_done(run);
        if (text_replace(&run->id, sighting->id) < 0)
                return -ENOMEM;
        run->attempt = sighting->attempt;
        run->state = sighting->state;
        return 0;
}

static void update_run(Run *run, const Sighting *sighting) {
        if (run->state != sighting->state && !run->exit_was_lost) {
                run->state = sighting->state;
                run->detailed = false;
                run->refresh = (Backoff){};
        }
}

/* One that was made by a call whose answer was lost, say. */
static int take_sandbox(PodState *pod, const Sighting *sighting) {
        pod_leave_sandbox(pod);
        return start_run(&pod->sandbox, sighting);
}

static int observe_sandbox(PodState *pod, const Sightings *sightings) {
        const Sighting *newest = newest_below(sightings, NULL, INT64_MAX);

        if (!newest)
                run_done(&pod->sandbox);
        else if (streq(pod->sandbox.id, newest->id))
                update_run(&pod->sandbox, newest);
        else
                return take_sandbox(pod, newest);
        return 0;
}

/* A run that vanished is remembered, or a container that must run once would run again. */
static void observe_run(const PodState *pod, Run *run, const Sightings *sightings, usec_t now_realtime) {
        const Sighting *sighting = find(sightings, run->id);

        if (sighting) {
                update_run(run, sighting);
                run->in_old_sandbox = !streq(sighting->sandbox_id, pod->sandbox.id);
        } else if (run->state != RUN_NONE)
                run_note_vanished(run, now_realtime);
}

static int observe_container(const PodState *pod, ContainerState *container, const Sightings *sightings,
                             usec_t now_realtime) {
        const Sighting *newest = newest_below(sightings, container->spec->name, INT64_MAX), *before;
        int r = 0;

        if (newest &&
            (container->current.state == RUN_NONE || newest->attempt > container->current.attempt)) {
                if (container->current.state != RUN_NONE) {
                        run_done(&container->previous);
                        container->previous = container->current;
                }
                container->current = (Run){};
                r = start_run(&container->current, newest);
        }

        before = newest_below(sightings, container->spec->name, container->current.attempt);
        if (r >= 0 && before &&
            (container->previous.state == RUN_NONE || before->attempt > container->previous.attempt))
                r = start_run(&container->previous, before);

        observe_run(pod, &container->current, sightings, now_realtime);
        observe_run(pod, &container->previous, sightings, now_realtime);
        return r;
}

static bool is_kept_run(const PodState *pod, const Sighting *sighting) {
        FOREACH_ITEM(container, pod->containers)
                if (streq(container->current.id, sighting->id) ||
                    (streq(container->previous.id, sighting->id) &&
                     (sighting->state != RUN_RUNNING || container->previous.exit_was_lost)))
                        return true;
        return false;
}

static bool is_kept(const PodState *pod, const Sightings *sightings, const Sighting *sighting) {
        if (sighting->name)
                return is_kept_run(pod, sighting);
        if (streq(sighting->id, pod->sandbox.id))
                return true;

        FOREACH_ITEM(inside, *sightings)
                if (sighting->state != RUN_RUNNING && streq(inside->sandbox_id, sighting->id) &&
                    is_kept_run(pod, inside))
                        return true;
        return false;
}

int pod_state_observe(PodState *pod, const Sightings *sightings, usec_t now_realtime) {
        int r = pod->discarding ? 0 : observe_sandbox(pod, sightings);

        FOREACH_ITEM(container, pod->containers)
                if (r >= 0 && !pod->discarding)
                        r = observe_container(pod, container, sightings, now_realtime);
        if (r < 0)
                return r;

        pod_state_clear_leftovers(pod);
        FOREACH_ITEM(sighting, *sightings) {
                Run unwanted = {};

                /* Removing a sandbox removes its containers. */
                if (pod->discarding ? sighting->name != NULL : is_kept(pod, sightings, sighting))
                        continue;
                if (start_run(&unwanted, sighting) < 0)
                        return -ENOMEM;
                pod_state_discard(pod, &unwanted, /* is_sandbox= */ !sighting->name);
        }

        pod->engaged = pod->engaged || sightings->count > 0;

        return 0;
}
