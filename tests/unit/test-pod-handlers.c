/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Probes, hooks, and the other fields that say how a container lives and ends. */
#include "helpers.h"

#define WITH(fields) "containers: [{name: a, image: i, " fields "}], "
#define LIVENESS(fields) WITH("livenessProbe: {" fields "}")
#define PRE_STOP(fields) WITH("lifecycle: {preStop: {" fields "}}")
#define RESIZE(resource, policy) "{resourceName: " resource ", restartPolicy: " policy "}, "
#define EXEC "exec: {command: [x]}, "
#define C0 "spec.containers[0]"
#define L0 C0 ".livenessProbe"

static void test_defaults(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec =
                pod_from_spec(LIVENESS("httpGet: {port: 80}, periodSeconds: 0"));
        const ContainerSpec *a = spec->containers.items;
        const ProbeSpec *probe = &a->probes[PROBE_LIVENESS];

        assert_true(probe->initial_delay_seconds == 0 && probe->timeout_seconds == 1 &&
                    probe->period_seconds == 10);
        assert_true(probe->success_threshold == 1 && probe->failure_threshold == 3 &&
                    !probe->grace_seconds.set);
        assert_true(!probe->handler.is_https && !probe->handler.host);
        assert_string_equal(probe->handler.path, "/");

        assert_int_equal(a->probes[PROBE_READINESS].handler.type, HANDLER_NONE);
        assert_int_equal(a->pre_stop.type, HANDLER_NONE);
        assert_string_equal(a->message_path, "/dev/termination-log");
        assert_false(a->message_from_logs || a->restarts_for_cpu || a->restarts_for_memory ||
                     spec->deadline_seconds.set);
}

static void test_probes(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(WITH(
                "startupProbe: {grpc: {port: 9, service: db}, initialDelaySeconds: 2, timeoutSeconds: 3,"
                "  periodSeconds: 4, failureThreshold: 5, terminationGracePeriodSeconds: 6},"
                "livenessProbe: {httpGet: {port: web, host: h, path: /p, scheme: HTTPS,"
                "  httpHeaders: [{name: A, value: b}, {name: A}]}},"
                "readinessProbe: {tcpSocket: {port: 65535}, successThreshold: 2},"
                "ports: [{name: web, containerPort: 8443}]"));
        const ProbeSpec *probes = spec->containers.items[0].probes, *startup = &probes[PROBE_STARTUP];
        const Handler *http = &probes[PROBE_LIVENESS].handler, *tcp = &probes[PROBE_READINESS].handler;

        assert_true(startup->handler.type == HANDLER_GRPC && startup->handler.port == 9);
        assert_string_equal(startup->handler.service, "db");
        assert_true(startup->initial_delay_seconds == 2 && startup->timeout_seconds == 3 &&
                    startup->period_seconds == 4);
        assert_true(startup->failure_threshold == 5 && startup->grace_seconds.value == 6);

        assert_true(http->type == HANDLER_HTTP && http->is_https && http->port == 8443);
        assert_true(streq(http->host, "h") && streq(http->path, "/p"));
        assert_int_equal(http->headers.count, 2);
        assert_string_equal(http->headers.items[1].value, "");

        assert_true(tcp->type == HANDLER_TCP && tcp->port == 65535);
        assert_int_equal(probes[PROBE_READINESS].success_threshold, 2);
}

static void test_hooks_and_endings(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(
                "activeDeadlineSeconds: 7, readinessGates: [{conditionType: example.com/Up}]," WITH(
                        "") "initContainers: [{name: s, image: i, restartPolicy: Always,"
                            "  lifecycle: {postStart: {exec: {command: [x, '']}}, preStop: {sleep: {seconds: 30}}},"
                            "  terminationMessagePath: /m, terminationMessagePolicy: FallbackToLogsOnError,"
                            "  resizePolicy: [" RESIZE("memory", "RestartContainer")
                                    RESIZE("cpu", "NotRequired") "]}]");
        const ContainerSpec *sidecar = spec->init_containers.items;

        assert_true(sidecar->post_start.type == HANDLER_EXEC && sidecar->post_start.command.count == 2);
        assert_true(sidecar->pre_stop.type == HANDLER_SLEEP && sidecar->pre_stop.sleep_seconds == 30);
        assert_true(sidecar->message_from_logs && streq(sidecar->message_path, "/m"));
        assert_true(sidecar->restarts_for_memory && !sidecar->restarts_for_cpu);
        assert_int_equal(spec->deadline_seconds.value, 7);
        assert_string_equal(spec->readiness_gates.items[0], "example.com/Up");
}

