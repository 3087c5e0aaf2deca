# SPDX-License-Identifier: GPL-2.0-or-later
"""The real kubeadm creates, extends, upgrades and resets a cluster whose only node agent is keelet."""
import kube
import machines
from host import wait_for
from kube import container, resource
from machines import COMPONENTS, PATCHES, TIMEOUTS, document

TOKEN = "abcdef.0123456789abcdef"
CERTIFICATE_KEY = "0123456789abcdef" * 4


def wait_for_control_plane(machine):
    """Returns the mirror pods."""
    def all_ready():
        pods = machine.mirror_pods()
        return sorted(pods) == ["etcd", *COMPONENTS] and \
            all(kube.conditions(pod)["Ready"]["status"] == "True" for pod in pods.values()) and pods

    machine.wait_lease_renewed()
    machine.wait_schedulable()
    return wait_for(f"the control plane of {machine.name}", all_ready)


def assert_cluster_works(machine):
    """The controllers, the scheduler, kube-proxy, and the API server's way to keelet each have a part in this."""
    ns = kube.Namespace("works")
    here = {"hostNetwork": False, "nodeSelector": {"kubernetes.io/hostname": machine.name}}
    server = container("exec nc -ll -p 8080 -e echo hello from the server")
    ns.create(kube.workload("Deployment", "server", kube.pod_spec(server, **here)),
              resource("Service", "front", spec={"selector": {"app": "server"},
                                                 "ports": [{"port": 80, "targetPort": 8080}]}),
              resource("Pod", "client", spec=kube.pod_spec(**here)), flags=["--validate=false"])
    client = kube.Pod(ns, "client").wait_ready()
    address = ns.get("service", "front")["spec"]["clusterIP"]
    client.wait("the answer", lambda: "hello from the server" in
                ns.kubectl("exec", "client", "--", "nc", "-w", "5", address, "80"))
    kube.remove_test_objects("--namespace", ns.name)
    wait_for("the pods to go", lambda: ns.get("pods")["items"] == [])


def test_init(first):
    output = first.kubeadm("init --upload-certs", machines.cluster_configuration(), document(
        "InitConfiguration", localAPIEndpoint={"advertiseAddress": first.address}, bootstrapTokens=[{"token": TOKEN}],
        certificateKey=CERTIFICATE_KEY, **first.registration()))
    assert "control-plane has initialized successfully" in output

    first.lead_kubectl_here()
    wait_for_control_plane(first)
    assert "keelet" in first.get()["status"]["nodeInfo"]["kubeletVersion"]
    assert first.keelctl("status")["problems"] == []
    assert "Serving securely" in kube.kubectl("logs", "--namespace=kube-system", f"kube-apiserver-{first.name}")
    assert_cluster_works(first)


def test_reboot(first):
    first.lead_kubectl_here()
    before = wait_for_control_plane(first)
    first.reboot()
    first.lead_kubectl_here()

    def restarts(pod):
        return pod["status"]["containerStatuses"][0]["restartCount"]

    wait_for("the new runs to be reported",
             lambda: all(restarts(first.mirror_pods()[name]) > restarts(pod) for name, pod in before.items()))
    after = wait_for_control_plane(first)
    assert [pod["metadata"]["uid"] for pod in after.values()] == [pod["metadata"]["uid"] for pod in before.values()]
    assert_cluster_works(first)


def test_upgrade(first):
    """There is no CoreDNS, and kubeadm gives its test Job only 15 s, which emulation cannot meet."""
    first.lead_kubectl_here()
    version = machines.new_version()
    output = first.kubeadm("upgrade apply --yes", document("UpgradeConfiguration", timeouts=TIMEOUTS, apply={
        "kubernetesVersion": version, "patches": PATCHES,
        "ignorePreflightErrors": ["CoreDNSUnsupportedPlugins", "CoreDNSMigration", "CreateJob"]}))
    assert "SUCCESS" in output

    first.run("systemctl restart kubelet")
    pods = wait_for_control_plane(first)
    assert [pods[name]["spec"]["containers"][0]["image"] for name in COMPONENTS] == \
        [f"localhost/{name}:{version}" for name in COMPONENTS]
    assert_cluster_works(first)


def test_second_control_plane_node(first, second):
    discovery = {"apiServerEndpoint": f"{first.address}:6443", "token": TOKEN, "unsafeSkipCAVerification": True}
    output = second.kubeadm("join", document(
        "JoinConfiguration", discovery={"bootstrapToken": discovery}, **second.registration(),
        controlPlane={"localAPIEndpoint": {"advertiseAddress": second.address}, "certificateKey": CERTIFICATE_KEY}))
    assert "a new control plane instance was created" in output

    second.lead_kubectl_here()
    wait_for_control_plane(second)
    assert second.keelctl("status")["problems"] == []
    assert_cluster_works(second)


def test_reset(first, second):
    """etcd on the first node needs the second for its quorum, until kubeadm has removed that member."""
    def assert_reset(machine):
        machine.kubeadm("reset --force")
        assert machine.run("systemctl is-active keelet || true") == "inactive\n"
        assert machine.run("ctr -n k8s.io containers ls -q; pgrep -l 'kube-|etcd'; grep /var/lib/kubelet /proc/mounts; "
                           "true") == ""

    assert_reset(second)
    first.lead_kubectl_here()
    first.wait_lease_renewed()
    assert_reset(first)
