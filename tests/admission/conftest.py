# SPDX-License-Identifier: GPL-2.0-or-later
"""A real control plane with no nodes. $KEELET_SEED gives other pods and policies."""
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from server import Server

TOP = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--build", default=TOP / "build/test", help="the build directory that has keelctl")
    parser.addoption("--full", action="store_true", help="compare many more pods")


def cluster(verb):
    return subprocess.run([TOP / "tools/cluster", verb], check=True, text=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="session")
def server():
    os.environ.setdefault("KEELET_CLUSTER", "admission")
    cluster("up")
    try:
        os.environ.update(setting.split("=", 1) for setting in shlex.split(cluster("env"))[1:])
        yield Server()
    finally:
        cluster("down")


@pytest.fixture
def keelctl(request, tmp_path):
    """Runs it on the given text, with an empty policy directory."""
    program = Path(request.config.getoption("build")) / "keelctl"

    def run(verb, text):
        result = subprocess.run([program, verb, "-o", "json", "--policy", tmp_path, "-"], input=text, text=True,
                                capture_output=True, timeout=60)
        assert result.returncode in (0, 1), result
        return result
    return run