static void test_handler_errors(void **state) {
        static const PodFinding cases[] = {
                { LIVENESS(""), L0, "exactly one" },
                { LIVENESS(EXEC "grpc: {port: 1}"), L0, "exactly one" },
                { WITH("livenessProbe: x"), L0, "expected a mapping" },
                { LIVENESS("exec: {}"), L0 ".exec.command", "required" },
                { LIVENESS("exec: {command: ls}"), L0 ".exec.command", "expected a list" },
                { LIVENESS("httpGet: {}"), L0 ".httpGet.port", "number or name" },
                { LIVENESS("grpc: {}"), L0 ".grpc.port", "required" },
                { LIVENESS("tcpSocket: {port: 65536}"), L0 ".tcpSocket.port", "1 to 65535" },
                { LIVENESS("tcpSocket: {port: '80'}"), L0 ".tcpSocket.port", "without quotes" },
                { LIVENESS("tcpSocket: {port: a--b}"), L0 ".tcpSocket.port", "not a port's name" },
                { LIVENESS("httpGet: {port: 1, scheme: https}"), L0 ".httpGet.scheme", "HTTP or HTTPS" },
                { LIVENESS("httpGet: {port: 1, httpHeaders: [{name: 'A:'}]}"),
                  L0 ".httpGet.httpHeaders[0].name", "letters" },
                { LIVENESS(EXEC "periodSeconds: -1"), L0 ".periodSeconds", "out of range" },
                { LIVENESS(EXEC "successThreshold: 2"), L0 ".successThreshold", "only a readiness probe" },
                { WITH("readinessProbe: {" EXEC "terminationGracePeriodSeconds: 1}"),
                  C0 ".readinessProbe.terminationGracePeriodSeconds", "stops no container" },
                { WITH("") INIT_CONTAINERS("{name: i, image: i, startupProbe: {" EXEC "}}"),
                  "spec.initContainers[0].startupProbe", "restartPolicy: Always" },
                { PRE_STOP(""), C0 ".lifecycle.preStop", "exactly one" },
                { PRE_STOP("sleep: {seconds: 31}"), C0 ".lifecycle.preStop.sleep.seconds",
                  "grace period of 30 s" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
}

static void test_other_errors(void **state) {
        static const PodFinding cases[] = {
                { WITH("ports: [{name: a, containerPort: 1}, {name: a, containerPort: 2}]"),
                  C0 ".ports[1].name", "another port" },
                { WITH("terminationMessagePolicy: Logs"), C0 ".terminationMessagePolicy", "File or" },
                { WITH("resizePolicy: [{resourceName: cpu}]"), C0 ".resizePolicy[0].restartPolicy",
                  "required" },
                { WITH("resizePolicy: [" RESIZE("cpu", "NotRequired") RESIZE("cpu", "NotRequired") "]"),
                  C0 ".resizePolicy", "cpu twice" },
                { WITH("resizePolicy: [" RESIZE("cpu", "RestartContainer") "]") "restartPolicy: Never",
                  C0 ".resizePolicy", "contradicts" },
                { WITH("") "activeDeadlineSeconds: 0", "spec.activeDeadlineSeconds", "out of range" },
                { WITH("") "readinessGates: [{}]", "spec.readinessGates[0].conditionType", "not valid" },
                { WITH("") "ephemeralContainers: [{name: e, image: i}]", "spec.ephemeralContainers",
                  "only an API server" },
                { WITH("") "hostnameOverride: ''", "spec.hostnameOverride", "not a valid name" },
                { WITH("") "hostnameOverride: h, hostNetwork: true", "spec.hostnameOverride",
                  "hostNetwork" },
                { WITH("") "hostnameOverride: h, setHostnameAsFQDN: true", "spec.hostnameOverride",
                  "setHostnameAsFQDN" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
}

static void test_lesser_findings(void **state) {
        expect_pod_finding(
                &(PodFinding){ LIVENESS("httpGet: {port: web}"), L0 ".httpGet.port", "no port named" },
                SEVERITY_WARNING);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_defaults),          cmocka_unit_test(test_probes),
                cmocka_unit_test(test_hooks_and_endings), cmocka_unit_test(test_handler_errors),
                cmocka_unit_test(test_other_errors),      cmocka_unit_test(test_lesser_findings),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
