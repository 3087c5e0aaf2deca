# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl doctor on files, and with no runtime. What it makes of this machine's kernel is not looked at."""
import json
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def doctor(keelctl, tmp_path):
    def run(check, *argv, **settings):
        config = json.loads(Path("node.json").read_text())
        config["containerRuntimeEndpoint"] = f"unix://{tmp_path}/absent.sock"
        Path("node.json").write_text(json.dumps(config | settings))
        result = json.loads(keelctl("doctor", "-o", "json", *argv, status=1))
        assert result["ok"] is False
        return [finding for finding in result["findings"] if finding["check"] == check]
    return run


def test_a_missing_runtime_fails(doctor):
    [finding] = doctor("runtime")
    assert finding["verdict"] == "failed" and "absent.sock" in finding["message"]
    assert finding["fix"] == "check that it is running"


def test_a_pod_that_would_be_refused_is_named(doctor):
    Path("pods").mkdir()
    Path("pods/db.yaml").write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db"}, "spec": {
        "containers": [{"name": "db", "image": "db"}], "volumes": [{"name": "data", "csi": {"driver": "x"}}]}}))
    [finding] = doctor("manifests")
    assert finding["verdict"] == "warning" and finding["message"].startswith("pods/db.yaml:1: spec.volumes[0].csi")


def test_the_certificate_of_a_kubeconfig_is_read(doctor):
    subprocess.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=n -days 2 -keyout n.key -out n.crt".split(),
                   check=True, capture_output=True)
    Path("kubeconfig").write_text(json.dumps({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"client-certificate": "n.crt", "client-key": "n.key"}}]}))
    [finding] = doctor("credentials", "--kubeconfig=kubeconfig")
    assert finding["verdict"] == "ok" and "valid until" in finding["message"]

    Path("n.key").write_text("lost")
    [finding] = doctor("credentials", "--kubeconfig=kubeconfig")
    assert finding["verdict"] == "failed" and "users[0].user.client-key" in finding["message"]


def test_settings_that_share_a_fix_show_it_once(doctor, keelctl):
    assert len(doctor("config", **{"madeUp": 1, "odd\x1b[2J": 2})) == 3
    text = keelctl("doctor", status=1)
    assert text.count("does not honour") == 2 and text.count("if the node can do without") == 1
    assert "\x1b" not in text and text.splitlines()[-1].startswith("keelet would not work here")
