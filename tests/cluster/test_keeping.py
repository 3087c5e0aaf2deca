# SPDX-License-Identifier: GPL-2.0-or-later
"""Accidents that are no order to stop a cluster's pod, or to stop looking after it."""
import json

import pytest

import kube
from host import wait_for
from kube import container, mounts, resource
from nodes import MANIFESTS, node2

pytestmark = [pytest.mark.keelet, pytest.mark.disruptive]

DATA = {"name": "data", "emptyDir": {}}


def local(pod):
    """As the agent shows it, which needs no API server."""
    return node2.keelctl("get", "pods", pod.name, "-n", pod.namespace.name)


def restart_with(edit):
    """The edit is a sed script for the agent's flags."""
    node2.run(f"sed -i '{edit}' /etc/default/keelet && systemctl restart keelet")


def wait_problem(text):
    wait_for(repr(text), lambda: text in node2.run("keelctl status || true"))


def test_its_pods_outlive_an_outage_a_lost_flag_and_a_new_name_until_the_node_leaves(ns, rejoin):
    ns.create(resource("Secret", "secret", stringData={"word": "sesame"}),
              resource("Service", "door", spec={"ports": [{"port": 80}]}))
    address = ns.get("service/door")["spec"]["clusterIP"]
    shown = f"$word $DOOR_SERVICE_HOST $(cat /data/runs) $(ls {kube.ACCOUNT})"
    pod = ns.add_pod("kept", container(f"echo ran >>/data/runs; echo {shown}; exec hog idle",
                                       volumeMounts=mounts("data"), envFrom=[{"secretRef": {"name": "secret"}}]),
                     on=node2, volumes=[DATA]).wait_ready()
    pid, uid = node2.pid(pod), pod.uid

    # No server has this port.
    node2.run("sed -i -E '/server/s/:[0-9]+/:1/' /etc/kubernetes/kubelet.conf && systemctl restart keelet")
    node2.run(f"kill -KILL {pid}")
    pod.wait("a restart", lambda: node2.log(pod, attempt=1)[0] == f"sesame {address} ran ran ca.crt namespace token")
    node2.connect()
    pod.wait("the restart to show", lambda: pod.container["restartCount"] == 1)
    pid = node2.pid(pod.wait_ready())

    restart_with("s/override=node2/override=other/")
    wait_problem("now has another node name or cluster")
    restart_with("s/--kubeconfig=[^ ]*//")
    wait_problem("was started without --kubeconfig")
    pod.wait("its adoption", lambda: local(pod)["status"]["phase"] == "Running")
    assert "--delete-emptydir-data" in node2.run("keelctl leave 2>&1 || true")
    assert node2.is_alive(pid) and "deletionTimestamp" not in local(pod)["metadata"]

    assert pod.name in node2.run("keelctl leave --delete-emptydir-data")
    assert not node2.is_alive(pid) and node2.traces_of(uid) == []


def test_what_the_server_accepts_runs(ns):
    main = container(volumeMounts=mounts("relative"), ports=[{"containerPort": 8089, "hostIP": "localhost"}])
    pod = ns.add_pod("odd", main, on=node2, terminationGracePeriodSeconds=9999999999,
                     volumes=[{"name": "relative", "hostPath": {"path": "opt/images"}}]).wait_ready()
    assert "workload.tar" in node2.exec(pod, "ls /relative")
    pod.delete("--grace-period=1")


@pytest.mark.full
def test_a_container_runs_on_until_its_new_image_is_there(ns):
    pod = ns.add_pod("web", container(imagePullPolicy="Never"), on=node2).wait_ready()
    pid = node2.pid(pod)
    ns.kubectl("set", "image", "pod/web", "main=localhost/absent:1")
    pod.wait_event("ErrImageNeverPull")
    assert pod.is_running() and node2.is_alive(pid) and not pod.events("Killing")


@pytest.mark.full
def test_a_mirror_shows_the_labels_that_its_pod_took_in_place(ns, static_pods):
    mirror = node2.add_static_pod(ns, "static").wait_ready()
    run, path = mirror.container_id, f"{MANIFESTS}/static.yaml"
    manifest = json.loads(node2.run(f"cat {path}"))
    manifest["metadata"]["labels"] = {"tier": "web"}
    node2.write(path, json.dumps(manifest))
    mirror.wait("the label", lambda: mirror.get()["metadata"]["labels"] == {"tier": "web"})
    assert mirror.wait_ready().container_id == run
