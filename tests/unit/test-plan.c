/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which step the planner chooses. pod-scene.h explains the words of a scene. */
#include "helpers.h"
#include "pod-scene.h"

/* The stages of ending, each after the one before. */
#define STOPPED "stopping dead released "
#define CLEARED STOPPED "no-cgroup no-volumes "

static void expect_step(const Case *c) {
        static const char *const names[ACTION_COUNT] = {
                "wait",
                "observe",
                "save record",
                "prepare files",
                "check host paths",
                "apply cgroup",
                "write content",
                "write hosts",
                "run sandbox",
                "refresh sandbox",
                "stop sandbox",
                "remove leftover",
                "unmount",
                "remove cgroup",
                "remove volumes",
                "remove files",
                "save runs",
                "remove logs",
                "trim",
                "take spec",
                "advance resize",
                "fetch",
                "create",
                "start",
                "refresh",
                "stop",
                "post-start",
                "pre-stop",
                "condemn",
                "resize",
                "add volumes",
                "await devices",
                "release devices",
                "release CSI volumes",
                "begin stopping",
                "restart all",
                "expire",
                "discard",
                "revive",
                "forget",
        };
        _cleanup_(scene_done) Scene scene;
        char text[64];
        Step step;

        scene_init(&scene, c->scene);
        step = pod_plan(&scene.pod, &scene.inputs);
        if (step.action >= ACTION_FETCH_IMAGE && step.action < ACTION_AWAIT_ALLOCATION)
                (void) TEXT_FORMAT(text, "%s %s", names[step.action], scene.names[step.container]);
        else if (step.action == ACTION_WAIT && step.needs_permit)
                (void) TEXT_FORMAT(text, "queue");
        else if (step.action == ACTION_WAIT && step.until != USEC_INFINITY)
                (void) TEXT_FORMAT(text, "wait %s", duration_format(step.until - NOW).text);
        else
                (void) TEXT_FORMAT(text, "%s", names[step.action]);
        expect_text(c->scene, text, c->expected);
}

