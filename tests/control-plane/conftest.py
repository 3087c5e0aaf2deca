# SPDX-License-Identifier: GPL-2.0-or-later
"""Two guests, on which kubeadm sets up a control plane. The tests are the steps of that cluster's life, in order.

With --keep, the guests stay up afterwards, and a later run can go on with them.
"""
import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("KEELET_CLUSTER", "control-plane")
# An API server takes minutes to start under emulation.
os.environ.setdefault("KEELET_PATIENCE", "600")
sys.path.append(str(Path(__file__).resolve().parents[1] / "cluster"))

import machines  # noqa: E402
from host import TOP, cluster  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--build", default=TOP / "build/test", help="the build directory to install keelet from")
    parser.addoption("--keep", action="store_true", help="leave the guests running")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    for machine in machines.ALL:
        if report.failed and machine.is_up():
            report.sections.append((f"{machine.name}'s journal", machine.journal("--lines=150")))


@pytest.fixture(scope="session", autouse=True)
def tools(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("kubectl")
    cluster("programs")
    os.environ.update(PATH=cluster("path").strip(), KUBECONFIG=str(directory / "admin.conf"),
                      KUBECACHEDIR=str(directory))
    yield
    if not request.config.getoption("keep"):
        for machine in machines.ALL:
            machine.guest("down")


@pytest.fixture(scope="session")
def first(request):
    return machines.FIRST.prepared(request.config.getoption("build"))


@pytest.fixture(scope="session")
def second(request):
    return machines.SECOND.prepared(request.config.getoption("build"))
