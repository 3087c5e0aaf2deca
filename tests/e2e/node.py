# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest as the tests see it: manifests go in, and keelet, the kernel and the runtime are read back."""
import contextlib
import ctypes
import http.client
import json
import os
import socket
import struct
import subprocess
import time
from pathlib import Path

from runtime import RUNTIME

MANIFESTS = Path("/etc/kubernetes/manifests")
POLICY = Path("/etc/keelet/policy.d")
CONFIG = Path("/etc/keelet/config.yaml")
DEFAULTS = Path("/etc/default/keelet")
SOCKET = "/run/keelet/control.sock"
CGROUPS = Path("/sys/fs/cgroup")
EXAMPLES = Path("/root/examples")
IMAGE = "localhost/workload:1"
MIB = 1 << 20
ARCHITECTURE, SYS_BPF = {"x86_64": ("amd64", 321), "aarch64": ("arm64", 280)}[os.uname().machine]

# Generous, because emulation on a busy host is slow. No test waits this long unless it is failing.
PATIENCE = 180


def run(*argv, check=True, **options):
    result = subprocess.run([str(a) for a in argv], text=True, capture_output=True, timeout=PATIENCE, **options)
    assert not check or result.returncode == 0, f"{argv}: {result.stdout}{result.stderr}"
    return result


def as_nobody(group="nogroup", *other_groups):
    """The start of a command. subprocess's own options for this need fork(), in which grpcio can deadlock."""
    others = f"--groups={','.join(map(str, other_groups))}" if other_groups else "--clear-groups"
    return "setpriv", "--reuid=nobody", f"--regid={group}", others


def keelctl(*argv):
    """What a person would see, on both streams."""
    result = run("keelctl", *argv)
    return result.stdout + result.stderr


def wait_for(what, probe):
    """Returns the first true value of probe(). Until then, what it looks for may well be missing."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            last = probe()
            if last:
                return last
        except (LookupError, OSError) as error:
            last = error
        assert time.monotonic() < deadline, f"timed out waiting for {what}; last saw {last!r}"
        time.sleep(0.2)


def request(route, method="GET"):
    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.settimeout(PATIENCE)
        connection.sock.connect(SOCKET)
        connection.request(method, route)
        response = connection.getresponse()
        return response.status, response.read().decode()


def get(route):
    code, body = request(route)
    if code != 200:
        raise LookupError(f"{route}: {code} {body}")
    return json.loads(body)


def status():
    return get("/v1/status")


def unit_property(name, unit="keelet"):
    return run("systemctl", "show", "--value", "--property", name, unit).stdout.strip()


@contextlib.contextmanager
def frozen(unit="keelet"):
    """Stops the unit's main process with SIGSTOP."""
    run("systemctl", "kill", "--kill-whom=main", "--signal=STOP", unit)
    try:
        yield
    finally:
        run("systemctl", "kill", "--kill-whom=main", "--signal=CONT", unit)


def wait_until_ready():
    def ready():
        now = status()
        return now["runtime"]["ready"] and now["cgroups"]["ready"] and now["memory"]["sensor"] != "none"
    wait_for("keelet to be ready", ready)


def restart():
    run("systemctl", "restart", "keelet")
    wait_until_ready()


def write_config(**settings):
    header = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
    CONFIG.write_text(json.dumps(header | settings))


def reload():
    """Returns once the daemon has dealt with the signal."""
    def count():
        return len(journal("--grep", "Reloaded the configuration|previous configuration stays"))
    before = count()
    run("systemctl", "reload", "keelet")
    wait_for("the reload", lambda: count() > before)


def configure(**settings):
    write_config(**settings)
    reload()


def journal(*matches):
    lines = run("journalctl", "--unit=keelet", "--output=json", *matches, check=False).stdout.splitlines()
    return [json.loads(line) for line in lines]


def kernel_oom_kills():
    return int(dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())["oom_kill"])


def accounts_in_the_kernel():
    """How many cgroups the sensor's map has, read behind the agent's back."""
    libc, pid = ctypes.CDLL(None), int(unit_property("MainPID"))
    [number] = [int(path.name) for path in Path(f"/proc/{pid}/fdinfo").iterdir()
                if "map_type:\t1\nkey_size:\t8\n" in path.read_text()]
    process = os.pidfd_open(pid)
    table = libc.syscall(438, process, number, 0)  # pidfd_getfd
    key, count = ctypes.c_uint64(), 0
    while libc.syscall(SYS_BPF, 4, struct.pack("QQQ", table, count and ctypes.addressof(key), ctypes.addressof(key)),
                       24) == 0:  # BPF_MAP_GET_NEXT_KEY
        count += 1
    os.close(table)
    os.close(process)
    return count


