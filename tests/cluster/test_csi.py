# SPDX-License-Identifier: GPL-2.0-or-later
"""CSI volumes on loop devices, with the real attach/detach controller."""
import hashlib
import json
import os
import random
import re

import pytest

import csi
import kube
import kubelet_api
from csi import Disk
from host import wait_for
from kube import container, mounts, pod_spec, resource, workload
from nodes import create_hog, node1, node2, wait_armed

full, keelet = pytest.mark.full, pytest.mark.keelet

# Each run adds a line to the volume, with the checksum of the lines before it.
WRITER = "touch /data/log; md5sum </data/log >/data/new && cat /data/log /data/new >/data/all && sync /data/all && " \
    "mv /data/all /data/log && sync /data && %s && echo written; exec hog idle"
# This prints the checksum that the last run left on a raw block device, and leaves the new one there.
RAW_WRITER = "head -c 32 /dev/raw | tr -d '\\0' && echo && dd if=/data/new of=/dev/raw conv=fsync status=none"


@pytest.fixture(scope="module", autouse=True)
def driver():
    csi.set_up_driver(node2)
    yield
    for node in node1, node2:
        node.run("! systemctl --quiet is-active test-csi || systemctl stop test-csi")


@pytest.fixture(autouse=True)
def clean_driver(driver):
    csi.forget_calls(node2)
    yield
    csi.set_mode(node2)


