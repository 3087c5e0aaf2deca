# SPDX-License-Identifier: GPL-2.0-or-later
"""The cluster as kubectl shows it."""
import contextlib
import json
import secrets
from datetime import datetime

from host import cluster, run, wait_for

IMAGE = "localhost/workload:1"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"

# Marks what the tests make outside namespaces, and the namespaces themselves.
OURS = "example.com/made-by-tests"

API_VERSIONS = {
    "DaemonSet": "apps/v1", "Deployment": "apps/v1", "Job": "batch/v1", "PodDisruptionBudget": "policy/v1",
    "StatefulSet": "apps/v1", "CSIDriver": "storage.k8s.io/v1", "StorageClass": "storage.k8s.io/v1",
    "PriorityClass": "scheduling.k8s.io/v1", "RuntimeClass": "node.k8s.io/v1",
    **dict.fromkeys(["DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"], "resource.k8s.io/v1"),
    "MutatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
}


def kubectl(*argv, **options):
    return run("kubectl", *argv, **options)


def get(*argv):
    return json.loads(kubectl("get", "--output=json", *argv))


def seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def kibibytes(quantity):
    return int(quantity[:-2]) * {"Ki": 1, "Mi": 1024}[quantity[-2:]]


def conditions(thing):
    return {c["type"]: c for c in thing["status"]["conditions"]}


def resource(kind, name, labels=None, **fields):
    return {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind,
            "metadata": {"name": name, "labels": labels or {}}} | fields


def container(script=None, name="main", **fields):
    """With a script, a shell that runs it; else the image's own command, which idles."""
    command = {"command": ["sh", "-c", script]} if script else {}
    return {"name": name, "image": IMAGE} | command | fields


def requesting(**requests):
    return container(resources={"requests": requests})


def mounts(*names):
    """Each volume, at /NAME."""
    return [{"name": name, "mountPath": f"/{name}"} for name in names]


def pod_spec(*containers, **spec):
    """On the node's network unless told otherwise: under emulation, CNI is about half of what a pod costs."""
    defaults = {"hostNetwork": True, "terminationGracePeriodSeconds": 1}
    return {"containers": list(containers) or [container()]} | defaults | spec


def workload(kind, name, spec, **fields):
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    selector = {} if kind == "Job" else {"selector": {"matchLabels": {"app": name}}}
    return resource(kind, name, spec={"template": template} | selector | fields)


@contextlib.contextmanager
def controllers_paused():
    cluster("pause")
    try:
        yield
    finally:
        cluster("resume")


def remove_test_objects(*scope):
    """Does not wait for the pods to go. Namespaces stay, because deleting one costs seconds of processor time."""
    kubectl("delete", "--wait=false", *scope, "--selector", OURS,
            "mutatingwebhookconfigurations,validatingwebhookconfigurations,priorityclasses,runtimeclasses,"
            "deployments,daemonsets,statefulsets,jobs,services,pods")


class Namespace:
    def __init__(self, stem):
        self.name = f"{stem}-{secrets.token_hex(2)}"
        kubectl("create", "--filename=-", stdin=json.dumps(resource("Namespace", self.name, {OURS: ""})))
        wait_for("the namespace's defaults", lambda: self.get("serviceaccount/default", "configmap/kube-root-ca.crt"))

    @classmethod
    def existing(cls, name):
        namespace = cls.__new__(cls)
        namespace.name = name
        return namespace

    def kubectl(self, *argv, **options):
        return kubectl("--namespace", self.name, *argv, **options)

    def get(self, *argv):
        return get("--namespace", self.name, *argv)

    def create(self, *items, flags=()):
        for item in items:
            item["metadata"]["labels"][OURS] = ""
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        return self.kubectl("create", "--filename=-", *flags, stdin=text)

    def patch(self, what, *flags, **fields):
        self.kubectl("patch", what, *flags, "--patch", json.dumps(fields))

    def add_pod(self, name, *containers, on=None, labels=None, **spec):
        """`on` is a node, and bypasses the scheduler."""
        place = {"nodeName": on.name} if on else {}
        self.create(resource("Pod", name, labels, spec=pod_spec(*containers, **place, **spec)))
        return Pod(self, name)

    def add_api_client(self, name, node, script=None, volumes=()):
        """A pod with its node's curl, and its node's network, which is where the API server is."""
        borrowed = {"usr": "/usr", "lib": "/usr/lib", "lib64": "/usr/lib64"}
        volumes = [*volumes] + [{"name": name, "hostPath": {"path": path}} for name, path in borrowed.items()]
        client = container(script, volumeMounts=[m | {"readOnly": True} for m in mounts(*[v["name"] for v in volumes])])
        return self.add_pod(name, client, on=node, hostNetwork=True, volumes=volumes)

    def pods(self, app):
        """Those of a workload that are not being deleted."""
        items = self.get("pods", "--selector", f"app={app}")["items"]
        return [Pod(self, p["metadata"]["name"]) for p in items if "deletionTimestamp" not in p["metadata"]]


class Pod:
    def __init__(self, namespace, name):
        self.namespace = namespace
        self.name = name

    def get(self):
        return self.namespace.get("pod", self.name)

    def exists(self):
        return bool(self.namespace.kubectl("get", "pod", self.name, "--ignore-not-found", "--output=name"))

    def delete(self, *flags):
        self.namespace.kubectl("delete", "pod", self.name, "--wait=false", *flags)

    @property
    def status(self):
        return self.get()["status"]

    @property
    def uid(self):
        return self.get()["metadata"]["uid"]

    @property
    def node_name(self):
        return self.get()["spec"].get("nodeName")

    @property
    def container(self):
        """The status of the only one."""
        [status] = self.status["containerStatuses"]
        return status

    @property
    def container_id(self):
        return self.container["containerID"].removeprefix("containerd://")

    def condition(self, kind):
        return conditions(self.get())[kind]

    def is_running(self):
        now = self.get()
        return "deletionTimestamp" not in now["metadata"] and now["status"]["phase"] == "Running" and \
            conditions(now)["Ready"]["status"] == "True"

    def events(self, reason):
        selector = f"involvedObject.name={self.name},reason={reason}"
        return self.namespace.get("events", "--field-selector", selector)["items"]

    def wait(self, what, probe):
        return wait_for(f"{self.name}: {what}", probe)

    def wait_ready(self):
        self.wait("Ready", self.is_running)
        return self

    def wait_phase(self, *phases):
        """Returns the status."""
        return self.wait(phases, lambda: (status := self.status)["phase"] in phases and status)

    def wait_gone(self):
        self.wait("it to be gone", lambda: not self.exists())

    def wait_event(self, reason, text=""):
        return self.wait(f"the event {reason} {text}",
                         lambda: [e for e in self.events(reason) if text in e["message"]])[0]

    def wait_unschedulable(self, text):
        self.wait(f"the scheduler to say {text!r}", lambda: text in self.condition("PodScheduled")["message"])
        assert self.node_name is None
