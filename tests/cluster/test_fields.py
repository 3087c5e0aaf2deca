# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds docs/reference/fields.md against the API server's schema, and the decoder against both. No node takes part.

To run it on a control plane alone, with the keelctl in build/test:

    tools/cluster up && eval "$(tools/cluster env)" && pytest-3 --noconftest tests/cluster/test_fields.py
"""
import json
import re
from collections import namedtuple
from pathlib import Path

import pytest

import kube
from host import TOP, CommandError, run

HONOURED, REFUSED, NO_CONCERN = VERDICTS = "Honoured", "Refused", "Of no concern"
CORE = "io.k8s.api.core.v1."
META = "io.k8s.apimachinery.pkg.apis.meta.v1."

MAIN = {"name": "main", "image": "i"}
POD = {"containers": [MAIN], "serviceAccountName": "default"}

# Values for the fields that take less than their schema allows, and for those whose first value asks for nothing.
VALUES = {
    "Container.restartPolicy": "Always",
    "ContainerRestartRule.action": "Restart",
    "ContainerRestartRuleOnExitCodes.operator": "In",
    "ContainerPort.hostIP": "192.0.2.1",
    "ContainerResizePolicy.resourceName": "cpu",
    "ContainerResizePolicy.restartPolicy": "RestartContainer",
    "EmptyDirVolumeSource.medium": "Memory",
    "EphemeralContainer.targetContainerName": "main",
    "HostAlias.ip": "192.0.2.1",
    "HostPathVolumeSource.path": "/x",
    "ISCSIVolumeSource.initiatorName": "iqn.2001-04.com.example:x",
    "ISCSIVolumeSource.iqn": "iqn.2001-04.com.example:x",
    "LabelSelectorRequirement.operator": "In",
    "NFSVolumeSource.path": "/x",
    "NodeSelectorRequirement.operator": "In",
    "NodeSelectorTerm.matchFields": [{"key": "metadata.name", "operator": "In", "values": ["x"]}],
    "ObjectFieldSelector.fieldPath": "metadata.name",
    "PodCertificateProjection.keyType": "ED25519",
    "PodDNSConfig.nameservers": ["192.0.2.1"],
    "PodOS.name": "linux",
    "PodSecurityContext.seLinuxChangePolicy": "Recursive",
    "PodSpec.containers": [MAIN],
    "PodSpec.hostUsers": False,
    "PodSpec.preemptionPolicy": "PreemptLowerPriority",
    "PodSpec.priority": 0,
    "ResourceFieldSelector.resource": "limits.cpu",
    "SeccompProfile.type": "Localhost",
    "AppArmorProfile.type": "Localhost",
    "ServiceAccountTokenProjection.expirationSeconds": 600,
    "Toleration.effect": "NoExecute",
    "VolumeMount.mountPropagation": "None",
    "VolumeMount.recursiveReadOnly": "Disabled",
}

# Fields that a valid object needs, although its schema does not require them. Of a tuple it needs exactly one.
NEEDED = {
    "AppArmorProfile": ["localhostProfile"],
    "Container": ["image", "restartPolicy"],
    "ContainerRestartRule": ["exitCodes"],
    "DownwardAPIVolumeFile": [("fieldRef", "resourceFieldRef")],
    "EnvFromSource": [("configMapRef", "secretRef")],
    "EnvVarSource": [("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef")],
    "EphemeralContainer": ["image"],
    "EphemeralVolumeSource": ["volumeClaimTemplate"],
    "ExecAction": ["command"],
    "FCVolumeSource": [("targetWWNs", "wwids"), "lun"],
    "ISCSIVolumeSource": ["secretRef"],
    "ImageVolumeSource": ["reference"],
    "Lifecycle": ["preStop"],
    "LifecycleHandler": [("exec", "httpGet", "sleep", "tcpSocket")],
    "NodeSelectorRequirement": ["values"],
    "PodDNSConfigOption": ["name"],
    "PodResourceClaim": [("resourceClaimName", "resourceClaimTemplateName")],
    "Probe": [("exec", "httpGet", "tcpSocket", "grpc")],
    "ResourceFieldSelector": ["containerName"],
    "ResourceRequirements": ["limits"],
    "SeccompProfile": ["localhostProfile"],
    "SecretVolumeSource": ["secretName"],
    "Toleration": ["key", "effect"],
} | {kind + form: ["name"] for kind in ("ConfigMap", "Secret") for form in ("EnvSource", "KeySelector", "Projection")} \
  | {"ConfigMapVolumeSource": ["name"]}

CLASSES = [kube.resource("RuntimeClass", "x", handler="x", overhead={"podFixed": {"cpu": "1"}}),
           kube.resource("PriorityClass", "x", value=1)]

# keelctl reads static pods, and this is what it says of those that want more than a file can give.
ONLY_WHEN_ASSIGNED = re.compile("a static pod cannot|only an API server can add|only a cluster's scheduler|"
                                "without a cluster, no claim")

Step = namedtuple("Step", "type field")


class Schema:
    def __init__(self, document):
        self.types = {name.removeprefix(CORE).removeprefix(META): body
                      for name, body in document["components"]["schemas"].items()}

    def fields(self, type_):
        return self.types[type_].get("properties", {})

    @staticmethod
    def referent(schema):
        """The type of a value, or of its items."""
        schema = schema.get("items", schema)
        name = schema.get("allOf", [schema])[0].get("$ref", "").rpartition("/")[2]
        return name.removeprefix(CORE).removeprefix(META)

    def routes(self, page):
        """For each type that honoured fields lead to, the shortest way there from PodSpec."""
        routes, queue = {"PodSpec": []}, ["PodSpec"]
        for type_ in queue:
            # Of all containers, only a sidecar can have every field.
            for field in sorted(self.fields(type_), key=lambda name: name != "initContainers"):
                # Only a container's resources can have claims.
                inner = (type_, field) != ("PodSpec", "resources") and self.referent(self.fields(type_)[field])
                if page.get(Step(type_, field)) == HONOURED and inner and inner not in routes and self.fields(inner):
                    routes[inner] = routes[type_] + [Step(type_, field)]
                    queue.append(inner)
        return routes

    def sample(self, schema):
        if schema.get("type") == "array":
            return [self.sample(schema["items"])]
        if "additionalProperties" in schema:
            return {"cpu": "1"}
        if "enum" in schema:
            return next(value for value in schema["enum"] if value)
        if type_ := self.referent(schema):
            return self.complete(type_, {}) if self.fields(type_) else 1  # a quantity or a port
        return {"boolean": True, "integer": 1, "string": "x"}[schema["type"]]

    def value(self, type_, field):
        return VALUES.get(f"{type_}.{field}", self.sample(self.fields(type_)[field]))

    def complete(self, type_, given):
        needs = [(need,) if isinstance(need, str) else need
                 for need in self.types[type_].get("required", []) + NEEDED.get(type_, [])]
        return {need[0]: self.value(type_, need[0]) for need in needs if given.keys().isdisjoint(need)} | given

    def pod_spec_with(self, route):
        """A spec that has the route's last field and little else, and that field's path."""
        value, path = self.value(*route[-1]), route[-1].field
        for inner, outer in zip(route[:0:-1], route[-2::-1]):
            value = self.complete(inner.type, {inner.field: value})
            if self.fields(outer.type)[outer.field].get("type") == "array":
                value, path = [value], f"{outer.field}[0].{path}"
            else:
                path = f"{outer.field}.{path}"
        referred_to = {"volumes": [{"name": "x"}], "runtimeClassName": "x", "os": {"name": "linux"},
                       "resourceClaims": [{"name": "x", "resourceClaimName": "x"}]}
        return POD | referred_to | {route[0].field: value}, f"spec.{path}"


@pytest.fixture(scope="module")
def schema():
    return Schema(json.loads(kube.kubectl("get", "--raw", "/openapi/v3/api/v1")))


@pytest.fixture(scope="module")
def page():
    """The verdict on each field."""
    verdicts = {}
    for line in (TOP / "docs/reference/fields.md").read_text().split("## What the runtime must have")[0].splitlines():
        if line.startswith("| Type "):
            assert tuple(line.strip("| ").split(" | ")[1:]) == VERDICTS
        if not line.startswith("| `"):
            continue
        types, *columns = [re.findall("`(.*?)`", cell) for cell in line.split("|")[1:-1]]
        for verdict, fields in zip(VERDICTS, columns, strict=True):
            for step in [Step(type_, field) for type_ in types for field in fields]:
                assert step not in verdicts, "listed twice"
                verdicts[step] = verdict
    return verdicts


@pytest.fixture
def check(request, tmp_path):
    """For each of some pods, the errors and refusals that keelctl finds, apart from ONLY_WHEN_ASSIGNED."""
    keelctl = Path(request.config.getoption("build", TOP / "build/test")) / "keelctl"

    def check(pods):
        files = [tmp_path / f"{index}.json" for index in range(len(pods))]
        for file, pod in zip(files, pods):
            file.write_text(json.dumps(pod | {"metadata": pod["metadata"] | {"name": f"p{file.stem}"}}))
        (tmp_path / "policy").mkdir()
        (tmp_path / "policy/classes.yaml").write_text("\n---\n".join(map(json.dumps, CLASSES)))
        output = run(keelctl, "check", "--output=json", "--policy", tmp_path / "policy", *files, check=False)
        found = json.loads(output)["problems"]
        return [[problem for problem in found
                 if problem["file"] == str(file) and problem["severity"] != "warning"
                 and not ONLY_WHEN_ASSIGNED.match(problem["message"])] for file in files]

    return check


def test_the_page_has_every_field_and_no_other(schema, page):
    assert set(page) == {Step(type_, field) for type_ in schema.routes(page) for field in schema.fields(type_)}


def test_the_decoder_does_what_the_page_says(schema, page, check):
    routes = schema.routes(page)
    specs, paths = zip(*[schema.pod_spec_with(routes[step.type] + [step]) for step in page])
    found = check([kube.resource("Pod", "p", spec=spec) for spec in specs])

    wrong = []
    for verdict, path, problems in zip(page.values(), paths, found):
        messages = [f"{problem['field']}: {problem['message']}" for problem in problems]
        if verdict == REFUSED:
            right = any(message.startswith(path) for message in messages) and "unknown field" not in str(messages)
        else:
            right = not messages
        if not right:
            wrong.append(f"{path} is listed as {verdict}, and keelctl says {messages}")
    assert not wrong, "\n".join(wrong)


def pod(container=(), annotations=(), **spec):
    spec = {"containers": [MAIN | dict(container)], "volumes": [{"name": "v"}]} | spec
    return {"apiVersion": "v1", "kind": "Pod", "spec": spec,
            "metadata": {"name": "p", "namespace": "default", "annotations": dict(annotations)}}


def probing(kind="liveness", **probe):
    return pod({f"{kind}Probe": probe})


def hooked(**hook):
    return pod({"lifecycle": {"preStop": hook}})


def secured(**context):
    return pod({"securityContext": context})


def mounting(**mount):
    return pod({"volumeMounts": [{"name": "v", "mountPath": "/v"} | mount]})


def with_volume(**source):
    return pod(volumes=[{"name": "v"} | source])


def with_sysctls(*names, **spec):
    return pod(securityContext={"sysctls": [{"name": name, "value": "1"} for name in names]}, **spec)


def with_init(**container):
    return pod(initContainers=[{"name": "init", "image": "i"} | container])


def annotated(value, name="main", container=(), **spec):
    return pod(container, {f"container.apparmor.security.beta.kubernetes.io/{name}": value}, **spec)


def resizing(*rules, **spec):
    return pod({"resizePolicy": [{"resourceName": name, "restartPolicy": policy} for name, policy in rules]}, **spec)


EXEC = {"command": ["true"]}
UNCONFINED = {"appArmorProfile": {"type": "Unconfined"}}
RESTARTS = {"resourceName": "cpu", "restartPolicy": "RestartContainer"}

# On both sides of each rule.
BORDERLINE = [
    probing(), probing(exec={}), probing(exec=EXEC), probing(exec=EXEC, grpc={"port": 1}), probing(httpGet={}),
    *[probing(tcpSocket={"port": port}) for port in (0, 65535, 65536, "", "80", "web", "Web", "a--b", "a" * 16)],
    *[probing(httpGet={"port": 1, "scheme": scheme}) for scheme in ("", "HTTPS", "https")],
    *[probing(httpGet={"port": 1, "httpHeaders": [{"name": name, "value": ""}]}) for name in ("", "X-1", "X_1")],
    probing(exec=EXEC, periodSeconds=0), probing(exec=EXEC, periodSeconds=-1),
    probing(exec=EXEC, terminationGracePeriodSeconds=0),
    *[probing(kind, exec=EXEC, **setting) for kind in ("startup", "liveness", "readiness")
      for setting in ({"successThreshold": 2}, {"terminationGracePeriodSeconds": 1})],
    hooked(), hooked(tcpSocket={"port": 1}), hooked(exec=EXEC, sleep={"seconds": 1}),
    *[hooked(sleep={"seconds": seconds}) for seconds in (-1, 0, 30, 31)],
    *[with_init(**fields, **kind) for kind in ({}, {"restartPolicy": "Always"}) for fields in (
        {"startupProbe": {"exec": EXEC}}, {"lifecycle": {"postStart": {"exec": EXEC}}}, {"resizePolicy": [RESTARTS]})],
    pod({"restartPolicy": "Never"}), pod({"terminationMessagePolicy": "Logs"}), pod({"terminationMessagePath": "m"}),
    *[pod({"ports": [{"containerPort": 1, "name": "a"}, {"containerPort": 2, "name": name}]}) for name in "ab1"],
    resizing(("cpu", "")), resizing(("ephemeral-storage", "NotRequired")), resizing(*[("cpu", "NotRequired")] * 2),
    *[resizing(("memory", policy), restartPolicy="Never") for policy in ("NotRequired", "RestartContainer")],
    *[pod(activeDeadlineSeconds=seconds) for seconds in (0, 1, 2**31)],
    *[pod(readinessGates=[{"conditionType": name}]) for name in ("", "example.com/Up", "a b")],
    *[secured(appArmorProfile={"type": "Localhost", "localhostProfile": name}) for name in ("", "/bin/p", " p")],
    secured(appArmorProfile={}), secured(appArmorProfile={"type": "Unconfined", "localhostProfile": "p"}),
    *[annotated(value) for value in ("", "unconfined", "runtime/default", "localhost/p", "default")],
    *[annotated(value, container={"securityContext": UNCONFINED}) for value in ("unconfined", "runtime/default")],
    annotated("runtime/default", securityContext=UNCONFINED), annotated("unconfined", "other"),
    *[secured(procMount=value) for value in ("Default", "Unmasked", "Masked")],
    *[secured(allowPrivilegeEscalation=False, capabilities={"add": [name]}) for name in ("CAP_SYS_ADMIN", "KILL")],
    *[pod(securityContext={policy: "Never"})
      for policy in ("fsGroupChangePolicy", "supplementalGroupsPolicy", "seLinuxChangePolicy")],
    *[with_sysctls(name) for name in ("", "vm.swappiness", "net/ipv4/conf/eth0.1/rp_filter", "net.*", "a..b", "a_")],
    with_sysctls("kernel.sem", "kernel.sem"),
    *[with_sysctls(name, **{host: True}) for host in ("hostNetwork", "hostIPC")
      for name in ("net.core.somaxconn", "kernel/shmmax", "fs.mqueue.msg_max")],
    *[mounting(**{field: path}) for field in ("subPath", "subPathExpr") for path in ("a/..b", "/a", "a/../b")],
    mounting(subPath="a", subPathExpr="b"), mounting(recursiveReadOnly="IfPossible"),
    *[mounting(recursiveReadOnly="Enabled", readOnly=True, mountPropagation=propagation)
      for propagation in ("None", "HostToContainer")],
    *[with_volume(nfs=nfs) for nfs in ({"path": "/"}, {"server": "s", "path": "a"}, {"server": "s", "path": "/"})],
    *[with_volume(persistentVolumeClaim={"claimName": name}) for name in ("", "c", "C")],
    with_volume(ephemeral={}),
    *[with_volume(iscsi={"targetPortal": "192.0.2.1", "iqn": "iqn.2001-04.a:b"} | fields) for fields in (
        {}, {"targetPortal": ""}, {"targetPortal": "../a"}, {"lun": 255}, {"lun": 256}, {"chapAuthSession": True},
        {"chapAuthDiscovery": True, "secretRef": {}}, {"initiatorName": ""},
        *[{"initiatorName": "iqn.2001-04.a:b", "targetPortal": "a" * length} for length in (62, 63)],
        *[{"iqn": name} for name in ("", "iqn.2001-04.a", "iqn.2001-4.a:b", "iqn.2001-04.a:b,c", "iqn.2001-04.a:/..",
                                     "iqn iqn.2001-04.a:b", "eui-" + "a" * 16, "eui." + "a" * 17, "naa." + "a" * 32)])],
    *[with_volume(fc=fc) for fc in ({}, {"wwids": ["a"], "lun": 256}, {"targetWWNs": ["a"]},
                                    {"targetWWNs": ["a"], "lun": 0}, {"targetWWNs": ["a"], "lun": 256},
                                    {"targetWWNs": ["a"], "lun": 0, "wwids": ["a"]})],
]


def server_objects_to(manifest):
    try:
        kube.kubectl("create", "--raw", "/api/v1/namespaces/default/pods?dryRun=All", "--filename=-",
                     stdin=json.dumps(manifest))
    except CommandError as error:
        assert "is invalid" in str(error)
        return str(error)
    return None


@pytest.mark.full
def test_a_manifest_is_valid_if_the_api_server_takes_it(check):
    wrong = []
    for manifest, problems in zip(BORDERLINE, check(BORDERLINE)):
        errors = [problem["text"] for problem in problems if problem["severity"] == "error"]
        objection = server_objects_to(manifest)
        if bool(errors) != bool(objection):
            wrong.append(f"{json.dumps(manifest)}\n  keelctl: {errors}\n  API server: {objection}")
    assert not wrong, "\n".join(wrong)
