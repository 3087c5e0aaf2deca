/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-scene.h"

#include "helpers.h"

void scene_done(Scene *scene) {
        pod_state_done(&scene->pod);
}

#define WORD(text, effect)       \
        if (streq(word, text)) { \
                effect;          \
                return;          \
        }

static int64_t exit_code_1 = 1;
static RestartRule retry_1 = { RESTART_ACTION_CONTAINER, false, { &exit_code_1, 1 } },
                   retry_others = { RESTART_ACTION_CONTAINER, true, { &exit_code_1, 1 } },
                   reset_1 = { RESTART_ACTION_ALL_CONTAINERS, false, { &exit_code_1, 1 } };

static void add_rule(ContainerSpec *spec, RestartRule *rule) {
        spec->restart_rules.items = rule;
        spec->restart_rules.count = 1;
}

static void change_probes_and_hooks(ContainerSpec *spec, ContainerState *c, const char *word) {
        static const ContainerResources small = { true, 2, 1000, MIB, MIB },
                                        large = { true, 2, 1000, GIB, MIB };
        Run *run = &c->current;

        WORD("startup", spec->probes[PROBE_STARTUP].handler.type = HANDLER_TCP);
        WORD("liveness", spec->probes[PROBE_LIVENESS].handler.type = HANDLER_TCP);
        WORD("readiness", spec->probes[PROBE_READINESS].handler.type = HANDLER_TCP);
        WORD("up", run->passed_startup = true);
        WORD("ready", run->passes_readiness = true);
        WORD("post-due", run->post_start = HOOK_DUE);
        WORD("post-running", run->post_start = HOOK_RUNNING);
        WORD("post-done", run->post_start = HOOK_DONE);
        WORD("hook", spec->pre_stop.type = HANDLER_SLEEP);
        WORD("pre-running", run->pre_stop = HOOK_RUNNING);
        WORD("pre-done", run->pre_stop = HOOK_DONE);
        WORD("unhealthy", run->stop_reason = STOP_LIVENESS);
        WORD("changed", run->stop_reason = STOP_CHANGED);
        WORD("condemned", (run->stop_deadline = NOW + 7 * SEC, run->stop_began = true));
        WORD("signalled", run->stop_began = true);
        WORD("post-failed", run->stop_reason = STOP_POST_START);
        WORD("outdated", (run->hash = (OptionalInt){ true, container_hash(spec) + 1 }));
        WORD("current", (run->hash = (OptionalInt){ true, container_hash(spec) }));
        WORD("grows", (run->resources = small, c->resources = large));
        WORD("shrinks", (run->resources = large, c->resources = small));
        WORD("no-volumes", c->lacks_volumes = c->lacks_content = true);
        WORD("no-content", c->lacks_content = true);
        WORD("claims", c->needs_allocation = true);
        WORD("always", spec->restart_policy = "Always");
        WORD("never", spec->restart_policy = "Never");
        WORD("on-failure", spec->restart_policy = "OnFailure");
        WORD("retries-1", add_rule(spec, &retry_1));
        WORD("retries-others", add_rule(spec, &retry_others));
        WORD("resets-1", add_rule(spec, &reset_1));
        WORD("later", run->finished = NOW);
        WORD("reset", run->stop_reason = STOP_RESTART_ALL);
        WORD("restarts", spec->restarts_for_memory = true);
        fail_msg("no such word: %s", word);
}

static void change_container(ContainerSpec *spec, ContainerState *c, const char *word) {
        WORD("created", (c->current = (Run){ .state = RUN_CREATED, SETTLED }));
        WORD("running", (c->current = (Run){ .state = RUN_RUNNING, SETTLED }));
        WORD("unknown", (c->current = (Run){ .state = RUN_UNKNOWN, SETTLED }));
        WORD("ok", (c->current = (Run){ .state = RUN_EXITED, SETTLED }));
        WORD("failed", (c->current = (Run){ .state = RUN_EXITED, .exit_code = 1, SETTLED }));
        WORD("oom", c->current.reason = strdup("OOMKilled"));
        WORD("old", c->current.in_old_sandbox = true);
        WORD("listed", (c->current.has_status = false, c->current.refresh.until = 0));
        WORD("polled", c->current.refresh.until = NOW + 2 * SEC);
        WORD("again", (c->previous = (Run){ .state = RUN_EXITED, SETTLED }));
        WORD("moved", (c->previous = (Run){ .state = RUN_EXITED, .in_old_sandbox = true, SETTLED }));
        WORD("image", c->has_image = true);
        WORD("pulling", c->fetching = true);
        WORD("busy", c->activity = CONTAINER_BUSY);
        WORD("stopping", c->activity = CONTAINER_STOPPING);
        WORD("ended", c->current.process_ended = NOW - SEC);
        WORD("just-ended", (c->current.process_ended = NOW - SEC, c->current.refresh.until = 0));
        WORD("long-ended", (c->current.process_ended = NOW - 9 * SEC, c->current.refresh.until = 0));
        WORD("backoff", c->restart.until = NOW + 20 * SEC);
        WORD("held", (c->failure = (Backoff){ 10 * SEC, NOW + 10 * SEC }));
        WORD("failing", (c->failure = (Backoff){ 10 * SEC, NOW }, c->waiting_reason = "ErrImagePull"));
        WORD("was-stopped", (c->failure = (Backoff){ SEC, NOW }));
        change_probes_and_hooks(spec, c, word);
}

