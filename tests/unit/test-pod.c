/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decoding, defaults, validation and identity. */
#include "helpers.h"

#define HEAD "apiVersion: v1\nkind: Pod\n"
#define WITH(fields) "containers: [{name: a, image: i, " fields "}], "
#define PLAIN WITH("")
#define VOLUME(fields) PLAIN "volumes: [{name: v, " fields "}]"
#define MOUNTS(list) WITH("volumeMounts: [" list "]") "volumes: [{name: v}]"
#define FROM(source) WITH("env: [{name: A, valueFrom: {" source "}}]")
#define PROJECTED(source) VOLUME("projected: {sources: [{" source "}]}")
#define C0 "spec.containers[0]"
#define E0 C0 ".env[0].valueFrom"
#define V0 "spec.volumes[0]"
#define S0 V0 ".projected.sources[0]"

static void test_fields(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(
                "restartPolicy: OnFailure, terminationGracePeriodSeconds: 0, hostNetwork: true,"
                "hostname: null,"
                "securityContext: {runAsUser: 0, supplementalGroups: [4, 5]},"
                "volumes: [{name: v}, {name: h, hostPath: {path: /srv, type: Socket}}],"
                "initContainers: [{name: i, image: i}, {name: s, image: i, restartPolicy: Always}],"
                "containers: [{name: a, image: i, args: [x, ''],"
                "  ports: [{containerPort: 53, protocol: UDP}],"
                "  volumeMounts: [{name: h, mountPath: /m, readOnly: true}],"
                "  securityContext: {capabilities: {drop: [ALL]},"
                "    seccompProfile: {type: RuntimeDefault}}}]");
        const ContainerSpec *all = spec->containers.items, *a = spec->regular_containers.items;

        assert_int_equal(spec->restart_policy, RESTART_ON_FAILURE);
        assert_int_equal(spec->grace_seconds, 0);
        assert_true(spec->security.run_as_user.set && !spec->security.run_as_group.set);
        assert_int_equal(spec->supplemental_groups.items[1], 5);
        assert_int_equal(pod_find_volume(spec, "v")->type, VOLUME_EMPTY_DIR);
        assert_int_equal(pod_find_volume(spec, "h")->host_path_type, HOST_PATH_SOCKET);

        assert_int_equal(spec->containers.count, 3);
        assert_true(all[0].kind == CONTAINER_INIT && all[1].kind == CONTAINER_SIDECAR && a == &all[2]);
        assert_string_equal(a->args.items[1], "");
        assert_int_equal(a->ports.items[0].protocol, PROTOCOL_UDP);
        assert_int_equal(a->ports.items[0].host_port, 53);
        assert_true(a->mounts.items[0].read_only);
        assert_string_equal(a->drop_capabilities.items[0], "ALL");
        assert_int_equal(a->security.seccomp.type, PROFILE_RUNTIME_DEFAULT);
}

static void test_pull_policy_default(void **state) {
        static const struct {
                const char *image;
                PullPolicy policy;
        } cases[] = {
                { "nginx", PULL_ALWAYS },
                { "nginx:latest", PULL_ALWAYS },
                { "host:5000/nginx", PULL_ALWAYS },
                { "nginx:latest@sha256:00", PULL_ALWAYS },
                { "nginx:1", PULL_IF_NOT_PRESENT },
                { "nginx:latest-slim", PULL_IF_NOT_PRESENT },
                { "nginx@sha256:00", PULL_IF_NOT_PRESENT },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec =
                        pod_from_spec(AT("containers: [{name: a, image: '%s'}]", c->image));

                expect_int(c->image, spec->containers.items[0].pull_policy, c->policy);
        }
}

