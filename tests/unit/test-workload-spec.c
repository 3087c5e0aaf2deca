/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is wrong with a workload, a Service or a claim in a file. */
#include "helpers.h"

#define TEMPLATE(spec) \
        "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: i}], " spec "}}, "
#define SELECTED(spec) "selector: {matchLabels: {app: a}}, " TEMPLATE(spec)
#define APPS(kind, fields) POLICY("apps/v1", kind, "a", "spec: {" fields "}")
#define JOB(fields) POLICY("batch/v1", "Job", "a", "spec: {" TEMPLATE("restartPolicy: Never") fields "}")
#define CRON_JOB(name, fields)              \
        POLICY("batch/v1", "CronJob", name, \
               "spec: {jobTemplate: {spec: {" TEMPLATE("restartPolicy: Never") "}}, " fields "}")
#define SERVICE(fields) POLICY("v1", "Service", "a", "spec: {" fields "}")
#define CLAIM(fields) \
        POLICY("v1", "PersistentVolumeClaim", "a", "spec: {accessModes: [ReadWriteOnce], " fields "}")
#define ONE_GI "resources: {requests: {storage: 1Gi}}, "

static void test_errors(void **state) {
        static const struct {
                const char *text, *path, *words;
        } cases[] = {
                { APPS("Deployment", ""), "spec.template.spec", "required" },
                { APPS("Deployment", TEMPLATE("")), "spec.selector", "required" },
                { APPS("Deployment", "selector: {matchLabels: {app: b}}, " TEMPLATE("")), "spec.selector",
                  "does not match" },
                { APPS("Deployment",
                       "selector: {matchExpressions: [{key: app, operator: In}]}, " TEMPLATE("")),
                  "spec.selector.matchExpressions", "values" },
                { APPS("Deployment", SELECTED("restartPolicy: Never")), "spec.template.spec.restartPolicy",
                  "needs Always" },
                { APPS("Deployment", SELECTED("hostNetwrk: true")), "spec.template.spec.hostNetwrk",
                  "did you mean" },
                { APPS("Deployment", SELECTED("") "replicas: 5000"), "spec.replicas", "0 to 4096" },
                { APPS("Deployment", SELECTED("") "strategy: {type: OnDelete}"), "spec.strategy.type",
                  "RollingUpdate or Recreate" },
                { APPS("Deployment", SELECTED("") "strategy: {rollingUpdate: {maxSurge: '1'}}"),
                  "spec.strategy.rollingUpdate.maxSurge", "without quotes" },
                { APPS("Deployment",
                       SELECTED("") "strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}"),
                  "spec.strategy.rollingUpdate", "raise" },
                { APPS("DaemonSet", SELECTED("") "replicas: 2"), "spec.replicas", "unknown field" },
                { APPS("StatefulSet",
                       SELECTED(
                               "") "volumeClaimTemplates: [{metadata: {name: ../x}, spec: {accessModes: [ReadWriteOnce], " ONE_GI
                                   "}}]"),
                  "spec.volumeClaimTemplates[0].metadata.name", "not a valid name" },
                { APPS("StatefulSet",
                       SELECTED(
                               "") "volumeClaimTemplates: [{metadata: {name: x, labels: {v: 1+2}}, spec: {accessModes: [ReadWriteOnce], " ONE_GI
                                   "}}]"),
                  "spec.volumeClaimTemplates[0].metadata.labels.v", "63 letters" },
                { POLICY("extensions/v1beta1", "Deployment", "a", "spec: {" SELECTED("") "}"), "apiVersion",
                  "apps/v1" },
                { POLICY("batch/v1", "Job", "a", "spec: {" TEMPLATE("") "}"),
                  "spec.template.spec.restartPolicy", "Never or OnFailure" },
                { JOB("parallelism: 2, completionMode: Indexed"), "spec.completions", "required" },
                { JOB("podFailurePolicy: {rules: [{action: FailJob}]}"), "spec.podFailurePolicy",
                  "does not honour" },
                { CRON_JOB("a", "schedule: '61 * * * *'"), "spec.schedule", "the minute" },
                { CRON_JOB("a", "schedule: '@daily', timeZone: Mars/Olympus"), "spec.timeZone", "no zone" },
                { CRON_JOB("a234567890123456789012345678901234567890123456789012x", "schedule: '@daily'"),
                  "metadata.name", "52" },
                { SERVICE(""), "spec.ports", "required" },
                { SERVICE("ports: [{port: 80}, {name: b, port: 81}]"), "spec.ports[0].name", "required" },
                { SERVICE("ports: [{name: a, port: 80}, {name: b, port: 80}]"), "spec.ports[1]",
                  "earlier entry" },
                { SERVICE("ports: [{port: 80, targetPort: '8080'}]"), "spec.ports[0].targetPort",
                  "without quotes" },
                { SERVICE("ports: [{port: 80, nodePort: 30080}]"), "spec.ports[0].nodePort",
                  "type: NodePort" },
                { SERVICE("type: NodePort, ports: [{port: 80, nodePort: 22}]"), "spec.ports[0].nodePort",
                  "30000 to 32767" },
                { SERVICE("clusterIP: '1.2.3.4; flush ruleset', ports: [{port: 80}]"), "spec.clusterIP",
                  "IPv4" },
                { SERVICE("type: LoadBalancer, loadBalancerSourceRanges: [all], ports: [{port: 80}]"),
                  "spec.loadBalancerSourceRanges[0]", "range" },
                { POLICY("v1", "Service", "a.b", "spec: {clusterIP: None}"), "metadata.name", "host name" },
                { CLAIM(""), "spec.resources.requests.storage", "required" },
                { CLAIM(ONE_GI "volumeMode: Block"), "spec.volumeMode", "directory" },
                { CLAIM(ONE_GI "volumeName: mine"), "spec.volumeName", "empty directory" },
        };

        FOREACH_ITEM(row, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};
                _cleanup_(local_policy_done) LocalPolicy policy = policy_decode_text(row->text, &problems);

                expect_problem(&problems, SEVERITY_ERROR, row->path, 1, row->words);
                expect_problem_count(&problems, 1);
                expect_int(row->path, (int64_t) policy.objects.count, 0);
        }
}

