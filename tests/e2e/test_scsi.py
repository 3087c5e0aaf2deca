# SPDX-License-Identifier: GPL-2.0-or-later
"""iscsi volumes from tgt on the guest's loopback, and fc volumes on scsi_debug's disks."""
import contextlib
import json
import os
import signal
import time
from pathlib import Path

import pytest

import node
from node import MIB, add_pod, container, run, wait_for

pytestmark = pytest.mark.full

PLUGINS = Path("/var/lib/kubelet/plugins/kubernetes.io")
IQN = "iqn.2001-04.com.example:disks"
PORTALS = "127.0.0.1:3260", "127.0.0.2:3260"
DEVICE_MOUNT = PLUGINS / f"iscsi/iface-default/{PORTALS[0]}-{IQN}-lun-1"
WWN = "500a0981891b8dc5"
SCSI_DEBUG = Path("/sys/bus/pseudo/drivers/scsi_debug")

# Each run adds a line to the volume, and shows all of them.
WRITER = "echo run >>/data/log && sync /data/log; cat /data/log; echo done; exec hog idle"
READER = "cat /data/log; touch /data/log; echo done; exec hog idle"


def tgtadm(mode, operation, *argv, **options):
    return run("tgtadm", "--lld=iscsi", f"--mode={mode}", f"--op={operation}", *argv, **options)


def iscsi(lun=1, **fields):
    return {"iscsi": {"targetPortal": "127.0.0.1", "iqn": IQN, "lun": lun} | fields}


def add_user(name, source, script=WRITER, **spec):
    main = container(script=script, volumeMounts=[{"name": "data", "mountPath": "/data"}])
    return add_pod(name, main, volumes=[{"name": "data"} | source], **spec)


def runs_seen(pod):
    return pod.wait_log("done").split().count("run")


def wait_event(pod, text):
    pod.wait(f"an event with {text!r}", lambda: any(text in event for event in pod.events()))


def sessions():
    return sorted(path.name for path in Path("/sys/class/iscsi_session").glob("*"))


def disks():
    return sorted(path.name for pattern in ("sd*", "dm-*") for path in Path("/sys/block").glob(pattern))


def device_mounts():
    """By mount point: its id, its device and its options."""
    rows = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    return {Path(row[4]): (row[0], row[-2], row[5]) for row in rows if row[4].startswith(str(PLUGINS))}


def leftovers():
    found = [*PLUGINS.glob("iscsi/iface-*"), *PLUGINS.glob("fc/*"), *Path("/etc/iscsi").glob("nodes/*/*/*"),
             *Path("/etc/iscsi").glob("ifaces/127.*")]
    return found + sessions() + list(device_mounts()) + node.get("/v1/volumes")["items"]


def remove(*pods):
    for pod in pods:
        uid = pod.uid
        pod.remove()
        assert node.traces_of(uid) == []


def wait_released():
    wait_for("nothing to be left", lambda: not leftovers() and not disks())


def remove_everything():
    for path in node.MANIFESTS.iterdir():
        path.unlink()
    wait_for("all volumes to go", lambda: node.get("/v1/pods")["items"] == node.get("/v1/volumes")["items"] == [])


def format_with_log(path, directory):
    (directory / "content").mkdir()
    (directory / "content/log").write_text("run\n")
    run("mkfs.ext4", "-q", "-F", "-d", directory / "content", path)


def uuid_of(path):
    return run("blkid", "--probe", "--output=value", "--match-tag=UUID", path).stdout


