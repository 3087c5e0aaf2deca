# SPDX-License-Identifier: GPL-2.0-or-later
"""A node that runs a release is upgraded to this build. What the release stored opens, and no container restarts."""
import json
import os

import pytest

import kube
from host import TOP, run, wait_for
from kube import container, mounts, resource
from nodes import MANIFESTS, add_hog, node2
from test_devices import RESOURCE, add_user, allocatable, calls, claim_spec, seen, tell_drivers, user
from test_devices import drivers, process  # noqa: F401 (fixtures)

pytestmark = [pytest.mark.full, pytest.mark.keelet, pytest.mark.disruptive]

RELEASES = ["69ce3b6"]


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    """Its build directory, which is kept for the next run."""
    source = TOP / "build" / f"release-{request.param}"
    if not (source / "build/keelctl").exists():
        (source / "build").mkdir(parents=True, exist_ok=True)
        run("bash", "-ec", f'set -o pipefail; git -C "$0" archive {request.param} | tar -C "$1" -x; cd "$1"; '
            f"./autogen.sh; cd build; ../configure; make -j{os.cpu_count()}", TOP, source, timeout=1800)
    return source / "build"


@pytest.fixture
def upgrade(request, release, rejoin):
    """The node runs the release, on state that only the release has written, until this is called."""
    def install(build):
        flags = node2.run("cat /etc/default/keelet")
        node2.guest("install", build, timeout=600)
        node2.write("/etc/default/keelet", flags)
        node2.systemctl("restart")

    wait_for("earlier pods to go", lambda: not node2.keelctl("get", "pods")["items"])
    # The release would import the checkpoints that another test's kubelet has left.
    node2.run("systemctl stop keelet && rm -rf /var/lib/keelet/* /run/keelet/* /var/lib/kubelet/dra_manager_state "
              "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint")
    install(release)
    yield lambda: install(request.config.getoption("build"))
    install(request.config.getoption("build"))


def running():
    """By pod: its UID, and each container's id and restart count. And every container's first process."""
    pods = {pod["metadata"]["name"]: (pod["metadata"]["uid"], [(c["containerID"], c["restartCount"])
                                                               for c in pod["status"]["containerStatuses"]])
            for pod in node2.keelctl("get", "pods")["items"] if pod["status"]["phase"] != "Pending"}
    return pods, sorted(line for line in node2.run("ctr -n k8s.io tasks ls").splitlines() if "RUNNING" in line)


def wait_adopted():
    wait_for("the adoption", lambda: "Unknown" not in node2.keelctl("status")["pods"])


def test_in_a_cluster(ns, static_pods, upgrade):
    node2.wait_schedulable()
    hog = add_hog(ns, node2)
    node2.run(f"kill -USR1 {node2.pid(hog)}")
    assert hog.wait_phase("Failed")["reason"] == "Evicted"
    node2.wait_schedulable()

    wait_for("the plugin's devices", lambda: allocatable() == 3)
    ns.create(resource("ConfigMap", "settings", data={"colour": "red"}),
              resource("ResourceClaim", "shared", spec=claim_spec("gpu")))
    assigned = ns.add_pod("assigned", container(volumeMounts=mounts("config")), on=node2,
                          volumes=[{"name": "config", "configMap": {"name": "settings"}}])
    static, claimant = node2.add_static_pod(ns, "static"), add_user(ns, "claimant")
    counted = ns.add_pod("counted", user(limits={RESOURCE: 1}))
    tell_drivers(ns)
    for pod in assigned, static, claimant, counted:
        pod.wait_ready()

    def facts():
        holders = [(device["id"], device["holders"]) for device in node2.keelctl("get", "devices")["items"]
                   if device.get("holders")]
        return running(), holders, [decision["id"] for decision in node2.keelctl("why")["items"]], static.uid
    before = facts()
    assert len(before[1]) == 2 and before[2]

    upgrade()
    ns.patch("configmap/settings", data={"colour": "blue"})
    assigned.wait("the edit", lambda: node2.exec(assigned, "cat /config/colour") == "blue")
    wait_adopted()
    assert facts() == before
    assert calls("unprepare") == [] and len(seen(counted)) == 2
    assert "hog" in node2.run(f"keelctl replay {before[2][0]}")


def test_without_a_cluster(upgrade):
    def write(name, *documents):
        node2.write(f"{MANIFESTS}/{name}.yaml", "\n---\n".join(map(json.dumps, documents)))

    def pod(name, *containers, **spec):
        return resource("Pod", name, spec=kube.pod_spec(*containers, **spec))

    def phases():
        return node2.keelctl("status")["pods"]

    node2.run("sed -i 's/--kubeconfig=[^ ]*//' /etc/default/keelet && systemctl restart keelet")
    try:
        write("db", pod("db", container("echo precious >/data/file; exec hog idle", volumeMounts=mounts("data")),
                        volumes=[{"name": "data", "emptyDir": {}}], priorityClassName="high"))
        write("class", resource("PriorityClass", "high", value=7))
        write("done", pod("done", container("true"), restartPolicy="Never"))
        wait_for("the pods", lambda: phases() == {"Running": 1, "Succeeded": 1})
        node2.run("keelctl cordon")
        write("waiting", pod("waiting"))
        node2.write(f"{MANIFESTS}/class.yaml", "broken: [")
        wait_for("one to wait", lambda: phases().get("Pending"))
        before = running()

        upgrade()
        wait_adopted()
        node2.run(f"mv {MANIFESTS}/db.yaml {MANIFESTS}/renamed.yaml")
        wait_for("the new file", lambda: "renamed.yaml" in json.dumps(node2.keelctl("get", "pods", "db")))
        assert running() == before and phases() == {"Running": 1, "Succeeded": 1, "Pending": 1}
        assert node2.keelctl("status")["node"]["cordon"] == "cordoned"
        assert node2.keelctl("get", "priorityclasses", "high")["value"] == 7
        assert node2.run("keelctl exec db -- cat /data/file") == "precious\n"
    finally:
        node2.remove_static_pods()
        node2.run("keelctl uncordon")
        wait_for("the pods to go", lambda: not phases())