static void test_other_kinds(void **state) {
        static const struct {
                const char *text;
                Severity severity;
                const char *words;
        } cases[] = {
                { "{apiVersion: serving.knative.dev/v1, kind: Service}", SEVERITY_WARNING, "skipped" },
                { "{apiVersion: storage.k8s.io/v1, kind: StorageClass}", SEVERITY_WARNING, "skipped" },
                { "{apiVersion: batch/v1, kind: Job, metadata: {annotations: {helm.sh/hook: pre-delete}}}",
                  SEVERITY_WARNING, "Helm hook" },
                { "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}", SEVERITY_ERROR,
                  "--skip NetworkPolicy" },
                { "{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy}", SEVERITY_ERROR,
                  "--skip CiliumNetworkPolicy" },
                { "{apiVersion: apps/v1, kind: Deploymnt}", SEVERITY_ERROR, "did you mean \"Deployment\"" },
                { "{apiVersion: node.k8s.io/v1, kind: RuntimClass}", SEVERITY_ERROR, "did you mean" },
                { "{apiVersion: v1, kind: PersistentVolume}", SEVERITY_ERROR, "hostPath" },
        };

        FOREACH_ITEM(row, CASES(cases)) {
                _cleanup_json_ json_t *object = json_from_text(row->text);
                _cleanup_(problems_done) Problems problems = {};

                expect_int(row->text, kind_of(object), KIND_COUNT);
                kind_report_unsupported(object, &problems);
                expect_problem(&problems, row->severity, "kind", 0, row->words);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_errors),
                cmocka_unit_test(test_other_kinds),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
