# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's side of the benchmarks. Each command prints one JSON value.

The load is a child process that joins a container's cgroup. So it counts as that pod's, and can still see the
whole node.
"""
import json
import mmap
import os
import random
import re
import select
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

MIB = 1 << 20
PAGE = 4096
TREE = Path("/sys/fs/cgroup/kubepods.slice")
TRACING = Path("/sys/kernel/tracing")
TASKS = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")


def keyed(path):
    return {key: int(value) for key, value in map(str.split, Path(path).read_text().splitlines())}


def headroom(agent):
    """By that agent's own measure."""
    stat = keyed(TREE / "memory.stat")
    used = int((TREE / "memory.current").read_text()) - stat["inactive_file"]
    if agent == "keelet":
        pinned = stat["slab_unreclaimable"] // 3 + stat["shmem"] // 400
        used -= stat["active_file"] + max(stat["slab_reclaimable"] - pinned, 0)
    return int((TREE / "memory.max").read_text()) - used


def init_of(container):
    return int((TASKS / container / "init.pid").read_text())


def start_load(container, work):
    cgroup = Path(f"/proc/{init_of(container)}/cgroup").read_text().strip().split(":")[2]
    if child := os.fork():
        return child
    try:
        Path(f"/sys/fs/cgroup{cgroup}/cgroup.procs").write_text("0")
        Path("/proc/self/oom_score_adj").write_text("1000")
        work()
    finally:
        os._exit(0)


def wait_for_end(pid, seconds):
    return bool(select.select([os.pidfd_open(pid)], [], [], seconds)[0])


def end_load(child):
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)


def take(size):
    return mmap.mmap(-1, size // PAGE * PAGE, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


def set_up_tracer():
    Path("/sys/kernel/mm/transparent_hugepage/enabled").write_text("never")
    (TRACING / "kprobe_events").write_text("p:bench/charge page_counter_try_charge pages=$arg2:u64\n"
                                           "p:bench/kill cgroup_kill_write\n")
    (TRACING / "trace_clock").write_text("mono")
    (TRACING / "events/bench/charge/filter").write_text("common_pid == 0")
    (TRACING / "events/signal/signal_generate/filter").write_text("pid == 0")
    for events in ("bench", "signal/signal_generate"):
        (TRACING / "events" / events / "enable").write_text("1")


def tear_down_tracer():
    (TRACING / "events/enable").write_text("0")
    (TRACING / "kprobe_events").write_text("")


def reaction(container, agent, threshold, *pause):
    """Seconds from the charge that crosses the threshold to cgroup.kill, or to the kubelet's first signal."""
    threshold, init = int(threshold), init_of(container)

    def cross():
        held = [take(headroom(agent) - threshold - 6 * MIB)]
        (TRACING / "events/bench/charge/filter").write_text(f"common_pid == {os.getpid()}")
        marker = os.open(TRACING / "trace_marker", os.O_WRONLY)
        time.sleep(random.uniform(*map(float, pause)))
        os.write(marker, b"margin=%d" % (headroom(agent) - threshold))
        held.append(take(16 * MIB))
        signal.pause()

    (TRACING / "events/signal/signal_generate/filter").write_text(f"pid == {init}")
    (TRACING / "trace").write_text("")
    child = start_load(container, cross)
    assert wait_for_end(init, 120), "the victim was not evicted"
    end_load(child)

    margin = crossed = None
    for stamp, event in re.findall(r"(?m) (\d+\.\d+): (.*)$", (TRACING / "trace").read_text()):
        if "margin=" in event:
            margin = int(event.split("=")[1])
        elif event.startswith("charge") and margin is not None and not crossed:
            margin -= int(event.split("pages=")[1]) * PAGE
            crossed = margin < 0 and float(stamp)
        elif event.startswith("kill" if agent == "keelet" else "signal_generate"):
            assert crossed, f"the victim was evicted with {margin} bytes to go"
            return float(stamp) - crossed
    raise AssertionError("the trace has no kill")


def growth(container, mib_per_second):
    """Huge pages in tmpfs are charged without being cleared, which outruns any real program, even emulated."""
    rate, progress = int(mib_per_second) * MIB, mmap.mmap(-1, 16)
    step = max(rate // 1000 // (2 * MIB), 1) * 2 * MIB

    def grow():
        file, size = os.memfd_create("load"), 0
        time.sleep(random.uniform(1, 2))
        began = time.monotonic()
        while True:
            os.posix_fallocate(file, size, step)
            size += step
            elapsed = time.monotonic() - began
            progress[:] = struct.pack("dd", size, elapsed)
            if size / rate > elapsed:
                time.sleep(size / rate - elapsed)

    Path("/sys/kernel/mm/transparent_hugepage/shmem_enabled").write_text("always")
    Path("/proc/sys/vm/drop_caches").write_text("1")
    kills = keyed("/proc/vmstat")["oom_kill"]
    child = start_load(container, grow)
    wait_for_end(child, 120)
    end_load(child)
    Path("/sys/kernel/mm/transparent_hugepage/shmem_enabled").write_text("never")

    size, elapsed = struct.unpack("dd", progress)
    return {"beaten": keyed("/proc/vmstat")["oom_kill"] == kills, "rate": size / elapsed / MIB}


def time_in_bpf():
    pid = subprocess.check_output(["systemctl", "show", "--value", "--property=MainPID", "keelet"], text=True)
    texts = [path.read_text() for path in Path(f"/proc/{pid.strip()}/fdinfo").iterdir()]
    return sum(int(time) for text in texts for time in re.findall(r"run_time_ns:\s*(\d+)", text)) / 1e9


def time_faults(container):
    """The time to fault 16 MiB in, a page at a time, and free it; and the time that all rounds took.

    The first is the lowest decile, since whatever else the host does can only add to it.
    """
    result, size = mmap.mmap(-1, 16), 16 * MIB

    def fault():
        times, ones = [], b"\1" * (size // PAGE)
        for _ in range(50):
            began = time.monotonic()
            with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as memory:
                memory.madvise(mmap.MADV_NOHUGEPAGE)
                memory[::PAGE] = ones
            times.append(time.monotonic() - began)
        result[:] = struct.pack("dd", sorted(times)[len(times) // 10], sum(times))

    os.waitpid(start_load(container, fault), 0)
    return struct.unpack("dd", result)


def switch_agent(on):
    subprocess.run(["systemctl", "start" if on else "stop", "keelet"], check=True)
    while on and "Sensor:        bpf" not in subprocess.check_output(["keelctl", "status"], text=True):
        time.sleep(0.2)
    time.sleep(2)  # for the agent's and the runtime's work after a start or a stop to be over


def overhead(container, pairs):
    """Each pair's time with the agent running over that with it stopped, and the share that BPF ran for."""
    ratios = []
    for pair in range(int(pairs)):
        times = {}
        for on in (True, False) if pair % 2 else (False, True):
            switch_agent(on)
            times[on] = time_faults(container)[0]
        ratios.append(times[True] / times[False])

    switch_agent(True)
    Path("/proc/sys/kernel/bpf_stats_enabled").write_text("1")
    total = time_faults(container)[1]
    Path("/proc/sys/kernel/bpf_stats_enabled").write_text("0")
    return {"ratios": ratios, "inBpf": time_in_bpf() / total}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
