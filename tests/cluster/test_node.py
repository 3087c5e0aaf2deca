# SPDX-License-Identifier: GPL-2.0-or-later
"""The Node object and its Lease."""
import pytest

import kube
from nodes import ADDRESS, NODES, node1, node2


@pytest.mark.parametrize("node", NODES, ids=lambda node: node.proof)
def test_the_node_is_ready_and_describes_its_machine(node):
    now = node.get()
    status = now["status"]
    assert {kind: (c["status"], c["reason"]) for kind, c in kube.conditions(now).items()} == {
        "Ready": ("True", "KubeletReady"),
        "MemoryPressure": ("False", "KubeletHasSufficientMemory"),
        "DiskPressure": ("False", "KubeletHasNoDiskPressure"),
        "PIDPressure": ("False", "KubeletHasSufficientPID"),
    }
    assert now["metadata"]["labels"].items() >= {
        "kubernetes.io/hostname": node.name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}.items()
    assert {a["type"]: a["address"] for a in status["addresses"]} == {"InternalIP": ADDRESS, "Hostname": node.name}

    kib, machine, boot, kernel, system = node.run(
        "awk '/^MemTotal/ {print $2}' /proc/meminfo; cat /etc/machine-id /proc/sys/kernel/random/boot_id; uname -r; "
        ". /etc/os-release; echo $PRETTY_NAME").splitlines()
    for name, held_back in ("capacity", 0), ("allocatable", 600 * 1024):
        assert (status[name]["cpu"], status[name]["pods"]) == ("1", "40")
        assert kube.kibibytes(status[name]["memory"]) == int(kib) - held_back

    info = status["nodeInfo"]
    assert info.items() >= {"machineID": machine, "bootID": boot, "kernelVersion": kernel, "osImage": system,
                            "operatingSystem": "linux", "architecture": "amd64"}.items()
    assert info["containerRuntimeVersion"].startswith("containerd://1.")
    assert info["kubeletVersion"].startswith("v1.")


def test_labels_and_taints_are_registered():
    for node, disk, rack, source in (node1, "ssd", "1", "file"), (node2, "hdd", "2", "flag"):
        now = node.get()
        assert now["metadata"]["labels"].items() >= {"example.com/disk": disk, "example.com/rack": rack}.items()
        assert now["spec"]["taints"] == [{"key": "example.com/from", "value": source, "effect": "PreferNoSchedule"}]


def test_the_lease_is_held_and_renewed():
    node1.wait_lease_renewed()
    for node in NODES:
        lease = node.lease()
        assert (lease["spec"]["holderIdentity"], lease["spec"]["leaseDurationSeconds"]) == (node.name, 40)
        [owner] = lease["metadata"]["ownerReferences"]
        assert (owner["kind"], owner["uid"]) == ("Node", node.get()["metadata"]["uid"])
