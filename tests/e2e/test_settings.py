# SPDX-License-Identifier: GPL-2.0-or-later
"""The settings that installers use and that act on the host: ports, sysctls and cgroups."""
import socket
import ssl
from pathlib import Path

import pytest

import node
from node import CGROUPS, MIB, read, run
from test_server import status_of


def cipher_chosen(offered):
    """In TLS 1.2, or None if the handshake fails."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode, context.maximum_version = False, ssl.CERT_NONE, ssl.TLSVersion.TLSv1_2
    context.set_ciphers(offered)
    try:
        with context.wrap_socket(socket.create_connection(("127.0.0.1", 10250))) as connection:
            return connection.cipher()[0]
    except (ssl.SSLError, ConnectionResetError):
        return None


def test_the_read_only_port_and_cipher_suites():
    node.configure(enableServer=True, address="127.0.0.1", readOnlyPort=10255, tlsCipherSuites=[
        "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"])

    routes = {"pods": "200", "metrics/resource": "200", "configz": "404", "containerLogs/default/a/b": "404"}
    assert {route: status_of(f"http://127.0.0.1:10255/{route}") for route in routes} == routes
    assert status_of("https://127.0.0.1:10250/pods") == "401"
    assert "AES256-GCM" in cipher_chosen("ALL")
    assert cipher_chosen("ALL:!AES256") is None


def test_the_kernels_settings_are_applied_unless_protected():
    overcommit = Path("/proc/sys/vm/overcommit_memory")
    overcommit.write_text("0")
    node.write_config(protectKernelDefaults=True)
    assert run("systemctl", "restart", "keelet", check=False).returncode != 0
    node.wait_for("the cause", lambda: node.journal("--grep", "vm.overcommit_memory is 0; set it to 1"))
    assert overcommit.read_text() == "0\n"

    node.write_config()
    node.restart()
    assert overcommit.read_text() == "1\n"


@pytest.mark.full
@pytest.mark.parametrize("driver, path", [
    ("systemd", "/reserved.slice"), ("cgroupfs", "/reserved.slice"),
    # The systemd driver takes every name for a slice, as the kubelet's does.
    ("cgroupfs", "/reserved.slice/reserved.service")], indirect=["driver"])
def test_a_reservation_is_enforced(driver, path):
    run("systemd-run", "--unit=reserved", "--slice=reserved.slice", "--property=Delegate=yes", "sleep", "infinity")
    cgroup = CGROUPS / path[1:]
    try:
        node.configure(kubeReserved={"cpu": "1", "memory": "200Mi", "pid": "77"}, kubeReservedCgroup=path,
                       systemReserved={"cpu": "100m"}, systemReservedCgroup="/absent",
                       enforceNodeAllocatable=["pods", "kube-reserved", "system-reserved"])
        node.wait_for("the limits", lambda: read(cgroup, "pids.max") == "77")
        node.wait_for("the warning", lambda: node.journal("--grep", "there is no cgroup /absent"))
        if driver == "systemd":
            run("systemctl", "daemon-reload")
        assert [read(cgroup, file) for file in ("cpu.weight", "memory.max")] == ["39", str(200 * MIB)]
    finally:
        run("systemctl", "stop", "reserved.slice")
        run("systemctl", "revert", "reserved.slice")


@pytest.mark.full
def test_a_pod_moves_to_another_cgroup_root_with_its_data(driver):
    main = node.container(resources={"limits": {"memory": "50Mi"}},
                          volumeMounts=[{"name": "data", "mountPath": "/data"}])
    pod = node.add_pod("mover", main, volumes=[{"name": "data", "emptyDir": {}}]).wait_ready()
    old, uid = pod.cgroup, pod.uid
    (pod.volume() / "file").write_text("kept")

    if driver == "cgroupfs":
        (CGROUPS / "my-root").mkdir(exist_ok=True)
    node.write_config(cgroupRoot="/my-root")
    node.restart()
    tree = CGROUPS / {"systemd": "my_root.slice/my_root-kubepods.slice", "cgroupfs": "my-root/kubepods"}[driver]
    pod.wait("the new cgroup", lambda: tree in pod.cgroup.parents and pod.container()["restartCount"] == 1)

    assert pod.wait_ready().pid() in node.pids_below(tree) and not old.exists()
    assert (read(pod.cgroup, "memory.max"), read(pod.volume(), "file"), pod.uid) == (str(50 * MIB), "kept", uid)

    runaway = node.add_pod("runaway", node.container(script="exec hog hold 4000"), priority=0)
    runaway.wait("its eviction", lambda: runaway.status["reason"] == "Evicted")
