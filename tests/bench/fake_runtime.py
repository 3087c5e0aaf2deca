# SPDX-License-Identifier: GPL-2.0-or-later
"""A container runtime that is cheap enough for 1,100 pods. A container is one idle process in its own cgroup."""
import collections
import json
import os
import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import grpc

from wire import pack, texts, unpack

CREATED, RUNNING = 0, 1


@dataclass
class Thing:
    id: str
    config: bytes
    sandbox: "Thing" = None
    pid: int = 0

    @property
    def metadata(self):
        return unpack(self.config, 1)[0]

    @property
    def info(self):
        return 2, pack((1, "info"), (2, json.dumps({"pid": self.pid})))

    def start(self):
        [linux] = unpack((self.sandbox or self).config, 8)
        cgroup = Path("/sys/fs/cgroup" + texts(linux, 1)[0], self.id)
        cgroup.mkdir()
        self.pid = os.posix_spawn("/usr/local/bin/hog", ["hog", "idle"], {})
        (cgroup / "cgroup.procs").write_text(str(self.pid))
        # The agent would otherwise ask again and again for the log to be reopened.
        if self.sandbox:
            Path(*texts(self.sandbox.config, 3), *texts(self.config, 11)).touch()


things, by_pod = {}, collections.defaultdict(list)
IMAGE = pack((1, "sha256:" + "0" * 64), (2, "localhost/workload:1"))


def add(config, sandbox=None):
    thing = Thing(secrets.token_hex(32), config, sandbox)
    things[thing.id] = thing
    by_pod[texts((sandbox or thing).metadata, 2)[0]].append(thing)
    return thing


def named(request):
    return things[texts(request, 1)[0]]


def selected(request, field):
    uids = [texts(pair, 2)[0] for wish in unpack(request, 1) for pair in unpack(wish, field)]
    return by_pod[uids[0]] if uids else list(things.values())


def run_sandbox(request):
    sandbox = add(unpack(request, 1)[0])
    sandbox.start()
    return pack((1, sandbox.id))


def container_status(request):
    thing = named(request)
    annotations = [(13, pair) for pair in unpack(thing.config, 10)]
    return pack((1, pack((3, RUNNING if thing.pid else CREATED), (5, time.time_ns()), *annotations)), thing.info)


METHODS = {
    "Version": lambda _: pack((2, "fake"), (3, "1")),
    "Status": lambda _: pack((1, pack(*[(1, pack((1, kind), (2, 1))) for kind in ("RuntimeReady", "NetworkReady")]))),
    "RuntimeConfig": lambda _: pack((1, pack((1, 1)))),  # cgroupfs
    "RunPodSandbox": run_sandbox,
    "PodSandboxStatus": lambda request: pack((1, pack((5, pack((1, "192.0.2.1"))))), named(request).info),
    "ListPodSandbox": lambda request: pack(*[
        (1, pack((1, thing.id), (2, thing.metadata))) for thing in selected(request, 3) if not thing.sandbox]),
    "CreateContainer": lambda request: pack((1, add(unpack(request, 2)[0], named(request)).id)),
    "StartContainer": lambda request: named(request).start() or b"",
    "ContainerStatus": container_status,
    "ListContainers": lambda request: pack(*[
        (1, pack((1, thing.id), (2, thing.sandbox.id), (3, thing.metadata), (6, RUNNING if thing.pid else CREATED)))
        for thing in selected(request, 4) if thing.sandbox]),
    "ImageStatus": lambda _: pack((1, IMAGE)),
    "ListImages": lambda _: pack((1, IMAGE)),
    "ImageFsInfo": lambda _: pack((1, pack((2, pack((1, "/")))))),
}


def main(socket):
    handlers = {name: grpc.unary_unary_rpc_method_handler(lambda request, _, method=method: method(request))
                for name, method in METHODS.items()}
    server = grpc.server(ThreadPoolExecutor(1), [
        grpc.method_handlers_generic_handler(f"runtime.v1.{name}Service", handlers) for name in ("Runtime", "Image")])
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    server.wait_for_termination()


main(sys.argv[1])