static void test_request_defaults(void **state) {
        static const struct {
                const char *spec, *first_container, *pod_level;
        } cases[] = {
                { ONE_CONTAINER(LIMITS("cpu: 0.5, memory: ' 1Gi '")), "{'cpu': '500m', 'memory': '1Gi'}",
                  "null" },
                { ONE_CONTAINER(REQUESTS("cpu: 0") LIMITS("cpu: 1")), "{'cpu': '0'}", "null" },
                { ONE_CONTAINER(REQUESTS("cpu: 0.1m")), "{'cpu': '1m'}", "null" },
                { ONE_CONTAINER(REQUESTS("cpu: 1")) POD_LEVEL(LIMITS("cpu: 2, memory: 1Gi")), "{'cpu': '1'}",
                  "{'cpu': '1', 'memory': '1Gi'}" },
                { ONE_CONTAINER(REQUESTS("cpu: 1")) POD_LEVEL(REQUESTS("memory: 1Gi")), "{'cpu': '1'}",
                  "{'memory': '1Gi'}" },
                { ONE_CONTAINER(LIMITS("cpu: 1, hugepages-2Mi: 4Mi")) POD_LEVEL(REQUESTS("memory: 1Gi")),
                  "{'cpu': '1', 'hugepages-2Mi': '4Mi'}",
                  "{'cpu': '1', 'memory': '1Gi', 'hugepages-2Mi': '4Mi'}" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->spec);
                _cleanup_json_ json_t *own =
                        resource_list_to_json(&spec->containers.items[0].resources.bounds[BOUND_REQUEST]);
                _cleanup_json_ json_t *pod = resource_list_to_json(&spec->resources.bounds[BOUND_REQUEST]);

                expect_json(c->spec, own, c->first_container);
                expect_json(c->spec, pod ?: json_null(), c->pod_level);
        }
}

