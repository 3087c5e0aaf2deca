# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl advise, and what keelctl why says of kills, stalls and leaks."""
import json
import re

import pytest

import node
from memory import THRESHOLD, activity, costing, filled, hog, limit_tree, refaulted, wait_cached, wait_evicted
from node import MIB, add_pod, container

full = pytest.mark.full


def advice_on(name, watched="1s"):
    items = json.loads(node.keelctl("advise", "--min-watched", watched, "-o", "json"))["items"]
    return {(item.get("name"), item.get("container")): item for item in items}[f"{name}-node1", "main"]


def finding(pod, reason):
    def found():
        return [one for one in json.loads(node.keelctl("why", pod.name, "-o", "json"))["findings"]
                if one["reason"] == reason]
    return pod.wait(reason, found)[0]


def test_a_kill_and_thrashing_at_a_limit_end_with_what_to_change():
    pair = add_pod("pair", container("calm", command=["hog", "hold", "60"]),
                   container(command=["hog", "grow", "20"], resources={"limits": {"memory": "40Mi"}}),
                   restartPolicy="Never", hostNetwork=True)
    tight = hog("tight", "scan", 60, 0, limit=30)

    assert finding(pair, "OOMKilled")["container"] == "main"
    assert "Raise its memory limit to at least 53Mi" in node.keelctl("why", "pair").split("Change:")[1]
    assert any("killed container main at its memory limit of 40Mi" in message for message in pair.events())

    finding(tight, "MemoryThrashing")
    assert re.search(r"Thrashed: .* at its memory limit of 30Mi", node.keelctl("why", "tight"))
    assert "advice" not in advice_on("tight", "1h")
    assert 62 * MIB < tight.wait("advice", lambda: advice_on("tight")["advice"])["limitBytes"] < 90 * MIB
    assert re.search(r"30Mi -> \d+Mi +pod/tight-node1 main", node.keelctl("advise", "--min-watched=1s"))
    assert f"kubectl patch --local -o yaml -f {tight.file} -p" in node.keelctl("advise", "--min-watched=1s", "--patch")


def test_a_kill_names_its_container_though_the_cgroup_is_gone():
    hogs = {"calm": ["hog", "hold", "60"],
            "main": ["sh", "-c", "until [ -e /tmp/go ]; do sleep 0.1; done; exec hog grow"],
            "done": ["sh", "-c", "hog hold 50 & until [ -e /tmp/go ]; do sleep 0.1; done"]}
    pod = add_pod("trio", *(container(name, command=command, resources={"limits": {"memory": "80Mi"}})
                            for name, command in hogs.items()), restartPolicy="Never", hostNetwork=True).wait_ready()
    pod.wait_log("holding", "done")
    node.keelctl("advise")
    ending = {pod.pid(name): pod.container_cgroup(name) for name in ("main", "done")}

    with node.frozen():
        for pid in ending:
            node.run("touch", f"/proc/{pid}/root/tmp/go")
        node.wait_for("the cgroups to go", lambda: not any(cgroup.exists() for cgroup in ending.values()))
    assert finding(pod, "OOMKilled")["container"] == "main"


@full
def test_a_kill_names_its_container_without_the_sensor():
    node.configure(keelet={"sensor": "fallback"})
    pod = add_pod("pair", container("calm", command=["hog", "hold", "60"]),
                  container(command=["hog", "grow"], resources={"limits": {"memory": "40Mi"}}),
                  restartPolicy="Never", hostNetwork=True)
    assert finding(pod, "OOMKilled")["container"] == "main"


@full
def test_a_stalled_pod_names_the_one_that_took_its_pages():
    limit_tree(400, keelet={"squeeze": "report"})
    db = wait_cached(hog("db", "scan", 180, 0, request=220), 180)
    filled(hog("batch", "hold", 400 - THRESHOLD - 30))
    assert finding(db, "MemoryStalled")["takenBy"]["name"] == "batch-node1"
    assert "The memory went to default/batch-node1, which grew by" in node.keelctl("why", "db")


@full
def test_a_leak_is_announced_before_its_limit():
    leaker = hog("leaker", "grow", 1, limit=600)
    leak = finding(leaker, "MemoryLeak")
    assert 55 * MIB < leak["bytesPerMinute"] < 65 * MIB
    assert 400e6 < leak["timeLeftUsec"] < 520e6
    assert any("it reaches its memory limit of 600Mi in" in message for message in leaker.events())


# The load, its first request and limit, and the most memory that it needs.
SHAPES = {
    "flat": (("hold", 150), 1000, None, 150),
    "sawtooth": (("saw", 120, 60, 0), 20, None, 120),
    "bursts": (("saw", 200, 0, 12), 20, 400, 200),
    "cache": (("serve", 160), 80, 80, 160),
    "killed": (("hold", 90), 80, 80, 90),
}


@full
def test_the_advice_ends_kills_stalls_and_evictions_and_wastes_little():
    def start(resources):
        return {name: hog(name, *SHAPES[name][0], request=request, limit=limit)
                for name, (request, limit) in resources.items()}

    def watch(pods, seconds):
        until = {name: pod.wait("a history", lambda: advice_on(name))["watchedUsec"] + seconds * 1e6
                 for name, pod in pods.items() if name != "killed"}
        node.wait_for("the time", lambda: all(advice_on(name)["watchedUsec"] > end for name, end in until.items()))

    pods = start({name: shape[1:3] for name, shape in SHAPES.items()})
    watch(pods, 45)
    finding(pods["killed"], "OOMKilled")
    assert refaulted(pods["cache"]) > 160
    advice = {name: advice_on(name, "0s") for name in SHAPES}
    print(node.keelctl("advise", "--min-watched=0s"))
    for pod in pods.values():
        pod.remove()

    # What is left beside the requests is for a neighbour to fill with cache, and then to run away with.
    resources = {name: [item["advice"][key] // MIB for key in ("requestBytes", "limitBytes")]
                 for name, item in advice.items()}
    limit_tree(sum(request for request, _ in resources.values()) + THRESHOLD + 50)
    kills, pods = node.kernel_oom_kills(), start(resources)
    with costing(0, *map(filled, pods.values())):
        hog("backup", "scan", 600, 1, priority="high").wait_log("done")
    stalls = {name: (refaulted(pod), activity(pod)["stallUsec"]) for name, pod in pods.items()}
    with costing(1, *pods.values()):
        wait_evicted(hog("runaway", "grow", 100, priority="high"))

    unused = {name: round(1 - SHAPES[name][3] / request, 2) for name, (request, _) in resources.items()}
    print("unused:", unused, "refaulted and stalled:", stalls)
    assert node.kernel_oom_kills() == kills
    assert all(mib <= 1 for mib, _ in stalls.values())
    assert all(0 < share < 0.25 for share in unused.values())
