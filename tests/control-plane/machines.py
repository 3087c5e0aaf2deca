# SPDX-License-Identifier: GPL-2.0-or-later
"""Blank machines with containerd, keelet, kubeadm and the control plane's images, and kubeadm's files for them."""
import json
import os
import shutil
from pathlib import Path

import kube
from host import free_port, run
from nodes import Node

COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
OLD_VERSION = "v1.34.0"
KUBEADM_CONFIG = "/root/kubeadm.yaml"
PATCHES = {"directory": "/root/patches"}
TIMEOUTS = dict.fromkeys(["controlPlaneComponentHealthCheck", "kubernetesAPICall", "etcdAPICall", "upgradeManifests"],
                         "10m")
LINK_PORTS = [free_port(), free_port()]

# Under emulation, a probe each second is a heavy load, and a liveness probe fails whenever the machine is busy.
PATIENT_PROBE = {"periodSeconds": 15, "failureThreshold": 100}
# conda-forge's etcd is older than the routes /livez and /readyz, which kubeadm's probes ask for.
ETCD_PROBE = PATIENT_PROBE | {"httpGet": None, "tcpSocket": {"port": 2379}}
PROBES = {"etcd": dict.fromkeys(["liveness", "readiness", "startup"], ETCD_PROBE),
          "kube-apiserver": dict.fromkeys(["liveness", "readiness", "startup"], PATIENT_PROBE),
          "kube-scheduler": dict.fromkeys(["liveness", "readiness", "startup"], PATIENT_PROBE),
          "kube-controller-manager": dict.fromkeys(["liveness", "startup"], PATIENT_PROBE)}


def arguments(**values):
    return [{"name": name.replace("_", "-"), "value": value} for name, value in values.items()]


def document(kind, **fields):
    return {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind} | fields


def new_version():
    return run("kubeadm", "version", "--output=short").strip()


def etcd_version():
    return run("etcd", "--version").split()[2]


def cluster_configuration():
    """Emulation is too slow for the usual leases and heartbeats."""
    election = {"extraArgs": arguments(leader_elect_lease_duration="70s", leader_elect_renew_deadline="60s",
                                       leader_elect_retry_period="10s")}
    return document(
        "ClusterConfiguration", kubernetesVersion=OLD_VERSION, imageRepository="localhost",
        controlPlaneEndpoint=f"{FIRST.address}:6443", dns={"disabled": True},
        networking={"podSubnet": "10.244.0.0/16", "serviceSubnet": "10.96.0.0/16"},
        controllerManager=election, scheduler=election,
        etcd={"local": {"imageTag": etcd_version(),
                        "extraArgs": arguments(heartbeat_interval="1000", election_timeout="10000",
                                               unsafe_no_fsync="true")}})


class Machine(Node):
    def __init__(self, number, link):
        super().__init__(f"node{number}", f"node{number}", None, [])
        self.address = f"10.0.3.{number}"
        self.link = link

    def prepared(self, build):
        is_new = not self.is_up()
        if is_new:
            self.guest("up", timeout=1800, KEELET_GUEST_CPUS="1", KEELET_GUEST_HOSTNAME=self.hostname,
                       KEELET_GUEST_LINK="{}:{}".format(*self.link))
        self.guest("install", build)
        if is_new:
            self.guest("install", build, "install-kubeadm")
            self.guest("put", shutil.which("kubeadm"), "/usr/local/bin")
            self.set_up_network()
            self.import_images()
            self.run(f"systemctl enable keelet && mkdir {PATCHES['directory']}")
        self.write_patches()
        return self

    def write_patches(self, gogc=300):
        """Go's garbage collection is dear under emulation too. Go's own default is 100."""
        for name, probes in PROBES.items():
            patch = {"name": name, "env": [{"name": "GOGC", "value": str(gogc)}]} | \
                {f"{kind}Probe": probe for kind, probe in probes.items()}
            self.write(f"{PATCHES['directory']}/{name}.json", json.dumps({"spec": {"containers": [patch]}}))

    def set_up_network(self):
        """Without a network of its own, containerd makes one from the Node's pod CIDR."""
        self.write("/etc/systemd/network/eth1.network", f"[Match]\nName=eth1\n[Network]\nAddress={self.address}/24\n")
        self.write("/etc/sysctl.d/kubernetes.conf", "net.ipv4.ip_forward=1\n")
        self.write("/etc/modules-load.d/kubernetes.conf", "br_netfilter\nnf_conntrack\n")
        self.run("rm /etc/cni/net.d/* && networkctl reload && "
                 "systemctl restart systemd-modules-load systemd-sysctl containerd")

    def import_images(self):
        """Both versions have the same programs. An upgrade still replaces each pod, because the tag changes."""
        programs = [*COMPONENTS, "kube-proxy"]
        [pause] = [line for line in run("kubeadm", "config", "images", "list", "--image-repository=localhost",
                                        f"--kubernetes-version={OLD_VERSION}").split() if "/pause:" in line]
        names = [f"localhost/{name}:{version}" for name in programs for version in (OLD_VERSION, new_version())]
        self.import_image([*names, f"localhost/etcd:{etcd_version()}", pause], *programs, "etcd")

    def registration(self):
        return {"timeouts": TIMEOUTS, "patches": PATCHES,
                "nodeRegistration": {"kubeletExtraArgs": arguments(node_ip=self.address), "taints": [],
                                     "ignorePreflightErrors": ["NumCPU"]}}

    def kubeadm(self, command, *documents):
        if documents:
            self.write(KUBEADM_CONFIG, "\n---\n".join(map(json.dumps, documents)))
            command += f" --config={KUBEADM_CONFIG}"
        return self.run(f"kubeadm {command} 2>&1", timeout=2400)

    def lead_kubectl_here(self):
        port = free_port()
        self.guest("expose", port, 6443)
        Path(os.environ["KUBECONFIG"]).write_text(self.run("cat /etc/kubernetes/admin.conf"))
        kube.kubectl("config", "set-cluster", "kubernetes", f"--server=https://127.0.0.1:{port}",
                     "--tls-server-name=kubernetes")

    def mirror_pods(self):
        """Those of the control plane, by component."""
        items = kube.get("pods", "--namespace=kube-system", "--selector=tier=control-plane",
                         f"--field-selector=spec.nodeName={self.name}")["items"]
        return {item["metadata"]["labels"]["component"]: item for item in items}


FIRST, SECOND = ALL = Machine(1, LINK_PORTS), Machine(2, LINK_PORTS[::-1])
