# SPDX-License-Identifier: GPL-2.0-or-later
"""Static pods in a cluster."""
from kube import requesting
from nodes import node1, node2


def test_a_mirror_pod_follows_its_manifest(ns, static_pods):
    mirror = node1.add_static_pod(ns, "static").wait_ready()
    metadata, container_id, pid = mirror.get()["metadata"], mirror.container_id, node1.pid(mirror)
    annotations = metadata["annotations"]
    assert annotations["kubernetes.io/config.source"] == "file"
    assert annotations["kubernetes.io/config.mirror"] == annotations["kubernetes.io/config.hash"]
    [owner] = metadata["ownerReferences"]
    assert (owner["kind"], owner["uid"], owner["controller"]) == ("Node", node1.get()["metadata"]["uid"], True)

    mirror.delete()
    mirror.wait("a new mirror", lambda: mirror.uid != metadata["uid"])
    assert mirror.wait_ready().container_id == container_id
    assert node1.is_alive(pid)

    node1.remove_static_pods()
    mirror.wait_gone()
    mirror.wait("its process to end", lambda: not node1.is_alive(pid))


def test_a_critical_static_pod_preempts_on_the_node(ns, static_pods, free_cpus):
    victim = ns.add_pod("victim", requesting(cpu="600m"), on=node2)
    bystander = ns.add_pod("bystander", requesting(cpu="100m"), on=node2)
    pid = node2.pid(victim.wait_ready())
    bystander.wait_ready()

    critical = node2.add_static_pod(ns, "critical", requesting(cpu="600m"))
    assert victim.wait_phase("Failed")["reason"] == "Preempting"
    assert victim.condition("DisruptionTarget")["reason"] == "TerminationByKubelet"
    assert not node2.is_alive(pid)
    critical.wait_ready()
    assert bystander.is_running()
