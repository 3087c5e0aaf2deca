# SPDX-License-Identifier: GPL-2.0-or-later
"""node2 is joined by the real kubeadm, and renews its certificates. It then runs the real kube-proxy."""
import json
import shutil
import ssl

import pytest

import kube
from host import cluster, cluster_file, run, succeeds, wait_for
from kube import container, resource
from kubelet_api import admin, samples
from nodes import KUBECONFIG, node2

pytestmark = [pytest.mark.keelet, pytest.mark.disruptive]

PKI = "/var/lib/kubelet/pki"
KUBEADM_FILES = ("/usr/*/lib/systemd/system/{kubelet.service,keelet.service.d} /usr/lib/systemd/system/kubelet.service "
                 "/usr/lib/systemd/system/keelet.service.d /usr/bin/kubelet /usr/local/bin/kubelet "
                 "/etc/systemd/system/kubelet.service")


def kubeadm(*argv):
    return run("kubeadm", *argv, "--kubeconfig", cluster_file("super-admin.conf"))


def status():
    return node2.keelctl("status")


def serial(name):
    return run("openssl", "x509", "-noout", "-serial", stdin=node2.run(f"cat {PKI}/{name}"))


@pytest.fixture(scope="module")
def join_command(request):
    """node2 is a blank machine with keelet and kubeadm. Afterwards it is its old self."""
    node2.systemctl("stop")
    kube.kubectl("delete", "node", node2.name)
    node2.run(f"rm -rf {KUBEADM_FILES} {PKI} {KUBECONFIG} /etc/kubernetes/pki; : >/etc/default/keelet")
    node2.guest("install", request.config.getoption("build"), "install-kubeadm")
    node2.guest("put", shutil.which("kubeadm"), "/usr/local/bin", timeout=600)
    node2.run("sysctl net.ipv4.ip_forward=1")

    yield kubeadm("token", "create", "--print-join-command").strip()

    node2.systemctl("stop")
    kube.kubectl("delete", "node", node2.name, "--ignore-not-found")
    node2.run(f"rm -rf {KUBEADM_FILES} {PKI}; systemctl daemon-reload")
    forget_pod_network()
    node2.join()
    wait_for("node2 to register", node2.get)
    node2.wait_schedulable()


def forget_pod_network():
    """A new Node has another pod CIDR."""
    node2.run("rm -rf /etc/cni/net.d/* /var/lib/cni/networks; ip link delete pods1; systemctl restart containerd")


@pytest.fixture(scope="module")
def join_output(join_command):
    forget_pod_network()
    output = node2.run(f"{join_command} --node-name={node2.name} 2>&1", timeout=600)
    node2.wait_schedulable()
    return output


def test_kubeadm_joins_the_node(join_command, join_output):
    assert "This node has joined the cluster" in join_output
    assert "keelet" in node2.get()["status"]["nodeInfo"]["kubeletVersion"]
    assert status()["problems"] == []
    assert f"{PKI}/kubelet-client-current.pem" in node2.run(f"cat {KUBECONFIG}")
    assert node2.run(f"stat -Lc %a {KUBECONFIG} {PKI}/kubelet-client-current.pem {PKI}/kubelet.key").split() == \
        ["600"] * 3
    node2.assert_journal_lacks(join_command.split("--token ")[1].split()[0][7:], "PRIVATE KEY")


@pytest.mark.full
def test_the_client_certificate_rotates_with_no_break(ns, join_output):
    invocation, first = node2.invocation(), serial("kubelet-client-current.pem")
    pod = ns.add_pod("before", container("echo hello; exec hog idle"), on=node2).wait_ready()
    pid = node2.pid(pod)

    wait_for("another certificate", lambda: serial("kubelet-client-current.pem") != first)
    node2.wait_lease_renewed()
    ns.add_pod("after", on=node2).wait_ready()
    assert ns.kubectl("logs", "before").startswith("hello\n")
    assert (node2.invocation(), node2.pid(pod)) == (invocation, pid)
    assert node2.journal("--priority=warning", f"_SYSTEMD_INVOCATION_ID={invocation}") == ""
    assert 0 < samples(admin(node2).get("/metrics"), "kubelet_certificate_manager_client_ttl_seconds")[0] <= 90


