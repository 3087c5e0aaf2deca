# SPDX-License-Identifier: GPL-2.0-or-later
"""Assigned pods outlast a change of agent, a restart on a smaller node, a hung runtime and a reboot."""
import json

import pytest

import kube
from host import wait_for
from kube import container, mounts, resource
from nodes import TASKS, node2

pytestmark = [pytest.mark.keelet, pytest.mark.disruptive]

PASSES = {"exec": {"command": ["true"]}, "periodSeconds": 5, "timeoutSeconds": 60}


def add_elaborate_pod(ns, name):
    """It needs the ConfigMap "settings"."""
    main = container("exec nc -ll -p 80 -e echo hello", startupProbe=PASSES, livenessProbe=PASSES,
                     readinessProbe={"tcpSocket": {"port": 80}, "periodSeconds": 2, "timeoutSeconds": 60},
                     volumeMounts=mounts("config") + [{"name": "data", "mountPath": "/part", "subPath": "part"}])
    init = container("mkdir -p /data/part; echo ran >>/data/part/init", "init", volumeMounts=mounts("data"))
    sidecar = container(name="sidecar", restartPolicy="Always", readinessProbe=PASSES)
    return ns.add_pod(name, main, on=node2, hostNetwork=False, initContainers=[init, sidecar],
                      volumes=[{"name": "config", "configMap": {"name": "settings"}}, {"name": "data", "emptyDir": {}}])


def identity(pod):
    """Its address, and each container's id, restart count and process."""
    status = pod.wait_ready().status
    facts = [status["podIP"], status["startTime"]]
    for entry in status.get("initContainerStatuses", []) + status["containerStatuses"]:
        run = entry["containerID"].removeprefix("containerd://")
        pid = "running" in entry["state"] and int(node2.run(f"cat {TASKS}/{run}/init.pid"))
        facts.append((entry["name"], run, entry["restartCount"], pid, pid and node2.is_alive(pid)))
    return facts


def ready_since(pod):
    condition = pod.condition("Ready")
    return condition["status"], condition["lastTransitionTime"]


def wait_synced(ns, pods, *colours):
    """An edit that reaches a pod shows that the agent has taken it up. A second, that it has dealt with all of it."""
    for colour in colours:
        ns.patch("configmap/settings", data={"colour": colour})
        for pod in pods:
            pod.wait(colour, lambda: node2.exec(pod, "cat /config/colour") == colour)


def wait_only_copy(static):
    """Returns its container's id."""
    def is_alone():
        return static.is_running() and node2.run("pgrep -xf 'sleep 31337'").split() == [str(node2.pid(static))]
    static.wait("exactly one copy", is_alone)
    return static.container_id


def test_a_node_moves_from_the_kubelet_and_back(ns, static_pods, rejoin):
    node2.hand_to_kubelet()
    ns.create(resource("ConfigMap", "settings", data={"colour": "red"}))
    inherited, dropped = add_elaborate_pod(ns, "inherited"), add_elaborate_pod(ns, "dropped")
    static = node2.add_static_pod(ns, "static", container(command=["sleep", "31337"]))
    before = {pod: (identity(pod), ready_since(pod)) for pod in (inherited, dropped)}
    copy = wait_only_copy(static)

    node2.run("systemctl stop kubelet && systemctl start keelet")
    native = add_elaborate_pod(ns, "native").wait_ready()
    wait_synced(ns, before, "green", "blue")
    assert wait_only_copy(static) == copy
    assert {pod: (identity(pod), ready_since(pod)) for pod in before} == before

    uid = dropped.uid
    dropped.delete()
    dropped.wait_gone()
    wait_for("the kubelet's files and mounts to go", lambda: node2.traces_of(uid) == [])

    # A kubelet that starts takes each pod with a readiness probe for unready until it has probed it.
    before = {pod: identity(pod) for pod in (inherited, native)}
    node2.run("systemctl stop keelet && systemctl start kubelet")
    wait_synced(ns, before, "black", "white")
    assert wait_only_copy(static) == copy
    assert {pod: identity(pod) for pod in before} == before
    assert [node2.exec(pod, "cat /part/init") for pod in before] == ["ran\n", "ran\n"]

    for pod in before:
        pod.delete()
    for pod in before:
        pod.wait_gone()


@pytest.fixture
def shared_shims(rejoin):
    node2.run("keelctl small-node enable")
    node2.wait_schedulable()
    yield
    node2.run("keelctl small-node disable")


def shim_of(pod):
    return int(node2.run(f"ps -o ppid= -p {node2.pid(pod)}"))


@pytest.mark.full
def test_the_kubelet_takes_over_pods_that_share_a_shim(ns, shared_shims):
    ns.create(resource("ConfigMap", "settings", data={"colour": "red"}))
    first = add_elaborate_pod(ns, "first").wait_ready()
    second = add_elaborate_pod(ns, "second").wait_ready()
    assert shim_of(first) == shim_of(second)
    before = {pod: identity(pod) for pod in (first, second)}

    node2.hand_to_kubelet()
    wait_synced(ns, before, "green", "blue")
    assert {pod: identity(pod) for pod in before} == before

    # The first pod started the shim.
    first.delete()
    first.wait_gone()
    assert identity(second) == before[second]
    second.delete()
    second.wait_gone()


