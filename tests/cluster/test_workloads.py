# SPDX-License-Identifier: GPL-2.0-or-later
"""Controllers' pods, and a pod's life from creation to deletion."""
import ipaddress
import time

import pytest

import kube
from host import PATIENCE, wait_for
from kube import container, pod_spec, workload
from nodes import ADDRESS, NODES, node1, node2

TIMEOUT = f"--timeout={PATIENCE - 5}s"


def node_of(pod):
    return {node.name: node for node in NODES}[pod.node_name]


@pytest.mark.full
def test_a_deployment_rolls_out_and_back(ns):
    def versions():
        ns.kubectl("rollout", "status", "deployment/web", TIMEOUT)
        return [node_of(pod).exec(pod, "tr '\\0' '\\n' </proc/1/environ | grep ^VERSION=") for pod in ns.pods("web")]

    ns.create(workload("Deployment", "web", pod_spec(container(env=[{"name": "VERSION", "value": "1"}])),
                       replicas=2, strategy={"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 0}}))
    assert versions() == ["VERSION=1\n"] * 2
    ns.kubectl("set", "env", "deployment/web", "VERSION=2")
    assert versions() == ["VERSION=2\n"] * 2
    ns.kubectl("rollout", "undo", "deployment/web")
    assert versions() == ["VERSION=1\n"] * 2
    wait_for("the replaced pods to go", lambda: len(ns.get("pods")["items"]) == 2)


def test_jobs_complete_and_fail(ns):
    ns.create(workload("Job", "good", pod_spec(container("echo done"), restartPolicy="Never")),
              workload("Job", "bad", pod_spec(container("exit 3"), restartPolicy="Never"), backoffLimit=0))
    for name, outcome, phase, code in ("good", "Complete", "Succeeded", 0), ("bad", "Failed", "Failed", 3):
        ns.kubectl("wait", f"--for=condition={outcome}", f"job/{name}", TIMEOUT)
        [pod] = ns.pods(name)
        assert (pod.status["phase"], pod.container["state"]["terminated"]["exitCode"]) == (phase, code)


def test_a_daemon_set_lands_on_each_node_with_an_address_from_its_cidr(ns):
    ns.create(workload("DaemonSet", "everywhere", pod_spec(hostNetwork=False)))
    ns.kubectl("rollout", "status", "daemonset/everywhere", TIMEOUT)
    pods = ns.pods("everywhere")
    assert sorted(pod.node_name for pod in pods) == ["node1", "node2"]
    for pod in pods:
        status, node = pod.status, node_of(pod)
        assert ipaddress.ip_address(status["podIP"]) in ipaddress.ip_network(node.get()["spec"]["podCIDR"])
        assert f" {status['podIP']}/" in node.exec(pod, "ip address")
        assert (status["hostIP"], status["qosClass"]) == (ADDRESS, "BestEffort")


def test_deletion_honours_the_grace_period_and_leaves_nothing(ns):
    grace = 6
    polite = ns.add_pod("polite", on=node1, hostNetwork=False, terminationGracePeriodSeconds=10 * PATIENCE)
    stubborn = ns.add_pod("stubborn", container("trap 'echo refused' TERM; hog idle & while :; do wait; done"),
                          on=node2, terminationGracePeriodSeconds=10 * PATIENCE)
    uids = {node1: polite.wait_ready().uid, node2: stubborn.wait_ready().uid}
    assert all(node.traces_of(uid) for node, uid in uids.items())
    stubborn.wait("its trap", lambda: "holding" in node2.log(stubborn))
    pid = node2.pid(stubborn)

    began = time.monotonic()
    stubborn.delete(f"--grace-period={grace}")
    polite.delete()
    stubborn.wait("SIGTERM", lambda: "refused" in node2.log(stubborn))
    stubborn.wait("SIGKILL", lambda: not (stubborn.exists() and node2.is_alive(pid)))
    assert time.monotonic() - began >= grace - 1
    assert not node2.is_alive(pid)
    stubborn.wait_gone()
    polite.wait_gone()
    for node, uid in uids.items():
        wait_for(f"{node.name} to be clean", lambda: node.traces_of(uid) == [])

    for reason, text in (("Pulled", kube.IMAGE), ("Created", "Created container: main"),
                         ("Started", "Started container main"), ("Killing", "Stopping container main")):
        event = polite.wait_event(reason, text)
        assert (event["type"], event["source"]["host"]) == ("Normal", "node1")
        assert event["involvedObject"].items() >= {"uid": uids[node1], "fieldPath": "spec.containers{main}"}.items()


@pytest.mark.full
def test_a_second_deletion_shortens_the_grace_period(ns):
    pod = ns.add_pod("stubborn", container("trap 'echo refused' TERM; hog idle & while :; do wait; done"),
                     on=node1, terminationGracePeriodSeconds=10 * PATIENCE).wait_ready()
    pod.wait("its trap", lambda: "holding" in node1.log(pod))
    pid = node1.pid(pod)
    pod.delete()
    pod.wait("SIGTERM", lambda: "refused" in node1.log(pod))
    pod.delete("--grace-period=1")
    pod.wait_gone()
    assert not node1.is_alive(pid)


@pytest.mark.full
def test_a_crashing_container_backs_off(ns):
    pod = ns.add_pod("crasher", container("exit 7"), on=node1)
    assert pod.wait_event("BackOff", "Back-off restarting failed container main")["type"] == "Warning"
    pod.wait("its last exit", lambda: pod.container["lastState"]["terminated"]["exitCode"] == 7)
    pod.wait("a restart", lambda: pod.container["restartCount"] >= 1)


@pytest.mark.keelet
def test_a_pod_that_cannot_be_honoured_stays_pending_and_says_why(ns):
    pod = ns.add_pod("partial", container(volumeMounts=[{"name": "data", "mountPath": "/data"}]),
                     on=node2, volumes=[{"name": "data", "flexVolume": {"driver": "example/disk"}}])
    pod.wait("the field's name", lambda: "flexVolume" in pod.status["message"])
    assert pod.status["phase"] == "Pending"
    pod.delete()
    pod.wait_gone()
