# SPDX-License-Identifier: GPL-2.0-or-later
"""Log rotation, image collection, and pulls."""
import base64
import contextlib
import gzip
import json
import re
import select
import socket
import subprocess
import time
from pathlib import Path

import pytest

import node
from node import IMAGE, MIB, container
from relay import relaying
from runtime import RUNTIME
from test_storage import BALLAST, add_pod, free_bytes, images, import_image, logs_of, reading

REGISTRY = "127.0.0.1:5001"

# bcrypt is the only hash that the registry takes.
PASSWORD = "open-sesame-4711"
HTPASSWD = "puller:$2b$04$vT9rMaM5sFGKYdKT3nycteN5IP1d6yFibUWjhpxrg.UwKh0P9ZCau\n"


def add_counter(name, directory):
    """Counts from 1, one number a line, until the directory has a file named "stop"."""
    script = "i=0; until [ -e /t/stop ]; do seq $((i + 1)) $((i + 50)); i=$((i + 50)); sleep 0.1; done; echo end $i"
    return add_pod(name, container(script=script, volumeMounts=[{"name": "t", "mountPath": "/t"}]),
                   volumes=[{"name": "t", "hostPath": {"path": str(directory)}}], restartPolicy="Never")


def log_of(pod):
    return Path(f"/var/log/pods/default_{pod.name}-node1_{pod.uid}/main/0.log")


def is_whole_count(lines):
    return lines == [str(number) for number in range(1, len(lines))] + [f"end {len(lines) - 1}"]


def stored_lines(pod):
    """From all of its files."""
    log = log_of(pod)
    data = b"".join(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
                    for path in sorted(log.parent.glob("0.log.*")) + [log])
    return [record.split(" ", 3)[3] for record in data.decode().splitlines()]


def test_rotation_loses_no_line(tmp_path):
    pod, followed = add_counter("counter", tmp_path), tmp_path / "followed"
    pod.wait_log("50")

    with followed.open("w") as output, subprocess.Popen(["keelctl", "logs", "-f", "counter"], stdout=output) as follow:
        try:
            pod.wait("the follower", followed.read_text)
            node.configure(containerLogMaxSize="4Ki", containerLogMaxFiles=50)
            pod.wait("a compressed file", lambda: any(name.endswith(".gz") for name in logs_of(pod)))
            node.configure()
            (tmp_path / "stop").touch()
            assert follow.wait(node.PATIENCE) == 0
        finally:
            follow.kill()

    assert is_whole_count(followed.read_text().splitlines())
    pod.wait("its files to settle",
             lambda: re.fullmatch(r"0\.log( 0\.log\.\d{8}-\d{6}\.gz)+ 0\.log\.\d{8}-\d{6}", " ".join(logs_of(pod))))
    assert is_whole_count(stored_lines(pod))
    assert node.keelctl("logs", "counter", "--tail=1").startswith("end ")

    uid = pod.uid
    pod.remove()
    assert node.traces_of(uid) == []


@pytest.mark.full
def test_rotation_copes_with_a_hung_call_a_refusal_and_a_missing_log(tmp_path):
    def is_stuck(call):
        return (call.method, call.pod) == ("ReopenContainerLog", "stuck")

    with relaying() as runtime:
        runtime.holds_request = runtime.refuses = is_stuck
        runtime.connect_keelet(containerLogMaxSize="4Ki", containerLogMaxFiles=2, runtimeRequestTimeout="20m")
        stuck, other = add_counter("stuck", tmp_path), add_counter("other", tmp_path)
        hung = runtime.wait_call("ReopenContainerLog", "stuck")
        assert not log_of(stuck).exists()
        assert stuck.log().startswith("1\n2\n")

        rotations = len(runtime.find("ReopenContainerLog", "other"))
        other.wait("two rotations", lambda: runtime.find("ReopenContainerLog", "other")[rotations + 1].ended)
        assert len(logs_of(other)) <= 2 and hung.ended is None

        node.configure(**runtime.settings(runtimeRequestTimeout="20m"))
        runtime.holds_request = lambda call: False
        stuck.wait("its log to be renamed back", lambda: logs_of(stuck) == ["0.log"])

        other.wait("its log", lambda: log_of(other).unlink() is None)
        other.wait("a new log", lambda: log_of(other).stat().st_size > 0)

        (tmp_path / "stop").touch()
        stuck.wait_phase("Succeeded")
        assert is_whole_count(stored_lines(stuck))


@pytest.fixture
def bystander(keelet):
    """A pod whose image must stay, as must the sandbox's."""
    pod = add_pod("bystander").wait_ready()
    yield pod
    BALLAST.unlink(missing_ok=True)
    node.write_config()
    node.restart()
    lost = {"sandbox", "workload"} - images()
    for name in lost:
        RUNTIME.import_image(f"/opt/images/{name}.tar", f"localhost/{name}:1")
    assert not lost


