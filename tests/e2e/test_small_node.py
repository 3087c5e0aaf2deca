# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl small-node, and what the pods that share a shim do to each other."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

import node
from conftest import remove_all_pods
from runtime import RUNTIME

pytestmark = [pytest.mark.containerd, pytest.mark.full]

GROUP = "io.containerd.runc.v2.group"
RUNTIME_TABLE = 'plugins."io.containerd.cri.v1.runtime"'
# As in Debian's own file, it has no handler.
PLAIN_CONFIG = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/sandbox:1"
  cni.bin_dir = "/usr/lib/cni"
"""


def shim_of(pod):
    return int(node.read(f"/proc/{pod.pid()}", "stat").rpartition(")")[2].split()[1])


def finding():
    findings = json.loads(node.run("keelctl", "doctor", "-o", "json", check=False).stdout)["findings"]
    return next(finding for finding in findings if finding["check"] == "shims")


def restart_runtime_with(text):
    RUNTIME.config.write_text(text)
    node.run("systemctl", "reset-failed", "containerd")
    node.run("systemctl", "restart", "containerd")
    node.wait_for("containerd", lambda: "no containerd" not in finding()["message"])
    node.wait_until_ready()


@pytest.fixture
def original(keelet):
    text = RUNTIME.config.read_text()
    yield text
    remove_all_pods()
    restart_runtime_with(text)


@pytest.fixture
def enabled(original):
    node.keelctl("small-node", "enable")
    node.wait_until_ready()


def add_pod_in(namespace, name, **annotations):
    pod, manifest = node.Pod(name), node.manifest(name)
    pod.route = f"/v1/pods/{namespace}/{name}"
    manifest["metadata"] |= {"namespace": namespace, "annotations": annotations}
    return pod.write(json.dumps(manifest))


def test_enable_and_disable(original):
    old = node.add_pod("old").wait_ready()
    pid, mode = old.pid(), RUNTIME.config.stat().st_mode
    assert "keelctl small-node enable" in finding()["message"]
    planned = node.keelctl("small-node", "enable", "--dry-run")
    assert RUNTIME.config.read_text() == original

    node.keelctl("small-node", "enable")
    assert RUNTIME.config.read_text() == planned and planned.startswith(original)
    assert RUNTIME.config.stat().st_mode == mode and os.listdir(RUNTIME.config.parent) == ["config.toml"]
    runtime = node.unit_property("MainPID", "containerd")
    node.keelctl("small-node", "enable")
    assert node.unit_property("MainPID", "containerd") == runtime

    first, second = node.add_pod("first"), node.add_pod("second")
    critical = node.add_pod("critical", priorityClassName="system-cluster-critical")
    stranger = add_pod_in("other", "stranger", **{GROUP: "default"})
    for pod in (first, second, critical, stranger):
        pod.wait_ready()
    assert old.pid() == pid and shim_of(first) == shim_of(second)
    assert len({shim_of(pod) for pod in (old, first, critical, stranger)}) == 4

    output = node.keelctl("small-node", "disable")
    assert "default/first" in output and "other/stranger" in output and "default/old" not in output
    node.wait_until_ready()
    assert shim_of(node.add_pod("later").wait_ready()) != shim_of(second)
    os.kill(first.pid(), signal.SIGKILL)
    first.wait("a restart", lambda: first.container()["restartCount"] == 1 and first.container()["ready"])
    remove_all_pods()
    node.keelctl("small-node", "disable")
    assert RUNTIME.config.read_text() == original


def test_a_pod_that_starts_during_disable_keeps_its_handler(enabled, tmp_path):
    """This systemctl starts the pod just before containerd's first restart."""
    pod = node.Pod("late")
    (tmp_path / "late").write_text(json.dumps(node.manifest("late")))
    (tmp_path / "systemctl").write_text(f"""#!/bin/sh
if mv {tmp_path}/late {pod.file}; then
    until keelctl get pods | grep -q 'late.*Running'; do sleep 0.2; done
fi
exec /bin/systemctl "$@"
""")
    (tmp_path / "systemctl").chmod(0o755)

    output = node.run("keelctl", "small-node", "disable", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).stdout
    assert "default/late" in output
    node.wait_until_ready()
    os.kill(pod.pid(), signal.SIGKILL)
    pod.wait("a restart", lambda: pod.container()["restartCount"] == 1 and pod.container()["ready"])


def test_the_built_in_handler_stays(original):
    restart_runtime_with(PLAIN_CONFIG)
    node.keelctl("small-node", "enable")
    pods = [node.add_pod("first"), node.add_pod("second"),
            node.add_pod("critical", priorityClassName="system-cluster-critical")]
    first, second, critical = [shim_of(pod.wait_ready()) for pod in pods]
    assert first == second != critical


def stats_period():
    """Only containerd 2.3 and later have this setting, which is text. Another of the same name is a number."""
    return re.findall("stats_collect_period = '(.*)'", node.run("containerd", "config", "dump").stdout)


