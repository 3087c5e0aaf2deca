# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl's commands for workloads and claims, and what a node without a cluster or a registry needs."""
import json
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

import node
from node import container, keelctl, run, wait_for
from runtime import RUNTIME

pytestmark = pytest.mark.full

SITE = node.EXAMPLES / "site.yaml"
ARCHIVES = Path("/var/lib/keelet/images")


def fails(*argv, **options):
    result = run("keelctl", *argv, check=False, **options)
    assert result.returncode == 1
    return result.stdout + result.stderr


def names(*argv):
    return run("keelctl", "get", *argv, "-o", "name").stdout.split()


def get(url):
    with urllib.request.urlopen(url, timeout=node.PATIENCE) as response:
        return response.read().decode()


@pytest.fixture
def site(keelet):
    keelctl("apply", "--wait", "-f", SITE)
    yield
    run("keelctl", "delete", "deploy/site", check=False)
    run("keelctl", "delete", "pvc/site", check=False)


def test_looking_at_a_deployment(site):
    assert len(get("http://10.0.2.15:8080").splitlines()) == 2
    assert re.search(r"site +2/2 +2 +2 .* localhost/workload:1", keelctl("get", "deploy", "-o", "wide"))
    assert re.search(r"10\.88\.\S+ +Deployment/site", keelctl("get", "pods", "-o", "wide", "-l", "app=site"))
    assert "\n  readyReplicas: 2\n" in keelctl("get", "deploy/site", "-o", "yaml")
    assert [name.partition("/")[0] for name in names("all")] == ["pod", "pod", "service", "deployment", "replicaset"]
    assert "Scaled up replica set site-" in keelctl("describe", "deploy/site")
    assert keelctl("describe", "pvc", "site").count("Running") == 2
    assert re.search(r"site-\S+ +Running +Burstable +10m +8Mi", keelctl("describe", "node"))
    assert re.search(r"^localhost/workload:1 +[0-9a-f]{13} ", keelctl("get", "images"), re.MULTILINE)

    argv = ["keelctl", "port-forward", "svc/site", ":8080"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as forward:
        try:
            address = re.fullmatch(r"Forwarding from (\S+) -> 80\n", forward.stdout.readline())[1]
            assert get(f"http://{address}") == get("http://10.0.2.15:8080")
        finally:
            forward.kill()


def test_rollouts_and_deletions(site):
    before = names("pods")
    with subprocess.Popen(["keelctl", "get", "deploy", "-w"], stdout=subprocess.PIPE, text=True) as watch:
        try:
            assert "READY" in watch.stdout.readline() and "2/2" in watch.stdout.readline()
            keelctl("rollout", "restart", "deployment", "site")
            assert watch.stdout.readline().split()[2:4] == ["2/2", "1"]
        finally:
            watch.kill()
    assert "successfully rolled out" in keelctl("rollout", "status", "deploy/site")
    assert len(names("pods")) == 2 and not set(before) & set(names("pods"))
    assert len(keelctl("rollout", "history", "deploy/site").splitlines()) == 3
    assert keelctl("diff", "-f", SITE) == ""

    victim = names("pods")[0]
    keelctl("delete", victim)
    keelctl("wait", "--for=condition=Ready", "--timeout=3m", "pods", "-l", "app=site")
    assert len(names("pods")) == 2 and victim not in names("pods")

    assert "first remove Deployment/site" in fails("delete", "pvc", "site")
    assert names("pvc") == ["persistentvolumeclaim/site"]
    assert (node.MANIFESTS / "persistentvolumeclaim_default_site.yaml").exists()
    refused = run(*node.as_nobody("keelet"), "keelctl", "rollout", "restart", "deploy/site", check=False)
    assert "only root" in refused.stderr
    keelctl("delete", "deploy", "site")
    assert "deleted with its data" in keelctl("delete", "pvc", "site")
    assert names("pvc") == [] and not Path("/var/lib/keelet-claims/default/site").exists()


def job(script, **metadata):
    return json.dumps({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"labels": {"set": "a"}} | metadata,
                       "spec": {"backoffLimit": 0, "template": {"metadata": {"labels": {"set": "a"}}, "spec": {
                           "restartPolicy": "Never", "containers": [container(script=script)]}}}})


