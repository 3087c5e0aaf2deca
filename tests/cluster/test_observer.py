# SPDX-License-Identifier: GPL-2.0-or-later
"""keelet --observe beside the real kubelet."""
import json

import pytest

import kube
from host import cluster, wait_for
from nodes import CONFIG, MIB, node2

pytestmark = [pytest.mark.full, pytest.mark.keelet, pytest.mark.disruptive]


@pytest.fixture
def kubelet():
    cluster("programs", KEELET_AGENT="kubelet")
    node2.systemctl("stop")
    cluster("join", node2.name, node2.proof, f"--config={CONFIG}", KEELET_AGENT="kubelet", **node2.environment)
    yield
    node2.run("systemctl stop keelet-observe kubelet")
    node2.join()
    node2.wait_schedulable()


def observed(*argv):
    return json.loads(node2.run(f"keelctl --socket /run/keelet-observe/control.sock -o json {' '.join(argv)}"))


def holder(script, request):
    return kube.container(script, resources={"requests": {"memory": request}})


def test_the_observer_names_the_leaker_and_touches_nothing(ns, static_pods, kubelet):
    room = kube.kibibytes(node2.get()["status"]["allocatable"]["memory"]) // 1024
    static = node2.add_static_pod(ns, "static")
    steady = ns.add_pod("steady", holder(f"exec hog hold {room - 70}", "50Mi"), on=node2)
    steady.wait("it to fill", lambda: "holding" in node2.log(steady))
    static.wait_ready()

    node2.run(f"mkdir /var/log/pods/{ns.name}_{static.name}_0.bak; systemctl start keelet-observe")
    wait_for("both pods", lambda: {"steady", static.name} <= {pod["name"] for pod in observed("top")["pods"]})
    pid = node2.run("systemctl show --value --property=MainPID keelet-observe").strip()
    leaker = ns.add_pod("leaker", holder("exec hog grow 3", "10Mi"), on=node2).wait_ready()

    record = wait_for("a decision", lambda: observed("why", "-n", ns.name, "leaker")["decision"])
    assert record["observed"]
    assert [(pod["name"], pod.get("grower")) for pod in record["pods"] if pod.get("victim")] == [("leaker", True)]
    assert "leaker would have been evicted because it is growing faster" in \
        node2.run(f"keelctl why -n {ns.name} leaker")

    advised = {item["name"]: item for item in observed("advise", "-n", ns.name, "--min-watched=1s")["items"]}
    assert room - 70 <= advised["steady"]["peakBytes"] // MIB < advised["steady"]["advice"]["requestBytes"] // MIB
    assert advised["leaker"]["evictions"] == 0

    # The kubelet has its own way.
    assert steady.wait_phase("Failed")["reason"] == "Evicted"
    assert leaker.is_running() and leaker.container["restartCount"] == 0
    assert observed("status")["memory"]["evictions"] == 0

    modes = node2.run(f"find /proc/{pid}/fd -lname '/*' -perm -u+w -printf '%l\\n'").splitlines()
    assert [path for path in modes if not path.startswith(("/run/keelet-observe/", "/dev/null", "/memfd:"))] == []
    assert node2.run(f"findmnt --task {pid} --noheadings --output OPTIONS /sys/fs/cgroup").startswith("ro,")
    assert node2.run(f"ls /run/keelet/evicted | grep -c {leaker.uid} || true").strip() == "0"
    leaker.delete()
