# SPDX-License-Identifier: GPL-2.0-or-later
"""Disks, inodes, process ids and local storage limits: what is collected, and who goes."""
import hashlib
import io
import json
import os
import re
import tarfile
from pathlib import Path

import pytest

import node
from node import MIB, container
from runtime import RUNTIME

BALLAST = Path("/var/tmp/ballast")


def images():
    return {name.removeprefix("localhost/").removesuffix(":1") for name in RUNTIME.images()
            if name.startswith("localhost/")}


@pytest.fixture
def short(keelet):
    """Afterwards, ends the pressure and brings back the image that it may have cost."""
    yield
    BALLAST.unlink(missing_ok=True)
    node.write_config()
    node.restart()
    if "workload" not in images():
        RUNTIME.import_image("/opt/images/workload.tar", node.IMAGE)


def add_pod(name, *containers, **spec):
    return node.add_pod(name, *containers, **{"hostNetwork": True, "terminationGracePeriodSeconds": 1} | spec)


def fill(path, mib):
    return f"fallocate -l {mib}M {path}; "


def worker(script="", name="main", then="hog idle", **bounds):
    """Runs the script, says so, and stays. Its pod's volume is at /data."""
    resources = {bound: {"ephemeral-storage": amount} for bound, amount in bounds.items()}
    return container(name, f"set -e; {script}echo done; exec {then}", resources=resources,
                     volumeMounts=[{"name": "data", "mountPath": "/data"}])


def add_worker(name, *containers, size_limit=None, **spec):
    volume = {"name": "data", "emptyDir": {"sizeLimit": size_limit} if size_limit else {}}
    return add_pod(name, *containers, volumes=[volume], **spec)


def all_done(*pods):
    for pod in pods:
        pod.wait_log("done")


def free_bytes(path="/var/lib"):
    stat = os.statvfs(path)
    return stat.f_bavail * stat.f_frsize


def set_thresholds(hard=(), **settings):
    node.configure(evictionHard={"memory.available": "100Mi"} | {key: str(value) for key, value in dict(hard).items()},
                   **settings)


def reading(signal):
    return {entry["signal"]: entry for entry in node.status()["housekeeping"]["signals"]}[signal]


def decisions():
    """Newest first."""
    return json.loads(node.run("keelctl", "why", "-o", "json").stdout)["items"]


def last_decision_id():
    return max((record["id"] for record in decisions()), default=0)


def victims_since(decision_id):
    return [pod["name"].removesuffix("-node1") for record in reversed(decisions()) if record["id"] > decision_id
            for pod in record["pods"] if pod.get("victim")]


def wait_evicted(pod):
    return pod.wait("eviction", lambda: (status := pod.status)["reason"] == "Evicted" and status)


def wait_relief(signal):
    node.wait_for(f"{signal} to recover", lambda: not reading(signal)["met"] and "reliefUsec" in decisions()[0])


def containers_of(pod):
    return RUNTIME.containers("io.kubernetes.pod.uid", pod.uid)


def logs_of(pod):
    return sorted(path.name for path in Path("/var/log/pods").glob(f"*_{pod.uid}/*/*"))


def test_each_kind_of_limit_evicts_its_pod():
    # Counted by name, or through the link, this volume would be the first to break its limit.
    links = fill("/data/a", 3) + "ln /data/a /data/b; ln -s /usr /data/c; "
    messages = {
        add_worker("layer", worker(links + fill("/tmp/f", 2), limits="1Mi"), worker(name="roomy", limits="1Gi"),
                   size_limit="4Mi"): 'Container main exceeded its local ephemeral storage limit "1Mi". ',
        add_worker("volume", worker(fill("/data/f", 2)), size_limit="1Mi"):
            'Usage of EmptyDir volume "data" exceeds the limit "1Mi". ',
        add_worker("total", worker(fill("/data/f", 3), limits="2M")):
            "Pod ephemeral local storage usage exceeds the total limit of containers 2M. ",
    }
    seen = {}

    # A static pod would start again after a while, so each is taken away once it is seen.
    def all_were_evicted():
        statuses = {item["metadata"]["name"]: item["status"] for item in node.get("/v1/pods")["items"]}
        for pod in messages.keys() - seen.keys():
            if (status := statuses[f"{pod.name}-node1"]).get("reason") == "Evicted":
                seen[pod] = status
                pod.file.unlink()
        return len(seen) == len(messages)
    node.wait_for("three evictions", all_were_evicted)

    for pod, message in messages.items():
        assert (seen[pod]["phase"], seen[pod]["message"]) == ("Failed", message)
        assert "DisruptionTarget" not in [condition["type"] for condition in seen[pod]["conditions"]]
    assert not node.status()["housekeeping"]["diskPressure"]
    assert "it is above its own limit" in node.keelctl("why", "volume")


