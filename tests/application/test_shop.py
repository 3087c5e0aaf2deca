# SPDX-License-Identifier: GPL-2.0-or-later
"""A three-tier application, as "helm template" renders one, runs without a cluster and then unchanged in one."""
import json
import re
import shlex

import kube
from host import TOP, use_cluster, cluster, wait_for
from nodes import ADDRESS, MANIFESTS, TASKS

APPLY = "keelctl apply --skip NetworkPolicy --wait --timeout 10m -f -"
FRONT = f"http://{ADDRESS}:30080"
SLOW = 900
GENERATED_LABELS = {"pod-template-hash", "controller-revision-hash", "controller-uid",
                    "batch.kubernetes.io/controller-uid"}


def edited(expression):
    return f"sed {shlex.quote(expression)} shop.yaml"


def order(node, item=""):
    """Goes through all three tiers. Returns all orders so far."""
    return node.run(f"curl --fail --silent --show-error '{FRONT}/cgi-bin/order?{item}'").split()


def assert_data_is_whole(node):
    wait_for("the orders", lambda: order(node) == ["tea", "cake"], patience=SLOW)
    assert node.run("keelctl exec deploy/shop-api -- cat /uploads/receipts").split() == ["tea", "cake"]


def uids(node, name):
    pods = node.keelctl("get", "pods", "-l", f"app.kubernetes.io/name={name}")["items"]
    return {pod["metadata"]["uid"] for pod in pods}


def assert_no_request_is_lost(node, script):
    result = json.loads(node.run(f"python3 stream.py {FRONT} {shlex.quote(script)}", timeout=SLOW))
    print(result)
    assert result["status"] == 0 and result["failures"] == [] and result["answered"] >= 10


def test_one_command_gives_a_working_application(node):
    refusal = node.run("keelctl apply -f - <shop.yaml 2>&1 || true")
    assert "--skip NetworkPolicy" in refusal and node.run(f"ls {MANIFESTS}") == ""

    output = node.run(f"{APPLY} <shop.yaml 2>&1", timeout=SLOW)
    assert re.findall(r"(\w+) (?:has no effect.*|is) skipped", output) == \
        ["NetworkPolicy", "ServiceAccount", "HorizontalPodAutoscaler", "Ingress"]
    assert order(node, "tea") == ["tea"] and order(node, "cake") == ["tea", "cake"]
    assert node.run("keelctl logs job/shop-migrate") == "migrated\n"
    assert node.keelctl("status")["problems"] == []


def test_a_rolling_update_loses_no_request(node):
    before = uids(node, "web")
    update = edited(r'/name: shop-web$/,/name: shop-api$/s/value: "1"/value: "2"/')
    diff = node.run(f"{update} | keelctl diff --skip NetworkPolicy -f - 2>/dev/null || true")
    assert len(re.findall(r"pod shop-web-\S+ would be replaced", diff)) == diff.count("would be replaced") == 2

    assert_no_request_is_lost(node, f"{update} | {APPLY}")
    assert len(uids(node, "web") - before) == 2 and not uids(node, "web") & before


def test_a_restart_of_keelet_loses_no_request(node):
    before = uids(node, "web")
    assert_no_request_is_lost(node, "systemctl restart keelet; keelctl rollout status deploy/shop-web; "
                                    "systemctl kill --signal=KILL keelet; systemctl restart keelet; "
                                    "keelctl wait --timeout 5m --for jsonpath={.status.synced}=true svc/shop-web")
    assert uids(node, "web") == before


def test_a_bad_image_leaves_the_old_version_serving(node):
    before = uids(node, "web") | uids(node, "db")
    assert_no_request_is_lost(node, f"""
        {edited("/kind: Deployment/,/kind: CronJob/s/workload:1/workload:missing/")} |
            keelctl apply --skip NetworkPolicy -f -
        until keelctl get pods 2>&1 | grep -q 'shop-db-0: The last good version runs on'; do sleep 1; done
        until keelctl get pods | grep -q 'shop-web.*ImagePullBackOff'; do sleep 1; done""")
    assert before < uids(node, "web") | uids(node, "db")
    assert_data_is_whole(node)

    node.run("keelctl rollout undo deploy/shop-web && keelctl rollout status deploy/shop-web", timeout=SLOW)
    assert uids(node, "web") | uids(node, "db") == before


def test_data_outlives_an_edit(node):
    before = uids(node, "db")
    node.run(f"""{edited('s/value: "1"/value: "2"/')} | {APPLY}""", timeout=SLOW)
    assert uids(node, "db") != before
    assert_data_is_whole(node)


