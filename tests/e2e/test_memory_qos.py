# SPDX-License-Identifier: GPL-2.0-or-later
"""Protection, throttling and swap, as the kernel has them and as eviction counts them."""
import contextlib
from pathlib import Path

import pytest

import node
from memory import (THRESHOLD, costing, filled, hog, last_decision_id, limit_tree, node_headroom, wait_decision,
                    wait_evicted)
from memory import no_kernel_oom_kill  # noqa: F401
from node import CGROUPS, MIB, read

full = pytest.mark.full
LIMITED_SWAP = {"memorySwap": {"swapBehavior": "LimitedSwap"}}


def wait_values(file, expected):
    node.wait_for(f"{file} to be {expected}",
                  lambda: all(read(path, file) == str(mib * MIB) for path, mib in expected.items()))


def test_requests_and_the_reservation_are_protected(driver):
    system = CGROUPS / "system.slice"
    node.configure(systemReserved={"memory": "200Mi"}, kubeReserved={"memory": "100Mi"})
    pod = filled(hog("boxed", "idle", request=30, runtimeClassName="sandboxed"))
    wait_values("memory.low", {pod.cgroup: 150, pod.cgroup.parent: 150, pod.cgroup.parent.parent: 150, system: 300})
    assert [read(pod.container_cgroup(), file) for file in ("memory.min", "memory.high")] == ["0", "max"]
    node.wait_for("systemd's own protection", lambda: int(read(CGROUPS / "init.scope", "memory.low")) > 32 * MIB)

    node.write_config(keelet={"protectRequests": False})
    node.restart()
    wait_values("memory.low", {CGROUPS / "init.scope": 0})
    wait_values("memory.low", {pod.cgroup: 0, pod.cgroup.parent: 0, pod.cgroup.parent.parent: 0, system: 0})


@full
def test_memory_qos_keeps_a_request_s_cache_and_evicts_in_time():
    limit_tree(500, featureGates={"MemoryQoS": True}, memoryThrottlingFactor=0.5)
    db = hog("db", "scan", 200, 1, request=220, limit=420, priority="high")
    db.wait_log("done")
    wait_values("memory.min", {path: 220 for path in (db.container_cgroup(), db.cgroup, *db.cgroup.parents[:2])})
    assert read(db.container_cgroup(), "memory.high") == str(320 * MIB)

    with costing(1, db):
        wait_evicted(hog("batch", "grow", 50))
    assert int(read(db.cgroup, "memory.current")) > 200 * MIB


@pytest.fixture(params=["file", "zram"])
def swap(request, keelet):
    """2Gi, which is about the machine's memory, so a container may swap about as much as it requests."""
    path = "/var/tmp/swap" if request.param == "file" else "/dev/zram0"
    with contextlib.ExitStack() as cleanup:
        if request.param == "file":
            node.run("sh", "-c", f"fallocate -l 2G {path} && chmod 600 {path}")
            cleanup.callback(Path(path).unlink)
        else:
            node.run("sh", "-c", "modprobe zram && echo 2G >/sys/block/zram0/disksize")
            cleanup.callback(Path("/sys/block/zram0/reset").write_text, "1")
        node.run("sh", "-c", f"mkswap {path} && swapon {path}")
        cleanup.callback(node.run, "swapoff", path)
        yield
        for manifest in node.MANIFESTS.iterdir():
            node.Pod(manifest.stem).remove()


@full
def test_without_limited_swap_it_is_not_headroom(swap):
    node.configure(failSwapOn=True)
    assert "failSwapOn: 2048Mi of swap is on" in node.keelctl("status")
    node.configure(failSwapOn=False)
    with costing(1):
        assert wait_evicted(hog("batch", "grow", request=200))["scope"] == "node"


@full
def test_a_pod_may_use_its_swap_and_a_leak_cannot_hide_there(swap):
    limit_tree(400, **LIMITED_SWAP)
    with costing(0):
        large = filled(hog("large", "hold", 400 - THRESHOLD + 120, request=200))
    assert 200 * MIB < int(read(large.container_cgroup(), "memory.swap.max")) < 215 * MIB
    assert int(read(large.cgroup, "memory.swap.current")) > 0
    large.remove()

    steady, before = filled(hog("steady", "hold", 200)), last_decision_id()
    with costing(1, steady):
        wait_evicted(hog("leaker", "grow", 20, request=60))
    assert wait_decision(before)["pods"][0]["usage"] > (400 - THRESHOLD - 200 + 30) * MIB


@full
def test_with_limited_swap_a_full_machine_is_relieved_in_time(swap):
    node.configure(**LIMITED_SWAP)
    with costing(1, filled(hog("steady", "hold", node_headroom() - 500, priority="high"))):
        assert wait_evicted(hog("batch", "grow", request=200))["scope"] == "node"