def patch_node_status(**status):
    kube.kubectl("patch", "node", node2.name, "--subresource=status", "--type=merge",
                 f"--patch={json.dumps({'status': status})}")


@pytest.mark.full
def test_only_mounted_volumes_stay_in_use(rejoin):
    staging = "/var/lib/kubelet/plugins/kubernetes.io/csi/disk.example/1"
    mounted, gone = (f"kubernetes.io/csi/disk.example^{handle}" for handle in ("mounted", "gone"))

    def status():
        return node2.get()["status"]

    with node2.agent_stopped():
        node2.run(f"mount --mkdir -t tmpfs tmpfs {staging}/globalmount")
        node2.write(f"{staging}/vol_data.json", json.dumps({"driverName": "disk.example", "volumeHandle": "mounted"}))
        patch_node_status(volumesInUse=[gone, mounted], runtimeHandlers=[{"name": "stale"}])
    try:
        wait_for("only the mounted volume to be in use", lambda: status().get("volumesInUse") == [mounted])
        assert "stale" not in [handler["name"] for handler in status().get("runtimeHandlers", [])]
    finally:
        node2.run(f"umount {staging}/globalmount && rm -r /var/lib/kubelet/plugins/kubernetes.io/csi")
    wait_for("no volume to be in use", lambda: not status().get("volumesInUse"))


@pytest.mark.full
def test_pods_get_the_cloud_controllers_address(ns, rejoin):
    addresses = [{"type": "InternalIP", "address": "192.0.2.77"}, {"type": "Hostname", "address": node2.name}]
    with node2.agent_stopped():
        node2.run("sed -i '/^KEELET_ARGS=/s/$/ --cloud-provider=external/' /etc/default/keelet")
        patch_node_status(addresses=addresses)

    status = ns.add_pod("host", on=node2, hostNetwork=True).wait_ready().status
    assert (status["hostIP"], status["podIP"]) == ("192.0.2.77", "192.0.2.77")
    assert node2.get()["status"]["addresses"] == addresses


def test_doctor_names_a_pod_that_keelet_refuses(ns):
    pod = ns.add_pod("old", on=node2, volumes=[{"name": "data", "flexVolume": {"driver": "example/disk"}}])
    findings = json.loads(node2.run("keelctl doctor -o json || true"))["findings"]
    named = [finding for finding in findings if f"pod {ns.name}/{pod.name}: " in finding["message"]]
    assert [finding["verdict"] for finding in named] == ["failed"], findings


@pytest.mark.full
def test_a_restart_with_less_allocatable_rejects_no_running_pod(ns, free_cpus, rejoin):
    def add(name, delay):
        probe = PASSES | {"initialDelaySeconds": delay}
        return ns.add_pod(name, kube.requesting(cpu="300m") | {"readinessProbe": probe}, on=node2)

    ready, unready = add("ready", 15), add("unready", 3600)
    unready.wait("its start", lambda: unready.container["started"])

    def facts():
        return identity(ready), ready_since(ready), unready.container, ready_since(unready), unready.status["phase"]
    before = facts()

    node2.write_config(maxPods=1, systemReserved=node2.settings["systemReserved"] | {"cpu": "800m"})
    node2.systemctl("restart")
    wait_for("the smaller node", lambda: node2.get()["status"]["allocatable"]["cpu"] == "200m")
    assert add("late", 0).wait_phase("Failed")["reason"].startswith("OutOf")
    node2.wait_lease_renewed()
    assert facts() == before


@pytest.mark.full
def test_a_hung_runtime_call_delays_no_heartbeat(ns):
    stuck = ns.add_pod("stuck", on=node2).wait_ready()
    shim = int(node2.run(f"ps -o ppid= -p {node2.pid(stuck)}"))
    ready = node2.condition("Ready")["lastTransitionTime"]
    renewals = set()

    def has_renewed_thrice():
        renewals.add(kube.seconds(node2.lease()["spec"]["renewTime"]))
        return len(renewals) > 3

    node2.run(f"kill -STOP {shim}")
    try:
        stuck.delete()
        wait_for("three heartbeats", has_renewed_thrice)
        ns.add_pod("other", on=node2).wait_ready()
        assert stuck.exists()
    finally:
        node2.run(f"kill -CONT {shim}")

    # They are due every 10 s.
    times = sorted(renewals)
    assert max(later - earlier for earlier, later in zip(times, times[1:])) < 15
    assert node2.condition("Ready")["lastTransitionTime"] == ready
    stuck.wait_gone()


@pytest.mark.full
def test_a_rebooted_node_brings_its_pods_back(ns):
    ns.create(resource("ConfigMap", "settings", data={"colour": "red"}))
    service = add_elaborate_pod(ns, "service")
    once = ns.add_pod("once", on=node2, restartPolicy="Never")
    done = ns.add_pod("done", container("true"), on=node2, restartPolicy="OnFailure")
    service.wait_ready()
    once.wait_ready()
    done.wait_phase("Succeeded")
    finished = done.container_id

    node2.run("sync")
    node2.cut_power()
    node2.join()

    service.wait("a restart", lambda: service.container["restartCount"] == 1)
    assert node2.exec(service.wait_ready(), "cat /part/init /config/colour") == "ran\nran\nred"
    once.wait_phase("Failed")
    assert once.container["restartCount"] == 0
    assert (done.status["phase"], done.container_id) == ("Succeeded", finished)
    node2.wait_schedulable()
