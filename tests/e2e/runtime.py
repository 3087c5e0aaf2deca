# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's container runtime, read and changed behind keelet's back. RUNTIME is containerd or CRI-O."""
import functools
import os
import subprocess
from pathlib import Path

import wire


def words(*argv):
    result = subprocess.run([str(a) for a in argv], text=True, capture_output=True)
    assert result.returncode == 0, f"{argv}: {result.stderr}"
    return result.stdout.split()


def import_grpc():
    """Called late, because that takes seconds under emulation."""
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    import grpc
    return grpc


class Containerd:
    name = unit = "containerd"
    socket = "/run/containerd/containerd.sock"
    config = Path("/etc/containerd/config.toml")
    driver_settings = {"systemd": "SystemdCgroup = true", "cgroupfs": "SystemdCgroup = false"}
    ctr = staticmethod(functools.partial(words, "ctr", "-n", "k8s.io"))

    def state_root(self, handler):
        return "/run/containerd/runc/k8s.io"

    def images(self):
        return self.ctr("images", "ls", "-q")

    def import_image(self, archive, name):
        self.ctr("images", "import", archive)

    def push_image(self, name, remote, login=None):
        self.ctr("images", "push", "--plain-http", *(["--user", login] if login else []), remote, name)

    def remove_images(self, *names):
        self.ctr("images", "rm", *names)

    def containers(self, label, value):
        """Their ids, with those of sandboxes."""
        return self.ctr("containers", "ls", "-q", f'labels."{label}"=={value}')

    def remove_container(self, identity):
        self.ctr("containers", "delete", identity)


class Crio:
    name, unit = "cri-o", "crio"
    socket = "/run/crio/crio.sock"
    config = Path("/etc/crio/crio.conf.d/10-guest.conf")
    driver_settings = {driver: f'cgroup_manager = "{driver}"' for driver in ("systemd", "cgroupfs")}

    def call(self, method, *fields):
        options = [("grpc.default_authority", "localhost")]
        with import_grpc().insecure_channel(f"unix:{self.socket}", options) as channel:
            return channel.unary_unary(f"/runtime.v1.{method}")(wire.pack(*fields))

    def state_root(self, handler):
        return f"/run/{handler}"

    def images(self):
        return [tag for image in wire.unpack(self.call("ImageService/ListImages"), 1) for tag in wire.texts(image, 2)]

    def import_image(self, archive, name):
        words("skopeo", "copy", "--quiet", f"docker-archive:{archive}", f"containers-storage:{name}")

    def push_image(self, name, remote, login=None):
        words("skopeo", "copy", "--quiet", *(["--dest-creds", login] if login else []),
              f"containers-storage:{name}", f"docker://{remote}")

    def remove_images(self, *names):
        for name in names:
            self.call("ImageService/RemoveImage", (1, wire.pack((1, name))))

    def containers(self, label, value):
        """Their ids, with those of sandboxes."""
        selector = wire.pack((1, label), (2, value))
        return [wire.texts(item, 1)[0] for method, field in (("ListPodSandbox", 3), ("ListContainers", 4))
                for item in wire.unpack(self.call(f"RuntimeService/{method}", (1, wire.pack((field, selector)))), 1)]

    def remove_container(self, identity):
        self.call("RuntimeService/RemoveContainer", (1, identity))


RUNTIME = Crio() if Path("/usr/local/bin/crio").exists() else Containerd()