@pytest.fixture
def luns(keelet, tmp_path):
    """The files behind LUNs 1 and 2, which are blank."""
    run("systemctl", "start", "iscsid")
    run("systemd-run", "--unit=target", "--collect", "--property=KillSignal=SIGKILL", "tgtd", "--foreground",
        "--iscsi", ",".join(f"portal={portal}" for portal in PORTALS))
    wait_for("tgtd", lambda: tgtadm("target", "new", "--tid=1", f"--targetname={IQN}", check=False).returncode == 0)
    files = {lun: tmp_path / f"lun{lun}" for lun in (1, 2)}
    for lun, path in files.items():
        run("truncate", "--size=32M", path)
        tgtadm("logicalunit", "new", "--tid=1", f"--lun={lun}", f"--backing-store={path}")
    tgtadm("target", "bind", "--tid=1", "--initiator-address=ALL")
    yield files
    try:
        remove_everything()
    finally:
        run("systemctl", "stop", "target", "iscsid.socket", "iscsid")


@pytest.fixture
def multipathd(keelet):
    config = Path("/etc/multipath.conf")
    config.write_text("defaults {\n find_multipaths yes\n}\n")
    run("systemctl", "start", "multipathd")
    yield
    run("systemctl", "stop", "multipathd.socket", "multipathd")
    run("multipath", "-W")
    run("modprobe", "--remove", "dm_service_time", "dm_round_robin", "dm_multipath", check=False)
    config.unlink()


def test_data_outlives_the_pod_and_keelet(luns):
    pod = add_user("first", iscsi(), securityContext={"runAsUser": 1000, "fsGroup": 2000})
    assert runs_seen(pod) == 1
    assert list(device_mounts()) == [DEVICE_MOUNT] and len(disks()) == 1
    assert Path(f"/var/lib/kubelet/pods/{pod.uid}/volumes/kubernetes.io~iscsi/data/log").stat().st_gid == 2000
    before, first = (device_mounts(), sessions()), pod.wait_ready().container_id()

    node.restart()
    assert pod.wait_ready().container_id() == first
    os.kill(pod.pid(), signal.SIGKILL)
    pod.wait("the next run", lambda: pod.container_id() != first)
    assert runs_seen(pod.wait_ready()) == 2
    assert (device_mounts(), sessions()) == before

    remove(pod)
    wait_released()
    pod = add_user("second", iscsi())
    assert runs_seen(pod) == 3

    # All that tells keelet what to log out of is now on the disk.
    run("systemctl", "stop", "keelet")
    pod.file.unlink()
    run("systemctl", "start", "keelet")
    wait_released()
    assert run("e2fsck", "-fn", luns[1]).returncode == 0


def test_pods_share_a_mount_and_volumes_a_session(luns):
    first = add_user("first", iscsi())
    assert runs_seen(first) == 1
    second, other = add_user("second", iscsi(targetPortal=PORTALS[0])), add_user("other", iscsi(lun=2))
    assert (runs_seen(second), runs_seen(other)) == (2, 1)
    [session] = sessions()
    shared = device_mounts()[DEVICE_MOUNT]
    assert len(device_mounts()) == 2

    remove(first)
    assert device_mounts()[DEVICE_MOUNT] == shared
    remove(second)
    wait_for("one volume to go", lambda: len(node.get("/v1/volumes")["items"]) == 1)
    assert (sessions(), len(disks())) == ([session], 1) and not DEVICE_MOUNT.exists()
    remove(other)
    wait_released()


def test_a_disk_stays_while_another_namespace_has_it_mounted(luns, tmp_path):
    pod = add_user("pod", iscsi())
    assert runs_seen(pod) == 1
    (tmp_path / "kept").mkdir()
    run("systemd-run", "--unit=holder", "--collect", "unshare", "--mount", "sh", "-c",
        f"mount --bind {DEVICE_MOUNT} {tmp_path}/kept && touch {tmp_path}/held && exec hog idle")
    wait_for("the mount", (tmp_path / "held").exists)
    # This namespace has only the copies that any container with the node's root would have.
    run("systemd-run", "--unit=bystander", "--collect", "unshare", "--mount", "sh", "-c",
        f"touch {tmp_path}/copied && exec hog idle")
    try:
        wait_for("the copies", (tmp_path / "copied").exists)
        remove(pod)
        wait_for("the refusal", lambda: "is still in use" in node.get("/v1/volumes")["items"][0]["message"])
        assert len(sessions()) == len(disks()) == 1
        run("systemctl", "stop", "holder")
        wait_released()
    finally:
        run("systemctl", "stop", "holder", "bystander", check=False)


