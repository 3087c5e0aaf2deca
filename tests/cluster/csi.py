# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver of tests/e2e/csi_driver.py on the nodes, and the parts of its controller, which the tests play."""
import hashlib
import json

import kube
from host import TOP, wait_for
from kube import resource
from nodes import NODES

DRIVER = "disk.example.com"
STATE = "/var/lib/test-csi"
SIZE = "32Mi"


def apply(*items):
    kube.kubectl("apply", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


def registered_id(node, name=DRIVER):
    drivers = kube.get("csinode", node.name)["spec"]["drivers"] or []
    return {driver["name"]: driver["nodeID"] for driver in drivers}.get(name)


def start_driver(node):
    """Also after a reboot, or in place of one that runs."""
    node.guest("put", TOP / "tests/e2e/csi_driver.py", TOP / "tests/e2e/wire.py", "/root")
    node.run(f"mkdir -p {STATE}/disks; sync; systemctl stop test-csi; systemd-run --collect --unit=test-csi "
             f"-p Restart=always -E GRPC_ENABLE_FORK_SUPPORT=0 python3 /root/csi_driver.py {node.name}")


def set_up_driver(node):
    apply(resource("CSIDriver", DRIVER, spec={
        "podInfoOnMount": True, "volumeLifecycleModes": ["Persistent", "Ephemeral"],
        "tokenRequests": [{"audience": "storage"}]}),
        resource("StorageClass", "disks", provisioner=DRIVER, allowVolumeExpansion=True))
    start_driver(node)
    wait_for("the driver in the CSINode", lambda: registered_id(node) == f"id-of-{node.name}")


def set_mode(node, *words):
    node.run(f"echo {' '.join(words)} >{STATE}/new && mv {STATE}/new {STATE}/mode && sync {STATE}")


def forget_calls(node):
    node.run(f"rm -f {STATE}/calls")


def calls(node):
    return [json.loads(line) for line in node.run(f"cat {STATE}/calls").splitlines()]


def leftovers(node):
    """All that the node has of any CSI volume."""
    return node.run(f"grep kubernetes.io.csi /proc/mounts; losetup --list | grep -e {STATE} -e volumeDevices; "
                    "find /var/lib/kubelet -path '*/kubernetes.io?csi/*' -name vol_data.json; true").splitlines()


class Disk:
    """A PersistentVolume with its claim. Its file is on the node to which it was attached last."""

    def __init__(self, ns, claim, volume_mode="Filesystem", csi=None, **spec):
        self.ns, self.claim, self.name, self.holder = ns, claim, f"{ns.name}-{claim}", None
        self.companions = []  # other Disks of the same pod, which are attached and detached with this one
        self.file = f"{STATE}/disks/{self.name}"
        self.unique_name = f"kubernetes.io/csi/{DRIVER}^{self.name}"
        common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disks", "volumeMode": volume_mode}
        source = {"driver": DRIVER, "volumeHandle": self.name, "fsType": "ext4"} | (csi or {})
        ns.create(resource("PersistentVolume", self.name, spec=common | {
            "capacity": {"storage": SIZE}, "claimRef": {"namespace": ns.name, "name": claim}, "csi": source} | spec),
            resource("PersistentVolumeClaim", claim, spec=common | {
                "volumeName": self.name, "resources": {"requests": {"storage": SIZE}}}))

    @property
    def volume(self):
        return {"name": self.claim, "persistentVolumeClaim": {"claimName": self.claim}}

    def attachment(self, node):
        return "volumeattachment/csi-" + hashlib.sha256(f"{self.name}{DRIVER}{node.name}".encode()).hexdigest()

    def is_staged(self, node):
        return bool(node.run(f"losetup --associated {self.file}"))

    def is_in_use(self, node):
        return self.unique_name in node.get()["status"].get("volumesInUse", [])

    def attend(self, node):
        """Does what the node's VolumeAttachment asks for, as an external-attacher would. Returns if it is attached."""
        text = kube.kubectl("get", self.attachment(node), "--ignore-not-found", "--output=json")
        if not text:
            return False
        attachment = json.loads(text)
        if "deletionTimestamp" in attachment["metadata"]:
            assert not self.is_staged(node), f"{node.name} let the volume be detached while it was staged"
            self.ns.patch(self.attachment(node), "--type=merge", metadata={"finalizers": None})
            return False
        if not attachment["status"]["attached"]:
            self.ns.patch(self.attachment(node), "--type=merge", metadata={"finalizers": ["example.com/attacher"]})
            self.bring_to(node)
            self.ns.patch(self.attachment(node), "--type=merge", "--subresource=status",
                          status={"attached": True, "attachmentMetadata": {"lun": "3"}})
        return True

    def bring_to(self, node):
        if self.holder is None:
            node.run(f"truncate --size={SIZE[:-1]} {self.file} && sync")
        elif self.holder is not node:
            assert not self.is_staged(self.holder), "the volume would be staged on two nodes"
            data = self.holder.run(f"gzip -1 <{self.file} | base64 && rm {self.file}")
            node.run(f"base64 -d | gunzip >{self.file} && sync", stdin=data)
        self.holder = node

    def wait(self, what, probe, nodes=NODES):
        """Attaches and detaches meanwhile."""
        def attend_and_probe():
            for node in nodes:
                for disk in self, *self.companions:
                    disk.attend(node)
            return probe()
        return wait_for(what, attend_and_probe)

    def wait_released(self, node):
        for disk in self, *self.companions:
            self.wait("it to be detached", lambda: not disk.is_in_use(node) and not disk.attend(node), [node])
