# SPDX-License-Identifier: GPL-2.0-or-later
"""A node that has run many short pods is as it was before."""
import os
from pathlib import Path

import pytest

import node
from node import add_pod, container

BATCH = 20
PODS = int(os.environ.get("KEELET_PODS") or 1000)

# Only in the node's PID namespace does a child outlive its container's first process. crun is the quicker runtime.
KINDS = [
    ({"runtimeClassName": "crun"}, container(script="true")),
    ({"runtimeClassName": "crun", "volumes": [{"name": "v", "emptyDir": {"medium": "Memory"}}]},
     container(script="echo >/v/file", volumeMounts=[{"name": "v", "mountPath": "/v"}])),
    ({}, container(script='mkdir -p "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/../nested/deeper"',
                   securityContext={"privileged": True})),
    ({"runtimeClassName": "crun", "hostPID": True},
     container(script="setsid hog idle </dev/null >/dev/null 2>&1 &")),
]


def run_batch(first):
    pods = []
    for number in range(first, first + BATCH):
        spec, main = KINDS[number % len(KINDS)]
        pods.append(add_pod(f"short{number}", main, restartPolicy="Never", hostNetwork=True, **spec))
    for pod in pods:
        pod.wait_phase("Succeeded")
    for pod in pods:
        pod.file.unlink()
    node.wait_for("them to go", lambda: not any(Path("/var/lib/keelet/pods").iterdir()))


def counts(process):
    return {"descriptors": len(list((process / "fd").iterdir())),
            "threads": len(list((process / "task").iterdir())),
            "cgroups": len(list((node.CGROUPS / "kubepods.slice").rglob("cgroup.procs"))),
            "processes": node.pids_below(node.CGROUPS / "kubepods.slice"),
            "mounts": len(Path("/proc/mounts").read_text().splitlines()),
            "accounts": node.accounts_in_the_kernel()}


def anonymous_kib(process):
    return int(dict(line.split(":") for line in (process / "status").read_text().splitlines())["RssAnon"].split()[0])


@pytest.mark.soak
def test_short_pods_leave_nothing_behind():
    node.add_runtime_class("crun", "crun")
    process = Path("/proc", node.unit_property("MainPID"))
    before = counts(process)

    # The log of 512 events fills up at three a pod, and the heap grows to the size of one batch.
    warm_up = 10 * BATCH
    for first in range(0, warm_up, BATCH):
        run_batch(first)
    memory = anonymous_kib(process)

    for first in range(warm_up, PODS, BATCH):
        run_batch(first)
        print(f"after {first + BATCH} pods: {anonymous_kib(process)} KiB, {counts(process)}", flush=True)
    node.wait_for(before, lambda: counts(process) == before)
    print(f"{before}; anonymous memory went from {memory} to {anonymous_kib(process)} KiB")
    assert anonymous_kib(process) < memory * 1.1
