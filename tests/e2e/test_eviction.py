# SPDX-License-Identifier: GPL-2.0-or-later
"""Who goes when memory runs out and how, whatever else is wrong with the node."""
import contextlib
import ctypes
import json
import os
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest

import node
from memory import (costing, filled, hog, last_decision_id, limit_tree, node_headroom, service, wait_decision,
                    wait_evicted, with_role)
from memory import no_kernel_oom_kill  # noqa: F401
from node import MIB, add_example, add_pod, container
from runtime import RUNTIME

full = pytest.mark.full


# With the multi-generational LRU, the kernel counts a page fault on an evicted page as a memory stall, but a read()
# only as a stall on the disk.
MAPPED_SCAN = """
import mmap, os
file = os.open("/var/tmp/hog", os.O_RDWR | os.O_CREAT | os.O_DSYNC)
for _ in range(75):
    os.write(file, bytes(8 << 20))
pages = mmap.mmap(file, 0, prot=mmap.PROT_READ)
while True:
    pages[::mmap.PAGESIZE]
"""


def evicted_at(pod):
    return datetime.fromisoformat(pod.details["eviction"]["time"]).timestamp()


def add_triggered(name, script, trigger, **spec):
    """The script sees the file as /t/go."""
    return add_pod(name, container(script=script, volumeMounts=[{"name": "t", "mountPath": "/t"}]), hostNetwork=True,
                   volumes=[{"name": "t", "hostPath": {"path": str(trigger.parent)}}], **spec)


def waiting_hog(name, trigger, **spec):
    """Grows flat out once the file exists, unless it did when the container started."""
    script = "if [ -e /t/go ]; then exec hog idle; fi; until [ -e /t/go ]; do sleep 1; done; exec hog grow"
    return add_triggered(name, script, trigger, **spec)


def test_a_soft_eviction_s_grace_ends_at_the_hard_threshold(tmp_path):
    limit_tree(400, evictionSoft={"memory.available": "300Mi"}, evictionSoftGracePeriod={"memory.available": "1s"},
               evictionMaxPodGracePeriod=3600, keelet={"sensor": "fallback"})
    # As PID 1, this shell ignores SIGTERM. It ends up past the hard threshold, but with room to spare.
    script = "hog hold 150 & until [ -e /t/go ]; do sleep 1; done; hog hold 165; true"
    with costing(1):
        deaf = add_triggered("deaf", script, tmp_path / "go", terminationGracePeriodSeconds=3600)
        deaf.wait("eviction", lambda: deaf.status["reason"] == "Evicted")
        deaf.wait("more than the least grace", lambda: time.time() > evicted_at(deaf) + 4)
        assert deaf.pids() and "running" in deaf.container()["state"]

        (tmp_path / "go").touch()
        assert wait_evicted(deaf)["shortage"] == "soft"

    assert deaf.container()["state"]["terminated"]["exitCode"] == 137
    assert "Threshold quantity: 300Mi" in deaf.status["message"]
    assert node.keelctl("status").split("Sensor:")[1].split()[0] == "fallback,"


@full
def test_a_soft_threshold_waits_out_its_period_and_reclaims_the_minimum():
    settings = {"evictionSoft": {"memory.available": "200Mi"}, "evictionMinimumReclaim": {"memory.available": "90Mi"}}
    limit_tree(500, evictionSoftGracePeriod={"memory.available": "1h"}, **settings)
    with costing(0):
        large = filled(hog("large", "hold", 180, priority="high"))
        first, second = filled(hog("first", "hold", 80)), filled(hog("second", "hold", 60))
        node.wait_for("the pressure", lambda: node.status()["memory"]["pressure"])

    with costing(2, large):
        limit_tree(500, evictionSoftGracePeriod={"memory.available": "1s"}, **settings)
        assert [wait_evicted(pod)["shortage"] for pod in (first, second)] == ["soft", "soft"]


@full
def test_without_reservations_the_node_runs_short_and_a_deaf_victim_is_killed():
    with costing(1, filled(add_example("db"))):
        deaf = hog("deaf", "grow", deaf=True, terminationGracePeriodSeconds=3600)
        assert wait_evicted(deaf)["scope"] == "node"
    assert deaf.container()["state"]["terminated"]["exitCode"] == 137


@full
def test_each_hog_costs_one_eviction_among_idle_pods(tmp_path):
    limit_tree(450)
    idle = [hog(f"idle{i}", "idle") for i in range(5)]
    for pod in idle:
        filled(pod)

    with costing(1, *idle):
        wait_evicted(hog("alone", "grow"))

    with costing(2, *idle):
        pair = [waiting_hog(name, tmp_path / "go", priorityClassName="low") for name in ("one", "other")]
        for pod in pair:
            pod.wait_ready()
        (tmp_path / "go").touch()
        for pod in pair:
            wait_evicted(pod)


