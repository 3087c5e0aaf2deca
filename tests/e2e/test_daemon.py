# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon as a service: restarts, reloads, its socket, and what it leaves behind."""
import ctypes
import grp
import json
import os
import select
import signal
from pathlib import Path

import pytest

import node
from node import MIB, add_example, add_pod, container, read
from runtime import RUNTIME

RECORDS = Path("/var/lib/keelet/pods")


def wait_for_adoption(*pods):
    node.wait_until_ready()
    for pod in pods:
        pod.wait_ready()


def test_a_killed_agent_adopts_its_pods_and_removal_leaves_nothing():
    deep = "cd /d; for i in $$(seq 200); do mkdir level; cd level; done; ln -s /etc /d/link; echo end; sleep 9999"
    volumes = [{"name": "d"}, {"name": "m", "emptyDir": {"medium": "Memory"}}]
    mounts = [{"name": "d", "mountPath": "/d"}, {"name": "m", "mountPath": "/m"}]
    messy = add_pod("messy", container(script=deep, volumeMounts=mounts), volumes=volumes,
                    initContainers=[container("init", "true")], terminationGracePeriodSeconds=1)
    web = add_example("web").wait_ready()
    messy.wait_log("end")
    before = {pod: pod.pids() for pod in (web, messy)}

    agent = node.unit_property("MainPID")
    os.kill(int(agent), signal.SIGKILL)
    node.wait_for("systemd to restart it", lambda: node.unit_property("MainPID") not in (agent, "0"))
    wait_for_adoption(web, messy)
    assert {pod: pod.pids() for pod in before} == before
    assert messy.container("init")["restartCount"] == 0

    uid = messy.uid
    assert len(node.traces_of(uid)) > 5
    messy.remove()
    assert node.traces_of(uid) == []
    assert [pid for pid in before[messy] if Path(f"/proc/{pid}").exists()] == []
    assert web.pids() == before[web]


@pytest.mark.full
def test_what_changes_while_it_is_stopped_is_caught_up_with():
    kept, dropped, ended = add_example("web"), add_pod("dropped"), add_pod("ended", restartPolicy="Never")
    wait_for_adoption(kept, dropped, ended)
    pids, dropped_uid, ended_pid = kept.pids(), dropped.uid, ended.pid()

    node.run("systemctl", "stop", "keelet")
    dropped.file.unlink()
    os.kill(ended_pid, signal.SIGKILL)
    kept.write("spec: [broken")
    (node.POLICY / "policy.yaml").unlink()
    node.run("systemctl", "start", "keelet")

    assert ended.wait_phase("Failed").container()["state"]["terminated"]["exitCode"] == 137
    node.wait_for("the dropped pod to go", lambda: node.traces_of(dropped_uid) == [])
    assert kept.wait_ready().pids() == pids
    assert read(kept.cgroup, "memory.max") == str(320 * MIB)


@pytest.mark.full
def test_a_restart_lets_containers_that_are_starting_finish():
    pods = [add_pod(f"once-{i}", restartPolicy="Never", hostNetwork=True) for i in range(3)]
    node.wait_for("a start to be under way", lambda: any("containerID" in pod.container() for pod in pods))

    node.restart()

    for pod in pods:
        pod.wait("its start", lambda: pod.status["phase"] in ("Running", "Failed"))
        assert (pod.status["phase"], pod.container()["restartCount"]) == ("Running", 0)


@pytest.mark.full
def test_lost_and_damaged_records_cost_no_pod_and_leave_no_orphan(tmp_path):
    kept = add_pod("kept")
    script = "trap 'touch /t/graceful; exit' TERM; echo up; while true; do sleep 1; done"
    orphan = add_pod("orphan", container(script=script, volumeMounts=[{"name": "t", "mountPath": "/t"}]),
                     volumes=[{"name": "t", "hostPath": {"path": str(tmp_path)}}])
    [pause] = [pid for pid in orphan.wait_ready().pids() if read(f"/proc/{pid}", "comm") == "hog"]
    os.kill(pause, signal.SIGKILL)
    orphan.wait("a second sandbox", lambda: orphan.container()["restartCount"] == 1)
    orphan.wait_ready().wait_log("up")
    (tmp_path / "graceful").unlink(missing_ok=True)
    pids, kept_uid, orphan_uid = kept.wait_ready().pids(), kept.uid, orphan.uid

    node.run("systemctl", "stop", "keelet")
    (RECORDS / f"{kept_uid}.json").write_text('{"version": 1, "pod"')
    (RECORDS / f"{orphan_uid}.json").unlink()
    orphan.file.unlink()
    node.run("systemctl", "start", "kubepods-podstray.slice", "keelet")

    node.wait_for("the orphan to go", lambda: node.traces_of(orphan_uid) == [])
    assert (tmp_path / "graceful").exists()
    node.wait_for("the stray cgroup to go", lambda: node.traces_of("podstray") == [])
    assert kept.wait("adoption", lambda: kept.pids()) == pids
    (RECORDS / f"{kept_uid}.json.damaged").unlink()