@pytest.mark.full
def test_limits_can_be_turned_off():
    node.configure(localStorageCapacityIsolation=False)
    pod = add_worker("volume", worker(fill("/data/f", 2)), size_limit="1Mi")
    all_done(pod)
    for _ in range(2):
        before = reading("nodefs.inodesFree")["available"]
        BALLAST.unlink() if BALLAST.exists() else BALLAST.touch()
        node.wait_for("another check", lambda: reading("nodefs.inodesFree")["available"] != before)
    BALLAST.unlink(missing_ok=True)
    assert pod.status["phase"] == "Running"

    node.configure()
    wait_evicted(pod)


@pytest.mark.full
def test_a_finished_pod_is_not_evicted_before_the_runtime_has_told_of_it():
    node.configure(localStorageCapacityIsolation=False)
    finished = add_worker("finished", worker(then="seq 20000", limits="100Ki"), restartPolicy="Never")
    running = add_worker("running", worker(fill("/data/f", 2)), size_limit="1Mi")
    all_done(running)
    finished.wait("its end", lambda: finished.status["phase"] == "Succeeded" and "cgroupPath" not in finished.details)

    node.run("systemctl", "stop", RUNTIME.unit)
    node.write_config()
    node.run("systemctl", "restart", "keelet")
    running.wait("eviction", lambda: running.status["reason"] == "Evicted")
    node.run("systemctl", "start", RUNTIME.unit)
    assert finished.wait("its phase", lambda: finished.status["phase"] != "Unknown" and finished.status)["phase"] == \
        "Succeeded"


@pytest.mark.full
def test_a_full_disk_costs_the_pod_furthest_above_its_request(short):
    spared = [add_worker("within", worker(fill("/data/f", 400), requests="1Gi")),
              add_worker("important", worker(fill("/data/f", 400)), priorityClassName="high"),
              add_worker("smaller", worker(fill("/data/f", 100)))]
    all_done(*spared)
    before, threshold = last_decision_id(), free_bytes() // MIB - 150
    set_thresholds({"nodefs.available": f"{threshold}Mi"})

    # The runtime learns the size of a writable layer late, and that must not cost another pod.
    big = add_worker("big", worker(fill("/tmp/f", 300), requests="10Mi"))
    status = wait_evicted(big)
    assert re.fullmatch(r"The node was low on resource: ephemeral-storage\. Threshold quantity: \d+[MG]i, "
                        r"available: \d+[KM]i\. Container main was using 307\d{3}Ki, request is 10Mi, "
                        r"has larger consumption of ephemeral-storage\. ", status["message"])
    assert big.condition("DisruptionTarget") == "True"

    wait_relief("nodefs.available")
    assert victims_since(before) == ["big"]
    assert [pod.status["phase"] for pod in spared] == ["Running"] * 3
    big.wait("all but the end of its log to go", lambda: (containers_of(big), logs_of(big)) == ([], ["0.log"]))
    assert node.status()["housekeeping"]["diskPressure"]
    assert "disk is or was lately short" in node.keelctl("status")
    assert "it uses more, measured against its request" in node.keelctl("why", "big")
    assert "default/big-node1" in node.keelctl("replay", last_decision_id())

    ended = big.container()
    assert ended["state"]["terminated"]["reason"] != "ContainerStatusUnknown"
    node.restart()
    big.wait("its status to be back", lambda: big.container() == ended)
    assert big.status["message"] == status["message"]

    set_thresholds(evictionPressureTransitionPeriod="1s")
    big.wait_ready()


