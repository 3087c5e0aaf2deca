# SPDX-License-Identifier: GPL-2.0-or-later
"""What a node with 30 idle pods costs under each set-up of its runtime. Runs in the guest, beside tests/e2e/node.py."""
import statistics
import time

import gauge
import node
from runtime import RUNTIME

PODS, SINGLES = 30, 5
SETTLING_SECONDS, WINDOW_SECONDS = 15, 30


def start(numbers, **spec):
    began = time.monotonic()
    pods = [node.add_pod(f"pod{number}", terminationGracePeriodSeconds=1, **spec) for number in numbers]
    for pod in pods:
        pod.wait_ready()
    return pods, time.monotonic() - began


def measure(title, **spec):
    singles = [start([number], **spec) for number in range(SINGLES)]
    pods, rest_seconds = start(range(SINGLES, PODS), **spec)
    pods += [pod for [pod], _ in singles]
    failures = sum(event["reason"].startswith(("Failed", "BackOff")) for pod in pods for event in pod.details["events"])
    time.sleep(SETTLING_SECONDS)
    whole = gauge.machine(WINDOW_SECONDS)
    print(f"| {title} | {whole['anonymous']:.0f} | {whole['cpu']:.1f} | "
          f"{statistics.median(seconds for _, seconds in singles):.1f} | {rest_seconds:.0f} | {failures} |")

    for pod in pods:
        pod.file.unlink()
    node.wait_for("all pods to be gone", lambda: node.get("/v1/pods")["items"] == [])


def main():
    node.add_runtime_class("crun", "crun")
    node.restart()
    runtime = "{name} {version}".format(**node.status()["runtime"])
    print("| Set-up | Anonymous memory, MiB | CPU, % of a core | One start, s | "
          f"{PODS - SINGLES} starts, s | Failures |")
    print("|---" * 6 + "|")
    measure(f"{runtime}, runc")
    measure(f"{runtime}, crun", runtimeClassName="crun")
    if RUNTIME.name == "containerd":
        node.keelctl("small-node", "enable")
        measure(f"{runtime}, runc and the small-node set-up")


main()
