# SPDX-License-Identifier: GPL-2.0-or-later
"""keelctl doctor on files, and with no runtime. What it makes of this machine's kernel is not looked at."""
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

GIT_REPO = {"volumes": [{"name": "v", "gitRepo": {"repository": "r"}}]}


@pytest.fixture
def doctor(keelctl, tmp_path):
    def run(check, *argv, **settings):
        config = json.loads(Path("node.json").read_text())
        config["containerRuntimeEndpoint"] = f"unix://{tmp_path}/absent.sock"
        Path("node.json").write_text(json.dumps(config | settings))
        result = json.loads(keelctl("doctor", "-o", "json", *argv, status=1))
        assert result["ok"] is False
        return [finding for finding in result["findings"] if finding["check"] == check]
    return run


def test_a_missing_runtime_fails(doctor):
    [finding] = doctor("runtime")
    assert finding["verdict"] == "failed" and "absent.sock" in finding["message"]
    assert finding["fix"] == "check that it is running"


def test_a_pod_that_would_be_refused_is_named(doctor):
    Path("pods").mkdir()
    Path("pods/db.yaml").write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db"}, "spec": {
        "containers": [{"name": "db", "image": "db"}], "volumes": [{"name": "data", "rbd": {"image": "x"}}]}}))
    [finding] = doctor("manifests")
    assert finding["verdict"] == "failed" and finding["message"].startswith("pods/db.yaml:1: spec.volumes[0].rbd")


def test_static_pods_are_admitted(doctor):
    Path("pods").mkdir()
    Path("pods/db.yaml").write_text(json.dumps({"apiVersion": "v1", "kind": "Pod"} | pod("db", priorityClassName="x")))
    [finding] = [finding for finding in doctor("manifests") if finding["verdict"] == "failed"]
    assert 'pods/db.yaml: spec.priorityClassName: PriorityClass "x" not found' in finding["message"]


def test_the_pods_of_the_url_are_checked(doctor, api):
    server = json.loads(Path("kubeconfig").read_text())["clusters"][0]["cluster"]["server"]
    api["/pods"] = pod_list(pod("git", **GIT_REPO))
    assert any(finding["verdict"] == "failed" and "spec.volumes[0].gitRepo" in finding["message"]
               for finding in doctor("manifests", staticPodURL=f"{server}/pods"))


def test_the_certificate_of_a_kubeconfig_is_read(doctor):
    subprocess.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=n -days 2 -keyout n.key -out n.crt".split(),
                   check=True, capture_output=True)
    Path("kubeconfig").write_text(json.dumps({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"client-certificate": "n.crt", "client-key": "n.key"}}]}))
    [finding] = doctor("credentials", "--kubeconfig=kubeconfig")
    assert finding["verdict"] == "ok" and "valid until" in finding["message"]

    Path("n.key").write_text("lost")
    [finding] = doctor("credentials", "--kubeconfig=kubeconfig")
    assert finding["verdict"] == "failed" and "users[0].user.client-key" in finding["message"]


def test_settings_that_share_a_fix_show_it_once(doctor, keelctl):
    assert len(doctor("config", **{"madeUp": 1, "odd\x1b[2J": 2})) == 3
    text = keelctl("doctor", status=1)
    assert text.count("does not honour") == 2 and text.count("if the node can do without") == 1
    assert "\x1b" not in text and text.splitlines()[-1].startswith("keelet would not work here")


def write_kubeconfig(server, user):
    Path("kubeconfig").write_text(json.dumps({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": {"server": server}}], "users": [{"name": "u", "user": user}]}))


@pytest.fixture
def api(doctor):
    """An API server on loopback, and a kubeconfig for it. It serves the objects by path, and forbids the rest."""
    objects = {"/api": {}}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            found = objects.get(self.path.partition("?")[0])
            self.send_response(403 if found is None else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"kind": "Status", "message": "no"} if found is None else found).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        write_kubeconfig(f"http://127.0.0.1:{server.server_port}", {})
        yield objects
        server.shutdown()


def pod(name, phase="Running", annotations=None, **spec):
    return {"metadata": {"name": name, "namespace": "shop", "uid": f"uid-{name}", "annotations": annotations or {}},
            "spec": {"containers": [{"name": "c", "image": "i"}]} | spec, "status": {"phase": phase}}


def pod_list(*pods):
    return {"apiVersion": "v1", "kind": "PodList", "metadata": {"resourceVersion": "1"}, "items": pods}


def test_each_pod_in_the_way_is_named(doctor, api):
    def claiming(name):
        return pod(name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])

    for name, source in ("db", {"rbd": {}}), ("local", {"local": {"path": "/mnt"}}):
        api[f"/api/v1/namespaces/shop/persistentvolumeclaims/{name}"] = {
            "spec": {"volumeName": f"pv-{name}"}, "status": {"phase": "Bound"}}
        api[f"/api/v1/persistentvolumes/pv-{name}"] = {"metadata": {"name": f"pv-{name}"}, "spec": source}
    fine = [pod("web"), claiming("local"), pod("done", "Succeeded", **GIT_REPO),
            pod("mirror", annotations={"kubernetes.io/config.mirror": "1"}, **GIT_REPO)]

    api["/api/v1/pods"] = pod_list(*fine)
    [finding] = doctor("pods", "--kubeconfig=kubeconfig")
    assert finding["verdict"] == "ok" and "has 2 for this node" in finding["message"]

    api["/api/v1/pods"] = pod_list(
        *fine, pod("git", **GIT_REPO), claiming("db"), pod("newer", madeUp=1),
        pod("tuned", securityContext={"sysctls": [{"name": "net.core.somaxconn", "value": "9"}]}), claiming("hidden"))
    expected = ["failed: pod shop/git: spec.volumes[0].gitRepo",
                'failed: pod shop/db: PersistentVolume "pv-db" is of the',
                "warning: pod shop/newer: spec.madeUp", "failed: pod shop/tuned: forbidden sysctl",
                'unknown: pod shop/hidden: cannot get claim "hidden"']
    found = ["{verdict}: {message}".format(**finding) for finding in doctor("pods", "--kubeconfig=kubeconfig")]
    assert len(found) == len(expected) and all(map(str.startswith, found, expected)), found


def test_pods_are_unknown_if_the_list_is_refused(doctor, api):
    [finding] = doctor("pods", "--kubeconfig=kubeconfig")
    assert (finding["verdict"], finding["message"]) == ("unknown", "cannot list this node's pods: no")


def test_an_exec_plugin_is_a_credential(doctor):
    write_kubeconfig("https://127.0.0.1:1", {"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/false", "interactiveMode": "Never"}})
    [finding] = doctor("credentials", "--kubeconfig=kubeconfig")
    assert finding["verdict"] == "ok" and "runs /bin/false" in finding["message"]
    [finding] = doctor("pods", "--kubeconfig=kubeconfig")
    assert finding["verdict"] == "unknown" and "/bin/false" in finding["message"]