def test_the_sweep_stays_out_of_the_cgroups_that_it_lists():
    """A walk of the whole tree holds up a full node's agent for as long as it takes."""
    in_open, libc, nested = 0x20, ctypes.CDLL(None), node.CGROUPS / "kubepods.slice/other/nested"
    nested.mkdir(parents=True)
    try:
        with open(libc.inotify_init()) as events:
            assert libc.inotify_add_watch(events.fileno(), bytes(nested), in_open) >= 0
            node.run("systemctl", "start", "kubepods-podstray.slice")
            node.restart()
            # Not traces_of(), whose own walk would trip the watch.
            node.wait_for("the sweep", lambda: not (node.CGROUPS / "kubepods.slice/kubepods-podstray.slice").exists())
            assert select.select([events], [], [], 0)[0] == []
    finally:
        nested.rmdir()
        nested.parent.rmdir()


@pytest.mark.full
def test_a_pod_without_a_record_outlives_an_unreadable_directory():
    pod, unwanted = add_pod("unrecorded"), add_pod("unwanted")
    pids, aside = pod.wait_ready().pids(), node.MANIFESTS.with_name("aside")
    uid, unwanted_uid = pod.uid, unwanted.wait_ready().uid

    node.run("systemctl", "stop", "keelet")
    for path in RECORDS / f"{uid}.json", RECORDS / f"{unwanted_uid}.json", unwanted.file:
        path.unlink()
    node.MANIFESTS.rename(aside)
    node.MANIFESTS.symlink_to(node.MANIFESTS.name)
    try:
        node.run("systemctl", "start", "kubepods-podstray.slice", "keelet")
        node.wait_for("the sweep", lambda: node.traces_of("podstray") == [])
    finally:
        node.MANIFESTS.unlink()
        aside.rename(node.MANIFESTS)
    node.wait_for("the other to go", lambda: node.traces_of(unwanted_uid) == [])
    assert pod.wait_ready().pids() == pids


@pytest.mark.full
def test_reload_applies_a_good_configuration_and_survives_a_bad_one(tmp_path):
    pod = add_pod("steady").wait_ready()
    pids, agent = pod.pids(), node.unit_property("MainPID")

    node.configure(podPidsLimit=50, evictionHard={"memory.available": "150Mi"}, madeUp=7)
    pod.wait("the new limit", lambda: read(pod.cgroup, "pids.max") == "50")
    assert node.status()["memory"]["thresholdBytes"] == 150 * MIB
    assert "madeUp: keelet does not honour this setting" in node.keelctl("status")

    for bad, cause in ({"podPidsLimit": "many"}, "podPidsLimit"), ({"systemReserved": {"memory": "1Ti"}}, "nothing"):
        node.configure(**bad)
        assert cause in node.keelctl("status")
        assert node.status()["memory"]["thresholdBytes"] == 150 * MIB
    assert (pod.pids(), node.unit_property("MainPID")) == (pids, agent)

    later = tmp_path / "not/there/yet"
    node.configure(staticPodPath=str(later))
    later.mkdir(parents=True)
    (later / "late.json").write_text(json.dumps(node.manifest("late")))
    node.Pod("late").wait_ready()
    (later / "late.json").unlink()
    node.wait_for("it to go", lambda: node.request(node.Pod("late").route)[0] == 404)
    assert pod.pids() == pids
    node.configure()


def test_a_bad_configuration_stops_it_for_good():
    node.write_config(evictionHard={"memory.available": "lots"})

    assert node.run("systemctl", "restart", "keelet", check=False).returncode != 0
    assert (node.unit_property("ActiveState"), node.unit_property("ExecMainStatus")) == ("failed", "78")
    node.wait_for("the cause", lambda: node.journal("--grep", 'config.yaml:1: evictionHard.memory.available: "lots"'))
    node.write_config()


