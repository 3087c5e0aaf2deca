# SPDX-License-Identifier: GPL-2.0-or-later
"""Who goes when memory runs out, and that the kernel never has to choose."""
import json
import shutil
from pathlib import Path

import pytest

import node
from node import MIB, add_example, add_pod, container

# Leaves pods about 1380Mi of the guest's 2Gi, so that their tree runs out before the node does.
RESERVED = {"systemReserved": {"memory": "600Mi"}}


@pytest.fixture(autouse=True)
def no_kernel_oom_kill():
    before = node.kernel_oom_kills()
    yield
    assert node.kernel_oom_kills() == before


def hog(name, *arguments, request="100Mi", priority="low", **spec):
    main = container(command=["hog", *map(str, arguments)], resources={"requests": {"memory": request}})
    return add_pod(name, main, priorityClassName=priority, **spec)


def filled(pod):
    pod.wait_log("holding")
    return pod


def wait_evicted(pod):
    """Returns once its memory is back, by when a needless second eviction would have been made."""
    pod.wait("eviction", lambda: pod.status["reason"] == "Evicted" and "cgroupPath" not in pod.details)
    return pod.details["eviction"]


def evictions():
    return node.status()["memory"]["evictions"]


@pytest.mark.smoke
@pytest.mark.parametrize("sensor, rate", [("bpf", []), ("fallback", [20])], ids=["bpf-flat-out", "fallback-20"])
def test_the_low_priority_grower_goes(driver, sensor, rate):
    node.configure(**RESERVED, keelet={"sensor": sensor})
    db = filled(add_example("db"))
    pids, before = db.pids(), evictions()

    batch = hog("batch", "grow", *rate)
    eviction = wait_evicted(batch)

    assert eviction["scope"] == "pods"
    assert eviction["wokenBy"] in (["bpf"] if sensor == "bpf" else ["timer", "psi", "agent"])
    assert batch.status["phase"] == "Failed"
    assert batch.status["message"].startswith("The node was low on resource: memory. Threshold quantity: 100Mi")
    assert "because its priority is lower" in batch.status["message"]
    assert batch.condition("DisruptionTarget") == "True"
    assert db.pids() == pids
    assert evictions() == before + 1
    assert node.keelctl("status").split("Sensor:")[1].split()[0].rstrip(",") == sensor

    [entry] = node.journal("KEELET_EVENT=Evicted", f"KEELET_POD_UID={batch.uid}")[-1:]
    assert entry["KEELET_POD"] == "batch-node1"


@pytest.mark.full
def test_without_reservations_the_node_runs_short_and_a_deaf_victim_is_killed():
    db = filled(add_example("db"))
    pids = db.pids()

    # As PID 1, this shell ignores SIGTERM, and the grace period is longer than any test waits.
    deaf = add_pod("deaf", container(script="hog grow; true"), priorityClassName="low",
                   terminationGracePeriodSeconds=3600)

    assert wait_evicted(deaf)["scope"] == "node"
    assert deaf.container()["state"]["terminated"]["exitCode"] == 137
    assert db.pids() == pids


def test_among_equals_the_grower_goes_and_not_the_large_one():
    node.configure(**RESERVED)
    steady = filled(hog("steady", "hold", 1100))
    pids = steady.pids()

    leaker = hog("leaker", "grow", 20)
    wait_evicted(leaker)

    assert "because it is growing faster" in leaker.status["message"]
    assert steady.pids() == pids


def test_growth_that_stops_short_and_page_cache_evict_nobody():
    node.configure(**RESERVED)
    before = evictions()
    loader = filled(hog("loader", "hold", 1150))
    backup = add_pod("backup", container(script="dd if=/dev/zero of=/d/f bs=1M count=500 && cat /d/f >/dev/null",
                                         volumeMounts=[{"name": "d", "mountPath": "/d"}]),
                     volumes=[{"name": "d"}], restartPolicy="Never")

    backup.wait("its end", lambda: backup.status["phase"] in ("Succeeded", "Failed"))
    assert (backup.status["phase"], loader.status["phase"], evictions()) == ("Succeeded", "Running", before)


@pytest.mark.full
def test_rank_counts_overhead_and_names_the_deciding_key():
    pods = [
        hog("covered", "hold", 100, request="20Mi", runtimeClassName="sandboxed"),
        hog("over-high", "hold", 100, request="20Mi", priority="high"),
        hog("over-low", "hold", 40, request="20Mi"),
        hog("critical", "hold", 100, request="20Mi", priority="system-cluster-critical"),
    ]
    for pod in pods:
        filled(pod)

    items = json.loads(node.keelctl("rank", "-o", "json"))["items"]
    assert [(item["name"], item.get("decidingKey")) for item in items] == [
        ("over-low-node1", "priority"), ("over-high-node1", "request"), ("covered-node1", "exempt"),
        ("critical-node1", None)]
    assert items[2]["requestBytes"] == 140 * MIB
    assert 100 * MIB <= items[2]["usageBytes"] < 110 * MIB
    assert "over-low-node1 goes next, because its priority is lower." in node.keelctl("rank")


@pytest.mark.full
def test_a_memory_volume_is_freed_and_only_its_pod_goes():
    node.configure(**RESERVED)
    db = filled(add_example("db"))
    pids, before = db.pids(), evictions()

    filler = add_pod("filler", container(script="cat /dev/zero >/m/f", volumeMounts=[{"name": "m", "mountPath": "/m"}]),
                     volumes=[{"name": "m", "emptyDir": {"medium": "Memory"}}], priorityClassName="low")
    wait_evicted(filler)

    node.wait_for("the memory", lambda: node.status()["memory"]["availableBytes"]["pods"] > 200 * MIB)
    assert (db.pids(), evictions()) == (pids, before + 1)


@pytest.mark.full
def test_eviction_needs_no_runtime_survives_a_crash_and_ends_when_pressure_clears(tmp_path):
    node.configure(**RESERVED)
    db = filled(add_example("db"))
    script = "if [ -e /t/go ]; then exec hog idle; fi; until [ -e /t/go ]; do sleep 1; done; exec hog grow"
    late = add_pod("late", container(script=script, volumeMounts=[{"name": "t", "mountPath": "/t"}]),
                   volumes=[{"name": "t", "hostPath": {"path": str(tmp_path)}}], priorityClassName="low").wait_ready()
    pids, cgroup = db.pids(), late.cgroup

    node.run("systemctl", "stop", "containerd")
    node.run("systemctl", "restart", "keelet")
    node.wait_for("the sensor", lambda: node.status()["memory"]["sensor"] == "bpf")
    assert db.status["phase"] == "Unknown"
    (tmp_path / "go").touch()
    late.wait("the kill", lambda: not node.pids_below(cgroup))

    node.run("systemctl", "kill", "--signal=KILL", "keelet")
    node.run("systemctl", "start", "containerd")
    node.wait_until_ready()
    assert wait_evicted(late)["wokenBy"] == "bpf"
    assert node.status()["memory"]["pressure"]

    node.configure(**RESERVED, evictionPressureTransitionPeriod="1s")
    late.wait_ready()
    assert late.container()["restartCount"] == 1
    assert db.pids() == pids


@pytest.mark.full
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
