# SPDX-License-Identifier: GPL-2.0-or-later
"""Seeded rounds that create, change and delete pods on node2 while something else goes wrong.

$KEELET_SEED gives other rounds, and $KEELET_ROUNDS their number.
"""
import contextlib
import json
import os
import random
import time
from dataclasses import dataclass

import pytest

import kube
from host import TOP, wait_for
from kube import container, mounts
from nodes import MANIFESTS, MIB, node2

pytestmark = [pytest.mark.keelet, pytest.mark.disruptive]

MOST_PODS = 6


@contextlib.contextmanager
def around(before, after):
    node2.run(before)
    try:
        yield
    finally:
        node2.run(after)


# Each fault takes a function that changes pods, and returns when the fault is over.

def kill_agent(change):
    change()
    node2.kill_agent(then="start")


def stop_agent(change):
    with node2.agent_stopped():
        change()


def restart_runtime(change):
    change()
    node2.run("systemctl restart containerd")


def freeze_runtime(change):
    with around(*[f"systemctl kill --kill-who=main --signal={name} containerd" for name in ("STOP", "CONT")]):
        change()


def cut_server(change):
    rule = "OUTPUT -o lo -p tcp --dport $(grep -oP '127.0.0.1:\\K[0-9]+' /etc/kubernetes/kubelet.conf) " \
           "-j REJECT --reject-with tcp-reset"
    with around(f"iptables -I {rule}", f"iptables -D {rule}"):
        change()


def reload_systemd(change):
    change()
    node2.run("systemctl daemon-reload")


def reexecute_systemd(change):
    change()
    node2.run("systemctl daemon-reexec")


def fill_disk(change):
    with around("fallocate -l 20G /filler; cat /dev/zero >/filler2; true", "rm /filler /filler2"):
        change(with_files=False)


def step_clock(change):
    with around("date -s '+3 hours'", "date -s '-3 hours'"):
        change()


def cut_power(change):
    change(with_files=False)
    node2.cut_power()
    node2.connect()


QUICK = [kill_agent, stop_agent, restart_runtime, freeze_runtime, cut_server, reload_systemd, reexecute_systemd,
         fill_disk, step_clock]


def local_uid(metadata):
    return metadata.get("annotations", {}).get("kubernetes.io/config.mirror", metadata["uid"])


@dataclass
class Wanted:
    is_static: bool
    mib: int
    has_network: bool
    pid: int = None  # once it was seen to run, and until there is a cause for it to end