def test_data_outlives_a_rename(node):
    before = node.run("keelctl get pods -o name")
    node.run(f"cd {MANIFESTS} && for file in *; do mv $file renamed-$file; done")
    wait_for("the new names", lambda: node.run("keelctl get sts -o wide | grep renamed-"))
    assert node.run("keelctl get pods -o name") == before
    assert_data_is_whole(node)


def test_data_outlives_the_removal_of_its_files(node):
    assert "the data of persistentvolumeclaim/shop-uploads stays" in \
        node.run("keelctl delete -f shop.yaml 2>&1", timeout=SLOW)
    assert node.run("keelctl get all -o name") == ""
    wait_for("the rules to go", lambda: "keelet" not in node.run("nft list tables"))
    node.run(f"{APPLY} <shop.yaml", timeout=SLOW)
    assert_data_is_whole(node)


def test_data_outlives_a_drain(node):
    node.run("keelctl drain", timeout=SLOW)
    assert node.run("pgrep httpd || true") == ""
    node.run("keelctl uncordon")
    assert_data_is_whole(node)


def test_data_outlives_a_power_cut_and_the_job_does_not_run_again(node):
    [job] = node.keelctl("get", "pods", "-l", "job-name=shop-migrate")["items"]
    node.cut_power()
    assert_data_is_whole(node)
    [after] = node.keelctl("get", "pods", "-l", "job-name=shop-migrate")["items"]
    assert after["metadata"]["uid"] == job["metadata"]["uid"] and after["status"]["phase"] == "Succeeded"
    assert after["status"]["containerStatuses"][0]["restartCount"] == 0


def describe(node, pod):
    """What must be the same in a cluster: the name, labels and owner, and the kernel's view of a running pod."""
    metadata, status = pod["metadata"], pod["status"]
    name = re.sub(r"^(shop-(?:web|api))-\w+-\w{5}$", r"\1-HASH-SUFFIX", metadata["name"])
    name = re.sub(r"^shop-migrate-\w{5}$", "shop-migrate-SUFFIX", name)
    facts = [name, metadata["ownerReferences"][0]["kind"], status["qosClass"],
             {key: key in GENERATED_LABELS or value for key, value in metadata["labels"].items()}]
    if status["phase"] != "Running":
        return facts

    container = status["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    variables, limits = node.run(f"""pid=$(cat {TASKS}/{container}/init.pid)
        tr '\\0' '\\n' </proc/$pid/environ; echo ---
        cd /sys/fs/cgroup$(cut -d: -f3 /proc/$pid/cgroup); cat {{.,..}}/{{memory.max,cpu.max,cpu.weight}}
        cat /proc/$pid/oom_score_adj; grep -E '^(Uid|Gid|Groups)' /proc/$pid/status""").split("---")
    variables = re.sub(r"\d+\.\d+\.\d+\.\d+", "ADDRESS", variables.replace(metadata["name"], name))
    return facts + [sorted(line for line in variables.split() if not line.startswith("KUBERNETES_")), limits]


def test_the_same_file_gives_the_same_pods_in_a_cluster(node):
    alone = sorted((describe(node, pod) for pod in node.keelctl("get", "pods")["items"]), key=lambda facts: facts[0])
    assert [facts[0] for facts in alone] == \
        ["shop-api-HASH-SUFFIX", "shop-db-0", "shop-migrate-SUFFIX", "shop-web-HASH-SUFFIX", "shop-web-HASH-SUFFIX"]
    node.run("keelctl delete -f shop.yaml && keelctl delete pvc -l app.kubernetes.io/name=db", timeout=SLOW)
    assert node.run("ls /var/lib/keelet-claims/default") == "shop-uploads\n"

    cluster("up")
    use_cluster()
    node.run("systemctl stop keelet && sed -i 's/#cni.conf_template/cni.conf_template/' /etc/containerd/config.toml && "
             "systemctl restart containerd && ip link delete keelet0 && mkdir -m 777 /srv/1 /srv/2")
    node.join()
    wait_for("the node", node.get)
    node.wait_schedulable()

    # This control plane has no provisioner, no kube-proxy and no DNS, so its pods run but do not talk.
    ns = kube.Namespace("shop")
    ns.create(*[kube.resource("PersistentVolume", f"disk{number}", spec={
        "capacity": {"storage": "100Mi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": f"/srv/{number}"}})
        for number in (1, 2)])
    ns.kubectl("apply", "--filename", TOP / "tests/application/shop.yaml")
    ns.kubectl("wait", "--timeout=10m", "--for=condition=Complete", "job/shop-migrate", timeout=SLOW)
    for workload in ("deploy/shop-web", "deploy/shop-api", "sts/shop-db"):
        ns.kubectl("rollout", "status", workload, timeout=SLOW)
    assert sorted((describe(node, pod) for pod in ns.get("pods")["items"]), key=lambda facts: facts[0]) == alone
