# SPDX-License-Identifier: GPL-2.0-or-later
"""Clients, mounts and calls that hang hold up nothing else."""
import contextlib
import os
import signal
import socket

import pytest

import node
from node import container
from relay import relaying
from test_logs_images import stalled_pull
from test_statuses import add_pod


def test_idle_clients_keep_nobody_out():
    with contextlib.ExitStack() as stack:
        for _ in range(700):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(node.SOCKET)
        assert node.run("timeout", "60", "keelctl", "status", check=False).returncode == 0


@pytest.fixture
def hung_mount(keelet, tmp_path):
    """FUSE, with nobody to answer."""
    node.run("modprobe", "fuse")
    with open("/dev/fuse", "r+b", buffering=0) as device:
        node.run("mount", "-i", "-t", "fuse", "-o", f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0",
                 "hung", tmp_path, pass_fds=[device.fileno()])
        yield tmp_path
    node.run("umount", "--lazy", tmp_path)


def test_a_hung_mount_holds_neither_its_pod_nor_the_agent(hung_mount):
    def add(name, kind):
        return add_pod(name, container(volumeMounts=[{"name": "h", "mountPath": "/h"}]),
                       volumes=[{"name": "h", "hostPath": {"path": str(hung_mount / name), "type": kind}}])

    # At exit, LeakSanitizer would wait for ever to stop the thread that hangs.
    node.DEFAULTS.write_text(node.DEFAULTS.read_text() + "ASAN_OPTIONS=detect_leaks=0\n")
    node.restart()

    pods = add("typed", "Directory"), add("untyped", "")
    for pod in pods:
        pod.wait("the cause", lambda: f"{hung_mount / pod.name} does not answer" in pod.status["message"])
    pods[0].remove()

    node.run("systemctl", "stop", "keelet")
    assert node.unit_property("Result") == "success"
    node.restart()
    pods[1].remove()


@pytest.mark.full
def test_a_slow_stop_holds_up_no_other_container():
    with relaying() as runtime:
        runtime.connect_keelet(runtimeRequestTimeout="1h")
        runtime.holds_request = lambda call: call.method == "StopContainer"
        pod = add_pod("pair", container("slow", livenessProbe={"tcpSocket": {"port": 1}, "periodSeconds": 1}),
                      container("other"))
        runtime.wait_call("StopContainer", "pair")
        pod.wait("the other", lambda: pod.container("other")["ready"])

        # A reload has the pod check its cgroup, which is a step for the whole pod.
        node.reload()
        os.kill(pod.pid("other"), signal.SIGKILL)
        pod.wait("a restart", lambda: pod.container("other")["restartCount"] == 1)
        assert pod.container("slow")["restartCount"] == 0


@pytest.mark.full
def test_a_pull_that_makes_no_progress_is_given_up():
    node.configure(keelet={"imagePullProgressTimeout": "3s"})
    with stalled_pull("stalled") as (pod, _):
        assert "nothing has arrived for 3s" in pod.wait_waiting("ErrImagePull")["message"]