@contextlib.contextmanager
def iscsiadm_arguments_logged(path):
    wrapper = Path("/usr/local/sbin/iscsiadm")
    wrapper.write_text(f'#!/bin/sh\necho "$@" >>{path}\nexec /sbin/iscsiadm "$@"\n')
    wrapper.chmod(0o755)
    try:
        yield
    finally:
        wrapper.unlink()


@pytest.mark.parametrize("wrong", ["discovery.sendtargets.auth.password", "node.session.auth.password"])
def test_chap(luns, tmp_path, wrong):
    right = {"discovery.sendtargets.auth.username": "finder", "discovery.sendtargets.auth.password": "sesame-find-4711",
             "node.session.auth.username": "user", "node.session.auth.password": "sesame user#4712",
             "node.session.auth.username_in": "target", "node.session.auth.password_in": "sesame-back-4713"}
    for prefix, suffix, binding in (("discovery.sendtargets", "", []), ("node.session", "", ["--tid=1"]),
                                    ("node.session", "_in", ["--tid=1", "--outgoing"])):
        user = "--user=" + right[f"{prefix}.auth.username{suffix}"]
        tgtadm("account", "new", user, "--password=" + right[f"{prefix}.auth.password{suffix}"])
        tgtadm("account", "bind", user, *binding)

    with iscsiadm_arguments_logged(tmp_path / "arguments"):
        node.add_policy("Secret", "chap", stringData=right | {wrong: "sesame-wrong-4714"})
        pod = add_user("pod", iscsi(chapAuthDiscovery=True, chapAuthSession=True, secretRef={"name": "chap"}))
        wait_event(pod, "check the CHAP credentials")
        assert sessions() == []

        node.add_policy("Secret", "chap", stringData=right)
        assert runs_seen(pod) == 1
        seen = json.dumps(pod.details) + run("journalctl", "--all", "--output=export", errors="replace").stdout
        remove(pod)
        wait_released()

    arguments = (tmp_path / "arguments").read_text()
    assert "--login" in arguments and "sesame" not in arguments + seen
    assert run("grep", "-r", "sesame", "/etc/iscsi", "/var/lib/kubelet", check=False).stdout == ""


def test_an_initiator_name(luns):
    name = "iqn.2001-04.com.example:tenant"
    tgtadm("target", "unbind", "--tid=1", "--initiator-address=ALL")
    tgtadm("target", "bind", "--tid=1", f"--initiator-name={name}")
    stranger = add_user("stranger", iscsi(lun=2))
    wait_event(stranger, f"cannot log in to {IQN}")

    pod = add_user("tenant", iscsi(initiatorName=name))
    assert runs_seen(pod) == 1
    assert list(device_mounts()) == [PLUGINS / f"iscsi/iface-{PORTALS[0]}:data" / DEVICE_MOUNT.name]

    others = [add_user(f"other{lun}", iscsi(lun, initiatorName=f"{name}2")) for lun in (1, 3)]
    for other in others:
        wait_event(other, "is logged in as another initiator")
    remove(*others, pod, stranger)
    wait_released()


def test_a_disk_is_not_mounted_through_two_paths(luns):
    first = add_user("first", iscsi())
    assert runs_seen(first) == 1
    second = add_user("second", iscsi(targetPortal=PORTALS[1]))
    wait_event(second, "has the same WWID")
    remove(first)
    assert runs_seen(second) == 2
    remove(second)
    wait_for("the volumes to go", lambda: node.get("/v1/volumes")["items"] == [])
    run("iscsiadm", "-m", "node", "--logoutall=all", check=False)
    run("iscsiadm", "-m", "node", "-o", "delete", check=False)


