# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs in a guest, and prints what the kernel, the disk and containerd have of pods, without asking the agent."""
import glob
import json
import re
import subprocess
from pathlib import Path

UID = re.compile(r"[0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|((?<=pod)|(?<=[/_]))[0-9a-f]{32}(?![0-9a-f])")
PLACES = ["/sys/fs/cgroup/kubepods.slice/*", "/sys/fs/cgroup/kubepods.slice/*/*pod*", "/var/lib/kubelet/pods/*",
          "/var/log/pods/*", "/var/lib/keelet/pods/*", "/run/keelet/*/*", "/run/systemd/transient/kubepods*"]


def processes():
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if (path / "comm").read_text() == "hog\n":
                cgroup = Path("/sys/fs/cgroup" + (path / "cgroup").read_text().strip().removeprefix("0::"))
                yield {"pid": int(path.name), "uid": UID.search(str(cgroup))[0].replace("_", "-"),
                       "cgroup": cgroup.name, "shim": (path / "stat").read_text().split()[3],
                       "limits": [[(c / name).read_text().strip() for name in ("memory.max", "cpu.max")]
                                  for c in (cgroup, cgroup.parent)]}
        except OSError:
            pass


def traces():
    """Each with the UID that it bears."""
    found = [path for pattern in PLACES for path in glob.glob(pattern)]
    found += [line for line in Path("/proc/mounts").read_text().splitlines() if not line.startswith("nsfs")]
    return {trace: match[0].replace("_", "-") for trace in found if (match := UID.search(trace))}


def containers_of_others(uids):
    query = ",".join(f'labels."io.kubernetes.pod.uid"!={uid}' for uid in uids)
    return subprocess.check_output(["ctr", "-n", "k8s.io", "containers", "ls", "-q", query], text=True).split()


def main(*uids):
    print(json.dumps({"processes": list(processes()), "traces": traces(), "networks": len(glob.glob("/run/netns/*")),
                      "strayContainers": containers_of_others(uids)}))


main(*input().split())
