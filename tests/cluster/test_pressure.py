# SPDX-License-Identifier: GPL-2.0-or-later
"""A node that runs short of disk, as the cluster sees it."""
import re

import pytest

import kube
from host import wait_for
from nodes import MIB, node2

GIB = 1024 * MIB


def node_events(reason):
    selector = f"involvedObject.kind=Node,involvedObject.name={node2.name},reason={reason}"
    return [event["message"] for event in kube.get("events", "--all-namespaces", "--field-selector", selector)["items"]]


def wait_disk_pressure(status):
    def shown():
        now = node2.condition("DiskPressure")
        return now["status"] == status and (now["reason"], now["message"])
    return wait_for(f"DiskPressure to be {status}", shown)


@pytest.fixture
def threshold():
    """Leaves node2 about 1Gi to spare. The condition outlasts the shortage, so that a pod can be turned away."""
    def restart(**settings):
        node2.write_config(**settings)
        node2.systemctl("restart")

    amount = int(node2.run("df --output=avail --block-size=1 /var/lib | tail -1")) // MIB * MIB - GIB
    restart(evictionHard=node2.settings["evictionHard"] | {"nodefs.available": f"{amount // MIB}Mi"},
            evictionPressureTransitionPeriod="45s")
    yield amount
    restart()
    node2.run("for image in /opt/images/*.tar; do ctr -n k8s.io images import $image; done")
    wait_disk_pressure("False")
    node2.wait_schedulable()


@pytest.mark.full
@pytest.mark.disruptive
def test_a_pod_that_fills_the_disk_is_evicted(ns, threshold):
    def set_aside():
        status = node2.get()["status"]
        capacity, allocatable = (status[key]["ephemeral-storage"] for key in ("capacity", "allocatable"))
        return (kube.kibibytes(capacity) - kube.kibibytes(allocatable)) * 1024
    wait_for("allocatable to leave the threshold out", lambda: set_aside() == threshold)

    modest = ns.add_pod("modest", kube.requesting(**{"ephemeral-storage": "100Mi"}), on=node2)
    # The kubelet goes by sizes that may be 10 s old. Without a request, the hog ranks first by those too.
    hog = ns.add_pod("hog", on=node2)
    modest.wait_ready()
    node2.exec(hog.wait_ready(), "fallocate -l 1500M /tmp/much")

    assert wait_disk_pressure("True") == ("KubeletHasDiskPressure", "kubelet has disk pressure")
    late = ns.add_pod("late", on=node2).wait_phase("Failed")
    assert (late["reason"], late["message"]) == \
        ("Evicted", "Pod was rejected: The node had condition: [DiskPressure]. ")

    status = hog.wait_phase("Failed")
    assert status["reason"] == "Evicted"
    words = re.fullmatch(r"The node was low on resource: ephemeral-storage\. Threshold quantity: \w+, available: \w+\. "
                         r"Container main was using (\w+), request is 0, "
                         r"has larger consumption of ephemeral-storage\. ", status["message"])
    assert words, status["message"]
    assert hog.condition("DisruptionTarget")["reason"] == "TerminationByKubelet"

    event = hog.wait_event("Evicted")
    assert event["type"] == "Warning"
    assert event["metadata"]["annotations"] == {
        "offending_containers": "main", "offending_containers_usage": words[1], "starved_resource": "ephemeral-storage"}
    wait_for("the Node's events", lambda: node_events("NodeHasDiskPressure") and
             "Attempting to reclaim ephemeral-storage" in node_events("EvictionThresholdMet"))

    assert wait_disk_pressure("False") == ("KubeletHasNoDiskPressure", "kubelet has no disk pressure")
    assert "terminated" in hog.container["state"]
    assert modest.is_running()
