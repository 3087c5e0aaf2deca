# SPDX-License-Identifier: GPL-2.0-or-later
"""Each mistake is named by keelctl, and harms no other pod."""
from pathlib import Path

import pytest

import node
from node import MANIFESTS, add_pod, container
from runtime import RUNTIME


@pytest.fixture(autouse=True)
def bystander():
    pod = add_pod("bystander").wait_ready()
    pids = pod.pids()
    yield pod
    assert pod.wait_ready().pids() == pids


def wait_for_message(text, *command):
    def shown():
        output = node.keelctl(*command or ("get", "pods"))
        return text in output and output
    return node.wait_for(repr(text), shown)


def test_broken_files(bystander):
    good = bystander.file.read_text()

    (MANIFESTS / "syntax.yaml").write_text("apiVersion: v1\nkind: Pod\nmetadata:\n\tname: x\n")
    wait_for_message("syntax.yaml:4: YAML syntax error: this line is indented with a tab")

    (MANIFESTS / "size.yaml").write_text((node.EXAMPLES / "db.yaml").read_text().replace("200Mi", "200MB"))
    wait_for_message('size.yaml:13: spec.containers[0].resources.requests.memory: "200MB" is not a quantity')

    (MANIFESTS / "a-twin\033[2J.yaml").write_text(good)
    assert "\033" not in wait_for_message(f"same name or UID as one in {bystander.file}")
    (MANIFESTS / "a-twin\033[2J.yaml").unlink()

    (MANIFESTS / "bystander.yaml.bak").write_text(good)
    wait_for_message("bystander.yaml.bak: an editor's backup", "status")

    bystander.write(good[:len(good) // 2])
    wait_for_message("bystander.yaml: the last good version of this file stays in force", "status")
    bystander.write("# the same pod\n" + good)
    node.wait_for("the error to clear", lambda: "bystander.yaml:" not in node.keelctl("status"))


@pytest.mark.full
def test_unknown_classes_until_the_policy_defines_them():
    pod = add_pod("classy", runtimeClassName="later")
    add_pod("ranked", priorityClassName="nonesuch")

    wait_for_message('RuntimeClass "later" not found')
    wait_for_message('PriorityClass "nonesuch" not found')
    assert (pod.status["phase"], pod.status["reason"]) == ("Failed", "Refused")

    node.add_runtime_class("later", "runc")
    pod.wait_ready()


@pytest.mark.full
def test_a_handler_that_the_runtime_lacks():
    node.add_runtime_class("kata", "kata-fc")
    pod = add_pod("virtual", runtimeClassName="kata")

    wait_for_message('the runtime has no handler "kata-fc"')
    assert pod.status["phase"] == "Pending"

    node.add_runtime_class("kata", "kata-qemu")
    wait_for_message('the runtime has no handler "kata-qemu"')

    node.configure(keelet={"runtimeHandlerTimeout": "1s"})
    assert 'no handler "kata-qemu"' in pod.wait_phase("Failed").status["message"]

    node.add_runtime_class("kata", "crun")
    pod.wait_ready()


@pytest.mark.full
def test_pods_that_cannot_start():
    add_pod("absent", container(image="127.0.0.1:5000/no/such:1"))
    add_pod("typo", container(command=["/bin/nonesuch"]))
    add_pod("pathless", container(volumeMounts=[{"name": "v", "mountPath": "/v"}]),
            volumes=[{"name": "v", "hostPath": {"path": "/no/such", "type": "Directory"}}])
    unsafe = add_pod("unsafe", volumes=[{"name": "v", "gitRepo": {"repository": "r"}}])
    probe = {"exec": {"command": ["sh", "-c", "echo $((6 * 7))-secret; false"]},
             "periodSeconds": 2, "timeoutSeconds": 60}
    probed = add_pod("probed", container(readinessProbe=probe), hostNetwork=True)

    wait_for_message('absent-node1: cannot pull image "127.0.0.1:5000/no/such:1"')
    wait_for_message("/bin/nonesuch", "describe", "pod", "typo")
    wait_for_message("hostPath /no/such of type Directory: No such file or directory")
    wait_for_message("unsafe-node1: Pod was rejected: spec.volumes[0].gitRepo")
    assert node.traces_of(unsafe.uid) == []

    wait_for_message("Readiness probe failed: 42-secret", "describe", "pod", "probed")
    assert probed.condition("Ready") == "False"
    assert "Readiness probe failed" in str(node.journal()) and "42-secret" not in str(node.journal())


@pytest.mark.full
def test_a_stopped_runtime(bystander):
    leaving = add_pod("leaving").wait_ready()
    uid = leaving.uid

    node.run("systemctl", "stop", RUNTIME.unit)
    waiting = add_pod("waiting")
    leaving.file.unlink()
    wait_for_message(f"{RUNTIME.name} is not available: cannot connect to {RUNTIME.socket}")
    waiting.wait("the cause", lambda: f"{RUNTIME.name} is not available" in waiting.status["message"])
    assert f"{RUNTIME.name} is not available" in node.keelctl("status")
    assert bystander.status["phase"] == "Running"

    node.run("systemctl", "start", RUNTIME.unit)
    waiting.wait_ready()
    node.wait_for("the removal", lambda: node.traces_of(uid) == [])


@pytest.mark.full
def test_a_frozen_runtime():
    with node.frozen(RUNTIME.unit):
        waiting = add_pod("waiting")
        waiting.wait("the cause", lambda: "is not available: no answer in time" in waiting.status["message"])
    waiting.wait_ready()


@pytest.mark.full
def test_a_missing_network_holds_back_only_pods_that_need_one():
    network = Path("/etc/cni/net.d/10-guest.conflist")
    hidden = network.rename("/etc/cni/hidden")
    try:
        node.run("systemctl", "restart", RUNTIME.unit)
        needy, hosted = add_pod("needy"), add_pod("hosted", hostNetwork=True)
        wait_for_message("needy-node1: the network is not ready")
        hosted.wait_ready()
    finally:
        hidden.rename(network)
        node.run("systemctl", "restart", RUNTIME.unit)
    needy.wait_ready()
