# SPDX-License-Identifier: GPL-2.0-or-later
"""Static pods from staticPodURL, served on the guest's loopback."""
import http.server
import json
import threading

import pytest

import node
from node import Pod

SECRET = "hunter2-secret"


def manifest(name):
    return node.manifest(name, hostNetwork=True, terminationGracePeriodSeconds=1)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps({"apiVersion": "v1", "kind": "PodList", "items": self.server.pods}).encode()
        self.send_response(self.server.code if self.headers["X-Token"] == SECRET else 403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(keelet):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.code, server.pods = 200, [manifest("web")]
        server.url = f"http://127.0.0.1:{server.server_port}/pods"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        node.configure(staticPodURL=f"{server.url}?key={SECRET}", staticPodURLHeader={"X-Token": [SECRET]},
                       httpCheckFrequency="1s")
        yield server
        server.code, server.pods = 200, []
        try:
            node.wait_for("the URL's pods to be gone", lambda: node.get("/v1/pods")["items"] == [])
        finally:
            server.shutdown()


def wait_problem(text):
    node.wait_for(f"{text!r} in the status", lambda: text in json.dumps(node.status()["problems"]))


def test_only_a_good_body_removes_a_pod(server):
    pod = Pod("web").wait_ready()
    before = pod.uid, pod.pids()
    assert node.get(pod.route)["metadata"]["annotations"]["kubernetes.io/config.source"] == "http"

    for command in (["delete", "pod", "web"], ["apply", "-f", "-"]):
        result = node.run("keelctl", *command, input=json.dumps(manifest("web")), check=False)
        assert result.returncode != 0 and "comes from staticPodURL" in result.stderr, result.stderr
        assert server.url in result.stderr and SECRET not in result.stderr

    server.code = 503
    server.pods = []
    wait_problem("status 503")
    node.restart()
    wait_problem("status 503")
    assert (pod.wait_ready().uid, pod.pids()) == before
    assert SECRET not in json.dumps([node.status(), pod.details, node.journal("--lines=200")])
    assert node.run("grep", "-rl", SECRET, "/var/lib/keelet", check=False).stdout == ""

    server.code = 200
    pod.wait("it to be gone", lambda: node.request(pod.route)[0] == 404)


@pytest.mark.full
def test_pod_of_an_unset_url_stays_until_it_is_deleted(server):
    pod = Pod("web").wait_ready()
    node.configure()
    wait_problem("staticPodURL no longer names")
    assert "deletionTimestamp" not in node.get(pod.route)["metadata"]

    node.keelctl("delete", "pod", "web")
    assert node.request(pod.route)[0] == 404
    assert node.status()["absentFiles"] == []