def add_database(ns, node, with_raw=False):
    """A StatefulSet, and the Disk that its claim template finds."""
    disk = Disk(ns, "data-db-0")
    disk.companions = [Disk(ns, "raw", "Block")] if with_raw else []
    main = container(WRITER % (RAW_WRITER if with_raw else "true"), volumeMounts=mounts("data"),
                     volumeDevices=[{"name": raw.claim, "devicePath": "/dev/raw"} for raw in disk.companions])
    # Only root may open the device.
    spec = pod_spec(main, securityContext={"runAsUser": 0 if with_raw else 7, "fsGroup": 8},
                    volumes=[raw.volume for raw in disk.companions], nodeSelector={f"{csi.DRIVER}/node": node.name})
    template = {"metadata": {"name": "data"},
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": csi.SIZE}}}}
    ns.create(workload("StatefulSet", "db", spec, volumeClaimTemplates=[template]))
    return kube.Pod(ns, "db-0"), disk


def wait_written(pod, disk, node, other_than=None):
    """Waits for a container, checks its volume, and returns the container's id and the number of runs so far."""
    def written():
        identity = pod.is_running() and pod.node_name == node.name and pod.container_id
        return identity != other_than and identity and "written" in node.log(pod, pod.container["restartCount"]) and \
            identity
    identity = disk.wait("a new line", written, [node] if disk.holder in (None, node) else [disk.holder, node])

    lines = node.exec(pod, "cat /data/log").splitlines(keepends=True)
    assert [line.split()[0] for line in lines] == \
        [hashlib.md5("".join(lines[:count]).encode()).hexdigest() for count in range(len(lines))]
    return identity, len(lines)


def remove_database(ns, pod, disk):
    ns.kubectl("delete", "statefulset/db", "--wait=false")
    pod.wait_gone()
    disk.wait_released(disk.holder)
    assert csi.leftovers(disk.holder) == []


def test_a_statefulset_keeps_its_data(ns):
    pod, disk = add_database(ns, node2)
    first, _ = wait_written(pod, disk, node2)
    assert disk.is_in_use(node2) and node2.exec(pod, "stat -c %g /data/log").strip() == "8"

    node2.systemctl("restart")
    pod.delete()
    assert wait_written(pod, disk, node2, first)[1] == 2
    remove_database(ns, pod, disk)


@full
@pytest.mark.disruptive
def test_a_statefulset_outlasts_the_driver_the_node_and_a_move(ns):
    pod, disk = add_database(ns, node2)
    identity, _ = wait_written(pod, disk, node2)

    csi.start_driver(node2)
    pod.delete()
    identity, runs = wait_written(pod, disk, node2, identity)
    assert runs == 2

    node2.cut_power()
    node2.connect()
    csi.start_driver(node2)
    identity, runs = wait_written(pod, disk, node2, identity)
    assert runs == 3

    csi.set_up_driver(node1)
    ns.patch("statefulset/db", spec={"template": {"spec": {"nodeSelector": {f"{csi.DRIVER}/node": node1.name}}}})
    assert wait_written(pod, disk, node1, identity)[1] == 4
    assert csi.leftovers(node2) == []
    remove_database(ns, pod, disk)


def add_raw_pod(ns, disk, name="raw"):
    script = "head -c 5 /dev/raw | tr -d '\\0'; echo; printf hello | dd of=/dev/raw conv=fsync; exec hog idle"
    pod = ns.add_pod(name, container(script, volumeDevices=[{"name": disk.claim, "devicePath": "/dev/raw"}]),
                     on=node2, volumes=[disk.volume])
    disk.wait("the pod", pod.is_running, [node2])
    pod.wait("its write", lambda: len(node2.log(pod)) > 1)
    return pod


def remove(pod, *disks):
    pod.delete()
    pod.wait_gone()
    for disk in disks:
        disk.wait_released(node2)


@full
@keelet
@pytest.mark.disruptive
def test_either_agent_takes_down_what_the_other_set_up(ns, rejoin):
    raw_disk = Disk(ns, "raw", "Block")
    pod, disk = add_database(ns, node2)
    raw = add_raw_pod(ns, raw_disk)
    identity, _ = wait_written(pod, disk, node2)

    for runs, switch in (2, node2.hand_to_kubelet), (3, lambda: node2.run("systemctl start keelet")):
        csi.forget_calls(node2)
        switch()
        wait_for("both volumes to be confirmed", lambda: node2.run(f"grep -c '\"Publish' {csi.STATE}/calls") >= "2")
        assert pod.container_id == identity and disk.is_in_use(node2)

        remove(raw, raw_disk)
        assert not [line for line in csi.leftovers(node2) if "volumeDevices" in line]
        pod.delete()
        raw = add_raw_pod(ns, raw_disk)
        identity, count = wait_written(pod, disk, node2, identity)
        assert (count, node2.log(raw)[0]) == (runs, "hello")

    remove(raw, raw_disk)
    remove_database(ns, pod, disk)


def grow(ns, disk, size):
    """As an external-resizer does."""
    claim = f"persistentvolumeclaim/{disk.claim}"
    ns.patch(claim, spec={"resources": {"requests": {"storage": size}}})
    ns.patch(f"persistentvolume/{disk.name}", spec={"capacity": {"storage": size}})
    ns.patch(claim, "--subresource=status", status={
        "allocatedResources": {"storage": size}, "allocatedResourceStatuses": {"storage": "NodeResizePending"},
        "conditions": [{"type": "FileSystemResizePending", "status": "True"}]})
    status = wait_for("the new size", lambda: (now := ns.get(claim)["status"])["capacity"]["storage"] == size and now)
    assert not status.get("conditions") and not status.get("allocatedResourceStatuses")
    wait_for("the claim's event", lambda: "FileSystemResizeSuccessful" in ns.kubectl("describe", claim))


def log_of_calls(ns):
    """The driver's calls for pods with each kind of volume, without what differs from one run to the next."""
    reference = {"namespace": ns.name, "name": "key"}
    ns.create(resource("Secret", "key", stringData={"password": "open-sesame-4711"}))
    secrets = dict.fromkeys(["nodeStageSecretRef", "nodePublishSecretRef", "nodeExpandSecretRef"], reference)
    disk = Disk(ns, "data", csi=secrets | {"volumeAttributes": {"pool": "fast"}}, mountOptions=["noatime"])
    raw_disk = Disk(ns, "raw", "Block", csi=secrets)
    inline = {"name": "data", "csi": {"driver": csi.DRIVER, "volumeAttributes": {"a": "b"}, "readOnly": True,
                                      "nodePublishSecretRef": {"name": "key"}}}
    reader = container("cat /data/context; exec hog idle", volumeMounts=mounts("data"))
    csi.forget_calls(node2)

    pod = ns.add_pod("files", container(volumeMounts=[{"name": "data", "mountPath": "/data", "subPath": "part"}]),
                     on=node2, volumes=[disk.volume], securityContext={"fsGroup": 8})
    disk.wait("the pod", pod.is_running, [node2])
    grow(ns, disk, "64Mi")
    assert int(node2.exec(pod, "df -k /data").split()[-5]) > 40_000
    remove(pod, disk)
    remove(add_raw_pod(ns, raw_disk), raw_disk)
    remove(ns.add_pod("inline", reader, on=node2, volumes=[inline]).wait_ready())
    assert csi.leftovers(node2) == []

    text = json.dumps(csi.calls(node2)).replace(ns.name, "NS")
    text = re.sub(r"[0-9a-f]{64}|\w{8}(-\w{4}){3}-\w{12}|eyJ[\w.-]+|\d{4}-[\d-]+T[\d:]+Z", "X", text)
    calls = json.loads(text)
    for call in calls:
        context, key = call.get("context", {}), "csi.storage.k8s.io/serviceAccount.tokens"
        if key in context:
            context[key] = json.loads(context[key])
    return calls


@full
@keelet
@pytest.mark.disruptive
def test_the_driver_gets_the_kubelets_calls(ns, rejoin):
    ours = log_of_calls(ns)
    node2.assert_journal_lacks("open-sesame-4711")
    node2.hand_to_kubelet()
    theirs = log_of_calls(kube.Namespace("csi"))
    assert [call["call"] for call in ours] == \
        "Stage Publish Expand Unpublish Unstage Stage Publish Unpublish Unstage Publish Unpublish".split()
    for our_call, their_call in zip(ours, theirs, strict=True):
        assert our_call == their_call


@full
def test_a_local_block_device(ns):
    device = node2.run("truncate --size=1M /var/tmp/local && losetup --find --show /var/tmp/local").strip()
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "volumeMode": "Block"}
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node2.name]}]}
    ns.create(resource("PersistentVolume", ns.name, spec=common | {
        "capacity": {"storage": "1Mi"}, "local": {"path": device},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}),
        resource("PersistentVolumeClaim", "raw", spec=common | {
            "volumeName": ns.name, "resources": {"requests": {"storage": "1Mi"}}}))
    pod = ns.add_pod("raw", container("printf hello | dd of=/dev/raw conv=fsync; exec hog idle",
                                      volumeDevices=[{"name": "raw", "devicePath": "/dev/raw"}]),
                     on=node2, volumes=[{"name": "raw", "persistentVolumeClaim": {"claimName": "raw"}}])
    pod.wait_ready().wait("its write", lambda: node2.run("head -c 5 /var/tmp/local") == "hello")
    assert node2.run("losetup --list | grep -c local-volume/volumeDevices").strip() == "1"

    remove(pod)
    assert node2.run("losetup --list | cat - /proc/mounts | grep local-volume; true") == ""
    node2.run(f"losetup --detach {device}")


