# SPDX-License-Identifier: GPL-2.0-or-later
"""The Debian packages, through a node's life. Each test goes on from where the last one ended."""
import json
import re
import shutil
from pathlib import Path

import node

[KEELET] = Path("/root/debs").glob("keelet_*.deb")
[KUBEADM] = Path("/root/debs").glob("keelet-kubeadm_*.deb")
[SWITCH] = Path("/root/debs").glob("keelet-kubelet_*.deb")
KUBELET_UNIT = "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n"


def apt(*argv, **options):
    return node.run("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes", "--no-install-recommends", *argv,
                    **options)


def pack(tree):
    node.run("dpkg-deb", "-Znone", "--build", tree)
    return f"{tree}.deb"


def mock_package(directory, name, files):
    control = f"Package: {name}\nVersion: 1.34.0\nArchitecture: all\nMaintainer: none\nDescription: mock\n"
    for path, text in (files | {"DEBIAN/control": control}).items():
        (directory / name / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / name / path).write_text(text)
    return pack(directory / name)


def later_version(directory):
    tree = directory / "later"
    node.run("dpkg-deb", "--raw-extract", KEELET, tree)
    control = tree / "DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+later", control.read_text()))
    return pack(tree)


def leftovers():
    """Whatever bears keelet's name, or is in a place that it shares with the kubelet."""
    found = node.run("find", "/etc", "/usr", "/var", "/run", "-xdev", "(", "-name", "*keel[ec]t*", "-o", "-name",
                     "kube*", "-o", "-path", "/var/log/pods", "-o", "-path", "/var/log/containers", ")",
                     "-not", "-path", "/run/systemd/*", "-print").stdout
    return sorted(found.split())


def test_installing_starts_nothing_and_leaves_a_kubelet_alone(tmp_path):
    assert leftovers() == []
    apt("install", mock_package(tmp_path, "kubelet", {"usr/lib/systemd/system/kubelet.service": KUBELET_UNIT}))
    node.run("systemctl", "start", "kubelet")
    kubelet = node.unit_property("MainPID", "kubelet")

    apt("install", KEELET)
    apt("install", "--reinstall", KEELET)
    assert node.unit_property("MainPID", "kubelet") == kubelet != "0"
    for unit in "keelet", "keelet-observe":
        assert node.unit_property("ActiveState", unit) == "inactive"
        assert node.unit_property("UnitFileState", unit) == "disabled"
    assert node.run("getent", "group", "keelet").stdout.startswith("keelet:")
    assert "keelet can run here: 0 failed, 0 warnings" in node.keelctl("doctor")


def test_it_runs_a_static_pod():
    node.run("systemctl", "enable", "--now", "keelet")
    assert node.unit_property("ActiveState", "kubelet") == "inactive"
    apt("purge", "kubelet")

    node.add_pod("web", node.container(script="echo hello; exec hog idle >/dev/null")).wait_ready()
    node.wait_for("the log", lambda: node.keelctl("logs", "web-node1") == "hello\n")
    assert node.status()["memory"]["sensor"] == "bpf"
    assert node.keelctl("__complete", "logs", "") == "web-node1\n"


def test_an_upgrade_restarts_keelet_and_no_pod(tmp_path):
    pod = node.Pod("web")
    pids, daemon = pod.pids(), node.unit_property("MainPID")
    node.DEFAULTS.write_text("KEELET_ARGS=--node-labels=kept=yes\n")

    apt("install", later_version(tmp_path))
    assert node.unit_property("MainPID") not in (daemon, "0")
    pod.wait_ready()
    assert (pod.pids(), pod.container()["restartCount"]) == (pids, 0)
    assert node.unit_property("UnitFileState") == "enabled"
    assert "kept=yes" in node.keelctl("get", "nodes", "--show-labels")


def test_purging_a_drained_node_leaves_nothing():
    node.Pod("web").remove()
    apt("purge", "keelet")
    assert leftovers() == []
    assert node.run("pgrep", "-x", "keelet", check=False).returncode == 1