@pytest.mark.full
def test_images_go_least_recently_used_first_until_there_is_room(bystander, tmp_path):
    import_image("used", 30, tmp_path)
    import_image("never-used", 30, tmp_path)
    node.restart()
    user = add_pod("user", container(image="localhost/used:1"), restartPolicy="Never")
    user.wait("its container", lambda: user.container()["imageID"])
    # A reload brings on a check, and that is when use is noted.
    node.reload()
    user.remove()

    # A little less than this is free, which counts as one percent more in use.
    capacity = node.wait_for("a reading", lambda: reading("imagefs.available"))["capacity"]
    free_percent = free_bytes() * 100 // capacity - 1
    target = capacity * free_percent // 100
    node.run("fallocate", "-l", free_bytes() - target + 12 * MIB, BALLAST)
    node.configure(imageGCHighThresholdPercent=101 - free_percent, imageGCLowThresholdPercent=100 - free_percent)
    node.wait_for("an image to go", lambda: not images() >= {"used", "never-used"})
    node.wait_for("the room", lambda: reading("imagefs.available")["available"] >= target)
    assert images() & {"used", "never-used"} == {"used"}

    import_image("young", 0, tmp_path)
    began = f"--since=@{time.time():.6f}"
    node.configure(imageGCHighThresholdPercent=2, imageGCLowThresholdPercent=1, imageMinimumGCAge="1h")
    node.wait_for("the warning", lambda: node.journal(began, "--grep", "unused images freed only"))
    assert images() & {"used", "young"} == {"young"}
    assert bystander.container()["restartCount"] == 0 and not node.status()["housekeeping"]["diskPressure"]
    RUNTIME.remove_images("localhost/young:1")


@pytest.mark.full
def test_an_idle_image_goes_at_its_maximum_age(bystander, tmp_path):
    import_image("idle", 0, tmp_path)
    node.write_config(imageMinimumGCAge="1s", imageMaximumGCAge="15s")
    began = time.monotonic()
    node.restart()
    node.wait_for("the image to go", lambda: "idle" not in images())
    assert time.monotonic() - began > 15


@pytest.fixture
def private_image(keelet, tmp_path):
    """Yields its name, and a function that writes credentials for it to a file."""
    image, written = f"{REGISTRY}/team/private:1", set()

    def log_in(path, password):
        auth = base64.b64encode(f"puller:{password}".encode()).decode()
        written.add(path)
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({"auths": {REGISTRY: {"auth": auth}}}))
        return auth

    (tmp_path / "htpasswd").write_text(HTPASSWD)
    settings = {"HTTP_ADDR": REGISTRY, "AUTH": "htpasswd", "AUTH_HTPASSWD_REALM": "tests",
                "AUTH_HTPASSWD_PATH": tmp_path / "htpasswd", "STORAGE_FILESYSTEM_ROOTDIRECTORY": tmp_path / "store"}
    node.run("systemd-run", "--collect", "--unit=test-registry",
             *[f"--setenv=REGISTRY_{name}={value}" for name, value in settings.items()],
             "docker-registry", "serve", "/etc/docker/registry/config.yml")
    try:
        node.wait_for("the registry", lambda: node.run("ss", "-Hltn", "src", REGISTRY).stdout)
        RUNTIME.push_image(IMAGE, image, f"puller:{PASSWORD}")
        yield image, log_in
    finally:
        node.run("systemctl", "stop", "test-registry")
        for path in written:
            path.unlink(missing_ok=True)
        for name in RUNTIME.images():
            if name.startswith(REGISTRY):
                RUNTIME.remove_images(name)


@pytest.mark.full
def test_the_node_s_credentials_are_used_and_never_shown(private_image):
    image, log_in = private_image
    first, second = Path("/var/lib/kubelet/config.json"), Path("/root/.docker/config.json")
    secrets = ["not-the-password", PASSWORD, log_in(first, "not-the-password"), log_in(second, PASSWORD)]
    began = f"--since=@{time.time():.6f}"

    # Only the first usable file counts.
    pod = add_pod("private", container(image=image, imagePullPolicy="Always"))
    shown = pod.wait_waiting("ErrImagePull", "ImagePullBackOff")["message"]
    first.write_text('{"auths": not-the-password')
    pod.wait_ready()

    shown += json.dumps(node.journal(began, "--all"))
    assert f"The registry credentials in {first} are not used" in shown
    assert [secret for secret in secrets if secret in shown] == []


# It needs what the agent's sandbox forbids, and records how it was run.
PROVIDER = """#!/usr/bin/python3
import json, mmap, os, sys
mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
request, password = json.load(sys.stdin), os.environ["PASSWORD"]
with open(sys.argv[0] + ".runs", "a") as runs:
    score = open("/proc/self/oom_score_adj").read().strip()
    print(json.dumps([request["image"], sys.argv[1:], os.environ["ODD"], score]), file=runs)
print(password, file=sys.stderr)
if os.path.exists(sys.argv[0] + ".broken"):
    print(password)
    sys.exit(3)
json.dump({"apiVersion": request["apiVersion"], "kind": "CredentialProviderResponse", "cacheKeyType": "Registry",
           "auth": {request["image"]: {"username": "puller", "password": password}}}, sys.stdout)
"""


