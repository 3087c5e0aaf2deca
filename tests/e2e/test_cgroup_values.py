# SPDX-License-Identifier: GPL-2.0-or-later
"""Cgroup values that change under running pods: by a new configuration, or behind keelet's back."""
import json
from pathlib import Path

import pytest

import node
from memory import costing, decisions, filled, hog, limit_tree, wait_evicted, with_role
from memory import no_kernel_oom_kill  # noqa: F401
from node import CGROUPS, MIB, add_pod, container, read

full = pytest.mark.full


def tree():
    return CGROUPS / node.status()["cgroups"]["path"][1:]


def reserve_all_but(mib):
    node.write_config(systemReserved={"memory": str(node.status()["node"]["capacity"]["memoryBytes"] - mib * MIB)})


@full
@pytest.mark.parametrize("apply", [node.reload, node.restart], ids=["reload", "restart"])
def test_a_larger_reservation_evicts_before_it_lowers_the_limit(apply, tmp_path):
    limit_tree(600)
    small, large = hog("small", "hold", 110), hog("large", "hold", 300, priority="high")
    filled(small), filled(large)
    pids, before = small.pids(), tmp_path / "before.json"
    before.write_text(node.CONFIG.read_text())

    # Without the small pod, the tree would still be above its new limit.
    reserve_all_but(250)
    apply()
    wait_evicted(large)
    node.wait_for("the limit", lambda: read(tree(), "memory.max") == str(250 * MIB))
    assert small.pids() == pids
    assert large.container()["state"]["terminated"]["exitCode"] == 0

    def replay(config):
        return json.loads(node.keelctl("replay", decisions()[0]["id"], "--config", config, "-o", "json"))
    assert with_role(replay(node.CONFIG), "victim") == ["large"]
    assert replay(before)["shortage"]["kind"] == "none"


@full
def test_the_limit_waits_for_a_pod_that_cannot_be_evicted():
    limit_tree(600)
    vital = filled(hog("vital", "hold", 300, priority="system-node-critical"))
    with costing(0, vital):
        reserve_all_but(250)
        node.reload()
        node.wait_for("the report", lambda: "until its pods use less" in node.keelctl("status"))
        assert read(tree(), "memory.max") == str(600 * MIB)

    vital.remove()
    node.wait_for("the limit", lambda: read(tree(), "memory.max") == str(250 * MIB))
    node.wait_for("the report to go", lambda: "until its pods use less" not in node.keelctl("status"))


def test_changed_values_are_set_back_and_reported(driver):
    pod = add_pod("limited", container(resources={"limits": {"memory": "100M", "cpu": "255m"}}), hostNetwork=True)
    cgroup = pod.wait_ready().cgroup
    changes = {cgroup / "memory.max": "999997440", cgroup / "cpu.max": "90000 100000", cgroup / "pids.max": "77",
               cgroup.parent / "cpu.weight": "777", tree() / "memory.max": "max"}
    right = {file: file.read_text() for file in changes}
    known = node.status()["cgroups"].get("repairs", [])

    for file, value in changes.items():
        file.write_text(value)
    node.wait_for("the repairs", lambda: {file: file.read_text() for file in changes} == right)

    repairs = [repair for repair in node.status()["cgroups"]["repairs"] if repair not in known]
    assert {CGROUPS / repair["path"][1:] / repair["file"]: repair["found"] for repair in repairs} == changes
    assert "was changed to 999997440" in node.keelctl("status")


@full
def test_the_main_loop_does_not_wait_for_the_reclaim_that_a_lower_limit_causes(switch_driver):
    def kernel_ticks(path):
        return int(Path(path).read_text().rsplit(")", 1)[1].split()[12])

    switch_driver("cgroupfs")
    filled(hog("cached", "scan", 1200, 1)).wait_log("done")
    pid = node.unit_property("MainPID")
    files = f"/proc/{pid}/task/{pid}/stat", f"/proc/{pid}/stat"
    before = [kernel_ticks(file) for file in files]

    limit_tree(200)
    node.wait_for("the reclaim", lambda: int(read(tree(), "memory.current")) <= 200 * MIB)
    main, whole = (kernel_ticks(file) - ticks for file, ticks in zip(files, before))
    print(f"kernel time in ticks: {main} on the main loop, {whole} in all")
    assert main < whole / 2
