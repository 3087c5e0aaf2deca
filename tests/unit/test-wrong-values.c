/* SPDX-License-Identifier: GPL-2.0-or-later */
/* To report all of a file's errors at once, validation runs on what could be decoded of it. So each value of
 * a rich object is replaced in turn by wrong ones, and the verdict must agree with what was reported. */
#include "admission/admission.h"
#include "helpers.h"

#define SECRET "hunter2"

static const char rich_pod[] =
        "apiVersion: v1\nkind: Pod\n"
        "metadata: {name: p, namespace: ns, uid: u, labels: {a: b}, annotations: {container.apparmor.security.beta.kubernetes.io/i: unconfined}}\n"
        "spec:\n"
        "  hostname: h\n  subdomain: s\n  dnsPolicy: None\n  restartPolicy: Never\n  os: {name: linux}\n"
        "  runtimeClassName: r\n  priorityClassName: c\n  overhead: {cpu: 1}\n  activeDeadlineSeconds: 5\n"
        "  dnsConfig: {nameservers: [192.0.2.1], searches: [a.b], options: [{name: ndots, value: '1'}]}\n"
        "  hostAliases: [{ip: 192.0.2.2, hostnames: [x]}]\n  imagePullSecrets: [{name: s}]\n"
        "  readinessGates: [{conditionType: a/b}]\n  resources: {limits: {cpu: 4}}\n  nodeSelector: {a: b}\n"
        "  tolerations: [{key: a, value: b, effect: NoExecute, tolerationSeconds: 1}]\n"
        "  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [\n"
        "    {matchExpressions: [{key: a, operator: Gt, values: ['1']}],\n"
        "     matchFields: [{key: metadata.name, operator: In, values: [x]}]}]}}}\n"
        "  securityContext: {runAsUser: 1, fsGroup: 2, supplementalGroups: [3], sysctls: [{name: net.ipv4.tcp_syncookies, value: '1'}],\n"
        "    seccompProfile: {type: Localhost, localhostProfile: p}, seLinuxOptions: {level: s0}}\n"
        "  initContainers: [{name: i, image: i, restartPolicy: Always}]\n"
        "  containers:\n"
        "  - {name: a, image: i, command: [c], ports: [{name: http, containerPort: 80, hostPort: 80, hostIP: 192.0.2.3}],\n"
        "     resources: {requests: {cpu: 1}, limits: {cpu: 2, hugepages-2Mi: 2Mi}},\n"
        "     resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}],\n"
        "     env: [{name: A, value: b}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}},\n"
        "       {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}},\n"
        "       {name: D, valueFrom: {secretKeyRef: {name: s, key: k}}}],\n"
        "     envFrom: [{prefix: P, configMapRef: {name: c}}],\n"
        "     volumeMounts: [{name: e, mountPath: /e, subPath: s}, {name: h, mountPath: /h, readOnly: true, recursiveReadOnly: Enabled}],\n"
        "     livenessProbe: {httpGet: {port: http, path: /, httpHeaders: [{name: a, value: b}]}, periodSeconds: 1},\n"
        "     readinessProbe: {grpc: {port: 1}}, startupProbe: {tcpSocket: {port: 1}},\n"
        "     lifecycle: {postStart: {exec: {command: [c]}}, preStop: {sleep: {seconds: 1}}},\n"
        "     securityContext: {capabilities: {add: [NET_RAW], drop: [ALL]}, allowPrivilegeEscalation: false, appArmorProfile: {type: Localhost, localhostProfile: p}}}\n"
        "  volumes:\n"
        "  - {name: e, emptyDir: {medium: HugePages-2Mi, sizeLimit: 2Mi}}\n"
        "  - {name: h, hostPath: {path: /h, type: Directory}}\n"
        "  - {name: f, nfs: {server: s, path: /p}}\n"
        "  - {name: k, persistentVolumeClaim: {claimName: k}}\n"
        "  - {name: c, configMap: {name: c, items: [{key: k, path: p, mode: 0644}]}}\n"
        "  - {name: s, secret: {secretName: s}}\n"
        "  - {name: p, projected: {sources: [{serviceAccountToken: {path: t}}, {secret: {name: s}},\n"
        "      {downwardAPI: {items: [{path: l, fieldRef: {fieldPath: metadata.labels}},\n"
        "        {path: m, resourceFieldRef: {containerName: a, resource: limits.cpu}}]}}]}}\n";