@full
def test_a_pod_within_its_request_and_overhead_outlives_one_above():
    limit_tree(450)
    covered = filled(hog("covered", "hold", 120, request=20, runtimeClassName="sandboxed"))
    with costing(1, covered):
        above = hog("above", "grow", 50, request=50, priority="high")
        wait_evicted(above)
    assert "because it is above its request" in above.status["message"]


@full
def test_an_exempt_culprit_is_named():
    limit_tree(450)
    bystander, before = filled(hog("bystander", "hold", 120)), last_decision_id()
    with costing(1):
        script = "for i in $(seq 38); do hog hold 10 & sleep 0.7; done; wait"
        culprit = add_pod("culprit", container(script=script), priorityClassName="system-cluster-critical",
                          hostNetwork=True, terminationGracePeriodSeconds=1)
        wait_evicted(bystander)
        helpless = wait_decision(before, lambda record: with_role(record, "victim") == [])

    assert "The pod growing most was culprit-node1, which is exempt" in bystander.status["message"]
    assert "It is system-critical, and so exempt from eviction." in node.keelctl("why", "bystander")
    [entry] = node.journal(f"KEELET_DECISION={helpless['id']}")[-1:]
    assert "Nobody was evicted: no pod was left that is not system-critical." in entry["MESSAGE"]
    assert "Most is held by pod default/culprit-node1" in entry["MESSAGE"]
    assert culprit.status["phase"] == "Running"


@full
def test_the_kubelet_s_ranking_takes_the_large_pod():
    limit_tree(450, keelet={"evictionRanking": "kubelet"})
    steady = filled(hog("steady", "hold", 300))
    hog("leaker", "grow", 5)
    wait_evicted(steady)