@pytest.mark.full
def test_a_shortage_of_inodes_costs_the_pod_with_the_most_files(short):
    bulky = add_worker("bulky", worker(fill("/data/f", 200)))
    many = add_worker("many", worker("cd /data; seq 2000 | xargs touch; "))
    all_done(bulky, many)
    before = last_decision_id()

    set_thresholds({"nodefs.inodesFree": os.statvfs("/var/lib").f_ffree + 1000})
    assert re.fullmatch(r"The node was low on resource: inodes\. Threshold quantity: \d+k?, available: \d+k?\. ",
                        wait_evicted(many)["message"])
    wait_relief("nodefs.inodesFree")
    assert victims_since(before) == ["many"]


@pytest.mark.full
def test_a_shortage_of_pids_goes_by_priority_and_then_by_count(short):
    def forks(count):
        return worker(f"for i in $(seq {count}); do sleep 1000 & done; ")
    many = add_worker("many", forks(80))
    all_done(many, add_worker("important", forks(120), priorityClassName="high"), add_worker("few", forks(5)))
    before = last_decision_id()

    tasks = int(re.search(r"/(\d+)", Path("/proc/loadavg").read_text())[1])
    set_thresholds({"pid.available": reading("pid.available")["capacity"] - tasks + 40})
    assert wait_evicted(many)["message"].startswith("The node was low on resource: pids. Threshold quantity: ")
    wait_relief("pid.available")
    assert victims_since(before) == ["many"]
    assert node.status()["housekeeping"]["pidPressure"]
    assert "it has more processes" in node.keelctl("why", "many")