static void test_starting(void **state) {
        static const Case cases[] = {
                { "untouched stale no-sandbox unchecked a", "observe" },
                { "untouched stale blocked a", "wait" },
                { "untouched stale refused a", "wait" },
                { "untouched no-sandbox unchecked no-tree a", "wait" },
                { "untouched no-sandbox unchecked a", "prepare files" },
                { "no-sandbox no-cgroup a", "apply cgroup" },
                { "no-sandbox a", "run sandbox" },
                { "no-sandbox retry a", "wait 4s" },
                { "no-sandbox busy a", "wait" },
                { "a b", "fetch a" },
                { "a:pulling b", "wait" },
                { "a:image b", "create a" },
                { "a:created b", "start a" },
                { "a:created+busy b:image", "wait" },
                { "a:running b", "fetch b" },
                { "a:failing+held", "wait 10s" },
                { "a:failing+pulling b", "fetch b" },
                { "i j a", "fetch i" },
                { "i:running j a", "wait" },
                { "i:ok j a", "fetch j" },
                { "i:failing+held j a", "wait 10s" },
                { "i:ok j:ok a", "fetch a" },
                { "s:created+busy i a", "wait" },
                { "s:failed+backoff i a", "wait 20s" },
                { "s:running i a", "fetch i" },
                { "i:running s a", "wait" },
                { "a:running leftover", "remove leftover" },
                { "a:running", "wait" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_restart_policies(void **state) {
        static const Case cases[] = {
                { "a:ok", "fetch a" },
                { "a:failed+backoff b:failed+held", "wait 10s" },
                { "a:failed+pulling b:failed", "fetch b" },
                { "a:created+again+busy b", "fetch b" },
                { "on-failure a:ok b:failed", "fetch b" },
                { "on-failure a:ok b:running", "wait" },
                { "never a:failed b:running", "wait" },
                { "on-failure i:failed a", "fetch i" },
                { "i:ok+oom a", "fetch i" },
                { "i:ok a:failed", "fetch a" },
                { "never i:failed a", "stop sandbox" },
                { "never s:ok a:running", "fetch s" },
                { "never s:failed i:running a", "fetch s" },
                { "a:unknown", "stop a" },
                /* A pod that is over gives back what it holds, and keeps its containers. */
                { "never s:running a:ok", "begin stopping" },
                { "never stopping s:running a:ok", "stop s" },
                { "never " STOPPED "s:failed a:ok", "remove cgroup" },
                { "never " CLEARED "s:failed a:ok", "wait" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_replacing_the_sandbox(void **state) {
        static const Case cases[] = {
                { "dead a:running", "begin stopping" },
                { "dead stopping a:running", "stop a" },
                { "dead stopping a:failed", "stop sandbox" },
                { STOPPED "a:failed", "run sandbox" },
                { "never " STOPPED "i:ok a", "remove cgroup" },
                { "never " STOPPED "a", "run sandbox" },
                { "i:ok+old a:failed+old", "fetch i" },
                { "a:created+old", "fetch a" },
                { "on-failure a:ok+old b:failed+old", "fetch b" },
                /* The spec's order holds in each sandbox. */
                { "a:failed+old+was-stopped+pulling b:failed+old", "wait" },
                { "a:created+moved+busy b:failed+old", "wait" },
                { "newer-manifest a:running", "begin stopping" },
                { "newer-manifest never a:running", "wait" },
                { "newer-manifest a:running+outdated", "fetch a" },
                { "newer-manifest a:running+outdated+image", "begin stopping" },
                { "deleted stopping a:unknown+ended", "stop a" },
                { "misplaced a:running", "begin stopping" },
                { "misplaced stopping a:running", "stop a" },
                { "misplaced stopping a:failed", "stop sandbox" },
                { "misplaced " STOPPED "a:failed", "remove cgroup" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_adoption_and_a_runtime_that_is_away(void **state) {
        static const Case cases[] = {
                { "stale no-sandbox unchecked a", "observe" },
                { "listed unchecked a:running+listed", "refresh sandbox" },
                { "unchecked a:running b:ok+listed", "refresh b" },
                { "unchecked a:running b:ok+listed+busy", "wait" },
                { "a:ok+listed+polled b", "wait 2s" },
                { "unchecked a:running", "prepare files" },
                { "i s:running a:running", "wait" }, /* someone removed the finished init container */
                { "stale a:running+busy", "wait" },
                { "stale retry a:failed", "wait 4s" },
                { "no-runtime stale a:failed", "wait" },
                { "no-runtime deleted stopping a:running", "wait" },
                { "no-runtime evicted tmpfs a:running", "unmount" },
                { "no-runtime deleted untouched a", "forget" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_deletion(void **state) {
        static const Case cases[] = {
                { "deleted untouched blocked stale a", "forget" },
                { "deleted untouched busy a", "wait" },
                { "deleted stale no-sandbox a", "observe" },
                { "deleted no-sandbox a", "remove cgroup" },
                { "deleted a:image+busy", "wait" },
                { "deleted a:created", "stop sandbox" },
                { "deleted stopping s:running i:running a", "stop i" },
                { "deleted stopping s:running a:running b:running", "stop a" },
                { "deleted stopping s:running a:running+busy b:unknown", "stop b" },
                { "deleted stopping s:running a:running+busy b:ok", "wait 30s" },
                { "deleted stopping s:running a:running+held", "wait 10s" },
                { "deleted stopping s:running t:running a:ok", "stop t" },
                { "deleted stopping s:running t:running+busy a:ok", "wait 30s" },
                { "deleted stopping s:running t:ok a:ok", "stop s" },
                { "deleted stopping s:ok a:failed", "stop sandbox" },
                { "deleted " STOPPED "a:ok", "remove cgroup" },
                { "deleted " STOPPED "no-cgroup a:ok", "remove volumes" },
                { "deleted " CLEARED "a:ok", "discard" },
                { "deleted " CLEARED "discarding leftover a:ok", "remove leftover" },
                { "deleted " CLEARED "discarding a:ok", "remove files" },
                { "deleted " CLEARED "discarding untouched a:ok", "forget" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_eviction(void **state) {
        static const Case cases[] = {
                { "evicted stopping tmpfs retry a:running+busy", "unmount" },
                { "evicted stopping a:running", "stop a" },
                { "evicted stopping a:failed", "stop sandbox" },
                { "evicted " STOPPED "no-cgroup pressure a:failed", "wait" },
                { "evicted for-disk " STOPPED "no-cgroup a:failed", "remove volumes" },
                { "evicted assigned " STOPPED "no-cgroup a:failed", "remove volumes" },
                { "shut-down " STOPPED "no-cgroup tmpfs a:ok", "wait" },
                { "shut-down resumes " STOPPED "no-cgroup a:ok", "discard" },
                { "shut-down resumes discarding " STOPPED "no-cgroup a:ok", "revive" },
                { "shut-down deleted " STOPPED "no-cgroup a:ok", "remove volumes" },
                { "preempted " STOPPED "no-cgroup tmpfs a:ok", "unmount" },
                { "preempted " STOPPED "no-cgroup a:ok", "wait" },
                { "evicted " CLEARED "pressure backoff a:failed", "wait" },
                { "evicted " CLEARED "easing backoff a:failed", "wait 5m0s" },
                { "evicted " CLEARED "backoff a:failed", "wait 40s" },
                { "evicted " CLEARED "a:failed", "discard" },
                { "evicted " CLEARED "discarding leftover a:failed", "remove leftover" },
                { "evicted " CLEARED "discarding a:failed", "revive" },
                { "evicted " CLEARED "pressure deleted a:failed", "discard" },
                { "evicted " CLEARED "discarding deleted a:failed", "remove files" },
                { "refused " CLEARED "a", "wait" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_container_gc(void **state) {
        static const Case cases[] = {
                { "evicted stopping shed a:running", "stop a" },
                { "never " STOPPED "no-cgroup shed a:ok", "remove volumes" },
                { "never " CLEARED "shed a:ok", "save runs" },
                { "never " CLEARED "shed-safe a:ok", "discard" },
                { "never " CLEARED "shed-safe discarding leftover a:ok", "remove leftover" },
                { "never " CLEARED "shed-safe discarding a:ok", "remove logs" },
                { "never " CLEARED "shed-done discarding a:ok", "wait" },
                { "never " CLEARED "shed-done discarding deleted a:ok", "remove files" },
                { "evicted " CLEARED "shed-done discarding pressure a:failed", "wait" },
                { "evicted " CLEARED "shed-done discarding assigned a:failed", "wait" },
                { "evicted " CLEARED "shed-done discarding a:failed", "revive" },
                { "trimming leftover a:failed+again+backoff", "remove leftover" },
                { "trimming a:failed+again+backoff", "trim" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_stop_seconds(void **state) {
        static const struct {
                usec_t left;
                int64_t seconds;
        } cases[] = { { 30 * SEC, 30 }, { 29 * SEC + 1, 30 }, { SEC, 2 }, { -60 * SEC, 2 } };

        const ContainerState plain = {}, condemned = { .current.stop_deadline = NOW + 5 * SEC };

        FOREACH_ITEM(c, CASES(cases)) {
                const PodState pod = { .stop_deadline = NOW + c->left };

                assert_int_equal(container_stop_seconds(&pod, &plain, NOW), c->seconds);
                assert_int_equal(container_stop_seconds(&pod, &condemned, NOW), MIN(c->seconds, 5));
        }
        assert_int_equal(container_stop_seconds(&(PodState){ .spec = &(PodSpec){ .grace_seconds = 45 } },
                                                &plain, NOW),
                         45);
}

static void test_a_sandbox_that_keeps_dying_is_replaced_ever_more_slowly(void **state) {
        static const usec_t waits[] = { 0, 10 * SEC, 20 * SEC, 40 * SEC };
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_new();
        _cleanup_(pod_state_done) PodState pod = {};
        ContainerSpec container = { .name = "a" };
        PlanInputs inputs = { .now = NOW, .runtime_ready = true, .tree_ready = true };

        spec->all_containers = (ContainerList){ &container, 1 };
        assert_int_equal(pod_state_init(&pod, spec), 0);
        pod.has_node_state = true;
        pod.volumes.setup = pod.cgroup = SETUP_READY;

        FOREACH_ITEM(wait, CASES(waits)) {
                pod_state_add_sandbox(&pod, strdup("id"), inputs.now);
                pod.sandbox.state = RUN_EXITED;
                pod.sandbox.refresh.until = USEC_INFINITY;
                pod.sandbox.has_status = pod.sandbox_stopped = true;
                pod.stale = false;

                if (*wait > 0)
                        assert_int_equal(pod_plan(&pod, &inputs).until, inputs.now + *wait);
                inputs.now += *wait;
                assert_int_equal(pod_plan(&pod, &inputs).action, ACTION_RUN_SANDBOX);
        }
}

static void test_pods_of_a_cluster(void **state) {
        static const Case cases[] = {
                { "untouched stale on-hold a", "wait" },
                { "on-hold a:failed", "wait" },
                { "on-hold dead a:running", "begin stopping" },
                { "no-sandbox no-content new-content a", "write content" },
                { "no-sandbox no-content a", "wait" },
                { "new-content a:running", "write content" },
                { "new-content full-disk a:running", "wait 8s" },
                { "new-content full-disk a:failed", "fetch a" },
                { "terminating stopping a:running b:failed", "stop a" },
                { "terminating " STOPPED "a:failed", "remove cgroup" },
                /* Its containers stay until the server has the last status. */
                { "terminating " CLEARED "a:failed", "wait" },
                { "terminating deleted " CLEARED "a:failed", "discard" },
                { "evicted " CLEARED "a:failed", "discard" },
                { "evicted on-hold " CLEARED "a:failed", "wait" },
                { "preempted unsaved no-runtime a:running", "save record" },
                { "new-content no-runtime a:running", "write content" },
                { "new-content terminating stopping a:running+busy", "write content" },
                { "new-content terminating " STOPPED "a:failed", "remove cgroup" },
                { "evicted assigned " CLEARED "a:failed", "wait" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_devices_come_before_the_sandbox_and_go_after_it(void **state) {
        static const Case cases[] = {
                { "claim no-sandbox no-cgroup a", "await devices" },
                { "claim awaits-devices no-sandbox no-cgroup a", "wait" },
                { "claim holds-devices no-sandbox a", "run sandbox" },
                { "adopted-devices a:running", "await devices" },
                { "claim awaits-devices a:failed+claims", "wait" },
                { "claim awaits-devices a:running+claims b:failed", "fetch b" },
                { "holds-devices terminating stopping a:running", "stop a" },
                { "holds-devices terminating " STOPPED "no-cgroup a:failed", "release devices" },
                { "adopted-devices terminating " CLEARED "a:failed", "release devices" },
                { "releases-devices terminating deleted discarding " CLEARED "a", "wait" },
                { "releases-devices evicted assigned shed " CLEARED "a:failed", "save runs" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_hooks(void **state) {
        static const Case cases[] = {
                { "a:running+post-due b", "post-start a" },
                { "a:running+post-due+held", "wait 10s" },
                { "a:running+post-running b", "wait" },
                { "a:running+post-done b", "fetch b" },
                { "a:running+again+post-running b:failed", "fetch b" },
                { "s:running+post-running a", "wait" },
                { "deleted stopping a:running+hook", "pre-stop a" },
                { "deleted stopping a:unknown+hook", "stop a" },
                { "deleted stopping a:running+post-running", "stop a" },
                { "deleted stopping a:running+hook+pre-running", "wait 30s" },
                { "deleted stopping a:running+hook+pre-running b:running", "stop b" },
                { "deleted stopping a:running+hook+pre-done", "stop a" },
                { "deleted overdue a:running+hook+pre-running", "stop a" },
                { "deleted overdue a:running+hook", "stop a" },
                /* A sidecar's hook runs at once, and its signal comes last, or when the time is up. */
                { "deleted stopping s:running+hook a:running+busy", "pre-stop s" },
                { "deleted stopping s:running+hook+pre-done a:running+busy", "wait 30s" },
                { "deleted overdue s:running a:running+busy", "stop s" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_replacing_one_container(void **state) {
        static const Case cases[] = {
                { "s:running+startup a", "wait" },
                { "s:running+startup+up a", "fetch a" },
                { "a:running+startup b", "fetch b" },
                { "a:running+unhealthy", "condemn a" },
                { "on-hold a:running+unhealthy", "wait" },
                { "unchecked retry a:running+unhealthy", "wait 4s" },
                { "no-content a:running+unhealthy", "wait" },
                { "a:running+unhealthy+condemned+hook", "pre-stop a" },
                { "a:running+unhealthy+condemned+hook+pre-running", "wait 7s" },
                { "a:running+unhealthy+condemned", "stop a" },
                { "deleted stopping a:running+unhealthy+condemned+hook+pre-running", "wait 7s" },
                { "on-failure a:ok+unhealthy+condemned", "fetch a" },
                { "on-failure a:ok+unhealthy",
                  "stop sandbox" }, /* the probe failed because it had finished */
                { "on-failure a:ok+post-failed+condemned", "stop sandbox" },
                { "on-failure " STOPPED "a:ok+signalled", "run sandbox" },
                { "never a:failed+unhealthy", "stop sandbox" },
                { "a:running+current", "wait" },
                { "never a:running+outdated", "fetch a" },
                { "never a:running+outdated+pulling", "wait" },
                { "never a:running+outdated+held", "wait 10s" },
                { "never a:running+outdated+image", "condemn a" },
                { "stale a:running+condemned+stopping b:failed", "observe" },
                { "unsaved a:running+condemned+stopping", "save record" },
                { "unchecked a:running+condemned+stopping b:failed", "prepare files" },
                { "a:running+condemned+stopping+just-ended", "wait 4s" },
                { "a:running+condemned+stopping+long-ended", "refresh a" },
                { "dead process-lives i:ok a:running", "wait" },
                { "dead process-lives a:running b:failed", "begin stopping" },
                { "dead process-lives a:running+unhealthy", "begin stopping" },
                { "edit a:image b", "fetch b" },
                { "edit no-runtime a", "check host paths" },
                { "edit a:pulling", "check host paths" },
                { "i:running+outdated a", "wait" },
                { "never a:failed+changed", "fetch a" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_later_versions_of_the_spec(void **state) {
        static const Case cases[] = {
                { "new-spec no-runtime a:running+busy", "take spec" },
                { "a:running e", "fetch e" },
                { "i:running a e", "fetch e" },
                { "a:running e:failed", "wait" },
                { "a:running e:no-volumes", "add volumes e" },
                { "a:running e:running+no-volumes", "add volumes e" },
                { "a:running e:failed+no-volumes", "wait" },
                { "a:running+busy e:no-volumes", "wait" },
                { "a:running e:no-volumes+held", "wait 10s" },
                { "a:running e:no-content", "wait" },
                { "a:running e:no-volumes+held e", "fetch e" },
                { "a:failed e:no-volumes", "fetch a" },
                { "a:failed e:no-content", "fetch a" },
                { "a:running+unhealthy e:no-volumes+held", "condemn a" },
                { "new-content a:running e:no-volumes+held", "write content" },
                { "deleted a:running e:no-volumes", "begin stopping" },
                { "never a:ok e:running", "begin stopping" },
                { "resizing a:running+grows b:running+shrinks", "resize b" },
                { "resizing a:running+grows b:running+busy", "wait" },
                { "resizing a:running+grows b:created", "start b" },
                { "resizing resize-failed a:running+shrinks", "wait 9s" },
                { "resizing resize-failed a:running+shrinks b:failed", "fetch b" },
                { "resizing a:running+grows+restarts", "condemn a" },
                { "resizing unchecked a:running+grows", "prepare files" },
                { "resizing a:running b:failed+grows+backoff", "advance resize" },
                { "a:running+grows+restarts", "wait" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_the_active_deadline(void **state) {
        static const Case cases[] = {
                { "deadline a:running", "wait 50s" },
                { "expired a:running", "expire" },
                { "expired untouched stale on-hold a", "expire" },
                { "expired stale a:running", "observe" }, /* it may have succeeded in time */
                { "expired never " CLEARED "a:ok", "wait" },
                { "expired deleted stopping a:running", "stop a" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_which_steps_need_a_permit(void **state) {
        static const Case cases[] = {
                { "crowded no-sandbox no-cgroup a", "queue" },
                { "crowded no-sandbox a", "queue" },
                { "crowded a:image", "queue" },
                { "crowded a:created", "queue" },
                { "crowded deleted stopping a:ok", "queue" },
                { "crowded unchecked a:running", "prepare files" },
                { "crowded a:ok+listed", "refresh a" },
                { "crowded deleted stopping a:running", "stop a" },
                { "crowded preempted stopping a:failed", "stop sandbox" },
                { "crowded evicted stopping a:failed", "stop sandbox" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_a_container_with_its_own_restart_policy_or_rules(void **state) {
        static const Case cases[] = {
                { "a:failed+never b:running", "wait" },
                { "a:ok+on-failure b:running", "wait" },
                { "a:failed+never", "stop sandbox" },
                { "i:failed+never a", "stop sandbox" },
                { "never a:ok+always", "fetch a" },
                { "never a:failed+on-failure", "fetch a" },
                { "never i:failed+on-failure a", "fetch i" },
                { "never a:failed+retries-1", "fetch a" },
                { "never a:failed+retries-1+backoff", "wait 20s" },
                { "never a:failed+retries-others", "stop sandbox" },
                { "never a:ok+retries-others", "fetch a" },
                { "never i:failed+retries-1 a", "fetch i" },
                { "never i:ok+retries-others a", "fetch a" },
                { "never dead released a:failed+always", "run sandbox" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_restarting_all_containers(void **state) {
        static const Case cases[] = {
                { "never i:ok a:failed+resets-1 b:running", "restart all" },
                { "never a:failed+resets-1 b:running+busy", "wait" },
                { "never a:ok+resets-1 b:running", "wait" },
                { "never s:failed+resets-1 a:ok+later", "restart all" },
                { "never stopping s:failed+resets-1+later a:ok", "stop sandbox" },
                { "never stopping s:failed+resets-1+later i:failed a", "stop sandbox" },
                { "never i:failed+resets-1 a", "restart all" },
                { "never deleted a:failed+resets-1", "stop sandbox" },
                { "never i:ok+reset a:failed+resets-1+reset b:running+reset", "condemn b" },
                { "never i:ok+reset a:failed+resets-1+reset b:running+reset+stopping", "wait" },
                { "never i:ok+reset a:failed+resets-1+reset b:ok+reset", "fetch i" },
                { "never i:ok a:failed+resets-1+reset b:ok+reset", "fetch a" },
                { "never i:ok a:running+again b:ok+reset", "fetch b" },
                { "never a:ok+reset e:failed", "fetch a" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_step(c);
}

static void test_only_the_cause_of_a_restart_of_all_backs_off(void **state) {
        _cleanup_(scene_done) Scene scene;

        scene_init(&scene, "never a:failed+resets-1 b:running+backoff+condemned e:running");
        ContainerState *cause = &scene.pod.containers.items[0], *other = cause + 1, *ephemeral = cause + 2;

        pod_state_restart_all(&scene.pod);
        assert_int_equal(cause->restart.delay, BACKOFF_FIRST_USEC);
        assert_int_equal(container_stop_seconds(&scene.pod, other, NOW), 0);
        assert_int_equal(ephemeral->current.stop_reason, STOP_NONE);

        other->restart.delay = 40 * SEC;
        container_record_exit(other, NOW, 0);
        assert_int_equal(other->restart.delay, 40 * SEC);
        assert_true(other->restart.until <= NOW);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_starting),
                cmocka_unit_test(test_restart_policies),
                cmocka_unit_test(test_replacing_the_sandbox),
                cmocka_unit_test(test_adoption_and_a_runtime_that_is_away),
                cmocka_unit_test(test_deletion),
                cmocka_unit_test(test_eviction),
                cmocka_unit_test(test_container_gc),
                cmocka_unit_test(test_pods_of_a_cluster),
                cmocka_unit_test(test_devices_come_before_the_sandbox_and_go_after_it),
                cmocka_unit_test(test_hooks),
                cmocka_unit_test(test_replacing_one_container),
                cmocka_unit_test(test_later_versions_of_the_spec),
                cmocka_unit_test(test_the_active_deadline),
                cmocka_unit_test(test_which_steps_need_a_permit),
                cmocka_unit_test(test_stop_seconds),
                cmocka_unit_test(test_a_sandbox_that_keeps_dying_is_replaced_ever_more_slowly),
                cmocka_unit_test(test_a_container_with_its_own_restart_policy_or_rules),
                cmocka_unit_test(test_restarting_all_containers),
                cmocka_unit_test(test_only_the_cause_of_a_restart_of_all_backs_off),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
