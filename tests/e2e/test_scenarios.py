# SPDX-License-Identifier: GPL-2.0-or-later
"""Memory pressure with a right answer. Sizes and rates are drawn from $KEELET_SEED.

In each, exactly the expected pods are evicted and the kernel's OOM killer never runs.
"""
import json
import os
import random
from pathlib import Path

import pytest

import node
from memory import (THRESHOLD, assert_stalls_by, costing, decisions, filled, hog, last_decision_id, limit_tree,
                    node_headroom, refaulted, stat_of, wait_cached, wait_decision, wait_evicted, wait_scanned,
                    wait_thrashed, with_role)
from memory import no_kernel_oom_kill  # noqa: F401

full = pytest.mark.full
LRU_GEN = Path("/sys/kernel/mm/lru_gen/enabled")


@pytest.fixture
def draw(request):
    seed = os.environ.get("KEELET_SEED") or "1"
    print(f"KEELET_SEED={seed}")
    return random.Random(f"{seed} {request.node.name}").randint


@pytest.fixture
def tree(draw):
    """Its size."""
    mib = draw(380, 520)
    limit_tree(mib)
    return mib


@pytest.mark.parametrize("rates", [
    pytest.param((10, 30), marks=full), pytest.param((60, 150), marks=full),
    pytest.param((0, 0), marks=pytest.mark.smoke),
], ids=["slow", "fast", "flat-out"])
def test_spike(driver, tree, draw, rates):
    db = filled(hog("db", "hold", tree - draw(180, 260), request=draw(20, 80), priority="high"))
    with costing(1, db):
        batch = hog("batch", "grow", draw(*rates), request=draw(20, 60))
        eviction = wait_evicted(batch)

    assert (eviction["scope"], eviction["shortage"]) == ("pods", "exhaustion")
    assert batch.status["phase"] == "Failed"
    assert batch.status["message"].startswith("The node was low on resource: memory. Threshold quantity: 100Mi")
    assert "because its priority is lower" in batch.status["message"]
    assert batch.condition("DisruptionTarget") == "True"
    assert node.status()["memory"]["missingHooks"] == []

    [entry] = node.journal("KEELET_EVENT=Evicted", f"KEELET_POD_UID={batch.uid}")[-1:]
    assert entry["KEELET_POD"] == "batch-node1"


def test_leak(tree, draw, tmp_path):
    steady = filled(hog("steady", "hold", tree - THRESHOLD - draw(35, 50), request=draw(20, 80)))
    before = last_decision_id()
    with costing(1, steady):
        wait_evicted(hog("leaker", "grow", draw(5, 12), request=draw(5, 20)))

    record = wait_decision(before, lambda r: "reliefUsec" in r)
    assert with_role(record, "victim") == with_role(record, "grower") == ["leaker"]
    why = node.keelctl("why", "leaker")
    for words in ("Memory in the pod tree", "default/leaker-node1 grew most", "because it is growing faster",
                  "The shortage was over", "in its container main", "(available)", "If default/leaker-node1 needs that",
                  "is reserved for the system, whose services were using"):
        assert words in why

    def replay(*argv):
        return json.loads(node.keelctl("replay", *argv, "-o", "json"))

    stored = f"/var/lib/keelet/decisions/{record['id']:010}.json"
    config = tmp_path / "kubelet.json"
    config.write_text(json.dumps(json.loads(node.CONFIG.read_text()) | {"keelet": {"evictionRanking": "kubelet"}}))
    again = replay(record["id"])
    assert (with_role(again, "victim"), again["shortage"]) == (["leaker"], record["shortage"])
    assert with_role(replay(record["id"], "--ranking=kubelet"), "victim") == ["steady"]
    assert with_role(replay(stored, "--config", config), "victim") == ["steady"]


def wait_teeth(pod, count):
    pod.wait(f"{count} teeth", lambda: pod.log().count("holding") >= count)
    return pod


