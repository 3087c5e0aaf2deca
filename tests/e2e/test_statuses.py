# SPDX-License-Identifier: GPL-2.0-or-later
"""What a pod is given and what its status says, where the runtime or the node is less than helpful."""
import base64
import json
import os
import signal
import socket
from pathlib import Path

import pytest

import node
from node import container
from runtime import RUNTIME

CANARY = "CANARY-4711"
RESOLV_CONF, UPSTREAM = Path("/etc/resolv.conf"), Path("/run/systemd/resolve/resolv.conf")


def add_pod(name, *containers, **spec):
    return node.add_pod(name, *containers, **{"hostNetwork": True, "terminationGracePeriodSeconds": 1} | spec)


def from_secret(key, name="K"):
    return [{"name": name, "valueFrom": {"secretKeyRef": {"name": "secret", "key": key}}}]


def test_a_probe_with_a_hung_child_fails_and_leaves_nothing():
    def probe(seconds):
        command = ["sh", "-c", f"sleep {seconds}; true"]
        return {"exec": {"command": command}, "periodSeconds": 1, "timeoutSeconds": 4, "failureThreshold": 1}

    def children():
        return set(node.run("pgrep", "-xf", "sleep 1001", check=False).stdout.split())

    pod = add_pod("hang", container("live", livenessProbe=probe(1000)), container("ready", readinessProbe=probe(1001)))
    first = pod.wait("a child", children)
    pod.wait("a restart", lambda: pod.container("live")["restartCount"] > 0)
    pod.wait("that child's end", lambda: not children() & first)
    assert pod.container("ready")["restartCount"] == 0
    assert any("Liveness probe failed: command timed out" in event for event in pod.events())


@pytest.mark.full
def test_pods_get_the_servers_behind_a_stub_resolver():
    def dns_verdict():
        checks = json.loads(node.run("keelctl", "doctor", "-o", "json", check=False).stdout)["findings"]
        return {check["check"]: check["verdict"] for check in checks}["dns"]

    node.run("sh", "-c", f"mv {RESOLV_CONF} {RESOLV_CONF}.real; echo nameserver 127.0.0.53 >{RESOLV_CONF}")
    try:
        script = "cat /etc/resolv.conf; exec sleep 1000"
        lost = add_pod("lost", container(script=script), hostNetwork=False)
        lost.wait("a warning", lambda: any("on the node's loopback" in event for event in lost.events()))
        assert dns_verdict() == "warning"

        UPSTREAM.parent.mkdir(exist_ok=True)
        UPSTREAM.write_text("nameserver 192.0.2.53\n")
        own, host = (add_pod(name, container(script=script), hostNetwork=name == "host") for name in ("own", "host"))
        assert own.wait_log("nameserver") == "nameserver 192.0.2.53\n"
        assert host.wait_log("nameserver") == "nameserver 127.0.0.53\n"
        assert dns_verdict() == "ok"
    finally:
        node.run("sh", "-c", f"rm -f {UPSTREAM} {RESOLV_CONF}; mv {RESOLV_CONF}.real {RESOLV_CONF}", check=False)


@pytest.mark.parametrize("kind", ["Socket", pytest.param("", marks=pytest.mark.full)])
def test_a_socket_that_is_gone_does_not_become_a_directory(tmp_path, kind):
    path = tmp_path / "socket"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
    pod = add_pod("client", container(volumeMounts=[{"name": "s", "mountPath": "/s"}]),
                  volumes=[{"name": "s", "hostPath": {"path": str(path), "type": kind}}]).wait_ready()

    path.unlink()
    os.kill(pod.pid(), signal.SIGKILL)
    assert str(path) in pod.wait_waiting("CreateContainerConfigError")["message"]
    assert not path.exists()


@pytest.mark.full
def test_an_init_container_that_was_pruned_has_completed():
    pod = add_pod("pruned", initContainers=[container("init", "true")]).wait_ready()
    RUNTIME.remove_container(pod.container_id("init"))
    node.run("systemctl", "restart", RUNTIME.unit, "keelet")

    state = pod.wait("its status", lambda: "containerID" not in pod.container("init") and pod.container("init"))
    assert state["state"]["terminated"]["reason"] == "Completed" and state["ready"]


@pytest.mark.full
@pytest.mark.containerd
def test_an_exit_that_the_runtime_misses_is_reported():
    pod = add_pod("lost", restartPolicy="Never").wait_ready()
    shim = int(node.run("ps", "-o", "ppid=", "-p", pod.pid()).stdout)
    os.kill(shim, signal.SIGSTOP)
    try:
        os.kill(pod.pid(), signal.SIGKILL)
        pod.wait("it not to be ready", lambda: not pod.container()["ready"])
        assert "did not report its exit code" in pod.wait_phase("Failed").container()["state"]["terminated"]["message"]
    finally:
        os.kill(shim, signal.SIGCONT)


