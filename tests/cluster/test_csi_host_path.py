# SPDX-License-Identifier: GPL-2.0-or-later
"""Kubernetes' own sample driver and registrar, unmodified and in a pod.

Set $KEELET_CSI_PROGRAMS to a directory with static builds of hostpathplugin and csi-node-driver-registrar.
"""
import os

import pytest

import csi
import kubelet_api
from host import TOP, wait_for
from kube import container, mounts, pod_spec, resource, workload
from nodes import node2

PROGRAMS = os.environ.get("KEELET_CSI_PROGRAMS")
DRIVER = "hostpath.csi.k8s.io"
SOCKET = "/var/lib/kubelet/plugins/csi-hostpath/csi.sock"

# Does an external-provisioner's work, and prints the volume's handle.
CREATE_VOLUME = f"""
import grpc
from wire import pack, texts, unpack
channel = grpc.insecure_channel("unix:{SOCKET}", [("grpc.default_authority", "localhost")])
request = pack((1, "data"), (2, pack((1, 1 << 25))), (3, pack((2, b""), (3, pack((1, 1))))))
print(*texts(unpack(channel.unary_unary("/csi.v1.Controller/CreateVolume")(request), 1)[0], 2))
"""

pytestmark = [pytest.mark.full, pytest.mark.skipif(not PROGRAMS, reason="needs $KEELET_CSI_PROGRAMS")]


def deploy_driver(ns):
    """With the host paths and the propagation of its makers' manifest."""
    paths = {"programs": "/opt/csi", "csi": os.path.dirname(SOCKET), "csi-data-dir": "/var/lib/csi-hostpath-data",
             "registration": "/var/lib/kubelet/plugins_registry"}
    shared = {"pods": "/var/lib/kubelet/pods", "plugins": "/var/lib/kubelet/plugins"}
    plugin = container(
        name="plugin", command=["/programs/hostpathplugin", "--endpoint=unix:///csi/csi.sock", "--nodeid=n2"],
        securityContext={"privileged": True}, volumeMounts=mounts(*paths) + [
            {"name": name, "mountPath": path, "mountPropagation": "Bidirectional"} for name, path in shared.items()])
    registrar = container(name="registrar", volumeMounts=mounts(*paths), command=[
        "/programs/csi-node-driver-registrar", "--csi-address=/csi/csi.sock", f"--kubelet-registration-path={SOCKET}"])
    volumes = [{"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
               for name, path in (paths | shared).items()]

    node2.guest("put", f"{PROGRAMS}/hostpathplugin", f"{PROGRAMS}/csi-node-driver-registrar", "/opt/csi", timeout=600)
    node2.guest("put", TOP / "tests/e2e/wire.py", "/root")
    csi.apply(resource("CSIDriver", DRIVER, spec={
        "attachRequired": False, "podInfoOnMount": True, "fsGroupPolicy": "File",
        "volumeLifecycleModes": ["Persistent", "Ephemeral"]}))
    ns.create(workload("DaemonSet", "driver", pod_spec(
        plugin, registrar, volumes=volumes, nodeSelector={"kubernetes.io/hostname": node2.name})))
    wait_for("the CSINode", lambda: csi.registered_id(node2, DRIVER) == "n2")


def test_the_host_path_driver(ns):
    def run_pod():
        pod = ns.add_pod("db", container("echo run >>/data/log && touch /scratch/x && cat /data/log && exec hog idle",
                                         volumeMounts=mounts("data", "scratch")),
                         on=node2, securityContext={"runAsUser": 7, "fsGroup": 8},
                         volumes=[disk.volume, {"name": "scratch", "csi": {"driver": DRIVER}}]).wait_ready()
        pod.wait("its log", lambda: "holding" in node2.log(pod))
        return pod, node2.log(pod)

    deploy_driver(ns)
    assert node2.get()["metadata"]["labels"]["topology.hostpath.csi/node"] == "n2"
    handle = node2.run("python3", stdin=CREATE_VOLUME).strip()
    disk = csi.Disk(ns, "data", csi={"driver": DRIVER, "volumeHandle": handle})
    pod, _ = run_pod()
    wait_for("its figures", lambda: 'persistentvolumeclaim="data"' in kubelet_api.admin(node2).get("/metrics"))

    node2.systemctl("restart")
    ns.pods("driver")[0].delete()
    pod.delete()
    pod.wait_gone()
    pod, log = run_pod()
    assert log.count("run") == 2

    pod.delete()
    pod.wait_gone()
    wait_for("the unstaging", lambda: csi.leftovers(node2) == [])
    ns.kubectl("delete", "daemonset/driver")
    wait_for("the driver to go", lambda: not csi.registered_id(node2, DRIVER))
    assert not node2.get()["status"].get("volumesInUse")