@full
@keelet
def test_an_operator_sees_what_is_stuck_and_how_full_a_volume_is(ns):
    csi.set_mode(node2, "fail-Stage")
    pod, disk = add_database(ns, node2)
    disk.wait("the event", lambda: pod.events("FailedMount"), [node2])
    [volume] = node2.keelctl("get", "volumes")["items"]
    assert (volume["state"], volume["call"]) == ("Staging", "NodeStageVolume") and "told to fail" in volume["message"]
    assert re.search(f"{ns.name}/db-0 +Staging +NodeStageVolume", node2.run("keelctl get volumes"))

    csi.set_mode(node2, "hold-Unpublish")
    wait_written(pod, disk, node2)
    series = f'kubelet_volume_stats_capacity_bytes{{namespace="{ns.name}",persistentvolumeclaim="{disk.claim}"}} '
    wait_for("its figures", lambda: series in kubelet_api.admin(node2).get("/metrics"))

    # A call that hangs holds up neither another pod nor the agent's stop, which systemd would end with SIGKILL.
    ns.kubectl("delete", "statefulset/db", "--wait=false")
    wait_for("the call", lambda: node2.keelctl("get", "volumes")["items"][0].get("call") == "NodeUnpublishVolume")
    ns.add_pod("other", on=node2).wait_ready()
    with node2.agent_stopped():
        assert node2.run("systemctl show --value --property=Result keelet").strip() == "success"
        csi.set_mode(node2)
    pod.wait_gone()
    disk.wait_released(node2)
    assert csi.leftovers(node2) == []