def test_the_nodes_own_session_stays(luns):
    run("iscsiadm", "-m", "discovery", "-t", "sendtargets", "-p", PORTALS[0])
    run("iscsiadm", "-m", "node", "-T", IQN, "-p", PORTALS[0], "--login")
    try:
        wait_for("both disks", lambda: len(disks()) == 2)
        pod = add_user("pod", iscsi())
        assert runs_seen(pod) == 1
        remove(pod)
        wait_for("the volume to go", lambda: node.get("/v1/volumes")["items"] == [])
        assert len(sessions()) == len(disks()) == 1 and list(Path("/etc/iscsi").glob(f"nodes/{IQN}/127.0.0.1*"))
    finally:
        run("iscsiadm", "-m", "node", "--logoutall=all", check=False)
        run("iscsiadm", "-m", "node", "-o", "delete", check=False)


def test_two_portals_give_a_multipath_map(multipathd, luns):
    pod = add_user("pod", iscsi(portals=[PORTALS[1]]))
    assert runs_seen(pod) == 1
    device = Path(device_mounts()[DEVICE_MOUNT][1]).resolve().name
    assert len(sessions()) == len(list(Path(f"/sys/block/{device}/slaves").iterdir())) == 2

    node.restart()
    remove(pod.wait_ready())
    wait_released()

    # Nothing listens on the second portal.
    pod = add_user("pod", iscsi(portals=["127.0.0.3"]))
    assert runs_seen(pod) == 2 and len(sessions()) == 1
    remove(pod)
    wait_released()


def test_only_a_blank_writable_disk_is_formatted(luns, tmp_path):
    format_with_log(luns[1], tmp_path)
    uuid = uuid_of(luns[1])
    wrong_type, blank = add_user("type", iscsi(fsType="xfs")), add_user("blank", iscsi(lun=2, readOnly=True))
    wait_event(wrong_type, "has ext4 and not xfs")
    wait_event(blank, "formats no read-only volume")
    remove(wrong_type, blank)
    wait_released()
    assert luns[2].read_bytes() == bytes(32 * MIB)

    with luns[2].open("r+b") as disk:
        disk.seek(510)
        disk.write(b"\x55\xaa")
    reader, partitioned = add_user("reader", iscsi(readOnly=True), READER), add_user("partitioned", iscsi(lun=2))
    assert runs_seen(reader) == 1 and "Read-only file system" in reader.log()
    assert device_mounts()[DEVICE_MOUNT][2].startswith("ro,")
    wait_event(partitioned, "has a dos partition table")
    remove(reader, partitioned)
    wait_released()

    assert runs_seen(add_user("writer", iscsi())) == 2
    assert uuid_of(luns[1]) == uuid


def test_errors_that_fsck_leaves_stop_the_mount(luns, tmp_path):
    format_with_log(luns[1], tmp_path)
    for request in "clri <2>", "ssv state 2":
        run("debugfs", "-w", "-R", request, luns[1])
    wait_event(add_user("pod", iscsi()), "by hand")
    assert device_mounts() == {}


def test_what_is_missing_is_named(luns):
    program, hidden = Path("/sbin/iscsiadm"), Path("/sbin/iscsiadm.hidden")
    program.rename(hidden)
    try:
        pod = add_user("pod", iscsi(lun=9))
        wait_event(pod, "the node lacks iscsiadm; install open-iscsi")
    finally:
        hidden.rename(program)
    wait_event(pod, "check the lun")

    target, disk = add_user("target", iscsi(iqn=f"{IQN}2")), add_user("disk", {"fc": {"wwids": ["3600"]}})
    wait_event(target, "check the iqn")
    wait_event(disk, "the node has no disk for 3600")
    remove(pod, target, disk)
    wait_released()


def test_a_target_that_hangs_delays_only_its_pods(luns):
    run("systemctl", "kill", "--signal=STOP", "target")
    try:
        began = time.monotonic()
        pod = add_user("stuck", iscsi())
        wait_for("iscsiadm", lambda: "iscsiadm" in run("systemctl", "list-units", "keelet-scsi-*").stdout)
        add_pod("other").wait_ready()
        node.restart()
        assert pod.status["phase"] == "Pending"
        remove(pod)
        # keelet waits for iscsiadm for 60 s, so nothing that waited for it passes.
        assert time.monotonic() - began < 55
    finally:
        run("systemctl", "kill", "--signal=CONT", "target")
    wait_released()


