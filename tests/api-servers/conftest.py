# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest, which is the node of one API server after another. No controller or scheduler runs."""
import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("KEELET_CLUSTER", "api-servers")
sys.path.append(str(Path(__file__).resolve().parents[1] / "cluster"))

import kube  # noqa: E402
from host import TOP, cluster, use_cluster, wait_for  # noqa: E402
from nodes import KUBECONFIG, Node  # noqa: E402

# From the oldest that conda-forge has. The cluster stage has the newest.
VERSIONS = ["1.17.5", "1.21.2", "1.25.3", "1.29.4", "1.32.3"]


def pytest_addoption(parser):
    parser.addoption("--build", default=TOP / "build/test", help="the build directory to install keelet from")


@pytest.fixture(scope="session")
def machine(request):
    node = Node("node1", "node1", "certificate", [])
    node.guest("image", timeout=1800)
    node.boot(request.config.getoption("build"))
    yield node
    node.guest("down")


@pytest.fixture(params=VERSIONS)
def node(request, machine):
    cluster("up", KEELET_API_SERVER=request.param)
    try:
        use_cluster()
        assert f'"v{request.param}' in kube.kubectl("get", "--raw=/version")
        machine.join()
        wait_for("the Node", machine.get)
        yield machine
        print(machine.journal(f"_SYSTEMD_INVOCATION_ID={machine.invocation()}"))
    finally:
        machine.run(f"systemctl stop keelet; rm {KUBECONFIG}")
        cluster("down")