static const char *const rich_objects[] = {
        rich_pod,
        RUNTIME_CLASS(
                "r",
                "handler: h, overhead: {podFixed: {cpu: 1}}, scheduling: {nodeSelector: {a: b}, tolerations: [{key: a}, {key: b}]}"),
        PRIORITY_CLASS("c", "value: 1, globalDefault: true, preemptionPolicy: Never"),
        LIMIT_RANGE(
                "{type: Container, min: {cpu: 1}, max: {cpu: 4}, default: {cpu: 2}, maxLimitRequestRatio: {cpu: 2}}, {type: Pod}"),
        QUOTA("hard: {pods: 1, cpu: 1}, scopes: [Terminating], scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [a]}]}"),
        POLICY("v1", "ConfigMap", "c", "data: {a: b}, binaryData: {c: YQ==}"),
        POLICY("v1", "Secret", "s",
               "type: kubernetes.io/tls, data: {tls.crt: YQ==}, stringData: {tls.key: " SECRET "}"),
        POLICY("v1", "Node", "n1",
               "spec: {unschedulable: true, taints: [{key: a, value: b, effect: NoSchedule}]}"),
        "{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, staticPodPath: /m, maxPods: 5, clusterDNS: [192.0.2.1],\n"
        " evictionHard: {memory.available: 1Mi}, evictionSoft: {memory.available: 5%}, evictionSoftGracePeriod: {memory.available: 1m},\n"
        " evictionMinimumReclaim: {memory.available: 1Mi}, kubeReserved: {cpu: 1}, cgroupDriver: systemd, imageGCHighThresholdPercent: 90,\n"
        " containerRuntimeEndpoint: 'unix:///s', registerWithTaints: [{key: a, effect: NoSchedule}], allowedUnsafeSysctls: ['net.*'],\n"
        " shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 1}], containerLogMaxSize: 1Mi,\n"
        " enforceNodeAllocatable: [pods], keelet: {policyDirectory: /p, squeeze: report}}",
};

/* Returns whether it is valid. */
static bool judge(Kind kind, const json_t *object) {
        _cleanup_(problems_done) Problems problems = {};
        bool is_accepted = false;

        if (kind == KIND_POD) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_decode(object, &problems);

                is_accepted = spec;
                pod_spec_unref(spec ? pod_admit(spec, &(LocalPolicy){}, &(Machine){}, &problems) : NULL);
                pod_spec_unref(pod_spec_decode_assigned(object));
        } else if (kind == KIND_KUBELET_CONFIGURATION) {
                _cleanup_(config_freep) Config *config = config_new();

                config_decode(object, &problems, config);
                is_accepted = !problems_have_errors(&problems);
        } else if (kind_of(object) == kind) {
                _cleanup_(policy_object_unrefp) PolicyObject *decoded =
                        policy_object_decode(object, NULL, &problems);

                is_accepted = decoded;
        } else
                kind_report_unsupported(object, &problems);

        assert_int_equal(is_accepted, !problems_have_errors(&problems));
        FOREACH_ITEM(problem, problems)
                if (strstr(problem->message, "(null)") || strstr(problem->message, "out of memory") ||
                    strstr(problem->message, SECRET))
                        fail_msg("%s: %s", problem->path, problem->message);
        return is_accepted;
}

static void spoil_within(Kind kind, const json_t *root, json_t *container, const json_t *wrong_values);

static void spoil(Kind kind, const json_t *root, json_t *container, const char *key, size_t index,
                  const json_t *wrong_values) {
        _cleanup_json_ json_t *original =
                json_incref(key ? json_object_get(container, key) : json_array_get(container, index));

        for (size_t i = 0; i <= json_array_size(wrong_values); i++) {
                json_t *value = json_array_get(wrong_values, i) ?: original;

                assert_int_equal(key ? json_object_set(container, key, value)
                                     : json_array_set(container, index, value),
                                 0);
                if (value != original)
                        (void) judge(kind, root);
        }
        spoil_within(kind, root, original, wrong_values);
}

static void spoil_within(Kind kind, const json_t *root, json_t *container, const json_t *wrong_values) {
        const char *key;
        json_t *value;

        json_object_foreach(container, key, value)
                spoil(kind, root, container, key, 0, wrong_values);
        for (size_t i = 0; i < json_array_size(container); i++)
                spoil(kind, root, container, NULL, i, wrong_values);
}

static void test_each_value_replaced(void **state) {
        _cleanup_json_ json_t *wrong_values = json_from_text(
                "[null, true, -1, 1.5, 99999999999, '', '../?', [], [null], [[1]], {}, {x: {}}]");

        FOREACH_ITEM(text, CASES(rich_objects)) {
                _cleanup_json_ json_t *object = json_from_text(*text);

                expect_int(*text, judge(kind_of(object), object), true);
                spoil_within(kind_of(object), object, object, wrong_values);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = { cmocka_unit_test(test_each_value_replaced) };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
