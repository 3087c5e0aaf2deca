# SPDX-License-Identifier: GPL-2.0-or-later
"""Many changes at once, and a runtime that is slow to answer."""
import json
import os
import random
import time
from pathlib import Path

import pytest

import memory
import node
from node import container
from relay import relaying
from runtime import RUNTIME
from test_storage import add_pod, add_worker, containers_of, fill, wait_evicted, worker

pytestmark = pytest.mark.full

BOUNDED = "RunPodSandbox", "CreateContainer", "StopPodSandbox"

# A call loses its place after 15 s. The relay sees it begin a little later than keelet does.
PLACE_SECONDS = 13


@pytest.fixture
def runtime(keelet):
    with relaying() as relay:
        yield relay


def most_places_taken(runtime):
    calls = [call for call in runtime.calls if call.method in BOUNDED]

    def pods_at(moment):
        return {c.pod for c in calls if c.began <= moment < min(c.ended or float("inf"), c.began + PLACE_SECONDS)}
    return max(len(pods_at(call.began)) for call in calls)


def test_starts_and_teardowns_take_turns_by_priority(runtime):
    runtime.connect_keelet(keelet={"parallelStarts": 1})
    runtime.holds_request = lambda call: call.method == "RunPodSandbox"
    pods = [add_pod("first")]
    runtime.wait_call("RunPodSandbox", "first")

    for value in (2, 1, 3):
        node.add_policy("PriorityClass", f"class-{value}", value=value)
        pods.append(add_pod(f"priority-{value}", priorityClassName=f"class-{value}"))
    for pod in pods:
        pod.wait("its cgroup", lambda: pod.cgroup.exists())
    # Nothing shows from outside that a pod has written its files and joined the queue.
    time.sleep(3)
    runtime.release()
    for pod in pods:
        pod.wait_ready()
    assert [call.pod for call in runtime.find("RunPodSandbox")] == ["first", "priority-3", "priority-2", "priority-1"]

    # Slow enough to overlap, if they could.
    runtime.holds_answer = lambda call: call.method == "StopPodSandbox" and time.monotonic() < call.began + 1
    for pod in pods:
        pod.file.unlink()
    node.wait_for("all pods to be gone", lambda: node.get("/v1/pods")["items"] == [])
    assert {call.pod for call in runtime.find("StopPodSandbox")} == {pod.name for pod in pods}
    assert most_places_taken(runtime) == 1


def test_hung_calls_give_up_their_places(runtime):
    runtime.connect_keelet(keelet={"parallelStarts": 2})
    runtime.holds_request = lambda call: call.method == "RunPodSandbox" and call.pod != "next"
    stuck = [add_pod("stuck-a"), add_pod("stuck-b")]
    hung = [runtime.wait_call("RunPodSandbox", pod.name) for pod in stuck]

    add_pod("next").wait_ready()
    waited = runtime.wait_call("RunPodSandbox", "next").began - min(call.began for call in hung)
    assert PLACE_SECONDS < waited < 30
    assert [call.ended for call in hung] == [None, None]
    assert most_places_taken(runtime) == 2

    runtime.release()
    for pod in stuck:
        pod.wait_ready()
    assert len(runtime.find("RunPodSandbox")) == 3


def test_a_hung_call_delays_no_other_pod_and_no_eviction(runtime):
    settings = {"runtimeRequestTimeout": "20m", "keelet": {"parallelStarts": 4}}
    runtime.connect_keelet(**settings)
    hanging = [("StartContainer", "starting"), ("StopContainer", "stopping")]
    runtime.holds_request = lambda call: (call.method, call.pod) in hanging
    starting, stopping = [add_pod(name, priorityClassName="high") for _, name in hanging]
    stopping.wait_ready().file.unlink()
    hung = [runtime.wait_call(*what) for what in hanging]

    bulky = add_worker("bulky", worker(fill("/data/f", 2)), size_limit="1Mi")
    add_pod("passing").wait_ready().remove()
    wait_evicted(bulky)
    bulky.remove()

    memory.limit_tree(300, **runtime.settings(**settings))
    memory.wait_evicted(memory.hog("greedy", "grow", 50))
    assert [call.ended for call in hung] == [None, None]

    runtime.release()
    starting.wait_ready()
    stopping.wait("it to be gone", lambda: node.request(stopping.route)[0] == 404)


