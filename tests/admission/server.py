# SPDX-License-Identifier: GPL-2.0-or-later
"""The API server, asked directly: a kubectl for each of thousands of pods would take too long."""
import base64
import http.client
import itertools
import json
import ssl
import subprocess
import time

PATIENCE = 120


def kubectl(*argv):
    return subprocess.run(["kubectl", *argv], check=True, text=True, stdout=subprocess.PIPE, timeout=PATIENCE).stdout


def wait_for(what, probe):
    deadline = time.monotonic() + PATIENCE
    while not probe():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)


def named(kind, name, namespace=None, version="v1", **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata} | fields


def collection_of(thing):
    kind, namespace = thing["kind"].lower(), thing["metadata"].get("namespace")
    return "".join(["/api/" if thing["apiVersion"] == "v1" else "/apis/", thing["apiVersion"],
                    f"/namespaces/{namespace}" if namespace else "", f"/{kind}", "es" if kind[-1] == "s" else "s"])


class Server:
    def __init__(self):
        config = json.loads(kubectl("config", "view", "--raw", "--output=json"))
        cluster = config["clusters"][0]["cluster"]
        trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self.connection = http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), context=trust,
                                                      timeout=PATIENCE)
        self.headers = {"Authorization": "Bearer " + config["users"][0]["user"]["token"],
                        "Content-Type": "application/json"}
        self.marks = itertools.count(1)
        self.add_namespace("marks")

    def request(self, method, path, body=None):
        """Returns the object, or the Status that refuses it."""
        self.connection.request(method, path, body and json.dumps(body), self.headers)
        response = self.connection.getresponse()
        answer = json.load(response)
        assert response.status in (200, 201, 400, 403, 409, 422), answer
        return answer

    def create(self, thing, dry_run=False):
        """The request that "kubectl create" makes, with or without --dry-run=server."""
        return self.request("POST", collection_of(thing) + "?fieldValidation=Strict" + "&dryRun=All" * dry_run, thing)

    def ask(self, method, thing, body=None):
        return self.request(method, f"{collection_of(thing)}/{thing['metadata']['name']}", body)

    def add_namespace(self, name):
        self.create(named("Namespace", name))
        self.create(named("ServiceAccount", "default", name))

    def settle(self):
        """Admission reads from caches. Each takes changes in order, so it is current once it knows a new mark."""
        mark = next(self.marks)
        name = f"mark-{mark}"
        limits = named("LimitRange", "mark", "marks",
                       spec={"limits": [{"type": "Container", "default": {"memory": f"{mark}1"}}]})
        probe = named("Pod", "probe", "marks",
                      spec={"priorityClassName": name, "containers": [{"name": "c", "image": "i"}]})

        self.create(named("PriorityClass", name, version="scheduling.k8s.io/v1", value=1))
        self.create(limits)
        self.ask("PUT", limits, limits)
        wait_for("the caches", lambda: f'"memory": "{mark}1"' in json.dumps(self.create(probe, dry_run=True)))