static void test_errors(void **state) {
        static const PodFinding cases[] = {
                { "", "spec.containers", "at least one container" },
                { "containers: {}", "spec.containers", "expected a list, found a mapping" },
                { "containers: [null]", C0, "expected a mapping" },
                { "containers: [{name: a}]", C0 ".image", "required" },
                { "containers: [{name: a, image: 'i '}]", C0 ".image", "white space" },
                { "containers: [{name: ../a, image: i}]", C0 ".name", "not a valid name" },
                { PLAIN INIT_CONTAINERS(CONTAINER("a", "")), C0 ".name", "another container" },
                { WITH("comand: [x]"), C0 ".comand", "did you mean \"command\"" },
                { WITH("xyzzy: 1"), C0 ".xyzzy", "spelling and indentation" },
                { WITH("args: [sleep, 5]"), C0 ".args[1]", "put it in quotes" },
                { WITH("tty: 'true'"), C0 ".tty", "without quotes" },
                { WITH("imagePullPolicy: always"), C0 ".imagePullPolicy",
                  "use Always, IfNotPresent or Never" },
                { WITH("ports: [{containerPort: 65536}]"), C0 ".ports[0].containerPort", "1 to 65535" },
                { WITH("ports: [{hostPort: 80}]"), C0 ".ports[0].containerPort", "required" },
                { WITH("ports: [{containerPort: 1, hostIP: x}]"), C0 ".ports[0].hostIP",
                  "not an IP address" },
                { WITH("ports: [{containerPort: 1, hostPort: 2}]") "hostNetwork: true",
                  C0 ".ports[0].hostPort", "must equal" },
                { "containers: [{name: a, image: i, ports: [{containerPort: 1, hostPort: 9}]},"
                  " {name: b, image: i, ports: [{containerPort: 2, hostPort: 9, protocol: UDP},"
                  "  {containerPort: 2, hostPort: 9, hostIP: 192.0.2.1}, {containerPort: 2, hostPort: 9}]}]",
                  "spec.containers[1].ports[2].hostPort", "twice" },
                { WITH("env: [{name: A=B}]"), C0 ".env[0].name", "other than '='" },
                { WITH("env: [{name: A, valueFrom: {}}]"), C0 ".env[0].valueFrom", "one source" },
                { WITH("env: [{name: A, valueFrom: {fieldRef: null}}]"), C0 ".env[0].valueFrom",
                  "one source" },
                { WITH("env: [{name: A, valueFrom: {secretKeyRef: {}}}]"), C0 ".env[0].valueFrom",
                  "one source" },
                { WITH("env: [{name: A, valueFrom: {fieldRef: {apiVersion: v1}}}]"),
                  C0 ".env[0].valueFrom.fieldRef.fieldPath", "not valid" },
                { WITH("env: [{name: A, value: x, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}]"),
                  C0 ".env[0]", "keep one" },
                { WITH("volumeMounts: [{name: v, mountPath: /m}]"), C0 ".volumeMounts[0].name",
                  "no volume" },
                { MOUNTS("{name: v, mountPath: /m}, {name: v, mountPath: /m}"),
                  C0 ".volumeMounts[1].mountPath", "mounted there" },
                { MOUNTS("{name: v, mountPath: /m, mountPropagation: Bidirectional}"),
                  C0 ".volumeMounts[0].mountPropagation", "privileged" },
                { WITH("securityContext: {privileged: true, allowPrivilegeEscalation: false}"),
                  C0 ".securityContext", "contradicts" },
                { WITH("securityContext: {seccompProfile: {}}"), C0 ".securityContext.seccompProfile.type",
                  "required" },
                { PLAIN "securityContext: {seccompProfile: {type: Localhost, localhostProfile: ../p}}",
                  "spec.securityContext.seccompProfile.localhostProfile", "relative path" },
                { PLAIN "securityContext: {runAsUser: -1}", "spec.securityContext.runAsUser",
                  "out of range" },
                { PLAIN "hostPID: true, shareProcessNamespace: true", "spec.shareProcessNamespace",
                  "hostPID" },
                { PLAIN "volumes: [{name: v}, {name: v}]", "spec.volumes[1].name", "another volume" },
                { VOLUME("emptyDir: {}, hostPath: {path: /}"), "spec.volumes[0]", "one source" },
                { VOLUME("hostPath: {path: /a/../b}"), "spec.volumes[0].hostPath.path", "absolute path" },
                { VOLUME("emptyDir: {medium: memory}"), "spec.volumes[0].emptyDir.medium", "use Memory" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
}

static void test_resource_errors(void **state) {
        static const PodFinding cases[] = {
                { ONE_CONTAINER(LIMITS("memory: 1GB")), C0 ".resources.limits.memory", "not a quantity" },
                { ONE_CONTAINER(LIMITS("memory: 1e30")), C0 ".resources.limits.memory", "too large" },
                { ONE_CONTAINER(LIMITS("cpu: -1")), C0 ".resources.limits.cpu", "negative" },
                { ONE_CONTAINER(LIMITS("mem: 1")), C0 ".resources.limits.mem", "unknown resource" },
                { ONE_CONTAINER(REQUESTS("cpu: 2") LIMITS("cpu: 1500m")), C0 ".resources.requests.cpu",
                  "2 is above the limit 1500m" },
                { ONE_CONTAINER(LIMITS("cpu: 1, hugepages-2Mi: 3Mi")), C0 ".resources.limits.hugepages-2Mi",
                  "whole number of pages" },
                { ONE_CONTAINER(REQUESTS("cpu: 1, hugepages-2Mi: 2Mi") LIMITS("hugepages-2Mi: 4Mi")),
                  C0 ".resources.requests.hugepages-2Mi", "overcommitted" },
                { ONE_CONTAINER(REQUESTS("cpu: 2")) POD_LEVEL(REQUESTS("cpu: 1")),
                  "spec.resources.requests.cpu", "containers request 2" },
                { ONE_CONTAINER(REQUESTS("cpu: 1") LIMITS("cpu: 3")) POD_LEVEL(LIMITS("cpu: 2")),
                  C0 ".resources.limits.cpu", "pod's limit of 2" },
                { PLAIN POD_LEVEL(REQUESTS("ephemeral-storage: 1Gi")), "spec.resources", "whole pod" },
                { PLAIN "overhead: {mem: 1}", "spec.overhead.mem", "unknown resource" },
        };
        _cleanup_free_ char *padded = text_repeat(PLAIN "overhead: {cpu: '1", " ", 300, "x'}");

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
        expect_pod_finding(&(PodFinding){ padded, "spec.overhead.cpu", "not a quantity" }, SEVERITY_ERROR);
}

static void test_content_errors(void **state) {
        static const PodFinding cases[] = {
                { FROM("secretKeyRef: {key: k}"), E0 ".secretKeyRef.name", "required" },
                { FROM("configMapKeyRef: {name: a}"), E0 ".configMapKeyRef.key", "write a key" },
                { FROM("secretKeyRef: {name: a, key: k}, fieldRef: {fieldPath: metadata.uid}"), E0,
                  "one source" },
                { FROM("fieldRef: {fieldPath: metadata.labels}"), E0 ".fieldRef.fieldPath", "status.podIP" },
                { FROM("resourceFieldRef: {resource: cpu}"), E0 ".resourceFieldRef.resource", "not valid" },
                { FROM("resourceFieldRef: {divisor: 1}"), E0 ".resourceFieldRef.resource", "not valid" },
                { FROM("resourceFieldRef: {resource: limits.cpu, divisor: 1k}"),
                  E0 ".resourceFieldRef.divisor", "1 or 1m" },
                { FROM("resourceFieldRef: {resource: limits.memory, divisor: 2Mi}"),
                  E0 ".resourceFieldRef.divisor", "one unit" },
                { WITH("env: [{name: A, value: x, valueFrom: {secretKeyRef: {name: a, key: k}}}]"),
                  C0 ".env[0]", "keep one" },
                { WITH("envFrom: [{prefix: A}]"), C0 ".envFrom[0]", "one source" },
                { WITH("envFrom: [{secretRef: {optional: true}}]"), C0 ".envFrom[0].secretRef.name",
                  "required" },
                { WITH("envFrom: [{prefix: A=, secretRef: {name: a}}]"), C0 ".envFrom[0].prefix",
                  "other than '='" },
                { VOLUME("secret: {}"), V0 ".secret.secretName", "required" },
                { VOLUME("configMap: {name: a}, emptyDir: {}"), V0, "one source" },
                { VOLUME("configMap: {name: a, defaultMode: 644}"), V0 ".configMap.defaultMode",
                  "0 to 511" },
                { VOLUME("configMap: {name: a, items: [{path: p}]}"), V0 ".configMap.items[0].key",
                  "required" },
                { VOLUME("configMap: {name: a, items: [{key: k}]}"), V0 ".configMap.items[0].path",
                  "relative" },
                { VOLUME("configMap: {name: a, items: [{key: k, path: /p}]}"), V0 ".configMap.items[0].path",
                  "relative" },
                { VOLUME("configMap: {name: a, items: [{key: k, path: ..data}]}"),
                  V0 ".configMap.items[0].path", "relative" },
                { PROJECTED("secret: {name: a, items: [{key: k, path: a/../../b}]}"),
                  S0 ".secret.items[0].path", "relative" },
                { VOLUME("downwardAPI: {items: [{path: p}]}"), V0 ".downwardAPI.items[0]", "one source" },
                { VOLUME("downwardAPI: {items: [{path: p, fieldRef: {fieldPath: status.podIP}}]}"),
                  V0 ".downwardAPI.items[0].fieldRef.fieldPath", "or metadata.annotations" },
                { VOLUME("downwardAPI: {items: [{path: p, resourceFieldRef: {resource: limits.cpu}}]}"),
                  V0 ".downwardAPI.items[0].resourceFieldRef.containerName", "required" },
                { PROJECTED("secret: {name: a}, configMap: {name: a}"), S0, "more than one" },
                { "serviceAccountName: s, " PROJECTED("serviceAccountToken: {path: ../t}"),
                  S0 ".serviceAccountToken.path", "relative" },
                { "serviceAccountName: a, " PROJECTED(
                          "serviceAccountToken: {path: t, expirationSeconds: 599}"),
                  S0 ".serviceAccountToken.expirationSeconds", "600 to" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
}

static void test_service_account(void **state) {
        static const StringPair cases[] = {
                { PLAIN "automountServiceAccountToken: true", NULL },
                { PLAIN "serviceAccount: old", "old" },
                { PLAIN "serviceAccount: old, serviceAccountName: ''", "old" },
                { PLAIN "serviceAccount: old, serviceAccountName: new", "new" },
                { PLAIN "serviceAccountName: new, serviceAccount: old", "new" },
                { PLAIN "serviceAccountName: Unused", "Unused" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_from_spec(c->key);

                expect_text(c->key, spec->service_account, c->value);
                expect_int(c->key, spec->refusal || spec->warnings.count > 0, false);
        }
}

static void test_refusals(void **state) {
        static const PodFinding cases[] = {
                { PLAIN "os: {name: windows}", "spec.os.name", "linux" },
                { FROM("secretKeyRef: {name: ../a, key: k}"), E0 ".secretKeyRef.name", "no Secret can" },
                { WITH("envFrom: [{configMapRef: {name: a-}}]"), C0 ".envFrom[0].configMapRef.name",
                  "no ConfigMap can" },
                { VOLUME("secret: {secretName: 'a?b'}"), V0 ".secret.secretName", "no Secret can" },
                { PROJECTED("serviceAccountToken: {path: t}"), "spec.serviceAccountName", "required" },
                { "serviceAccount: a/b, " PROJECTED("serviceAccountToken: {path: t}"),
                  "spec.serviceAccountName", "no service account can" },
                { VOLUME("rbd: {}"), "spec.volumes[0].rbd", "cannot mount" },
                { ONE_CONTAINER(LIMITS("kubernetes.io/x: 1")), C0 ".resources.limits.kubernetes.io/x",
                  "cannot enforce" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_REFUSAL);
}

static void test_warnings(void **state) {
        static const PodFinding cases[] = {
                { PLAIN "imagePullSecrets: [{}, {name: A}]", "spec.imagePullSecrets[1].name", "no effect" },
                { VOLUME("configMap: {name: A, optional: true}"), V0 ".configMap.name", "no ConfigMap can" },
                { PLAIN "schedulingGates: [{name: a}]", "spec.schedulingGates", "starts regardless" },
                { PLAIN
                  "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}",
                  "spec.affinity.podAntiAffinity", "starts regardless" },
                { ONE_CONTAINER(LIMITS("memory: 512m")), C0 ".resources.limits.memory", "write Mi" },
                { ONE_CONTAINER(LIMITS("memory: 2000m")), C0 ".resources.limits.memory", "write Mi" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_WARNING);
}

static void test_values_that_ask_for_nothing_pass_quietly(void **state) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_decode_spec(
                "containers: [{name: a, image: i, terminationMessagePolicy: File, envFrom: [],"
                "  resources: {requests: {memory: 0}}}],"
                "hostUsers: true, dnsPolicy: ClusterFirst, affinity: {}, serviceAccountName: ''",
                &problems);

        expect_problem_count(&problems, 0);
        assert_null(spec->refusal);
}

static void test_header_errors_have_lines(void **state) {
        static const struct {
                const char *text, *path;
                unsigned line;
                const char *words;
        } cases[] = {
                { "apiVersion: v1", "kind", 1, "missing" },
                { "apiVersion: apps/v1\nkind: Deployment", "kind", 2, "found Deployment" },
                { "kind: Pod\napiVersion: v2", "apiVersion", 2, "apiVersion: v1" },
                { HEAD "metadata:\n  namespace: a", "metadata.name", 3, "required" },
                { HEAD "metadata:\n  name: a..b", "metadata.name", 4, "not a valid name" },
                { HEAD "metadata:\n  namespace: a.b", "metadata.namespace", 4, "not a valid name" },
                { HEAD "metadata:\n  uid: ../x", "metadata.uid", 4, "leave it out" },
                { HEAD "metadata:\n  labels:\n    a.io/b: c d", "metadata.labels.a.io/b", 5, "label" },
        };

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(problems_done) Problems problems = {};

                assert_null(pod_decode_text(c->text, &problems));
                expect_problem(&problems, SEVERITY_ERROR, c->path, c->line, c->words);
        }
}

static PodSpec *static_pod(const char *text, const char *file, const char *node) {
        PodSpec *spec = pod_from_text(text);

        assert_int_equal(pod_spec_make_static(spec, file, node), 0);
        return spec;
}

static void test_static_identity(void **state) {
        static const char text[] = HEAD "metadata: {name: web}\nspec: {nodeName: other, " PLAIN "}";
        static const struct {
                const char *label, *text, *file, *node;
                bool same_uid, collides;
        } cases[] = {
                { "layout",
                  "# hello\nspec:\n  containers:\n  - image: 'i'\n    name: a\n  nodeName: other\n" HEAD
                  "metadata:\n  name: web",
                  "/f", "n1", true, true },
                { "content", HEAD "metadata: {name: web}\nspec: {nodeName: other, " WITH("tty: true") "}",
                  "/f", "n1", false, true },
                { "namespace", HEAD "metadata: {name: web, namespace: x}\nspec: {" PLAIN "}", "/f", "n1",
                  false, false },
                { "file", text, "/g", "n1", false, true },
                { "node", text, "/f", "n2", false, true },
        };
        _cleanup_(pod_spec_unrefp) PodSpec *spec = static_pod(text, "/f", "n1");

        assert_string_equal(spec->metadata.name, "web-n1");
        assert_string_equal(spec->origin.written_name, "web");
        assert_string_equal(spec->node_name, "n1");
        assert_string_equal(spec->metadata.uid + 32, "");
        assert_int_equal(strspn(spec->metadata.uid, "0123456789abcdef"), 32);

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *other = static_pod(c->text, c->file, c->node);
                _cleanup_(text_map_done) TextMap index = {};

                assert_int_equal(pod_index_add(&index, spec, spec), 0);
                expect_int(c->label, streq(other->metadata.uid, spec->metadata.uid), c->same_uid);
                expect_int(c->label, pod_index_find(&index, other) == spec, c->collides);
        }
}

static void test_only_the_spec_makes_another_pod(void **state) {
#define WEB(metadata, spec) HEAD "metadata: {name: web, " metadata "}\nspec: {" spec "}"
        static const struct {
                const char *text;
                bool runs_alike;
        } cases[] = {
                { WEB("labels: {a: b}, annotations: {c: d}", PLAIN), true },
                { WEB("", "nodeName: other, " PLAIN), true },
                { WEB("", "restartPolicy: Always, " PLAIN), true },
                { WEB("", WITH("tty: true")), false },
                { WEB("annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}", PLAIN),
                  false },
        };
        _cleanup_(pod_spec_unrefp) PodSpec *spec = static_pod(WEB("", PLAIN), "/f", "n1");

        FOREACH_ITEM(c, CASES(cases)) {
                _cleanup_(pod_spec_unrefp) PodSpec *other = static_pod(c->text, "/g", "n2");

                expect_int(c->text, streq(other->origin.spec_hash, spec->origin.spec_hash), c->runs_alike);
                expect_int(c->text, pod_specs_equivalent(other, spec), c->runs_alike);
        }

        _cleanup_(pod_spec_unrefp) PodSpec *later = static_pod(cases[0].text, "/g", "n2"),
                                           *updated =
                                                   pod_spec_with_metadata(spec, later, spec->metadata.uid);

        assert_string_equal(updated->metadata.uid, spec->metadata.uid);
        assert_string_equal(updated->metadata.name, "web-n2");
        assert_string_equal(updated->origin.file, "/g");
        assert_string_equal(string_map_get(&updated->metadata.labels, "a"), "b");
        assert_string_equal(string_map_get(&updated->metadata.annotations, ANNOTATION_HASH),
                            spec->metadata.uid);
}

static void test_static_name_must_fit(void **state) {
        _cleanup_free_ char *text = text_repeat(HEAD "spec: {" PLAIN "}\nmetadata: {name: ", "a", 250, "}");
        _cleanup_(pod_spec_unrefp) PodSpec *fits = pod_from_text(text), *too_long = pod_from_text(text);

        assert_int_equal(pod_spec_make_static(fits, "/f", "n1"), 0);
        assert_int_equal(pod_spec_make_static(too_long, "/f", "n10"), -ENAMETOOLONG);
}

static void test_json_round_trip(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = static_pod(
                HEAD "metadata: {name: web, uid: given}\nstatus: {phase: Failed}\n"
                     "spec: {imagePullSecrets: [{name: S}], " WITH("resources: {limits: {cpu: 0.1}}") "}",
                "/f", "n1");
        _cleanup_(pod_spec_unrefp) PodSpec *copy = pod_spec_copy(spec);
        _cleanup_json_ json_t *first = pod_spec_to_json(spec), *second = pod_spec_to_json(copy);

        expect_json(
                "pod", first,
                "{'apiVersion': 'v1', 'kind': 'Pod',"
                " 'metadata': {'name': 'web-n1', 'namespace': 'default', 'uid': 'given', 'annotations': {"
                "  'kubernetes.io/config.source': 'file', 'kubernetes.io/config.hash': 'given',"
                "  'keelet/file': '/f'}},"
                " 'spec': {'imagePullSecrets': [{'name': 'S'}], 'nodeName': 'n1', 'restartPolicy': 'Always',"
                "  'terminationGracePeriodSeconds': 30, 'containers': [{"
                "   'name': 'a', 'image': 'i', 'imagePullPolicy': 'Always',"
                "   'resources': {'limits': {'cpu': '100m'}, 'requests': {'cpu': '100m'}}}]}}");
        assert_true(json_equal(first, second));
        assert_string_equal(copy->origin.hash, spec->origin.hash);
        assert_int_equal(copy->warnings.count, 1);
}

static void test_defaults_do_not_push_a_copy_over_a_limit(void **state) {
        _cleanup_(arena_done) Arena arena = {};
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = NULL, *copy = NULL;
        _cleanup_json_ json_t *object = NULL;
        const char *limits = "";

        for (int i = 0; i < 64; i++)
                limits = arena_printf(&arena, "%s example.com/r%i: 1,", limits, i);
        object = json_from_text(
                arena_printf(&arena,
                             "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: "
                             "[{name: a, image: i, resources: {requests: {cpu: 1}, limits: {%s}}}]}}",
                             limits));
        spec = pod_spec_decode(object, &problems);
        assert_non_null(spec);
        copy = pod_spec_copy(spec);
        assert_non_null(copy);
        assert_int_equal(copy->containers.items[0].resources.bounds[BOUND_REQUEST].count, 65);
}

#define RULE(rule) WITH("restartPolicy: Never, restartPolicyRules: [{" rule "}]")
#define FROM_FILE(fields) \
        FROM("fileKeyRef: {" fields "}") "volumes: [{name: v}, {name: h, hostPath: {path: /}}]"

static void test_errors_in_restart_rules_files_and_images(void **state) {
        static const PodFinding cases[] = {
                { WITH("restartPolicy: Sometimes"), C0 ".restartPolicy", "use Always, OnFailure or Never" },
                { WITH("restartPolicyRules: [{action: Restart, exitCodes: {operator: In}}]"),
                  C0 ".restartPolicy", "required with" },
                { RULE("exitCodes: {operator: In}"), C0 ".restartPolicyRules[0].action", "use Restart" },
                { RULE("action: Restart"), C0 ".restartPolicyRules[0].exitCodes", "write an operator" },
                { RULE("action: Restart, exitCodes: {values: [1]}"),
                  C0 ".restartPolicyRules[0].exitCodes.operator", "In or NotIn" },
                { FROM_FILE("volumeName: h, path: p, key: K"), E0 ".fileKeyRef.volumeName", "no emptyDir" },
                { FROM_FILE("volumeName: v, path: ../p, key: K"), E0 ".fileKeyRef.path",
                  "within the volume" },
                { FROM_FILE("volumeName: v, path: p"), E0 ".fileKeyRef.key", "write a name" },
                { VOLUME("image: {}"), V0 ".image.reference", "required" },
                { PLAIN "hostUsers: false, hostPID: true", "spec.hostPID", "contradicts" },
                { WITH("lifecycle: {stopSignal: SIGINT}"), C0 ".lifecycle.stopSignal", "spec.os.name" },
                { WITH("lifecycle: {stopSignal: INT}") "os: {name: linux}", C0 ".lifecycle.stopSignal",
                  "such as SIGTERM" },
        };

        FOREACH_ITEM(c, CASES(cases))
                expect_pod_finding(c, SEVERITY_ERROR);
}

static void test_an_extended_resource_claim_becomes_a_claim_of_its_containers(void **state) {
        _cleanup_json_ json_t *object = json_from_text("{metadata: {name: p, namespace: n, uid: u}, spec: {" CONTAINERS(
                CONTAINER("a", LIMITS("example.com/gpu: 1")) CONTAINER(
                        "b",
                        "")) "},"
                             " status: {extendedResourceClaimStatus: {resourceClaimName: made, requestMappings: [{containerName: a, resourceName: example.com/gpu, requestName: r}]}}}");
        _cleanup_(pod_spec_unrefp) PodSpec *first = pod_spec_decode_assigned(object),
                                           *spec = pod_spec_copy(first);

        assert_int_equal(spec->claims.count, 1);
        assert_string_equal(spec->claims.items[0].claim_name, "made");
        assert_int_equal(spec->containers.items[0].claims.count, 1);
        assert_string_equal(spec->containers.items[0].claims.items[0].request, "r");
        assert_int_equal(spec->containers.items[1].claims.count, 0);
        assert_true(pod_claims_extended_resource(spec, "example.com/gpu"));
        assert_false(pod_claims_extended_resource(spec, "example.com/fpga"));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_fields),
                cmocka_unit_test(test_pull_policy_default),
                cmocka_unit_test(test_request_defaults),
                cmocka_unit_test(test_errors),
                cmocka_unit_test(test_resource_errors),
                cmocka_unit_test(test_content_errors),
                cmocka_unit_test(test_service_account),
                cmocka_unit_test(test_refusals),
                cmocka_unit_test(test_warnings),
                cmocka_unit_test(test_values_that_ask_for_nothing_pass_quietly),
                cmocka_unit_test(test_header_errors_have_lines),
                cmocka_unit_test(test_static_identity),
                cmocka_unit_test(test_only_the_spec_makes_another_pod),
                cmocka_unit_test(test_static_name_must_fit),
                cmocka_unit_test(test_json_round_trip),
                cmocka_unit_test(test_defaults_do_not_push_a_copy_over_a_limit),
                cmocka_unit_test(test_errors_in_restart_rules_files_and_images),
                cmocka_unit_test(test_an_extended_resource_claim_becomes_a_claim_of_its_containers),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
