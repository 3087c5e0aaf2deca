# SPDX-License-Identifier: GPL-2.0-or-later
"""What the kernel holds pods to."""
import os
from pathlib import Path

import pytest

import node
from node import CGROUPS, MIB, add_example, add_pod, container, read
from runtime import RUNTIME

MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def limits_of(cgroup):
    return {name: read(cgroup, name) for name in ("memory.max", "cpu.max", "cpu.weight")}


def reload_systemd():
    node.run("systemctl", "daemon-reload")
    # systemd applies cgroup settings after the reload returns, but before it finishes another job.
    node.run("systemd-run", "--wait", "true")


@pytest.mark.smoke
def test_pod_cgroup_is_containers_plus_overhead(driver):
    web = add_example("web").wait_ready()
    expected = {"memory.max": "335544320", "cpu.max": "125000 100000", "cpu.weight": "49"}
    path = {"systemd": f"kubepods.slice/kubepods-pod{web.uid}.slice", "cgroupfs": f"kubepods/pod{web.uid}"}[driver]

    assert limits_of(CGROUPS / path) == expected
    assert read(f"/proc/{web.pid('app')}", "cgroup").startswith(f"0::/{path}/")
    assert read(web.container_cgroup("proxy"), "memory.max") == str(100 * MIB)
    assert read(web.container_cgroup("proxy"), "cpu.max") == "70000 100000"
    assert read(web.container_cgroup("proxy"), "memory.oom.group") == "1"

    reload_systemd()
    assert limits_of(CGROUPS / path) == expected

    described = node.keelctl("describe", "pod", "web")
    assert "100Mi (app) + 100Mi (proxy) + 120Mi (overhead) = 320Mi" in described
    assert "the kernel has" not in described

    uid = web.uid
    web.write(web.file.read_text().replace("{cpu: 700m, memory: 100Mi}", "{cpu: 700m}")).wait_replaced(uid)
    assert limits_of(web.cgroup) == expected | {"memory.max": "max"}
    assert web.status["qosClass"] == "Burstable"
    assert node.traces_of(uid) == []


@pytest.fixture
def huge_pages():
    """keelet counts them when it starts."""
    pool = Path("/proc/sys/vm/nr_hugepages")
    pool.write_text("2")
    node.restart()
    yield
    pool.write_text("0")
    node.restart()


@pytest.mark.full
def test_tree_levels_pids_and_huge_pages(driver, huge_pages):
    node.configure(systemReserved={"memory": "300Mi", "cpu": "500m"}, kubeReserved={"memory": "100Mi"},
                   podPidsLimit=77)
    odd = add_pod("odd", container(resources={"limits": {"cpu": "255m", "hugepages-2Mi": "4Mi"}}))
    peak = add_pod("peak", container(resources={"requests": {"cpu": "100m"}, "limits": {"memory": "64Mi"}}),
                   initContainers=[container("side", restartPolicy="Always", resources={"limits": {"memory": "32Mi"}}),
                                   container("init", "true", resources={"limits": {"memory": "128Mi"}})])
    whole = add_pod("whole", container(), resources={"limits": {"cpu": "1", "memory": "96Mi"}})
    for pod in odd, peak, whole:
        pod.wait_ready()
    reload_systemd()

    tree, burstable = whole.cgroup.parent, odd.cgroup.parent
    [best_effort] = tree.glob("*besteffort*")
    assert limits_of(tree) == {"memory.max": str(MEMORY - 400 * MIB), "cpu.max": "max 100000", "cpu.weight": "59"}
    assert read(burstable, "cpu.weight") == "14"  # 255m + 100m is 363 shares
    assert read(best_effort, "cpu.weight") == "1"

    assert read(odd.cgroup, "cpu.max") == {"systemd": "26000 100000", "cgroupfs": "25500 100000"}[driver]
    assert read(odd.cgroup, "pids.max") == "77"
    assert read(odd.cgroup, "hugetlb.2MB.max") == str(4 * MIB)
    assert read(peak.cgroup, "hugetlb.2MB.max") == "0"
    assert read(peak.cgroup, "memory.max") == str(160 * MIB)
    assert limits_of(whole.cgroup) == {"memory.max": str(96 * MIB), "cpu.max": "100000 100000", "cpu.weight": "39"}
    assert read(whole.container_cgroup(), "memory.max") == str(96 * MIB)


def test_oom_score_adj_follows_the_qos_class():
    both = {"cpu": "100m", "memory": "64Mi"}
    expected = {
        add_pod("guaranteed", container(resources={"limits": both})): -997,
        add_pod("best-effort"): 1000,
        add_pod("burstable", container(resources={"requests": {"memory": "500Mi"}})): 1000 - 1000 * 500 * MIB // MEMORY,
        add_pod("critical", priorityClassName="system-node-critical"): -997,
    }
    scores = {pod: int(read(f"/proc/{pod.wait_ready().pid()}", "oom_score_adj")) for pod in expected}

    assert scores == expected
    assert read(f"/proc/{node.unit_property('MainPID')}", "oom_score_adj") == "-999"


def test_handlers_choose_the_runtime():
    for handler in "runc", "crun":
        node.add_runtime_class(handler, handler)
    pods = {handler: add_pod(f"on-{handler}", runtimeClassName=handler) for handler in ("runc", "crun")}

    # Each keeps its state in a format of its own, and so knows only the containers that it started.
    for handler, pod in pods.items():
        identity = pod.wait_ready().container_id()
        answers = {tool: node.run(tool, "--root", RUNTIME.state_root(tool), "state", identity, check=False)
                   for tool in pods}
        assert [tool for tool, answer in answers.items() if f'"pid": {pod.pid()}' in answer.stdout] == [handler]


@pytest.mark.full
def test_a_running_pod_moves_when_the_runtime_changes_driver(switch_driver):
    pod = add_pod("mover", container(resources={"limits": {"memory": "64Mi"}})).wait_ready()
    old_cgroup = pod.cgroup

    switch_driver("cgroupfs")
    pod.wait("a restart", lambda: pod.container()["restartCount"] == 1)
    pod.wait_ready()

    assert pod.cgroup == Path(f"/sys/fs/cgroup/kubepods/burstable/pod{pod.uid}")
    assert read(pod.cgroup, "memory.max") == str(64 * MIB)
    assert pod.pid() in pod.pids()
    assert not old_cgroup.exists()
    assert node.journal("--grep=mover-node1/main: Stopping: .* another cgroup driver")


@pytest.mark.full
def test_limits_and_eviction_return_after_the_tree_is_stopped():
    node.configure(systemReserved={"memory": "300Mi"})
    pod = add_pod("uprooted", container(resources={"limits": {"memory": "64Mi"}})).wait_ready()

    node.run("systemctl", "stop", "kubepods.slice")
    pod.wait("a restart", lambda: pod.container()["restartCount"] > 0)
    pod.wait_ready()

    assert read(pod.cgroup, "memory.max") == str(64 * MIB)
    assert read(CGROUPS / "kubepods.slice", "memory.max") == str(MEMORY - 300 * MIB)
    assert [item["name"] for item in node.get("/v1/rank")["items"]] == ["uprooted-node1"]
    assert node.status()["memory"]["availableBytes"]["pods"] < MEMORY - 300 * MIB
