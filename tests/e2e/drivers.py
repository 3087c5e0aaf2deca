# SPDX-License-Identifier: GPL-2.0-or-later
"""Two DRA drivers and a device plugin, on grpcio. Each device is a loop device that holds its own name.

Tests steer them by files in STATE. NAME.mode holds words:

    absent              it is not there
    fail, nonsense      it answers prepare or Allocate with an error, or about something else
    hold-VERB           it does the work, and answers only once the word is gone
    fail-unprepare, fail-prestart
    hook                its CDI files have one
    cdi                 the plugin names CDI devices
    numa                its first device is near NUMA node 0, and the others near node 1
    sick-ID             that device of the plugin's is unhealthy

Each call is a line of JSON in "calls". What is prepared has a file in CDI.
"""
import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from wire import pack, texts, unpack

STATE = Path("/run/test-drivers")
CDI = Path("/var/run/cdi")
REGISTRY = Path("/var/lib/kubelet/plugins_registry")
PLUGINS = Path("/var/lib/kubelet/device-plugins")
NUMBERS = range(3)


def make_device(name):
    (STATE / name).write_bytes(f"{name}\n".encode().ljust(4096, b"\0"))
    attached = subprocess.check_output(["losetup", "--noheadings", "--output=NAME", "--associated", STATE / name])
    return (attached or subprocess.check_output(["losetup", "--find", "--show", STATE / name])).decode().strip()


def write_cdi(name, kind, devices, **common):
    (CDI / ".new").write_text(json.dumps({"cdiVersion": "0.5.0", "kind": kind, "containerEdits": common, "devices": [
        {"name": device, "containerEdits": edits} for device, edits in devices.items()]}))
    (CDI / ".new").rename(CDI / f"{name}.json")


class Driver:
    lock = threading.Lock()

    def __init__(self, name, socket):
        self.name, self.socket, self.server = name, socket, None
        self.nodes = {f"{name}-{number}": make_device(f"{name}-{number}") for number in NUMBERS}

    @property
    def mode(self):
        path = STATE / f"{self.name}.mode"
        return path.read_text().split() if path.exists() else []

    def note(self, verb, **facts):
        with open(STATE / "calls", "a") as calls:
            calls.write(json.dumps({"driver": self.name, "verb": verb} | facts) + "\n")
        while f"hold-{verb}" in self.mode:
            time.sleep(0.2)

    def edits(self, device):
        return {"deviceNodes": [{"path": f"/dev/{device}", "hostPath": self.nodes[device]}]}

    def tend(self):
        if self.server and ("absent" in self.mode or not self.socket.exists()):
            self.server.stop(0).wait()
            self.server = None
        if not self.server and "absent" not in self.mode:
            self.socket.parent.mkdir(parents=True, exist_ok=True)
            self.server = grpc.server(ThreadPoolExecutor(16), [
                grpc.method_handlers_generic_handler(service, methods) for service, methods in self.services().items()])
            self.server.add_insecure_port(f"unix:{self.socket}")
            self.server.start()
            self.announce()

    def announce(self):
        pass


class DraDriver(Driver):
    """It reads a claim's allocation from STATE/CLAIM.claim, where a real one would ask the API server."""

    def __init__(self, name, version, directory):
        super().__init__(name, directory / f"{name}-reg.sock")
        self.version = version

    def services(self):
        unary = grpc.unary_unary_rpc_method_handler
        info = pack((1, "DRAPlugin"), (2, f"{self.name}.example.com"), (4, "v9.DRAPlugin"),
                    (4, f"{self.version}.DRAPlugin"))
        return {
            "pluginregistration.Registration": {
                "GetInfo": unary(lambda *_: info),
                "NotifyRegistrationStatus": unary(lambda status, _: self.note(
                    "registered" if unpack(status, 1) == [1] else "refused") or b"")},
            f"k8s.io.kubelet.pkg.apis.dra.{self.version}.DRAPlugin": {
                "NodePrepareResources": unary(lambda request, _: self.for_each(request, self.prepare)),
                "NodeUnprepareResources": unary(lambda request, _: self.for_each(request, self.unprepare))},
            "v1alpha1.DRAResourceHealth": {"NodeWatchResources": grpc.unary_stream_rpc_method_handler(self.watch)}}

    def watch(self, _, context):
        while context.is_active():
            mode = self.mode
            yield pack(*[(1, pack((1, pack((1, "pool"), (2, device))),
                                  *([(2, 2), (5, "too hot")] if f"sick-{device}" in mode else [(2, 1)])))
                         for device in (f"{self.name}-{number}" for number in range(3))])
            time.sleep(1)

    def for_each(self, request, act):
        claims = [(texts(claim, 2)[0], texts(claim, 3)[0]) for claim in unpack(request, 1)]
        return pack(*[(1, pack((1, "other" if "nonsense" in self.mode else uid), (2, act(uid, name))))
                      for uid, name in claims])

    def prepare(self, uid, name):
        if "fail" in self.mode:
            return pack((2, "the fan has stopped"))
        while not (STATE / f"{name}.claim").exists():
            time.sleep(0.2)
        results = [result for result in json.loads((STATE / f"{name}.claim").read_text())
                   if result["driver"] == f"{self.name}.example.com"]

        kind = f"{self.name}.example.com/claim"
        hooks = {"hooks": [{"hookName": "createContainer", "path": "/bin/true"}]} if "hook" in self.mode else {}
        with self.lock:
            write_cdi(f"{self.name}-{uid}", kind, {f"{uid}-{r['device']}": self.edits(r["device"]) for r in results},
                      env=[f"FROM_{self.name.upper()}=yes"], **hooks, mounts=[
                          {"hostPath": "/etc/hostname", "containerPath": f"/{self.name}", "options": ["ro", "bind"]}])
        self.note("prepare", claim=name)
        return pack(*[(1, pack((1, r["request"]), (2, r["pool"]), (3, r["device"]), (4, f"{kind}={uid}-{r['device']}")))
                      for r in results])

    def unprepare(self, uid, name):
        if "fail-unprepare" in self.mode:
            return pack((1, "it is stuck"))
        (CDI / f"{self.name}-{uid}.json").unlink(missing_ok=True)
        self.note("unprepare", claim=name)
        return b""