class Run:
    def __init__(self, namespace, seed):
        self.namespace, self.dice = namespace, random.Random(seed)
        self.pods, self.made = {}, 0

    def resources(self, pod):
        return {"limits": {"memory": f"{pod.mib}Mi", "cpu": "500m"}, "requests": {"memory": "8Mi", "cpu": "10m"}}

    def submit(self, name):
        pod = self.pods[name]
        main = container(resources=self.resources(pod), volumeMounts=mounts("scratch"))
        spec = {"hostNetwork": not pod.has_network, "volumes": [{"name": "scratch", "emptyDir": {"medium": "Memory"}}]}
        if pod.is_static:
            node2.add_static_pod(self.namespace, name, main, **spec)
            node2.run(f"sync {MANIFESTS} {MANIFESTS}/*")
        else:
            self.namespace.add_pod(name, main, on=node2, tolerations=[{"operator": "Exists"}], **spec)

    def create(self, with_files):
        name, self.made = f"p{self.made}", self.made + 1
        self.pods[name] = Wanted(with_files and self.dice.random() < 0.3, 32, self.dice.random() < 0.3)
        self.submit(name)

    def resize(self, name):
        pod = self.pods[name]
        pod.mib = self.dice.choice([mib for mib in (32, 48, 64) if mib != pod.mib])
        if pod.is_static:
            pod.pid = None
            self.submit(name)
        else:
            self.namespace.patch(f"pod/{name}", "--subresource=resize",
                                 spec={"containers": [{"name": "main", "resources": self.resources(pod)}]})

    def delete(self, name):
        if self.pods.pop(name).is_static:
            node2.run(f"rm {MANIFESTS}/{name}.yaml; sync {MANIFESTS}")
        else:
            kube.Pod(self.namespace, name).delete(*self.dice.choice([[], ["--force", "--grace-period=0"]]))

    def change(self, with_files=True):
        for _ in range(self.dice.randint(1, 3)):
            names = [name for name, pod in self.pods.items() if with_files or not pod.is_static]
            if not names or self.dice.random() > len(self.pods) / MOST_PODS:
                self.create(with_files)
            else:
                self.dice.choice([self.resize, self.delete])(self.dice.choice(names))
        # Not a wait: it decides at which of the agent's steps the fault strikes.
        time.sleep(self.dice.uniform(0, 1.5))

    def unsettled(self):
        """What is not yet as it should be. What must never be so fails at once."""
        everywhere = kube.get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={node2.name}")["items"]
        shown = {item["metadata"]["name"].removesuffix(f"-{node2.name}"): item for item in everywhere}
        uids = {name: local_uid(item["metadata"]) for name, item in shown.items()}
        census = json.loads(node2.run("python3 -S census.py", stdin=" ".join(["none", *uids.values()])))

        alive = {process["pid"] for process in census["processes"]}
        assert [name for name, pod in self.pods.items() if pod.pid and pod.pid not in alive] == [], "killed"
        if shown.keys() != self.pods.keys():
            return f"the server has {sorted(shown)}, and not {sorted(self.pods)}"

        pids = {}
        for name, pod in self.pods.items():
            own = [process for process in census["processes"] if process["uid"] == uids[name]]
            assert len([p for p in own if p["limits"][0][0] != "max"]) <= 1, f"{name} runs twice: {own}"
            status = shown[name]["status"]
            assert status["phase"] in ("Pending", "Running") or pod.is_static, f"{name} has ended: {status}"

            [state] = status.get("containerStatuses", [{}])
            main = [p for p in own if state.get("containerID", "none").removeprefix("containerd://") in p["cgroup"]]
            if not (status["phase"] == "Running" and state["ready"] and main and len(own) == 2):
                return f"{name} shows {status}, and has {own}"
            if main[0]["limits"] != [[str(pod.mib * MIB), "50000 100000"]] * 2 or \
                    state["resources"]["limits"]["memory"] != f"{pod.mib}Mi":
                return f"{name} should have {pod.mib}Mi, shows {state['resources']}, and has {main}"
            # On a busy node containerd can take a pod's shim for dead, and give its address to a second one. Once
            # restarted, it then reports that the sandbox has ended, which is a cause.
            pids[name] = main[0]["pid"] if own[0]["shim"] == own[1]["shim"] else None

        left = [trace for trace, uid in census["traces"].items() if uid not in uids.values()]
        if left or census["strayContainers"] or len(alive) != 2 * len(self.pods) or \
                census["networks"] != sum(pod.has_network for pod in self.pods.values()):
            return f"left behind: {census | {'traces': left}}"
        for name, pid in pids.items():
            self.pods[name].pid = pid
        return None

    def settle(self):
        def is_settled():
            if why := self.unsettled():
                # A census keeps the guest's one CPU from the work that is awaited.
                time.sleep(2)
                raise LookupError(why)
            return True
        wait_for("the node to settle", is_settled)

    def play(self, fault):
        fault(self.change)
        if fault is cut_power:
            for pod in self.pods.values():
                pod.pid = None
        self.settle()


def play(namespace, faults):
    node2.guest("put", TOP / "tests/cluster/census.py", "/root")
    # The images could not be pulled again.
    node2.write_config(imageGCHighThresholdPercent=100)
    node2.run("sync; systemctl restart keelet")
    wait_for("earlier pods to go", lambda: not node2.keelctl("get", "pods")["items"])

    run = Run(namespace, os.environ.get("KEELET_SEED") or "0")
    watched = 0
    for number, fault in enumerate(faults(run.dice)):
        began = time.monotonic()
        print(f"round {number}: {fault.__name__}", end="", flush=True)
        run.play(fault)
        print(f", {time.monotonic() - began:.0f} s, {len(run.pods)} pods")
        watched += sum(pod.pid is not None for pod in run.pods.values())
    assert watched > 0, "no kill could have shown"
    assert node2.run("journalctl --quiet --unit=keelet --grep='code=dumped' || true") == ""


@pytest.mark.full
def test_a_few_faults(ns, rejoin, static_pods):
    play(ns, lambda dice: [*dice.sample(QUICK[1:], 3), kill_agent])


@pytest.mark.full
def test_many_faults(ns, rejoin, static_pods):
    rounds = int(os.environ.get("KEELET_ROUNDS") or 200)
    play(ns, lambda dice: [cut_power if number % 20 == 10 else dice.choice(QUICK) for number in range(rounds)])