@pytest.mark.parametrize("addition, period", [
    ("", "1h"),
    (f"[{RUNTIME_TABLE}]\n  max_container_log_line_size = 4096\n", "1h"),
    (f"[{RUNTIME_TABLE}]\n  stats_collect_period = ''\n", "1h"),
    (f"[{RUNTIME_TABLE}]\n  stats_collect_period = '5s'\n", "5s"),
    ("[plugins]\n  'io.containerd.cri.v1.runtime'.max_container_log_line_size = 4096\n", ""),
], ids=["no table", "no key", "no value", "the operator's value", "dotted keys"])
def test_statistics_are_collected_hourly(original, addition, period):
    if not stats_period():
        pytest.skip("this containerd collects no CPU statistics by itself")
    restart_runtime_with(original + addition)
    before = stats_period()

    output = node.keelctl("small-node", "enable")
    assert stats_period() == [period] and finding()["message"] == "the pods of a namespace share one"
    assert ("still collects CPU statistics" in output) == (period == "")
    assert node.keelctl("small-node", "enable", "--dry-run") == RUNTIME.config.read_text()
    node.keelctl("small-node", "disable")
    assert stats_period() == before


def test_a_later_change_of_the_default_handler_is_not_bypassed(enabled):
    host = node.add_pod("host").wait_ready()
    stranger = add_pod_in("other", "stranger", **{GROUP: "default"}).wait_ready()
    restart_runtime_with(RUNTIME.config.read_text().replace(
        "runtimes.runc]\n", "runtimes.runc]\n  privileged_without_host_devices = true\n"))
    assert finding()["verdict"] == "warning"
    first, second = node.add_pod("first"), node.add_pod("second")
    assert shim_of(first.wait_ready()) != shim_of(second.wait_ready())
    os.kill(stranger.pid(), signal.SIGKILL)
    stranger.wait("a restart", lambda: stranger.container()["restartCount"] == 1 and stranger.container()["ready"])
    assert shim_of(stranger) != shim_of(host)

    node.keelctl("small-node", "enable")
    assert finding()["verdict"] == "ok"


def test_a_file_that_containerd_does_not_read_is_put_back(original):
    drop_in = Path("/run/systemd/system/containerd.service.d/elsewhere.conf")
    drop_in.parent.mkdir(exist_ok=True)
    Path("/run/elsewhere.toml").write_text(original)
    program = os.readlink(f"/proc/{node.unit_property('MainPID', 'containerd')}/exe")
    drop_in.write_text(f"[Service]\nExecStart=\nExecStart={program} --config /run/elsewhere.toml\n")
    try:
        node.run("systemctl", "daemon-reload")
        result = node.run("keelctl", "small-node", "enable", check=False)
    finally:
        drop_in.unlink()
        node.run("systemctl", "daemon-reload")
    assert result.returncode == 1 and "check that containerd reads this file" in result.stderr
    assert RUNTIME.config.read_text() == original


def test_a_shim_that_dies_restarts_only_its_namespace(enabled):
    sharing, stranger = [node.add_pod("first"), node.add_pod("second")], add_pod_in("other", "stranger")
    pids = {pod: pod.wait_ready().pid() for pod in (*sharing, stranger)}

    os.kill(shim_of(sharing[0]), signal.SIGKILL)
    for pod in sharing:
        pod.wait("a restart", lambda: pod.container()["restartCount"] == 1 and pod.container()["ready"])
        assert not Path(f"/proc/{pids[pod]}").exists()
    assert shim_of(sharing[0]) == shim_of(sharing[1])
    assert stranger.pid() == pids[stranger]


def test_the_shim_outlives_the_pod_that_started_it(enabled):
    first = node.add_pod("first").wait_ready()
    second = node.add_pod("second").wait_ready()
    shim, pid = shim_of(first), second.pid()
    first.remove()
    node.run("systemctl", "restart", "containerd")

    third = node.add_pod("third").wait_ready()
    assert shim_of(third) == shim and second.pid() == pid
    assert node.keelctl("exec", "second", "--", "echo", "here") == "here\n"
    remove_all_pods()
    node.wait_for("the shim to exit", lambda: not Path(f"/proc/{shim}").exists())


def test_a_flood_of_one_log_costs_the_others_no_line(enabled):
    flood = node.add_pod("flood", node.container(script="exec yes $(seq -s, 100)"), terminationGracePeriodSeconds=1)
    flood.wait_ready()
    quiet = node.add_pod("quiet", node.container(script="seq 1000; exec hog idle >/dev/null", readinessProbe={
        "exec": {"command": ["true"]}, "periodSeconds": 2, "timeoutSeconds": 30})).wait_ready()

    assert shim_of(quiet) == shim_of(flood)
    assert quiet.wait_log("1000\n").split() == [str(number) for number in range(1, 1001)]
    assert flood.container()["restartCount"] == quiet.container()["restartCount"] == 0