@full
@keelet
@pytest.mark.disruptive
def test_eviction_does_not_wait_for_a_driver_that_hangs(ns, reset_nodes):
    """The first victim's volume cannot be unpublished, and a second victim is needed after it."""
    disk = Disk(ns, "data")
    first = create_hog(ns, node2, "first", disk.volume)
    disk.wait("the pod", first.is_running, [node2])
    second = create_hog(ns, node2, "second")
    csi.set_mode(node2, "hold-Unpublish")
    kills = node2.run("grep oom_kill /proc/vmstat")

    for hog, pid in [(hog, node2.pid(wait_armed(hog, node2))) for hog in (first, second)]:
        node2.run(f"kill -USR1 {pid}")
        wait_for(f"{hog.name} to be killed", lambda: not node2.is_alive(pid))
    assert second.wait_phase("Failed")["reason"] == "Evicted"
    assert node2.keelctl("get", "volumes")["items"][0]["call"] == "NodeUnpublishVolume"
    assert node2.run("grep oom_kill /proc/vmstat") == kills

    csi.set_mode(node2)
    assert first.wait_phase("Failed")["reason"] == "Evicted"
    disk.wait_released(node2)
    assert csi.leftovers(node2) == []


def disturb(fault):
    if fault == "agent":
        node2.kill_agent("start")
    elif fault == "driver":
        node2.run("systemctl kill --signal=KILL test-csi")
    elif fault == "power":
        node2.cut_power()
        node2.connect()
        csi.start_driver(node2)


@full
@keelet
@pytest.mark.disruptive
def test_faults_lose_no_data_and_leave_nothing(ns):
    """Each round replaces the pod, makes one kind of call go wrong, and then kills something or cuts the power."""
    draw = random.Random(os.environ.get("KEELET_SEED", ""))
    pod, disk = add_database(ns, node2, with_raw=True)
    identity, runs = wait_written(pod, disk, node2)

    for number in range(int(os.environ.get("KEELET_CSI_ROUNDS") or 12)):
        call = draw.choice(["Unpublish", "Unstage", "Stage", "Publish"])
        csi.forget_calls(node2)
        mode = f"{draw.choice(['fail', 'abort', 'hold'])}-{call}"
        fault = draw.choice(["agent", "agent", "driver", "driver", "none", "none", "none", "power"])
        print(f"round {number}: {mode}, {fault}", flush=True)
        csi.set_mode(node2, mode)
        ns.kubectl("scale", "statefulset/db", "--replicas=0")
        if call in ("Stage", "Publish"):
            pod.wait_gone()
            disk.wait_released(node2)
            assert csi.leftovers(node2) == []
            ns.kubectl("scale", "statefulset/db", "--replicas=1")
        disk.wait(call, lambda: node2.run(f"grep -s '\"{call}\"' {csi.STATE}/calls"), [node2])

        disturb(fault)
        csi.set_mode(node2)
        ns.kubectl("scale", "statefulset/db", "--replicas=1")
        identity, count = wait_written(pod, disk, node2, identity)
        assert count > runs
        recent = node2.exec(pod, f"tail -n +{runs} /data/log | cut -c-32").split()
        assert node2.log(pod, pod.container["restartCount"])[0] in recent[:-1]
        runs = count
    remove_database(ns, pod, disk)
