# SPDX-License-Identifier: GPL-2.0-or-later
"""What the sensor sees, and what keelctl makes of it."""
import fcntl
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
from pathlib import Path

import pytest

import node
from memory import activity, costing, filled, hog, limit_tree, wait_evicted
from node import MIB, add_pod, container

full = pytest.mark.full


def in_terminal(*argv, until=None):
    """keelctl's output in 80 columns. If `until` is given, q is typed once that has appeared."""
    ours, its = pty.openpty()
    fcntl.ioctl(its, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    settings, output = termios.tcgetattr(ours), b""
    process = subprocess.Popen(["timeout", "--foreground", str(node.PATIENCE), "keelctl", *argv],
                               stdin=its, stdout=its, stderr=its, env=os.environ | {"TERM": "xterm"})
    os.close(its)
    try:
        while chunk := os.read(ours, 65536):
            output += chunk
            if until and re.search(until, output.decode()):
                until = os.write(ours, b"q") and None
    except OSError:
        pass
    assert process.wait() == 0
    assert termios.tcgetattr(ours) == settings
    os.close(ours)
    return output.decode()


def assert_fits(text):
    lines = re.sub(r"\x1b\[[?0-9]*[A-Za-z]", "\n", text).splitlines()
    assert [line for line in lines if len(line) > 80] == []


def oom_message(pod):
    return pod.wait("the kill", lambda: pod.container()["state"]["terminated"]["message"])


@pytest.mark.smoke
def test_a_pod_s_own_limit_is_named_for_its_stalls_and_its_kill():
    name = "tight-with-a-name-that-is-far-too-long-for-a-narrow-terminal"
    with costing(0):
        killed = hog("killed", "grow", 20, limit=40, runtimeClassName="sandboxed", restartPolicy="Never")
        tight = filled(hog(name, "scan", 60, 0, limit=30, runtimeClassName="sandboxed"))
        assert oom_message(killed) == "The kernel killed it at the container's memory limit of 40Mi."
        assert killed.container()["state"]["terminated"]["reason"] == "OOMKilled"

    now = activity(tight)
    assert now["refaultedBytes"] > 0 and now["totalChargedBytes"] > 60 * MIB
    assert [cause for cause, count in now["reclaimsByCause"].items() if count] == ["container"]
    assert "at a container's own memory limit" in node.keelctl("why", name)

    stalling = r"30Mi +\S+ +\S+ +(\d+|<1) +- +- +- +tight"
    assert re.search(stalling.replace("30Mi", "150Mi"), node.keelctl("top"))
    live = in_terminal("top", until=stalling.replace("30Mi", "150Mi"))
    assert live.endswith("\x1b[?1049l")
    for text in (live, in_terminal("rank"), in_terminal("why", "tight" + name[5:]).replace(name, "")):
        assert_fits(text)
    assert name in node.keelctl("rank") and "\x1b" not in node.keelctl("top")


@full
@pytest.mark.parametrize("sensor", ["bpf", "fallback"])
def test_a_kill_at_a_shared_limit_is_named(sensor):
    limit_tree(200, keelet={"sensor": sensor})
    exempt = hog("exempt", "grow", 50, priority="system-cluster-critical", restartPolicy="Never")
    size = " of 200Mi" if sensor == "bpf" else ""
    assert oom_message(exempt) == f"The kernel killed it at the memory limit for all pods{size}."


@full
def test_rank_counts_overhead_and_shows_the_other_orders():
    pods = [
        hog("covered", "hold", 100, request=20, runtimeClassName="sandboxed"),
        hog("over-high", "hold", 300, request=20, priority="high"),
        hog("over-low", "hold", 40, request=20),
        hog("cached", "scan", 100, 3, request=50),
        hog("critical", "hold", 100, request=20, priority="system-cluster-critical"),
    ]
    for pod in pods:
        filled(pod)
    pods[3].wait_log("done")

    def orders():
        items = json.loads(node.keelctl("rank", "-o", "json"))["items"]
        return {item["name"].removesuffix("-node1"): item for item in items}

    items = node.wait_for("growth to fade", lambda: not any(i["growthBytes"] for i in orders().values()) and orders())
    assert [(name, item.get("decidingKey")) for name, item in items.items()] == [
        ("over-low", "priority"), ("over-high", "request"), ("covered", "excess"), ("cached", "exempt"),
        ("critical", None)]
    # The kubelet counts active page cache. With the multi-generational LRU, reading does not make it active.
    stat = dict(line.split() for line in node.read(pods[3].cgroup, "memory.stat").splitlines())
    kubelets_first = "cached" if int(stat["active_file"]) > 50 * MIB else "over-low"
    assert (items[kubelets_first]["kubeletPosition"], items["over-high"]["kernelPosition"]) == (1, 1)
    assert items["covered"]["requestBytes"] == 140 * MIB
    assert 100 * MIB <= items["covered"]["usageBytes"] < 110 * MIB

    table = node.keelctl("rank")
    assert "over-low-node1 goes next, because its priority is lower." in table
    assert ("The kubelet would evict cached-node1." in table) == (kubelets_first == "cached")
    assert "The kernel would kill in over-high-node1." in table


@full
def test_an_overhead_that_is_too_small_is_reported():
    """Neither a container's memory counts, nor what one that has gone left in a volume."""
    writer = container("writer", "dd if=/dev/zero of=/m/f bs=1M count=30",
                       volumeMounts=[{"name": "m", "mountPath": "/m"}])
    pod = filled(add_pod("boxed", container(command=["hog", "hold", "200"]), initContainers=[writer],
                         volumes=[{"name": "m", "emptyDir": {"medium": "Memory"}}], runtimeClassName="sandboxed"))

    def audit():
        [item] = json.loads(node.keelctl("overhead", "-o", "json"))["items"]
        return item

    assert (audit()["declared"]["memoryBytes"], audit()["warnings"]) == (120 * MIB, [])
    assert 0 < audit()["most"]["memoryBytes"] < 5 * MIB

    # Stands in for a virtual machine's monitor.
    [sandbox] = {path for path in pod.cgroup.iterdir() if path.is_dir()} - {pod.container_cgroup()}
    procs = next(path for path in sandbox.rglob("cgroup.procs") if path.read_text())
    with subprocess.Popen(["sh", "-c", f"echo $$ >{procs} && exec hog hold 150"], stdout=subprocess.PIPE) as monitor:
        monitor.stdout.readline()
        measured, text = audit()["most"]["memoryBytes"], node.keelctl("overhead")
        monitor.kill()
    assert 150 * MIB < measured < 156 * MIB
    assert "RuntimeClass sandboxed declares 120Mi of memory, but pod default/boxed-node1 takes 15" in text


@full
def test_the_sensor_forgets_a_cgroup_that_goes():
    before = node.accounts_in_the_kernel()
    cgroup = filled(hog("idle", "idle")).cgroup
    assert node.accounts_in_the_kernel() == before + 1

    with node.frozen():
        node.run("systemctl", "stop", cgroup.name)
        node.wait_for("the entry to go", lambda: node.accounts_in_the_kernel() == before)


@full
@pytest.mark.parametrize("disabled, sensor", [(["charge"], "fallback"), (["stall", "refault", "pageOut"], "bpf")])
def test_each_hook_is_optional(disabled, sensor):
    limit_tree(300, keelet={"disabledHooks": disabled})
    memory = node.status()["memory"]
    assert (memory["sensor"], sorted(memory["missingHooks"])) == (sensor, sorted(disabled))
    assert ("stallUsecByCause" in node.get("/v1/memory")["system"]) == ("stall" not in disabled)
    with costing(1):
        wait_evicted(hog("batch", "grow", 50))


@full
def test_the_fallback_takes_over_when_the_kernel_refuses_bpf():
    drop_ins = Path("/run/systemd/system/keelet.service.d")
    drop_ins.mkdir()
    try:
        (drop_ins / "no-bpf.conf").write_text("[Service]\nSystemCallFilter=~bpf\n")
        node.run("systemctl", "daemon-reload")
        node.restart()
        assert "fallback, because the kernel did not load the BPF program" in node.keelctl("status")
    finally:
        shutil.rmtree(drop_ins)
        node.run("systemctl", "daemon-reload")
        node.restart()
