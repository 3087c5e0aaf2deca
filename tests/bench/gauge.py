# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's side of the footprint and application benchmarks. Each command prints JSON."""
import contextlib
import json
import sys
import time
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
SERVICES = ROOT / "system.slice"


def fields(path):
    return {words[0].rstrip(":"): words[1] for words in map(str.split, path.read_text().splitlines()) if len(words) > 1}


def cgroup_seconds(cgroup):
    return int(fields(cgroup / "cpu.stat")["usage_usec"]) / 1e6


def cpu_seconds(unit):
    return cgroup_seconds(SERVICES / f"{unit}.service")


def cpu_by_part(unit):
    """The runtime's unit has its shims too."""
    return {"agent": cpu_seconds(unit), "runtime": cpu_seconds("containerd"),
            "systemd": cgroup_seconds(ROOT / "init.scope")}


def cpu_of_all_tasks():
    """Seconds for each child of the root cgroup and each kernel thread, less those of this program. The root's own
    cpu.stat is sampled at timer ticks, and on a quiet machine it can show less than one of its children does."""
    seconds = {cgroup: cgroup_seconds(cgroup) for cgroup in ROOT.iterdir() if cgroup.is_dir()}
    seconds["this program"] = -time.process_time()
    for thread in (ROOT / "cgroup.threads").read_text().split():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            seconds[thread] = int(Path("/proc", thread, "schedstat").read_text().split()[0]) / 1e9
    return seconds


def descriptors_of(process):
    for path in (process / "fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield fields(path)


def memory(unit):
    """In MiB, of all the unit's processes."""
    processes = [Path("/proc", pid) for pid in (SERVICES / f"{unit}.service/cgroup.procs").read_text().split()]
    rollups = [fields(process / "smaps_rollup") for process in processes]
    descriptors = [descriptor for process in processes for descriptor in descriptors_of(process)]
    return {"resident": sum(int(rollup["Rss"]) for rollup in rollups) / 1024,
            "anonymous": sum(int(rollup["Anonymous"]) for rollup in rollups) / 1024,
            "maps": sum({d["map_id"]: int(d["memlock"]) for d in descriptors if "map_id" in d}.values()) / 2 ** 20}


def runtime_anonymous():
    """In MiB, of containerd and its shims. A runc may end while they are read."""
    kib = 0
    for pid in (SERVICES / "containerd.service/cgroup.procs").read_text().split():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            kib += int(fields(Path("/proc", pid, "status")).get("RssAnon", 0))
    return kib / 1024


def machine(seconds, unit=None):
    """Of the whole guest, and with a unit also the CPU use of the parts. Shared memory counts as anonymous, and the
    memory of the program that measures is in every set-up."""
    tasks, parts, began = cpu_of_all_tasks(), cpu_by_part(unit) if unit else {}, time.monotonic()
    time.sleep(int(seconds))
    percent = 100 / (time.monotonic() - began)
    parts = {part: (now - parts[part]) * percent for part, now in cpu_by_part(unit).items()} if unit else {}
    cpu = sum(now - tasks.get(name, 0) for name, now in cpu_of_all_tasks().items()) * percent
    assert cpu >= sum(parts.values()), f"the machine's {cpu}% of a core is less than its parts: {parts}"
    kib = fields(Path("/proc/meminfo"))
    return parts | {"cpu": cpu, "anonymous": (int(kib["AnonPages"]) + int(kib["Shmem"])) / 1024,
                    "mapped": int(kib["Mapped"]) / 1024}


def idle(unit, seconds):
    whole = machine(seconds, unit)
    return {"agent": whole["agent"], "runtime": whole["runtime"],
            "node": whole["cpu"], "node anonymous": whole["anonymous"],
            "runtime anonymous": runtime_anonymous()} | memory(unit)


def floor(trials):
    """Seconds for the three calls that start a pod, with no agent."""
    import grpc
    from wire import pack, texts

    def call(method, *request):
        return texts(channel.unary_unary(f"/runtime.v1.RuntimeService/{method}")(pack(*request)), 1)

    channel, times = grpc.insecure_channel("unix:/run/containerd/containerd.sock"), []
    for number in range(int(trials)):
        own_pids = pack((2, 1))
        sandbox = pack((1, pack((1, f"floor{number}"), (2, f"uid{number}"), (3, "default"))), (2, "floor"),
                       (8, pack((1, "/kubepods.slice"), (2, pack((1, own_pids))))))
        container = pack((1, pack((1, "main"))), (2, pack((1, "localhost/workload:1"))),
                         (15, pack((2, pack((3, own_pids))))))
        began = time.monotonic()
        [sandbox_id] = call("RunPodSandbox", (1, sandbox))
        [container_id] = call("CreateContainer", (1, sandbox_id), (2, container), (3, sandbox))
        call("StartContainer", (1, container_id))
        times.append(time.monotonic() - began)
        call("StopPodSandbox", (1, sandbox_id))
        call("RemovePodSandbox", (1, sandbox_id))
    return times


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
