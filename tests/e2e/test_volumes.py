# SPDX-License-Identifier: GPL-2.0-or-later
"""What a comparison with the kubelet cannot show: restarts, silent servers, and mounts that are not keelet's."""
import contextlib
import os
import select
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

import node
from node import add_pod, container

PODS = Path("/var/lib/kubelet/pods")
EXPORT = Path("/srv/nfs")
SERVER = "127.0.0.1"
IDLE = "trap exit TERM; while :; do sleep 1 & wait; done"

# Less than the 60 s after which keelet gives up on a mount, so nothing that waited for that passes.
PROMPTLY = 50


def mount(volume, path=None, **fields):
    return {"name": volume, "mountPath": path or f"/{volume}"} | fields


def nfs(path, name="data", **fields):
    return {"name": name, "nfs": {"server": SERVER, "path": str(path)} | fields}


def mounts_of(uid):
    """The id of each mount in the pod's directory. It asks nothing of any file system."""
    rows = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    return sorted((str(Path(row[4]).relative_to(PODS / uid)), row[0]) for row in rows if f"{PODS / uid}/" in row[4])


def end_run(pod):
    os.kill(pod.pid(), signal.SIGKILL)


@contextlib.contextmanager
def promptly():
    began = time.monotonic()
    yield
    assert time.monotonic() - began < PROMPTLY


@pytest.fixture
def share(keelet, tmp_path):
    """An exported directory that holds one file."""
    directory = EXPORT / tmp_path.name
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    (directory / "file").write_text("remote\n")
    Path("/etc/exports").write_text(f"{EXPORT} {SERVER}(rw,no_root_squash,no_subtree_check,fsid=1)\n")
    node.run("systemctl", "restart", "nfs-server")
    return directory


@contextlib.contextmanager
def silent_server():
    """Takes the server's place, and answers nothing. Afterwards the real one lets what hangs come to an end."""
    node.run("systemctl", "stop", "nfs-server")
    try:
        with node.wait_for("the server's port", lambda: socket.create_server((SERVER, 2049))) as listener:
            yield listener
    finally:
        node.run("systemctl", "start", "nfs-server")


@pytest.mark.full
def test_nfs_is_read_written_and_left_as_it_is(share):
    script = f"cat /data/file; echo written >/data/new; touch /view/no || echo refused; {IDLE}"
    pod = add_pod("nfs", container(script=script, volumeMounts=[mount("data"), mount("view")]),
                  volumes=[nfs(share), nfs(share, "view", readOnly=True)])
    assert "remote" in pod.wait_log("refused")
    uid = pod.uid

    pod.remove()
    assert node.traces_of(uid) == []
    assert {path.name: path.read_text() for path in share.iterdir()} == {"file": "remote\n", "new": "written\n"}


@pytest.mark.full
def test_a_server_that_is_silent_from_the_start_holds_up_nothing(share):
    with silent_server() as listener:
        stuck = add_pod("stuck", container(volumeMounts=[mount("data")]), volumes=[nfs(share)])
        stuck.wait("a call on the server", lambda: select.select([listener], [], [], 0)[0])
        uid = stuck.uid

        with promptly():
            add_pod("other", container(volumeMounts=[mount("data")]),
                    volumes=[{"name": "data", "emptyDir": {"medium": "Memory"}}]).wait_ready()
            assert stuck.status["phase"] == "Pending"
            stuck.remove()
        assert mounts_of(uid) == [] and not (PODS / uid).exists()


@pytest.mark.full
def test_a_server_that_falls_silent_holds_up_nothing(share):
    mounts = [mount("data"), mount("data", "/part", subPath="part")]
    pod = add_pod("nfs", container(script=IDLE, volumeMounts=mounts), volumes=[nfs(share)]).wait_ready()
    uid = pod.uid

    with silent_server():
        with promptly():
            add_pod("other").wait_ready()
        with promptly():
            pod.remove()
        assert mounts_of(uid) == [] and not (PODS / uid).exists()
    assert node.read(share, "file") == "remote"


def test_a_restart_leaves_mounts_and_files(share):
    places = ["/memory", "/memory-part", "/data", "/data-part"]
    mounts = [mount("memory"), mount("memory", "/memory-part", subPath="part"),
              mount("data"), mount("data", "/data-part", subPath="part")]
    script = f"for d in {' '.join(places)}; do echo run >>$d/runs; echo $d $(cat $d/runs); done; echo done; {IDLE}"
    pod = add_pod("kept", container(script=script, volumeMounts=mounts),
                  volumes=[{"name": "memory", "emptyDir": {"medium": "Memory"}}, nfs(share)])
    pod.wait_ready().wait_log("done")
    before, first = mounts_of(pod.uid), pod.container_id()
    assert len(before) == len(places)

    node.restart()
    assert pod.wait_ready().container_id() == first
    assert mounts_of(pod.uid) == before

    # The next run shows that keelet has been through its volumes, and what is in them since.
    end_run(pod)
    pod.wait("the next run", lambda: pod.container_id() != first)
    assert pod.wait_ready().wait_log("done").splitlines() == [f"{place} run run" for place in places] + ["done"]
    assert {entry for entry in before if entry[0].startswith("volumes/")} <= set(mounts_of(pod.uid))
    assert len(mounts_of(pod.uid)) == len(places)


@pytest.mark.parametrize("place", ["kubernetes.io~empty-dir/data/inner", "kubernetes.io~rbd/disk",
                                   "kubernetes.io~csi/disk/mount"])
@pytest.mark.full
def test_an_unknown_mount_stops_the_removal(place, tmp_path):
    pod = add_pod("host", container(script=f"echo own >/data/file; echo done; {IDLE}", volumeMounts=[mount("data")]),
                  volumes=[{"name": "data", "emptyDir": {}}])
    pod.wait_log("done")
    uid = pod.uid
    volumes = PODS / uid / "volumes"
    target = volumes / place
    target.mkdir(parents=True)
    (tmp_path / "file").write_text("foreign")

    node.run("mount", "--bind", tmp_path, target)
    try:
        pod.file.unlink()
        pod.wait("the refusal", lambda: node.journal("--grep", f"{target} is (still )?mounted"))
        assert node.read(target, "file") == "foreign"
        # A CSI driver may be slow to unmount, so the pod's other volumes do not wait for it.
        assert "csi" in place or node.read(volumes / "kubernetes.io~empty-dir/data", "file") == "own"
    finally:
        node.run("umount", target, check=False)

    pod.wait("it to be gone", lambda: node.request(pod.route)[0] == 404)
    assert node.traces_of(uid) == []
    assert node.read(tmp_path, "file") == "foreign"


def test_a_subpath_is_looked_up_for_each_run(tmp_path):
    volume = tmp_path / "volume"
    for directory in volume / "first", volume / "second", tmp_path / "outside":
        directory.mkdir(parents=True)
        (directory / "file").write_text(f"{directory.name}\n")

    def point_at(target):
        (volume / "link").unlink(missing_ok=True)
        (volume / "link").symlink_to(target)

    point_at("first")
    pod = add_pod("swap", container(script=f"cat /data/file; {IDLE}", volumeMounts=[mount("data", subPath="link")]),
                  volumes=[{"name": "data", "hostPath": {"path": str(volume)}}])
    pod.wait_ready().wait_log("first")

    point_at(tmp_path / "outside")
    assert node.read(f"/proc/{pod.pid()}/root/data", "file") == "first"
    end_run(pod)
    assert "leads outside the volume" in pod.wait_waiting("CreateContainerConfigError")["message"]
    assert pod.container()["restartCount"] == 0

    point_at("second")
    pod.wait_log("second")
