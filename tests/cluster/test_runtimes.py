# SPDX-License-Identifier: GPL-2.0-or-later
"""RuntimeClasses."""
import pytest

from host import wait_for
from kube import container, resource
from nodes import MIB, TASKS, node1, node2


def add_pod_of_class(ns, runtime_class, *containers, **spec):
    ns.create(resource("RuntimeClass", ns.name, **runtime_class))
    return wait_for("the class to be known", lambda: ns.add_pod("pod", *containers, runtimeClassName=ns.name, **spec))


def test_a_runtime_class_steers_a_pod_and_adds_its_overhead_once(ns, reset_nodes):
    node2.taint("NoSchedule")
    pod = add_pod_of_class(ns, {
        "handler": "crun",
        "overhead": {"podFixed": {"cpu": "100m", "memory": "20Mi"}},
        "scheduling": {"nodeSelector": {"example.com/disk": "hdd"},
                       "tolerations": [{"key": "example.com/test", "operator": "Exists"}]},
    }, container(resources={"limits": {"cpu": "300m", "memory": "40Mi"}}))

    assert pod.wait_ready().node_name == "node2"
    assert node2.run(f"cat {TASKS}/{pod.container_id}/runtime") == "/usr/bin/crun"
    assert node2.limits(pod, "memory.max", "cpu.max") == [[str(60 * MIB), "40000 100000"],
                                                          [str(40 * MIB), "30000 100000"]]


def test_a_missing_handler_keeps_the_pod_pending(ns):
    pod = add_pod_of_class(ns, {"handler": "absent"}, on=node1)
    assert pod.wait_event("FailedCreatePodSandBox", "absent")["type"] == "Warning"
    assert pod.status["phase"] == "Pending"


@pytest.mark.keelet
def test_a_missing_handler_is_named_and_fails_the_pod_in_the_end(ns):
    pod = add_pod_of_class(ns, {"handler": "absent"}, on=node2)
    pod.wait("the handler's name", lambda: "absent" in pod.status["message"])
    assert pod.status["phase"] == "Pending"
    try:
        node2.write_config(keelet={"runtimeHandlerTimeout": "2s"})
        node2.systemctl("reload")
        assert "absent" in pod.wait_phase("Failed")["message"]
    finally:
        node2.write_config()
        node2.systemctl("reload")
