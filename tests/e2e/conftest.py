# SPDX-License-Identifier: GPL-2.0-or-later
"""Every test starts from a running keelet with no pods, the example policy and an empty configuration."""
import shutil
import time
from pathlib import Path

import pytest

import node
from runtime import RUNTIME


def pytest_configure(config):
    if not Path("/opt/images/workload.tar").exists():
        pytest.exit("These tests take over the machine that they run on. Run them with tools/test.", 2)
    config.addinivalue_line("markers", "smoke: also runs on the newer kernels")
    config.addinivalue_line("markers", "full: runs only with --full, which keeps the rest within half an hour")
    config.addinivalue_line("markers", "soak: takes so long that it has a stage of its own")
    config.addinivalue_line("markers", "cgroup_v1: runs only in a guest that was booted with cgroup v1")
    config.addinivalue_line("markers", "containerd: needs its shim, or a sandbox that has a process")


def pytest_runtest_setup(item):
    if item.get_closest_marker("containerd") and RUNTIME.name != "containerd":
        pytest.skip("needs containerd")


def remove_all_pods():
    for path in node.MANIFESTS.iterdir():
        path.unlink()
    node.wait_for("all pods to be gone", lambda: node.get("/v1/pods")["items"] == [])


@pytest.fixture(autouse=True)
def keelet(request):
    if request.node.get_closest_marker("cgroup_v1"):
        yield
        return

    arguments = f"KEELET_ARGS=--config={node.CONFIG}\n"
    for path in node.POLICY.iterdir():
        path.unlink()
    shutil.copy(node.EXAMPLES / "policy.yaml", node.POLICY)

    config_before = node.CONFIG.exists() and node.CONFIG.read_text()
    node.write_config()
    if node.DEFAULTS.read_text() != arguments or node.CONFIG.read_text() != config_before:
        node.DEFAULTS.write_text(arguments)
        node.run("systemctl", "restart", "keelet")
    node.wait_until_ready()
    remove_all_pods()
    began = f"--since=@{time.time():.6f}"

    yield

    print(node.run("journalctl", "--unit=keelet", began, "--output=short-precise").stdout)
    node.run("systemctl", "start", RUNTIME.unit, "keelet")
    node.wait_until_ready()
    remove_all_pods()
    assert node.journal(began, "--grep", "Main process exited.*status=(?!9/KILL|0/|78/)") == []


def set_runtime_driver(driver):
    text, settings = RUNTIME.config.read_text(), RUNTIME.driver_settings
    old = settings["cgroupfs" if driver == "systemd" else "systemd"]
    if old in text:
        RUNTIME.config.write_text(text.replace(old, settings[driver]))
        node.run("systemctl", "restart", RUNTIME.unit)
    node.wait_for(f"the {driver} driver", lambda: node.status()["cgroups"]["driver"] == driver)
    node.wait_until_ready()


@pytest.fixture
def switch_driver(keelet):
    """keelet is told nothing: it follows the runtime."""
    yield set_runtime_driver
    remove_all_pods()
    set_runtime_driver("systemd")


@pytest.fixture(params=["systemd", pytest.param("cgroupfs", marks=pytest.mark.full)])
def driver(request, switch_driver):
    switch_driver(request.param)
    return request.param