def import_image(name, mib, directory, as_pulled=True):
    """as_pulled adds it to keelet's record of what it has pulled, which is all that it collects."""
    def pack(files):
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
            for path, data in files.items():
                member = tarfile.TarInfo(path)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        return buffer.getvalue()

    layer = pack({name: bytes(mib * MIB)})
    image = {"os": "linux", "architecture": node.ARCHITECTURE, "config": {"Cmd": ["none"]},
             "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}
    manifest = [{"RepoTags": [f"localhost/{name}:1"], "Config": "image.json", "Layers": ["layer.tar"]}]
    path = directory / "image.tar"
    path.write_bytes(pack({"manifest.json": json.dumps(manifest).encode(), "image.json": json.dumps(image).encode(),
                           "layer.tar": layer}))
    RUNTIME.import_image(path, f"localhost/{name}:1")
    path.unlink()
    if as_pulled:
        image_id = f"sha256:{hashlib.sha256(json.dumps(image).encode()).hexdigest()}"
        record = Path("/var/lib/keelet/pulled-images", hashlib.sha256(image_id.encode()).hexdigest()[:32])
        record.parent.mkdir(exist_ok=True)
        record.touch()


@pytest.mark.full
def test_dead_containers_and_then_unused_images_go_before_any_pod(short, tmp_path):
    import_image("unused", 40, tmp_path)
    import_image("awaited", 0, tmp_path)
    node.restart()
    job = add_pod("job", container(script=fill("/tmp/f", 200)), initContainers=[container("first", "true")],
                  restartPolicy="OnFailure")
    crasher = add_pod("crasher", container(script="echo again; exit 1"))
    waiting = add_pod("waiting", container(image="localhost/awaited:1"), initContainers=[container("init")])
    job.wait_phase("Succeeded")
    waiting.wait("its init container", lambda: waiting.container("init")["started"])
    crasher.wait("a long back-off",
                 lambda: re.match("back-off (40s|1m)", crasher.container()["state"]["waiting"]["message"]))
    import_image("young", 0, tmp_path)
    before, finished, runs = last_decision_id(), job.status, crasher.container()["restartCount"]

    def free_by(mib):
        threshold = free_bytes() + mib * MIB
        set_thresholds({"imagefs.available": threshold}, imageMinimumGCAge="1h")
        node.wait_for("the space", lambda: (now := reading("imagefs.available"))["threshold"] == threshold
                      and not now["met"])

    free_by(100)
    job.wait("its files to go", lambda: (containers_of(job), logs_of(job)) == ([], []))
    crasher.wait("its older run to go", lambda: (len(containers_of(crasher)), logs_of(crasher)) == (2, [f"{runs}.log"]))
    assert crasher.container()["restartCount"] == runs
    assert "unused" in images()

    free_by(30)
    assert images() >= {"sandbox", "workload", "awaited", "young"} and "unused" not in images()
    assert last_decision_id() == before

    assert job.status == finished
    node.restart()
    job.wait_phase("Succeeded")
    waiting.wait_phase("Pending")
    for key in "initContainerStatuses", "containerStatuses":
        assert job.status[key] == finished[key]
    assert (job.condition("Initialized"), containers_of(job)) == ("True", [])
    RUNTIME.remove_images("localhost/awaited:1", "localhost/young:1")


@pytest.mark.full
def test_a_soft_threshold_waits_and_then_reclaims_the_minimum(short):
    pods = [add_worker(name, worker(fill("/data/f", mib))) for name, mib in [("a", 300), ("b", 200), ("c", 100)]]
    all_done(*pods)
    before = last_decision_id()

    set_thresholds(evictionSoft={"nodefs.available": str(free_bytes() + 100 * MIB)},
                   evictionSoftGracePeriod={"nodefs.available": "15s"},
                   evictionMinimumReclaim={"nodefs.available": "300Mi"})
    node.wait_for("the condition", lambda: node.status()["housekeeping"]["diskPressure"])
    assert victims_since(before) == []

    wait_evicted(pods[1])
    wait_relief("nodefs.available")
    assert victims_since(before) == ["a", "b"]
    first = decisions()[1]
    assert first["shortage"]["kind"] == "soft"
    assert first["situation"]["monotonicUsec"] - first["situation"]["node"]["softSinceUsec"] >= 15e6


@pytest.mark.full
def test_a_hard_threshold_cuts_a_soft_eviction_short(short):
    # As process 1, sleep ignores SIGTERM.
    slow = add_worker("slow", worker(fill("/data/f", 400), then="sleep 100000"), terminationGracePeriodSeconds=3600)
    all_done(slow, add_worker("other", worker(fill("/data/f", 100))))
    before, free = last_decision_id(), free_bytes()

    set_thresholds({"nodefs.available": free - 100 * MIB}, evictionMaxPodGracePeriod=3600,
                   evictionSoft={"nodefs.available": str(free + 100 * MIB)},
                   evictionSoftGracePeriod={"nodefs.available": "1s"})
    wait_evicted(slow)
    assert "running" in slow.container()["state"]

    node.run("fallocate", "-l", "200M", BALLAST)
    wait_relief("nodefs.available")
    assert slow.container()["state"]["terminated"]["exitCode"] == 137
    assert victims_since(before) == ["slow"]


@pytest.mark.full
def test_a_shortage_with_nobody_to_evict_is_recorded_once(short):
    vital = add_worker("vital", worker(fill("/data/f", 2)), priorityClassName="system-node-critical")
    all_done(vital)
    before = last_decision_id()

    set_thresholds({"nodefs.available": "99%"})
    node.wait_for("the decision", lambda: last_decision_id() > before)
    for _ in range(2):
        available = reading("nodefs.available")["available"]
        node.run("fallocate", "-l", 64 * MIB + (BALLAST.stat().st_size if BALLAST.exists() else 0), BALLAST)
        node.wait_for("another check", lambda: reading("nodefs.available")["available"] < available - 32 * MIB)

    set_thresholds()
    wait_relief("nodefs.available")
    assert (last_decision_id(), victims_since(before), vital.status["phase"]) == (before + 1, [], "Running")


@pytest.fixture
def small_root(short, tmp_path):
    node.run("mount", "-t", "tmpfs", "-o", "size=100M", "tmpfs", tmp_path)
    arguments = node.DEFAULTS.read_text()
    node.DEFAULTS.write_text(f"{arguments.strip()} --root-dir={tmp_path}\n")
    node.restart()
    yield
    node.DEFAULTS.write_text(arguments)
    node.run("umount", "--lazy", tmp_path)


@pytest.mark.full
def test_writable_layers_do_not_count_against_a_separate_node_disk(small_root):
    before = last_decision_id()
    all_done(add_worker("layer", worker(fill("/tmp/f", 300))))
    volume = add_worker("volume", worker(fill("/data/f", 95)))

    assert "Threshold quantity: 10Mi" in wait_evicted(volume)["message"]
    wait_relief("nodefs.available")
    assert victims_since(before) == ["volume"]
    assert node.status()["housekeeping"]["separateImageFs"]
