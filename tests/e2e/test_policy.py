# SPDX-License-Identifier: GPL-2.0-or-later
"""A node without an API server defaults, limits, queues and preempts by itself."""
import base64
import json
import re

import pytest

import memory
import node
from node import MIB, Pod, add_policy, container, keelctl


def add(name, mib=None, *, script=None, labels=None, fields=None, **spec):
    """Through keelctl apply."""
    resources = {"resources": {"requests": {"memory": f"{mib}Mi"}}} if mib else {}
    manifest = node.manifest(name, container(script=script, **resources, **fields or {}), hostNetwork=True,
                             terminationGracePeriodSeconds=1, **spec)
    manifest["metadata"]["labels"] = labels
    node.run("keelctl", "apply", "-f", "-", input=json.dumps(manifest))
    return Pod(name)


def wait_held(pod, reason):
    """Returns why."""
    status = pod.wait(reason, lambda: (now := pod.status)["reason"] == reason and now)
    assert status["phase"] == "Pending" and "cgroupPath" not in pod.details
    return status["message"]


@pytest.fixture
def uncordon_afterwards():
    yield
    keelctl("uncordon")


def limit_range(default):
    add_policy("LimitRange", "usual", spec={"limits": [{"type": "Container", "default": {"memory": default}}]})


def test_defaults_and_a_quota_that_counts_overhead():
    limit_range("64Mi")
    add_policy("ResourceQuota", "team", spec={"hard": {"requests.memory": "200Mi", "pods": 5}})
    plain = add("plain", labels={"tier": "batch"}).wait_ready()
    assert node.read(plain.container_cgroup(), "memory.max") == str(64 * MIB)

    heavy = add("heavy", 50, runtimeClassName="sandboxed")
    assert "needs 170Mi (120Mi of it overhead), and 64Mi of 200Mi is in use" in wait_held(heavy, "ExceededQuota")
    assert "requests.memory: 64Mi/200Mi" in keelctl("get", "quota", "team")
    assert re.search("Warning +FailedScheduling +pod/heavy-node1", keelctl("events", "heavy"))
    assert re.findall(r"\w+-node1 ", keelctl("get", "pods", "-l", "tier=batch")) == ["plain-node1 "]

    keelctl("delete", "pod", "plain-node1")
    assert node.request(plain.route)[0] == 404
    pids = heavy.wait_ready().pids()

    limit_range("32Mi")
    add_policy("ResourceQuota", "team", spec={"hard": {"pods": 0}})
    (node.POLICY / "policy.yaml").unlink()
    node.wait_for("the classes to go", lambda: node.get("/v1/runtimeclasses")["items"] == [])
    node.restart()
    assert "pods: 1/0" in keelctl("get", "resourcequotas")
    assert heavy.wait_ready().pids() == pids
    assert node.read(heavy.cgroup, "memory.max") == str((64 + 120) * MIB)


@pytest.mark.full
def test_preemption_and_the_queue():
    memory.limit_tree(500)
    add_policy("PriorityClass", "polite", value=500, preemptionPolicy="Never")
    small, large = add("small", 100, priorityClassName="low"), add("large", 250, priorityClassName="low")
    pids = small.wait_ready().pids()
    large.wait_ready()

    polite = add("polite", 250, priorityClassName="polite")
    assert "50Mi of the node's 400Mi is free" in wait_held(polite, "OutOfmemory")
    urgent = add("urgent", 250, priorityClassName="high").wait_ready()
    assert large.status["phase"] != "Running"
    assert "urgent-node1" in keelctl("events", "large")

    urgent.remove()
    polite.wait_ready()
    assert large.status["phase"] != "Running"
    polite.remove()
    large.wait_ready()
    assert small.pids() == pids


@pytest.mark.full
def test_another_try_at_a_handler_preempts_nobody():
    memory.limit_tree(500, keelet={"runtimeHandlerTimeout": "1s"})
    node.add_runtime_class("kata", "missing")
    low = add("low", 300, priorityClassName="low").wait_ready()
    uid = add("hopeless", 300, priorityClassName="high", runtimeClassName="kata").wait_phase("Failed").uid
    pids = low.wait_ready().pids()

    for provoke in (node.restart, lambda: add_policy("ConfigMap", "unrelated")):
        provoke()
        wait_held(Pod("hopeless"), "OutOfmemory")
    assert (low.wait_ready().pids(), Pod("hopeless").uid) == (pids, uid)


