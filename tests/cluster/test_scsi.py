# SPDX-License-Identifier: GPL-2.0-or-later
"""iSCSI PersistentVolumes from tgt on node2's loopback, with the real attach/detach controller and kubelet."""
import pytest

import kube
from host import wait_for
from kube import container, mounts, resource
from nodes import node2

pytestmark = [pytest.mark.full, pytest.mark.keelet, pytest.mark.disruptive]

IQN = "iqn.2001-04.com.example:disks"
PASSWORD = "open-sesame-4711"
# Whenever the kubelet starts, it unmounts each volume whose portal is written without its port.
PORTAL = "127.0.0.1:3260"
UNIQUE_NAMES = [f"kubernetes.io/iscsi/{PORTAL}:{IQN}:{lun}" for lun in (1, 2)]

START_TARGET = f"""set -e
systemctl start iscsid
systemd-run --unit=target --collect --property=KillSignal=SIGKILL tgtd --foreground --iscsi portal={PORTAL}
until tgtadm --lld=iscsi --mode=target --op=new --tid=1 --targetname={IQN}; do sleep 0.2; done
for lun in 1 2; do
    truncate --size=32M /var/tmp/lun$lun
    tgtadm --lld=iscsi --mode=logicalunit --op=new --tid=1 --lun=$lun --backing-store=/var/tmp/lun$lun
done
tgtadm --lld=iscsi --mode=account --op=new --user=user --password={PASSWORD}
tgtadm --lld=iscsi --mode=account --op=bind --tid=1 --user=user
tgtadm --lld=iscsi --mode=target --op=bind --tid=1 --initiator-address=ALL"""

# Each run adds a line to the file system, and prints how many the raw device says there were, and how many there are.
WRITER = "head -c 1 /dev/raw | tr '\\0' 0; echo run >>/data/log; grep -c run /data/log | tee /data/count; " \
    "dd if=/data/count of=/dev/raw conv=fsync status=none; sync; echo done; exec hog idle"


@pytest.fixture
def claims(ns):
    node2.run("rm -f /var/tmp/lun?; " + START_TARGET)
    ns.create(resource("Secret", "chap", stringData={"node.session.auth.username": "user",
                                                     "node.session.auth.password": PASSWORD}))
    for lun, name, mode, options in (1, "data", "Filesystem", ["noatime", "commit=7"]), (2, "raw", "Block", []):
        common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "volumeMode": mode}
        source = {"targetPortal": PORTAL, "iqn": IQN, "lun": lun, "chapAuthSession": True,
                  "secretRef": {"namespace": ns.name, "name": "chap"}}
        ns.create(resource("PersistentVolume", f"{ns.name}-{name}", spec=common | {
            "capacity": {"storage": "32Mi"}, "iscsi": source, "mountOptions": options}),
            resource("PersistentVolumeClaim", name, spec=common | {
                "volumeName": f"{ns.name}-{name}", "resources": {"requests": {"storage": "32Mi"}}}))
    wait_for("the claims", lambda: all(claim["status"]["phase"] == "Bound" for claim in ns.get("pvc")["items"]))
    yield
    ns.kubectl("delete", "pods", "--all")
    wait_for("the volumes to go", lambda: in_use() == [])
    node2.run("systemctl stop target iscsid.socket iscsid")


def add_writer(ns, name):
    main = container(WRITER, volumeMounts=mounts("data"), volumeDevices=[{"name": "raw", "devicePath": "/dev/raw"}])
    volumes = [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in ("data", "raw")]
    return ns.add_pod(name, main, on=node2, volumes=volumes)


def wait_run(pod, number, attempt=0):
    pod.wait_ready().wait("its writes", lambda: "done" in node2.log(pod, attempt))
    assert node2.log(pod, attempt)[:2] == [f"{number - 1}{number}", "done"]


def in_use():
    return sorted(node2.get()["status"].get("volumesInUse", []))


def reported(field):
    return [volume.get(field) for volume in node2.keelctl("get", "volumes")["items"]]


def layout(pod):
    """The mounts of the two volumes."""
    text = node2.run("findmnt --list --noheadings --output=TARGET,FSTYPE,FS-OPTIONS | grep iscsi | sort")
    return text.replace(pod.uid, "UID").split()


def remove(pod):
    pod.delete("--wait=false")
    pod.wait_gone()
    wait_for("the volumes to leave volumesInUse", lambda: in_use() == [])
    assert node2.run("losetup --list | cat - /proc/mounts | grep iscsi; ls /sys/class/iscsi_session; "
                     "find /var/lib/kubelet/plugins /etc/iscsi/nodes -name '*-lun-*' -o -name default") == ""


def hand_to_keelet():
    node2.run("systemctl stop kubelet")
    node2.join()
    node2.wait_lease_renewed()


def test_a_hand_over_each_way(ns, rejoin, claims):
    with kube.controllers_paused():
        pod = add_writer(ns, "first")
        wait_for("volumesInUse", lambda: in_use() == UNIQUE_NAMES)
        wait_for("keelet to wait for the controller", lambda: str(reported("message")).count("volumesAttached") == 2)
        assert node2.run("find /sys/class -path '*/iscsi_session/*'") == ""
    wait_run(pod, 1)
    ours, container_id = layout(pod), pod.container_id
    assert any("commit=7" in word for word in ours)
    node2.assert_journal_lacks(PASSWORD)

    # The kubelet takes down what keelet has set up.
    node2.hand_to_kubelet()
    node2.wait_lease_renewed()
    pod.wait_event("SuccessfulMountVolume", "volumeMapPath")  # which only the kubelet's has
    assert (pod.container_id, layout(pod), in_use()) == (container_id, ours, UNIQUE_NAMES)
    remove(pod)

    # And keelet what the kubelet has.
    pod = add_writer(ns, "second")
    wait_run(pod, 2)
    assert layout(pod) == ours
    container_id = pod.container_id
    hand_to_keelet()
    wait_for("keelet to adopt the volumes", lambda: reported("state") == ["Published"] * 2)
    assert (pod.container_id, layout(pod), in_use()) == (container_id, ours, UNIQUE_NAMES)
    remove(pod)


def test_a_power_cut(ns, rejoin, claims):
    pod = add_writer(ns, "pod")
    wait_run(pod, 1)
    node2.run("sync")
    node2.cut_power()
    node2.run(START_TARGET)
    node2.connect()
    pod.wait("the next run", lambda: pod.container["restartCount"] == 1)
    wait_run(pod, 2, attempt=1)
    remove(pod)
