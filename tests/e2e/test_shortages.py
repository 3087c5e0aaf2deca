# SPDX-License-Identifier: GPL-2.0-or-later
"""Shortages that no eviction can end: the pods that did not cause one stay, and keelet names what holds the rest."""
import json
import os
import re
from pathlib import Path

import pytest

import node
from memory import (THRESHOLD, costing, decisions, filled, hog, last_decision_id, limit_tree, service, wait_decision,
                    wait_evicted, with_role)
from memory import no_kernel_oom_kill  # noqa: F401
from node import MIB, container
from test_storage import (BALLAST, add_pod, add_worker, all_done, free_bytes, reading, set_thresholds, victims_since,
                          worker)
from test_storage import short  # noqa: F401

full = pytest.mark.full


def wait_holders(after, signal):
    """Of a decision that evicted nobody."""
    record = wait_decision(after, lambda r: r["signal"] == signal and "holders" in r and not with_role(r, "victim"))
    return record, {holder["name"]: holder["amount"] for holder in record["holders"]}


def assert_named(name, record, pod):
    assert name in node.keelctl("status")
    assert name in node.keelctl("why", pod.name)
    assert name in node.keelctl("why", record["id"])
    node.wait_for("the journal", lambda: any(name in entry["MESSAGE"]
                                             for entry in node.journal(f"KEELET_DECISION={record['id']}")))


def test_a_host_service_s_memory_costs_only_the_pod_that_runs_away():
    idle, before = filled(hog("idle", "hold", 1)), last_decision_id()
    threshold = node.status()["memory"]["availableBytes"]["node"] - 150 * MIB
    node.configure(evictionHard={"memory.available": str(threshold)})

    with costing(1, idle), service("hog", "hold", 300):
        record, holders = wait_holders(before, "memory.available")
        assert holders["test-hog.service"] > 100 * MIB
        assert_named("test-hog.service", record, idle)
        assert node.status()["memory"]["pressure"]

        runaway = hog("runaway", "grow", 50, priority="high")
        wait_evicted(runaway)
    assert "because it is causing the shortage" in runaway.status["message"]
    node.write_config()
    node.restart()


@full
def test_a_small_pod_does_not_go_ahead_of_a_leak():
    limit_tree(250)
    with costing(1, filled(hog("small", "idle"))):
        leaker = hog("leaker", "grow", 10, priority="high")
        wait_evicted(leaker)
    assert "because the pods before it would not free enough" in leaker.status["message"]


@full
def test_files_left_in_the_host_s_tmpfs_cost_no_other_pod():
    limit_tree(300)
    idle, before = filled(hog("idle", "hold", 1)), last_decision_id()
    main = container(command=["dd", "if=/dev/zero", "of=/h/fill", "bs=1M"],
                     volumeMounts=[{"name": "h", "mountPath": "/h"}])
    try:
        with costing(1, idle):
            wait_evicted(add_pod("filler", main, volumes=[{"name": "h", "hostPath": {"path": "/dev/shm"}}]))
            record, holders = wait_holders(before, "memory.available")
        assert holders["/dev/shm"] > (300 - THRESHOLD - 10) * MIB
        assert_named("/dev/shm", record, idle)
    finally:
        os.unlink("/dev/shm/fill")


@pytest.mark.parametrize("kind", ["nodefs.available", pytest.param("nodefs.inodesFree", marks=full)])
def test_a_host_s_files_cost_no_pod(short, kind):  # noqa: F811
    idle, before = add_worker("idle", worker()), last_decision_id()
    all_done(idle)

    if kind == "nodefs.available":
        holder, threshold = BALLAST, free_bytes() - 2048 * MIB
        node.run("fallocate", "-l", "3G", BALLAST)
    else:
        # Not under /tmp, which is a tmpfs on Debian 13.
        holder, threshold = BALLAST.with_name("spool"), os.statvfs("/var/lib").f_ffree - 10000
        node.run("sh", "-c", f"mkdir {holder} && cd {holder} && seq 15000 | xargs touch")
    try:
        set_thresholds({kind: threshold})
        record, _ = wait_holders(before, kind)
        assert_named(str(holder), record, idle)
        assert node.status()["housekeeping"]["diskPressure"]
        assert (victims_since(before), idle.status["phase"]) == ([], "Running")
    finally:
        node.run("rm", "-r", holder)


@full
def test_a_pod_that_keeps_writing_goes_although_the_host_filled_the_disk(short):  # noqa: F811
    writes = "until [ -e /data/go ]; do sleep 1; done; for i in $(seq 60); do fallocate -l 20M /data/$i; sleep 1; done"
    writer = add_worker("writer", worker(then=f"sh -c '{writes}; hog idle'"), priorityClassName="high")
    all_done(writer, add_worker("idle", worker()))
    before = last_decision_id()
    set_thresholds({"nodefs.available": free_bytes() + 300 * MIB})
    wait_decision(before)

    Path(f"/var/lib/kubelet/pods/{writer.uid}/volumes/kubernetes.io~empty-dir/data/go").touch()
    evicted = wait_decision(before, lambda record: with_role(record, "victim"))
    assert [pod.get("reason") for pod in evicted["pods"]] == [None, "it is causing the shortage"]
    assert victims_since(before) == ["writer"]


@full
def test_a_shortage_that_cannot_be_ended_hides_no_other(short):  # noqa: F811
    many = add_worker("many", worker("cd /data; seq 3000 | xargs touch; "))
    all_done(many, add_worker("idle", worker()))
    before = last_decision_id()
    set_thresholds({"nodefs.available": "99%", "nodefs.inodesFree": os.statvfs("/var/lib").f_ffree + 1000})
    assert wait_decision(before, lambda record: with_role(record, "victim"))["signal"] == "nodefs.inodesFree"
    assert victims_since(before) == ["many"]


@full
def test_a_host_service_s_processes_cost_no_pod(short):  # noqa: F811
    idle, before = add_worker("idle", worker()), last_decision_id()
    all_done(idle)
    tasks = int(re.search(r"/(\d+)", Path("/proc/loadavg").read_text())[1])

    with service("sh", "-c", "for i in $(seq 200); do sleep 1000 & done; wait"):
        node.wait_for("the processes", lambda: int(node.unit_property("TasksCurrent", "test-hog")) > 200)
        set_thresholds({"pid.available": reading("pid.available")["capacity"] - tasks - 100})
        record, holders = wait_holders(before, "pid.available")
        assert holders["test-hog.service"] > 200
        assert_named("test-hog.service", record, idle)
        assert node.status()["housekeeping"]["pidPressure"]
    assert (victims_since(before), idle.status["phase"]) == ([], "Running")


def test_why_takes_an_id_and_tells_a_pod_from_an_earlier_one_of_its_name():
    # Memory eviction stays on, although these thresholds do not name it.
    limit_tree(200, evictionHard={"nodefs.available": "1%"})
    pod = hog("again", "grow", 50)
    wait_evicted(pod)
    record = decisions()[0]
    assert "default/again-node1 was evicted" in node.keelctl("why", record["id"])
    assert json.loads(node.keelctl("why", record["id"], "-o", "json"))["decision"]["id"] == record["id"]

    pod.remove()
    limit_tree(400, evictionPressureTransitionPeriod="1s")
    filled(hog("again", "idle"))
    assert "earlier pod of this name" in node.keelctl("why", "again").split("was evicted because")[0]
    answer = json.loads(node.keelctl("why", "again", "-o", "json"))
    assert answer.get("startedSince") or ("decision" not in answer and answer["earlierDecision"]["id"] == record["id"])