def test_a_call_that_timed_out_but_took_effect_leaves_one_of_each(runtime):
    runtime.connect_keelet(runtimeRequestTimeout="15s", keelet={"parallelStarts": 3})
    methods = {"sandbox": "RunPodSandbox", "create": "CreateContainer", "start": "StartContainer"}
    runtime.holds_answer = lambda call: (call.method == methods.get(call.pod) and
                                         call is runtime.find(call.method, call.pod)[0])
    pods = [add_pod(name, restartPolicy="Never") for name in methods]

    for pod in pods:
        call, timeout = runtime.wait_call(methods[pod.name], pod.name), 30 if pod.name == "sandbox" else 15
        pod.wait("the timeout", lambda: call.ended)
        assert timeout - 3 < call.ended - call.began < timeout + 10
    for pod in pods:
        pod.wait_ready().wait("one sandbox and one container", lambda: len(containers_of(pod)) == len(pod.pids()) == 2)
        assert pod.container()["restartCount"] == 0


def test_a_manifest_that_comes_and_goes_never_runs_twice(tmp_path):
    draw = random.Random(os.environ.get("KEELET_SEED") or "1")
    pod, record = node.Pod("fickle"), tmp_path / "record"
    record.touch()

    def restore(version):
        # The number is the copy's process id on the node. As it ignores SIGTERM, each copy is slow to go.
        script = ("trap '' TERM; for pid in $(cut -d' ' -f1 /t/record); do"
                  " grep -qs 31337 /proc/$pid/cmdline && echo $pid >>/t/overlaps; done;"
                  f" echo $$$$ {version} >>/t/record; exec sleep 31337")
        main = container(script=script, volumeMounts=[{"name": "t", "mountPath": "/t"}])
        manifest = node.manifest(pod.name, main, hostNetwork=True, hostPID=True, terminationGracePeriodSeconds=1,
                                 volumes=[{"name": "t", "hostPath": {"path": str(tmp_path)}}])
        (node.MANIFESTS / ".new").write_text(json.dumps(manifest))
        (node.MANIFESTS / ".new").rename(pod.file)

    def pause():
        time.sleep(draw.uniform(0, draw.choice([0, 0.05, 0.5, 2])))

    def copies():
        return [int(pid) for pid in node.run("pgrep", "-xf", "sleep 31337", check=False).stdout.split()]

    # Mostly the pod comes back with the UID that it had. Every tenth time it has a new one, and gets to run.
    for turn in range(101):
        version = turn // 10
        restore(version)
        if turn % 10 == 0:
            pod.wait(f"version {version}", lambda: record.read_text().endswith(f" {version}\n"))
        if turn < 100:
            pause()
            pod.file.unlink()
            pause()

    pod.wait_ready().wait("one copy", lambda: copies() == [pod.pid()])
    assert not (tmp_path / "overlaps").exists()
    assert len(node.get("/v1/pods")["items"]) == 1
    assert len(RUNTIME.containers("io.kubernetes.pod.name", "fickle-node1")) == 2


def test_an_oom_kill_that_the_runtime_missed_is_named(runtime):
    runtime.connect_keelet()
    # Of the same length, so that the message stays well-formed.
    runtime.rewrite = lambda answer: answer.replace(b"OOMKilled", b"SomeError")
    greedy = container("greedy", command=["hog", "hold", "200"], resources={"limits": {"memory": "32Mi"}})
    other = container("other", script="until [ -e /end ]; do sleep 1; done; exit 137")
    pod = add_pod("killed", greedy, other, restartPolicy="Never")

    def reason(name):
        return pod.wait(f"the end of {name}", lambda: pod.container(name)["state"]["terminated"]["reason"])

    assert reason("greedy") == "OOMKilled"
    # Until the container runs, the process in its cgroup is runc, whose root may still be the node's.
    pod.wait("its sibling", lambda: "running" in pod.container("other")["state"])
    Path(f"/proc/{pod.pid('other')}/root/end").touch()
    assert reason("other") == "Error"
