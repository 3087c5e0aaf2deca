# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl check and explain, with no daemon and no privilege."""
import json
import tempfile
from pathlib import Path

import pytest

import node

KATA_CLASS = """\
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: kata-fc}
handler: kata-fc
overhead:
  podFixed: {memory: 120Mi, cpu: 250m}
"""

KATA_POD = """\
apiVersion: v1
kind: Pod
metadata: {name: test-pod}
spec:
  runtimeClassName: kata-fc
  containers:
    - name: busybox-ctr
      image: busybox:1.28
      resources: {limits: {cpu: 500m, memory: 100Mi}}
    - name: nginx-ctr
      image: nginx
      resources: {limits: {cpu: 1500m, memory: 100Mi}}
"""


@pytest.fixture
def keelctl():
    node.run("systemctl", "stop", "keelet")
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        (home / "policy").mkdir()
        (home / "policy/kata.yaml").write_text(KATA_CLASS)
        (home / "pod.yaml").write_text(KATA_POD)
        (home / "both.yaml").write_text(KATA_POD + "---\n" + KATA_CLASS)
        (home / "typo.yaml").write_text(KATA_POD.replace("image: nginx", "imgae: nginx"))
        yield lambda *argv: node.run(*node.as_nobody(), "keelctl", *argv, check=False, cwd=home)


def test_explain_gives_the_figures_of_the_kubernetes_documentation(keelctl):
    result = keelctl("explain", "-o", "json", "--policy", "policy", "pod.yaml")
    explanation = json.loads(result.stdout)
    expected = {"name": "test-pod", "qosClass": "Guaranteed", "priority": 0, "runtimeHandler": "kata-fc",
                "cgroup": {"cpu.weight": "88", "cpu.max": "225000 100000", "memory.max": "335544320",
                           "memory.low": "335544320"}}

    assert result.returncode == 0
    assert {key: explanation[key] for key in expected} == expected
    assert [(c["name"], c["oomScoreAdj"]) for c in explanation["containers"]] == [("busybox-ctr", -997),
                                                                                  ("nginx-ctr", -997)]
    assert keelctl("explain", "-o", "json", "both.yaml").stdout == result.stdout


def test_exit_statuses_and_messages(keelctl):
    for argv, status, text in [
        (["check", "pod.yaml", "policy"], 0, "ok: pod.yaml"),
        (["check", "pod.yaml"], 1, 'pod.yaml:5: spec.runtimeClassName: RuntimeClass "kata-fc" not found'),
        (["explain", "pod.yaml"], 1, 'RuntimeClass "kata-fc" not found'),
        (["check", "typo.yaml"], 1, 'typo.yaml:11: spec.containers[1].imgae: unknown field; did you mean "image"?'),
        (["check", "-o", "json", "typo.yaml"], 1, '"line": 11'),
        (["check", "absent.yaml"], 1, "absent.yaml: No such file"),
        (["explain", "policy/kata.yaml"], 1, "holds no Pod"),
        (["explain", "--node-memory", "0", "both.yaml"], 2, "--node-memory takes an amount"),
        (["explain"], 2, "usage: keelctl explain FILE"),
        (["get", "ingresses"], 2, 'unknown kind "ingresses"'),
        (["rank", "--follow"], 2, "rank has no option --follow"),
        (["status"], 1, "keelet is not listening"),
    ]:
        result = keelctl(*argv)
        assert (result.returncode, text in result.stdout + result.stderr) == (status, True), result
