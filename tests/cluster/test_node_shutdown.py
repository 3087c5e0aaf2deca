# SPDX-License-Identifier: GPL-2.0-or-later
"""What the cluster hears of a node's shutdown."""
import pytest

from host import TOP, wait_for
from nodes import node2

pytestmark = [pytest.mark.disruptive, pytest.mark.full, pytest.mark.keelet]


def halt(verb):
    node2.run(f"sh -s {verb}", stdin=(TOP / "tests/e2e/mock-halt.sh").read_text())


@pytest.fixture
def graceful_node():
    node2.write_config(shutdownGracePeriod="60s")
    node2.systemctl("reload")
    yield
    halt("end")
    node2.write_config()
    node2.systemctl("reload")


def test_the_node_is_not_ready_and_its_pods_fail(ns, reset_nodes, graceful_node):
    pod = ns.add_pod("app", on=node2).wait_ready()
    wait_for("the lock", lambda: "keelet" in node2.run("systemd-inhibit --list"))

    halt("begin")
    wait_for("the node to say so", lambda: "node is shutting down" in node2.condition("Ready")["message"])
    assert node2.condition("Ready")["status"] == "False"
    assert pod.wait_phase("Failed")["reason"] == "Terminated"
    assert pod.condition("DisruptionTarget")["reason"] == "TerminationByKubelet"
    assert ns.add_pod("late", on=node2).wait_phase("Failed")["reason"] == "NodeShutdown"

    halt("end")
    node2.wait_schedulable()
    assert pod.status["phase"] == "Failed"