def container(name="main", script=None, **fields):
    """With a script, a shell that runs it; else the image's own command, which idles."""
    command = {"command": ["sh", "-c", script]} if script else {}
    return {"name": name, "image": IMAGE} | command | fields


def manifest(name, *containers, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
            "spec": {"containers": list(containers) or [container()]} | spec}


def add_pod(name, *containers, **spec):
    return Pod(name).write(json.dumps(manifest(name, *containers, **spec), indent=1))


def add_example(name):
    return Pod(name).write((EXAMPLES / f"{name}.yaml").read_text())


def policy_object(kind, name, **fields):
    version = {"RuntimeClass": "node.k8s.io/v1", "PriorityClass": "scheduling.k8s.io/v1"}.get(kind, "v1")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields


def add_policy(kind, name, **fields):
    path = POLICY / f"{name}.json"
    path.write_text(json.dumps(policy_object(kind, name, **fields)))
    return path


def add_runtime_class(name, handler):
    add_policy("RuntimeClass", name, handler=handler)


class Pod:
    def __init__(self, name):
        self.name = name
        self.file = MANIFESTS / f"{name}.yaml"
        self.route = f"/v1/pods/default/{name}"

    def write(self, text):
        self.file.write_text(text)
        return self

    def remove(self):
        self.file.unlink()
        self.wait("it to be gone", lambda: request(self.route)[0] == 404)

    def wait(self, what, probe):
        return wait_for(f"{self.name}: {what}", probe)

    def wait_phase(self, phase):
        self.wait(phase, lambda: self.status["phase"] == phase)
        return self

    def wait_ready(self):
        self.wait("Ready", lambda: self.condition("Ready") == "True")
        return self

    def wait_log(self, text, container="main"):
        self.wait(f"{text!r} in the log", lambda: text in self.log(container))
        return self.log(container)

    def wait_waiting(self, *reasons):
        def waiting():
            state = self.container()["state"]["waiting"]
            return state["reason"] in reasons and state
        return self.wait(reasons, waiting)

    def wait_replaced(self, old_uid):
        self.wait("a new UID", lambda: self.uid != old_uid)
        return self.wait_ready()

    @property
    def status(self):
        return get(self.route)["status"]

    @property
    def uid(self):
        return get(self.route)["metadata"]["uid"]

    @property
    def details(self):
        return get(self.route + "/details")

    @property
    def cgroup(self):
        return CGROUPS / self.details["cgroupPath"].lstrip("/")

    def volume(self, name="data"):
        """An emptyDir, from the outside."""
        return Path(f"/var/lib/kubelet/pods/{self.uid}/volumes/kubernetes.io~empty-dir/{name}")

    def events(self):
        return [event["message"] for event in self.details["events"]]

    def condition(self, kind):
        return {c["type"]: c["status"] for c in self.status["conditions"]}[kind]

    def container(self, name="main"):
        now = self.status
        return {c["name"]: c for c in now.get("initContainerStatuses", []) + now["containerStatuses"]}[name]

    def container_id(self, name="main"):
        return self.container(name)["containerID"].removeprefix(f"{RUNTIME.name}://")

    def container_cgroup(self, name="main"):
        [path] = [path for path in self.cgroup.glob(f"*{self.container_id(name)}*") if "conmon" not in path.name]
        return path

    def pid(self, name="main"):
        return min(pids_below(self.container_cgroup(name)))

    def pids(self):
        """Of every process in the pod, the sandbox's and CRI-O's monitors too."""
        return pids_below(self.cgroup)

    def log(self, container="main"):
        code, body = request(f"{self.route}/log?container={container}")
        if code != 200:
            raise LookupError(body)
        return body


def pids_below(cgroup):
    return {int(pid) for procs in cgroup.rglob("cgroup.procs") for pid in procs.read_text().split()}


def read(directory, name):
    return (Path(directory) / name).read_text().strip()


def traces_of(uid):
    """Everything on the node that still bears a pod's UID."""
    trees = [CGROUPS, "/var/lib/kubelet", "/var/lib/keelet", "/var/log/pods", "/run/keelet", "/run/systemd/transient"]
    found = run("find", *trees, "-name", f"*{uid}*", check=False).stdout.split()
    found += run("find", "/var/log/containers", "-lname", f"*{uid}*", check=False).stdout.split()
    found += [line for line in Path("/proc/mounts").read_text().splitlines() if uid in line]
    return found + RUNTIME.containers("io.kubernetes.pod.uid", uid)