@pytest.mark.full
def test_a_preempted_pod_follows_policy_and_a_cordon(uncordon_afterwards):
    memory.limit_tree(500)
    add_policy("PriorityClass", "mine", value=10)
    victim = node.add_pod("victim", container(script="trap '' TERM; sleep 1000", resources={
        "requests": {"memory": "300Mi"}}), priorityClassName="mine", terminationGracePeriodSeconds=8).wait_ready()
    urgent = add("urgent", 300, priorityClassName="high")
    wait_held(urgent, "MakingRoom")

    keelctl("cordon")
    add_policy("PriorityClass", "mine", value=5000)
    victim.wait("its new priority", lambda: node.get(victim.route)["spec"]["priority"] == 5000)
    wait_held(victim, "Cordoned")


@pytest.mark.full
def test_config_maps_and_secrets():
    add_policy("ConfigMap", "settings", data={"colour": "red"})
    reader = add("reader", script='while :; do echo "$PIN $(cat /settings/colour)"; sleep 1; done',
                 fields={"env": [{"name": "PIN", "valueFrom": {"secretKeyRef": {"name": "pin", "key": "pin"}}}],
                         "volumeMounts": [{"name": "settings", "mountPath": "/settings"}]},
                 volumes=[{"name": "settings", "configMap": {"name": "settings"}}])
    node.wait_for("the cause", lambda: '"pin" not found' in keelctl("get", "pods"))

    secret = add_policy("Secret", "pin", stringData={"pin": "hunter2"})
    reader.wait_log("hunter2 red")
    add_policy("ConfigMap", "settings", data={"colour": "blue"})
    reader.wait_log("hunter2 blue")

    assert "other users can read it" in keelctl("status")
    secret.chmod(0o600)
    node.wait_for("the warning to go", lambda: "other users can read it" not in keelctl("status"))
    shown = keelctl("get", "secrets", "-o", "json") + keelctl("describe", "pod", "reader") + str(node.journal())
    assert "hunter2" not in shown and base64.b64encode(b"hunter2").decode() not in shown
    assert node.run("grep", "-r", "hunter2", "/var/lib/keelet", check=False).stdout == ""


@pytest.mark.full
def test_labels_and_taints():
    add_policy("Node", "node1", spec={"taints": [{"key": "gpu", "effect": "NoSchedule"}]})
    picky = add("picky", nodeSelector={"disk": "ssd"})
    assert "disk=ssd" in wait_held(picky, "NodeAffinity")

    metadata = {"name": "node1", "labels": {"disk": "ssd"}}
    add_policy("Node", "node1", metadata=metadata, spec={"taints": [{"key": "gpu", "effect": "NoSchedule"}]})
    assert "gpu:NoSchedule" in wait_held(picky, "TaintToleration")
    add_policy("Node", "node1", metadata=metadata)
    picky.wait_ready()


@pytest.mark.full
def test_cordon_and_drain(uncordon_afterwards):
    old = add("old", volumes=[{"name": "scratch"}])
    agent = add("agent", tolerations=[{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}])
    pids = agent.wait_ready().pids()
    old.wait_ready()

    as_member = node.run(*node.as_nobody("keelet"), "keelctl", "cordon", check=False)
    assert (as_member.returncode, "only root" in as_member.stderr) == (1, True)
    assert keelctl("cordon", "node1") == "node/node1 cordoned\n"
    new = add("new")
    wait_held(new, "Cordoned")

    assert "--delete-emptydir-data" in node.run("keelctl", "drain", check=False).stderr
    cgroup = old.cgroup
    assert keelctl("drain", "--delete-emptydir-data").endswith("node/node1 drained\n")
    assert node.pids_below(cgroup) == set()

    node.restart()
    assert "Drained" in keelctl("get", "nodes")
    wait_held(old, "Cordoned")
    keelctl("uncordon")
    old.wait_ready()
    new.wait_ready()
    assert agent.pids() == pids
