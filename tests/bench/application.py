# SPDX-License-Identifier: GPL-2.0-or-later
"""What a whole machine spends on one small application, under keelet, under podman and under a one-node kubeadm
cluster. Each gets a fresh guest. tools/bench starts it."""
import copy
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import yaml

sys.path.append(str(Path(__file__).resolve().parents[1] / "control-plane"))

import kube  # noqa: E402
import machines  # noqa: E402
from host import TOP, cluster, run, wait_for  # noqa: E402

SHOP = TOP / "tests/application/shop.yaml"
IMAGE = "localhost/workload:1"
SETTLING_SECONDS, WINDOW_SECONDS, WINDOWS = 60, 20, 3
SLOW = 1800
KUBELET_UNIT = """[Service]
Restart=always
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
        --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
"""

node = machines.FIRST


def wait_answer(path):
    wait_for("the application", lambda: node.run(f"curl --fail --silent --max-time 30 {node.address}:30080/{path}"))


def with_nothing(_build):
    node.run("systemctl stop containerd")


def with_keelet(build):
    node.guest("install", build, timeout=600)
    # The guest's pod network has no route to Services, so let keelet write its own.
    node.run("rm /etc/cni/net.d/* && sed -i 's/cni.conf_template/#&/' /etc/containerd/config.toml && "
             "systemctl restart containerd && systemctl start keelet")
    node.run("keelctl apply --skip NetworkPolicy --wait --timeout 20m -f -", stdin=SHOP.read_text(), timeout=SLOW)
    wait_answer("cgi-bin/order?tea")


def install_podman():
    """The guest reaches no network, so the host's apt downloads what the guest lacks."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "status").write_text(node.run("cat /var/lib/dpkg/status"))
        run("apt-get", "install", "--yes", "--download-only", "--no-install-recommends",
            f"-oDir::State::status={directory}/status", f"-oDir::Cache={directory}", "-oDir::Cache::archives=.",
            "podman", "catatonit", "netavark", "aardvark-dns", "crun", timeout=SLOW)
        node.guest("put", *Path(directory).glob("*.deb"), "/var/tmp/debs", timeout=SLOW)
    node.run("dpkg --install /var/tmp/debs/*.deb && rm -r /var/tmp/debs", timeout=SLOW)
    node.write("/etc/containers/containers.conf", '[network]\nnetwork_backend = "netavark"\n')


def objects_for_podman():
    """kube play has no StatefulSet, no replicas and no Services, so each replica becomes a Pod. The pods find each
    other by podman's DNS, on the port that they listen on."""
    text = SHOP.read_text().replace("shop-db-0.shop-db", "shop-db-0").replace("//shop-api/", "//shop-api-0:8080/")
    for item in yaml.safe_load_all(text):
        if item["kind"] in ("ConfigMap", "Secret", "PersistentVolumeClaim"):
            yield item
        for number in range(item["spec"]["replicas"] if item["kind"] in ("Deployment", "StatefulSet") else 0):
            name, spec = f"{item['metadata']['name']}-{number}", copy.deepcopy(item["spec"]["template"]["spec"])
            [main] = spec["containers"]
            # podman runs no readiness probes, and cannot fill this application's variables that have a valueFrom.
            del main["readinessProbe"]
            main["env"] = [variable for variable in main["env"] if "value" in variable]
            # podman opens each container's port on the node.
            main["ports"] = [main["ports"][0] | {"hostPort": 30080}] if name == "shop-web-0" else []
            for claim in item["spec"].get("volumeClaimTemplates", []):
                spec["volumes"].append(claim["metadata"] | {"persistentVolumeClaim": {"claimName": name}})
            # podman cannot make the files of a ConfigMap executable, or put them into subdirectories.
            for file in spec["volumes"][0].pop("configMap")["items"]:
                file["path"] = f"/srv/{name}/{file['path']}"
                node.run(f"install -D /dev/stdin {file['path']}", stdin=site_files(text)[file["key"]])
            spec["volumes"][0]["hostPath"] = {"path": f"/srv/{name}"}
            yield kube.resource("Pod", name, spec=spec)


def site_files(text):
    return next(item["data"] for item in yaml.safe_load_all(text) if item["metadata"]["name"] == "shop-site")


def with_podman(_build):
    install_podman()
    node.run(f"ctr -n k8s.io images export /var/tmp/image.tar {IMAGE} && systemctl stop containerd && "
             "rm /etc/cni/net.d/* && podman load --input /var/tmp/image.tar && rm /var/tmp/image.tar", timeout=SLOW)
    node.write("/root/pods.yaml", "\n---\n".join(map(json.dumps, objects_for_podman())))
    node.run("systemd-run --quiet --service-type=oneshot --remain-after-exit podman kube play /root/pods.yaml",
             timeout=SLOW)
    wait_answer("cgi-bin/order?tea")
    assert len(node.run("podman ps --quiet --filter name=main").split()) == 4


def with_kubeadm(_build):
    node.guest("put", shutil.which("kubeadm"), shutil.which("kubelet"), "/usr/local/bin", timeout=SLOW)
    node.set_up_network()
    node.import_images()
    node.write("/etc/systemd/system/kubelet.service", KUBELET_UNIT)
    node.run("systemctl daemon-reload && mkdir -m 777 /srv/1 /srv/2 /root/patches")
    node.write_patches(gogc=100)
    node.kubeadm("init", machines.cluster_configuration(), machines.document(
        "InitConfiguration", localAPIEndpoint={"advertiseAddress": node.address}, **node.registration()))
    node.lead_kubectl_here()
    node.wait_schedulable()

    ns = kube.Namespace("shop")
    ns.create(*[kube.resource("PersistentVolume", f"disk{number}", spec={
        "capacity": {"storage": "100Mi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": f"/srv/{number}"}})
        for number in (1, 2)], flags=["--validate=false"])
    ns.kubectl("apply", "--validate=false", "--filename", SHOP)
    for workload in ("deploy/shop-web", "deploy/shop-api", "sts/shop-db"):
        ns.kubectl("rollout", "status", workload, timeout=SLOW)
    # This cluster has no DNS, so only the first tier can answer.
    wait_answer("index.html")


SET_UPS = {"nothing": with_nothing, "keelet": with_keelet, "podman": with_podman, "kubeadm": with_kubeadm}


def measure(name, build):
    node.guest("down")
    node.guest("up", timeout=SLOW, KEELET_GUEST_LINK="{}:{}".format(*node.link))
    node.guest("put", TOP / "tests/bench/gauge.py", "/root")
    node.run(f"ip address add {node.address}/24 dev eth1 && ip link set eth1 up")
    SET_UPS[name](build)
    # Whatever installing and starting left in the page cache is no part of the cost.
    node.run("sync; echo 3 >/proc/sys/vm/drop_caches")
    time.sleep(SETTLING_SECONDS)
    windows = [json.loads(node.run(f"python3 gauge.py machine {WINDOW_SECONDS}", timeout=SLOW)) for _ in range(WINDOWS)]
    return {figure: statistics.fmean(window[figure] for window in windows) for figure in windows[0]}


def main(build, *names):
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(PATH=cluster("path").strip(), KUBECONFIG=f"{directory}/admin.conf", KUBECACHEDIR=directory)
        print("| Set-up | Anonymous memory, MiB | Mapped files, MiB | CPU, % of a core |\n|---|---|---|---|")
        for name in names or SET_UPS:
            print("| {} | {anonymous:.0f} | {mapped:.0f} | {cpu:.1f} |".format(name, **measure(name, build)))


if __name__ == "__main__":
    main(*sys.argv[1:])
