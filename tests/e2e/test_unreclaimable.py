# SPDX-License-Identifier: GPL-2.0-or-later
"""Memory that the kernel lists as reclaimable, and cannot reclaim."""
import os

import pytest

import node
from memory import costing, filled, hog, limit_tree, wait_evicted
from memory import no_kernel_oom_kill  # noqa: F401
from node import MIB, add_pod, container
from test_eviction import add_triggered

pytestmark = pytest.mark.full

HOST_PYTHON = {"/usr": "/usr", "/lib": "/usr/lib", "/lib64": "/usr/lib64"}


def python_pod(name, program, paths=(), **spec):
    """Runs the guest's Python, with an emptyDir at /data and a tmpfs at /m. Says "holding" after the program."""
    paths = HOST_PYTHON | dict(paths)
    program = f"import os, resource, signal, socket\n{program}\nprint('holding', flush=True)\nsignal.pause()"
    volumes = [{"name": f"v{i}", "hostPath": {"path": path}} for i, path in enumerate(paths.values())]
    volumes += [{"name": "data"}, {"name": "m", "emptyDir": {"medium": "Memory"}}]
    mounts = [{"name": volume["name"], "mountPath": path} for volume, path in zip(volumes, [*paths, "/data", "/m"])]
    main = container(command=["/usr/bin/python3", "-S", "-c", program], volumeMounts=mounts,
                     securityContext={"privileged": True})
    return add_pod(name, main, volumes=volumes, hostNetwork=True, terminationGracePeriodSeconds=1, **spec)


def stat(pod, *keys):
    values = dict(line.split() for line in node.read(pod.cgroup, "memory.stat").splitlines())
    return sum(int(values[key]) for key in keys) // MIB


def repeat(count, statement):
    return ("resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)\n"
            f"open('/m/f', 'w')\nfor i in range({count}): {statement}")


def leave_the_threshold_in_slab(pod):
    """Shrinks the pod tree until it is short only if the pod's reclaimable slab stays."""
    memory = node.status()["memory"]
    used = (memory["capacityBytes"]["pods"] - memory["availableBytes"]["pods"]) // MIB
    assert stat(pod, "slab_reclaimable") >= 14
    limit_tree(used + 24 + 5, evictionHard={"memory.available": "24Mi"})


@pytest.mark.parametrize("program", [
    repeat(14000, "os.open('/data', os.O_TMPFILE | os.O_RDWR)"),
    repeat(25000, "socket.socket(socket.AF_UNIX).detach()"),
    repeat(40000, "os.link('/m/f', f'/m/{i:0200}')"),
], ids=["inodes", "sockets", "dentries"])
def test_pinned_slab_counts_as_used(program):
    still, pinning = filled(hog("still", "hold", 10)), filled(python_pod("pinning", program))
    with costing(1, still):
        leave_the_threshold_in_slab(pinning)
        wait_evicted(pinning)


def test_cached_slab_is_reclaimed_and_costs_no_pod():
    cached = filled(python_pod("cached", repeat(40000, "os.access(f'/data/{i:0200}', os.F_OK)")))
    with costing(0, cached):
        leave_the_threshold_in_slab(cached)
        cached.wait("its slab to go", lambda: stat(cached, "slab_reclaimable") < 5)
        assert node.status()["memory"]["availableBytes"]["pods"] > 24 * MIB
    assert cached.status["phase"] == "Running"


def test_page_cache_that_gets_locked_is_noticed_at_once(tmp_path):
    limit_tree(300)
    program = """
import ctypes, mmap, time
file = open('/data/f', 'w+b')
for _ in range(250):
    file.write(bytes(1 << 20)), file.flush(), os.fdatasync(file)
pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
print('cached', flush=True)
while not os.path.exists('/t/go'):
    time.sleep(0.1)
assert ctypes.CDLL(None).mlockall(1) == 0
"""
    with costing(1):
        locker = python_pod("locker", program, {"/t": str(tmp_path)})
        locker.wait_log("cached")
        (tmp_path / "go").touch()
        assert wait_evicted(locker)["wokenBy"] == "bpf"


@pytest.fixture
def loop_device(tmp_path):
    node.run("truncate", "-s", "1G", tmp_path / "image")
    device = node.run("losetup", "--find", "--show", tmp_path / "image").stdout.strip()
    yield device
    node.run("losetup", "--detach", device)
    os.unlink(tmp_path / "image")


def test_pages_that_cannot_be_written_back_count_as_used(tmp_path, loop_device):
    limit_tree(1000, evictionHard={"memory.available": "40Mi"})
    program = """
import time
file = open('/disk', 'wb')
print('opened', flush=True)
while not os.path.exists('/t/go'):
    time.sleep(0.1)
for _ in range(400):
    file.write(bytes(1 << 20))
os.fsync(file)
"""
    writer = python_pod("writer", program, {"/disk": loop_device, "/t": str(tmp_path)}, priorityClassName="high")
    grower = add_triggered("grower", "until [ -e /t/grow ]; do sleep 1; done; exec hog grow 100", tmp_path / "grow")
    writer.wait_log("opened")
    grower.wait_ready()
    limits, number = writer.cgroup / "io.max", node.read(f"/sys/block/{os.path.basename(loop_device)}", "dev")

    limits.write_text(f"{number} wbps=1024")
    try:
        (tmp_path / "go").touch()
        writer.wait("dirty pages", lambda: stat(writer, "file_dirty", "file_writeback") > 60)
        with costing(1, writer):
            (tmp_path / "grow").touch()
            wait_evicted(grower)
    finally:
        limits.write_text(f"{number} wbps=max")