def test_jobs_with_generated_names_logs_and_pruning():
    text = job("echo one", generateName="task-") + job("echo two", generateName="task-")
    run("keelctl", "apply", "-n", "work", "--wait", "-f", "-", input=text)
    assert [bool(re.fullmatch(r"job/task-\w{5}", name)) for name in names("jobs", "-n", "work")] == [True, True]
    for follow in ([], ["-f"]):
        assert sorted(keelctl("logs", "-n", "work", "-l", "set=a", *follow).split()) == ["one", "two"]

    output = fails("apply", "-n", "work", "--prune", "-l", "set=a", "--wait", "-f", "-",
                   input=job("exit 3", name="bad"))
    assert output.count(" deleted: ") == 2 and "job/bad has failed: BackoffLimitExceeded" in output
    wait_for("the pruning", lambda: names("jobs") == ["job/bad"])
    keelctl("wait", "-n", "work", "--for=jsonpath={.status.failed}=1", "job/bad")
    assert "timed out" in fails("wait", "-n", "work", "--for=condition=Complete", "--timeout=1s", "job/bad")


def test_a_cron_jobs_job_can_be_deleted():
    template = json.loads(job("sleep 1000", name="unused"))["spec"]
    run("keelctl", "apply", "-f", "-", input=json.dumps({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "tick"},
        "spec": {"schedule": "* * * * *", "timeZone": "Asia/Kathmandu", "concurrencyPolicy": "Forbid",
                 "jobTemplate": {"spec": template}}}))
    [stuck] = wait_for("a Job", lambda: names("jobs"))
    assert keelctl("delete", stuck) == f"{stuck} deleted\n"
    assert stuck not in names("jobs")


def test_apply_waits_for_an_edit_that_only_drops_lines():
    start = ("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: cut}\nspec:\n  selector: {matchLabels: {a: b}}\n"
             "  template:\n    metadata: {labels: {a: b}}\n    spec:\n      terminationGracePeriodSeconds: 1\n"
             f"      containers: [{json.dumps(container())}]\n")
    for text in (start + "      hostname: first\n", start):
        run("keelctl", "apply", "--wait", "-f", "-", input=text)
    assert keelctl("exec", "deploy/cut", "--", "hostname").startswith("cut-")


def test_new_amounts_reach_the_running_container():
    def sized(mib):
        return json.dumps(node.manifest("db", container(resources={"limits": {"memory": f"{mib}Mi"}})))

    run("keelctl", "apply", "--wait", "-f", "-", input=sized(40))
    pod = node.Pod("db")
    pid = pod.pid()
    diff = fails("diff", "-f", "-", input=sized(60))
    assert '+ spec.containers[0].resources.limits.memory: "60Mi"' in diff and "resized in place" in diff

    assert "warning" not in run("keelctl", "apply", "--wait", "-f", "-", input=sized(60)).stderr
    assert node.read(pod.container_cgroup(), "memory.max") == node.read(pod.cgroup, "memory.max") == str(60 * node.MIB)
    assert pod.pid() == pid


@pytest.mark.containerd
def test_an_image_is_loaded_from_an_archive():
    RUNTIME.remove_images(node.IMAGE)
    try:
        (ARCHIVES / "workload.tar").write_text("half")
        wait_for("the error", lambda: "cannot load /var/lib/keelet/images/workload.tar" in json.dumps(node.status()))
        pod = node.add_pod("offline", container(imagePullPolicy="Never"))
        pod.wait_waiting("ErrImageNeverPull")

        shutil.copy("/opt/images/workload.tar", ARCHIVES)
        pod.wait_ready()
        assert node.status()["problems"] == []
    finally:
        (ARCHIVES / "workload.tar").unlink()
        RUNTIME.import_image("/opt/images/workload.tar", node.IMAGE)