def test_keelet_kubelet_switches_the_nodes_own_unit(tmp_path):
    def running():
        return str(Path(f"/proc/{node.unit_property('MainPID', 'kubelet')}/exe").resolve())

    def configure(**settings):
        config.write_text(json.dumps({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
                                      "staticPodPath": str(node.MANIFESTS)} | settings))

    # A copy of keelet stands for the kubelet, since it takes the flags and runs pods. A wrapper starts it.
    apt("install", KEELET)
    program, unit = Path("/usr/local/bin/kubelet"), Path("/etc/systemd/system/kubelet.service")
    config = tmp_path / "config.yaml"
    shutil.copy("/usr/sbin/keelet", program)
    unit.write_text(f"[Service]\nExecStart=/bin/sh -c 'exec {program} --config={config} --max-pods=9'\n")
    configure()
    node.run("systemctl", "daemon-reload")
    node.run("systemctl", "start", "kubelet")
    pod = node.add_pod("kept", node.container())
    pod.wait_ready()
    pids, kubelet = pod.pids(), node.unit_property("MainPID", "kubelet")
    assert Path("/var/lib/keelet").stat().st_mode & 0o777 == 0o700

    configure(cpuCFSQuotaPeriod="10ms")
    refused = apt("install", SWITCH, check=False)
    assert refused.returncode != 0 and "cpuCFSQuotaPeriod" in refused.stdout + refused.stderr
    assert node.unit_property("MainPID", "kubelet") == kubelet and not program.is_symlink()

    # keelet cannot start with this file. The failed switch must not be tried again by the next run of dpkg.
    failed = node.run("env", "KEELET_FORCE=yes", "dpkg", "--install", SWITCH, check=False)
    assert failed.returncode != 0 and not program.is_symlink()
    configure()
    node.run("systemctl", "restart", "kubelet")
    assert "the switch failed" in node.run("dpkg", "--configure", "--pending").stderr and not program.is_symlink()
    apt("remove", "keelet-kubelet")

    apt("install", SWITCH)
    assert running() == "/usr/sbin/keelet" and Path(f"{program}.distrib").is_file()
    assert node.get("/v1/nodes")["items"][0]["status"]["allocatable"]["pods"] == "9"
    assert "from the keelet that is running" in node.keelctl("doctor")
    node.run("systemctl", "reload", "kubelet")

    first = node.unit_property("MainPID", "kubelet")
    apt("install", later_version(tmp_path))
    assert node.unit_property("MainPID", "kubelet") not in (first, "0"), "an upgrade of keelet restarts the unit"

    apt("purge", "keelet-kubelet")
    node.wait_for("the kubelet", lambda: running() == str(program))
    assert not program.is_symlink() and "kubelet" not in node.run("dpkg-divert", "--list").stdout
    pod.wait_ready()
    assert (pod.pids(), pod.container()["restartCount"]) == (pids, 0)

    pod.remove()
    node.run("systemctl", "stop", "kubelet")
    program.unlink()
    unit.unlink()
    node.run("systemctl", "daemon-reload")
    apt("purge", "keelet")


def test_keelet_kubeadm_takes_the_kubelets_place(tmp_path):
    # kubeadm's own package has this drop-in, which systemd would apply to any unit of that name.
    drop_in = "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet --meant-for-the-kubelet\n"
    apt("install", mock_package(tmp_path, "kubelet", {"usr/lib/systemd/system/kubelet.service": KUBELET_UNIT}))
    node.run("systemctl", "start", "kubelet")
    kubelet = Path("/proc") / node.unit_property("MainPID", "kubelet")
    apt("install", mock_package(tmp_path, "kubeadm", {
        "usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf": drop_in}))

    apt("install", KEELET, KUBEADM)
    assert not kubelet.exists()
    assert node.run("dpkg-query", "-W", "-f${db:Status-Status}", "kubelet", check=False).stdout != "installed"
    assert node.unit_property("ActiveState") == "inactive"
    assert Path("/usr/bin/kubelet").resolve() == Path("/usr/sbin/keelet")

    config = Path("/var/lib/kubelet/config.yaml")
    config.parent.mkdir(exist_ok=True)
    config.write_text("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 7\n")
    node.DEFAULTS.write_text("KEELET_ARGS=--kubeconfig= --bootstrap-kubeconfig=\n")
    node.run("systemctl", "restart", "kubelet")
    node.wait_until_ready()
    assert node.get("/v1/nodes")["items"][0]["status"]["allocatable"]["pods"] == "7"

    apt("purge", "keelet-kubeadm", "kubeadm")
    assert node.unit_property("LoadState", "kubelet") == "not-found"
    assert node.unit_property("ActiveState") == "active"


def test_purging_spares_running_pods_and_their_data(tmp_path):
    (tmp_path / "precious").write_text("data")
    mounts = [{"name": "host", "mountPath": "/host", "subPath": "precious"}, {"name": "own", "mountPath": "/own"}]
    script = "echo data >/own/file; echo done; exec hog idle >/dev/null"
    pod = node.add_pod("db", node.container(script=script, volumeMounts=mounts),
                       volumes=[{"name": "host", "hostPath": {"path": str(tmp_path)}}, {"name": "own", "emptyDir": {}}])
    pod.wait_log("done")
    pids, cgroup, directory = pod.pids(), pod.cgroup, Path("/var/lib/kubelet/pods") / pod.uid
    assert f"{directory}/volume-subpaths" in Path("/proc/mounts").read_text()
    # A bind mount within one file system is the kind that "rm --one-file-system" walks into.
    node.run("mount", "--mkdir", "--bind", directory / "volumes/kubernetes.io~empty-dir/own", "/var/lib/keelet/pods/in")

    apt("purge", "keelet")
    assert node.pids_below(cgroup) == pids
    assert (tmp_path / "precious").read_text() == "data"
    assert (directory / "volumes/kubernetes.io~empty-dir/own/file").read_text() == "data\n"
    assert pod.file.exists() and [path.name for path in Path("/var/lib/keelet/pods").iterdir()] == ["in"]
