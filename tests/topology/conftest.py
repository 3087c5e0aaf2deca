# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest with two NUMA nodes of two cores and two threads each, as the node of a real control plane."""
import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("KEELET_CLUSTER", "topology")
sys.path.append(str(Path(__file__).resolve().parents[1] / "cluster"))

from host import TOP, cluster, use_cluster  # noqa: E402
from nodes import Node  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--build", default=TOP / "build/test", help="the build directory to install keelet from")


@pytest.fixture(scope="session")
def node(request):
    """It has both agents, and neither runs."""
    node = Node("node1", "node1", "certificate", [])
    cluster("up")
    try:
        use_cluster()
        node.guest("up", timeout=1800, KEELET_GUEST_NUMA="1", KEELET_GUEST_CPUS="8", KEELET_GUEST_MEMORY="3072",
                   KEELET_GUEST_CMDLINE="hugepages=32")
        node.boot(request.config.getoption("build"))
        node.guest("put", *[TOP / f"tests/e2e/{name}.py" for name in ("drivers", "pod_resources", "wire")], "/root")
        node.join()
        node.hand_to_kubelet()
        node.run("systemctl stop kubelet")
        yield node
    finally:
        node.guest("down")
        cluster("down")