def test_flags(tmp_path):
    (tmp_path / "pod.json").write_text(json.dumps(node.manifest("flagged")))
    node.DEFAULTS.write_text(
        f'KEELET_ARGS="--pod-manifest-path={tmp_path}/pod.json --hostname-override=Edge-7 --node-ip=10.88.0.1 '
        f'--root-dir={tmp_path}/root --container-runtime-endpoint=unix://{RUNTIME.socket} '
        '--kubeconfig=/etc/kubernetes/kubelet.conf --node-labels=a=b"\n')
    node.restart()

    pod = node.Pod("flagged-edge-7").wait_ready()
    assert pod.status["hostIP"] == "10.88.0.1"
    assert (tmp_path / "root/pods" / pod.uid / "etc-hosts").exists()
    # The kubeconfig is missing, which keeps no static pod from running.
    assert "/etc/kubernetes/kubelet.conf" in node.status()["cluster"]["problem"]
    (tmp_path / "pod.json").unlink()


def test_the_node_address_follows_the_default_route():
    node.run("sh", "-ec", "ip link add side type bridge; ip link set side up; ip address add 192.0.2.7/24 dev side")
    try:
        node.run("ip", "route", "prepend", "default", "dev", "side")
        node.wait_for("the new address", lambda: node.status()["node"]["address"] == "192.0.2.7")
        node.run("ip", "link", "set", "side", "down")
        node.wait_for("the old address", lambda: node.status()["node"]["address"] == "10.0.2.15")
    finally:
        node.run("ip", "link", "delete", "side")


def test_it_is_a_well_behaved_service():
    agent = node.unit_property("MainPID")

    assert (node.unit_property("Type"), node.unit_property("SubState")) == ("notify", "running")
    assert node.unit_property("WatchdogTimestampMonotonic") != "0"
    assert os.readlink(f"/proc/{agent}/ns/mnt") == os.readlink("/proc/1/ns/mnt")
    assert read(node.CGROUPS / "system.slice", "memory.min") == str(32 * MIB)
    assert node.run("systemd-analyze", "verify", "--man=no", "keelet.service").stderr == ""

    second = node.run("keelet", check=False)
    assert (second.returncode, "Another keelet is running" in second.stderr) == (1, True)
    assert node.status()["runtime"]["ready"]


@pytest.mark.parametrize("action", [
    {"readinessProbe": {"httpGet": {"port": 80}}},
    {"lifecycle": {"preStop": {"httpGet": {"port": 80}}}},
], ids=["probe", "preStop"])
def test_libcurl_is_loaded_by_the_first_pod_with_an_http_action(action):
    def has_libcurl():
        return "libcurl" in Path(f"/proc/{node.unit_property('MainPID')}/maps").read_text()

    node.restart()
    assert not has_libcurl()
    add_pod("web", container(script="echo ok >/tmp/index.html; exec httpd -f -h /tmp", **action),
            terminationGracePeriodSeconds=1).wait_ready()
    assert has_libcurl()


def test_only_root_and_the_group_may_use_the_socket():
    def as_nobody(*groups):
        return node.run(*node.as_nobody("nogroup", *groups), "keelctl", "get", "pods", check=False)

    assert as_nobody(grp.getgrnam("keelet").gr_gid).returncode == 0
    refused = as_nobody()
    assert (refused.returncode, "permission denied" in refused.stderr) == (1, True)


def test_the_control_routes_serve_curl_and_refuse_nonsense():
    add_pod("listed").wait_ready()
    pods = json.loads(node.run("curl", "-sf", "--unix-socket", node.SOCKET, "http://localhost/v1/pods").stdout)

    assert (pods["apiVersion"], pods["kind"]) == ("v1", "PodList")
    assert [(p["metadata"]["name"], p["status"]["phase"]) for p in pods["items"]] == [("listed-node1", "Running")]
    assert node.request("/v1/pods", "DELETE")[0] == 405
    for route in "/", "/v1/pods/", "/v1/pods/default", "/v1/pods/default/%ff%1b", "/v1/pods/default/listed/x":
        assert node.request(route)[0] == 404
    assert node.request("/v1/pods/default/listed/log?container=../../x")[0] == 404
    assert node.request("/v1/pods/default/listed/log?tailLines=-1")[0] == 400


@pytest.mark.cgroup_v1
def test_on_cgroup_v1_it_exits_and_says_how_to_switch():
    assert Path("/sys/fs/cgroup/memory/memory.limit_in_bytes").exists()

    assert node.run("systemctl", "start", "keelet", check=False).returncode != 0
    assert (node.unit_property("ActiveState"), node.unit_property("NRestarts")) == ("failed", "0")
    node.wait_for("the advice", lambda: node.journal("--grep", "add systemd.unified_cgroup_hierarchy=1"))
