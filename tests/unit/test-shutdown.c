/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The course of a shutdown, with stand-ins for the pods' state machines and for logind. */
#include "helpers.h"
#include "manager/internal.h"
#include "manager/shutdown.h"
#include "node/inhibitor.h"

#define STAGES(low, high)                                                                    \
        "shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: " #low \
        "}, {priority: 10, shutdownGracePeriodSeconds: " #high "}]"

struct Inhibitor {
        InhibitorHandler handler; /* NULL if there is none */
        void *userdata;
        usec_t delay;
        bool locked;
};

typedef struct Fixture {
        Node node;
        PodManager manager;
        Config *config;
        NodeShutdown *shutdown;
        Pod low, high;
} Fixture;

static Inhibitor logind;

Inhibitor *inhibitor_new(sd_event *event, const char *drop_in_directory, InhibitorHandler handler,
                         void *userdata) {
        logind = (Inhibitor){ handler, userdata };
        return &logind;
}

Inhibitor *inhibitor_free(Inhibitor *inhibitor) {
        logind = (Inhibitor){};
        return NULL;
}

void inhibitor_require(Inhibitor *inhibitor, usec_t delay) {
        inhibitor->delay = delay;
        inhibitor->locked = true;
}

void inhibitor_release(Inhibitor *inhibitor) {
        inhibitor->locked = false;
}

void pod_manager_reconcile_soon(PodManager *manager) {
}

bool csi_manager_is_unstaging(const CsiManager *manager, usec_t since) {
        return false;
}

void node_changed(const Node *node) {
}

void node_event(const Node *node, const Event *event) {
}

static PodSourceStatus get_status(const Pod *pod) {
        return (PodSourceStatus){};
}

/* The deadline is just the period here. */
void pod_shut_down(Pod *pod, int64_t grace_seconds) {
        pod->state.stop_reason = POD_STOP_SHUT_DOWN;
        pod->state.stop_deadline = grace_seconds;
}

bool pod_is_terminal(const PodState *pod) {
        return pod->stop_reason != POD_STOP_NONE;
}

bool pod_has_stopped(const PodState *pod) {
        return pod->sandbox_stopped;
}

static void run_pending(Fixture *f) {
        while (sd_event_run(f->node.event, 20 * USEC_PER_MSEC) > 0)
                ;
}

static void announce(Fixture *f, bool shutting_down) {
        logind.handler(logind.userdata, shutting_down);
        run_pending(f);
        assert_int_equal(f->node.shutting_down, shutting_down);
}

static void stop(Fixture *f, Pod *pod) {
        pod->state.sandbox_stopped = true;
        f->manager.on_pod_change(f->manager.shutdown);
        run_pending(f);
}

static void configure(Fixture *f, const char *settings) {
        config_free(f->config);
        f->node.config = f->config = config_from_settings(settings);
        assert_int_equal(node_shutdown_configure(f->shutdown), 0);
}

static int set_up(void **state) {
        static const PodSource source = { get_status };
        Fixture *f = *state = calloc(1, sizeof(Fixture));

        if (!f || sd_event_new(&f->node.event) < 0)
                return -1;
        f->low.record.spec = pod_from_spec(ONE_CONTAINER("") "priority: 9");
        f->high.record.spec = pod_from_spec(ONE_CONTAINER("") "priority: 10");
        f->low.source = f->high.source = &source;
        f->manager.node = &f->node;
        TAILQ_INIT(&f->manager.pods);
        TAILQ_INSERT_TAIL(&f->manager.pods, &f->high.view, pods);
        TAILQ_INSERT_TAIL(&f->manager.pods, &f->low.view, pods);
        f->shutdown = node_shutdown_new(&f->manager);
        return f->shutdown ? 0 : -1;
}

static int tear_down(void **state) {
        _cleanup_free_ Fixture *f = *state;

        node_shutdown_free(f->shutdown);
        pod_spec_unref(f->low.record.spec);
        pod_spec_unref(f->high.record.spec);
        config_free(f->config);
        sd_event_unref(f->node.event);
        return 0;
}

static void test_a_stage_ends_with_its_pods(void **state) {
        Fixture *f = *state;

        configure(f, STAGES(20, 600));
        assert_int_equal(logind.delay, 620 * USEC_PER_SEC);

        announce(f, true);
        assert_int_equal(f->low.state.stop_deadline, 20);
        assert_false(pod_is_terminal(&f->high.state));

        stop(f, &f->low);
        assert_int_equal(f->high.state.stop_deadline, 30);
        assert_true(logind.locked);

        stop(f, &f->high);
        assert_false(logind.locked);
}

static void test_pods_that_never_stop(void **state) {
        usec_t before = clock_monotonic();
        Fixture *f = *state;

        configure(f, STAGES(1, 0));
        announce(f, true);
        while (logind.locked)
                assert_true(sd_event_run(f->node.event, USEC_PER_MINUTE) > 0);
        assert_true(pod_is_terminal(&f->high.state));
        assert_true(clock_monotonic() - before >= USEC_PER_SEC);
}

static void test_a_reload_waits_for_the_cancellation(void **state) {
        Fixture *f = *state;

        configure(f, STAGES(600, 600));
        announce(f, true);
        configure(f, "");
        assert_true(logind.locked);

        announce(f, false);
        assert_null(logind.handler);
        stop(f, &f->low);
        assert_false(pod_is_terminal(&f->high.state));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test_setup_teardown(test_a_stage_ends_with_its_pods, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_pods_that_never_stop, set_up, tear_down),
                cmocka_unit_test_setup_teardown(test_a_reload_waits_for_the_cancellation, set_up, tear_down),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