@pytest.mark.full
def test_the_node_outlives_its_certificates(join_output):
    """By then the API server would refuse the one that was in use at the start."""
    expiry = kube.seconds(status()["cluster"]["certificateExpiry"])
    wait_for("a later lease", lambda: kube.seconds(node2.lease()["spec"]["renewTime"]) > expiry + 10)
    assert node2.journal("--priority=warning", f"_SYSTEMD_INVOCATION_ID={node2.invocation()}") == ""


@pytest.mark.full
def test_a_stored_certificate_replaces_an_expired_one(join_output):
    """As after a kubelet, which renews the file and leaves the kubeconfig alone."""
    node2.write(KUBECONFIG, cluster("kubeconfig", node2.name, "expired-certificate"))
    findings = json.loads(node2.run("keelctl doctor -o json || true"))["findings"]
    findings = [finding for finding in findings if finding["check"] in ("credentials", "pods")]
    assert {finding["verdict"] for finding in findings} == {"ok"}, findings
    node2.systemctl("restart")
    node2.wait_lease_renewed()
    assert f"{PKI}/kubelet-client-current.pem" in node2.run(f"cat {KUBECONFIG}")


@pytest.mark.full
def test_the_serving_certificate_is_requested_and_rotates(join_output):
    def approve():
        pending = [item["metadata"]["name"] for item in kube.get("csr")["items"]
                   if item["spec"]["signerName"].endswith("-serving") and not item["status"]]
        return pending and kube.kubectl("certificate", "approve", *pending)

    def served():
        try:
            return ssl.get_server_certificate(("127.0.0.1", node2.api_port))
        except OSError as error:
            raise LookupError(error) from error

    seen = [served()]
    node2.run("echo 'serverTLSBootstrap: true' >>/var/lib/kubelet/config.yaml && systemctl reload keelet")
    for _ in range(2):
        wait_for("a request", approve)
        seen.append(wait_for("its certificate", lambda: (now := served()) not in seen and now))
        assert succeeds("openssl", "verify", "-CAfile", cluster_file("ca.crt"), "-purpose", "sslserver",
                        "-verify_hostname", "node2", "-verify_ip", "10.0.2.15", stdin=seen[-1])
    assert seen[-1] in node2.run(f"cat {PKI}/kubelet-server-current.pem")


@pytest.fixture
def kube_proxy(join_output):
    """kubeadm's own DaemonSet, on node2 alone."""
    place = ["--namespace=kube-system", "daemonset/kube-proxy"]
    manifests = kubeadm("init", "phase", "addon", "kube-proxy", "--print-manifest", "--config",
                        cluster_file("kubeadm.yaml"))
    kube.kubectl("apply", "--filename=-",
                 stdin=manifests.replace("kubernetes.io/os: linux", f"kubernetes.io/hostname: {node2.name}"))
    image = kube.get(*place)["spec"]["template"]["spec"]["containers"][0]["image"]
    node2.import_image([image], "kube-proxy")
    node2.run("modprobe -a br_netfilter nf_conntrack")
    kube.kubectl("delete", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-proxy")
    kube.kubectl("rollout", "status", *place, timeout=600)
    yield
    print(kube.kubectl("logs", *place, check=False))
    kube.kubectl("delete", "--cascade=foreground", *place)


@pytest.mark.full
def test_a_pod_reaches_another_through_a_service(ns, kube_proxy):
    server = container("exec nc -ll -p 8080 -e echo hello from the server")
    ns.add_pod("server", server, on=node2, labels={"app": "server"}, hostNetwork=False)
    ns.create(resource("Service", "front", spec={"selector": {"app": "server"},
                                                 "ports": [{"port": 80, "targetPort": 8080}]}))
    script = 'until nc -w 3 "$FRONT_SERVICE_HOST" 80 </dev/null; do sleep 1; done; exec hog idle'
    client = ns.add_pod("client", container(script), on=node2, hostNetwork=False)
    client.wait("the answer", lambda: "hello from the server" in ns.kubectl("logs", "client"))


@pytest.mark.full
def test_kubeadm_resets_the_node(ns, join_output):
    pid = node2.pid(ns.add_pod("left", on=node2).wait_ready())
    node2.run("kubeadm reset --force", timeout=600)
    assert node2.run("systemctl is-active keelet || true") == "inactive\n"
    assert not node2.is_alive(pid)
    assert node2.run("ctr -n k8s.io containers ls -q") == ""
    kube.remove_test_objects("--namespace", ns.name, "--force", "--grace-period=0")