def test_a_leak_beside_a_sawtooth(tree, draw):
    tooth, rate = draw(50, 120), draw(3, 6)
    saw = wait_teeth(hog("saw", "saw", tooth, draw(40, 120), 0), 3)
    script = f"hog hold {tree - THRESHOLD - tooth - rate * draw(6, 10)} & exec hog grow {rate}"
    with costing(1, saw):
        wait_evicted(node.add_pod("leaker", node.container(script=script), priorityClassName="low", hostNetwork=True))


@full
def test_a_sawtooth_that_fits(tree, draw):
    tooth = draw(80, 150)
    with costing(0, filled(hog("steady", "hold", tree - THRESHOLD - tooth - draw(20, 40)))):
        wait_teeth(hog("saw", "saw", tooth, draw(60, 300), 0), 8)


@full
def test_a_sawtooth_whose_floor_rises(tree, draw):
    tooth, rate = draw(50, 100), draw(3, 6)
    script = f"hog saw {tooth} {draw(40, 120)} 0 & exec hog grow {rate}"
    with costing(1, filled(hog("steady", "hold", tree - THRESHOLD - tooth - rate * draw(12, 20)))):
        wait_evicted(node.add_pod("leaker", node.container(script=script), priorityClassName="low", hostNetwork=True))


@full
def test_thrash_on_a_slow_disk(draw):
    """The working set would take minutes to read back twice."""
    tree, file = draw(380, 460), draw(170, 200)
    limit_tree(tree)
    db = wait_cached(hog("db", "scan", file, 0, request=file + draw(20, 60), priority="high"), file)
    node.run("systemctl", "set-property", "--runtime", db.cgroup.name, f"IOReadBandwidthMax=/var {draw(1, 3)}M")
    with costing(1, db):
        assert wait_evicted(hog("batch", "hold", tree - THRESHOLD - draw(25, 40)))["shortage"] == "squeeze"
    assert refaulted(db) < file


@pytest.mark.parametrize("full_scope", ["pods", pytest.param("node", marks=full)])
def test_a_cache_hog_takes_nothing_from_a_request(draw, full_scope):
    file, room = draw(80, 120), draw(380, 460)
    if full_scope == "pods":
        limit_tree(room)
    elif LRU_GEN.exists() and int(LRU_GEN.read_text(), 16):
        pytest.skip("the multi-generational LRU hardly heeds memory.low when the machine is full")
    # Its cgroup2 mount clears the option that lets a pod's protection reach its containers.
    node.add_pod("mighty", node.container(securityContext={"privileged": True}), hostNetwork=True).wait_ready()
    ballast = filled(hog("ballast", "hold", node_headroom() - room if full_scope == "node" else 1))
    db = hog("db", "scan", file, 3, request=file + 20)
    db.wait_log("done")
    cached = int(node.read(db.cgroup, "memory.current"))

    with costing(0, db, ballast):
        hog("backup", "scan", room - draw(20, 60), 3).wait_log("done")
    assert int(node.read(db.cgroup, "memory.current")) > 0.98 * cached > 0.98 * file * node.MIB


@full
def test_idle_cache_within_a_request_makes_room(tree, draw):
    db = hog("db", "scan", draw(200, 260), 3, request=280, priority="high")
    db.wait_log("done")
    with costing(0, db):
        filled(hog("loader", "hold", tree - THRESHOLD - draw(30, 60)))


def host_refaults():
    """In MiB, for systemd and its services."""
    pages = sum(stat_of(node.CGROUPS / name)["workingset_refault_file"] for name in ("init.scope", "system.slice"))
    return pages * os.sysconf("SC_PAGESIZE") // node.MIB


