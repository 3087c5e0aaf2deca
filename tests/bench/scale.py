# SPDX-License-Identifier: GPL-2.0-or-later
"""What 110 and 1,100 running pods cost, on fake_runtime.py. Runs in the guest, beside tests/e2e/node.py."""
import json
import statistics
import time
from pathlib import Path

import gauge
import node

SIZES = (110, 1100)
RANKINGS = 15
SOCKET = "/run/fake-runtime.sock"


def start_afresh():
    node.run("sh", "-c", """systemctl stop keelet fake-runtime
        for pod in /sys/fs/cgroup/kubepods/*/pod*; do echo 1 >$pod/cgroup.kill; done
        rm -rf /var/lib/keelet/* /run/keelet/* /var/lib/kubelet/pods /var/log/pods /etc/kubernetes/manifests/*""")
    node.wait_for("the cgroups to go", lambda: not node.run(
        "sh", "-c", "find /sys/fs/cgroup/kubepods/*/pod* -depth -type d -delete; ls -d /sys/fs/cgroup/kubepods/*/pod*",
        check=False).stdout)
    node.run("systemd-run", "--collect", "--unit=fake-runtime", "python3", Path("fake_runtime.py").resolve(), SOCKET)
    node.restart()


def cpu_of(action):
    before = gauge.cpu_seconds("keelet")
    action()
    return gauge.cpu_seconds("keelet") - before


def run_pods(count):
    """Watches the disk, since asking the agent would cost it time."""
    staging = node.MANIFESTS.with_name("staging")
    staging.mkdir()
    for number in range(count):
        (staging / f"{number}.yaml").write_text(json.dumps(node.manifest(f"pod{number}")))
    staging.replace(node.MANIFESTS)
    deadline = time.monotonic() + 1200
    while len(list(Path("/var/log/containers").glob("*.log"))) < count:
        assert time.monotonic() < deadline, node.keelctl("status")
        time.sleep(2)


def measure(count):
    node.run("sh", "-c", "rm -f /var/log/containers/*")
    start_afresh()
    memory = gauge.memory("keelet")["anonymous"]
    start = cpu_of(lambda: run_pods(count))
    time.sleep(5)
    memory = gauge.memory("keelet")["anonymous"] - memory
    assert node.status()["pods"] == {"Running": count}
    assert len(node.get("/v1/rank")["items"]) == count
    return {"CPU to start a pod, ms": 1000 * start / count, "memory a pod, KiB": 1024 * memory / count,
            "CPU for one ranking, ms": 1000 * statistics.median(cpu_of(lambda: node.request("/v1/rank"))
                                                                for _ in range(RANKINGS))}


def main():
    node.write_config(containerRuntimeEndpoint=f"unix://{SOCKET}", maxPods=max(SIZES))
    node.DEFAULTS.write_text(f"KEELET_ARGS=--config={node.CONFIG}\n")
    few, many = map(measure, SIZES)
    for figure in few:
        print(f"scale  {figure:24} 110: {few[figure]:.1f}  1,100: {many[figure]:.1f}  "
              f"ratio {many[figure] / few[figure]:.2f}")


main()
