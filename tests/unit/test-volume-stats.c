/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A claim whose file system hangs. test-agent-metrics.c has claims that answer. */
#include <semaphore.h>
#include <stdatomic.h>

#include "fake-clock.h"
#include "helpers.h"
#include "metrics/volume-stats.h"
#include "node/file-system.h"

static sem_t repaired;
static atomic_int n_hung_reads;

/* Makefile.am has the linker wrap these. */
DECLARE_FAKE(mount_exists);
DECLARE_FAKE(file_system_read);

bool FAKE(mount_exists)(const char *path) {
        return true;
}

FileSystem FAKE(file_system_read)(const char *path) {
        if (endswith(path, "/dead") && n_hung_reads++ == 0)
                (void) sem_wait(&repaired);
        return (FileSystem){ .bytes = { 100, 40 } };
}

static void on_read(void *userdata, const void *stats) {
        Exposition exposition = {};

        expose_volume_stats(&exposition, stats);
        *(char **) userdata = exposition_finish(&exposition);
}

/* Whether the dead claim has figures. The other always must. */
static bool scrape(sd_event *event, VolumeStats *stats) {
        _cleanup_free_ char *text = NULL;

        assert_non_null(volume_stats_request(stats, on_read, &text, stats));
        while (!text)
                assert_true(sd_event_run(event, 60 * USEC_PER_SEC) > 0);
        assert_non_null(strstr(text, "persistentvolumeclaim=\"live\"} 40\n"));
        return strstr(text, "persistentvolumeclaim=\"dead\"");
}

static void test_hung_volume_costs_one_thread_and_one_delay(void **state) {
        PodRecord record = {
                .spec = pod_from_spec(
                        "containers: [{name: a, image: i, volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}]}], volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]"),
                .directory = strdup("/pod"),
                .claims = json_from_text(
                        "{a: {metadata: {name: dead}, spec: {nfs: {server: s, path: /a}}}, b: {metadata: {name: live}, spec: {nfs: {server: s, path: /b}}}}"),
        };
        PodList pods = TAILQ_HEAD_INITIALIZER(pods);
        PodState pod_state = {};
        PodView pod = { .record = &record, .state = &pod_state };
        Node node = {};
        const NodeView view = { .node = &node, .pods = &pods };
        VolumeStats *stats;
        usec_t began;

        /* The decoder allows claims only in a pod from an API server. */
        FOREACH_ITEM(volume, record.spec->volumes) {
                volume->type = VOLUME_CLAIM;
                volume->claim_name = streq(volume->name, "a") ? "dead" : "live";
        }
        assert_int_equal(pod_state_init(&pod_state, record.spec), 0);
        pod_state.volumes.setup = SETUP_READY;
        TAILQ_INSERT_TAIL(&pods, &pod, pods);
        assert_int_equal(sem_init(&repaired, 0, 0), 0);
        assert_true(sd_event_new(&node.event) >= 0);
        stats = volume_stats_new(&view, &(CsiTable){});

        volume_stats_request_cancel(volume_stats_request(stats, NULL, NULL, NULL));
        assert_false(scrape(node.event, stats));
        began = clock_monotonic();
        assert_false(scrape(node.event, stats));
        assert_true(clock_monotonic() - began < 2 * USEC_PER_SEC);
        assert_int_equal(n_hung_reads, 1);

        assert_int_equal(sem_post(&repaired), 0);
        while (!scrape(node.event, stats))
                assert_true(clock_monotonic() - began < 60 * USEC_PER_SEC);

        volume_stats_free(stats);
        sd_event_unref(node.event);
        pod_state_done(&pod_state);
        pod_record_done(&record);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_hung_volume_costs_one_thread_and_one_delay),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
