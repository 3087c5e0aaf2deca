# SPDX-License-Identifier: GPL-2.0-or-later
"""One control plane and one guest.

docs/internals/differential.md has the method, and tools/differential the commands."""
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

os.environ.setdefault("KEELET_CLUSTER", "differential")
sys.path.append(str(Path(__file__).resolve().parents[1] / "cluster"))

import corpus  # noqa: E402
import kube  # noqa: E402
import recordings  # noqa: E402
import runner  # noqa: E402
from host import AGENT, TOP, cluster, succeeds, use_cluster, wait_for  # noqa: E402
from nodes import Node  # noqa: E402

# Under emulation, statistics, logging, Go's microsecond naps and task switches take much of the processor.
FLAGS = ["--housekeeping-interval=1m"] if AGENT == "kubelet" else []
TUNING = """
    systemctl log-level notice
    echo NO_WAKEUP_PREEMPTION >/sys/kernel/debug/sched/features
    echo 200000000 >/sys/kernel/debug/sched/latency_ns
    echo 40000000 >/sys/kernel/debug/sched/min_granularity_ns
    for task in /proc/$(pidof containerd)/task/*; do echo 10000000 >/proc/${task##*/}/timerslack_ns; done"""

NODE = Node("node1", "node1", "certificate", FLAGS, allowedUnsafeSysctls=["net.core.somaxconn", "kernel.msg*"])


def pytest_addoption(parser):
    parser.addoption("--build", default=TOP / "build/test", help="the build directory to install keelet from")
    parser.addoption("--keep", action="store_true", help="leave the control plane and the guest running")
    parser.addoption("--full", action="store_true", help="run all cases; with -k, any case can be selected anyway")
    parser.addoption("--case", action="append", default=[], help="run the case of exactly this name")
    parser.addoption("--record", action="store_true", help="replace the recordings; needs KEELET_AGENT=kubelet")
    parser.addoption("--missing", action="store_true", help="only the cases that have no recording")
    parser.addoption("--offline", action="store_true", help="compare the last run's snapshots again, with no guest")


def pytest_configure(config):
    config.addinivalue_line("markers", "guest: needs the guest and the control plane")
    if config.getoption("record") and AGENT != "kubelet":
        raise pytest.UsageError("--record needs KEELET_AGENT=kubelet")
    if unknown := set(config.getoption("case")) - corpus.load().keys():
        raise pytest.UsageError(f"no such case: {', '.join(sorted(unknown))}")


def pytest_generate_tests(metafunc):
    if "case" not in metafunc.fixturenames:
        return
    option = metafunc.config.option
    cases = [case for case in corpus.CASES.values()
             if (case.name in option.case if option.case else case.quick or option.full or option.keyword)]
    recorded = recordings.load()
    skip = pytest.mark.skip(reason="not recorded")
    metafunc.parametrize("case", [
        pytest.param(case, id=f"{case.topic}-{case.name}", marks=() if option.record or case.name in recorded else skip)
        for case in sorted(cases, key=runner.turn) if not (option.missing and case.name in recorded)])


def start_control_plane():
    if not succeeds(TOP / "tools/cluster", "status"):
        cluster("up")
    use_cluster()
    kube.kubectl("delete", "pods", "--all", "--all-namespaces", "--force", "--grace-period=0")


def boot(build):
    if not NODE.is_up():
        # A second emulated processor costs more than it gives, unless the host has cores to spare.
        NODE.guest("up", timeout=1800, KEELET_GUEST_CPUS="1", KEELET_GUEST_MEMORY="2048")
    NODE.boot(build)
    # A guest that was kept may have run the other agent.
    NODE.run(f"systemctl stop keelet kubelet 2>/dev/null; {TUNING}; echo 8 >/proc/sys/vm/nr_hugepages")


@pytest.fixture(scope="session")
def judge(request):
    option = request.config.option
    if option.offline:
        yield runner.Judge()
        return
    if not option.keep:
        request.addfinalizer(lambda: cluster("down"))
        request.addfinalizer(lambda: NODE.guest("down"))
    with ThreadPoolExecutor() as pool:
        for future in pool.submit(start_control_plane), pool.submit(boot, option.build):
            future.result()
    NODE.join()
    wait_for("the node to register", NODE.get)
    NODE.wait_schedulable()

    running = runner.Runner(NODE, runner.selected(request.session))
    yield running
    running.close()
