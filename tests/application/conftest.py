# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest without a cluster, on the pod network that keelet gives it. The tests are the steps of one application's
life, in order."""
import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("KEELET_CLUSTER", "application")
sys.path.append(str(Path(__file__).resolve().parents[1] / "cluster"))

from host import TOP, cluster  # noqa: E402
from nodes import Node  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--build", default=TOP / "build/test", help="the build directory to install keelet from")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and (node := item.funcargs.get("node")):
        report.sections.append(("journal", node.journal("--lines=100")))


@pytest.fixture(scope="session")
def node(request):
    node = Node("node1", "node1", "certificate", [])
    try:
        node.guest("up", timeout=1800)
        node.boot(request.config.getoption("build"))
        node.guest("put", TOP / "tests/application/shop.yaml", TOP / "tests/application/stream.py", "/root")
        node.run("mv /etc/cni/net.d/* /root && sed -i 's/cni.conf_template/#&/' /etc/containerd/config.toml && "
                 "systemctl restart containerd && systemctl enable --now keelet && sync")
        yield node
    finally:
        node.guest("down")
        cluster("down")