@full
@pytest.mark.parametrize("taker", ["service", "huge pages"])
def test_memory_that_goes_outside_the_pods_is_a_shortage_of_the_node(taker):
    pool = Path("/proc/sys/vm/nr_hugepages")
    small, large = filled(hog("small", "hold", 20, priority="high")), filled(hog("large", "hold", 500))
    mib = node_headroom() - 60

    with costing(1, small), contextlib.ExitStack() as cleanup:
        if taker == "service":
            cleanup.enter_context(service("hog", "hold", mib + 100))
        else:
            # The last free memory is too fragmented for huge pages.
            node.configure(evictionHard={"memory.available": "450Mi"})
            cleanup.callback(pool.write_text, "0")
            pool.write_text(str(mib // 2))
        assert wait_evicted(large)["scope"] == "node"
    assert ("The system's services were growing" in large.status["message"]) == (taker == "service")


@full
@pytest.mark.parametrize("reader", [
    ("python3", "-c", MAPPED_SCAN),
    # The guest's own disk is the host's memory, and hardly makes a reader wait.
    ("--property=IOReadBandwidthMax=/var 60M", "hog", "scan", 600, 0, "/var/tmp/hog"),
], ids=["mmap", "read"])
def test_a_service_that_is_squeezed_by_a_pod_is_relieved(reader):
    before = last_decision_id()
    # Far more than is left, since free pages on the CPUs' own lists do not show as headroom.
    with costing(1), service(*reader):
        node.wait_for("the file", lambda: os.path.getsize("/var/tmp/hog") == 600 * MIB)
        batch = hog("batch", "hold", node_headroom() - 280)
        assert wait_evicted(batch)["shortage"] == "squeeze"
    os.unlink("/var/tmp/hog")

    assert wait_decision(before)["situation"]["system"]["sufferer"]
    assert "The system's services kept losing their working set" in batch.status["message"]


@full
def test_the_victim_of_a_squeeze_has_its_grace_period_until_it_grows():
    limit_tree(400, evictionMaxPodGracePeriod=3600)
    script = "trap 'echo stopping' TERM; hog hold 240 & until [ -e /tmp/go ]; do sleep 0.1; done; hog hold 16"
    batch = filled(add_pod("batch", container(script=script), terminationGracePeriodSeconds=3600, hostNetwork=True))
    pid = batch.pid()
    with costing(1):
        hog("db", "scan", 200, 0, request=240, priority="high")
        batch.wait_log("stopping")
        node.run("touch", f"/proc/{pid}/root/tmp/go")
        assert wait_evicted(batch)["shortage"] == "squeeze"


@full
@pytest.mark.parametrize("mode, batch_request, words", [
    ("report", 1, "keelet.squeeze is set to report"), ("evict", 300, "no pod that may go is above its request"),
])
def test_a_squeeze_may_be_only_reported(mode, batch_request, words):
    # Their requests fit only before the tree shrinks.
    settings = {"keelet": {"squeeze": mode}, "evictionPressureTransitionPeriod": "1s"}
    limit_tree(700, **settings)
    db, batch = hog("db", "scan", 180, 0, request=220), hog("batch", "hold", 270, request=batch_request)
    before = last_decision_id()
    with costing(0, filled(db), filled(batch)):
        limit_tree(400, **settings)
        assert with_role(wait_decision(before), "sufferer") == ["db"]
    assert words in node.keelctl("why", "db")
    assert not node.status()["memory"]["pressure"]


@full
def test_a_raised_kernel_reserve_leaves_less_headroom():
    setting, batch = Path("/proc/sys/vm/min_free_kbytes"), filled(hog("batch", "hold", node_headroom() - 280))
    before = setting.read_text()
    with costing(1), contextlib.ExitStack() as cleanup:
        cleanup.callback(setting.write_text, before)
        setting.write_text(str(int(before) + 210 * 1024))
        assert wait_evicted(batch)["scope"] == "node"


@full
def test_a_memory_volume_is_freed_and_only_its_pod_goes():
    limit_tree(500)
    with costing(1, filled(hog("db", "hold", 200, priority="high"))):
        main = container(script="cat /dev/zero >/m/f", volumeMounts=[{"name": "m", "mountPath": "/m"}])
        wait_evicted(add_pod("filler", main, volumes=[{"name": "m", "emptyDir": {"medium": "Memory"}}]))
        node.wait_for("the memory", lambda: node.status()["memory"]["availableBytes"]["pods"] > 250 * MIB)


@contextlib.contextmanager
def disk_full():
    filler = "/var/tmp/filler"
    node.run("sh", "-c", f"fallocate -l {os.statvfs('/').f_bfree * 4096 - 64 * MIB} {filler}; cat /dev/zero >>{filler}",
             check=False)
    try:
        with pytest.raises(OSError), open("/var/lib/keelet/probe", "wb", buffering=0) as probe:
            probe.write(b"x" * 4096)
        yield
    finally:
        node.run("rm", "-f", filler, "/var/lib/keelet/probe")


@contextlib.contextmanager
def main_thread_held_and_then_killed():
    """The other threads run on."""
    seize, interrupt, pid = 0x4206, 0x4207, int(node.unit_property("MainPID"))
    for request in (seize, interrupt):
        assert ctypes.CDLL(None).ptrace(request, pid, None, None) == 0
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


@full
def test_eviction_needs_no_runtime_disk_or_main_loop_and_survives_a_crash(tmp_path):
    memory_only = {"evictionHard": {"memory.available": "100Mi"}}
    limit_tree(500, **memory_only)
    db = filled(hog("db", "hold", 200, priority="high"))
    late = waiting_hog("late", tmp_path / "go", priorityClassName="low", terminationGracePeriodSeconds=0).wait_ready()
    pids, cgroup = db.pids(), late.cgroup

    with node.frozen(RUNTIME.unit), disk_full():
        with main_thread_held_and_then_killed():
            (tmp_path / "go").touch()
            late.wait("the kill", lambda: not node.pids_below(cgroup))
        late.wait("the new agent", lambda: late.status["reason"] == "Evicted")
    assert wait_evicted(late)["wokenBy"] == "bpf"
    assert node.status()["memory"]["pressure"]

    limit_tree(500, evictionPressureTransitionPeriod="1s", **memory_only)
    late.wait_ready()
    assert late.container()["restartCount"] == 1
    assert db.pids() == pids


@full
def test_an_agent_that_starts_without_a_runtime_evicts_and_keeps_its_record_on_a_full_disk(tmp_path):
    limit_tree(500, evictionHard={"memory.available": "100Mi"})
    late = waiting_hog("late", tmp_path / "go").wait_ready()
    cgroup, before = late.cgroup, last_decision_id()

    node.run("systemctl", "stop", RUNTIME.unit)
    node.run("systemctl", "restart", "keelet")
    node.wait_for("the sensor", lambda: node.status()["memory"]["sensor"] == "bpf")
    with disk_full():
        (tmp_path / "go").touch()
        late.wait("the kill", lambda: not node.pids_below(cgroup))
        record = wait_decision(before, lambda r: "reliefUsec" in r)
        assert "default/late-node1 was evicted" in node.keelctl("why", "late")

    node.run("systemctl", "start", RUNTIME.unit)
    node.restart()
    assert json.loads(node.keelctl("why", "late", "-o", "json"))["decision"] == record
