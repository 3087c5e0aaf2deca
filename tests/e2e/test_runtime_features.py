# SPDX-License-Identifier: GPL-2.0-or-later
"""Fields that only newer runtimes have. Each pod runs as it asks, or is rejected by name."""
from pathlib import Path

import pytest

import node
from node import IMAGE, add_pod, add_runtime_class, container
from runtime import RUNTIME, words

POOL_START = 0x70000000


def is_rejected(pod, feature, containerd):
    """Checks the rejection too. "containerd" is its first version with the feature."""
    version = RUNTIME.name == "containerd" and words("containerd", "--version")[2].lstrip("v").split(".")[:2]
    if not version or tuple(map(int, version)) >= containerd:
        return False
    assert pod.wait_phase("Failed").status["reason"] == "PodFeatureUnsupported"
    assert feature in pod.status["message"]
    assert node.traces_of(pod.uid) == []
    return True


def host_uid(pod):
    return Path(f"/proc/{pod.pid()}").stat().st_uid


def add_confined(name):
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("data", "info")]
    script = "id -u; cat /info/name; echo; touch /data/file; stat -c %u /etc/hosts; echo end; exec hog idle"
    info = {"items": [{"path": "name", "mode": 0o600, "fieldRef": {"fieldPath": "metadata.namespace"}}]}
    return add_pod(name, container(script=script, volumeMounts=mounts), hostUsers=False, runtimeClassName="crun",
                   volumes=[{"name": "data"}, {"name": "info", "downwardAPI": info}])


def test_a_user_namespace():
    add_runtime_class("crun", "crun")
    first = add_confined("first")
    if is_rejected(first, "user namespaces", (2, 0)):
        return
    assert first.wait_ready().wait_log("end").split()[:3] == ["0", "default", "0"]
    second = add_confined("second").wait_ready()
    assert (host_uid(first), host_uid(second)) == (POOL_START, POOL_START + 65536)
    assert (first.volume() / "file").stat().st_uid == 0

    # The lower range is free now, and the second pod must keep its own in a new sandbox.
    first.remove()
    cgroup = second.cgroup
    node.run("systemctl", "stop", "keelet")
    (cgroup / "cgroup.kill").write_text("1")
    node.restart()
    second.wait("its restart", lambda: second.container()["restartCount"] == 1)
    assert host_uid(second.wait_ready()) == POOL_START + 65536
    assert host_uid(add_confined("third").wait_ready()) == POOL_START


@pytest.mark.parametrize("mount, path, containerd", [({}, "bin/sh", (2, 1)), ({"subPath": "bin"}, "sh", (2, 2))])
def test_an_image_volume(mount, path, containerd):
    script = f"ls /image/{path}; touch /image/new; echo end; exec hog idle"
    pod = add_pod("reader", container(script=script, volumeMounts=[{"name": "v", "mountPath": "/image"} | mount]),
                  volumes=[{"name": "v", "image": {"reference": IMAGE}}], hostNetwork=True)
    if not is_rejected(pod, "image volume", containerd):
        log = pod.wait_log("end")
        assert f"/image/{path}" in log.splitlines() and "Read-only file system" in log


def test_a_stop_signal():
    script = "trap 'exit 3' USR1; trap 'exit 4' TERM; echo trapped; sleep 999 & wait"
    probe = {"exec": {"command": ["sh", "-c", "! test -e /data/stop"]}, "periodSeconds": 1, "failureThreshold": 1,
             "timeoutSeconds": 60}
    pod = add_pod("signalled", container(script=script, lifecycle={"stopSignal": "SIGUSR1"}, livenessProbe=probe,
                                         volumeMounts=[{"name": "data", "mountPath": "/data"}]),
                  volumes=[{"name": "data"}], os={"name": "linux"}, restartPolicy="Never", hostNetwork=True)
    if not is_rejected(pod, "stopSignal", (2, 3)):
        pod.wait_log("trapped")
        (pod.volume() / "stop").touch()
        assert pod.wait_phase("Failed").container()["state"]["terminated"]["exitCode"] == 3