static void change_pod(Scene *scene, PodState *pod, const char *word) {
        WORD("never", scene->spec.restart_policy = RESTART_NEVER);
        WORD("on-failure", scene->spec.restart_policy = RESTART_ON_FAILURE);
        WORD("no-sandbox", pod->sandbox = (Run){});
        WORD("listed", pod->sandbox = (Run){ .state = RUN_RUNNING });
        WORD("dead", pod->sandbox.state = RUN_EXITED);
        WORD("process-lives", pod->sandbox.pid = 1);
        WORD("released", pod->sandbox_stopped = true);
        WORD("no-cgroup", pod->cgroup = SETUP_ABSENT);
        WORD("no-volumes", pod->volumes.setup = SETUP_ABSENT);
        WORD("unchecked", (setup_invalidate(&pod->volumes.setup), setup_invalidate(&pod->cgroup)));
        WORD("tmpfs", pod->volumes.has_tmpfs = true);
        WORD("leftover", assert_non_null(ARRAY_APPEND(pod->garbage)));
        WORD("untouched", pod->has_node_state = false);
        WORD("stale", pod->stale = true);
        WORD("busy", pod->busy = true);
        WORD("retry", pod->retry.until = NOW + 4 * SEC);
        WORD("blocked", pod->name_in_use = true);
        WORD("deleted", pod->deleted = true);
        WORD("assigned", scene->spec.assigned = true);
        WORD("terminating", pod->terminating = true);
        WORD("on-hold", pod->start_block = START_BLOCKED_BY_SOURCE);
        WORD("no-content", pod->volumes.content_missing = true);
        WORD("new-content", pod->volumes.content_stale = true);
        WORD("full-disk", pod->volumes.content_retry.until = NOW + 8 * SEC);
        WORD("preempted", pod->stop_reason = POD_STOP_PREEMPTED);
        WORD("shut-down", pod->stop_reason = POD_STOP_SHUT_DOWN);
        WORD("resumes", pod->resumes = true);
        WORD("for-disk", pod->evicted_for_disk = true);
        WORD("edit", (pod->is_pending_edit = true, setup_invalidate(&pod->volumes.setup)));
        WORD("unsaved", pod->record_stale = true);
        WORD("stopping", pod->stop_deadline = NOW + 30 * SEC);
        WORD("discarding", pod->discarding = true);
        WORD("shed", pod->container_gc = CONTAINER_GC_WANTED);
        WORD("shed-safe", pod->container_gc = CONTAINER_GC_STATUS_SAVED);
        WORD("shed-done", pod->container_gc = CONTAINER_GC_DONE);
        WORD("trimming", pod->trimming = true);
        WORD("refused", pod->stop_reason = POD_STOP_REFUSED);
        WORD("evicted", pod->stop_reason = POD_STOP_EVICTED);
        WORD("backoff", pod->eviction_backoff.until = NOW + 40 * SEC);
        WORD("pressure", scene->inputs.pressure_until = USEC_INFINITY);
        WORD("easing", scene->inputs.pressure_until = NOW + 300 * SEC);
        WORD("no-runtime", scene->inputs.runtime_ready = false);
        WORD("overdue", pod->stop_deadline = NOW - SEC);
        WORD("new-spec", pod->spec_stale = true);
        WORD("resizing", pod->resize = RESIZE_CONTAINERS);
        WORD("resize-failed", pod->resize_retry = NOW + 9 * SEC);
        WORD("crowded", scene->inputs.lacks_permit = true);
        WORD("deadline", (scene->inputs.active_until = (OptionalInt){ true, NOW + 50 * SEC }));
        WORD("expired", (scene->inputs.active_until = (OptionalInt){ true, NOW }));
        WORD("awaits-devices", pod->allocation = ALLOCATION_AWAITED);
        WORD("holds-devices", pod->allocation = ALLOCATION_HELD);
        WORD("releases-devices", pod->allocation = ALLOCATION_RELEASING);
        WORD("adopted-devices", pod->allocation = ALLOCATION_INHERITED);
        WORD("claim", scene->spec.claims.count = 1);
        WORD("no-tree", scene->inputs.tree_ready = false);
        WORD("newer-manifest", scene->inputs.manifest_is_newer = true);
        WORD("misplaced", scene->inputs.is_outside_tree = true);
        fail_msg("no such word: %s", word);
}

static void add_container(Scene *scene, char *word) {
        size_t n = scene->pod.containers.count++;
        ContainerState *container = &scene->pod.containers.items[n];

        scene->names[n][0] = *strsep(&word, ":");
        scene->containers[n].name = scene->names[n];
        scene->containers[n].image = "image";
        scene->containers[n].kind = strchr("ij", scene->names[n][0])   ? CONTAINER_INIT
                                    : scene->names[n][0] == 'e'        ? CONTAINER_EPHEMERAL
                                    : strchr("st", scene->names[n][0]) ? CONTAINER_SIDECAR
                                                                       : CONTAINER_REGULAR;
        while (word)
                change_container(&scene->containers[n], container, strsep(&word, "+"));
}

void scene_init(Scene *scene, const char *text) {
        _cleanup_free_ char *copy = strdup(text);
        PodState *pod = &scene->pod;

        *scene = (Scene){
                .spec.all_containers = { scene->containers, ELEMENTSOF(scene->containers) },
                .inputs = { .now = NOW, .runtime_ready = true, .tree_ready = true },
        };
        if (pod_state_init(pod, &scene->spec) < 0 || !pod->containers.items)
                abort();
        pod->containers.count = 0;
        pod->stale = false;
        pod->has_node_state = true;
        pod->cgroup = pod->volumes.setup = pod->has_node_state ? SETUP_READY : SETUP_ABSENT;
        pod->sandbox = (Run){ .state = RUN_RUNNING, SETTLED };

        for (char *rest = copy, *word; (word = strsep(&rest, " "));)
                if (word[1] == '\0' || word[1] == ':')
                        add_container(scene, word);
                else
                        change_pod(scene, pod, word);
        scene->spec.all_containers.count = pod->containers.count;
}
