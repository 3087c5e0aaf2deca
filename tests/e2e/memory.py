# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of memory pressure share. Sizes are in MiB."""
import contextlib
import json

import pytest

import node
from node import MIB, add_pod, container

THRESHOLD = 100


@pytest.fixture(autouse=True)
def no_kernel_oom_kill():
    before = node.kernel_oom_kills()
    yield
    assert node.kernel_oom_kills() == before


def limit_tree(mib, **settings):
    """A small pod tree runs out before the node does, and soon."""
    reserved = node.status()["node"]["capacity"]["memoryBytes"] - mib * MIB
    node.configure(systemReserved={"memory": str(reserved)}, **settings)
    node.wait_for("the tree's limit", lambda: node.read(node.CGROUPS / node.status()["cgroups"]["path"][1:],
                                                        "memory.max") == str(mib * MIB))


def hog(name, *arguments, request=None, limit=None, priority="low", deaf=False, **spec):
    """`scan` and `serve` are given a file in an emptyDir. A deaf one ignores SIGTERM."""
    words = ["hog", *map(str, arguments)] + (["/data/f"] if arguments[0] in ("scan", "serve") else [])
    resources = {bound: {"memory": f"{mib}Mi"} for bound, mib in (("requests", request), ("limits", limit)) if mib}
    main = container(command=["sh", "-c", " ".join(words) + "; true"] if deaf else words, resources=resources,
                     volumeMounts=[{"name": "data", "mountPath": "/data"}])
    return add_pod(name, main, priorityClassName=priority, volumes=[{"name": "data"}], hostNetwork=True, **spec)


def filled(pod):
    pod.wait_log("holding")
    return pod


def wait_evicted(pod):
    """Returns once its memory is back, by when a needless second eviction would have been made."""
    pod.wait("eviction", lambda: pod.status["reason"] == "Evicted" and "cgroupPath" not in pod.details)
    return pod.details["eviction"]


def evictions():
    return node.status()["memory"]["evictions"]


def decisions():
    """Newest first."""
    return node.get("/v1/decisions")["items"]


def last_decision_id():
    return max([record["id"] for record in decisions()], default=0)


def wait_decision(after, what=lambda record: True):
    return node.wait_for("a decision", lambda: [r for r in decisions() if r["id"] > after and what(r)])[-1]


def with_role(record, role):
    return [pod["name"].removesuffix("-node1") for pod in record["pods"] if pod.get(role)]


@contextlib.contextmanager
def costing(count, *survivors):
    """The block evicts this many pods, and leaves the survivors' processes as they are."""
    before, pids = evictions(), [pod.pids() for pod in survivors]
    yield
    assert evictions() == before + count
    assert [pod.pids() for pod in survivors] == pids


def activity(pod):
    return json.loads(node.keelctl("why", pod.name, "-o", "json"))["pod"]


def assert_stalls_by(pod, cause):
    stalls = activity(pod)["stallUsecByCause"]
    assert stalls[cause] > 0.9 * sum(stalls.values()), stalls


def wait_thrashed(pod, mib):
    """Until it has read its file back three times, for twice as long as a squeeze takes to count."""
    def sample():
        now = node.get("/v1/memory")
        return now["monotonicUsec"], {p["name"]: p for p in now["pods"]}[f"{pod.name}-node1"]["refaultedBytes"]

    def thrashed():
        time, refaulted = sample()
        return time - began > 10e6 and refaulted - first > 3 * mib * MIB

    pod.wait("refaults", lambda: sample()[1] > 0)
    began, first = sample()
    pod.wait("thrashing", thrashed)


def refaulted(pod):
    return activity(pod)["refaultedBytes"] // MIB


def stat_of(cgroup):
    return {key: int(value) for key, value in map(str.split, node.read(cgroup, "memory.stat").splitlines())}


def io_counters(pod):
    return {key: int(value) for key, value in map(str.split, node.read(f"/proc/{pod.pid()}", "io").splitlines())}


def wait_cached(pod, mib):
    """Until it has read its file twice, which makes the pages active."""
    filled(pod).wait("two passes", lambda: io_counters(pod)["rchar:"] > 2 * mib * MIB)
    return pod


def wait_scanned(pod):
    """Until it is done with a large file. That may take any time on a busy host, while it keeps making progress."""
    def moved_bytes():
        counters = io_counters(pod)
        return counters["rchar:"] + counters["wchar:"]

    pod.wait_phase("Running")
    while "done" not in pod.log():
        before = moved_bytes()
        pod.wait("progress", lambda: "done" in pod.log() or moved_bytes() > before + 200 * MIB)


def node_headroom():
    return node.status()["memory"]["availableBytes"]["node"] // MIB


@contextlib.contextmanager
def service(*argv):
    node.run("systemd-run", "--unit=test-hog", "--collect", *argv)
    try:
        yield
    finally:
        node.run("systemctl", "stop", "test-hog", check=False)
