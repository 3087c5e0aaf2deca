/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/disk/pod-usage.h"
#include "eviction/disk/reclaim.h"
#include "helpers.h"

#define LIMIT(amount) LIMITS("ephemeral-storage: " amount)
#define REQUEST(amount) REQUESTS("ephemeral-storage: " amount)
#define VOLUME(source) "volumes: [{name: v, " source "}], "
#define TWO(a, b) CONTAINERS(CONTAINER("a", a) CONTAINER("b", b))

#define OVER_VOLUME "Usage of EmptyDir volume \"v\" exceeds the limit \"1k\". "
#define OVER_TOTAL(limit) \
        "Pod ephemeral local storage usage exceeds the total limit of containers " limit ". "
#define OVER_CONTAINER "Container a exceeded its local ephemeral storage limit \"1k\". "

static void test_limits(void **state) {
        /* The layer and the logs are the first container's. */
        static const struct {
                const char *spec;
                int64_t volume, layer, logs;
                const char *message;
                bool separate_imagefs;
        } cases[] = {
                { ONE_CONTAINER("") VOLUME("emptyDir: {sizeLimit: 1k}"), 1000, GIB, GIB },
                { ONE_CONTAINER("") VOLUME("emptyDir: {sizeLimit: 1k}"), 1001, 0, 0, OVER_VOLUME },
                { ONE_CONTAINER("") VOLUME("emptyDir: {sizeLimit: 1k, medium: Memory}"), 1001 },
                { ONE_CONTAINER(LIMIT("1k")) VOLUME("emptyDir: {sizeLimit: 1k}"), 1001, GIB, 0,
                  OVER_VOLUME },
                { ONE_CONTAINER(LIMIT("1k")) VOLUME("emptyDir: {}"), 400, 300, 300 },
                { ONE_CONTAINER(LIMIT("1k")) VOLUME("emptyDir: {}"), 400, 300, 301, OVER_TOTAL("1k") },
                { ONE_CONTAINER(LIMIT("1k")), 0, 1001, 0, OVER_TOTAL("1k"), .separate_imagefs = true },
                { ONE_CONTAINER(LIMIT("0")), 0, GIB },
                { TWO("", LIMIT("1k")), 0, 1001, 0, OVER_TOTAL("1k") },
                { TWO(LIMIT("1k"), LIMIT("2k")) "overhead: {ephemeral-storage: 1k}", 0, 4001, 0,
                  OVER_TOTAL("4k") },
                { TWO(LIMIT("1k"), LIMIT("2k")), 0, 500, 501, OVER_CONTAINER },
                { TWO(LIMIT("1k"), LIMIT("2k")), 0, 500, 501, .separate_imagefs = true },
                { TWO(LIMIT("1k"), LIMIT("2k")), 0, 0, 1001, OVER_CONTAINER, .separate_imagefs = true },
                { INIT_CONTAINERS(SIDECAR("s", LIMIT("1k"))) ONE_CONTAINER(LIMIT("2k")), 0, 1001 },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);
                ContainerDiskUsage containers[2] = { { { c->layer }, { c->logs } } };
                const PodDiskUsage usage = { spec, containers, &(DiskUsage){ c->volume } };
                ExceededLimit exceeded;
                bool found = pod_disk_usage_exceeds_limit(&usage, c->separate_imagefs, &exceeded);

                expect_text(c->spec, spec->refusal, NULL);
                expect_text(c->spec, found ? exceeded.message : NULL, c->message);
                assert_true(!found || (pod_has_storage_limit(spec) && exceeded.usage > exceeded.limit));
        }
}

static void test_what_counts_for_each_signal(void **state) {
        static const struct {
                Signal signal;
                bool separate_imagefs;
                int64_t usage, request;
        } cases[] = {
                { SIGNAL_NODEFS, false, 1110, 2000 },     { SIGNAL_IMAGEFS, false, 1110, 2000 },
                { SIGNAL_NODEFS, true, 1010, 2000 },      { SIGNAL_IMAGEFS, true, 100, 2000 },
                { SIGNAL_NODEFS_INODES, false, 7, 2000 }, { SIGNAL_NODEFS_INODES, true, 6, 2000 },
                { SIGNAL_IMAGEFS_INODES, true, 1, 2000 }, { SIGNAL_PIDS, false, 9, 0 },
        };
        _cleanup_(pod_spec_unrefp) PodSpec *spec =
                pod_from_spec(ONE_CONTAINER(REQUEST("2k")) VOLUME("emptyDir: {}"));
        const PodDiskUsage usage = { spec, &(ContainerDiskUsage){ { 100, 1 }, { 10, 2 } },
                                     &(DiskUsage){ 1000, 4 }, 9 };

        FOREACH_ITEM(c, CASES(cases)) {
                Candidate candidate = pod_disk_usage_candidate(&usage, c->signal, c->separate_imagefs);

                expect_int(signal_names[c->signal], candidate.usage, c->usage);
                expect_int(signal_names[c->signal], candidate.request, c->request);
        }
}

static void test_the_kubelets_words(void **state) {
        static const struct {
                Signal signal;
                int64_t available;
                const char *message, *annotations;
        } cases[] = {
                { SIGNAL_NODEFS, 3 * KIB,
                  "The node was low on resource: ephemeral-storage. Threshold quantity: 1M, available: 3Ki. "
                  "Container a was using 2Mi, request is 0, has larger consumption of ephemeral-storage. "
                  "Container c was using 3Mi, request is 1Mi, has larger consumption of ephemeral-storage. ",
                  "{'offending_containers': 'a,c', 'offending_containers_usage': '2Mi,3Mi', 'starved_resource': 'ephemeral-storage'}" },
                { SIGNAL_NODEFS_INODES, 2048,
                  "The node was low on resource: inodes. Threshold quantity: 512Mi, available: 2048. ",
                  "{'offending_containers': '', 'offending_containers_usage': '', 'starved_resource': 'inodes'}" },
                { SIGNAL_PIDS, 1000,
                  "The node was low on resource: pids. Threshold quantity: 1500, available: 1k. ",
                  "{'offending_containers': '', 'offending_containers_usage': '', 'starved_resource': 'pids'}" },
        };
        _cleanup_(config_freep) Config *config = config_from_settings(
                "evictionHard: {nodefs.available: 1M, nodefs.inodesFree: 50%, pid.available: '1500'}");
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(CONTAINERS(CONTAINER("a", "") CONTAINER(
                "b", REQUEST("1Mi")) CONTAINER("c", REQUEST("1Mi")) CONTAINER("d", "")));
        ContainerDiskUsage containers[] = {
                { { MIB }, { MIB }, true }, { { MIB }, {}, true }, { { 3 * MIB }, {}, true }, { {}, { MIB } }
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_json_ json_t *annotations = NULL;
                SignalStatus status = {};
                char message[512];

                signal_status_update(&status, c->signal, &config->eviction, GIB, c->available, 1);
                annotations = pod_disk_usage_describe(
                        &(PodDiskUsage){ spec, containers },
                        &(Decision){ .observation = status.observation, .shortage = status.shortage },
                        &config->eviction, message, sizeof(message));
                expect_text(signal_names[c->signal], message, c->message);
                expect_json(signal_names[c->signal], annotations, c->annotations);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_limits),
                cmocka_unit_test(test_what_counts_for_each_signal),
                cmocka_unit_test(test_the_kubelets_words),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
