# SPDX-License-Identifier: GPL-2.0-or-later
"""A CSI driver on grpcio. A volume is the file DISKS/HANDLE, which it puts on a loop device, with ext4.

An inline volume is a tmpfs that holds its volume context. Tests steer the driver by words in STATE/mode, where CALL is
Stage, Publish, Unpublish, Unstage or Expand:

    fail-CALL     it fails for good, and does nothing
    abort-CALL    it does the work, and fails with ABORTED
    hold-CALL     it does the work, and answers only once the word is gone

Each of those calls is a line of JSON in STATE/calls.
"""
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from wire import pack, texts, unpack

NAME = "disk.example.com"
STATE = Path("/var/lib/test-csi")
DISKS = STATE / "disks"
SOCKET = Path(f"/var/lib/kubelet/plugins_registry/{NAME}.sock")
STAGE, STATS, EXPAND, CONDITION = 1, 2, 3, 4


def run(*argv):
    return subprocess.check_output([str(a) for a in argv], text=True).strip()


def text(data, number):
    return "".join(texts(data, number))


def pairs(data, number):
    return {text(entry, 1): text(entry, 2) for entry in unpack(data, number)}


def number(data, field):
    return sum(unpack(data, field))


def capability(data, field):
    [whole] = unpack(data, field)
    mount = b"".join(unpack(whole, 2))
    return {"block": bool(unpack(whole, 1)), "fs_type": text(mount, 1), "flags": texts(mount, 2),
            "group": text(mount, 3), "mode": number(unpack(whole, 3)[0], 1)}


def capacity(data, field):
    return number(unpack(data, field)[0], 1)


# The fields of each request, by their numbers.
FIELDS = {
    "Stage": [("id", text), ("publish_context", pairs), ("staging", text), ("capability", capability),
              ("secrets", pairs), ("context", pairs)],
    "Publish": [("id", text), ("publish_context", pairs), ("staging", text), ("target", text),
                ("capability", capability), ("readonly", number), ("secrets", pairs), ("context", pairs)],
    "Unpublish": [("id", text), ("target", text)],
    "Unstage": [("id", text), ("staging", text)],
    "Expand": [("id", text), ("target", text), ("bytes", capacity), ("staging", text), ("capability", capability),
               ("secrets", pairs)],
}


def is_mounted(path):
    return f" {path} " in Path("/proc/self/mounts").read_text()


def device_of(handle):
    files = Path("/sys/block").glob("loop*/loop/backing_file")
    return next((f"/dev/{file.parts[3]}" for file in files if file.read_text().strip() == str(DISKS / handle)), None)


def stage(id, staging, capability, **_):
    device = device_of(id) or run("losetup", "--find", "--show", DISKS / id)
    if capability["block"] or is_mounted(staging):
        return
    with open(device, "rb") as disk:
        if not any(disk.read(2048)):
            run("mkfs.ext4", "-q", device)
    run("mount", "-t", "ext4", "-o", ",".join(["defaults", *capability["flags"]]), device, staging)


def publish(id, staging, target, capability, readonly, context, **_):
    if is_mounted(target):
        return
    if capability["block"]:
        Path(target).touch()
        run("mount", "--bind", device_of(id), target)
        return

    Path(target).mkdir(exist_ok=True)
    if context.get("csi.storage.k8s.io/ephemeral") == "true":
        run("mount", "-t", "tmpfs", "tmpfs", target)
        Path(target, "context").write_text(json.dumps(context))
    else:
        assert is_mounted(staging), "it is not staged"
        run("mount", "-o", "bind,ro" if readonly else "bind", staging, target)


def unpublish(id, target):
    if is_mounted(target):
        run("umount", target)
    if os.path.exists(target):
        (os.rmdir if os.path.isdir(target) else os.unlink)(target)


def unstage(id, staging):
    if is_mounted(staging):
        run("umount", staging)
    if device := device_of(id):
        # This fails while anything has the file system mounted.
        os.close(os.open(device, os.O_RDONLY | os.O_EXCL))
        run("losetup", "--detach", device)


def expand(id, bytes, capability, **_):
    os.truncate(DISKS / id, bytes)
    run("losetup", "--set-capacity", device_of(id))
    if not capability["block"]:
        run("resize2fs", device_of(id))


def mode():
    return (STATE / "mode").read_text().split() if (STATE / "mode").exists() else []


def changing(name, work, lock=threading.Lock()):
    def handle(request, context):
        fields = {key: read(request, index + 1) for index, (key, read) in enumerate(FIELDS[name])}
        with lock:
            with open(STATE / "calls", "a") as calls:
                calls.write(json.dumps({"call": name} | fields) + "\n")
            if f"fail-{name}" in mode():
                context.abort(grpc.StatusCode.INTERNAL, "told to fail")
            work(**fields)
        while f"hold-{name}" in mode():
            time.sleep(0.2)
        if f"abort-{name}" in mode():
            context.abort(grpc.StatusCode.ABORTED, "told to abort")
        return b""
    return handle


def stats(request, context):
    usage = os.statvfs(text(request, 2))
    return pack((1, pack((1, usage.f_bavail * usage.f_frsize), (2, usage.f_blocks * usage.f_frsize),
                         (3, (usage.f_blocks - usage.f_bfree) * usage.f_frsize), (4, 1))), (2, pack((1, 0))))


def service(name, **methods):
    return grpc.method_handlers_generic_handler(
        name, {method: grpc.unary_unary_rpc_method_handler(handle) for method, handle in methods.items()})


def main(node):
    topology = pack((1, pack((1, f"{NAME}/node"), (2, node))))
    server = grpc.server(ThreadPoolExecutor(16), [
        service("pluginregistration.Registration", NotifyRegistrationStatus=lambda *_: b"",
                GetInfo=lambda *_: pack((1, "CSIPlugin"), (2, NAME), (4, "1.0.0"))),
        service("csi.v1.Node", NodeGetInfo=lambda *_: pack((1, f"id-of-{node}"), (2, 8), (3, topology)),
                NodeGetCapabilities=lambda *_: pack(*[(1, pack((1, pack((1, kind)))))
                                                      for kind in (STAGE, STATS, EXPAND, CONDITION)]),
                NodeGetVolumeStats=stats,
                **{f"Node{work.__name__.title()}Volume": changing(work.__name__.title(), work)
                   for work in (stage, publish, unpublish, unstage, expand)})])
    DISKS.mkdir(parents=True, exist_ok=True)
    SOCKET.unlink(missing_ok=True)
    server.add_insecure_port(f"unix:{SOCKET}")
    signal.signal(signal.SIGTERM, lambda *_: server.stop(0))
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main(sys.argv[1])
