# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's side of the benchmarks, which tools/bench starts."""
import itertools
import json
import math
import random
import statistics
import sys

import kube
from host import cluster, wait_for
from nodes import CONFIG, MIB, Node

IDLE_PODS = 30
REACTION_TRIALS = {"kubelet": 11, "keelet": 100}
GROWTH_TRIALS = 5
OVERHEAD_PAIRS = 30

node = Node("node1", "node1", "certificate", [], maxPods=110, evictionPressureTransitionPeriod="1s")
numbers = itertools.count()


def probe(*argv):
    return json.loads(node.run(f"python3 probe.py {' '.join(map(str, argv))}", timeout=1800))


def start(agent, tree_mib, threshold_mib, **settings):
    total = int(node.run("grep MemTotal /proc/meminfo").split()[1]) * 1024
    node.run("mkdir -p /etc/keelet")
    node.write_config(systemReserved={"memory": str(total - tree_mib * MIB)}, resolvConf="",
                      evictionHard={"memory.available": f"{threshold_mib}Mi"}, **settings)
    cluster("join", node.name, node.proof, f"--config={CONFIG}", KEELET_AGENT=agent)
    wait_for("the tree", lambda: node.run("cat /sys/fs/cgroup/kubepods.slice/memory.max") == f"{tree_mib * MIB}\n")


def add_pod(namespace, **spec):
    return namespace.add_pod(f"pod{next(numbers)}", on=node, restartPolicy="Never", terminationGracePeriodSeconds=0,
                             automountServiceAccountToken=False, tolerations=[{"operator": "Exists"}], **spec)


def with_victim(namespace, *argv):
    """Returns once the node is quiet again."""
    victim = add_pod(namespace, priorityClassName="victim").wait_ready()
    result = probe(argv[0], victim.container_id, *argv[1:])
    victim.wait_phase("Failed", "Succeeded")
    cgroup = f"/sys/fs/cgroup/kubepods.slice/*/*{victim.uid.replace('-', '_')}*"
    victim.wait("its cgroup to go", lambda: node.run(f"test ! -e {cgroup} && echo gone"))
    return result


def remove_pods(namespace):
    namespace.kubectl("delete", "pods", "--all", "--timeout=600s", timeout=700)


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def reaction(namespace):
    times, idle = {}, []
    probe("set_up_tracer")
    for agent, trials in REACTION_TRIALS.items():
        start(agent, 400, 200)
        while len(idle) < IDLE_PODS:
            idle += [pod.wait_ready() for pod in [add_pod(namespace) for _ in range(5)]]
        # The kubelet's figures for a pod can be 15 s old, and until they show the victim it evicts others first.
        # It looks every 10 s, and must be met at any point of that.
        pause = (16, 26) if agent == "kubelet" else (0.5, 1)
        times[agent] = [with_victim(namespace, "reaction", agent, 200 * MIB, *pause) for _ in range(trials)]
        assert all(pod.is_running() for pod in idle)
        print(f"reaction  {agent:8} {trials} trials, in ms: least {min(times[agent]) * 1000:.1f},",
              *[f"{name} {percentile(times[agent], share) * 1000:.1f},"
                for name, share in (("median", 0.5), ("p90", 0.9), ("p99", 0.99))],
              f"most {max(times[agent]) * 1000:.1f}")
    ratio = statistics.median(times["kubelet"]) / percentile(times["keelet"], 0.99)
    print(f"reaction  keelet's p99 is 1/{ratio:.0f} of the kubelet's median")
    probe("tear_down_tracer")
    remove_pods(namespace)


def growth(namespace):
    for sensor in ("bpf", "fallback"):
        start("keelet", 1300, 100, keelet={"sensor": sensor})
        for asked in (500 * 2 ** step for step in itertools.count()):
            trials = [with_victim(namespace, "growth", asked) for _ in range(GROWTH_TRIALS)]
            beaten, rate = sum(trial["beaten"] for trial in trials), statistics.median(t["rate"] for t in trials)
            print(f"growth    {sensor:8} {rate:5.0f} MiB/s: beaten in {beaten} of {GROWTH_TRIALS} trials")
            if beaten < GROWTH_TRIALS / 2:
                break
            if rate < 0.7 * asked:
                print(f"growth    {sensor:8} this guest cannot grow faster")
                break
    remove_pods(namespace)


def overhead(namespace):
    start("keelet", 1300, 100)
    result = probe("overhead", add_pod(namespace).wait_ready().container_id, OVERHEAD_PAIRS)
    slowdowns = [100 * (ratio - 1) for ratio in result["ratios"]]
    medians = [statistics.median(random.choices(slowdowns, k=len(slowdowns))) for _ in range(2000)]
    print(f"overhead  page faults take {statistics.median(slowdowns):+.1f}% with the agent running",
          f"(median of {OVERHEAD_PAIRS} pairs; 95% interval {percentile(medians, 0.025):+.1f}%",
          f"to {percentile(medians, 0.975):+.1f}%)")
    print(f"overhead  the kernel counts {100 * result['inBpf']:.2f}% of that time as spent in the BPF programs")
    remove_pods(namespace)


if __name__ == "__main__":
    kube.kubectl("apply", "--filename=-", stdin=json.dumps(kube.resource("PriorityClass", "victim", value=-1)))
    for name in sys.argv[1:] or ["reaction", "growth", "overhead"]:
        globals()[name](kube.Namespace("bench"))
