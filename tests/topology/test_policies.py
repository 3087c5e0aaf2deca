# SPDX-License-Identifier: GPL-2.0-or-later
"""Under each policy, keelet and the kubelet get the same seeded pods, and take over each other's."""
import json
import os
import random

import pytest

import kube
from host import wait_for
from nodes import TASKS

STEPS = int(os.environ.get("KEELET_TOPOLOGY_STEPS", 12))
DEVICE = "example.com/fpga"
# What the pods may ask for in all. No scheduler would send more.
ROOM = {"cpu": 7000, "memory": 2000, "hugepages-2Mi": 64, DEVICE: 3}
UNITS = {"cpu": "m", "memory": "Mi", "hugepages-2Mi": "Mi", DEVICE: ""}

CPUS = {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}
MEMORY = {"memoryManagerPolicy": "Static", "reservedMemory": [{"numaNode": 0, "limits": {"memory": "600Mi"}}]}
POLICIES = {
    "cpus": {"cpuManagerPolicy": "static", "kubeReserved": {"cpu": "500m"}},
    "whole-cores": CPUS | {"cpuManagerPolicyOptions": {"full-pcpus-only": "true", "strict-cpu-reservation": "true"}},
    "distributed": CPUS | MEMORY | {"cpuManagerPolicyOptions": {"distribute-cpus-across-numa": "true"}},
    "best-effort": CPUS | MEMORY | {"topologyManagerPolicy": "best-effort"},
    "restricted": CPUS | MEMORY | {"topologyManagerPolicy": "restricted"},
    "single-numa-node": CPUS | MEMORY | {"topologyManagerPolicy": "single-numa-node"},
    "pod-scope": CPUS | MEMORY | {"topologyManagerPolicy": "restricted", "topologyManagerScope": "pod"},
}

REPORT = "echo $(grep _allowed_list /proc/self/status; cat /sys/fs/cgroup/cpu.max) $DEVICES"


def start(node, agent):
    node.run(f"systemctl stop keelet kubelet; systemctl start {agent}")
    node.run("mkdir -p /run/test-drivers; echo numa >/run/test-drivers/fpga.mode; systemctl is-active test-drivers || "
             "systemd-run --collect --unit=test-drivers python3 /root/drivers.py")
    wait_for(f"{agent} to have the devices", lambda: len(pod_resources(node)["allocatable"]["devices"]) == ROOM[DEVICE])
    wait_for("the Node to show them", lambda: node.get()["status"]["allocatable"].get(DEVICE) == str(ROOM[DEVICE]))


def pod_resources(node):
    return json.loads(node.run("python3 /root/pod_resources.py"))


def draw_limits(chance, has_devices):
    return {"cpu": chance.choice([500, 1000, 1000, 2000, 2000, 3000, 4000, 5000]),
            "memory": chance.choice([50, 100, 300, 500, 900, 1500])} | \
        ({"hugepages-2Mi": chance.choice([8, 24])} if chance.random() < 0.2 else {}) | \
        ({DEVICE: chance.choice([1, 1, 2])} if has_devices and chance.random() < 0.3 else {})


def draw_pod(chance, room, has_devices):
    """Its containers' limits by name, and what it takes of the room. None if nothing that fits turns up."""
    for _ in range(50):
        names = chance.choice([["a"], ["a"], ["a", "b"], ["init", "a"], ["sidecar", "a"]])
        limits = {name: draw_limits(chance, has_devices) for name in names}
        total = {resource: max(limits.get("init", {}).get(resource, 0),
                               sum(own.get(resource, 0) for name, own in limits.items() if name != "init"))
                 for resource in room}
        if all(total[resource] <= room[resource] for resource in room):
            return limits, total
    return None


def create(namespace, node, name, limits):
    def container(name):
        amounts = {resource: f"{amount}{UNITS[resource]}" for resource, amount in limits[name].items()}
        return kube.container(REPORT + ("" if name == "init" else "; exec hog idle"), name,
                              resources={"limits": amounts}, **{"restartPolicy": "Always"} if name == "sidecar" else {})

    return namespace.add_pod(name, *[container(name) for name in limits if len(name) == 1], on=node,
                             initContainers=[container(name) for name in limits if len(name) > 1],
                             automountServiceAccountToken=False)


def outcome(node, pod, n_containers):
    """The reason for its rejection, or what each container found as it started."""
    def reports():
        directory = f"/var/log/pods/{pod.namespace.name}_{pod.name}_*"
        lines = node.run(f"cd {directory} && grep -H _allowed_list */0.log").splitlines()
        return len(lines) == n_containers and [line.split("/")[0] + line.split(" F")[1] for line in lines]

    status = pod.wait_phase("Running", "Failed")
    return status["reason"] if status["phase"] == "Failed" else pod.wait("its reports", reports)


def remove(*pods):
    for pod in pods:
        pod.delete()
    for pod in pods:
        pod.wait_gone()


