# SPDX-License-Identifier: GPL-2.0-or-later
"""Accidents that are no order to stop a pod or to delete its data."""
import contextlib
import json
import socket

import pytest

import node
from node import MANIFESTS, POLICY, Pod, container
from test_editing import wait_status

DATA = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
SPEC = {"hostNetwork": True, "terminationGracePeriodSeconds": 1, "volumes": [{"name": "data", "emptyDir": {}}]}


def manifest(labels=None, volumes=(), **fields):
    whole = node.manifest("db", container(**DATA | fields), **SPEC | {"volumes": SPEC["volumes"] + list(volumes)})
    whole["metadata"]["labels"] = labels or {}
    return json.dumps(whole)


class Precious(Pod):
    """A pod with a file in its emptyDir."""

    def start(self, text=None):
        self.write(text or manifest()).wait_ready()
        (self.volume() / "file").write_text("precious")
        self.before = self.uid, self.pids()
        return self

    def expect_data(self):
        assert self.wait_ready().uid == self.before[0]
        assert (self.volume() / "file").read_text() == "precious"

    def expect_untouched(self):
        self.expect_data()
        assert self.pids() == self.before[1] and "deletionTimestamp" not in node.get(self.route)["metadata"]


@contextlib.contextmanager
def moved_away(*directories):
    for path in directories:
        path.rename(path.with_suffix(".away"))
    try:
        yield
    finally:
        for path in directories:
            path.with_suffix(".away").replace(path)


def test_a_directory_that_is_away_costs_no_pod():
    db = Precious("db").start()

    def classes():
        return node.get("/v1/runtimeclasses")["items"]
    before = classes()

    with moved_away(MANIFESTS, POLICY):
        wait_status("db.yaml: this file stays in force, because its directory is missing")
        node.restart()
        wait_status("policy.yaml: this file stays in force")
        MANIFESTS.mkdir()
        wait_status("an empty directory has taken the place of its own")
        other = json.dumps(node.manifest("other"))
        assert "is away" in node.run("keelctl", "apply", "-f", "-", input=other, check=False).stderr
        db.expect_untouched()
        assert classes() == before != []
    wait_status("stays in force", shown=False)
    db.expect_untouched()

    with moved_away(MANIFESTS):
        wait_status("stays in force")
        node.keelctl("delete", "pod", "db")
        assert node.traces_of(db.before[0]) == []
        (MANIFESTS.with_suffix(".away") / "db.yaml").unlink()


@pytest.mark.full
def test_a_directory_that_is_mounted_late_costs_no_pod(tmp_path):
    (MANIFESTS / "README.txt").write_text("Something is mounted here.\n")
    node.run("mount", "--bind", tmp_path, MANIFESTS)
    try:
        db = Precious("db").start()
        node.run("sh", "-ec", f"systemctl stop keelet; umount {MANIFESTS}; systemctl start keelet")
        wait_status("its file system is not mounted")
        db.expect_untouched()
        node.run("mount", "--bind", tmp_path, MANIFESTS)
        wait_status("stays in force", shown=False)
        db.expect_untouched()
        db.remove()
    finally:
        node.run("umount", MANIFESTS, check=False)


@pytest.mark.full
def test_only_its_spec_makes_a_pod_another_pod():
    item = {"path": "all", "fieldRef": {"fieldPath": "metadata.labels"}}
    labels = {"name": "labels", "downwardAPI": {"items": [item]}}
    fields = {"volumes": [labels], "volumeMounts": DATA["volumeMounts"] + [{"name": "labels", "mountPath": "/l"}]}
    done = node.add_pod("done", container(script="true"), restartPolicy="Never", hostNetwork=True)
    db = Precious("db").start(manifest(**fields))
    run = done.wait_phase("Succeeded").container_id()

    for pod in db, done:
        pod.file = pod.file.rename(MANIFESTS / f"10-{pod.name}.yaml")
    db.wait("its new file", lambda: db.details["file"] == str(db.file))

    assert "warning" not in node.run("keelctl", "apply", "-f", "-", input=manifest({"a": "b"}, **fields)).stderr
    shown = db.volume().parents[1] / "kubernetes.io~downward-api/labels/all"
    db.wait("its label", lambda: shown.read_text() == 'a="b"')

    socket.sethostname("dhcp17")
    try:
        node.restart()
        db.wait("its new name", lambda: node.get(db.route)["metadata"]["name"] == "db-dhcp17")
    finally:
        socket.sethostname("node1")
        node.restart()
    db.expect_untouched()
    assert done.wait_phase("Succeeded").container_id() == run

    warning = node.run("keelctl", "apply", "--dry-run", "-f", "-", input=manifest(tty=True)).stderr
    assert "a new pod replaces it" in warning and 'the data in its emptyDir "data"' in warning


