# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the [NodeConformance] specs of Kubernetes' e2e.test, each in a process of its own. See tools/conformance."""
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import kube
from host import cluster, wait_for
from nodes import CONFIG, Node

CONCURRENCY = int(os.environ.get("KEELET_CONCURRENCY") or 3)
# These pull from public registries, which the guest cannot reach.
LEFT_OUT = "should be able to pull (image|from private registry)"

node = Node("node1", "node1", "token", [])


@dataclass
class Result:
    state: str  # Ginkgo's word, such as passed, skipped, failed or timedout
    message: str
    log: Path

    @property
    def has_failed(self):
        return self.state not in ("passed", "skipped")


def run_ginkgo(program, focus, log, *flags):
    """Returns the reports of the suite's set-up and of the specs that were not skipped from the start."""
    report = log.with_suffix(".json")
    with log.open("w") as output:
        subprocess.run([program, "--provider=skeleton", "--disable-log-dump", "--ginkgo.no-color",
                        f"--ginkgo.focus={focus}", f"--ginkgo.json-report={report}", *flags],
                       stdout=output, stderr=subprocess.STDOUT)
    if not report.exists():
        sys.exit(f"{program} wrote no report. Its output is in {log}.")
    [suite] = json.loads(report.read_text())
    report.unlink()
    return [spec for spec in suite["SpecReports"] if spec["State"] not in ("skipped", "pending") or "Failure" in spec]


def name_of(spec):
    return " ".join(filter(None, [*(spec["ContainerHierarchyTexts"] or []), spec["LeafNodeText"]]))


def list_specs(program, pattern, directory):
    reports = run_ginkgo(program, r"\[NodeConformance\]", directory / "list.log", "--ginkgo.dry-run",
                         f"--ginkgo.skip={LEFT_OUT}")
    names = [name_of(spec) for spec in reports if spec["LeafNodeType"] == "It"]
    return sorted(name for name in names if re.search(pattern, name))


def run_spec(program, name, log):
    reports = run_ginkgo(program, re.escape(name) + "$", log)
    # If the suite's set-up fails, that is the spec's result.
    report = next((spec for spec in reports if spec["State"] != "passed"), None) or \
        next(spec for spec in reports if spec["LeafNodeType"] == "It")
    print(f"{report['State']:8}{report['RunTime'] / 1e9:4.0f} s  {name}")
    return Result(report["State"], " ".join(report.get("Failure", {}).get("Message", "").split())[:300], log)


def boot(agent, build, images):
    node.guest("down")
    kube.kubectl("delete", "pods", "--all", "--all-namespaces", "--force", "--grace-period=0")
    kube.kubectl("delete", "nodes", "--all")
    node.guest("up", timeout=600)
    node.guest("install", build, timeout=600)
    node.guest("put", images, "/var/tmp/images", timeout=900)
    node.run("ctr -n k8s.io images import /var/tmp/images/* && rm -r /var/tmp/images", timeout=1800)
    node.write_config(resolvConf="")
    cluster("join", node.name, node.proof, f"--config={CONFIG}", KEELET_AGENT=agent, **node.environment)
    wait_for("the node", node.get)
    node.wait_schedulable()


def run_specs(program, names, directory):
    """Returns a Result for each name. [Slow] specs wait for up to half an hour, so they run beside the others."""
    directory.mkdir()
    with ThreadPoolExecutor(CONCURRENCY) as pool, ThreadPoolExecutor() as slow_pool:
        futures = {name: (slow_pool if "[Slow]" in name else pool).submit(run_spec, program, name,
                                                                          directory / f"{number}.log")
                   for number, name in enumerate(names)}
        return {name: future.result() for name, future in futures.items()}


def main(build, program, images, pattern):
    directory = Path(build, "conformance")
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    names = list_specs(program, pattern, directory)
    if not names:
        sys.exit(f"No [NodeConformance] spec matches {pattern!r}.")

    print(f"keelet: {len(names)} specs")
    boot("keelet", Path(build, "test"), images)
    ours = run_specs(program, names, directory / "keelet")
    (directory / "keelet/journal.log").write_text(node.journal())
    failed = [name for name in names if ours[name].has_failed]

    theirs = {}
    if failed:
        print(f"kubelet: {len(failed)} specs")
        boot("kubelet", Path(build, "test"), images)
        theirs = run_specs(program, failed, directory / "kubelet")
    for name in failed:
        print(f"\n{name}")
        for agent, result in ("keelet", ours[name]), ("kubelet", theirs[name]):
            print(f"  {agent:8}{result.state} ({result.log}) {result.message}")

    passed = sum(result.state == "passed" for result in ours.values())
    only_ours = sum(not result.has_failed for result in theirs.values())
    print(f"\n{passed} passed, {len(names) - passed - len(failed)} skipped, {len(failed) - only_ours} failed on both, "
          f"{only_ours} failed only on keelet")
    return 1 if only_ours or not passed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
