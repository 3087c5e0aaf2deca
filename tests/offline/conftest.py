# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl on files alone, with no daemon."""
import json
import subprocess
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--build", default=TOP / "build/sanitized", help="the build directory that has keelctl")
    parser.addoption("--plain-build", default=TOP / "build/test", help="one without sanitizers, for memory caps")


@pytest.fixture
def keelctl(request, tmp_path, monkeypatch):
    """In a directory of its own. Unless told otherwise, pods/ and policy/ there stand for the node's."""
    program = Path(request.config.getoption("build")).resolve() / "keelctl"
    monkeypatch.chdir(tmp_path)
    Path("node.json").write_text(json.dumps({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "staticPodPath": str(tmp_path / "pods"), "keelet": {"policyDirectory": str(tmp_path / "policy")}}))

    def run(verb, *argv, status=0, stdin=None):
        """Returns both streams."""
        result = subprocess.run([program, verb, "--config=node.json", *argv], input=stdin, text=True, timeout=60,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert (result.returncode, "Sanitizer" in result.stdout) == (status, False), result.stdout
        return result.stdout.replace(f"{tmp_path}/", "")
    return run