def test_a_target_that_hangs_under_a_mount_delays_no_pod(luns):
    pod = add_user("pod", iscsi())
    assert runs_seen(pod) == 1
    run("systemctl", "kill", "--signal=STOP", "target")
    try:
        node.restart()
        remove(pod.wait_ready())
        wait_for("umount", lambda: "umount" in run("systemctl", "list-units", "keelet-scsi-*").stdout)
        node.restart()
        add_pod("other").wait_ready()
        assert len(sessions()) == len(disks()) == 1
    finally:
        run("systemctl", "kill", "--signal=CONT", "target")
    wait_released()
    assert runs_seen(add_user("next", iscsi())) == 2


@contextlib.contextmanager
def scsi_debug(paths):
    """One disk with this many paths, which also have the links of a Fibre Channel adapter. Gives its WWID."""
    rules = Path("/run/udev/rules.d/99-fc.rules")
    rules.parent.mkdir(exist_ok=True)
    rules.write_text(f'KERNEL=="sd?", ATTRS{{model}}=="scsi_debug*", SYMLINK+="disk/by-path/pci-%k-fc-0x{WWN}-lun-0"\n')
    run("udevadm", "control", "--reload")
    run("modprobe", "scsi_debug", "dev_size_mb=32", f"add_host={paths}", "vpd_use_hostno=0")
    try:
        yield wait_for("its link", lambda: list(Path("/dev/disk/by-id").glob("scsi-3*"))[0].name.removeprefix("scsi-"))
    finally:
        remove_everything()
        rules.unlink()
        wait_for("scsi_debug to go", lambda: run("modprobe", "--remove", "scsi_debug", check=False).returncode == 0)


def test_fc_by_wwid_and_by_wwn(keelet):
    with scsi_debug(paths=1) as wwid:
        pod = add_user("wwid", {"fc": {"wwids": ["3600 other", wwid]}})
        assert runs_seen(pod) == 1
        assert list(device_mounts()) == [PLUGINS / f"fc/3600_other-{wwid}"]
        node.restart()
        remove(pod.wait_ready())
        wait_released()

        # The disk has gone from the kernel, so only a scan finds it.
        pod = add_user("wwn", {"fc": {"targetWWNs": [WWN], "lun": 0}})
        assert runs_seen(pod) == 2
        assert list(device_mounts()) == [PLUGINS / f"fc/{WWN}-lun-0"]
        remove(pod)
        wait_released()


def test_fc_with_two_paths(multipathd):
    with scsi_debug(paths=2) as wwid:
        for count in 1, 2:
            pod = add_user("pod", {"fc": {"wwids": [wwid]}})
            assert runs_seen(pod) == count
            device = Path(device_mounts()[PLUGINS / "fc" / wwid][1]).resolve().name
            wait_for("both paths", lambda: len(list(Path(f"/sys/block/{device}/slaves").iterdir())) == 2)
            remove(pod)
            wait_released()


def test_a_disk_that_cannot_be_read_is_not_formatted(keelet, tmp_path):
    with scsi_debug(paths=1) as wwid:
        device = f"/dev/disk/by-id/scsi-{wwid}"
        format_with_log(device, tmp_path)
        run("udevadm", "settle")
        Path("/sys/module/scsi_debug/parameters/medium_error_start").write_text("0")
        (SCSI_DEBUG / "opts").write_text("2")
        assert run("blkid", "--probe", device, check=False).returncode == 2, "blkid takes it for blank"

        pod = add_user("pod", {"fc": {"wwids": [wwid]}})
        wait_event(pod, "cannot read /dev/sd")
        (SCSI_DEBUG / "opts").write_text("0")
        assert runs_seen(pod) == 2