class DevicePlugin(Driver):
    def __init__(self, name):
        super().__init__(name, PLUGINS / f"{name}.sock")
        write_cdi("plugin", "example.com/plugin", {device: self.edits(device) for device in self.nodes})

    def services(self):
        unary = grpc.unary_unary_rpc_method_handler
        return {"v1beta1.DevicePlugin": {
            "GetDevicePluginOptions": unary(lambda *_: pack((1, 1), (2, 1))),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self.watch),
            "GetPreferredAllocation": unary(self.prefer),
            "Allocate": unary(self.allocate),
            "PreStartContainer": unary(self.pre_start)}}

    def announce(self):
        request = pack((1, "v1beta1"), (2, self.socket.name), (3, f"example.com/{self.name}"),
                       (4, pack((1, 1), (2, 1))))
        # As Go's clients do, which HTTP does not allow.
        options = [("grpc.default_authority", f"{PLUGINS}/kubelet.sock")]
        try:
            with grpc.insecure_channel(f"unix:{PLUGINS}/kubelet.sock", options) as channel:
                channel.unary_unary("/v1beta1.Registration/Register")(request, timeout=60)
        except grpc.RpcError as error:
            print(error.details(), flush=True)
            self.socket.unlink(missing_ok=True)
            time.sleep(1)

    def watch(self, _, context):
        last = None
        while context.is_active():
            mode = self.mode
            now = pack(*[(1, pack((1, device), (2, "Unhealthy" if f"sick-{device}" in mode else "Healthy"),
                                  (3, pack((1, pack((1, min(number, 1)))))) if "numa" in mode else (3, b"")))
                         for number, device in enumerate(self.nodes)])
            if now != last:
                yield (last := now)
            time.sleep(0.5)

    def prefer(self, request, _):
        """The highest numbers."""
        [wish] = unpack(request, 1)
        order = texts(wish, 2) + sorted(set(texts(wish, 1)) - set(texts(wish, 2)), reverse=True)
        return pack((1, pack(*[(1, device) for device in order[:unpack(wish, 3)[0]]])))

    def allocate(self, request, context):
        [ids] = [sorted(texts(wish, 1)) for wish in unpack(request, 1)]
        if "fail" in self.mode:
            context.abort(grpc.StatusCode.INTERNAL, "the fan has stopped")
        if "nonsense" in self.mode:
            return b"\xff\xff\xff"
        self.note("allocate", ids=ids)
        access = [(5, pack((1, f"example.com/plugin={device}"))) if "cdi" in self.mode else
                  (3, pack((1, f"/dev/{device}"), (2, self.nodes[device]), (3, "rw"))) for device in ids]
        return pack((1, pack((1, pack((1, "DEVICES"), (2, ",".join(ids)))),
                             (2, pack((1, f"/{self.name}"), (2, "/etc/hostname"), (3, 1))), *access)))

    def pre_start(self, request, context):
        if "fail-prestart" in self.mode:
            context.abort(grpc.StatusCode.INTERNAL, "it cannot be reset")
        self.note("prestart", ids=sorted(texts(request, 1)))
        return b""


def main():
    STATE.mkdir(exist_ok=True)
    CDI.mkdir(exist_ok=True)
    drivers = [DraDriver("gpu", "v1", REGISTRY), DraDriver("nic", "v1beta1", REGISTRY / "nested"), DevicePlugin("fpga")]
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    while not stopped.wait(0.5):
        for driver in drivers:
            driver.tend()
    for driver in drivers:
        driver.socket.unlink(missing_ok=True)
    os._exit(0)  # without waiting for calls that are held


if __name__ == "__main__":
    main()
