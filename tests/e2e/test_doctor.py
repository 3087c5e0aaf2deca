# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl doctor against the real kernel, runtime and process table."""
import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

import node


def doctor(*prefix):
    """The exit status, and for each check what is not fine, as one text."""
    result = node.run(*prefix, "keelctl", "doctor", "-o", "json", check=False)
    troubles = {}
    for finding in json.loads(result.stdout)["findings"]:
        if finding["verdict"] != "ok":
            troubles[finding["check"]] = troubles.get(finding["check"], "") + "{verdict}: {message}\n".format(**finding)
    return result.returncode, troubles


def impersonate(undo, directory, name, *flags):
    """Runs a process that has this name and these flags, and does nothing."""
    program = directory / name
    program.write_text("#!/bin/sh\nsleep infinity\n")
    program.chmod(0o755)
    node.run("systemd-run", f"--unit=mock-{name}", "--service-type=exec", program, *flags)
    undo.callback(node.run, "systemctl", "stop", f"mock-{name}")


def test_a_good_node_passes():
    assert doctor() == (0, {})
    status, troubles = doctor(*node.as_nobody())
    assert status == 0 and troubles["runtime"].startswith("unknown: no permission")


def test_files_that_the_user_cannot_read_are_unknown():
    providers = Path("/etc/keelet/providers.d")
    providers.mkdir(exist_ok=True)
    for file in providers / "cloud.yaml", node.POLICY / "private.yaml":
        file.touch(mode=0o600)
    node.DEFAULTS.write_text(f"{node.DEFAULTS.read_text().strip()} --image-credential-provider-config={providers} "
                             "--image-credential-provider-bin-dir=/usr/bin\n")
    node.run("systemctl", "stop", "keelet")

    _, troubles = doctor(*node.as_nobody())
    assert troubles["providers"] == f"unknown: no permission for {providers}/cloud.yaml\n"
    assert troubles["manifests"] == f"unknown: no permission for {node.POLICY}/private.yaml\n"
    node.DEFAULTS.write_text("")


@pytest.mark.full
def test_it_reads_a_kubelets_node(tmp_path):
    (tmp_path / "pods/u1/volumes/kubernetes.io~rbd/pvc-1").mkdir(parents=True)
    (tmp_path / "logs/shop_db-0_u1").mkdir(parents=True)
    (tmp_path / "manifests").mkdir()
    (tmp_path / "manifests/web.yaml.bak").write_text(json.dumps(node.manifest("web")))
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps(json.loads(node.CONFIG.read_text()) | {
        "cgroupDriver": "cgroupfs", "podLogsDir": f"{tmp_path}/logs", "madeUp": 1,
        "staticPodPath": str(tmp_path / "manifests")}))
    node.run("systemctl", "stop", "keelet")

    with ExitStack() as undo:
        undo.callback(node.DEFAULTS.write_text, node.DEFAULTS.read_text())
        node.DEFAULTS.write_text("")
        bridge = Path("/usr/lib/cni/bridge")
        undo.callback(shutil.move, shutil.move(bridge, tmp_path), bridge)
        impersonate(undo, tmp_path, "earlyoom")
        impersonate(undo, tmp_path, "kubelet", "--config", config, f"--root-dir={tmp_path}",
                    f"--kubeconfig={tmp_path}/kubelet.conf", "--cpu-cfs-quota-period=10ms",
                    f"--image-credential-provider-config={tmp_path}/providers.yaml",
                    f"--image-credential-provider-bin-dir={tmp_path}")
        status, troubles = doctor()

    expected = {
        "oom-daemon": "warning: earlyoom is running",
        "driver": "warning: cgroupDriver is cgroupfs, but keelet follows the runtime",
        "cni": '/usr/lib/cni has no plugin "bridge"',
        "flags": "warning: taken from the kubelet",
        "config": "failed: --cpu-cfs-quota-period: keelet does not have",
        "credentials": f"failed: {tmp_path}/kubelet.conf",
        "pods": "unknown: cannot list this node's pods",
        "providers": f"failed: {tmp_path}/providers.yaml",
        "manifests": "web.yaml.bak: the kubelet runs pod default/web-node1",
        "volumes": "failed: pod shop/db-0 has the rbd volume pvc-1",
    }
    assert status == 1 and troubles.keys() == expected.keys()
    for check, words in expected.items():
        assert words in troubles[check]