@pytest.mark.full
def test_a_credential_provider_runs_outside_the_sandbox(private_image, tmp_path):
    image, _ = private_image
    arguments, odd = ["$HOME", "${HOME}", "%n", ""], 'a "$b" `c` \\\nd'
    (tmp_path / "login").write_text(PROVIDER)
    (tmp_path / "login").chmod(0o755)
    (tmp_path / "login.broken").touch()
    (tmp_path / "providers.json").write_text(json.dumps({
        "apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [{
            "name": "login", "apiVersion": "credentialprovider.kubelet.k8s.io/v1", "matchImages": [REGISTRY],
            "defaultCacheDuration": "10m", "args": arguments,
            "env": [{"name": "PASSWORD", "value": PASSWORD}, {"name": "ODD", "value": odd}]}]}))
    node.DEFAULTS.write_text(f"KEELET_ARGS=--config={node.CONFIG} --image-credential-provider-bin-dir={tmp_path} "
                             f"--image-credential-provider-config={tmp_path}/providers.json\n")
    node.restart()
    began = f"--since=@{time.time():.6f}"

    pod = add_pod("provided", container(image=image, imagePullPolicy="Always"))
    shown = pod.wait_waiting("ErrImagePull", "ImagePullBackOff")["message"]
    assert "the credential provider login exited with status 3" in shown, node.run("journalctl", began).stdout
    (tmp_path / "login.broken").unlink()
    pod.wait_ready()

    runs = (tmp_path / "login.runs").read_text()
    assert json.loads(runs.splitlines()[-1]) == [f"{REGISTRY}/team/private", arguments, odd, "0"]
    add_pod("cached", container(image=image, imagePullPolicy="Always")).wait_ready()
    assert (tmp_path / "login.runs").read_text() == runs
    assert PASSWORD not in shown + node.run("journalctl", began, "--all").stdout
    assert list(Path("/run/keelet").glob("plugin-*")) == []


@pytest.mark.full
def test_only_images_that_keelet_pulled_are_collected(bystander, private_image, tmp_path):
    _, log_in = private_image
    log_in(Path("/var/lib/kubelet/config.json"), PASSWORD)
    remote = f"{REGISTRY}/team/pulled:1"
    import_image("loaded", 0, tmp_path, as_pulled=False)
    import_image("pushed", 0, tmp_path, as_pulled=False)
    RUNTIME.push_image("localhost/pushed:1", remote, f"puller:{PASSWORD}")
    RUNTIME.remove_images("localhost/pushed:1")

    user = add_pod("user", container(image=remote), restartPolicy="Never")
    user.wait("its container", lambda: user.container()["imageID"])
    user.remove()

    began = f"--since=@{time.time():.6f}"
    node.write_config(imageGCHighThresholdPercent=2, imageGCLowThresholdPercent=1, imageMinimumGCAge="1s")
    node.restart()
    node.wait_for("the collection", lambda: node.journal(began, "--grep", "unused images freed only"))
    assert remote not in RUNTIME.images() and "loaded" in images()
    RUNTIME.remove_images("localhost/loaded:1")


@contextlib.contextmanager
def stalled_pull(name):
    """Yields a pod whose registry never answers, and a function that tells whether that was asked."""
    with socket.create_server(("127.0.0.1", 0)) as registry:
        pod = add_pod(name, container(image=f"127.0.0.1:{registry.getsockname()[1]}/stalled:1"))
        yield pod, lambda: select.select([registry], [], [], 0)[0]


@pytest.mark.full
def test_a_stalled_pull_delays_no_other(private_image):
    image, log_in = private_image
    log_in(Path("/var/lib/kubelet/config.json"), PASSWORD)
    with stalled_pull("stalled") as (stalled, was_asked):
        stalled.wait("its pull", was_asked)
        add_pod("prompt", container(image=image, imagePullPolicy="Always")).wait_ready()
        assert stalled.container()["state"]["waiting"]["reason"] == "ContainerCreating"
        stalled.remove()


@pytest.mark.full
@pytest.mark.parametrize("limit, settings", [(1, {"serializeImagePulls": True}),
                                             (2, {"serializeImagePulls": False, "maxParallelImagePulls": 2})],
                         ids=["serial", "two"])
def test_pulls_wait_their_turn_when_told_to(limit, settings):
    node.configure(**settings)
    with contextlib.ExitStack() as stack:
        for i in range(limit):
            ahead, was_asked = stack.enter_context(stalled_pull(f"ahead-{i}"))
            ahead.wait("its pull", was_asked)

        last, was_asked = stack.enter_context(stalled_pull("last"))
        last.wait("its sandbox", lambda: last.condition("PodReadyToStartContainers") == "True")
        # That something does not happen takes a span of time to see.
        time.sleep(3)
        assert not was_asked()

        ahead.remove()
        last.wait("its pull", was_asked)