@pytest.mark.full
@pytest.mark.containerd
@pytest.mark.parametrize("unseen", [False, True], ids=["seen", "unseen"])
def test_a_container_does_not_run_twice_after_its_shim_dies(unseen):
    pod = add_pod("orphan").wait_ready()
    pid = pod.pid()
    if unseen:
        node.run("systemctl", "stop", "keelet")
    os.kill(int(node.run("ps", "-o", "ppid=", "-p", pid).stdout), signal.SIGKILL)
    if unseen:
        node.restart()
    pod.wait("a restart", lambda: pod.container()["restartCount"] == 1)
    assert not os.path.exists(f"/proc/{pid}")


def test_a_kill_during_a_start_names_the_limit_and_the_tmpfs():
    tiny = add_pod("tiny", container(resources={"limits": {"memory": "256Ki"}}))
    full = add_pod("full", container(script="cat /dev/zero >>/m/f", resources={"limits": {"memory": "32Mi"}},
                                     volumeMounts=[{"name": "m", "mountPath": "/m"}]),
                   volumes=[{"name": "m", "emptyDir": {"medium": "Memory"}}])

    # CRI-O refuses such a limit before anything can be killed.
    cause = {"containerd": "killed it at the pod's memory limit of 256Ki",
             "cri-o": "memory limit 262144 too low"}[RUNTIME.name]
    tiny.wait("the limit", lambda: cause in tiny.status["message"])
    tmpfs = 'memory limit of 32Mi. The files in volume "m", a tmpfs, hold'
    if RUNTIME.name == "cri-o":
        # The next run's first process starts, and is killed, while the container is created.
        full.wait("the cause", lambda: tmpfs in full.wait_waiting("CreateContainerError")["message"])
    else:
        full.wait("a restart", lambda: full.container()["restartCount"] > 0)
        full.wait_waiting("CrashLoopBackOff")
    last = full.wait("its end", lambda: full.container()["lastState"])
    assert last["terminated"]["reason"] == "OOMKilled"
    assert tmpfs in last["terminated"]["message"]


def test_long_names_long_lines_and_binary_variables():
    node.add_policy("Secret", "secret", data={"binary": base64.b64encode(b"caf\xe9").decode()})
    binary = add_pod("binary", container(env=from_secret("binary")))
    long = add_pod("n" * 240, container(script="echo first; printf '%040000d\\n' 7; exec sleep 1000"))

    long.wait_log("7\n")
    assert node.run("keelctl", "logs", "--tail=1", long.name).stdout == f"{7:040000d}\n"
    assert 'env "K": key "binary" of Secret "secret" is not UTF-8' in \
        binary.wait_waiting("CreateContainerConfigError")["message"]


def test_no_secret_reaches_a_message():
    began = f"--since={node.run('date', '+@%s').stdout.strip()}"
    secret = node.add_policy("Secret", "secret", stringData={"pw": CANARY})
    head = "apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\n"
    for name, text in {"wrapped": f"stringData:\n  pw: abc\n{CANARY}: x", "comma": f"stringData: {{pw: ab,{CANARY}}}",
                       "twice": f"stringData: {{a: b,{CANARY}, c: d,{CANARY}}}"}.items():
        (node.POLICY / f"{name}.yaml").write_text(head % name + text + "\n")

    probe = {"exec": {"command": ["sh", "-c", "echo said $K; false"]}, "timeoutSeconds": 30, "periodSeconds": 2}
    pod = add_pod("leaky", container("probed", env=from_secret("pw"), readinessProbe=probe),
                  container("broken", env=from_secret("pw"), command=["app --password=$(K)"]), restartPolicy="Never")
    pod.wait("the probe", lambda: any("said [redacted]" in event for event in pod.events()))
    # containerd looks for the command when it starts a container, and CRI-O when it creates one.
    state, reason = {"containerd": ("terminated", "StartError"),
                     "cri-o": ("waiting", "CreateContainerError")}[RUNTIME.name]
    failure = pod.wait("the start", lambda: pod.container("broken")["state"][state]["reason"] == reason
                       and pod.container("broken")["state"][state])
    assert "--password=[redacted]" in failure["message"]

    secret.write_text(secret.read_text().replace(CANARY, "another"))
    pod.wait("the next probe", lambda: any("withheld" in event for event in pod.events()))

    shown = [node.request(f"/v1/{route}")[1] for route in ("status", "pods", "secrets", "events")]
    assert "wrapped.yaml:6: unknown field" in shown[0]
    assert CANARY not in "".join(shown) + json.dumps(pod.details) + json.dumps(node.journal(began, "--all"))
