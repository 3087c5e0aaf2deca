/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the planner against a pretend runtime, in which calls end in any order, fail or lose their answers,
 * and things die. What each step does to the state mirrors agent/pod/worker.c and agent/pod/step-*.c. */
#include "helpers.h"
#include "pod-state/observation.h"
#include "pod-state/plan.h"

#define SEC USEC_PER_SEC
#define SEEDS 3000
#define CONTAINERS_MAX 4

/* Its id is its index among the things that exist or once did. */
typedef struct Thing {
        char id[8];
        const ContainerSpec *spec; /* NULL for a sandbox */
        struct Thing *sandbox;
        uint32_t attempt;
        RunState state; /* RUN_NONE once it is removed */
        int exit_code;
        bool condemned;
} Thing;

typedef struct Node {
        unsigned seed, random;
        bool calm; /* nothing goes wrong any more */
        PodState pod;
        PlanInputs inputs;
        bool gone, was_over;

        Step calls[2 * CONTAINERS_MAX + 1];
        size_t n_calls, n_things;
        Thing things[512];
        bool must_not_start[CONTAINERS_MAX];
} Node;

#define require(node, condition) \
        ((condition) ? (void) 0 : expect_int(AT("seed %u: %s", (node)->seed, #condition), false, true))
#define THINGS(node) ((ARRAY(Thing)){ (node)->things, (node)->n_things })

static unsigned roll(Node *node, size_t sides) {
        node->random = node->random * 1664525 + 1013904223;
        return (node->random >> 16) % sides;
}

static Thing *find(Node *node, const char *id) {
        return &node->things[strtoul(id, NULL, 10)];
}

static Thing *add(Node *node, Thing new) {
        FOREACH_ITEM(thing, THINGS(node))
                require(node, thing->state == RUN_NONE || thing->spec != new.spec ||
                                      thing->attempt != new.attempt);
        require(node, node->n_things < ELEMENTSOF(node->things));
        (void) TEXT_FORMAT(new.id, "%zu", node->n_things);
        node->things[node->n_things] = new;
        return &node->things[node->n_things++];
}

/* The process ends, and its pidfd tells the agent. */
static void end(Node *node, Thing *thing, int exit_code) {
        if (thing->state != RUN_RUNNING)
                return;
        thing->state = RUN_EXITED;
        thing->exit_code = exit_code;
        if (streq(node->pod.sandbox.id, thing->id))
                node->pod.sandbox.refresh.until = 0;
        FOREACH_ITEM(container, node->pod.containers)
                if (streq(container->current.id, thing->id))
                        container->current.refresh.until = 0;
}

static void take_down(Node *node, const Thing *target, bool remove) {
        FOREACH_ITEM(thing, THINGS(node))
                if (!target || thing == target || thing->sandbox == target) {
                        end(node, thing, 137);
                        thing->state = remove ? RUN_NONE : thing->state;
                }
}

static void start(Node *node, Thing *thing, size_t index) {
        const PodSpec *spec = node->pod.spec;

        FOREACH_ITEM(earlier, spec->containers) {
                bool succeeded_here = false;

                FOREACH_ITEM(other, THINGS(node))
                        succeeded_here |= other->spec == earlier && other->sandbox == thing->sandbox &&
                                          other->exit_code == 0;
                require(node, earlier >= thing->spec || earlier->kind != CONTAINER_INIT || succeeded_here);
        }
        require(node, !node->must_not_start[index]);
        node->must_not_start[index] =
                spec->restart_policy == RESTART_NEVER && thing->spec->kind != CONTAINER_SIDECAR;
        thing->state = RUN_RUNNING;
}

static void refresh(Node *node, Run *run) {
        const Thing *thing = find(node, run->id);

        if (thing->state == RUN_NONE) {
                run_mark_missing(run, node->inputs.now);
                return;
        }
        run->state = thing->state;
        run->exit_code = thing->exit_code;
        run->finished = node->inputs.now;
        run->has_status = true;
        run->refresh.until = USEC_INFINITY;
}

static void observe(Node *node) {
        RuntimeContainer items[ELEMENTSOF(node->things)];
        RuntimeContainers seen = { items };

        FOREACH_ITEM(t, THINGS(node))
                if (t->state != RUN_NONE)
                        items[seen.count++] =
                                (RuntimeContainer){ t->id, t->spec ? t->spec->name : NULL,
                                                    t->spec ? t->sandbox->id : NULL, t->attempt, t->state };
        require(node, pod_state_observe(&node->pod, &seen, node->inputs.now) == 0);
}

static void run_sandbox(Node *node, PodState *pod, bool answered) {
        const Thing *thing =
                add(node, (Thing){ .attempt = pod_next_sandbox_attempt(pod), .state = RUN_RUNNING });

        if (answered)
                pod_state_add_sandbox(pod, strdup(thing->id), node->inputs.now);
}

static void finish_pod_step(Node *node, PodState *pod, Action action, bool done, bool answered) {
        if (done && action == ACTION_RUN_SANDBOX)
                run_sandbox(node, pod, answered);
        if (done && action == ACTION_STOP_SANDBOX)
                take_down(node, find(node, pod->sandbox.id), /* remove= */ false);
        if (done && action == ACTION_REMOVE_GARBAGE)
                take_down(node, find(node, pod->garbage.items[pod->garbage.count - 1].id), true);
        pod->busy = false;

        if (action == ACTION_REMOVE_GARBAGE && (answered || !pod->discarding))
                free(pod->garbage.items[--pod->garbage.count].id);
        else if (!answered && action != ACTION_UNMOUNT_VOLUMES) {
                pod->stale = true;
                backoff_extend(&pod->retry, node->inputs.now, SEC, 30 * SEC);
        } else if (action == ACTION_OBSERVE)
                observe(node);
        else if (action == ACTION_PREPARE_FILES)
                pod->volumes.setup = SETUP_READY;
        else if (action == ACTION_APPLY_CGROUP)
                pod->cgroup = SETUP_READY;
        else if (action == ACTION_REFRESH_SANDBOX || action == ACTION_STOP_SANDBOX) {
                refresh(node, &pod->sandbox);
                pod->sandbox_stopped |= action == ACTION_STOP_SANDBOX;
        } else if (action == ACTION_REMOVE_CGROUP) {
                pod->cgroup = SETUP_ABSENT;
                setup_invalidate(&pod->volumes.setup);
                node->inputs.is_outside_tree = false;
        } else if (action == ACTION_REMOVE_VOLUMES)
                pod->volumes.setup = SETUP_ABSENT;
        else if (action == ACTION_REMOVE_FILES)
                pod->has_node_state = false;
}

/* False if the container failed to start. */
static bool finish_container_step(Node *node, const Step *step, bool done, bool answered) {
        ContainerState *container = &node->pod.containers.items[step->container];
        usec_t now = node->inputs.now;
        Run *run = &container->current;

        if (step->action == ACTION_FETCH_IMAGE) {
                container->fetching = false;
                return container->has_image = answered;
        }

        container->activity = CONTAINER_IDLE;
        if (step->action == ACTION_CREATE_CONTAINER) {
                Thing new = { "",
                              container->spec,
                              find(node, node->pod.sandbox.id),
                              run->state == RUN_NONE ? 0 : run->attempt + 1,
                              RUN_CREATED,
                              -1 };
                const Thing *thing = done && new.sandbox->state == RUN_RUNNING ? add(node, new) : NULL;

                if (thing && answered)
                        container_add_run(&node->pod, container, strdup(thing->id), thing->attempt);
                node->pod.stale |= !thing || !answered;
                return thing && answered;
        }
        if (step->action == ACTION_START_CONTAINER) {
                Thing *thing = find(node, run->id);

                done = done && thing->state == RUN_CREATED && thing->sandbox->state == RUN_RUNNING;
                if (done)
                        start(node, thing, step->container);
                if (container->spec->post_start.type != HANDLER_NONE)
                        run->post_start = HOOK_DUE;
                run->has_status = false;
                run->refresh = (Backoff){};
                if (done && answered) {
                        container->failure = (Backoff){};
                        container->waiting_reason = NULL;
                }
                return done && answered;
        }
        if (step->action == ACTION_STOP_CONTAINER) {
                if (done)
                        end(node, find(node, run->id), 143);
                run->refresh = (Backoff){};
                backoff_extend(&container->failure, now, SEC, 10 * SEC);
                return true;
        }

        run = step->until ? &container->previous : run;
        if (!answered) {
                backoff_extend(&run->refresh, now, SEC / 50, 2 * SEC);
                return true;
        }
        refresh(node, run);
        if (run == &container->current && run->state == RUN_EXITED)
                container_record_exit(container, now, now);
        node->must_not_start[step->container] |= container->spec->kind == CONTAINER_REGULAR &&
                                                 node->pod.spec->restart_policy != RESTART_ALWAYS &&
                                                 run->state == RUN_EXITED && run->exit_code == 0 &&
                                                 !find(node, run->id)->condemned;
        return true;
}

static void finish_call(Node *node) {
        Step *slot = &node->calls[roll(node, node->n_calls)], step = *slot;
        unsigned luck = node->calm ? 2 : roll(node, 12); /* 0 fails, 1 works but seems to fail */
        ContainerState *container = &node->pod.containers.items[step.container];

        *slot = node->calls[--node->n_calls];
        if (step.action < ACTION_FETCH_IMAGE)
                finish_pod_step(node, &node->pod, step.action, luck > 0, luck > 1);
        else if (!finish_container_step(node, &step, luck > 0, luck > 1)) {
                container->has_image = false;
                container->waiting_reason = "Error";
                backoff_extend(&container->failure, node->inputs.now, 10 * SEC, 300 * SEC);
        }
}

static void assume_node_state(PodState *pod) {
        pod->has_node_state = pod->volumes.has_tmpfs = true;
        pod->cgroup = MAX(pod->cgroup, SETUP_PARTIAL);
        pod->volumes.setup = MAX(pod->volumes.setup, SETUP_PARTIAL);
}

static void begin_call(Node *node, PodState *pod, Step step) {
        ContainerState *container = &pod->containers.items[step.container];

        require(node, !pod->busy);
        if (step.action < ACTION_FETCH_IMAGE)
                pod->busy = true;
        else if (step.action == ACTION_FETCH_IMAGE) {
                require(node, !container->fetching);
                container->fetching = true;
        } else {
                require(node, container->activity == CONTAINER_IDLE);
                container->activity = CONTAINER_BUSY;
        }

        if (step.action == ACTION_PREPARE_FILES)
                assume_node_state(pod);
        if (step.action == ACTION_STOP_CONTAINER && container->current.pre_stop == HOOK_RUNNING) {
                require(node, node->inputs.now >= container->current.stop_deadline ||
                                      (pod->stop_deadline > 0 && node->inputs.now >= pod->stop_deadline));
                container->current.pre_stop = HOOK_FAILED;
        }
        if (step.action == ACTION_UNMOUNT_VOLUMES)
                pod->volumes.has_tmpfs = false;
        if (step.action == ACTION_CREATE_CONTAINER)
                require(node, pod->volumes.setup == SETUP_READY && pod->cgroup == SETUP_READY &&
                                      !pod->deleted && !node->was_over);

        /* For a refresh, this marks that it is about the previous run. */
        step.until = container->current.refresh.until > node->inputs.now;
        node->calls[node->n_calls++] = step;
}

/* These leave the container free for other steps. */
static void begin_hook_or_stop(Node *node, Run *run, Action action) {
        require(node, run->state == RUN_RUNNING);
        if (action == ACTION_POST_START)
                run->post_start = HOOK_RUNNING;
        else if (action == ACTION_BEGIN_CONTAINER_STOP) {
                run->stop_deadline = node->inputs.now + 20 * SEC;
                run->stop_began = find(node, run->id)->condemned = true;
        } else {
                require(node, run->pre_stop == HOOK_NONE);
                run->pre_stop = HOOK_RUNNING;
                run->post_start = hook_is_pending(run->post_start) ? HOOK_FAILED : run->post_start;
        }
}

/* Hooks end and probes conclude. A preStop hook may hang to the end. Returns whether anything changed. */
static bool finish_checks(Node *node, PodState *pod) {
        bool changed = false;

        FOREACH_ITEM(container, pod->containers) {
                bool fails = !node->calm && roll(node, 8) == 0, is_time = node->calm || roll(node, 4) == 0;
                Run *run = &container->current;

                /* The agent cancels the hook of a run that has ended. */
                if (run->state != RUN_RUNNING && run->post_start == HOOK_RUNNING) {
                        run->post_start = HOOK_FAILED;
                        changed = true;
                }
                if (!is_time || run->state != RUN_RUNNING)
                        continue;
                if (run->post_start == HOOK_RUNNING) {
                        run->post_start = fails ? HOOK_FAILED : HOOK_DONE;
                        run_request_stop(run, fails ? STOP_POST_START : STOP_NONE);
                } else if (run->pre_stop == HOOK_RUNNING && node->seed % 5 != 0)
                        run->pre_stop = HOOK_DONE;
                else if (container_wants_probe(pod, container, PROBE_STARTUP)) {
                        run->passed_startup = !fails;
                        run_request_stop(run, fails ? STOP_STARTUP : STOP_NONE);
                } else if (fails && container_wants_probe(pod, container, PROBE_LIVENESS))
                        run_request_stop(run, STOP_LIVENESS);
                else
                        continue;
                changed = true;
        }
        return changed;
}

/* As after a restart of the agent or a revival. */
static void reset_runs(Node *node) {
        const PodSpec *spec = node->pod.spec;

        pod_state_done(&node->pod);
        require(node, pod_state_init(&node->pod, spec) == 0);
        node->pod.has_node_state = true;
        node->n_calls = 0;
        node->was_over = false;
}

/* Returns when to plan again. */
static usec_t advance(Node *node, PodState *pod) {
        for (int steps = 0; !node->gone; steps++) {
                Step step = pod_plan(pod, &node->inputs);

                require(node, steps < 20);
                require(node, !node->was_over || pod_is_terminal(pod));
                node->was_over = pod_is_terminal(pod);

                if (step.action == ACTION_WAIT) {
                        require(node, step.until > node->inputs.now);
                        return step.until;
                }
                if (step.action == ACTION_OBSERVE)
                        pod->stale = false;
                if (step.action >= ACTION_POST_START && step.action <= ACTION_BEGIN_CONTAINER_STOP)
                        begin_hook_or_stop(node, &pod->containers.items[step.container].current,
                                           step.action);
                else if (step.action < ACTION_BEGIN_STOPPING)
                        begin_call(node, pod, step);
                else if (step.action == ACTION_BEGIN_STOPPING)
                        pod->stop_deadline = node->inputs.now + 30 * SEC;
                else if (step.action == ACTION_DISCARD)
                        pod->discarding = pod->stale = true;
                else if (step.action == ACTION_RESTART_POD) {
                        reset_runs(node);
                        memset(node->must_not_start, 0, sizeof(node->must_not_start));
                } else
                        node->gone = true;
        }
        return USEC_INFINITY;
}

static void disturb(Node *node, PodState *pod) {
        Thing *thing = &node->things[roll(node, node->n_things + 1)];
        unsigned event = roll(node, 150);

        FOREACH_ITEM(running, THINGS(node))
                if (roll(node, !running->spec ? 80 : running->spec->kind == CONTAINER_INIT ? 3 : 30) == 0)
                        end(node, running, roll(node, 4) == 0);

        /* An agent cannot know of a run that was removed before it started, so a seed has one or
         * the other. */
        if (event < 2 && node->seed % 2 == 0)
                take_down(node, thing, /* remove= */ true);
        else if (event < 2 && pod->has_node_state && !pod->deleted && pod->stop_reason == POD_STOP_NONE) {
                reset_runs(node);
                assume_node_state(pod);
        } else if (event == 2 && pod->cgroup == SETUP_READY && pod->stop_reason == POD_STOP_NONE) {
                pod->stop_reason = POD_STOP_EVICTED;
                node->inputs.pressure_until = node->inputs.now + 60 * SEC;
                take_down(node, NULL, /* remove= */ false);
        } else if (event == 3)
                node->inputs.is_outside_tree = pod->cgroup != SETUP_ABSENT;
        pod->stale |= event == 4;
        node->inputs.runtime_ready = event < 140;
}

/* False once the pod is at rest. */
static bool turn(Node *node) {
        usec_t until = advance(node, &node->pod);

        if (finish_checks(node, &node->pod))
                return true;
        if (node->n_calls > 0)
                finish_call(node);
        else if (until != USEC_INFINITY)
                node->inputs.now = until;
        else
                return false;
        return true;
}

static void settle(Node *node) {
        node->calm = node->inputs.runtime_ready = true;
        for (int turns = 0;; turns++) {
                require(node, turns < 200);
                FOREACH_ITEM(thing, THINGS(node))
                        if (thing->spec && thing->spec->kind == CONTAINER_INIT)
                                end(node, thing, 0);
                if (!turn(node))
                        return;
        }
}

static bool is_finished(const PodState *pod, const ContainerState *container) {
        RestartPolicy policy = pod->spec->restart_policy;

        if (container->spec->kind != CONTAINER_REGULAR)
                return container->spec->kind == CONTAINER_INIT;
        return container->current.state == RUN_EXITED &&
               (policy == RESTART_NEVER ||
                (policy == RESTART_ON_FAILURE && container->current.exit_code == 0));
}

static void simulate(Node *node, PodState *pod) {
        unsigned turns = roll(node, 300), deletion = roll(node, 2 * turns + 1);

        for (unsigned i = 0; i < turns; i++) {
                pod->deleted = i >= deletion;
                disturb(node, pod);
                (void) turn(node);
        }

        settle(node);
        if (!pod->deleted && !pod_is_terminal(pod)) {
                require(node, pod->stop_deadline == 0); /* or its deletion would get no grace */
                FOREACH_ITEM(c, pod->containers)
                        require(node,
                                is_finished(pod, c) ||
                                        (find(node, c->current.id)->state == RUN_RUNNING &&
                                         container_has_started(c) && c->current.stop_reason == STOP_NONE));
        }
        require(node, pod->deleted || pod->spec->restart_policy != RESTART_ALWAYS || !pod_is_terminal(pod));

        pod->deleted = true;
        settle(node);
        require(node, node->gone && pod->cgroup == SETUP_ABSENT && pod->volumes.setup == SETUP_ABSENT);
        FOREACH_ITEM(thing, THINGS(node))
                require(node, thing->state == RUN_NONE);
}

#define CARED_FOR                                                                                 \
        "image: i, startupProbe: {tcpSocket: {port: 1}}, livenessProbe: {tcpSocket: {port: 1}}, " \
        "lifecycle: {postStart: {sleep: {seconds: 1}}, preStop: {sleep: {seconds: 1}}}"

static void test_pods_come_through_chaos(void **state) {
        static const char *const shapes[] = {
                CONTAINERS(CONTAINER("a", "")),
                INIT_CONTAINERS(CONTAINER("i", "")) CONTAINERS(CONTAINER("a", "") CONTAINER("b", "")),
                INIT_CONTAINERS(SIDECAR("s", "") CONTAINER("i", "") SIDECAR("t", "")) ONE_CONTAINER(""),
                INIT_CONTAINERS("{name: s, restartPolicy: Always, " CARED_FOR "}")
                        CONTAINERS("{name: a, " CARED_FOR "}, " CONTAINER("b", "")),
        };

        FOREACH_ITEM(shape, CASES(shapes)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(*shape);

                for (unsigned seed = 0; seed < SEEDS; seed++) {
                        Node node = { .seed = seed,
                                      .random = seed * 2654435761U,
                                      .inputs = { .now = 1000 * SEC, .tree_ready = true } };

                        spec->restart_policy = seed % 3;
                        assert_int_equal(pod_state_init(&node.pod, spec), 0);
                        simulate(&node, &node.pod);
                        pod_state_done(&node.pod);
                }
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_pods_come_through_chaos),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
