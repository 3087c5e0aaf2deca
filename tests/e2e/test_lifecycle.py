# SPDX-License-Identifier: GPL-2.0-or-later
"""Running containers: what they are given, their order, restarts and stopping."""
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import node
from node import IMAGE, add_pod, container
from runtime import RUNTIME

IDLE = "; echo end; exec hog idle"


def mount(name, path, **options):
    return {"name": name, "mountPath": path} | options


def answer_from(address, port):
    with socket.create_connection((address, port), timeout=5) as connection:
        return connection.recv(100)


def test_command_environment_and_volumes(tmp_path):
    (tmp_path / "greeting").write_text("from the host\n")
    script = ('echo "$0|$1|$B|$NAME|$IP"; pwd; hostname; cat /host/greeting; touch /host/x || echo read-only;'
              'echo shared >/scratch/f; grep " /memory " /proc/mounts; stat -c %a /scratch' + IDLE)
    main = container(command=["sh", "-c"], args=[script, "$(B)", "$$(A) $(UNSET)"], workingDir="/tmp", env=[
        {"name": "A", "value": "one"}, {"name": "B", "value": "$(A) two"},
        {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    ], volumeMounts=[mount("host", "/host", readOnly=True), mount("scratch", "/scratch"), mount("memory", "/memory")])
    reader = container("reader", "until cat /s/f; do sleep 1; done" + IDLE,
                       volumeMounts=[mount("scratch", "/s"), mount("made", "/made")])
    pod = add_pod("app", main, reader, volumes=[
        {"name": "host", "hostPath": {"path": str(tmp_path), "type": "Directory"}},
        {"name": "made", "hostPath": {"path": str(tmp_path / "a/b"), "type": "DirectoryOrCreate"}},
        {"name": "scratch", "emptyDir": {}},
        {"name": "memory", "emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}}])

    lines = [line for line in pod.wait_log("end").splitlines() if not line.startswith("touch:")]
    assert lines[:5] == [f"one two|$(A) $(UNSET)|one two|app-node1|{pod.status['podIP']}", "/tmp", "app-node1",
                         "from the host", "read-only"]
    assert lines[5].startswith("tmpfs /memory") and "size=8192k" in lines[5]
    assert lines[6] == "777"
    assert "shared" in pod.wait_log("end", "reader")
    assert (tmp_path / "a/b").is_dir()

    log = Path(f"/var/log/pods/default_app-node1_{pod.uid}/main/0.log")
    assert " stdout F end" in log.read_text()
    assert Path(f"/var/log/containers/app-node1_default_main-{pod.container_id()}.log").resolve() == log
    assert Path(f"/var/lib/kubelet/pods/{pod.uid}/volumes/kubernetes.io~empty-dir/scratch/f").exists()


@pytest.mark.full
def test_pod_network_host_network_and_host_port():
    def server(port, **mapping):
        return container(command=["nc", "-ll", "-p", str(port), "-e", "echo", "hello"],
                         ports=[{"containerPort": port} | mapping])
    own = add_pod("own", server(80, hostPort=8080), terminationGracePeriodSeconds=1)
    shared = add_pod("shared", server(8081), hostNetwork=True, hostPID=True)

    address = own.wait_ready().status["podIP"]
    assert address.startswith("10.88.")
    assert own.wait("an answer", lambda: answer_from(address, 80)) == b"hello\n"
    assert answer_from(own.status["hostIP"], 8080) == b"hello\n"
    assert shared.wait_ready().status["podIP"] == shared.status["hostIP"] == "10.0.2.15"
    assert shared.wait("an answer", lambda: answer_from("127.0.0.1", 8081)) == b"hello\n"

    for kind in "net", "pid":
        assert os.readlink(f"/proc/{shared.pid()}/ns/{kind}") == os.readlink(f"/proc/1/ns/{kind}")
        assert os.readlink(f"/proc/{own.pid()}/ns/{kind}") != os.readlink(f"/proc/1/ns/{kind}")


def test_security_context_and_protected_paths():
    report = ("id; grep -E 'CapBnd|NoNewPrivs|Seccomp:' /proc/self/status; "
              "grep -E ' /(proc/[a-z]*|sys/firmware)? ' /proc/mounts" + IDLE)
    locked = container("locked", report, securityContext={
        "runAsUser": 1234, "readOnlyRootFilesystem": True, "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}, "seccompProfile": {"type": "RuntimeDefault"}})
    pod = add_pod("secure", container("plain", report), locked,
                  securityContext={"runAsUser": 1000, "runAsGroup": 2000, "supplementalGroups": [3000]})
    mighty = add_pod("mighty", container(script="ls /dev/vda" + IDLE, securityContext={"privileged": True}))
    rooted = add_pod("rooted", securityContext={"runAsNonRoot": True})

    plain, strict = pod.wait_log("end", "plain"), pod.wait_log("end", "locked")
    assert "uid=1000 gid=2000 groups=2000,3000" in plain and "uid=1234 gid=2000" in strict
    assert "NoNewPrivs:\t0" in plain and "NoNewPrivs:\t1" in strict
    assert "Seccomp:\t0" in plain and "Seccomp:\t2" in strict
    assert " / overlay rw" in plain and " / overlay ro" in strict
    assert "CapBnd:\t0000000000000400" in strict
    for log in plain, strict:
        assert "/proc/sys proc ro" in log and " /proc/keys " in log and "tmpfs /sys/firmware" in log
        # The arm64 guest has a device tree instead.
        assert ("tmpfs /proc/acpi" in log) == (node.ARCHITECTURE == "amd64")

    assert mighty.wait_log("end").startswith("/dev/vda\nend\n")
    assert "would run as root" in rooted.wait_waiting("CreateContainerConfigError")["message"]


@pytest.mark.full
def test_init_containers_and_sidecars_start_and_stop_in_order(tmp_path):
    def step(name, script, **fields):
        return container(name, script, volumeMounts=[mount("t", "/t")], **fields)

    def service(name, **fields):
        return step(name, f"trap 'sleep 1; echo stop-{name} >>/t/order; exit' TERM; echo start-{name} >>/t/order;"
                    "echo up; while true; do sleep 1; done", **fields)

    gate = step("gate", "echo start-gate >>/t/order; until [ -e /t/open ]; do sleep 1; done")
    pod = add_pod("ordered", service("main"), volumes=[{"name": "t", "hostPath": {"path": str(tmp_path)}}],
                  initContainers=[step("first", "sleep 2; echo first >>/t/order"), service("a", restartPolicy="Always"),
                                  service("b", restartPolicy="Always"), gate], terminationGracePeriodSeconds=120)

    pod.wait("the gate", lambda: "start-gate" in (tmp_path / "order").read_text())
    assert pod.status["phase"] == "Pending"
    assert pod.container()["state"] == {"waiting": {"reason": "PodInitializing"}}
    assert "Init:3/4" in node.keelctl("get", "pods")

    (tmp_path / "open").touch()
    for name in "a", "b", "main":
        pod.wait_log("up", name)
    pod.remove()

    order = (tmp_path / "order").read_text().split()
    assert order[0] == "first"
    assert order[4:] == ["start-main", "stop-main", "stop-b", "stop-a"]


@pytest.mark.full
def test_restart_policies(tmp_path):
    volumes = [{"name": "t", "hostPath": {"path": str(tmp_path)}}]
    crash = add_pod("crash", container(script="echo run >>/t/runs; wc -l </t/runs; exit 3",
                                       volumeMounts=[mount("t", "/t")]), volumes=volumes)
    retry = add_pod("retry", container(script="[ -e /t/tried ] || { touch /t/tried; exit 1; }",
                                       volumeMounts=[mount("t", "/t")]), volumes=volumes, restartPolicy="OnFailure",
                    initContainers=[container("side", restartPolicy="Always")])
    once = add_pod("once", container(script="exit 7"), restartPolicy="Never")

    def backed_off():
        now = crash.container()
        return "back-off 20s" in now["state"]["waiting"]["message"] and now
    third = crash.wait("the second back-off", backed_off)
    assert (third["restartCount"], third["state"]["waiting"]["reason"]) == (2, "CrashLoopBackOff")
    assert third["lastState"]["terminated"]["exitCode"] == 3
    assert sorted(os.listdir(f"/var/log/pods/default_crash-node1_{crash.uid}/main")) in (["1.log", "2.log"],
                                                                                         ["2.log", "3.log"])

    assert retry.wait_phase("Succeeded").container()["restartCount"] == 1
    retry.wait("the sidecar to stop", lambda: "terminated" in retry.container("side")["state"])
    assert once.wait_phase("Failed").container()["state"]["terminated"]["exitCode"] == 7
    once.wait("its cgroup to go", lambda: "cgroupPath" not in once.details)

    node.restart()
    assert once.wait_phase("Failed").container()["restartCount"] == 0
    assert retry.wait_phase("Succeeded").container()["restartCount"] == 1


@pytest.mark.full
@pytest.mark.containerd
def test_a_dead_sandbox_is_replaced_and_init_runs_again():
    pod = add_pod("phoenix", initContainers=[container("init", "true")]).wait_ready()
    [pause] = pod.pids() - {pod.pid()}

    os.kill(pause, signal.SIGKILL)

    pod.wait("a restart", lambda: pod.container()["restartCount"] == 1)
    assert pod.wait_ready().container("init")["restartCount"] == 1
    assert len(pod.pids()) == 2
    assert node.journal("--grep=phoenix-node1/main: Stopping: .* sandbox has ended")


@pytest.mark.full
def test_pull_policies():
    remote = "127.0.0.1:5000/team/app"
    node.run("systemctl", "start", "docker-registry")
    node.wait_for("the registry", lambda: socket.create_connection(("127.0.0.1", 5000)).close() is None)
    RUNTIME.push_image(IMAGE, f"{remote}:1")

    never = add_pod("never", container(image=f"{remote}:1", imagePullPolicy="Never"))
    assert "imagePullPolicy is Never" in never.wait_waiting("ErrImageNeverPull")["message"]
    never.remove()
    assert add_pod("pulled", container(image=f"{remote}:1")).wait_ready().container()["imageID"].startswith(remote)

    node.run("systemctl", "stop", "docker-registry")
    cached = add_pod("cached", container(image=f"{remote}:1"))
    always = add_pod("always", container(image=f"{remote}:1", imagePullPolicy="Always"))
    cached.wait_ready()
    assert "connection refused" in always.wait_waiting("ErrImagePull", "ImagePullBackOff")["message"]
    RUNTIME.remove_images(f"{remote}:1")


def test_logs(tmp_path):
    first = "touch /t/ran; echo first run; exit 1"
    second = "seq 3; head -c 40000 /dev/zero | tr '\\0' x; printf '\\n\\033[2Jend\\n'; " \
             "until [ -e /t/go ]; do sleep 1; done; echo followed"
    pod = add_pod("talker", container(script=f"if [ -e /t/ran ]; then {second}; else {first}; fi",
                                      volumeMounts=[mount("t", "/t")]),
                  volumes=[{"name": "t", "hostPath": {"path": str(tmp_path)}}], restartPolicy="OnFailure")
    pod.wait_log("end")

    assert node.keelctl("logs", "talker") == "1\n2\n3\n" + "x" * 40000 + "\n\033[2Jend\n"
    assert node.keelctl("logs", "talker-node1", "-c", "main", "--previous") == "first run\n"
    assert node.keelctl("logs", "talker", "--tail=1", "--timestamps").endswith("Z \033[2Jend\n")
    assert node.run("script", "-qec", "keelctl logs talker --tail=1", "/dev/null").stdout == "\\x1b[2Jend\n"

    with subprocess.Popen(["keelctl", "logs", "-f", "--tail=1", "talker"], stdout=subprocess.PIPE, text=True) as follow:
        assert follow.stdout.readline().endswith("end\n")
        (tmp_path / "go").touch()
        assert follow.wait(node.PATIENCE) == 0
        assert follow.stdout.read() == "followed\n"
