# SPDX-License-Identifier: GPL-2.0-or-later
"""The node's shutdown, with the real logind. The guest stays up: see mock-halt.sh."""
import json
from pathlib import Path

import pytest

import node
from node import add_pod, container
from test_keeping import Precious

LOGIND = "org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"
REACHED = Path("/run/mock-halt/reached")


def logind(verb, member):
    return json.loads(node.run("busctl", "--json=short", verb, *LOGIND, member).stdout)["data"]


def wait_locks(count):
    def locks():
        [held] = logind("call", "ListInhibitors")
        return [(what, mode) for what, who, _, mode, *_ in held if who == "keelet"]
    node.wait_for(f"{count} locks", lambda: locks() == [("shutdown", "delay")] * count)


def configure_stages(seconds_by_priority):
    node.configure(shutdownGracePeriodByPodPriority=[
        {"priority": priority, "shutdownGracePeriodSeconds": seconds}
        for priority, seconds in seconds_by_priority.items()])
    wait_locks(1)
    total = sum(seconds_by_priority.values())
    node.wait_for("logind to allow the time", lambda: logind("get-property", "InhibitDelayMaxUSec") >= total * 10**6)


@pytest.fixture
def halt(keelet):
    def halt(verb):
        node.run("sh", Path(__file__).with_name("mock-halt.sh"), verb)
    yield halt
    halt("end")


def test_the_lock_follows_the_configuration():
    wait_locks(0)
    configure_stages({0: 20, 1000: 25})
    node.configure()
    wait_locks(0)


@pytest.mark.full
def test_pods_stop_by_priority_and_return_if_it_is_cancelled(halt, tmp_path):
    def add(name, then, **spec):
        script = f"trap 'touch /out/{name}; {then}' TERM; echo armed; while :; do sleep 1 & wait; done"
        return add_pod(name, container(script=script, volumeMounts=[{"name": "out", "mountPath": "/out"}]),
                       volumes=[{"name": "out", "hostPath": {"path": str(tmp_path)}}], hostNetwork=True, **spec)

    def signalled_at(pod):
        return (tmp_path / pod.name).stat().st_mtime

    stubborn = add("stubborn", "true", priorityClassName="low", terminationGracePeriodSeconds=15)
    important = add("important", "sleep 2; exit", priorityClassName="high")
    critical = add("critical", "exit", priorityClassName="system-cluster-critical")
    pods = [stubborn, important, critical]
    for pod in pods:
        pod.wait_log("armed")
    configure_stages({0: 8, 1000: 600, 2000000000: 600})

    halt("begin")
    # A stage that outlasted its pods would outlast the test's patience too.
    node.wait_for("logind to go ahead", REACHED.exists)
    assert 4 < signalled_at(important) - signalled_at(stubborn) < 15
    assert signalled_at(important) + 2 <= signalled_at(critical) <= REACHED.stat().st_mtime
    for pod in pods:
        assert pod.wait_phase("Failed").status["reason"] == "Terminated"
        assert pod.condition("DisruptionTarget") == "True"
    assert [pod.container()["state"]["terminated"]["exitCode"] == 137 for pod in pods] == [True, False, False]

    late = add_pod("late", hostNetwork=True)
    assert late.wait_phase("Failed").status["reason"] == "NodeShutdown"

    halt("end")
    for pod in pods + [late]:
        pod.wait_ready()
    wait_locks(1)


@pytest.mark.full
def test_a_restarted_logind_is_still_heard(halt):
    pod = add_pod("app", hostNetwork=True).wait_ready()
    configure_stages({0: 60})
    node.run("systemctl", "restart", "systemd-logind")
    wait_locks(1)

    halt("begin")
    node.wait_for("logind to go ahead", REACHED.exists)
    assert pod.status["reason"] == "Terminated"


@pytest.mark.full
def test_a_clean_reboot_keeps_a_pod_and_its_data(halt):
    done = add_pod("done", container(script="true"), restartPolicy="Never", hostNetwork=True)
    db = Precious("db").start()
    run = done.wait_phase("Succeeded").container_id()
    configure_stages({0: 60})

    halt("begin")
    node.wait_for("logind to go ahead", REACHED.exists)
    node.run("sh", "-ec", "systemctl stop keelet; rm -rf /run/keelet/*")
    halt("end")
    node.restart()

    db.expect_data()
    assert db.container()["restartCount"] == 1
    assert done.wait_phase("Succeeded").container_id() == run
