# SPDX-License-Identifier: GPL-2.0-or-later
"""An older API server drops the fields that it does not know, and lacks some routes and parameters."""
import json
import re

import kube
from host import wait_for
from kube import container, mounts, resource


def create(*items):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    kube.kubectl("create", "--validate=false", "--filename=-", stdin=text)


def status_writes():
    """Of pods and nodes, by the API server's own count."""
    pattern = r'^apiserver_request_total{.*subresource="status".*verb="(?:PATCH|PUT)".*} (\d+)$'
    return sum(map(int, re.findall(pattern, kube.kubectl("get", "--raw=/metrics"), re.MULTILINE)))


def test_a_pod_runs_is_reported_and_is_deleted(node):
    kube.kubectl("patch", "node", node.name, "--patch", json.dumps({"spec": {"podCIDR": "10.244.0.0/24"}}))
    wait_for("the Node to be Ready", lambda: node.condition("Ready")["status"] == "True")

    volume = {"name": "files", "projected": {"sources": [
        {"configMap": {"name": "colour"}}, {"secret": {"name": "word"}}, {"serviceAccountToken": {"path": "token"}}]}}
    spec = kube.pod_spec(container(volumeMounts=mounts("files")), nodeName=node.name, volumes=[volume],
                         automountServiceAccountToken=False)
    create(resource("ServiceAccount", "tester"), resource("ConfigMap", "colour", data={"colour": "red"}),
           resource("Secret", "word", stringData={"word": "open"}),
           resource("Pod", "web", spec=spec | {"serviceAccountName": "tester"}))
    pod = kube.Pod(kube.Namespace.existing("default"), "web").wait_ready()
    assert node.exec(pod, "cat /files/colour /files/word; cut -c-3 /files/token").strip() == "redopeneyJ"

    kube.kubectl("patch", "configmap", "colour", "--patch", json.dumps({"data": {"colour": "blue"}}))
    pod.wait("the new value", lambda: node.exec(pod, "cat /files/colour") == "blue")
    mirror = node.add_static_pod(pod.namespace, "static").wait_ready()

    # A field that the server drops must not be written again and again.
    node.wait_lease_renewed()
    writes = status_writes()
    node.wait_lease_renewed()
    assert 0 < writes == status_writes()

    uid = pod.uid
    pod.delete()
    node.remove_static_pods()
    pod.wait_gone()
    mirror.wait_gone()
    wait_for("its traces to go", lambda: node.traces_of(uid) == [])
    assert node.journal("--priority=warning", f"_SYSTEMD_INVOCATION_ID={node.invocation()}") == ""
