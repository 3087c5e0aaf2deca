# SPDX-License-Identifier: GPL-2.0-or-later
"""Who dies under memory pressure, with keelet, and with the kubelet alone and beside an OOM daemon.

Each scenario fills the whole node, since earlyoom sees nothing smaller, and returns the pods that ought to die.
Sizes are in MiB.
"""
import json
import sys
import tempfile
import time
from pathlib import Path

import kube
from host import run
from rig import boot, node

# Twice what the slowest of them needs: systemd-oomd, which waits for 20 s of pressure.
WATCH_SECONDS = 50
AFTERMATH_SECONDS = 15

SETUPS = {"keelet": None, "kubelet": None, "kubelet and earlyoom": "earlyoom",
          "kubelet and systemd-oomd": "systemd-oomd"}


def available():
    return int(node.run("grep MemAvailable /proc/meminfo").split()[1]) // 1024


def spike(hog, rate=100):
    hog("db", "hold", available() - 600, request=200, priority="high")
    hog("batch", "grow", rate, request=50)
    return ["batch"]


def flat_out(hog):
    return spike(hog, 0)


def leak(hog):
    hog("steady", "hold", available() - 400, request=200)
    hog("leaker", "grow", 20, request=20)
    return ["leaker"]


def thrash(hog):
    hog("db", "scan", 500, 0, request=550, priority="high")
    hog("batch", "hold", available() - 300)
    return ["batch"]


def cache(hog):
    held = available() - 400
    hog("web", "hold", held, request=held + 20, priority="high")
    hog("backup", "scan", 340, 3)
    return []


def own_limit(hog):
    hog("tight", "scan", 150, 0, limit=100)
    return []


SCENARIOS = [spike, flat_out, leak, thrash, cache, own_limit]


class Trial:
    def __init__(self):
        self.namespace = kube.Namespace("rivals")
        self.began = node.run("sync; echo 1 >/proc/sys/vm/drop_caches; date +%s").strip()

    def start_hog(self, name, *arguments, request=None, limit=None, cpus=0, priority="low"):
        resources = {key: {"memory": f"{mib}Mi"} for key, mib in (("requests", request), ("limits", limit)) if mib}
        if cpus:
            resources.setdefault("requests", {})["cpu"] = str(cpus)
        main = kube.container(
            command=["hog", *map(str, arguments)] + (["/data/f"] if arguments[0] in ("scan", "serve") else []),
            resources=resources, volumeMounts=kube.mounts("data"))
        return self.namespace.add_pod(name, main, on=node, priorityClassName=priority, restartPolicy="Never",
                                      volumes=[{"name": "data"}], tolerations=[{"operator": "Exists"}])

    def hog(self, name, *arguments, **resources):
        """Returns once it has its memory, unless it never stops growing."""
        pod = self.start_hog(name, *arguments, **resources)
        pod.wait_phase("Running", "Failed")
        if arguments[0] != "grow":
            pod.wait("its memory", lambda: self.dead() or "holding" in node.log(pod))
        return pod

    def dead(self):
        return {pod["metadata"]["name"]: pod["status"] for pod in self.namespace.get("pods")["items"]
                if pod["status"]["phase"] in ("Failed", "Succeeded")}

    def killers(self):
        journal = node.run(f"journalctl --since=@{self.began} --output=cat")
        signs = {"the kernel": "Killed process", "earlyoom": ": badness ", "systemd-oomd": "due to memory pressure"}
        return [killer for killer, sign in signs.items() if sign in journal] + \
            ["eviction"] * any(status.get("reason") == "Evicted" for status in self.dead().values())

    def play(self, scenario):
        right = scenario(self.hog)
        deadline = time.monotonic() + WATCH_SECONDS
        while time.monotonic() < deadline and not self.dead():
            time.sleep(2)
        if self.dead():
            time.sleep(AFTERMATH_SECONDS)

        dead, killers = sorted(self.dead()), self.killers()
        self.namespace.kubectl("delete", "pods", "--all", "--timeout=600s", timeout=700)
        outcome = f"{' and '.join(dead)}, by {' and '.join(killers)}" if dead else "none"
        return outcome if dead == right and "the kernel" not in killers else f"**{outcome}**"


def install(rival):
    """With the package's settings. systemd-oomd watches only what it is told to, here with its default limit."""
    with tempfile.TemporaryDirectory() as directory:
        run("env", "-C", directory, "apt-get", "download", rival)
        node.guest("put", *Path(directory).iterdir(), "/root")
    # The package starts systemd-oomd before D-Bus has read the policy that gives it its name.
    node.run(f"dpkg --install {rival}_*.deb && systemctl restart {rival}", timeout=300)
    if rival == "systemd-oomd":
        node.run("systemctl set-property --runtime kubepods.slice ManagedOOMMemoryPressure=kill")
        assert "/kubepods.slice" in node.run("sleep 2; oomctl")


def measure(setup, build):
    boot(setup.split()[0], build)
    if SETUPS[setup]:
        install(SETUPS[setup])
    for scenario in SCENARIOS:
        outcome = Trial().play(scenario)
        print(setup, scenario.__name__, outcome, file=sys.stderr)
        yield outcome


def add_priority_classes():
    for priority, value in (("low", 0), ("high", 1000)):
        kube.kubectl("apply", "--filename=-", stdin=json.dumps(kube.resource("PriorityClass", priority, value=value)))


if __name__ == "__main__":
    add_priority_classes()
    columns = {setup: list(measure(setup, sys.argv[1])) for setup in sys.argv[2:] or SETUPS}
    print(f"| Scenario | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for scenario, *cells in zip(SCENARIOS, *columns.values()):
        print(f"| {scenario.__name__.replace('_', ' ')} | {' | '.join(cells)} |")
