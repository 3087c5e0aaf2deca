# SPDX-License-Identifier: GPL-2.0-or-later
"""What 110 and 1,100 manifests cost. Runs in the guest, beside the end-to-end tests' node.py."""
import resource
import statistics
import time
from pathlib import Path

import node

SIZES = (110, 1100)
ROUNDS = 5
LINK = Path("/root/current")
TEXT = (node.EXAMPLES / "web.yaml").read_text()


def directory_of(count):
    path = Path(f"/root/manifests-{count}")
    path.mkdir(exist_ok=True)
    for number in range(count):
        (path / f"{number}.yaml").write_text(TEXT.replace("name: web", f"name: web-{number}", 1))
    return path


def switch_to(path):
    LINK.with_name("next").symlink_to(path)
    LINK.with_name("next").replace(LINK)


def when_idle(pid):
    """The agent's processor seconds, once they have stood still for longer than it defers any work."""
    def seconds():
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    while True:
        before = seconds()
        time.sleep(2)
        if seconds() - before < 0.002:
            return before


def anonymous_mib(pid):
    [line] = [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("RssAnon")]
    return int(line.split()[1]) / 1024


def check_seconds(path):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    node.run("keelctl", "check", path)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(count):
    """Each figure is over that of an empty directory."""
    empty, full = directory_of(0), directory_of(count)
    switch_to(empty)
    # This resets the start limit. It fails before the first start, when systemd has not loaded the unit.
    node.run("systemctl", "reset-failed", "keelet", check=False)
    node.restart()
    pid = node.unit_property("MainPID")

    start, memory = when_idle(pid), anonymous_mib(pid)
    switch_to(full)
    loaded = when_idle(pid)
    memory = anonymous_mib(pid) - memory
    (full / "0.yaml").write_text(TEXT)
    edited = when_idle(pid)
    assert node.status()["pods"] == {"Pending": count}
    return {"loading, CPU s": loaded - start, "loading, MiB": memory, "one edit, CPU s": edited - loaded,
            "keelctl check, CPU s": check_seconds(full) - check_seconds(empty)}


def main():
    node.write_config(staticPodPath=str(LINK))
    node.DEFAULTS.write_text(f"KEELET_ARGS=--config={node.CONFIG}\n")
    (node.POLICY / "policy.yaml").write_text((node.EXAMPLES / "policy.yaml").read_text())
    node.add_policy("Node", "node1", spec={"unschedulable": True})

    rounds = [[measure(count) for count in SIZES] for _ in range(ROUNDS)]
    for figure in rounds[0][0]:
        columns = [[both[side][figure] for both in rounds] for side in (0, 1)]
        few, many = map(statistics.median, columns)
        spreads = [f"{statistics.median(c):.3f} ({min(c):.3f} to {max(c):.3f})" for c in columns]
        print(f"manifests  {figure:21} 110: {spreads[0]}  1,100: {spreads[1]}  ratio {many / few:.1f}")


main()
