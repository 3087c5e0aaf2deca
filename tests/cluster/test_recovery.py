# SPDX-License-Identifier: GPL-2.0-or-later
"""An agent that starts on a node with a past."""
import pytest

import kube
from host import wait_for
from kube import container, mounts, requesting, resource
from nodes import node2

pytestmark = pytest.mark.disruptive

CTR = "ctr --namespace k8s.io"


@pytest.mark.full
def test_restarting_the_agent_restarts_no_container(ns, static_pods):
    ns.create(resource("ConfigMap", "settings", data={"colour": "red"}))
    kept = ns.add_pod("kept", container(volumeMounts=mounts("config")), on=node2,
                      volumes=[{"name": "config", "configMap": {"name": "settings"}}])
    dropped = ns.add_pod("dropped", on=node2)
    static = node2.add_static_pod(ns, "static")

    def identities():
        return [(pod.wait_ready().uid, pod.container_id, pod.container["restartCount"], pod.status["startTime"],
                 pod.condition("Ready")["lastTransitionTime"]) for pod in (kept, static)]

    before = identities()
    pids = [node2.pid(pod.wait_ready()) for pod in (kept, static, dropped)]

    with node2.agent_stopped():
        dropped.delete("--force", "--grace-period=0")
        ns.patch("configmap/settings", data={"colour": "blue"})

    kept.wait("the edit", lambda: node2.exec(kept, "cat /config/colour") == "blue")
    dropped.wait("its process to end", lambda: not node2.is_alive(pids[2]))
    assert identities() == before
    assert [node2.is_alive(pid) for pid in pids] == [True, True, False]


@pytest.mark.keelet
@pytest.mark.full
def test_without_records_it_goes_by_the_server(ns):
    """As when it takes over from the kubelet."""
    kube.kubectl("label", "node", node2.name, "example.com/was=yes", "--overwrite")
    picky = ns.add_pod("picky", on=node2, nodeSelector={"example.com/was": "yes"})
    once = ns.add_pod("once", on=node2, restartPolicy="Never")
    orphan = ns.add_pod("orphan", on=node2)
    pids = [node2.pid(pod.wait_ready()) for pod in (picky, once, orphan)]
    lost, orphan_uid = once.container_id, orphan.uid

    with node2.agent_stopped():
        kube.kubectl("label", "node", node2.name, "example.com/was-")
        orphan.delete("--force", "--grace-period=0")
        node2.run(f"rm /var/lib/keelet/pods/*; kill -KILL {pids[1]}")
        wait_for("the runtime to let go", lambda: node2.run(f"{CTR} containers delete {lost}") == "")
        node2.run("systemctl restart containerd")

    once.wait_phase("Failed")
    assert once.container["state"]["terminated"]["reason"] == "ContainerStatusUnknown"
    assert once.container["restartCount"] == 0
    wait_for("the orphan to go", lambda: node2.traces_of(orphan_uid) == [])
    assert picky.is_running()
    assert [node2.is_alive(pid) for pid in pids] == [True, False, False]


@pytest.mark.keelet
@pytest.mark.full
def test_a_preempted_static_pod_waits_for_room_across_a_restart(ns, static_pods, free_cpus):
    ordinary = node2.add_static_pod(ns, "ordinary", requesting(cpu="600m"), priority=0).wait_ready()
    critical = ns.add_pod("critical", requesting(cpu="600m"), on=node2, priorityClassName="system-node-critical")
    critical.wait_ready()
    assert ordinary.wait_phase("Failed")["reason"] == "Preempting"

    node2.systemctl("restart")
    ns.add_pod("later", on=node2).wait_ready()
    assert node2.keelctl("get", "pods", ordinary.name, "-n", ns.name)["status"]["reason"] == "Preempting"

    critical.delete()
    ordinary.wait_ready()


@pytest.mark.keelet
@pytest.mark.full
def test_a_deleted_node_stays_away_until_a_reload():
    kube.kubectl("delete", "node", node2.name)
    wait_for("the problem", lambda: "was deleted" in node2.keelctl("status")["cluster"]["problem"])
    assert kube.kubectl("get", "node", node2.name, "--ignore-not-found") == ""
    node2.systemctl("reload")
    node2.wait_schedulable()
    node2.wait_lease_renewed()
