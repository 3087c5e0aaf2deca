# SPDX-License-Identifier: GPL-2.0-or-later
"""Every way in which a pod gets to a node, or is sent away from one."""
import subprocess
import time

import pytest

import kube
from host import PATIENCE, wait_for
from kube import pod_spec, requesting, resource, workload
from nodes import node1, node2

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def pinned(node):
    return {"nodeSelector": {"kubernetes.io/hostname": node.name}}


def test_node_name_binding_and_a_second_scheduler(ns):
    named = ns.add_pod("named", on=node1)
    bound = ns.add_pod("bound", schedulerName="nobody")
    second = ns.add_pod("second", schedulerName="second-scheduler")
    assert bound.node_name is None
    ns.create(resource("Binding", "bound", target={"kind": "Node", "name": "node2"}))

    assert node1.is_alive(node1.pid(named.wait_ready()))
    assert node2.is_alive(node2.pid(bound.wait_ready()))
    assert second.wait_ready().wait_event("Scheduled")["reportingComponent"] == "second-scheduler"


def test_selectors_and_affinities(ns):
    def rack(operator, value):
        term = {"matchExpressions": [{"key": "example.com/rack", "operator": operator, "values": [value]}]}
        return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}

    def relation(kind, *apps):
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]}
        return {kind: {REQUIRED: [{"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}]}}

    placed = {
        ns.add_pod("selector", labels={"app": "one"}, nodeSelector={"example.com/disk": "ssd"}): "node1",
        ns.add_pod("affinity", labels={"app": "two"}, affinity=rack("Gt", "1")): "node2",
    }
    for pod in placed:
        pod.wait("a node", lambda: pod.node_name)
    placed[ns.add_pod("friend", affinity=relation("podAffinity", "two"))] = "node2"
    placed[ns.add_pod("foe", affinity=relation("podAntiAffinity", "two"))] = "node1"

    ns.add_pod("no-disk", nodeSelector={"example.com/disk": "tape"}).wait_unschedulable("2 node(s) didn't match")
    ns.add_pod("no-rack", affinity=rack("In", "3")).wait_unschedulable("2 node(s) didn't match")
    ns.add_pod("no-room", affinity=relation("podAntiAffinity", "one", "two")).wait_unschedulable("anti-affinity")
    assert {pod: pod.wait_ready().node_name for pod in placed} == placed


@pytest.mark.full
def test_taints_and_toleration_seconds(ns, reset_nodes):
    def tolerating(**fields):
        return [{"key": "example.com/test", "operator": "Exists", "effect": "NoExecute"} | fields]

    stay = 5
    pods = [ns.add_pod("intolerant", on=node2),
            ns.add_pod("brief", on=node2, tolerations=tolerating(tolerationSeconds=stay))]
    pids = [node2.pid(pod.wait_ready()) for pod in pods]
    intolerant, brief = pods

    began = time.monotonic()
    node2.taint("NoExecute")
    brief.wait("its eviction", lambda: not brief.exists() or not brief.is_running())
    assert time.monotonic() - began >= stay

    tolerant = ns.add_pod("tolerant", tolerations=tolerating(), **pinned(node2))
    ns.add_pod("late", **pinned(node2)).wait_unschedulable("untolerated taint")
    intolerant.wait_gone()
    brief.wait_gone()
    assert not any(node2.is_alive(pid) for pid in pids)
    tolerant.wait_ready()


@pytest.mark.full
def test_cordon_and_drain_under_a_disruption_budget(ns, reset_nodes):
    def places():
        return sorted(pod.node_name or "nowhere" for pod in ns.pods("guarded"))

    kube.kubectl("cordon", "node1")
    ns.add_pod("probe", **pinned(node1)).wait_unschedulable("unschedulable")
    ns.create(workload("Deployment", "guarded", pod_spec(), replicas=2),
              resource("PodDisruptionBudget", "guarded",
                       spec={"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}))
    wait_for("a disruption to be allowed", lambda: ns.get("pdb", "guarded")["status"]["disruptionsAllowed"] == 1)
    assert places() == ["node2", "node2"]

    command = ["kubectl", "drain", "node2", "--pod-selector=app=guarded", f"--timeout={PATIENCE}s"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as drain:
        assert any("disruption budget" in line for line in drain.stderr)
        wait_for("one pod to be displaced", lambda: places() == ["node2", "nowhere"])
        assert sum(pod.is_running() for pod in ns.pods("guarded")) == 1

        kube.kubectl("uncordon", "node1")
        drain.communicate()
    assert drain.returncode == 0
    assert [pod.wait_ready().node_name for pod in ns.pods("guarded")] == ["node1", "node1"]


@pytest.mark.full
def test_the_scheduler_preempts_unless_told_never_to(ns, free_cpus):
    high, meek = f"{ns.name}-high", f"{ns.name}-meek"
    ns.create(resource("PriorityClass", high, value=1000),
              resource("PriorityClass", meek, value=1000, preemptionPolicy="Never"))
    low = ns.add_pod("low", requesting(cpu="600m"), **pinned(node1)).wait_ready()
    pid = node1.pid(low)

    waiter = ns.add_pod("meek", requesting(cpu="600m"), priorityClassName=meek, **pinned(node1))
    waiter.wait_unschedulable("preemptionPolicy=Never")
    assert low.is_running()
    waiter.delete()

    ns.add_pod("high", requesting(cpu="600m"), priorityClassName=high, **pinned(node1)).wait_ready()
    low.wait_event("Preempted")
    low.wait_gone()
    assert not node1.is_alive(pid)
