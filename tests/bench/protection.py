# SPDX-License-Identifier: GPL-2.0-or-later
"""How a service that stays within its request fares beside bad neighbours. Sizes are in MiB."""
import collections
import json
import re
import sys
import time

from rig import boot, node
from rivals import Trial, add_priority_classes, available

FILE, REQUEST, ROOM = 400, 460, 300
CALM_SECONDS, WATCH_SECONDS = 15, 60

SETUPS = {"keelet": {}, "keelet, unprotected": {"keelet": {"protectRequests": False}}, "kubelet": {}}
# The control keeps a CPU as busy as the cache hog does, but its file fits its request.
NEIGHBOURS = {"control": ("scan", 10, 0), "cache hog": ("scan", 600, 0), "leaker": ("grow", 20), "spike": ("grow", 200)}


def now():
    return int(node.run("date +%s"))


def reads(log, *spans):
    """The service's reads in those spans of time: how many a second, their speed over that of its reads from a
    memfd, and their p99 in milliseconds."""
    latencies, file_nsec, memfd_nsec = collections.Counter(), 0, 0
    for second, file, memfd, *counts in (line.split() for line in log.splitlines() if line[:1].isdigit()):
        if any(first < int(second) <= last for first, last in spans):
            latencies.update({int(usec): int(count) for usec, count in (pair.split(":") for pair in counts)})
            file_nsec += int(file)
            memfd_nsec += int(memfd)

    total, seen = latencies.total(), 0
    for usec in sorted(latencies):
        seen += latencies[usec]
        if seen >= 0.99 * total:
            return total / sum(last - first for first, last in spans), 3 * memfd_nsec / file_nsec, usec / 1000
    return 0, 0, 0


def calm():
    began = now()
    time.sleep(CALM_SECONDS)
    return began, now()


def read_cgroup(pod, file):
    return node.run(f"cat /sys/fs/cgroup/kubepods.slice/*/*{pod.uid.replace('-', '_')}.slice/{file} || true")


def harm(pod):
    """So far: the MiB that it read back, and the seconds that it waited for the disk and for a CPU."""
    refaults = dict(map(str.split, read_cgroup(pod, "memory.stat").splitlines())).get("workingset_refault_file", 0)
    stalls = [re.search(r"total=(\d+)", read_cgroup(pod, f"{resource}.pressure")) for resource in ("io", "cpu")]
    return [int(refaults) / 256, *[int(stall[1]) / 1e6 if stall else 0 for stall in stalls]]


def play(load):
    """The undisturbed throughput is measured before and after, to even out changes in the host's speed."""
    trial = Trial()
    ballast = available() - FILE - ROOM
    trial.hog("ballast", "hold", ballast, request=ballast + 10, priority="high")
    service = trial.hog("service", "serve", FILE, request=REQUEST, cpus=1, priority="high")
    spans, before = [calm()], harm(service)

    began = now()
    neighbour = trial.start_hog("neighbour", *load, request=20)
    time.sleep(WATCH_SECONDS)
    disturbed, dead = (began, now()), sorted(trial.dead())
    read_back, disk_wait, cpu_wait = (after - first for after, first in zip(harm(service), before))
    trial.namespace.kubectl("delete", "pod", neighbour.name)
    if "service" not in dead:
        time.sleep(CALM_SECONDS / 3)
        spans.append(calm())

    log = node.run(f"cut -d' ' -f4- /var/log/pods/*_{service.uid}/main/0.log || true")
    trial.namespace.kubectl("delete", "pods", "--all", "--timeout=600s", timeout=700)
    (usual_rate, usual_speed, usual_p99), (rate, speed, p99) = reads(log, *spans), reads(log, disturbed)
    harms = ["?"] * 3 if "service" in dead else [f"{read_back:.0f}", f"{disk_wait:.1f}", f"{cpu_wait:.1f}"]
    shares = [f"{rate / usual_rate:.0%}", f"{speed / usual_speed:.0%}"] if usual_rate else ["?"] * 2
    return [*shares, f"{p99:.2g} ({usual_p99:.2g})", *harms, ", ".join(dead) or "none"]


def main(build, *setups):
    add_priority_classes()
    rows = []
    for setup in setups or SETUPS:
        boot(setup.split(",")[0], build, **SETUPS[setup])
        for name, load in NEIGHBOURS.items():
            rows.append([name, setup, *play(load)])
            print(json.dumps(rows[-1]), file=sys.stderr)
    print("| Neighbour | Agent | Throughput | At equal CPU | p99 (undisturbed), ms | Read back, MiB |",
          "Wait for the disk, s | Wait for a CPU, s | Killed |\n" + "|---" * 9 + "|")
    for row in sorted(rows, key=lambda row: row[0]):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