@pytest.mark.full
def test_an_edit_waits_for_all_that_the_new_pod_needs(tmp_path):
    db = Precious("db").start()
    host = {"name": "host", "hostPath": {"path": str(tmp_path / "later"), "type": "Directory"}}

    for text, cause in ((manifest(image="localhost/absent:1", imagePullPolicy="Never"), "is not on the node"),
                        (manifest(image="127.0.0.1:1/absent:1"), "cannot pull image"),
                        (manifest(envFrom=[{"secretRef": {"name": "absent"}}]), 'Secret "absent" not found'),
                        (manifest(volumes=[host]), "of type Directory")):
        db.write(text).wait(cause, lambda: cause in db.status["message"])
        db.expect_untouched()

    node.add_runtime_class("absent", "absent")
    edited = json.loads(manifest())
    edited["spec"]["runtimeClassName"] = "absent"
    db.write(json.dumps(edited)).wait("the handler", lambda: 'no handler "absent"' in db.status["message"])
    db.expect_untouched()

    db.write(manifest(volumes=[host]))
    (tmp_path / "later").mkdir()
    db.wait_replaced(db.before[0])


@pytest.mark.full
def test_a_pod_whose_record_is_lost_keeps_its_data():
    db = Precious("db").start()
    db.write(manifest({"a": "b"})).wait("its label", lambda: node.get(db.route)["metadata"]["labels"] == {"a": "b"})
    node.run("sh", "-ec", "systemctl stop keelet; rm -r /var/lib/keelet/pods /var/lib/keelet/last-good")

    db.write(manifest({"a": "b"}, unknown=True))
    node.restart()
    wait_status("pod default/db-node1 is left running as it was found")

    db.write(manifest({"a": "b"}))
    db.wait("its adoption", lambda: db.uid == db.before[0] and db.container()["restartCount"] == 1)
    db.expect_data()


@pytest.mark.full
def test_an_evicted_pod_keeps_its_data_its_log_and_its_back_off():
    def evictions():
        return json.loads(node.read("/var/lib/keelet/pods", f"{db.uid}.json")).get("evictionBackOffUsec")

    script = "echo run $(ls /data | wc -l); until rm /data/grow; do sleep 1; done 2>/dev/null; exec hog grow 300"
    node.configure(evictionPressureTransitionPeriod="1s", systemReserved={"memory": "1400Mi"})
    db = Precious("db").start(manifest(command=["sh", "-c", script]))

    for back_off, log in (10, "run 0\n"), (20, "run 1\n"):
        (db.volume() / "grow").touch()
        db.wait(f"a back-off of {back_off} s", lambda: evictions() == back_off * 10**6)
        db.expect_data()
        node.restart()
        assert db.wait("its last log", lambda: node.run("keelctl", "logs", "-p", "db", check=False).stdout) == log


@pytest.mark.full
def test_an_evicted_pod_that_never_restarts_keeps_its_data_when_run_is_lost():
    """As it is in a reboot."""
    script = "until rm /data/grow; do sleep 1; done 2>/dev/null; exec hog grow 300"
    whole = json.loads(manifest(command=["sh", "-c", script]))
    whole["spec"]["restartPolicy"] = "Never"
    node.configure(systemReserved={"memory": "1400Mi"})
    db = Precious("db").start(json.dumps(whole))

    (db.volume() / "grow").touch()
    db.wait("its record", lambda: json.loads(node.read("/var/lib/keelet/pods", f"{db.uid}.json")).get("evicted"))
    node.run("sh", "-ec", "systemctl stop keelet; rm -r /run/keelet/evicted; systemctl start keelet")
    db.expect_data()