def play(node, policy):
    """Returns what happened at each step, and the pods that are left."""
    chance = random.Random(f"{policy}{os.environ.get('KEELET_SEED', '')}")
    namespace, running, story = kube.Namespace("numa"), {}, []
    # A shared container needs a CPU that is not strictly reserved.
    whole = ROOM | {"cpu": 6000} if policy == "whole-cores" else ROOM

    for step in range(STEPS):
        while not (drawn := draw_pod(chance, {name: amount - sum(total[name] for total in running.values())
                                              for name, amount in whole.items()},
                                     has_devices="topologyManagerPolicy" in POLICIES[policy])):
            victim = chance.choice(list(running))
            remove(victim)
            del running[victim]
        pod = create(namespace, node, f"pod{step}", drawn[0])
        story.append((drawn[0], outcome(node, pod, len(drawn[0]))))
        print(story[-1])
        if isinstance(story[-1][1], list):
            running[pod] = drawn[1]
    story.append(pod_resources(node))

    # A kubelet does not learn which devices keelet has given out.
    remove(*[pod for pod, total in running.items() if total[DEVICE]])
    return story, [pod for pod, total in running.items() if not total[DEVICE]]


def kernel_cpusets(node, pods):
    """By container id, so a container that was restarted shows too."""
    ids = [status["containerID"].removeprefix("containerd://") for pod in pods
           for status in pod.status["containerStatuses"]]
    return {id: node.run(f"grep _allowed_list /proc/$(cat {TASKS}/{id}/init.pid)/status") for id in ids}


def hand_over(node, agent, pods):
    wait_for("the shared pool to settle", lambda: not is_shared_pool_stale(node, pods))
    before, cpusets = pod_resources(node), kernel_cpusets(node, pods)
    start(node, agent)
    wait_for("the same assignments", lambda: pod_resources(node) == before)
    assert kernel_cpusets(node, pods) == cpusets
    remove(*pods)


def is_shared_pool_stale(node, pods):
    state = json.loads(node.run("cat /var/lib/kubelet/cpu_manager_state"))
    known = [state["defaultCpuSet"], *[cpus for pod in state.get("entries", {}).values() for cpus in pod.values()]]
    return set(state.get("entries", {})) - {pod.uid for pod in pods} or \
        any(text.split()[1] not in known for text in kernel_cpusets(node, pods).values())


@pytest.mark.parametrize("policy", POLICIES)
def test_same_cpusets_and_rejections_as_the_kubelet(node, policy):
    """keelet starts first, on the checkpoints of the policy before, with which the kubelet would not start."""
    kube.kubectl("delete", "pods", "--all", "--all-namespaces", "--force")
    node.write_config(**POLICIES[policy], cpuManagerReconcilePeriod="2s")
    start(node, "keelet")
    ours, pods = play(node, policy)
    hand_over(node, "kubelet", pods)
    theirs, pods = play(node, policy)
    hand_over(node, "keelet", pods)
    # These two devices are on the same NUMA node, and the kubelet picks either.
    assert json.loads(json.dumps(ours).replace("fpga-2", "fpga-1")) == \
        json.loads(json.dumps(theirs).replace("fpga-2", "fpga-1"))


def start_with_single_numa_node(node):
    """Starts keelet with that policy and no pods. Returns a namespace for the test's own."""
    kube.kubectl("delete", "pods", "--all", "--all-namespaces", "--force")
    node.write_config(**POLICIES["single-numa-node"])
    start(node, "keelet")
    return kube.Namespace("numa")


def test_assignments_survive_a_reboot_and_are_shown(node):
    namespace = start_with_single_numa_node(node)
    first = create(namespace, node, "first", {"a": {"cpu": 2000, "memory": 100}}).wait_ready()
    second = create(namespace, node, "second", {"a": {"cpu": 2000, "memory": 100}}).wait_ready()
    remove(first)

    node.reboot()
    node.connect()
    second.wait("its restart", lambda: second.container["restartCount"] == 1 and second.is_running())
    assert [text.split() for text in kernel_cpusets(node, [second]).values()] == \
        [["Cpus_allowed_list:", "4-5", "Mems_allowed_list:", "1"]]

    drawing = node.run("keelctl get topology")
    print(drawing)
    assert "[0:* 1:.]  [2:. 3:.]" in drawing and "[4:A 5:A]  [6:. 7:.]" in drawing
    assert f"A {namespace.name}/second a 4-5 1 1 100Mi memory" in " ".join(drawing.split())
    described = " ".join(node.run(f"keelctl describe pod second -n {namespace.name}").split())
    assert "a gets 2 exclusive CPUs" in described and "a 4-5 1 1 100Mi memory" in described


def test_a_pod_that_fills_the_numa_node_of_another_is_evicted(node):
    namespace = start_with_single_numa_node(node)
    pinned = create(namespace, node, "pinned", {"a": {"cpu": 4000, "memory": 500}}).wait_ready()
    assert [text.split()[3] for text in kernel_cpusets(node, [pinned]).values()] == ["1"]

    # Its CPUs are on node 0, so it is bound to node 1 by hand. Unbound, it would go on to the other node unharmed.
    filler = namespace.add_pod("filler", kube.container("until grep -q 'Mems_allowed_list:.1$' /proc/self/status; "
                                                        "do sleep 1; done; exec hog grow 20"), on=node).wait_ready()
    identity = filler.container["containerID"].removeprefix("containerd://")
    node.run(f"echo 1 >$(find /sys/fs/cgroup -type d -name '*{identity}*')/cpuset.mems")

    status = filler.wait_phase("Failed")
    assert status["reason"] == "Evicted" and "NUMA node 1" in status["message"]
    assert "Memory on NUMA node 1" in node.run("keelctl why filler -n " + namespace.name)
    assert pinned.is_running() and node.run("grep ^oom_kill /proc/vmstat").split() == ["oom_kill", "0"]