@full
def test_one_pass_beside_an_unused_request(draw):
    """The kernel lends the unused protection to the backup, which must not make the system's services thrash."""
    held, before = node_headroom() - draw(400, 500), decisions()
    web = filled(hog("web", "hold", held, request=held + 400))
    with costing(0, web):
        backup = filled(hog("backup", "scan", 1000, 1, request=10))
        refaults = host_refaults()
        wait_scanned(backup)
        refaults = host_refaults() - refaults
    print(f"{refaults} MiB were read back outside the pods")
    assert decisions() == before
    assert refaults < 100


@pytest.mark.parametrize("sensor", [pytest.param("bpf", marks=pytest.mark.smoke), pytest.param("fallback", marks=full)])
def test_thrash(draw, sensor):
    tree, file = draw(380, 460), draw(170, 200)
    limit_tree(tree, keelet={"sensor": sensor})
    db = hog("db", "scan", file, 0, request=file + draw(20, 60), priority="high")
    small = hog("small", "hold", 2, priority="low", request=1)
    before = last_decision_id()
    with costing(1, filled(db), filled(small)):
        batch = hog("batch", "hold", tree - THRESHOLD - draw(25, 40), priority="high")
        assert wait_evicted(batch)["shortage"] == "squeeze"

    record = wait_decision(before, lambda r: "reliefUsec" in r)
    assert (with_role(record, "victim"), with_role(record, "sufferer")) == (["batch"], ["db"])
    assert "Pod db-node1 kept losing its working set" in batch.status["message"]
    if sensor == "bpf":
        assert_stalls_by(db, "tree")


@full
def test_cache(tree, draw):
    held = tree - draw(150, 190)
    web = filled(hog("web", "hold", held, request=held + 20, priority="high"))
    with costing(0, web):
        hog("backup", "scan", tree - held - draw(20, 40), 3).wait_log("done")


@full
@pytest.mark.parametrize("reader_is_within_request", [False, True])
def test_one_pass(tree, draw, reader_is_within_request):
    held, before = tree - draw(130, 160), decisions()
    web = filled(hog("web", "hold", held, request=20 if reader_is_within_request else held + 20))
    with costing(0, web):
        backup = hog("backup", "scan", tree * 2, 1, request=tree - held + 20 if reader_is_within_request else None)
        refaults = host_refaults()
        wait_scanned(backup)

    assert decisions() == before
    assert host_refaults() - refaults < 100
    assert_stalls_by(backup, "tree")
    assert "because the pod tree was full" in node.keelctl("why", "backup")


def test_fill_and_cache(tree, draw):
    """Growth that stops short, and then page cache in all that is left."""
    with costing(0):
        loader = filled(hog("loader", "hold", tree - THRESHOLD - draw(30, 60), request=20, priority="high"))
        backup = hog("backup", "scan", draw(170, 220), 1)
        backup.wait_log("done")
    assert loader.status["phase"] == "Running"
    assert_stalls_by(backup, "tree")


@full
@pytest.mark.parametrize("cause", ["container", "pod"])
def test_own_limit(tree, draw, cause):
    limit, before = draw(60, 100), decisions()
    idle = filled(hog("idle", "hold", draw(100, 150)))
    with costing(0, idle):
        # The pod's limit also covers the sandbox, so it is reached first unless there is an overhead.
        overhead = {"runtimeClassName": "sandboxed"} if cause == "container" else {}
        tight = filled(hog("tight", "scan", limit + draw(30, 60), 0, limit=limit, priority="high", **overhead))
        wait_thrashed(tight, limit)

    assert decisions() == before
    assert_stalls_by(tight, cause)
    assert "own memory limit" in node.keelctl("why", "tight")


@full
def test_wanting_more_than_was_asked_for(tree, draw):
    neighbour, before = filled(hog("neighbour", "hold", tree - draw(140, 160))), decisions()
    with costing(0, neighbour):
        greedy = filled(hog("greedy", "scan", 220, 0, request=draw(40, 100), priority="high"))
        wait_thrashed(greedy, 220)
    assert decisions() == before
